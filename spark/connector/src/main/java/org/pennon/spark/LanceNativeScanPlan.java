package org.pennon.spark;

import org.apache.spark.sql.types.StructType;

import java.io.Serializable;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * A scan as plain data, for an accelerator to run without planning it again. The getters are those
 * of the descriptor proposed for lance-spark; one that has a {@code has} method may return null.
 * The storage options and the namespace's properties may hold secrets.
 */
public final class LanceNativeScanPlan implements Serializable {
    private static final long serialVersionUID = 1;

    /** The version that has a filter and a limit, and whose splits' rows are the scan's. */
    static final int OF_SCANS = 1;

    /**
     * The version in which the plan's final step makes the scan's rows from those of the splits.
     */
    static final int OF_ALL_KINDS = 2;

    private final int descriptorVersion;
    private final String kind;
    private final String scanId;
    private final String datasetUri;
    private final long resolvedVersion;
    private final String sparkReadSchemaJson;
    private final String projectedReadSchemaJson;
    private final String[] projectedColumns;
    private final String pushedFilterSql;
    private final LanceNativeIndex[] scalarIndexes;
    private final String[] orderBy;
    private final String[] aggregates;
    private final TreeMap<String, String> search = new TreeMap<>();
    private final Integer limit;
    private final Integer offset;
    private final int batchSize;
    private final TreeMap<String, String> storageOptions = new TreeMap<>();
    private final String namespaceImpl;
    private final TreeMap<String, String> namespaceProperties = new TreeMap<>();
    private final String[] tableId;
    private final String catalogName;
    private final LanceNativeSplit[] splits;
    private final String planJson;

    LanceNativeScanPlan(ScanRequest request, SplitPlan plan) {
        Snapshot snapshot = request.columns.snapshot;
        CatalogConnection catalog = snapshot.source.catalog;
        PushedWork work = request.work;
        descriptorVersion =
                LanceNativeScanFallbackReason.of(request).isPresent() ? OF_ALL_KINDS : OF_SCANS;
        kind = kindOf(request);
        scanId = plan.scanId();
        datasetUri = snapshot.uri + (snapshot.branch == null ? "" : "/tree/" + snapshot.branch);
        resolvedVersion = snapshot.version;
        sparkReadSchemaJson = request.columns.visible.json();
        StructType projected = work.aggregates == null ? request.read : work.aggregates.output;
        projectedReadSchemaJson = projected.json();
        projectedColumns = projected.fieldNames();
        pushedFilterSql = plan.filterSql();
        scalarIndexes = plan.scalarIndexes().toArray(new LanceNativeIndex[0]);
        orderBy = work.order.toArray(new String[0]);
        aggregates = work.aggregates == null ? new String[0] : request.read.fieldNames();
        if (request.options.search != null) {
            search.putAll(request.options.search.settings);
        }
        limit = work.limit == PushedWork.NO_LIMIT ? null : work.limit;
        offset = work.offset == 0 ? null : work.offset;
        batchSize = request.options.batchSize;
        namespaceImpl = catalog == null ? null : catalog.kind;
        tableId = catalog == null ? null : snapshot.source.tableId.toArray(new String[0]);
        catalogName = catalog == null ? null : catalog.name;
        if (catalog != null) {
            namespaceProperties.putAll(catalog.options);
            storageOptions.putAll(new Options(catalog.options).takeAll("storage."));
        }
        storageOptions.putAll(snapshot.optionsInForce);
        splits = new LanceNativeSplit[plan.splitCount()];
        Arrays.setAll(
                splits,
                index ->
                        new LanceNativeSplit(
                                index, plan.fragmentsOf(index), plan.segmentOf(index)));
        planJson = plan.forShowing();
    }

    private static String kindOf(ScanRequest request) {
        if (request.options.search != null) {
            return request.options.search.kind.word;
        } else if (request.work.aggregates != null) {
            return "aggregate";
        }
        return request.work.order.isEmpty() ? "scan" : "sort";
    }

    /** The lowest that can describe the scan: 1 for a plain one, and otherwise 2. */
    public int getDescriptorVersion() {
        return descriptorVersion;
    }

    /** As in the plan's JSON: scan, sort, aggregate, nearest, search or hybrid. */
    public String getKind() {
        return kind;
    }

    /** A hash of what is read. */
    public String getScanId() {
        return scanId;
    }

    /** On a branch, the branch's own location, so that the version means the same to any reader. */
    public String getDatasetUri() {
        return datasetUri;
    }

    public long getResolvedVersion() {
        return resolvedVersion;
    }

    /** All the table's columns, as Spark's JSON. */
    public String getSparkReadSchemaJson() {
        return sparkReadSchemaJson;
    }

    /** What the scan returns, with pruned structs and with metadata columns, as Spark's JSON. */
    public String getProjectedReadSchemaJson() {
        return projectedReadSchemaJson;
    }

    public List<String> getProjectedColumns() {
        return List.of(projectedColumns);
    }

    public boolean hasPushedFilterSql() {
        return pushedFilterSql != null;
    }

    /**
     * In Lance's dialect, on the stored values; of a search, its prefilter. Spark does not apply it
     * again.
     */
    public String getPushedFilterSql() {
        return pushedFilterSql;
    }

    /** Those that spare rows from that filter. A reader gets the same rows without them. */
    public List<LanceNativeIndex> getScalarIndexes() {
        return List.of(scalarIndexes);
    }

    /** A sort's terms, such as {@code price desc nulls last}. */
    public List<String> getOrderBy() {
        return List.of(orderBy);
    }

    /** An aggregate's values, such as {@code min(price)}. They name the projected columns. */
    public List<String> getAggregates() {
        return List.of(aggregates);
    }

    /** A search's arguments, by their names in SQL. A vector is numbers with commas between. */
    public Map<String, String> getSearch() {
        return Collections.unmodifiableMap(search);
    }

    public boolean hasLimit() {
        return limit != null;
    }

    /** Each split may stop after this many rows. */
    public Integer getLimit() {
        return limit;
    }

    /** Never in version 1. */
    public boolean hasOffset() {
        return getOffset() != null;
    }

    /** Among the table's rows. What is left of it for the splits is in the plan's final step. */
    public Integer getOffset() {
        return offset;
    }

    public int getBatchSize() {
        return batchSize;
    }

    /** The catalog's, overridden by the read's. What a catalog vends would override both. */
    public Map<String, String> getStorageOptions() {
        return Collections.unmodifiableMap(storageOptions);
    }

    public boolean hasNamespaceImpl() {
        return namespaceImpl != null;
    }

    public String getNamespaceImpl() {
        return namespaceImpl;
    }

    public Map<String, String> getNamespaceProperties() {
        return Collections.unmodifiableMap(namespaceProperties);
    }

    public boolean hasTableId() {
        return tableId != null;
    }

    /** The levels of the namespace, followed by the table's name. */
    public List<String> getTableId() {
        return tableId == null ? null : List.of(tableId);
    }

    public boolean hasCatalogName() {
        return catalogName != null;
    }

    public String getCatalogName() {
        return catalogName;
    }

    public List<LanceNativeSplit> getSplits() {
        return Collections.unmodifiableList(Arrays.asList(splits));
    }

    /** The same read with the same splits as a plan of docs/plans.md, without secrets. */
    public String getPlanJson() {
        return planJson;
    }
}
