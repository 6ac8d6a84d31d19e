package org.pennon.spark;

import com.fasterxml.jackson.databind.node.ArrayNode;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;
import org.pennon.spark.BatchMemory.Buffer;

import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A builder for each of Arrow's layouts. {@link RowConversion} chooses among them. */
final class ColumnBuilders {
    private ColumnBuilders() {}

    /** Gives a value of at most 64 bits. */
    interface Bits {
        long of(SpecializedGetters row, int ordinal);
    }

    /** Gives a value's bytes. */
    interface Bytes {
        UTF8String of(SpecializedGetters row, int ordinal);
    }

    static final class Nulls extends ColumnBuilder {
        Nulls(BatchMemory memory) {
            super(memory, "null");
        }

        @Override
        void put(SpecializedGetters row, int ordinal) {}

        @Override
        void putFiller() {}

        @Override
        List<Buffer> buffers() {
            return List.of();
        }
    }

    static final class Booleans extends ColumnBuilder {
        private final Buffer values = memory.newBuffer();

        Booleans(BatchMemory memory) {
            super(memory, "bool");
        }

        @Override
        void put(SpecializedGetters row, int ordinal) {
            putFiller();
            if (row.getBoolean(ordinal)) {
                values.flipBit(length());
            }
        }

        @Override
        void putFiller() {
            values.coverBits(length() + 1, (byte) 0);
        }

        @Override
        List<Buffer> buffers() {
            return List.of(values);
        }
    }

    private abstract static class FixedWidth extends ColumnBuilder {
        final Buffer values = memory.newBuffer();
        final int width;

        FixedWidth(BatchMemory memory, String type, int width) {
            super(memory, type);
            this.width = width;
        }

        @Override
        final void putFiller() {
            Platform.setMemory(values.extend(width), (byte) 0, width);
        }

        @Override
        final List<Buffer> buffers() {
            return List.of(values);
        }
    }

    static final class Numbers extends FixedWidth {
        private final Bits bits;

        /** Whether Spark's own arrays hold the same bytes. */
        private final boolean isVerbatim;

        Numbers(BatchMemory memory, String type, int width, Bits bits, boolean isVerbatim) {
            super(memory, type, width);
            this.bits = bits;
            this.isVerbatim = isVerbatim;
        }

        @Override
        void put(SpecializedGetters row, int ordinal) {
            values.putLow(bits.of(row, ordinal), width);
        }

        /** An UnsafeArrayData is a count, a bit for each null, and the values. */
        @Override
        void appendAll(ArrayData items) {
            if (!isVerbatim || !(items instanceof UnsafeArrayData)) {
                super.appendAll(items);
                return;
            }
            Object base = ((UnsafeArrayData) items).getBaseObject();
            long start = ((UnsafeArrayData) items).getBaseOffset();
            long first = start + UnsafeArrayData.calculateHeaderPortionInBytes(items.numElements());
            for (long word = start + Long.BYTES; word < first; word += Long.BYTES) {
                if (Platform.getLong(base, word) != 0) {
                    super.appendAll(items);
                    return;
                }
            }
            long size = (long) width * items.numElements();
            Platform.copyMemory(base, first, null, values.extend(size), size);
            advance(items.numElements());
        }
    }

    static final class Decimals extends FixedWidth {
        private final int precision;
        private final int scale;

        Decimals(BatchMemory memory, String type, DecimalType decimal) {
            super(memory, type, 2 * Long.BYTES);
            precision = decimal.precision();
            scale = decimal.scale();
        }

        @Override
        void put(SpecializedGetters row, int ordinal) {
            Decimal value = row.getDecimal(ordinal, precision, scale);
            if (precision <= Decimal.MAX_LONG_DIGITS()) {
                long unscaled = value.toUnscaledLong();
                putHalves(unscaled, unscaled >> 63);
            } else {
                BigInteger unscaled = value.toJavaBigDecimal().setScale(scale).unscaledValue();
                putHalves(unscaled.longValue(), unscaled.shiftRight(Long.SIZE).longValue());
            }
        }

        private void putHalves(long low, long high) {
            long at = values.extend(width);
            Platform.putLong(null, at, low);
            Platform.putLong(null, at + Long.BYTES, high);
        }
    }

    static final class FixedBinaries extends FixedWidth {
        private final String path;

        FixedBinaries(BatchMemory memory, String path, StoredField stored) {
            super(memory, stored.type, Integer.parseInt(stored.type.replaceAll("[^0-9]", "")));
            this.path = path;
        }

        @Override
        void put(SpecializedGetters row, int ordinal) {
            byte[] value = row.getBinary(ordinal);
            if (value.length != width) {
                throw RowConversion.misfit(
                        path, "a value of " + value.length + " bytes, and not of " + width);
            }
            Platform.copyMemory(
                    value, Platform.BYTE_ARRAY_OFFSET, null, values.extend(width), width);
            memory.count(width);
        }
    }

    /** The keys of a dictionary that starts anew with each batch. */
    static final class Keys extends FixedWidth {
        private final Map<Object, Integer> known = new HashMap<>();
        private final String path;
        private final DataType type;
        private final ColumnBuilder entries;
        private final long capacity;

