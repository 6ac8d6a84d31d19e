package org.pennon.spark;

import org.apache.spark.sql.catalyst.analysis.NoSuchNamespaceException;
import org.apache.spark.sql.catalyst.analysis.NoSuchTableException;
import org.apache.spark.sql.catalyst.util.CharVarcharUtils;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.NamespaceChange;
import org.apache.spark.sql.connector.catalog.StagedTable;
import org.apache.spark.sql.connector.catalog.StagingTableCatalog;
import org.apache.spark.sql.connector.catalog.SupportsNamespaces;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.catalog.TableChange;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import org.pennon.spark.PennonWrite.Mode;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** A Spark catalog over a directory, a REST namespace or Polaris. */
public final class PennonCatalog implements StagingTableCatalog, SupportsNamespaces {
    private CatalogConnection connection;

    /** Whether a name without a version counts as a table. */
    private boolean hasDeclaredTables;

    /** Called by Spark. */
    public PennonCatalog() {}

    /** For {@link DropDeclaredTables}. */
    PennonCatalog withDeclaredTables() {
        PennonCatalog wider = new PennonCatalog();
        wider.connection = connection;
        wider.hasDeclaredTables = true;
        return wider;
    }

    @Override
    public void initialize(String name, CaseInsensitiveStringMap options) {
        Redaction.coverSession();
        connection = new CatalogConnection(name, options.asCaseSensitiveMap());
    }

    @Override
    public String name() {
        return connection.name;
    }

    @Override
    public String[] defaultNamespace() {
        return connection.isSingleLevel ? new String[] {"default"} : new String[0];
    }

    @Override
    public boolean tableExists(Identifier table) {
        return StagingTableCatalog.super.tableExists(table)
                || (hasDeclaredTables && isListed(table));
    }

    private boolean isListed(Identifier table) {
        try {
            return connection.list(List.of(table.namespace()), "table").contains(table.name());
        } catch (PennonException failure) {
            if (failure.isNotFound()) {
                return false;
            }
            throw failure;
        }
    }

    @Override
    public Table loadTable(Identifier table) throws NoSuchTableException {
        try {
            return open(table, Pin.NONE);
        } catch (PennonException failure) {
            if (failure.isNotFound()) {
                throw new NoSuchTableException(table);
            }
            throw failure;
        }
    }

    /** Spark would hide the message of a NoSuchTableException, and ours lists the versions. */
    @Override
    public Table loadTable(Identifier table, String versionOrTag) {
        return open(table, Pin.versionOrTag(versionOrTag));
    }

    @Override
    public Table loadTable(Identifier table, long micros) {
        return open(table, Pin.asOf(Instant.EPOCH.plus(micros, ChronoUnit.MICROS)));
    }

    private Table open(Identifier table, Pin pin) {
        return PennonTable.open(sourceOf(table), pin);
    }

    private Source sourceOf(Identifier table) {
        return Source.inCatalog(connection, List.of(table.namespace()), table.name());
    }

    @Override
    public Identifier[] listTables(String[] namespace) throws NoSuchNamespaceException {
        return list(namespace, "table").stream()
                .map(name -> Identifier.of(namespace, name))
                .toArray(Identifier[]::new);
    }

    @Override
    public String[][] listNamespaces() throws NoSuchNamespaceException {
        return listNamespaces(new String[0]);
    }

    @Override
    public String[][] listNamespaces(String[] parent) throws NoSuchNamespaceException {
        if (connection.isSingleLevel) {
            return parent.length == 0 ? new String[][] {defaultNamespace()} : new String[0][];
        }
        return list(parent, "namespace").stream()
                .map(name -> Stream.concat(Stream.of(parent), Stream.of(name)))
                .map(levels -> levels.toArray(String[]::new))
                .toArray(String[][]::new);
    }

    @Override
    public Map<String, String> loadNamespaceMetadata(String[] namespace)
            throws NoSuchNamespaceException {
        list(namespace, "namespace");
        return Map.of();
    }

    private List<String> list(String[] namespace, String kind) throws NoSuchNamespaceException {
        try {
            return connection.list(List.of(namespace), kind);
        } catch (PennonException failure) {
            if (failure.isNotFound() && namespace.length > 0) {
                throw new NoSuchNamespaceException(namespace);
            }
            throw failure;
        }
    }

    @Override
    @SuppressWarnings("deprecation") // Spark 3.5 still requires it.
    public Table createTable(
            Identifier table, StructType schema, Transform[] parts, Map<String, String> options) {
        stageCreate(table, schema, parts, options).commitStagedChanges();
        return open(table, Pin.NONE);
    }

