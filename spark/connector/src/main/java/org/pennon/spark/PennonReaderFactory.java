package org.pennon.spark;

import com.fasterxml.jackson.databind.node.ObjectNode;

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
    private final boolean isSearch;

    PennonReaderFactory(ScanRequest request, SplitPlan plan) {
        this.plan = plan.forTasks;
        this.schema = request.read;
        this.plannedBatchSize = request.options.batchSize;
        this.isSearch = request.options.search != null;
    }

    /** Opens a partition of the scan that made this factory. */
    public SplitStream open(InputPartition partition) {
        return open(partition, plannedBatchSize);
    }

    /** Likewise, with batches that have no more than this many rows. */
    public SplitStream open(InputPartition partition, int batchSize) {
        int rows = Math.min(batchSize, plannedBatchSize);
        Handle opened = RecentPlans.get(id + "/" + rows, () -> withBatchSize(rows));
        return SplitStream.open(opened, isSearch, ((SplitPartition) partition).index);
    }

    private byte[] withBatchSize(int rows) {
        if (rows == plannedBatchSize) {
            return plan;
        }
        ObjectNode json = Json.read(plan);
        return Json.write(json.put("batch_size", rows));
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
