package org.pennon.spark;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;

import java.util.UUID;

/** Carries a scan's plan to the executors, and opens its splits there. */
public final class PennonReaderFactory implements PartitionReaderFactory {
    private static final long serialVersionUID = 1;

    private final UUID id = UUID.randomUUID();
    private final byte[] plan;
    private final StructType schema;
    private final int plannedBatchSize;

    PennonReaderFactory(ScanRequest request, SplitPlan plan) {
        this.plan = plan.forTasks();
        this.schema = request.read;
        this.plannedBatchSize = request.options.batchSize;
    }

    /** Opens a partition of the scan that made this factory. */
    public SplitStream open(InputPartition partition) {
        return open(partition, plannedBatchSize);
    }

    /** Likewise, with batches that have no more than this many rows. */
    public SplitStream open(InputPartition partition, int batchSize) {
        int rows = Math.min(batchSize, plannedBatchSize);
        return SplitStream.open(
                RecentPlans.get(id, plan), ((SplitPartition) partition).index, rows);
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
