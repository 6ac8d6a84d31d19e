package org.pennon.spark;

import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.Literal;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.unsafe.types.UTF8String;
import org.pennon.spark.FilterColumn.View;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * The keys that the other side of a join turns out to have, as more of a scan's filter. The join
 * still tests every row, so any of them may be left out.
 */
final class RuntimeFilters {
    private RuntimeFilters() {}

    /** None where other rows would take the place of those that are left out, as under a limit. */
    static NamedReference[] columnsOf(ScanRequest request) {
        ReadOptions options = request.options;
        if (!options.pushesFilters || options.search != null || !request.work.onlyFilters()) {
            return new NamedReference[0];
        }
        // Spark looks each name up, and fails the query if two differ only in case.
        Map<String, List<String>> spellings =
                Arrays.stream(request.read.fieldNames())
                        .collect(Collectors.groupingBy(name -> name.toLowerCase(Locale.ROOT)));
        return spellings.values().stream()
                .filter(names -> names.size() == 1)
                .map(names -> (NamedReference) () -> new String[] {names.get(0)})
                .toArray(NamedReference[]::new);
    }

    /** The work itself if the predicate is of no use. */
    static PushedWork add(ScanRequest request, PushedWork work, Predicate predicate) {
        if (predicate.name().equals("IN") && predicate.children().length == 1) {
            return work.withFilter(predicate, Expr.literal(Expr.Kind.BOOLEAN, 0));
        }
        if (!isSmall(predicate, request.options)) {
            return work;
        }
        return new Predicates(path -> columnOf(request, path))
                .translate(predicate)
                .filter(request.columns.snapshot::accepts)
                .map(filter -> work.withFilter(predicate, filter))
                .orElse(work);
    }

    /** Not a rounded one, in which each key is a range of its own to test. */
    private static Optional<FilterColumn> columnOf(ScanRequest request, List<String> path) {
        return request.columns
                .forFilter(path, request.roundsTimes)
                .filter(column -> column.view == View.EXACT);
    }

    private static boolean isSmall(Predicate predicate, ReadOptions options) {
        Expression[] operands = predicate.children();
        return operands.length - 1 <= options.runtimeFilterKeys
                && Arrays.stream(operands).mapToLong(RuntimeFilters::sizeOf).sum()
                        <= options.runtimeFilterBytes;
    }

    private static long sizeOf(Expression operand) {
        if (!(operand instanceof Literal)) {
            return 0;
        }
        Object value = ((Literal<?>) operand).value();
        if (value instanceof UTF8String) {
            return ((UTF8String) value).numBytes();
        }
        return value instanceof byte[]
                ? ((byte[]) value).length
                : ((Literal<?>) operand).dataType().defaultSize();
    }
}
