package org.pennon.spark;

import org.apache.spark.TaskContext;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;
import org.apache.spark.sql.connector.read.PartitionReader;

/** What the readers of a split share: its metrics and its end. */
abstract class SplitReader<T> implements PartitionReader<T> {
    private final SplitStream stream;
    private final TaskContext task = TaskContext.get();
    private boolean hasEnded;
    private boolean isClosed;

    SplitReader(SplitStream stream) {
        this.stream = stream;
    }

    /**
     * The address of the next ArrowArray; 0 at the end. Spark closes its readers only when a task
     * ends, and after coalesce() one task reads many splits, so the stream is closed here.
     */
    final long nextBatch() {
        long batch = hasEnded ? 0 : stream.nextBatch();
        if (batch == 0) {
            hasEnded = true;
            stream.close();
        }
        return batch;
    }

    @Override
    public final CustomTaskMetric[] currentMetricsValues() {
        return stream.metrics();
    }

    /** Spark counts only the bytes that pass through Hadoop, so ours are added here. */
    @Override
    public final void close() {
        stream.close();
        if (!isClosed && task != null) {
            task.taskMetrics().inputMetrics().incBytesRead(stream.counters().bytesRead());
        }
        isClosed = true;
    }
}
