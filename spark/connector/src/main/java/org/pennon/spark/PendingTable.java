package org.pennon.spark;

import org.apache.spark.sql.connector.catalog.StagedTable;
import org.apache.spark.sql.connector.catalog.SupportsWrite;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.WriteBuilder;
import org.apache.spark.sql.types.StructType;
import org.pennon.spark.PennonWrite.Mode;

import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * A table as one write is going to leave it: that of CREATE TABLE, REPLACE TABLE or save(). The
 * write's one commit brings the schema and the rows together, so there is nothing to roll back.
 */
final class PendingTable implements StagedTable, SupportsWrite {
    private final Source source;
    private final Mode mode;
    private final StructType columns;
    private final String comment;
    private final Map<String, String> options;

    /** Whether the columns are some of those that the table has already. */
    private final boolean keepsSchema;

    private boolean isCommitted;

    private PendingTable(
            Source source,
            Mode mode,
            StructType columns,
            String comment,
            Map<String, String> options,
            boolean keepsSchema) {
        this.source = source;
        this.mode = mode;
        this.columns = columns;
        this.comment = comment;
        this.options = options;
        this.keepsSchema = keepsSchema;
    }

    /** The comment may be null. */
    static PendingTable withSchema(
            Source source,
            Mode mode,
            StructType columns,
            String comment,
            Map<String, String> options) {
        return new PendingTable(source, mode, columns, comment, options, false);
    }

    static PendingTable appendedTo(Source source, StructType columns, Map<String, String> options) {
        return new PendingTable(source, Mode.APPEND, columns, null, options, true);
    }

    static void refusePartitions(Transform[] partitioning) {
        if (partitioning.length > 0) {
            throw PennonException.unsupported(
                    "option",
                    "a Lance table has no partitions, buckets or clusters; sort the rows, or index"
                            + " the column");
        }
    }

    @Override
    public String name() {
        return source.toString();
    }

    @Override
    @SuppressWarnings("deprecation") // Spark 3.5 still requires it.
    public StructType schema() {
        return columns;
    }

    @Override
    public Set<TableCapability> capabilities() {
        return Set.of(TableCapability.BATCH_WRITE, TableCapability.TRUNCATE);
    }

    @Override
    public WriteBuilder newWriteBuilder(LogicalWriteInfo info) {
        return new PennonWriteBuilder(
                asked -> write(info.options().asCaseSensitiveMap(), info.schema()));
    }

    private PennonWrite write(Map<String, String> ofWrite, StructType rows) {
        Map<String, String> all = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        all.putAll(options);
        all.putAll(ofWrite);
        WriteOptions parsed = new WriteOptions(all, source);
        byte[] schema = keepsSchema ? null : NewSchema.of(columns, comment, parsed.vectorSizes);
        return new PennonWrite(source, mode, schema, parsed, rows, () -> isCommitted = true);
    }

    /** Without a query, Spark has run no write. */
    @Override
    public void commitStagedChanges() {
        if (!isCommitted) {
            write(Map.of(), columns).commitEmpty();
        }
    }

    @Override
    public void abortStagedChanges() {}
}
