package org.pennon.spark;

import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;
import org.pennon.spark.ColumnBuilders.Binaries;
import org.pennon.spark.ColumnBuilders.Bits;
import org.pennon.spark.ColumnBuilders.Booleans;
import org.pennon.spark.ColumnBuilders.Decimals;
import org.pennon.spark.ColumnBuilders.FixedBinaries;
import org.pennon.spark.ColumnBuilders.Keys;
import org.pennon.spark.ColumnBuilders.Lists;
import org.pennon.spark.ColumnBuilders.Maps;
import org.pennon.spark.ColumnBuilders.Nulls;
import org.pennon.spark.ColumnBuilders.Numbers;
import org.pennon.spark.ColumnBuilders.Structs;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;

/**
 * Chooses the Arrow type in which each of Spark's fields goes to the engine. That is mostly its
 * own, which the engine converts to the table's without loss, or refuses. Where {@link SparkTypes}
 * shows a stored type as a wider one, the way back is taken here.
 */
final class RowConversion {
    private static final String EXTENSION = "ARROW:extension:";

    private final BatchMemory memory;

    private RowConversion(BatchMemory memory) {
        this.memory = memory;
    }

    /** The builder's field is the schema of its batches. */
    static Structs builderOf(StructType rows, StoredField table, BatchMemory memory) {
        return new RowConversion(memory).struct("", rows, table);
    }

    static PennonException misfit(String path, String what) {
        return PennonException.mismatch(
                "the data does not fit the table: '" + path + "' has " + what);
    }

    /** Of a type such as "uint16". */
    static int bitsOf(String integerType) {
        return Integer.parseInt(integerType.replaceAll("[^0-9]", ""));
    }

    private Structs struct(String prefix, StructType type, StoredField stored) {
        List<ColumnBuilder> members = new ArrayList<>();
        for (StructField child : type.fields()) {
            String name = child.name();
            ColumnBuilder member =
                    column(prefix + name, child.dataType(), stored.childOrAbsent(name));
            member.field.put("name", name);
            members.add(member);
        }
        return new Structs(memory, members);
    }

    private ColumnBuilder column(String path, DataType declared, StoredField stored) {
        DataType type = SparkTypes.layoutOf(declared);
        ColumnBuilder builder = values(path, type, stored);
        if (stored.keyType != null) {
            builder = new Keys(path, type, stored.keyType, builder);
        }
        // Spark sees an extension type as its storage, and the engine takes a blob as plain bytes.
        if (!"lance.blob.v2".equals(stored.metadata.get(EXTENSION + "name"))) {
            for (String key : List.of(EXTENSION + "name", EXTENSION + "metadata")) {
                if (stored.metadata.containsKey(key)) {
                    builder.field.withObject("/metadata").put(key, stored.metadata.get(key));
                }
            }
        }
        return builder;
    }

    private ColumnBuilder values(String path, DataType type, StoredField stored) {
        if (type instanceof StructType) {
            return struct(path + ".", (StructType) type, stored);
        }
        if (type instanceof ArrayType) {
            DataType item = ((ArrayType) type).elementType();
            return new Lists(column(path + "[]", item, stored.childOrAbsent(0)));
        }
        if (type instanceof MapType) {
            MapType map = (MapType) type;
            return new Maps(
                    column(path + "[].key", map.keyType(), stored.childOrAbsent(0)),
                    column(path + "[].value", map.valueType(), stored.childOrAbsent(1)));
        }
        String own = NewSchema.plainType(path, type);
        ColumnBuilder narrowed = narrowed(path, own, stored);
        return narrowed != null ? narrowed : plain(own, type);
    }

    private ColumnBuilder plain(String own, DataType type) {
        switch (own) {
            case "null":
                return new Nulls(memory);
            case "bool":
                return new Booleans(memory);
            case "string":
                return new Binaries(memory, own, SpecializedGetters::getUTF8String);
            case "binary":
                return new Binaries(
                        memory, own, (row, i) -> UTF8String.fromBytes(row.getBinary(i)));
            default:
                return type instanceof DecimalType
                        ? new Decimals(memory, own, (DecimalType) type)
                        : new Numbers(memory, own, type.defaultSize(), bits(own), true);
        }
    }

    private static Bits bits(String own) {
        switch (own) {
            case "int8":
                return SpecializedGetters::getByte;
            case "int16":
                return SpecializedGetters::getShort;
            case "int32":
            case "date32":
                return SpecializedGetters::getInt;
            case "float":
                return (row, i) -> Float.floatToRawIntBits(row.getFloat(i));
            case "double":
                return (row, i) -> Double.doubleToRawLongBits(row.getDouble(i));
            default:
                return SpecializedGetters::getLong;
        }
    }

    /** Null unless the stored type is one that Spark lacks, and shows as this one. */
    private ColumnBuilder narrowed(String path, String own, StoredField stored) {
        if (stored.kind.startsWith("uint") && own.startsWith("int")) {
            int size = bitsOf(stored.kind);
            return numbers(stored, size / Byte.SIZE, unsigned(path, bits(own), size));
        }
        switch (own + " as " + stored.kind) {
            case "decimal128(20, 0) as uint64":
                return numbers(stored, Long.BYTES, (row, i) -> uint64(path, row, i));
            case "float as halffloat":
                return numbers(stored, 2, (row, i) -> shortFloat(path, row.getFloat(i), 5));
            case "float as bfloat16":
                return numbers(stored, 2, (row, i) -> shortFloat(path, row.getFloat(i), 8));
            case "int64 as time32":
            case "int64 as time64":
                return new Numbers(memory, "time64[ns]", Long.BYTES, bits(own), true);
            case "binary as fixed_size_binary":
                return new FixedBinaries(memory, path, stored);
            default:
                return null;
        }
    }

    private Numbers numbers(StoredField stored, int width, Bits bits) {
        return new Numbers(memory, stored.type, width, bits, false);
    }

    private static Bits unsigned(String path, Bits signed, int size) {
        return (row, i) -> {
            long value = signed.of(row, i);
            if (value >>> Math.min(size, Long.SIZE - 1) != 0) {
                throw misfit(path, value + ", which is no uint" + size);
            }
            return value;
        };
    }

    private static long uint64(String path, SpecializedGetters row, int ordinal) {
        BigInteger value = row.getDecimal(ordinal, 20, 0).toJavaBigDecimal().toBigInteger();
        if (value.signum() < 0 || value.bitLength() > Long.SIZE) {
            throw misfit(path, value + ", which is no uint64");
        }
        return value.longValue();
    }

    /** The nearest float of 16 bits, with ties to even. A finite number has to stay finite. */
    private static long shortFloat(String path, float value, int exponentBits) {
        int fractionBits = 15 - exponentBits;
        long sign = (Float.floatToRawIntBits(value) >>> 31) << 15;
        long infinity = ((1L << exponentBits) - 1) << fractionBits;
        if (!Float.isFinite(value)) {
            return sign | infinity | (Float.isNaN(value) ? 1L << (fractionBits - 1) : 0);
        }
        // The leading one of a normal number, or a carry from rounding, adds to the exponent.
        int least = 2 - (1 << (exponentBits - 1));
        int exponent = Math.max(Math.getExponent(value), least);
        long steps =
                (long) Math.rint(Math.scalb((double) Math.abs(value), fractionBits - exponent));
        long magnitude = ((long) (exponent - least) << fractionBits) + steps;
        if (magnitude >= infinity) {
            throw misfit(path, value + ", which is too large for a float of 16 bits");
        }
        return sign | magnitude;
    }
}
