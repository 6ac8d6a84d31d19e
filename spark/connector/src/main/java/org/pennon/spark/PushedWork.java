package org.pennon.spark;

import org.apache.spark.sql.connector.expressions.filter.Predicate;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** What Spark has handed down to a scan, in the order that it applies. Methods return copies. */
final class PushedWork {
    static final int NO_LIMIT = -1;
    static final PushedWork NONE =
            new PushedWork(List.of(), List.of(), List.of(), 0, NO_LIMIT, null);

    final List<Predicate> predicates;

    /** Their translations. */
    private final List<Expr> filters;

    /** As the engine takes its terms. */
    final List<String> order;

    final int offset;

    /** Counted from the offset. Each split keeps to it, and Spark to its own over them all. */
    final int limit;

    /** Null for a scan that returns rows. */
    final Aggregates aggregates;

    private PushedWork(
            List<Predicate> predicates,
            List<Expr> filters,
            List<String> order,
            int offset,
            int limit,
            Aggregates aggregates) {
        this.predicates = predicates;
        this.filters = filters;
        this.order = order;
        this.offset = offset;
        this.limit = limit;
        this.aggregates = aggregates;
    }

    PushedWork withFilter(Predicate predicate, Expr filter) {
        return new PushedWork(
                plus(predicates, predicate),
                plus(filters, filter),
                order,
                offset,
                limit,
                aggregates);
    }

    PushedWork withLimit(List<String> terms, int rows) {
        return new PushedWork(predicates, filters, terms, offset, rows, aggregates);
    }

    /** A limit that Spark has pushed before includes these rows. */
    PushedWork withOffset(int rows) {
        int rest = limit == NO_LIMIT ? NO_LIMIT : Math.max(limit - rows, 0);
        return new PushedWork(predicates, filters, order, rows, rest, aggregates);
    }

    PushedWork withAggregates(Aggregates values) {
        return new PushedWork(predicates, filters, order, offset, limit, values);
    }

    private static <T> List<T> plus(List<T> items, T item) {
        List<T> all = new ArrayList<>(items);
        all.add(item);
        return all;
    }

    /** Null if there is none. */
    Expr filter() {
        return filters.isEmpty() ? null : Expr.call("and", filters);
    }

    /** Whether the scan returns every row that passes its filter. */
    boolean onlyFilters() {
        return offset == 0 && limit == NO_LIMIT && aggregates == null;
    }

    @Override
    public String toString() {
        return predicates.stream()
                        .map(Predicate::describe)
                        .collect(Collectors.joining(", ", "PushedFilters: [", "]"))
                + (order.isEmpty() ? "" : ", PushedOrder: " + order)
                + (offset == 0 ? "" : ", PushedOffset: " + offset)
                + (limit == NO_LIMIT ? "" : ", PushedLimit: " + limit)
                + (aggregates == null ? "" : ", PushedAggregates: " + aggregates.values());
    }
}
