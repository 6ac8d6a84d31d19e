package org.pennon.spark;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A plan with its splits. */
final class SplitPlan {
    private static final int ROWS = 0;
    private static final int BYTES = 1;
    private static final int FRAGMENTS = 2;

    private final Handle plan;

    /** As {@link Native#describeSplit} gives them. */
    private final long[][] splits;

    private byte[] forTasks;

    /** At most one of the count and the bytes is above 0. */
    SplitPlan(Handle request, long count, long bytes, boolean wholeFragments) {
        plan =
                new Handle(
                        Native.splitPlan(request, count, bytes, wholeFragments), Native::closePlan);
        splits = new long[Native.countSplits(plan)][];
        Arrays.setAll(splits, index -> Native.describeSplit(plan, index));
    }

    /** The JSON of docs/descriptor.md with the secrets, for the application's own executors. */
    synchronized byte[] forTasks() {
        if (forTasks == null) {
            forTasks = Native.writePlan(plan, true);
        }
        return forTasks;
    }

    /** Without them. */
    String forShowing() {
        return Native.string(Native.writePlan(plan, false));
    }

    String scanId() {
        return String.format("%016x", Native.scanId(plan));
    }

    /** Null if there is no filter. */
    String filterSql() {
        return Native.string(Native.filterSql(plan));
    }

    int splitCount() {
        return splits.length;
    }

    long[] fragmentsOf(int split) {
        return Arrays.copyOfRange(splits[split], FRAGMENTS, splits[split].length);
    }

    /** Null unless the split searches a segment of an index. */
    String segmentOf(int split) {
        return Native.string(Native.segmentOf(plan, split));
    }

    /** Those that the filter uses. */
    List<LanceNativeIndex> scalarIndexes() {
        List<byte[]> texts = new ArrayList<>();
        Native.listScalarIndexes(plan, texts);
        List<LanceNativeIndex> indexes = new ArrayList<>();
        for (int i = 0; i < texts.size(); i += 3) {
            indexes.add(
                    new LanceNativeIndex(
                            Native.string(texts.get(i)),
                            Native.string(texts.get(i + 1)),
                            Native.string(texts.get(i + 2))));
        }
        return indexes;
    }

    /** The live rows, whether they match or not. */
    long estimatedRows() {
        return Arrays.stream(splits).mapToLong(split -> split[ROWS]).sum();
    }

    long estimatedBytes() {
        return Arrays.stream(splits).mapToLong(split -> split[BYTES]).sum();
    }
}
