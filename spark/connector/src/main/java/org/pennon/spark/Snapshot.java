package org.pennon.spark;

import com.fasterxml.jackson.databind.JsonNode;

import java.util.Map;

/** One version of a table, pinned and open on the driver. */
final class Snapshot {
    final Source source;
    final Map<String, String> storageOptions;

    /** Those, or Hadoop's settings if neither the read nor its catalog gives any. */
    final Map<String, String> optionsInForce;

    final Handle dataset;

    /** Absolute, and without secrets. */
    final String uri;

    final long version;

    /** Null on the main branch. */
    final String branch;

    /** Of the manifest. It tells a table from another that was written in its place. */
    final String digest;

    final StoredField schema;

    Snapshot(Source source, Pin pin, Map<String, String> storageOptions) {
        this.source = source;
        this.storageOptions = storageOptions;
        boolean isGiven =
                !storageOptions.isEmpty()
                        || (source.catalog != null && source.catalog.hasStorageOptions());
        optionsInForce = isGiven ? storageOptions : HadoopSettings.asStorageOptions();
        long address =
                Native.openDataset(
                        Native.text(source.location),
                        source.catalog == null ? null : source.catalog.handle,
                        Native.texts(source.tableId),
                        Native.options(optionsInForce),
                        pin.version == null ? 0 : pin.version,
                        Native.text(pin.tag),
                        Native.text(pin.branch),
                        pin.asOf != null,
                        pin.asOf == null ? 0 : pin.asOfNanos());
        dataset = new Handle(address, Native::closeDataset);

        // The plan of a scan that reads nothing is a description of the version.
        try (Handle plan = planScan(DeclaredSchema.NO_COLUMNS, null, 0, 0, false)) {
            JsonNode json = Json.read(Native.writePlan(plan, false));
            uri = json.get("uri").textValue();
            version = json.get("version").longValue();
            branch = json.get("branch").textValue();
            digest = json.get("manifest_digest").textValue();
            schema = StoredField.ofSchema(json.get("table_schema"));
        }
    }

    Pin resolvedPin() {
        return new Pin(version, null, branch, null);
    }

    long rows() {
        return Native.countRows(dataset);
    }

    /** A null filter and a negative limit stand for none. */
    Handle planScan(byte[] schema, Expr filter, long limit, int batchSize, boolean usesIndex) {
        long tree = filter == null ? 0 : filter.build();
        try {
            return new Handle(
                    Native.planScan(dataset, schema, tree, limit, batchSize, usesIndex),
                    Native::closePlan);
        } finally {
            Native.closeExpr(tree);
        }
    }
}
