package org.pennon.spark;

import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.NullOrdering;
import org.apache.spark.sql.connector.expressions.SortDirection;
import org.apache.spark.sql.connector.expressions.SortOrder;
import org.apache.spark.sql.connector.expressions.aggregate.Aggregation;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.connector.read.SupportsPushDownAggregates;
import org.apache.spark.sql.connector.read.SupportsPushDownLimit;
import org.apache.spark.sql.connector.read.SupportsPushDownOffset;
import org.apache.spark.sql.connector.read.SupportsPushDownRequiredColumns;
import org.apache.spark.sql.connector.read.SupportsPushDownTopN;
import org.apache.spark.sql.connector.read.SupportsPushDownV2Filters;
import org.apache.spark.sql.types.StructType;
import org.pennon.spark.FilterColumn.View;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Gathers the work that Spark hands down. A search takes only the choice of columns. */
final class PennonScanBuilder
        implements SupportsPushDownRequiredColumns,
                SupportsPushDownV2Filters,
                SupportsPushDownLimit,
                SupportsPushDownTopN,
                SupportsPushDownOffset,
                SupportsPushDownAggregates {
    /** Each split fetches its first rows one by one, which for many more is slower than a scan. */
    private static final int MOST_TOP_ROWS = 100_000;

    private final Columns columns;
    private final ReadOptions options;

    /** Read once, so that the filters and the values agree. */
    private final boolean roundsTimes = Coercion.sessionRoundsTimes();

    private StructType wanted;
    private PushedWork work = PushedWork.NONE;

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
            translator
                    .translate(predicate)
                    .filter(columns.snapshot::accepts)
                    .ifPresentOrElse(
                            filter -> work = work.withFilter(predicate, filter),
                            () -> left.add(predicate));
        }
        return left.toArray(new Predicate[0]);
    }

    @Override
    public Predicate[] pushedPredicates() {
        return work.predicates.toArray(new Predicate[0]);
    }

    /** Each split stops at the limit, and Spark keeps its own limit and order over them all. */
    @Override
    public boolean isPartiallyPushed() {
        return true;
    }

    @Override
    public boolean pushLimit(int rows) {
        return work.onlyFilters() && rows >= 0 && push(work.withLimit(List.of(), rows));
    }

    @Override
    public boolean pushTopN(SortOrder[] orders, int rows) {
        if (!options.pushesTopN || !work.onlyFilters() || rows < 0 || rows > MOST_TOP_ROWS) {
            return false;
        }
        List<String> terms = new ArrayList<>();
        for (SortOrder order : orders) {
            termOf(order).ifPresent(terms::add);
        }
        return terms.size() == orders.length && push(work.withLimit(terms, rows));
    }

    /** Not of a rounded column, in which Spark sees ties that the next term would decide. */
    private Optional<String> termOf(SortOrder order) {
        String direction = order.direction() == SortDirection.ASCENDING ? " asc" : " desc";
        String nulls =
                order.nullOrdering() == NullOrdering.NULLS_FIRST ? " nulls first" : " nulls last";
        return columnOf(order.expression())
                .filter(column -> column.view == View.EXACT)
                .map(column -> column.name + direction + nulls);
    }

    /**
     * Spark leaves a pushed offset wholly to the scan. So the first split has to start at that row,
     * which is known beforehand only without a filter.
     */
    @Override
    public boolean pushOffset(int rows) {
        return work.predicates.isEmpty()
                && work.order.isEmpty()
                && work.offset == 0
                && work.aggregates == null
                && !options.wholeFragments
                && push(work.withOffset(rows));
    }

    /** Never completely, even where the manifest has the answer: see {@link CountReaderFactory}. */
    @Override
    public boolean pushAggregation(Aggregation aggregation) {
        return work.onlyFilters()
                && Aggregates.translate(aggregation, this::columnOf, roundsTimes)
                        .map(aggregates -> push(work.withAggregates(aggregates)))
                        .orElse(false);
    }

    private Optional<FilterColumn> columnOf(Expression node) {
        return node instanceof NamedReference
                ? columns.forFilter(List.of(((NamedReference) node).fieldNames()), roundsTimes)
                : Optional.empty();
    }

    /** What the engine refuses stays with Spark. */
    private boolean push(PushedWork more) {
        if (options.search != null) {
            return false;
        }
        byte[] schema =
                more.aggregates == null ? DeclaredSchema.NO_COLUMNS : more.aggregates.declare();
        try {
            columns.snapshot.plan(more, schema, options).close();
        } catch (PennonException refusal) {
            return false;
        }
        work = more;
        return true;
    }

    @Override
    public Scan build() {
        return new PennonScan(new ScanRequest(columns, options, work, wanted, roundsTimes));
    }
}
