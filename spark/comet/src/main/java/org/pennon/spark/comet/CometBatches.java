package org.pennon.spark.comet;

import org.apache.comet.vector.NativeUtil;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.util.TaskCompletionListener;
import org.pennon.spark.SplitStream;

import scala.Option;

import java.util.Iterator;
import java.util.NoSuchElementException;

/**
 * A split as batches of Comet's vectors, which borrow the engine's buffers. As with Comet's own
 * operators, a batch is valid until the consumer asks whether there is another.
 */
final class CometBatches implements Iterator<ColumnarBatch>, TaskCompletionListener {
    private final SplitStream stream;
    private final int columns;
    private final NativeUtil importer = new NativeUtil();
    private Option<ColumnarBatch> batch = Option.empty();
    private boolean isDelivered = true;

    private CometBatches(SplitStream stream, int columns) {
        this.stream = stream;
        this.columns = columns;
    }

    static CometBatches forTask(SplitStream stream, int columns) {
        CometBatches batches = new CometBatches(stream, columns);
        TaskContext.get().addTaskCompletionListener(batches);
        return batches;
    }

    @Override
    public boolean hasNext() {
        if (isDelivered) {
            releaseBatch();
            batch = importer.getNextBatch(columns, stream::moveNextColumns);
            isDelivered = false;
            if (batch.isEmpty()) {
                stream.close(); // a task that coalesces partitions goes on to other splits
            }
        }
        return batch.isDefined();
    }

    @Override
    public ColumnarBatch next() {
        if (!hasNext()) {
            throw new NoSuchElementException();
        }
        isDelivered = true;
        return batch.get();
    }

    @Override
    public void onTaskCompletion(TaskContext task) {
        releaseBatch();
        importer.close();
    }

    private void releaseBatch() {
        if (batch.isDefined()) {
            batch.get().close();
            batch = Option.empty();
        }
    }
}
