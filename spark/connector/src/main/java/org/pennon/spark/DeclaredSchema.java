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
import java.util.Optional;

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

    static final byte[] NO_COLUMNS = new DeclaredSchema(false).toJson();

    private final ObjectNode schema = Json.object();
    private final ArrayNode columns = schema.putArray("fields");
    private final boolean roundsTimes;

    DeclaredSchema(boolean roundsTimes) {
        this.roundsTimes = roundsTimes;
    }

    /** The path says where the column comes from, in the engine's notation. */
    void add(StructField column, String path, StoredField stored) {
        columns.add(field(path, column.dataType(), stored).put("nullable", column.nullable()));
    }

    byte[] toJson() {
        return Json.write(schema);
    }

    /** The path to the column of this name. */
    static String quote(String name) {
        boolean isPlain = !name.contains(".") && !name.contains("`");
        return isPlain ? name : "`" + name.replace("`", "``") + "`";
    }

    private ObjectNode field(String name, DataType declared, StoredField stored) {
        DataType type = SparkTypes.layoutOf(declared);
        ObjectNode field = Json.object().put("name", name);
        if (type instanceof StructType) {
            ArrayNode children = field.put("type", "struct").putArray("fields");
            for (StructField child : ((StructType) type).fields()) {
                children.add(
                        field(child.name(), child.dataType(), stored.childOrAbsent(child.name()))
                                .put("nullable", child.nullable()));
            }
        } else if (type instanceof ArrayType) {
            ArrayType array = (ArrayType) type;
            field.put("type", "list")
                    .set(
                            "item",
                            item(
                                    "item",
                                    array.elementType(),
                                    array.containsNull(),
                                    stored.childOrAbsent(0)));
        } else if (type instanceof MapType) {
            MapType map = (MapType) type;
            field.put("type", "map")
                    .putObject("entries")
                    .put("type", "struct")
                    .putArray("fields")
                    .add(
                            field("key", map.keyType(), stored.childOrAbsent(0))
                                    .put("nullable", false))
                    .add(
                            item(
                                    "value",
                                    map.valueType(),
                                    map.valueContainsNull(),
                                    stored.childOrAbsent(1)));
        } else {
            field.put("type", leafType(name, type));
            if (Coercion.isNeeded(stored, type, roundsTimes)) {
                field.putObject("metadata").put("pennon:coerce", "true");
            }
        }
        return field;
    }

    /**
     * Comet expects items and a map's values to be nullable. They are declared otherwise only where
     * the engine has to check them, since Spark would read a null that it does not expect as 0.
     */
    private ObjectNode item(String name, DataType type, boolean takesNull, StoredField stored) {
        return field(name, type, stored).put("nullable", takesNull || !stored.isNullable);
    }

    private static String leafType(String name, DataType type) {
        // An interval that ends before the seconds would hide the rest of a duration.
        boolean isCut =
                type instanceof DayTimeIntervalType
                        && ((DayTimeIntervalType) type).endField() != DayTimeIntervalType.SECOND();
        Optional<String> plain = plainType(type);
        if (isCut || plain.isEmpty()) {
            throw PennonException.unsupported(
                    "type", "'" + name + "' cannot be read as " + type.simpleString());
        }
        return plain.get();
    }

    /** The Arrow type with the values of a Spark type that has no children, if there is one. */
    static Optional<String> plainType(DataType type) {
        if (type instanceof StringType) {
            return Optional.of("string");
        }
        if (SparkTypes.isTime(type)) {
            return Optional.of("time64[ns]");
        }
        if (type instanceof DayTimeIntervalType) {
            return Optional.of("duration[us]");
        }
        if (type instanceof DecimalType) {
            DecimalType decimal = (DecimalType) type;
            return Optional.of("decimal128(" + decimal.precision() + ", " + decimal.scale() + ")");
        }
        return Optional.ofNullable(PLAIN_TYPES.get(type));
    }
}
