package org.pennon.spark;

import org.apache.spark.TaskContext;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;
import org.apache.spark.sql.connector.read.PartitionReader;

/** What the readers of a split share: its metrics and its end. */
abstract class SplitReader<T> implements PartitionReader<T> {
    final SplitStream stream;
    private final TaskContext task = TaskContext.get();
    private boolean isClosed;

    SplitReader(SplitStream stream) {
        this.stream = stream;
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
