package org.pennon.spark;

import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.connector.read.InputPartition;

import java.util.UUID;
import java.util.stream.IntStream;

/** Names a split of the plan, which travels once for all tasks, in the reader factory. */
final class SplitPartition implements InputPartition {
    private static final long serialVersionUID = 1;

    /** In place of an index: the result of the whole plan. */
    static final int WHOLE = -1;

    final int index;

    /**
     * Null unless a runtime filter has given the scan another plan. Spark asks the first scan for
     * the factory, so that plan has to come this way.
     */
    final Broadcast<byte[]> plan;

    final UUID planId;

    private SplitPartition(int index, Broadcast<byte[]> plan, UUID planId) {
        this.index = index;
        this.plan = plan;
        this.planId = planId;
    }

    static InputPartition[] whole() {
        return new InputPartition[] {new SplitPartition(WHOLE, null, null)};
    }

    static InputPartition[] allOf(SplitPlan plan) {
        return all(plan.splitCount(), null, null);
    }

    /** For a plan that is not the factory's. */
    static InputPartition[] carrying(SplitPlan plan) {
        Broadcast<byte[]> json = SparkInternals.context().broadcast(plan.forTasks());
        return all(plan.splitCount(), json, UUID.randomUUID());
    }

    private static InputPartition[] all(int count, Broadcast<byte[]> plan, UUID planId) {
        return IntStream.range(0, count)
                .mapToObj(index -> new SplitPartition(index, plan, planId))
                .toArray(InputPartition[]::new);
    }
}
