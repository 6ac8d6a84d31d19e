package org.pennon.spark;

import org.apache.spark.sql.connector.write.BatchWrite;
import org.apache.spark.sql.connector.write.DataWriterFactory;
import org.apache.spark.sql.connector.write.PhysicalWriteInfo;
import org.apache.spark.sql.connector.write.Write;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.types.StructType;

import java.util.Arrays;
import java.util.Map;
import java.util.Objects;

/**
 * The driver's side of a write: one of the engine's jobs, whose parts the tasks write. Nothing is
 * touched before the write runs, and the table changes only in {@link #commit}.
 */
final class PennonWrite implements Write, BatchWrite {
    /** In the order of pennon_write_mode. */
    enum Mode {
        CREATE,
        APPEND,
        OVERWRITE
    }

    private final Source source;
    private final Mode mode;
    private final byte[] schema;
    private final WriteOptions options;
    private final StructType rows;
    private final Runnable afterCommit;

    /** Null until the write has begun. */
    private Handle job;

    private boolean mayBeCommitted;

    /** With a null schema the table has to exist, and keeps its own. */
    PennonWrite(
            Source source,
            Mode mode,
            byte[] schema,
            WriteOptions options,
            StructType rows,
            Runnable afterCommit) {
        this.source = source;
        this.mode = mode;
        this.schema = schema;
        this.options = options;
        this.rows = rows;
        this.afterCommit = afterCommit;
    }

    @Override
    public BatchWrite toBatch() {
        return this;
    }

    /** Spark takes one attempt of each task, and the files of the others are never named. */
    @Override
    public boolean useCommitCoordinator() {
        return false;
    }

    @Override
    public DataWriterFactory createBatchWriterFactory(PhysicalWriteInfo info) {
        Map<String, String> storage = source.storageInForce(options.storage);
        boolean keepsSchema = schema == null && mode == Mode.OVERWRITE;
        job = begin(mode, keepsSchema ? currentSchema(storage) : schema, storage);
        PartWriter.Factory factory = new PartWriter.Factory(job, rows, source, storage);
        options.checkVectors(factory.table());
        factory.checkTypes(job);
        return factory;
    }

    private byte[] currentSchema(Map<String, String> storage) {
        try (Handle append = begin(Mode.APPEND, null, storage)) {
            return NativeWrites.jobSchema(append);
        }
    }

    private Handle begin(Mode how, byte[] columns, Map<String, String> storage) {
        long address =
                NativeWrites.beginJob(
                        Native.text(source.location),
                        source.catalog == null ? null : source.catalog.handle,
                        Native.texts(source.tableId),
                        Native.options(storage),
                        how.ordinal(),
                        columns,
                        Native.text(options.tag),
                        Native.text(options.branch),
                        options.hasStableRowIds,
                        Native.text(options.fileFormat),
                        options.isSmall,
                        options.maxRowsPerFile,
                        options.maxBytesPerFile);
        return new Handle(address, NativeWrites::closeJob);
    }

    /** The whole write, for a table that gets no rows. */
    void commitEmpty() {
        createBatchWriterFactory(() -> 0);
        commit(new WriterCommitMessage[0]);
    }

    @Override
    public void commit(WriterCommitMessage[] messages) {
        mayBeCommitted = true;
        try {
            NativeWrites.endJob(job, partsOf(messages), true);
        } catch (PennonException failure) {
            mayBeCommitted = failure.status().equals("outcome_unknown");
            throw failure;
        }
        job.close();
        afterCommit.run();
    }

    @Override
    public void abort(WriterCommitMessage[] messages) {
        try (Handle ended = job) {
            if (!mayBeCommitted) {
                NativeWrites.endJob(ended, partsOf(messages), false);
            }
        }
    }

    /** A task that did not finish has no message. */
    private static byte[][] partsOf(WriterCommitMessage[] messages) {
        return Arrays.stream(messages)
                .filter(Objects::nonNull)
                .map(message -> ((PartWriter.Written) message).part)
                .filter(Objects::nonNull)
                .toArray(byte[][]::new);
    }

    @Override
    public String toString() {
        return "PennonWrite " + mode + (options.tag == null ? "" : " as the tag " + options.tag);
    }
}
