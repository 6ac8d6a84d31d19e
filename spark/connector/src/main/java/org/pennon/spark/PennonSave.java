package org.pennon.spark;

import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SaveMode;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableProvider;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import org.pennon.spark.PennonWrite.Mode;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * {@code df.write.save()}. Spark tells the mode only to a source of its first API, so {@link
 * PennonDataSource} poses as one. Here the mode is settled, and the rows then take the way of every
 * other write: they are saved again, with this class as the format, to a table that is ready.
 */
public final class PennonSave implements TableProvider {
    /** Handed over in this way, the table's options appear in no further plan. */
    private static final ThreadLocal<Table> READY = new ThreadLocal<>();

    private static final List<String> SOURCE_KEYS =
            List.of("path", "catalog", "lance.catalog", "namespace", "lance.namespace");

    /** Called by Spark. */
    public PennonSave() {}

    static void run(Dataset<Row> rows, SaveMode mode, Map<String, String> given) {
        Options options = new Options(given);
        Map<String, String> naming = new HashMap<>();
        SOURCE_KEYS.forEach(key -> naming.put(key, options.take(key)));
        if (naming.get("path") == null) {
            throw PennonException.invalid("name the table to write, as in save(\"items.lance\")");
        }
        Source source = Source.of(new ReadOptions(naming));
        Map<String, String> rest = options.takeAll("");
        Optional<Table> table = tableFor(source, mode, rows.schema().asNullable(), rest);
        if (table.isEmpty()) {
            return;
        }
        READY.set(table.get());
        try {
            rows.write().format(PennonSave.class.getName()).mode(SaveMode.Append).save();
        } catch (PennonException failure) {
            // Another writer may have created the table meanwhile.
            if (mode != SaveMode.Ignore
                    || failure.status().equals("outcome_unknown")
                    || schemaAt(source, new WriteOptions(rest, source)).isEmpty()) {
                throw failure;
            }
        } finally {
            READY.remove();
        }
    }

    /** Empty if there is nothing to do. */
    private static Optional<Table> tableFor(
            Source source, SaveMode mode, StructType given, Map<String, String> options) {
        WriteOptions parsed = new WriteOptions(options, source);
        Optional<StoredField> existing =
                mode == SaveMode.Append || mode == SaveMode.Ignore
                        ? schemaAt(source, parsed)
                        : Optional.empty();
        if (existing.isPresent()) {
            return existing.filter(stored -> mode == SaveMode.Append)
                    .map(stored -> PendingTable.appendedTo(source, asIn(stored, given), options));
        }
        Mode how =
                mode == SaveMode.Overwrite
                        ? Mode.OVERWRITE
                        : mode == SaveMode.Append ? Mode.APPEND : Mode.CREATE;
        return Optional.of(PendingTable.withSchema(source, how, given, null, options));
    }

    private static Optional<StoredField> schemaAt(Source source, WriteOptions options) {
        try {
            Pin latest = new Pin(null, null, options.branch, null);
            Snapshot snapshot = new Snapshot(source, latest, options.storage);
            snapshot.dataset.close();
            return Optional.of(snapshot.schema);
        } catch (PennonException failure) {
            if (failure.isNotFound()) {
                return Optional.empty();
            }
            throw failure;
        }
    }

    /**
     * The given columns under the table's names and types, for Spark to cast them as INSERT does. A
     * blob stays bytes, and the engine reports a column that the table lacks.
     */
    private static StructType asIn(StoredField table, StructType given) {
        boolean ignoresCase = !SQLConf.get().caseSensitiveAnalysis();
        StructField[] stored = SparkTypes.structOf(table).fields();
        StructField[] columns = given.fields().clone();
        for (int i = 0; i < columns.length; i++) {
            String name = columns[i].name();
            columns[i] =
                    Stream.of(stored)
                            .filter(f -> f.name().equalsIgnoreCase(name))
                            .filter(f -> ignoresCase || f.name().equals(name))
                            .filter(f -> !table.child(f.name()).isBlob())
                            .min((one, other) -> one.name().equals(name) ? -1 : 1)
                            .orElse(columns[i]);
        }
        return new StructType(columns);
    }

    @Override
    public StructType inferSchema(CaseInsensitiveStringMap options) {
        return new StructType();
    }

    @Override
    public Table getTable(StructType schema, Transform[] parts, Map<String, String> options) {
        if (READY.get() == null) {
            throw PennonException.invalid("this class is no format; use format(\"pennon\")");
        }
        return READY.get();
    }
}
