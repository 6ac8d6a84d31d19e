package org.pennon.spark;

import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.aggregate.AggregateFunc;
import org.apache.spark.sql.connector.expressions.aggregate.Aggregation;
import org.apache.spark.sql.connector.expressions.aggregate.Count;
import org.apache.spark.sql.connector.expressions.aggregate.CountStar;
import org.apache.spark.sql.connector.expressions.aggregate.Max;
import org.apache.spark.sql.connector.expressions.aggregate.Min;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.pennon.spark.FilterColumn.View;

import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/**
 * Spark's aggregates as the engine's. Each split gives one row of them, and Spark combines those.
 */
final class Aggregates {
    static final String COUNT_ROWS = "count(*)";

    /** A column for each of Spark's, named by the engine's value. Only count(*) may repeat. */
    final StructType output;

    /** The same without repeats, as the engine returns it. */
    final StructType row;

    private final byte[] declared;

    private Aggregates(StructType output, StructType row, byte[] declared) {
        this.output = output;
        this.row = row;
        this.declared = declared;
    }

    private static final class Value {
        final StructField field;
        final StoredField stored;

        Value(String text, DataType type, StoredField stored) {
            this.field = DataTypes.createStructField(text, type, true);
            this.stored = stored;
        }

        static Value count(String text) {
            return new Value(text, DataTypes.LongType, StoredField.uint64());
        }
    }

    /** Empty unless the engine's answer is exactly Spark's for all of them. */
    static Optional<Aggregates> translate(
            Aggregation aggregation,
            Function<Expression, Optional<FilterColumn>> columns,
            boolean roundsTimes) {
        if (aggregation.groupByExpressions().length > 0) {
            return Optional.empty();
        }
        StructType output = new StructType();
        StructType row = new StructType();
        DeclaredSchema declared = new DeclaredSchema(roundsTimes);
        for (AggregateFunc function : aggregation.aggregateExpressions()) {
            Value value = valueOf(function, columns).orElse(null);
            boolean isNew = value != null && row.getFieldIndex(value.field.name()).isEmpty();
            if (isNew) {
                row = row.add(value.field);
                declared.add(value.field, value.field.name(), value.stored);
            } else if (!(function instanceof CountStar)) {
                return Optional.empty();
            }
            output = output.add(value.field);
        }
        return Optional.of(new Aggregates(output, row, declared.toJson()));
    }

    private static Optional<Value> valueOf(
            AggregateFunc function, Function<Expression, Optional<FilterColumn>> columns) {
        if (function instanceof CountStar) {
            return Optional.of(Value.count(COUNT_ROWS));
        }
        if (function instanceof Count && !((Count) function).isDistinct()) {
            return columns.apply(((Count) function).column())
                    .map(column -> Value.count("count(" + column.name + ")"));
        }
        if (function instanceof Min || function instanceof Max) {
            String name = function instanceof Min ? "min(" : "max(";
            // The least of rounded values is the least value, rounded.
            return columns.apply(function.children()[0])
                    .filter(column -> column.view != View.OPAQUE)
                    .map(column -> new Value(name + column.name + ")", column.type, column.stored));
        }
        return Optional.empty();
    }

    List<String> values() {
        return List.of(row.fieldNames());
    }

    /** The schema to ask the engine for. */
    byte[] declare() {
        return declared;
    }

    boolean countsRows() {
        return values().contains(COUNT_ROWS);
    }
}