    @Override
    @SuppressWarnings("deprecation") // Likewise.
    public StagedTable stageCreate(
            Identifier table, StructType schema, Transform[] parts, Map<String, String> options) {
        return stage(table, Mode.CREATE, schema, parts, options);
    }

    @Override
    public StagedTable stageReplace(
            Identifier table, StructType schema, Transform[] parts, Map<String, String> options)
            throws NoSuchTableException {
        loadTable(table);
        return stageCreateOrReplace(table, schema, parts, options);
    }

    @Override
    public StagedTable stageCreateOrReplace(
            Identifier table, StructType schema, Transform[] parts, Map<String, String> options) {
        return stage(table, Mode.OVERWRITE, schema, parts, options);
    }

    private StagedTable stage(
            Identifier table,
            Mode mode,
            StructType schema,
            Transform[] parts,
            Map<String, String> properties) {
        PendingTable.refusePartitions(parts);
        Options options = new Options(properties);
        checkProvider(options.take(TableCatalog.PROP_PROVIDER));
        if (options.take(TableCatalog.PROP_LOCATION) != null
                || options.take(TableCatalog.PROP_EXTERNAL) != null) {
            throw unsupported("chooses the locations of its tables; to choose one, use save()");
        }
        options.take(TableCatalog.PROP_OWNER); // Spark adds it unasked
        String comment = options.take(TableCatalog.PROP_COMMENT);
        Map<String, String> rest = options.takeAll(TableCatalog.OPTION_PREFIX);
        rest.putAll(options.takeAll(""));
        if (!new Options(rest).takeAll("storage.").isEmpty()) {
            throw unsupported("keeps no storage option with a table; give it to the catalog");
        }
        // As strings, with the lengths in their metadata, where Spark looks for them.
        StructType columns = CharVarcharUtils.replaceCharVarcharWithStringInSchema(schema);
        return PendingTable.withSchema(sourceOf(table), mode, columns, comment, rest);
    }

    /** Without a format, saveAsTable() names the session's default. */
    private void checkProvider(String provider) {
        if (provider != null
                && !provider.matches("(?i)pennon|lance")
                && !provider.equals(SQLConf.get().defaultDataSourceName())) {
            throw unsupported("holds Lance tables, and none in the format " + provider);
        }
    }

    @Override
    public Table alterTable(Identifier table, TableChange... changes) {
        throw unsupported("cannot alter a table; change its columns in Python, or replace it");
    }

    @Override
    public void renameTable(Identifier from, Identifier to) {
        throw unsupported("cannot rename a table");
    }

    @Override
    public boolean dropTable(Identifier table) {
        try {
            connection.dropTable(List.of(table.namespace()), table.name());
            return true;
        } catch (PennonException failure) {
            if (failure.isNotFound()) {
                return false;
            }
            throw failure;
        }
    }

    /** Only a directory is known to delete the files. */
    @Override
    public boolean purgeTable(Identifier table) {
        if (!connection.kind.equals("dir")) {
            throw unsupported("cannot promise to delete a table's files; drop it without PURGE");
        }
        return dropTable(table);
    }

    @Override
    public void createNamespace(String[] namespace, Map<String, String> metadata) {
        checkMayChange(namespace);
        for (String key : metadata.keySet()) {
            if (!key.equals(TableCatalog.PROP_OWNER)) {
                throw unsupported("keeps no properties of a namespace, such as " + key);
            }
        }
        connection.createNamespace(List.of(namespace));
    }

    @Override
    public void alterNamespace(String[] namespace, NamespaceChange... changes) {
        throw unsupported("keeps no properties of a namespace");
    }

    @Override
    public boolean dropNamespace(String[] namespace, boolean cascade)
            throws NoSuchNamespaceException {
        checkMayChange(namespace);
        if (cascade) {
            for (String[] child : listNamespaces(namespace)) {
                dropNamespace(child, true);
            }
            Stream.of(listTables(namespace)).forEach(this::dropTable);
        }
        connection.dropNamespace(List.of(namespace));
        return true;
    }

    private void checkMayChange(String[] namespace) {
        if (connection.isSingleLevel || namespace.length == 0) {
            throw unsupported("cannot create or drop its root, nor with single_level_ns any other");
        }
    }

    private PennonException unsupported(String limit) {
        return PennonException.unsupported("option", "the catalog '" + name() + "' " + limit);
    }
}
