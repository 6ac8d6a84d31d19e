package org.pennon.spark;

import java.io.Serializable;
import java.util.Arrays;
import java.util.List;

/** The whole fragments that one task of a {@link LanceNativeScanPlan} reads. */
public final class LanceNativeSplit implements Serializable {
    private static final long serialVersionUID = 1;

    private final int splitIndex;
    private final Integer[] fragmentIds;

    LanceNativeSplit(int index, long[] fragments) {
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
}
