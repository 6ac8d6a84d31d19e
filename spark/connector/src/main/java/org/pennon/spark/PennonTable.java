package org.pennon.spark;

import org.apache.spark.sql.connector.catalog.MetadataColumn;
import org.apache.spark.sql.connector.catalog.SupportsDeleteV2;
import org.apache.spark.sql.connector.catalog.SupportsMetadataColumns;
import org.apache.spark.sql.connector.catalog.SupportsRead;
import org.apache.spark.sql.connector.catalog.SupportsRowLevelOperations;
import org.apache.spark.sql.connector.catalog.SupportsWrite;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.RowLevelOperation;
import org.apache.spark.sql.connector.write.RowLevelOperationBuilder;
import org.apache.spark.sql.connector.write.RowLevelOperationInfo;
import org.apache.spark.sql.connector.write.WriteBuilder;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** A table at the version that was pinned when Spark resolved it. */
final class PennonTable
        implements SupportsRead,
                SupportsMetadataColumns,
                SupportsWrite,
                SupportsDeleteV2,
                SupportsRowLevelOperations {
    private final Pin pin;
    private final StructType visible;

    /** Null until they are needed, if the table was declared; see {@link #resolved()}. */
    private Columns opened;

    /** Whether they have ever been. */
    private volatile boolean isResolved;

    /** Those of load() or of CREATE TABLE, which hold for every scan. */
    private final ReadOptions ownOptions;

    /** What the options of its scans have selected instead. */
    private final Map<Object, Snapshot> repinned = new ConcurrentHashMap<>();

    /** Whether such options may select other data the next time, as a tag does. */
    private volatile boolean hasMovingPin;

    private PennonTable(Pin pin, Columns columns, ReadOptions ownOptions) {
        this(pin, columns.visible, ownOptions);
        opened = columns;
        isResolved = true;
    }

    private PennonTable(Pin pin, StructType visible, ReadOptions ownOptions) {
        this.pin = pin;
        this.visible = visible;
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
            schema = options.search.columnsAfter(schema, snapshot);
        }
        return new PennonTable(options.pin, new Columns(snapshot, schema), options);
    }

    /** For a schema that Spark brings: the user's, that of CREATE TABLE, or that of save(). */
    static PennonTable declared(ReadOptions options, StructType schema) {
        Redaction.coverSession();
        return new PennonTable(options.pin, schema, options);
    }

    /** A declared schema is a contract, which is checked as soon as Spark resolves the table. */
    private synchronized Columns resolved() {
        if (opened == null) {
            Columns stored = load(ownOptions).opened;
            Columns declared = new Columns(stored.snapshot, visible);
            if (!visible.equals(stored.visible)) {
                declared.check();
            }
            opened = declared;
            isResolved = true;
        }
        return opened;
    }

    boolean isStandIn() {
        return resolved().snapshot.refusal != null;
    }

    long rows() {
        return resolved().snapshot.rows;
    }

    long snapshotVersion() {
        return resolved().snapshot.version;
    }

    StructType columnsAsStruct() {
        return resolved().visible;
    }

    @Override
    public String name() {
        Source source = resolved().snapshot.source;
        return source.catalog == null ? resolved().snapshot.uri : source.toString();
    }

    @Override
    @SuppressWarnings("deprecation") // Spark 3.5 still requires it.
    public StructType schema() {
        return resolved().visible;
    }

    @Override
    public Map<String, String> properties() {
        Snapshot snapshot = resolved().snapshot;
        Map<String, String> properties = new TreeMap<>(snapshot.schema.metadata);
        properties.keySet().retainAll(Set.of(NewSchema.COMMENT));
        properties.put("location", snapshot.uri);
        properties.put("version", Long.toString(snapshot.version));
        return properties;
    }

    /**
     * Only save() asks before it has resolved the table. Told of no write, it goes on to {@link
     * PennonSave}, which learns the mode, and for which the table need not exist.
     */
    @Override
    public Set<TableCapability> capabilities() {
        Set<TableCapability> all = EnumSet.of(TableCapability.BATCH_READ);
        if (!isResolved) {
            return all;
        }
        all.add(TableCapability.BATCH_WRITE);
        all.add(TableCapability.TRUNCATE);
        all.add(TableCapability.OVERWRITE_DYNAMIC);
        // A blob is read as a struct but written as bytes, so the engine matches such columns.
        if (resolved().snapshot.schema.children.stream().anyMatch(StoredField::isBlob)) {
            all.add(TableCapability.ACCEPT_ANY_SCHEMA);
        }
        return all;
    }

    @Override
    public MetadataColumn[] metadataColumns() {
        return resolved().hidden.toArray(new MetadataColumn[0]);
    }

    /**
     * This table as a read with these options sees it. As with time travel, it has the columns of
     * that version, unless CREATE TABLE has fixed them.
     */
    PennonTable with(Map<String, String> given, Map<Object, Snapshot> opened) {
        ReadOptions options = ownOptions.with(given);
        Snapshot snapshot = snapshotFor(options, opened);
        StructType schema =
                ownOptions.path == null ? SparkTypes.structOf(snapshot.schema) : resolved().visible;
        return new PennonTable(pin.and(options.pin), new Columns(snapshot, schema), options);
    }

    /**
     * Spark 3.5 resolves a table before it shows it the options of the read. A pin among them
     * selects other data, which has to fit the schema that Spark has already seen.
     */
    @Override
    public ScanBuilder newScanBuilder(CaseInsensitiveStringMap given) {
        if (isStandIn()) {
            throw resolved().snapshot.refusal;
        }
        if (!given.containsKey("path")) {
            ResolveTableOptions.checkOptionsReach(name());
        }
        ReadOptions options = ownOptions.with(given.asCaseSensitiveMap());
        Snapshot snapshot = snapshotFor(options, repinned);
        if (snapshot != resolved().snapshot && !options.pin.equals(snapshot.resolvedPin())) {
            hasMovingPin = true;
        }
        return new PennonScanBuilder(new Columns(snapshot, resolved().visible), options);
    }

    @Override
    public WriteBuilder newWriteBuilder(LogicalWriteInfo info) {
        Snapshot snapshot = snapshotToChange();
        Map<String, String> given = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        snapshot.storageOptions.forEach((key, value) -> given.put("storage." + key, value));
        given.put("branch", snapshot.branch);
        given.putAll(ownOptions.addedBy(info.options().asCaseSensitiveMap()));
        WriteOptions options = new WriteOptions(given, snapshot.source);
        return new PennonWriteBuilder(
                mode ->
                        new PennonWrite(
                                snapshot.source,
                                mode,
                                null,
                                options,
                                info.schema(),
                                this::followOwnChange));
    }

    /** Otherwise Spark finds the rows, for a {@link RowDeletion}. */
    @Override
    public boolean canDeleteWhere(Predicate[] predicates) {
        return filterOf(resolved(), predicates).isPresent();
    }

    /** From the latest version, since a temporary view may have been resolved long ago. */
    @Override
    public void deleteWhere(Predicate[] predicates) {
        Columns latest = latestAfter(snapshotToChange());
        try (Handle dataset = latest.snapshot.dataset) {
            if (!visible.equals(SparkTypes.structOf(latest.snapshot.schema))) {
                latest.check();
            }
            long filter = filterOf(latest, predicates).orElseThrow(this::changedColumns).build();
            try {
                NativeWrites.deleteWhere(dataset, filter);
            } finally {
                Native.closeExpr(filter);
            }
        }
        followOwnChange();
    }

    private PennonException changedColumns() {
        return PennonException.mismatch(
                "cannot delete from "
                        + name()
                        + ": the condition's columns have changed since Spark opened it; create the view again");
    }

    /** Empty unless the engine keeps exactly the rows that Spark would. */
    private static Optional<Expr> filterOf(Columns columns, Predicate[] predicates) {
        boolean roundsTimes = Coercion.sessionRoundsTimes();
        Predicates translator = new Predicates(path -> columns.forFilter(path, roundsTimes));
        List<Expr> filters = new ArrayList<>();
        Stream.of(predicates).forEach(each -> translator.translate(each).ifPresent(filters::add));
        if (filters.size() < predicates.length) {
            return Optional.empty();
        }
        Expr filter =
                filters.isEmpty() ? Expr.literal(Expr.Kind.BOOLEAN, 1) : Expr.call("and", filters);
        return Optional.of(filter).filter(columns.snapshot::accepts);
    }

    @Override
    public RowLevelOperationBuilder newRowLevelOperationBuilder(RowLevelOperationInfo info) {
        if (info.command() != RowLevelOperation.Command.DELETE) {
            throw PennonException.unsupported(
                    "option",
                    info.command()
                            + " is not supported in Spark; use update() or upsert() in Python");
        }
        Snapshot snapshot = snapshotToChange();
        return () -> new RowDeletion(this, snapshot);
    }

    /** A scan of this very version, whatever the options of the command. */
    ScanBuilder scanOf(Snapshot snapshot) {
        return new PennonScanBuilder(new Columns(snapshot, visible), ownOptions);
    }

    private Snapshot snapshotToChange() {
        if (pin.version != null || pin.tag != null || pin.asOf != null) {
            throw PennonException.invalid(
                    "cannot change "
                            + name()
                            + " where it is pinned to a version, a tag or a time");
        }
        // Spark 3.5 shows the options of table() to a scan, but not to the change that follows it.
        if (!repinned.isEmpty() || isViewedWithOptions()) {
            throw PennonException.invalid(
                    "cannot change "
                            + name()
                            + " through a view of table() with options; use load()");
        }
        if (ownOptions.search != null) {
            throw PennonException.invalid("cannot change the result of a search");
        }
        return resolved().snapshot;
    }

    /** Spark looks up a name in each query, but a temporary view keeps its table. */
    synchronized void followOwnChange() {
        if (ownOptions.path == null) {
            return;
        }
        try {
            opened = latestAfter(resolved().snapshot);
        } catch (PennonException failure) {
            opened = null; // The change is made, so this is for the next read to report.
        }
    }

    private boolean isViewedWithOptions() {
        return SparkInternals.IS_SPARK_3 && TemporaryViews.giveOptionsTo(this);
    }

    private Columns latestAfter(Snapshot before) {
        return new Columns(new Snapshot(before.source, pin, before.storageOptions), visible);
    }

    /** Reads that select the same share one snapshot, by way of {@code opened}. */
    private Snapshot snapshotFor(ReadOptions options, Map<Object, Snapshot> opened) {
        Snapshot own = resolved().snapshot;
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
        Snapshot snapshot = resolved().snapshot;
        return List.of(snapshot.uri, snapshot.resolvedPin(), snapshot.digest, resolved().visible);
    }
}
