package org.pennon.spark;

import static org.pennon.spark.Expr.call;
import static org.pennon.spark.Expr.literal;

import org.apache.spark.sql.connector.expressions.Cast;
import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.Literal;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DayTimeIntervalType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.unsafe.types.UTF8String;
import org.pennon.spark.Expr.Kind;
import org.pennon.spark.FilterColumn.View;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;

/**
 * From Spark's predicates to the engine's filters. A translation is true, false or null for exactly
 * the rows that Spark's own evaluation would be, so it is also right under a NOT. A predicate with
 * any part that has no such translation stays whole with Spark.
 */
final class Predicates {
    private static final Map<String, String> MIRRORED =
            Map.of("<", ">", "<=", ">=", ">", "<", ">=", "<=");
    private static final List<DataType> INTEGERS =
            List.of(
                    DataTypes.ByteType,
                    DataTypes.ShortType,
                    DataTypes.IntegerType,
                    DataTypes.LongType);

    private static final class Untranslatable extends RuntimeException {
        private static final long serialVersionUID = 1;

        Untranslatable() {
            super(null, null, false, false);
        }
    }

    private final Function<List<String>, Optional<FilterColumn>> columns;

    Predicates(Function<List<String>, Optional<FilterColumn>> columns) {
        this.columns = columns;
    }

    Optional<Expr> translate(Predicate predicate) {
        try {
            return Optional.of(condition(predicate));
        } catch (Untranslatable | ArithmeticException leftToSpark) {
            return Optional.empty();
        }
    }

    private Expr condition(Expression node) {
        if (!(node instanceof Predicate)) {
            return value(node);
        }
        String name = ((Predicate) node).name();
        Expression[] operands = node.children();
        switch (name) {
            case "ALWAYS_TRUE":
                return literal(Kind.BOOLEAN, 1);
            case "ALWAYS_FALSE":
                return literal(Kind.BOOLEAN, 0);
            case "BOOLEAN_EXPRESSION":
                return condition(operands[0]);
            case "AND":
                return call("and", chain(name, node, new ArrayList<>()));
            case "OR":
                return call("or", chain(name, node, new ArrayList<>()));
            case "NOT":
                return call("not", condition(operands[0]));
            case "IS_NULL":
                return call("is_null", column(operands[0]).expr);
            case "IS_NOT_NULL":
                return call("not", call("is_null", column(operands[0]).expr));
            case "STARTS_WITH":
                return call("starts_with", value(operands[0]), value(operands[1]));
            case "ENDS_WITH":
                return call("ends_with", value(operands[0]), value(operands[1]));
            case "CONTAINS":
                return call("contains", value(operands[0]), value(operands[1]));
            case "IN":
                return in(operands);
            case "<>":
                return compare("!=", operands[0], operands[1]);
            case "=":
            case "<=>":
            case "<":
            case "<=":
            case ">":
            case ">=":
                return compare(name, operands[0], operands[1]);
            default:
                throw new Untranslatable();
        }
    }

    /** Spark nests AND and OR in pairs, which a long chain would take past the engine's depth. */
    private List<Expr> chain(String name, Expression node, List<Expr> links) {
        if (node instanceof Predicate && ((Predicate) node).name().equals(name)) {
            for (Expression child : node.children()) {
                chain(name, child, links);
            }
        } else {
            links.add(condition(node));
        }
        return links;
    }

    private Expr in(Expression[] operands) {
        require(operands.length > 1);
        FilterColumn column = column(operands[0]);
        List<Expr> items = new ArrayList<>(List.of(column.expr));
        List<Expr> ranges = new ArrayList<>();
        for (int i = 1; i < operands.length; i++) {
            require(operands[i] instanceof Literal);
            Literal<?> item = (Literal<?>) operands[i];
            if (item.value() != null && column.view == View.FLOORED) {
                ranges.add(compareFloored("=", column.expr, item));
            } else {
                require(column.view != View.OPAQUE);
                items.add(constant(item));
            }
        }
        if (items.size() > 1) {
            ranges.add(call("in", items));
        }
        return ranges.size() == 1 ? ranges.get(0) : call("or", ranges);
    }

