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

    /** The schema is that of the result. */
    Handle plan(PushedWork work, byte[] schema, ReadOptions options) {
        boolean usesIndex = options.usesScalarIndex;
        if (work.aggregates != null) {
            byte[][] values = Native.texts(work.aggregates.values());
            return plan(
                    work.filter(),
                    tree -> Native.planAggregate(dataset, schema, values, tree, usesIndex));
        }
        byte[][] order = Native.texts(work.order);
        return plan(
                work.filter(),
                tree ->
                        Native.planScan(
                                dataset,
                                schema,
                                tree,
                                order,
                                work.offset,
                                work.limit,
                                options.batchSize,
                                usesIndex));
    }

    /** A null filter stands for none. */
    Handle planCount(Expr filter, boolean usesIndex) {
        byte[][] values = {Native.text(Aggregates.COUNT_ROWS)};
        return plan(filter, tree -> Native.planAggregate(dataset, null, values, tree, usesIndex));
    }

    /** The engine has limits of its own, such as on depth, and takes no text that is not UTF-8. */
    boolean accepts(Expr filter) {
        // Within an AND, as it will be.
        Expr joined = Expr.call("and", filter, Expr.literal(Expr.Kind.BOOLEAN, 1));
        try {
            planCount(joined, false).close();
            return true;
        } catch (PennonException refusal) {
            return false;
        }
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
