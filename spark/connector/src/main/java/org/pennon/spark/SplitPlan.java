package org.pennon.spark;

import java.util.Arrays;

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

    /** The live rows, whether they match or not. */
    long estimatedRows() {
        return Arrays.stream(splits).mapToLong(split -> split[ROWS]).sum();
    }

    long estimatedBytes() {
        return Arrays.stream(splits).mapToLong(split -> split[BYTES]).sum();
    }
}
