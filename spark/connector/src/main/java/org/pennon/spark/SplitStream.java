package org.pennon.spark;

import org.apache.spark.TaskContext;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;
import org.apache.spark.util.TaskCompletionListener;

import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * One split that is being read, in Spark's types. Read it in one way: as an Arrow stream, or by
 * {@link #moveNextColumns}. Opened in a task, it is cancelled when that is killed and closed when
 * that ends.
 */
public final class SplitStream implements AutoCloseable {
    private static final long WATCH_MILLIS = 50;
    private static final AtomicInteger OPEN = new AtomicInteger();

    /** Spark only sets a flag to kill a task, which a thread inside the engine does not see. */
    private static final ScheduledThreadPoolExecutor WATCHER =
            new ScheduledThreadPoolExecutor(1, SplitStream::watcherThread);

    private final Handle stream;

    /** Held while the stream is read, and taken before this object's own lock. */
    private final Object reading = new Object();

    /** The thread that may be looking at the current batch; null if there is no batch. */
    private Thread borrower;

    private long exported;
    private Future<?> watch;

    /** Null until the stream is closed. */
    private Counters finalCounters;

    /** The work done so far. */
    public static final class Counters {
        private final long[] values = new long[5];

        private Counters() {}

        /** From storage. */
        public long bytesRead() {
            return values[0];
        }

        /** Reads asked of storage. */
        public long requests() {
            return values[1];
        }

        /** Summed over the columns read. */
        public long rowsDecoded() {
            return values[2];
        }

        /** In the batches that have been taken. */
        public long rowsReturned() {
            return values[3];
        }

        /** Of the split, whether they were read or an index passed over them. */
        public long rowsScanned() {
            return values[4];
        }
    }

    private SplitStream(long address) {
        stream = new Handle(address, SplitStream::free);
        OPEN.incrementAndGet();
    }

    static SplitStream open(Handle plan, int split, int batchSize) {
        return inTask(Native.openStream(plan, split, batchSize, threads(), true));
    }

    /** Runs a split, and returns what {@link #finish} needs of it. */
    static byte[] outputOf(Handle plan, int split) {
        try (SplitStream output = inTask(Native.openStream(plan, split, 0, threads(), false))) {
            synchronized (output.reading) {
                byte[] bytes = Native.writeOutput(output.stream);
                TaskContext.get()
                        .taskMetrics()
                        .inputMetrics()
                        .incBytesRead(output.counters().bytesRead());
                return bytes;
            }
        }
    }

    /** The plan's result, from the outputs of all its splits. */
    static SplitStream finish(Handle plan, byte[][] outputs, int batchSize) {
        return inTask(Native.openFinalStep(plan, outputs, batchSize));
    }

    /** The engine gets as many as Spark has set aside for the task. */
    private static int threads() {
        TaskContext task = TaskContext.get();
        return task == null ? 1 : task.cpus();
    }

    private static SplitStream inTask(long address) {
        SplitStream opened = new SplitStream(address);
        if (TaskContext.get() != null) {
            opened.follow(TaskContext.get());
        }
        return opened;
    }

    static int openCount() {
        return OPEN.get();
    }

    private static void free(long address) {
        Native.closeStream(address);
        OPEN.decrementAndGet();
    }

    private static Thread watcherThread(Runnable work) {
        Thread thread = new Thread(work, "pennon-task-watcher");
        thread.setDaemon(true);
        return thread;
    }

    private void follow(TaskContext task) {
        Runnable check =
                () -> {
                    if (task.isInterrupted()) {
                        cancel();
                    }
                };
        synchronized (this) {
            watch =
                    WATCHER.scheduleWithFixedDelay(
                            check, WATCH_MILLIS, WATCH_MILLIS, TimeUnit.MILLISECONDS);
        }
        TaskCompletionListener closer = ended -> close();
        task.addTaskCompletionListener(closer);
    }

    /** The address of the next ArrowArray, which lasts until the next call; 0 at the end. */
    long nextBatch() {
        synchronized (reading) {
            borrower = null;
            if (isClosed()) {
                stream.close(); // the batch that close() had to spare is no longer needed
            }
            long batch = Native.nextBatch(stream);
            borrower = batch == 0 ? null : Thread.currentThread();
            return batch;
        }
    }

    /**
     * The address of a C {@code ArrowArrayStream}, for a consumer to move from before this is
     * closed. The consumer may then read and release it from any thread, at any time.
     */
    public long arrowStreamAddress() {
        synchronized (reading) {
            if (exported == 0) {
                exported = Native.exportStream(stream);
            }
            return exported;
        }
    }

    /**
     * Moves the next batch into the caller's C structs, an {@code ArrowArray} and an {@code
     * ArrowSchema} for each column, and returns its number of rows; -1 at the end.
     */
    public long moveNextColumns(long[] arrayAddresses, long[] schemaAddresses) {
        synchronized (reading) {
            return Native.moveNextColumns(stream, arrayAddresses, schemaAddresses);
        }
    }

    private synchronized boolean isClosed() {
        return finalCounters != null;
    }

    /** Makes the read fail soon. Any thread may call this. */
    public synchronized void cancel() {
        if (!isClosed()) {
            Native.cancelStream(stream);
        }
    }

    /** Throws what ended the read, of which an Arrow stream's consumer gets only the text. */
    public synchronized void checkFailure() {
        if (!isClosed()) {
            Native.checkStream(stream);
        }
    }

    /** Any thread may call this, also after the stream is closed. */
    public synchronized Counters counters() {
        if (isClosed()) {
            return finalCounters;
        }
        Counters counters = new Counters();
        Native.readCounters(stream, counters.values);
        return counters;
    }

    /** The counters as the scan's custom metrics. */
    public CustomTaskMetric[] metrics() {
        return ScanMetric.valuesOf(counters());
    }

    /**
     * Spark may end a task while another of its threads, such as the one that feeds a Python UDF in
     * 3.5, still reads the current batch. That memory then stays until the thread asks for the next
     * batch, or this object is collected.
     */
    @Override
    public void close() {
        cancel();
        synchronized (reading) {
            synchronized (this) {
                finalCounters = counters();
                if (watch != null) {
                    watch.cancel(false);
                }
                if (borrower == null || borrower == Thread.currentThread() || !borrower.isAlive()) {
                    stream.close();
                }
            }
        }
    }
}
