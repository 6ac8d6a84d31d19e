package org.pennon.spark;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;

import java.util.List;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Carries a scan's plan to the executors, and opens its splits there. */
public final class PennonReaderFactory implements PartitionReaderFactory {
    private static final long serialVersionUID = 1;

    private final UUID id = UUID.randomUUID();
    private final byte[] plan;
    private final StructType schema;
    private final int plannedBatchSize;

    /** Null unless the splits have run already, and the final step is all that is left. */
    private final byte[][] outputs;

    PennonReaderFactory(ScanRequest request, SplitPlan plan, boolean gathers) {
        this.plan = plan.forTasks();
        this.schema = request.read;
        this.plannedBatchSize = request.options.batchSize;
        this.outputs = gathers ? gather(id, this.plan, plan.splitCount()) : null;
    }

    /** Runs the splits as a job of their own, much as Spark collects the rows of a broadcast. */
    private static byte[][] gather(UUID id, byte[] plan, int count) {
        List<Integer> splits = IntStream.range(0, count).boxed().collect(Collectors.toList());
        return SparkInternals.context()
                .parallelize(splits, count)
                .map(split -> SplitStream.outputOf(RecentPlans.get(id, plan), split))
                .collect()
                .toArray(new byte[0][]);
    }

    /** Opens a partition of the scan that made this factory. */
    public SplitStream open(InputPartition partition) {
        return open(partition, plannedBatchSize);
    }

    /** Likewise, with batches that have no more than this many rows. */
    public SplitStream open(InputPartition partition, int batchSize) {
        int rows = Math.min(batchSize, plannedBatchSize);
        SplitPartition split = (SplitPartition) partition;
        Handle opened =
                split.plan == null
                        ? RecentPlans.get(id, plan)
                        : RecentPlans.get(split.planId, split.plan.value());
        return outputs == null
                ? SplitStream.open(opened, split.index, rows)
                : SplitStream.finish(opened, outputs, rows);
    }

    @Override
    public boolean supportColumnarReads(InputPartition partition) {
        return true;
    }

    @Override
    public PartitionReader<ColumnarBatch> createColumnarReader(InputPartition partition) {
        return new BatchReader(open(partition), schema);
    }

    @Override
    public PartitionReader<InternalRow> createReader(InputPartition partition) {
        throw new UnsupportedOperationException("a Pennon scan returns batches, not rows");
    }
}
