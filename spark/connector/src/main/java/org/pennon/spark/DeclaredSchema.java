package org.pennon.spark;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;

import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DayTimeIntervalType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

import java.util.Map;
import java.util.function.UnaryOperator;

/**
 * From Spark's types to the schema that the engine is asked for. The engine does every conversion,
 * so each Spark type arrives in one layout, which is also the one that Comet expects.
 */
final class DeclaredSchema {
    private static final Map<DataType, String> PLAIN_TYPES =
            Map.ofEntries(
                    Map.entry(DataTypes.NullType, "null"),
                    Map.entry(DataTypes.BooleanType, "bool"),
                    Map.entry(DataTypes.ByteType, "int8"),
                    Map.entry(DataTypes.ShortType, "int16"),
                    Map.entry(DataTypes.IntegerType, "int32"),
                    Map.entry(DataTypes.LongType, "int64"),
                    Map.entry(DataTypes.FloatType, "float"),
                    Map.entry(DataTypes.DoubleType, "double"),
                    Map.entry(DataTypes.BinaryType, "binary"),
                    Map.entry(DataTypes.DateType, "date32"),
                    Map.entry(DataTypes.TimestampType, "timestamp[us, tz=UTC]"),
                    Map.entry(DataTypes.TimestampNTZType, "timestamp[us]"));

    static final byte[] NO_COLUMNS = of(new StructType(), name -> name);

    private DeclaredSchema() {}

    /** {@code pathOf} says where a column comes from, in the engine's notation. */
    static byte[] of(StructType columns, UnaryOperator<String> pathOf) {
        ObjectNode schema = Json.object();
        ArrayNode fields = schema.putArray("fields");
        for (StructField column : columns.fields()) {
            ObjectNode field = field(pathOf.apply(column.name()), column.dataType());
            field.put("nullable", column.nullable());
            field.putObject("metadata").put("pennon:coerce", "true");
            fields.add(field);
        }
        return Json.write(schema);
    }

    /** The path to the column of this name. */
    static String quote(String name) {
        boolean isPlain = !name.contains(".") && !name.contains("`");
        return isPlain ? name : "`" + name.replace("`", "``") + "`";
    }

    /** Items and a map's values are always nullable, because Comet takes no others. */
    private static ObjectNode field(String name, DataType declared) {
        DataType type = SparkTypes.layoutOf(declared);
        ObjectNode field = Json.object().put("name", name);
        if (type instanceof StructType) {
            ArrayNode children = field.put("type", "struct").putArray("fields");
            for (StructField child : ((StructType) type).fields()) {
                children.add(
                        field(child.name(), child.dataType()).put("nullable", child.nullable()));
            }
        } else if (type instanceof ArrayType) {
            field.put("type", "list").set("item", field("item", ((ArrayType) type).elementType()));
        } else if (type instanceof MapType) {
            MapType map = (MapType) type;
            field.put("type", "map")
                    .putObject("entries")
                    .put("type", "struct")
                    .putArray("fields")
                    .add(field("key", map.keyType()).put("nullable", false))
                    .add(field("value", map.valueType()));
        } else {
            field.put("type", leafType(name, type));
        }
        return field;
    }

    private static String leafType(String name, DataType type) {
        if (type instanceof StringType) {
            return "string";
        }
        if (SparkTypes.isTime(type)) {
            return "time64[ns]";
        }
        if (type instanceof DayTimeIntervalType) {
            return "duration[us]";
        }
        if (type instanceof DecimalType) {
            DecimalType decimal = (DecimalType) type;
            return "decimal128(" + decimal.precision() + ", " + decimal.scale() + ")";
        }
        if (!PLAIN_TYPES.containsKey(type)) {
            throw PennonException.unsupported(
                    "type", "'" + name + "' cannot be read as " + type.simpleString());
        }
        return PLAIN_TYPES.get(type);
    }
}
