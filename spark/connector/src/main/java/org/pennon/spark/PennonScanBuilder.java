package org.pennon.spark;

import org.apache.spark.sql.connector.expressions.aggregate.Aggregation;
import org.apache.spark.sql.connector.expressions.aggregate.CountStar;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.connector.read.SupportsPushDownAggregates;
import org.apache.spark.sql.connector.read.SupportsPushDownLimit;
import org.apache.spark.sql.connector.read.SupportsPushDownRequiredColumns;
import org.apache.spark.sql.connector.read.SupportsPushDownV2Filters;
import org.apache.spark.sql.types.StructType;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Gathers the work that Spark hands down. A search takes only the choice of columns. */
final class PennonScanBuilder
        implements SupportsPushDownRequiredColumns,
                SupportsPushDownV2Filters,
                SupportsPushDownLimit,
                SupportsPushDownAggregates {
    private final Columns columns;
    private final ReadOptions options;
    private final List<Predicate> pushed = new ArrayList<>();
    private final List<Expr> filters = new ArrayList<>();

    /** Read once, so that the filters and the values agree. */
    private final boolean roundsTimes = Coercion.sessionRoundsTimes();

    private StructType wanted;
    private int limit = ScanRequest.NO_LIMIT;
    private int counts;

    PennonScanBuilder(Columns columns, ReadOptions options) {
        this.columns = columns;
        this.options = options;
        this.wanted = columns.visible;
    }

    @Override
    public void pruneColumns(StructType required) {
        wanted = required;
    }

    @Override
    public Predicate[] pushPredicates(Predicate[] predicates) {
        if (!options.pushesFilters || options.search != null) {
            return predicates;
        }
        Predicates translator = new Predicates(path -> columns.forFilter(path, roundsTimes));
        List<Predicate> left = new ArrayList<>();
        for (Predicate predicate : predicates) {
            Optional<Expr> filter = translator.translate(predicate).filter(this::isAccepted);
            filter.ifPresent(filters::add);
            (filter.isPresent() ? pushed : left).add(predicate);
        }
        return left.toArray(new Predicate[0]);
    }

    /** The engine has limits of its own, such as on depth, and takes no text that is not UTF-8. */
    private boolean isAccepted(Expr filter) {
        // Within an AND, as it will be.
        Expr joined = Expr.call("and", filter, Expr.literal(Expr.Kind.BOOLEAN, 1));
        try {
            columns.snapshot.planCount(joined, false).close();
            return true;
        } catch (PennonException refusal) {
            return false;
        }
    }

    @Override
    public Predicate[] pushedPredicates() {
        return pushed.toArray(new Predicate[0]);
    }

    /** Each split stops at the limit, and Spark keeps its own over them all. */
    @Override
    public boolean pushLimit(int rows) {
        if (options.search != null || counts > 0) {
            return false;
        }
        limit = rows;
        return true;
    }

    /** Never completely, even where the manifest has the answer: see {@link CountReaderFactory}. */
    @Override
    public boolean pushAggregation(Aggregation aggregation) {
        counts = canCount(aggregation) ? aggregation.aggregateExpressions().length : 0;
        return counts > 0;
    }

    private boolean canCount(Aggregation aggregation) {
        return options.search == null
                && limit == ScanRequest.NO_LIMIT
                && aggregation.groupByExpressions().length == 0
                && Arrays.stream(aggregation.aggregateExpressions())
                        .allMatch(function -> function instanceof CountStar);
    }

    @Override
    public Scan build() {
        StructType read = counts > 0 ? new StructType() : wanted;
        return new PennonScan(
                new ScanRequest(columns, options, read, pushed, limit, plan()), counts);
    }

    private Handle plan() {
        Snapshot snapshot = columns.snapshot;
        Expr filter = filters.isEmpty() ? null : Expr.call("and", filters);
        if (counts > 0) {
            return snapshot.planCount(filter, options.usesScalarIndex);
        }
        byte[] schema = columns.declare(wanted, roundsTimes);
        return options.search != null
                ? options.search.plan(snapshot, schema)
                : snapshot.planScan(
                        schema, filter, limit, options.batchSize, options.usesScalarIndex);
    }
}
