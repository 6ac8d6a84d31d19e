package org.pennon.spark;

import com.fasterxml.jackson.databind.node.ObjectNode;

import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.unsafe.Platform;
import org.pennon.spark.BatchMemory.Buffer;

import java.util.List;

/** Gathers Spark's values of one field as an Arrow array. {@link ColumnBuilders} has the kinds. */
abstract class ColumnBuilder {
    /** The members of the C struct ArrowArray, which are all 8 bytes wide. */
    private enum Member {
        LENGTH,
        NULL_COUNT,
        OFFSET,
        BUFFER_COUNT,
        CHILD_COUNT,
        BUFFERS,
        CHILDREN,
        DICTIONARY,
        RELEASE,
        PRIVATE_DATA
    }

    private static final int MEMBERS = Member.values().length;
    private static final byte ALL_VALID = -1;

    /** The array's Arrow type, as the JSON of a field. */
    final ObjectNode field = Json.object();

    final BatchMemory memory;

    /** Reaches only as far as the last null, until it is exported. */
    private final Buffer validity;

    /** The struct, then the addresses of its buffers, then those of its children. */
    private final Buffer exported;

    private long length;
    private long nullCount;

    ColumnBuilder(BatchMemory memory, String type) {
        this.memory = memory;
        field.put("type", type);
        validity = memory.newBuffer();
        exported = memory.newBuffer();
    }

    /** Adds a value that is not null. */
    abstract void put(SpecializedGetters row, int ordinal);

    /** Adds what lies under a null. */
    abstract void putFiller();

    /** Those after the validity. */
    abstract List<Buffer> buffers();

    List<ColumnBuilder> children() {
        return List.of();
    }

    /** Null unless this is an array of keys. */
    ColumnBuilder dictionary() {
        return null;
    }

    final long length() {
        return length;
    }

    final void append(SpecializedGetters row, int ordinal) {
        if (row.isNullAt(ordinal)) {
            appendNull();
        } else {
            put(row, ordinal);
            length++;
        }
    }

    final void appendNull() {
        putFiller();
        validity.coverBits(length + 1, ALL_VALID);
        validity.flipBit(length++);
        nullCount++;
    }

    void appendAll(ArrayData items) {
        for (int i = 0, count = items.numElements(); i < count; i++) {
            append(items, i);
        }
    }

    /** Counts values that have been added in another way. None of them is null. */
    final void advance(long count) {
        length += count;
    }

    /**
     * The address of an ArrowArray of the values, which lasts until the memory is cleared. After
     * that the builder is empty.
     */
    long export() {
        if (nullCount > 0) {
            validity.coverBits(length, ALL_VALID);
        }
        List<Buffer> buffers = buffers();
        List<ColumnBuilder> children = children();
        long size = (long) Long.BYTES * (MEMBERS + 1 + buffers.size() + children.size());
        long array = exported.extend(size);
        Platform.setMemory(array, (byte) 0, size);

        long next = array + Long.BYTES * MEMBERS;
        set(array, Member.BUFFERS, next);
        next = push(next, nullCount > 0 ? validity.address() : 0);
        for (Buffer buffer : buffers) {
            next = push(next, buffer.address());
        }
        set(array, Member.CHILDREN, next);
        for (ColumnBuilder child : children) {
            next = push(next, child.export());
        }
        set(array, Member.LENGTH, length);
        set(array, Member.NULL_COUNT, nullCount);
        set(array, Member.BUFFER_COUNT, 1 + buffers.size());
        set(array, Member.CHILD_COUNT, children.size());
        set(array, Member.DICTIONARY, dictionary() == null ? 0 : dictionary().export());
        length = nullCount = 0;
        return array;
    }

    private static void set(long array, Member member, long value) {
        Platform.putLong(null, array + Long.BYTES * member.ordinal(), value);
    }

    private static long push(long address, long value) {
        Platform.putLong(null, address, value);
        return address + Long.BYTES;
    }
}
