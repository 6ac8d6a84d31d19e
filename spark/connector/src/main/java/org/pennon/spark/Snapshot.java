package org.pennon.spark;

import java.util.Map;
import java.util.function.LongUnaryOperator;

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
    final long digest;

    final long rows;
    final StoredField schema;

    /** Why the version that was asked for is not this one; see {@link StandIn}. Usually null. */
    final PennonException refusal;

    Snapshot(Source source, Pin pin, Map<String, String> storageOptions) {
        this(source, pin, storageOptions, null);
    }

    Snapshot(Source source, Pin pin, Map<String, String> storageOptions, PennonException refusal) {
        this.refusal = refusal;
        this.source = source;
        this.storageOptions = storageOptions;
        optionsInForce = source.storageInForce(storageOptions);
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
        long[] facts = Native.describeDataset(dataset);
        version = facts[0];
        digest = facts[1];
        rows = facts[2];
        uri = Native.string(Native.publicUri(dataset));
        branch = Native.string(Native.branchOf(dataset));
        schema = StoredField.ofSchema(Json.read(Native.storedSchema(dataset)));
    }

    Pin resolvedPin() {
        return new Pin(version, null, branch, null);
    }

    /** A null filter and a negative limit stand for none. */
    Handle planScan(byte[] schema, Expr filter, long limit, int batchSize, boolean usesIndex) {
        return plan(
                filter,
                tree -> Native.planScan(dataset, schema, tree, limit, batchSize, usesIndex));
    }

    Handle planCount(Expr filter, boolean usesIndex) {
        return plan(filter, tree -> Native.planCount(dataset, tree, usesIndex));
    }

    private static Handle plan(Expr filter, LongUnaryOperator planner) {
        long tree = filter == null ? 0 : filter.build();
        try {
            return new Handle(planner.applyAsLong(tree), Native::closePlan);
        } finally {
            Native.closeExpr(tree);
        }
    }
}
