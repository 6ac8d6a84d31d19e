package org.pennon.spark.comet;

import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.Function;
import org.apache.spark.executor.InputMetrics;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.util.TaskCompletionListener;
import org.pennon.spark.PennonReaderFactory;
import org.pennon.spark.SplitStream;

import scala.collection.immutable.Map;

/**
 * Opens a split in a task. Since its batches may never reach the JVM, the metrics are read from the
 * engine's counters when the task ends.
 */
record SplitOpener(PennonReaderFactory factory, int batchSize, Map<String, SQLMetric> metrics)
        implements Function<InputPartition, SplitStream> {

    @Override
    public SplitStream call(InputPartition split) {
        SplitStream stream = factory.open(split, batchSize);
        TaskCompletionListener reporter = task -> report(stream, task.taskMetrics().inputMetrics());
        TaskContext.get().addTaskCompletionListener(reporter);
        return stream;
    }

    private void report(SplitStream stream, InputMetrics input) {
        long rows = stream.counters().rowsReturned();
        input.incRecordsRead(rows);
        input.incBytesRead(stream.counters().bytesRead());
        metrics.apply("numOutputRows").add(rows);
        // Added and not set, since a task that coalesces partitions opens several splits.
        for (CustomTaskMetric metric : stream.metrics()) {
            metrics.apply(metric.name()).add(metric.value());
        }
    }
}
