package org.pennon.spark;

import static org.pennon.spark.SparkInternals.call;

import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.UnresolvedAlias;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.NamedArgumentExpression;
import org.apache.spark.sql.catalyst.expressions.OuterReference;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project$;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.execution.CommandExecutionMode;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StringType;

import scala.Option;
import scala.collection.immutable.Nil$;

import java.time.Instant;
import java.time.LocalDate;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;

/** From the arguments of a table function to the texts of options. */
final class FunctionArguments {
    private final SparkSession spark;
    private final String function;

    FunctionArguments(SparkSession spark, String function) {
        this.spark = spark;
        this.function = function;
    }

    /** By their names in lower case. Those that are null are left out. */
    Map<String, String> evaluate(List<String> parameters, List<Object> arguments) {
        Map<String, String> texts = new HashMap<>();
        boolean isAfterName = false;
        for (int i = 0; i < arguments.size(); i++) {
            Expression argument = (Expression) arguments.get(i);
            String name;
            if (argument instanceof NamedArgumentExpression) {
                name = ((NamedArgumentExpression) argument).key().toLowerCase(Locale.ROOT);
                argument = ((NamedArgumentExpression) argument).value();
                isAfterName = true;
            } else if (isAfterName || i >= parameters.size()) {
                throw wrong(Integer.toString(i + 1), "needs a name, as in tag => 'candidate'");
            } else {
                name = parameters.get(i);
            }
            if (texts.containsKey(name)) {
                throw wrong(name, "is given twice");
            }
            texts.put(name, textOf(name, argument));
        }
        texts.values().removeIf(Objects::isNull);
        return texts;
    }

    private String textOf(String name, Expression argument) {
        if (argument.exists(OuterReference.class::isInstance)) {
            throw wrong(name, "must be the same for all rows");
        }
        Object value = valueOf(argument);
        DataType type = argument.dataType();
        if (value == null) {
            return null;
        } else if (name.equals("query")) {
            return vectorOf(value, type);
        } else if (type.equals(DataTypes.TimestampType)) {
            return Instant.EPOCH.plus((Long) value, ChronoUnit.MICROS).toString();
        } else if (type.equals(DataTypes.DateType)) {
            return LocalDate.ofEpochDay((Integer) value).toString();
        } else if (type instanceof StringType
                || type instanceof NumericType
                || value instanceof Boolean) {
            return value.toString();
        }
        throw wrong(name, "cannot be of the type " + type.simpleString());
    }

    private String vectorOf(Object value, DataType type) {
        DataType item = type instanceof ArrayType ? ((ArrayType) type).elementType() : null;
        if (!(item instanceof NumericType)) {
            throw wrong("query", "must be an array of numbers, but is " + type.simpleString());
        }
        return Search.printVector(
                Arrays.stream(((ArrayData) value).toObjectArray(item)).mapToDouble(this::numberOf));
    }

    private double numberOf(Object item) {
        if (item == null) {
            throw wrong("query", "holds a null");
        }
        return item instanceof Decimal
                ? ((Decimal) item).toDouble()
                : ((Number) item).doubleValue();
    }

    /**
     * As a query of one row, like the time of TIMESTAMP AS OF, so it may hold a subquery or call a
     * user's function. Spark needs no job for what it can work out on the driver.
     */
    private Object valueOf(Expression argument) {
        if (argument instanceof Literal) {
            return ((Literal) argument).value();
        }
        LogicalPlan oneRow = spark.sql("VALUES (0)").queryExecution().analyzed();
        Object columns =
                call(Nil$.MODULE$, "$colon$colon", new UnresolvedAlias(argument, Option.empty()));
        Object select = call(Project$.MODULE$, "apply", columns, oneRow);
        QueryExecution query =
                (QueryExecution)
                        call(
                                spark.sessionState(),
                                "executePlan",
                                select,
                                CommandExecutionMode.ALL());
        return query.executedPlan().executeCollect()[0].get(0, argument.dataType());
    }

    private PennonException wrong(String name, String problem) {
        return PennonException.invalid("the argument " + name + " of " + function + " " + problem);
    }
}