    private Expr compare(String operator, Expression left, Expression right) {
        if (left instanceof Literal) {
            require(!(right instanceof Literal));
            return compare(MIRRORED.getOrDefault(operator, operator), right, left);
        }
        FilterColumn column = column(left);
        if (column.view == View.FLOORED
                && right instanceof Literal
                && ((Literal<?>) right).value() != null) {
            return compareFloored(operator, column.expr, (Literal<?>) right);
        }
        return compareExact(operator, value(left), value(right));
    }

    private static Expr compareExact(String operator, Expr left, Expr right) {
        return operator.equals("<=>")
                ? call("not", call("is_distinct_from", left, right))
                : call(operator, left, right);
    }

    /** The value that Spark sees stands for all from it up to the next. */
    private static Expr compareFloored(String operator, Expr column, Literal<?> bound) {
        Kind kind = timeKind(bound.dataType());
        long next = Math.addExact(number(bound), 1);
        require(kind != Kind.DATE || next <= Integer.MAX_VALUE);
        Expr start = literal(kind, number(bound));
        Expr end = literal(kind, next);
        Expr isWithin = call("and", call(">=", column, start), call("<", column, end));
        switch (operator) {
            case "<":
            case ">=":
                return call(operator, column, start);
            case "<=":
                return call("<", column, end);
            case ">":
                return call(">=", column, end);
            case "=":
                return isWithin;
            case "!=":
                return call("not", isWithin);
            default:
                return call("and", call("not", call("is_null", column)), isWithin);
        }
    }

    /** A literal, or a column that Spark sees as it is stored. */
    private Expr value(Expression node) {
        if (node instanceof Literal) {
            return constant((Literal<?>) node);
        }
        FilterColumn column = column(node);
        require(column.view == View.EXACT);
        return column.expr;
    }

    /** The engine compares integers by value, so a cast to a wider one changes nothing. */
    private FilterColumn column(Expression node) {
        if (node instanceof Cast) {
            FilterColumn column = column(((Cast) node).expression());
            int width = INTEGERS.indexOf(column.type);
            require(width >= 0 && width <= INTEGERS.indexOf(((Cast) node).dataType()));
            require(((Cast) node).expression() instanceof NamedReference);
            return column;
        }
        require(node instanceof NamedReference);
        return columns.apply(List.of(((NamedReference) node).fieldNames()))
                .orElseThrow(Untranslatable::new);
    }

    private static Expr constant(Literal<?> literal) {
        Object value = literal.value();
        DataType type = literal.dataType();
        if (value == null) {
            // Spark 4.1 prints what is pushed, and fails an assertion on a null binary.
            require(!type.equals(DataTypes.BinaryType));
            return literal(Kind.NULL, 0);
        } else if (value instanceof Boolean) {
            return literal(Kind.BOOLEAN, (Boolean) value ? 1 : 0);
        } else if (INTEGERS.contains(type)) {
            return literal(Kind.SIGNED, number(literal));
        } else if (value instanceof Float || value instanceof Double) {
            return literal(Kind.DOUBLE, Double.doubleToLongBits(((Number) value).doubleValue()));
        } else if (value instanceof Decimal) {
            String digits = ((Decimal) value).toJavaBigDecimal().toPlainString();
            return literal(Kind.DECIMAL, Native.text(digits));
        } else if (value instanceof UTF8String && type.equals(DataTypes.StringType)) {
            return literal(Kind.STRING, ((UTF8String) value).getBytes());
        } else if (value instanceof byte[] && type.equals(DataTypes.BinaryType)) {
            return literal(Kind.BINARY, (byte[]) value);
        }
        return literal(timeKind(type), number(literal));
    }

    private static Kind timeKind(DataType type) {
        if (type.equals(DataTypes.DateType)) {
            return Kind.DATE;
        } else if (type.equals(DataTypes.TimestampType)) {
            return Kind.INSTANT;
        } else if (type.equals(DataTypes.TimestampNTZType)) {
            return Kind.LOCAL_TIMESTAMP;
        }
        require(type instanceof DayTimeIntervalType);
        return Kind.DURATION;
    }

    private static long number(Literal<?> literal) {
        require(literal.value() instanceof Number);
        return ((Number) literal.value()).longValue();
    }

    private static void require(boolean holds) {
        if (!holds) {
            throw new Untranslatable();
        }
    }
}
