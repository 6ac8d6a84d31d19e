package org.pennon.spark;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.write.DataWriter;
import org.apache.spark.sql.connector.write.DataWriterFactory;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.types.StructType;

import java.util.Map;
import java.util.UUID;

/** One attempt of a task. It writes files of its own, which no reader sees before the commit. */
final class PartWriter implements DataWriter<InternalRow> {
    private final Factory factory;
    private final BatchMemory memory = new BatchMemory();
    private final ColumnBuilders.Structs batch;

    /** Null until there are rows to write. */
    private Handle part;

    /** Carries a job to the executors, with the secrets that they need for it. */
    static final class Factory implements DataWriterFactory {
        private static final long serialVersionUID = 1;

        private final UUID id = UUID.randomUUID();
        private final byte[] job;
        private final byte[] tableSchema;
        private final StructType rows;
        private final byte[][] storageOptions;

        /** Both are null for a table at a location. */
        private final byte[] catalogKind;

        private final byte[][] catalogOptions;

        Factory(Handle job, StructType rows, Source source, Map<String, String> storageOptions) {
            this.job = NativeWrites.writeJob(job);
            this.tableSchema = NativeWrites.jobSchema(job);
            this.rows = rows;
            this.storageOptions = Native.options(storageOptions);
            catalogKind = source.catalog == null ? null : Native.text(source.catalog.kind);
            catalogOptions = source.catalog == null ? null : Native.options(source.catalog.options);
        }

        StoredField table() {
            return StoredField.ofSchema(Json.read(tableSchema));
        }

        /** Fails on the driver as every task would, if the rows' types do not fit the table. */
        void checkTypes(Handle begun) {
            try (PartWriter writer = new PartWriter(this)) {
                NativeWrites.closePart(NativeWrites.openPart(begun, writer.schema(), null, null));
            }
        }

        @Override
        public DataWriter<InternalRow> createWriter(int partitionId, long taskId) {
            return new PartWriter(this);
        }

        private Handle catalog() {
            return catalogKind == null ? null : RecentPlans.keep(id, this::openCatalog);
        }

        private Handle openCatalog() {
            return new Handle(
                    Native.openCatalog(catalogKind, catalogOptions), Native::closeCatalog);
        }
    }

    /** What a task tells the driver. */
    static final class Written implements WriterCommitMessage {
        private static final long serialVersionUID = 1;

        /** As JSON; null if the task had no rows. */
        final byte[] part;

        Written(byte[] part) {
            this.part = part;
        }
    }

    private PartWriter(Factory factory) {
        this.factory = factory;
        batch = RowConversion.builderOf(factory.rows, factory.table(), memory);
    }

    private byte[] schema() {
        return Json.write(Json.object().set("fields", batch.field.get("fields")));
    }

    @Override
    public void write(InternalRow row) {
        batch.appendRow(row);
        if (memory.isFull()) {
            flush();
        }
    }

    private void flush() {
        if (part == null) {
            part = open();
        }
        NativeWrites.appendBatch(part, batch.export());
        memory.clear();
    }

    /** The part's handle owns the job, which must outlive it even if both are just collected. */
    private Handle open() {
        Handle job = new Handle(NativeWrites.readJob(factory.job), NativeWrites::closeJob);
        return new Handle(
                NativeWrites.openPart(job, schema(), factory.catalog(), factory.storageOptions),
                address -> {
                    NativeWrites.closePart(address);
                    job.close();
                });
    }

    @Override
    public WriterCommitMessage commit() {
        if (batch.length() > 0) {
            flush();
        }
        return new Written(part == null ? null : NativeWrites.finishPart(part));
    }

    @Override
    public void abort() {
        close();
    }

    @Override
    public void close() {
        if (part != null) {
            part.close();
        }
        memory.close();
    }
}
