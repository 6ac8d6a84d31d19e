package org.pennon.spark;

import com.fasterxml.jackson.databind.JsonNode;

import java.io.Serializable;
import java.util.List;
import java.util.stream.StreamSupport;

/** The whole fragments that one task of a {@link LanceNativeScanPlan} reads. */
public final class LanceNativeSplit implements Serializable {
    private static final long serialVersionUID = 1;

    private final int splitIndex;
    private final Integer[] fragmentIds;

    LanceNativeSplit(JsonNode split) {
        splitIndex = split.get("index").intValue();
        fragmentIds =
                StreamSupport.stream(split.get("fragments").spliterator(), false)
                        .map(fragment -> Math.toIntExact(fragment.get("id").longValue()))
                        .toArray(Integer[]::new);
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
