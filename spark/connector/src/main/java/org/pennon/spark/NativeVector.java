package org.pennon.spark;

import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarArray;
import org.apache.spark.sql.vectorized.ColumnarMap;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.stream.Stream;

/**
 * A column vector that reads an ArrowArray of the C Data Interface where it lies. The array has the
 * layout that {@link DeclaredSchema} asks for and offset 0, and the engine has checked its offsets.
 * One class serves all types, so that Spark's generated code calls it directly.
 */
final class NativeVector extends ColumnVector {
    // Where the members of an ArrowArray are.
    private static final int LENGTH = 0;
    private static final int NULL_COUNT = 8;
    private static final int BUFFER_COUNT = 24;
    private static final int BUFFERS = 40;
    private static final int CHILDREN = 48;

    private static final int LONG_DIGITS = 18;

    private final NativeVector[] children;
    private int nullCount;

    /** 0 if no row is null, and for the null type. */
    private long validity;

    /** Values of a fixed width; or the offsets of strings, arrays and maps. */
    private long values;

    /** The bytes of strings. */
    private long bytes;

    NativeVector(DataType type) {
        super(SparkTypes.layoutOf(type));
        children = childTypes(dataType()).map(NativeVector::new).toArray(NativeVector[]::new);
    }

    private static Stream<DataType> childTypes(DataType type) {
        if (type instanceof StructType) {
            return Stream.of(((StructType) type).fields()).map(StructField::dataType);
        } else if (type instanceof ArrayType) {
            return Stream.of(((ArrayType) type).elementType());
        } else if (type instanceof MapType) {
            MapType map = (MapType) type;
            return Stream.of(
                    new StructType().add("key", map.keyType()).add("value", map.valueType()));
        }
        return Stream.empty();
    }

    static int lengthOf(long array) {
        return (int) longAt(array + LENGTH);
    }

    void pointAt(long array) {
        long bufferCount = longAt(array + BUFFER_COUNT);
        long buffers = longAt(array + BUFFERS);
        nullCount = bufferCount == 0 ? lengthOf(array) : (int) longAt(array + NULL_COUNT);
        validity = bufferCount > 0 ? longAt(buffers) : 0;
        values = bufferCount > 1 ? longAt(buffers + 8) : 0;
        bytes = bufferCount > 2 ? longAt(buffers + 16) : 0;
        for (int i = 0; i < children.length; i++) {
            children[i].pointAt(longAt(longAt(array + CHILDREN) + 8L * i));
        }
    }

    ColumnVector[] children() {
        return children;
    }

    private static long longAt(long address) {
        return Platform.getLong(null, address);
    }

    private static boolean bitAt(long address, int index) {
        return (Platform.getByte(null, address + (index >>> 3)) >> (index & 7) & 1) != 0;
    }

    /** The reader owns the memory. */
    @Override
    public void close() {}

    @Override
    public boolean hasNull() {
        return nullCount > 0;
    }

    @Override
    public int numNulls() {
        return nullCount;
    }

    @Override
    public boolean isNullAt(int row) {
        return nullCount > 0 && (validity == 0 || !bitAt(validity, row));
    }

    @Override
    public boolean getBoolean(int row) {
        return bitAt(values, row);
    }

    @Override
    public byte getByte(int row) {
        return Platform.getByte(null, values + row);
    }

    @Override
    public short getShort(int row) {
        return Platform.getShort(null, values + 2L * row);
    }

    @Override
    public int getInt(int row) {
        return Platform.getInt(null, values + 4L * row);
    }

    @Override
    public long getLong(int row) {
        return longAt(values + 8L * row);
    }

    @Override
    public float getFloat(int row) {
        return Platform.getFloat(null, values + 4L * row);
    }

    /** In one copy, for embeddings. */
    @Override
    public float[] getFloats(int row, int count) {
        float[] floats = new float[count];
        Platform.copyMemory(
                null, values + 4L * row, floats, Platform.FLOAT_ARRAY_OFFSET, 4L * count);
        return floats;
    }

    @Override
    public double getDouble(int row) {
        return Platform.getDouble(null, values + 8L * row);
    }

    @Override
    public Decimal getDecimal(int row, int precision, int scale) {
        if (isNullAt(row)) {
            return null;
        }
        long low = longAt(values + 16L * row);
        if (precision <= LONG_DIGITS) {
            return Decimal.createUnsafe(low, precision, scale);
        }
        long high = longAt(values + 16L * row + 8);
        if (high == low >> 63) {
            return Decimal.apply(low, precision, scale);
        }
        BigInteger unscaled =
                new BigInteger(ByteBuffer.allocate(16).putLong(high).putLong(low).array());
        return Decimal.apply(new BigDecimal(unscaled, scale), precision, scale);
    }

    @Override
    public UTF8String getUTF8String(int row) {
        return isNullAt(row)
                ? null
                : UTF8String.fromAddress(null, bytes + getInt(row), sizeOf(row));
    }

    @Override
    public byte[] getBinary(int row) {
        if (isNullAt(row)) {
            return null;
        }
        byte[] copy = new byte[sizeOf(row)];
        Platform.copyMemory(
                null, bytes + getInt(row), copy, Platform.BYTE_ARRAY_OFFSET, copy.length);
        return copy;
    }

    @Override
    public ColumnarArray getArray(int row) {
        return isNullAt(row) ? null : new ColumnarArray(children[0], getInt(row), sizeOf(row));
    }

    @Override
    public ColumnarMap getMap(int row) {
        NativeVector[] entries = children[0].children;
        return isNullAt(row)
                ? null
                : new ColumnarMap(entries[0], entries[1], getInt(row), sizeOf(row));
    }

    @Override
    public ColumnVector getChild(int index) {
        return children[index];
    }

    private int sizeOf(int row) {
        return getInt(row + 1) - getInt(row);
    }
}
