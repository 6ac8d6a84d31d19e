package org.pennon.spark;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.expressions.Expressions;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.connector.write.DeltaBatchWrite;
import org.apache.spark.sql.connector.write.DeltaWrite;
import org.apache.spark.sql.connector.write.DeltaWriteBuilder;
import org.apache.spark.sql.connector.write.DeltaWriter;
import org.apache.spark.sql.connector.write.DeltaWriterFactory;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.PhysicalWriteInfo;
import org.apache.spark.sql.connector.write.SupportsDelta;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

import java.util.Arrays;
import java.util.stream.LongStream;

/**
 * DELETE FROM with a condition that only Spark can evaluate, such as a subquery. The tasks find the
 * addresses of the rows, and the driver deletes those in one commit.
 */
final class RowDeletion implements SupportsDelta, DeltaWrite, DeltaBatchWrite {
    private final PennonTable table;

    /** The version in which the addresses hold. */
    private final Snapshot snapshot;

    RowDeletion(PennonTable table, Snapshot snapshot) {
        this.table = table;
        this.snapshot = snapshot;
    }

    @Override
    public Command command() {
        return Command.DELETE;
    }

    @Override
    public String description() {
        return "PennonDelete";
    }

    @Override
    public String toString() {
        return description();
    }

    @Override
    public NamedReference[] rowId() {
        return new NamedReference[] {Expressions.column("_rowaddr")};
    }

    @Override
    public ScanBuilder newScanBuilder(CaseInsensitiveStringMap options) {
        return table.scanOf(snapshot);
    }

    @Override
    public DeltaWriteBuilder newWriteBuilder(LogicalWriteInfo info) {
        return new DeltaWriteBuilder() {
            @Override
            public DeltaWrite build() {
                return RowDeletion.this;
            }
        };
    }

    @Override
    public DeltaBatchWrite toBatch() {
        return this;
    }

    @Override
    public boolean useCommitCoordinator() {
        return false;
    }

    @Override
    public DeltaWriterFactory createBatchWriterFactory(PhysicalWriteInfo info) {
        return (partition, task) -> new Finder();
    }

    @Override
    public void commit(WriterCommitMessage[] messages) {
        long[] addresses =
                Arrays.stream(messages)
                        .flatMapToLong(message -> Arrays.stream(((Found) message).addresses))
                        .toArray();
        NativeWrites.deleteAddresses(snapshot.dataset, addresses);
        table.followOwnChange();
    }

    @Override
    public void abort(WriterCommitMessage[] messages) {}

    private static final class Found implements WriterCommitMessage {
        private static final long serialVersionUID = 1;

        final long[] addresses;

        Found(long[] addresses) {
            this.addresses = addresses;
        }
    }

    private static final class Finder implements DeltaWriter<InternalRow> {
        private final LongStream.Builder addresses = LongStream.builder();

        @Override
        public void delete(InternalRow metadata, InternalRow id) {
            addresses.add(id.getLong(0));
        }

        @Override
        public void update(InternalRow metadata, InternalRow id, InternalRow row) {
            throw new UnsupportedOperationException("a delete updates no row");
        }

        @Override
        public void insert(InternalRow row) {
            throw new UnsupportedOperationException("a delete inserts no row");
        }

        @Override
        public WriterCommitMessage commit() {
            return new Found(addresses.build().toArray());
        }

        @Override
        public void abort() {}

        @Override
        public void close() {}
    }
}
