package org.pennon.spark;

import org.apache.spark.sql.catalyst.analysis.NoSuchNamespaceException;
import org.apache.spark.sql.catalyst.analysis.NoSuchTableException;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.NamespaceChange;
import org.apache.spark.sql.connector.catalog.SupportsNamespaces;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.catalog.TableChange;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** A read-only Spark catalog over a directory, a REST namespace or Polaris. */
public final class PennonCatalog implements TableCatalog, SupportsNamespaces {
    private CatalogConnection connection;

    /** Called by Spark. */
    public PennonCatalog() {}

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
        return PennonTable.open(
                Source.inCatalog(connection, List.of(table.namespace()), table.name()), pin);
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
        throw readOnly();
    }

    @Override
    public Table alterTable(Identifier table, TableChange... changes) {
        throw readOnly();
    }

    @Override
    public boolean dropTable(Identifier table) {
        throw readOnly();
    }

    @Override
    public void renameTable(Identifier from, Identifier to) {
        throw readOnly();
    }

    @Override
    public void createNamespace(String[] namespace, Map<String, String> metadata) {
        throw readOnly();
    }

    @Override
    public void alterNamespace(String[] namespace, NamespaceChange... changes) {
        throw readOnly();
    }

    @Override
    public boolean dropNamespace(String[] namespace, boolean cascade) {
        throw readOnly();
    }

    private UnsupportedOperationException readOnly() {
        return new UnsupportedOperationException(
                "the catalog '" + name() + "' only reads; write with lance-spark");
    }
}