        Keys(String path, DataType type, String keyType, ColumnBuilder entries) {
            super(entries.memory, "dictionary", RowConversion.bitsOf(keyType) / Byte.SIZE);
            this.path = path;
            this.type = type;
            this.entries = entries;
            capacity = 1L << Math.min(Byte.SIZE * width - (keyType.startsWith("u") ? 0 : 1), 31);
            field.put("index", keyType).set("values", entries.field);
        }

        @Override
        void put(SpecializedGetters row, int ordinal) {
            Object value = row.get(ordinal, type);
            Integer key = known.get(value instanceof byte[] ? wrapped(value) : value);
            if (key == null) {
                key = known.size();
                if (key == capacity) {
                    throw RowConversion.misfit(path, "more values than its dictionary can hold");
                }
                known.put(
                        value instanceof byte[] ? wrapped(value) : InternalRow.copyValue(value),
                        key);
                entries.append(row, ordinal);
                if (known.size() == capacity) {
                    memory.markFull();
                }
            }
            values.putLow(key, width);
        }

        private static Object wrapped(Object bytes) {
            return ByteBuffer.wrap((byte[]) bytes);
        }

        @Override
        ColumnBuilder dictionary() {
            return entries;
        }

        @Override
        long export() {
            known.clear();
            return super.export();
        }
    }

    /** Each value is a range of bytes or of items. */
    private abstract static class Ranges extends ColumnBuilder {
        final Buffer offsets = memory.newBuffer();

        Ranges(BatchMemory memory, String type) {
            super(memory, type);
        }

        /** Where the last value ends. */
        abstract long end();

        /** Each value adds its start, and the export adds the end. */
        final void putOffset() {
            offsets.putLow(Math.toIntExact(end()), Integer.BYTES);
        }

        @Override
        final void putFiller() {
            putOffset();
        }

        @Override
        final long export() {
            putOffset();
            return super.export();
        }
    }

    static final class Binaries extends Ranges {
        private final Buffer values = memory.newBuffer();
        private final Bytes bytes;

        Binaries(BatchMemory memory, String type, Bytes bytes) {
            super(memory, type);
            this.bytes = bytes;
        }

        @Override
        void put(SpecializedGetters row, int ordinal) {
            putOffset();
            UTF8String value = bytes.of(row, ordinal);
            value.writeToMemory(null, values.extend(value.numBytes()));
            memory.count(value.numBytes());
        }

        @Override
        long end() {
            return values.size();
        }

        @Override
        List<Buffer> buffers() {
            return List.of(offsets, values);
        }
    }

    /** Vectors too: the engine checks their lengths. */
    static final class Lists extends Ranges {
        private final ColumnBuilder items;

        Lists(ColumnBuilder items) {
            super(items.memory, "list");
            this.items = items;
            field.set("item", items.field);
        }

        @Override
        void put(SpecializedGetters row, int ordinal) {
            putOffset();
            ArrayData list = row.getArray(ordinal);
            items.appendAll(list);
            memory.count((long) Long.BYTES * list.numElements());
        }

        @Override
        long end() {
            return items.length();
        }

        @Override
        List<Buffer> buffers() {
            return List.of(offsets);
        }

        @Override
        List<ColumnBuilder> children() {
            return List.of(items);
        }
    }

    static final class Maps extends Ranges {
        private final ColumnBuilder keys;
        private final ColumnBuilder values;
        private final Structs entries;

        Maps(ColumnBuilder keys, ColumnBuilder values) {
            super(keys.memory, "map");
            this.keys = keys;
            this.values = values;
            keys.field.put("name", "key").put("nullable", false);
            values.field.put("name", "value");
            entries = new Structs(memory, List.of(keys, values));
            field.set("entries", entries.field);
        }

        @Override
        void put(SpecializedGetters row, int ordinal) {
            putOffset();
            MapData map = row.getMap(ordinal);
            keys.appendAll(map.keyArray());
            values.appendAll(map.valueArray());
            entries.advance(map.numElements());
            memory.count(2L * Long.BYTES * map.numElements());
        }

        @Override
        long end() {
            return entries.length();
        }

        @Override
        List<Buffer> buffers() {
            return List.of(offsets);
        }

        @Override
        List<ColumnBuilder> children() {
            return List.of(entries);
        }
    }

    static final class Structs extends ColumnBuilder {
        private final ColumnBuilder[] members;

        Structs(BatchMemory memory, List<ColumnBuilder> members) {
            super(memory, "struct");
            this.members = members.toArray(new ColumnBuilder[0]);
            ArrayNode fields = field.putArray("fields");
            members.forEach(member -> fields.add(member.field));
        }

        /** For the struct of a table's columns. */
        void appendRow(InternalRow row) {
            putMembers(row);
            advance(1);
        }

        @Override
        void put(SpecializedGetters row, int ordinal) {
            putMembers(row.getStruct(ordinal, members.length));
        }

        private void putMembers(InternalRow struct) {
            for (int i = 0; i < members.length; i++) {
                members[i].append(struct, i);
            }
            memory.count((long) Long.BYTES * members.length);
        }

        @Override
        void putFiller() {
            for (ColumnBuilder member : members) {
                member.appendNull();
            }
        }

        @Override
        List<Buffer> buffers() {
            return List.of();
        }

        @Override
        List<ColumnBuilder> children() {
            return List.of(members);
        }
    }
}
