package org.pennon.spark;

import org.apache.spark.sql.connector.catalog.MetadataColumn;
import org.apache.spark.sql.connector.catalog.SupportsMetadataColumns;
import org.apache.spark.sql.connector.catalog.SupportsRead;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;

/** A table at the version that was pinned when Spark resolved it. */
final class PennonTable implements SupportsRead, SupportsMetadataColumns {
    private final Pin pin;
    private final Columns columns;

    /** Those of load() or of CREATE TABLE, which hold for every scan. */
    private final ReadOptions ownOptions;

    /** What the options of its scans have selected instead. */
    private final Map<Object, Snapshot> repinned = new ConcurrentHashMap<>();

    /** Whether such options may select other data the next time, as a tag does. */
    private volatile boolean hasMovingPin;

    private PennonTable(Pin pin, Columns columns, ReadOptions ownOptions) {
        this.pin = pin;
        this.columns = columns;
        this.ownOptions = ownOptions;
    }

    /** For a name in a query. */
    static PennonTable open(Source source, Pin pin) {
        Snapshot snapshot = StandIn.open(source, pin, Map.of());
        StructType schema = SparkTypes.structOf(snapshot.schema);
        return new PennonTable(pin, new Columns(snapshot, schema), new ReadOptions(Map.of()));
    }

    /** For a call of load(). */
    static PennonTable load(ReadOptions options) {
        Redaction.coverSession();
        Snapshot snapshot = StandIn.open(Source.of(options), options.pin, options.storage);
        options.checkFor(snapshot.uri);
        StructType schema = SparkTypes.structOf(snapshot.schema);
        if (options.search != null) {
            schema = schema.add(NearestSearch.DISTANCE, DataTypes.FloatType);
            options.search.plan(snapshot, DeclaredSchema.NO_COLUMNS).close(); // to fail early
        }
        return new PennonTable(options.pin, new Columns(snapshot, schema), options);
    }

    /** A schema of the user's is a contract, which is checked now. */
    PennonTable declaredAs(StructType schema) {
        if (schema.equals(columns.visible)) {
            return this;
        }
        Columns declared = new Columns(columns.snapshot, schema);
        declared.check();
        return new PennonTable(pin, declared, ownOptions);
    }

    boolean isStandIn() {
        return columns.snapshot.refusal != null;
    }

    long snapshotVersion() {
        return columns.snapshot.version;
    }

    StructType columnsAsStruct() {
        return columns.visible;
    }

    @Override
    public String name() {
        Source source = columns.snapshot.source;
        return source.catalog == null
                ? columns.snapshot.uri
                : source.catalog.name + "." + String.join(".", source.tableId);
    }

    @Override
    @SuppressWarnings("deprecation") // Spark 3.5 still requires it.
    public StructType schema() {
        return columns.visible;
    }

    @Override
    public Map<String, String> properties() {
        Snapshot snapshot = columns.snapshot;
        return Map.of("location", snapshot.uri, "version", Long.toString(snapshot.version));
    }

    @Override
    public Set<TableCapability> capabilities() {
        return Set.of(TableCapability.BATCH_READ);
    }

    @Override
    public MetadataColumn[] metadataColumns() {
        return columns.hidden.toArray(new MetadataColumn[0]);
    }

    /**
     * This table as a read with these options sees it. As with time travel, it has the columns of
     * that version, unless CREATE TABLE has fixed them.
     */
    PennonTable with(Map<String, String> given, Map<Object, Snapshot> opened) {
        ReadOptions options = ownOptions.with(given);
        Snapshot snapshot = snapshotFor(options, opened);
        StructType schema =
                ownOptions.path == null ? SparkTypes.structOf(snapshot.schema) : columns.visible;
        return new PennonTable(pin.and(options.pin), new Columns(snapshot, schema), options);
    }

    /**
     * Spark 3.5 resolves a table before it shows it the options of the read. A pin among them
     * selects other data, which has to fit the schema that Spark has already seen.
     */
    @Override
    public ScanBuilder newScanBuilder(CaseInsensitiveStringMap given) {
        if (isStandIn()) {
            throw columns.snapshot.refusal;
        }
        if (!given.containsKey("path")) {
            ResolveTableOptions.checkOptionsReach(name());
        }
        ReadOptions options = ownOptions.with(given.asCaseSensitiveMap());
        Snapshot snapshot = snapshotFor(options, repinned);
        if (snapshot != columns.snapshot && !options.pin.equals(snapshot.resolvedPin())) {
            hasMovingPin = true;
        }
        return new PennonScanBuilder(new Columns(snapshot, columns.visible), options);
    }

    /** Reads that select the same share one snapshot, by way of {@code opened}. */
    private Snapshot snapshotFor(ReadOptions options, Map<Object, Snapshot> opened) {
        Snapshot own = columns.snapshot;
        options.checkFor(own.uri);
        Pin wanted = pin.and(options.pin);
        Map<String, String> storage = new TreeMap<>(own.storageOptions);
        storage.putAll(options.storage);
        if (wanted.equals(pin) && storage.equals(own.storageOptions) && !isStandIn()) {
            return own;
        }
        Pin next = wanted.equals(pin) ? own.resolvedPin() : wanted;
        return opened.computeIfAbsent(
                List.of(name(), Objects.toString(ownOptions.path), next, storage),
                key -> new Snapshot(own.source, next, storage));
    }

    /**
     * Spark finds a cached result by its table and the options of the read. Those do not say where
     * a tag or a branch stood, so a table that was read by one serves only its own DataFrames.
     */
    @Override
    public boolean equals(Object other) {
        if (!(other instanceof PennonTable)) {
            return false;
        }
        PennonTable that = (PennonTable) other;
        return this == that
                || (!hasMovingPin && !that.hasMovingPin && identity().equals(that.identity()));
    }

    @Override
    public int hashCode() {
        return identity().hashCode();
    }

    private List<Object> identity() {
        Snapshot snapshot = columns.snapshot;
        return List.of(snapshot.uri, snapshot.resolvedPin(), snapshot.digest, columns.visible);
    }
}
