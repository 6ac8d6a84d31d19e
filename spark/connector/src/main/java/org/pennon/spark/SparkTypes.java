package org.pennon.spark;

import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.MetadataBuilder;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

import java.util.List;

/** From stored types to Spark's, as lance-spark maps them. */
final class SparkTypes {
    private static final int MOST_DIGITS = 38;

    private SparkTypes() {}

    static StructType structOf(StoredField struct) {
        return new StructType(
                struct.children.stream().map(SparkTypes::fieldOf).toArray(StructField[]::new));
    }

    /** The metadata holds what lance-spark needs in order to write the same type again. */
    private static StructField fieldOf(StoredField field) {
        MetadataBuilder metadata = new MetadataBuilder();
        if (!field.isBlob()) {
            field.metadata.forEach(
                    (key, value) -> {
                        if (!key.startsWith("ARROW:extension:")) {
                            metadata.putString(key, value);
                        }
                    });
        }
        if (field.kind.equals("fixed_size_list")) {
            metadata.putLong("arrow.fixed-size-list.size", field.size);
            if (field.children.get(0).kind.equals("halffloat")) {
                metadata.putString("arrow.float16", "true");
            }
        } else if (field.kind.equals("large_string")) {
            metadata.putString("arrow:large-var-char", "true");
        }
        return new StructField(field.name, typeOf(field), isNullable(field), metadata.build());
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
            case "uint64":
            case "time32":
            case "time64":
                return DataTypes.LongType;
            case "bfloat16":
            case "halffloat":
            case "float":
                return DataTypes.FloatType;
            case "double":
                return DataTypes.DoubleType;
            case "decimal128":
            case "decimal256":
                return decimalOf(field.type);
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
                return structOf(field);
            default:
                return DataTypes.NullType;
        }
    }

    /** Spark's scale lies between 0 and the precision, and that is at most 38. */
    private static DataType decimalOf(String type) {
        String[] parts = type.split("[(,)] *");
        int wholeDigits = Integer.parseInt(parts[1]) - Integer.parseInt(parts[2]);
        int scale = Math.max(Integer.parseInt(parts[2]), 0);
        int precision = Math.min(Math.max(wholeDigits, 0) + scale, MOST_DIGITS);
        return scale > MOST_DIGITS
                ? DataTypes.NullType
                : DataTypes.createDecimalType(precision, scale);
    }
}
