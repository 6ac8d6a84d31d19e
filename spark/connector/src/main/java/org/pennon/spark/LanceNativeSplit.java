package org.pennon.spark;

import java.io.Serializable;
import java.util.Arrays;
import java.util.List;

/** The whole fragments that one task of a {@link LanceNativeScanPlan} reads. */
public final class LanceNativeSplit implements Serializable {
    private static final long serialVersionUID = 1;

    private final int splitIndex;
    private final Integer[] fragmentIds;
    private final String indexSegment;

    LanceNativeSplit(int index, long[] fragments, String segment) {
        indexSegment = segment;
        splitIndex = index;
        fragmentIds = Arrays.stream(fragments).mapToObj(Math::toIntExact).toArray(Integer[]::new);
    }

    /** The split's place in the plan, and in the plan's JSON. */
    public int getSplitIndex() {
        return splitIndex;
    }

    /** In table order. */
    public List<Integer> getFragmentIds() {
        return List.of(fragmentIds);
    }

    public boolean hasIndexSegment() {
        return indexSegment != null;
    }

    /** In a search, the UUID of the index's segment that covers the fragments. */
    public String getIndexSegment() {
        return indexSegment;
    }
}
