package org.pennon.spark;

import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;

import java.util.List;
import java.util.NoSuchElementException;

/** From stored types to Spark's, as lance-spark maps them where that keeps the values. */
final class SparkTypes {
    /** Under this key lance-spark names the class of a struct's user-defined type. */
    static final String UDT_KEY = "__udt";

    /** A table may name any class, so only these are loaded. */
    static final String MLLIB_TYPES =
            "org\\.apache\\.spark\\.(ml|mllib)\\.linalg\\.(Vector|Matrix)UDT";

    private static final String TIME_CLASS = "org.apache.spark.sql.types.TimeType";
    private static final int MOST_DIGITS = 38;

    /** As in Spark's reader of Parquet. */
    private static final DataType UINT64 = DataTypes.createDecimalType(20, 0);

    private SparkTypes() {}

    static StructType structOf(StoredField struct) {
        return new StructType(
                struct.children.stream().map(SparkTypes::fieldOf).toArray(StructField[]::new));
    }

    /** The type in which the values of this one lie. */
    static DataType layoutOf(DataType type) {
        return type instanceof UserDefinedType ? ((UserDefinedType<?>) type).sqlType() : type;
    }

    /** By its name, since Spark has the class only from 4.1 on. */
    static boolean isTime(DataType type) {
        return type.getClass().getName().equals(TIME_CLASS);
    }

    private static StructField fieldOf(StoredField field) {
        return new StructField(
                field.name, typeOf(field), isNullable(field), FieldMetadata.of(field));
    }

    private static boolean isNullable(StoredField field) {
        return field.isNullable || field.kind.equals("null");
    }

    /** What Spark has no type for is void, and only a read that touches it is refused. */
    private static DataType typeOf(StoredField field) {
        List<StoredField> children = field.children;
        switch (field.kind) {
            case "bool":
                return DataTypes.BooleanType;
            case "int8":
                return DataTypes.ByteType;
            case "int16":
            case "uint8":
                return DataTypes.ShortType;
            case "int32":
            case "uint16":
                return DataTypes.IntegerType;
            case "int64":
            case "uint32":
                return DataTypes.LongType;
            case "uint64":
                return UINT64;
            case "time32":
            case "time64":
                return timeOfDay();
            case "bfloat16":
            case "halffloat":
            case "float":
                return DataTypes.FloatType;
            case "double":
                return DataTypes.DoubleType;
            case "decimal128":
            case "decimal256":
                return decimalOf(field);
            case "string":
            case "large_string":
                return DataTypes.StringType;
            case "binary":
            case "large_binary":
            case "fixed_size_binary":
                return DataTypes.BinaryType;
            case "date32":
            case "date64":
                return DataTypes.DateType;
            case "timestamp":
                return field.type.contains("tz=")
                        ? DataTypes.TimestampType
                        : DataTypes.TimestampNTZType;
            case "duration":
                return DataTypes.createDayTimeIntervalType();
            case "list":
            case "large_list":
            case "fixed_size_list":
                return DataTypes.createArrayType(
                        typeOf(children.get(0)), isNullable(children.get(0)));
            case "map":
                return DataTypes.createMapType(
                        typeOf(children.get(0)),
                        typeOf(children.get(1)),
                        isNullable(children.get(1)));
            case "struct":
                if (field.isBlob()) {
                    return blobOf(field);
                }
                String udt = field.metadata.getOrDefault(UDT_KEY, "");
                return udt.matches(MLLIB_TYPES) ? userDefined(udt) : structOf(field);
            default:
                return DataTypes.NullType;
        }
    }

    /** Its positions and sizes are those of files, which a bigint holds. */
    private static StructType blobOf(StoredField blob) {
        StructType parts = new StructType();
        for (StructField part : structOf(blob).fields()) {
            DataType type = part.dataType().equals(UINT64) ? DataTypes.LongType : part.dataType();
            parts = parts.add(part.name(), type, part.nullable(), part.metadata());
        }
        return parts;
    }

    /** Both hold nanoseconds. Spark 4.1 has the type TIME, but by default refuses most uses. */
    private static DataType timeOfDay() {
        try {
            Class.forName(TIME_CLASS);
            String setting = SQLConf.get().getConfString("spark.sql.timeType.enabled");
            return Boolean.parseBoolean(setting.trim())
                    ? DataType.fromDDL("time")
                    : DataTypes.LongType;
        } catch (ClassNotFoundException | NoSuchElementException olderSpark) {
            return DataTypes.LongType;
        }
    }

    /** Through JSON, in which Spark looks only at the class. */
    private static DataType userDefined(String className) {
        return DataType.fromJson(
                Json.object()
                        .put("type", "udt")
                        .put("class", className)
                        .put("pyClass", "")
                        .put("sqlType", "")
                        .toString());
    }

    /** Spark's scale lies between 0 and the precision, and that is at most 38. */
    private static DataType decimalOf(StoredField field) {
        int wholeDigits = field.precision() - field.scale();
        int scale = Math.max(field.scale(), 0);
        int precision = Math.min(Math.max(wholeDigits, 0) + scale, MOST_DIGITS);
        return scale > MOST_DIGITS
                ? DataTypes.NullType
                : DataTypes.createDecimalType(precision, scale);
    }
}
