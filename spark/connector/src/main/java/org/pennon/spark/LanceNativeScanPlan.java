package org.pennon.spark;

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
    private static final int DESCRIPTOR_VERSION = 1;

    private final String scanId;
    private final String datasetUri;
    private final long resolvedVersion;
    private final String sparkReadSchemaJson;
    private final String projectedReadSchemaJson;
    private final String[] projectedColumns;
    private final String pushedFilterSql;
    private final Integer limit;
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
        scanId = plan.scanId();
        datasetUri = snapshot.uri + (snapshot.branch == null ? "" : "/tree/" + snapshot.branch);
        resolvedVersion = snapshot.version;
        sparkReadSchemaJson = request.columns.visible.json();
        projectedReadSchemaJson = request.read.json();
        projectedColumns = request.read.fieldNames();
        pushedFilterSql = plan.filterSql();
        limit = request.limit == ScanRequest.NO_LIMIT ? null : request.limit;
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
        Arrays.setAll(splits, index -> new LanceNativeSplit(index, plan.fragmentsOf(index)));
        planJson = plan.forShowing();
    }

    /** It goes up only if a getter changes its meaning. */
    public int getDescriptorVersion() {
        return DESCRIPTOR_VERSION;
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

    /** In Lance's dialect, on the stored values. Spark does not apply it again. */
    public String getPushedFilterSql() {
        return pushedFilterSql;
    }

    public boolean hasLimit() {
        return limit != null;
    }

    /** Each split may stop after this many rows. */
    public Integer getLimit() {
        return limit;
    }

    /** False, as Spark keeps its offsets to itself. */
    public boolean hasOffset() {
        return getOffset() != null;
    }

    public Integer getOffset() {
        return null;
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
