package org.pennon.spark;

import org.apache.spark.unsafe.Platform;

import java.util.ArrayList;
import java.util.List;

/**
 * The buffers of a batch that is being filled. They lie outside the heap, where C can read them.
 */
final class BatchMemory implements AutoCloseable {
    /** Small enough for the engine to find the batch in the cache. */
    private static final long FULL_BYTES = 1 << 20;

    /** With thousands of columns, that would leave each too few rows to pay for its export. */
    private static final long FULL_BYTES_PER_BUFFER = 1 << 10;

    private final List<Buffer> buffers = new ArrayList<>();
    private long bytes;

    /** Grows at its end. Its address holds until it grows again. */
    static final class Buffer {
        private long address;
        private long capacity;
        private long size;

        private Buffer() {}

        long address() {
            return address;
        }

        long size() {
            return size;
        }

        /** Adds bytes of no particular value, and returns their address. */
        long extend(long count) {
            if (size + count > capacity) {
                long larger = Math.max(size + count, Math.max(2 * capacity, 64));
                address = Platform.reallocateMemory(address, size, larger);
                capacity = larger;
            }
            size += count;
            return address + size - count;
        }

        /** Adds the low bytes of a number. They come first, so one store serves every width. */
        void putLow(long bits, int width) {
            Platform.putLong(null, extend(Long.BYTES), bits);
            size -= Long.BYTES - width;
        }

        /** Adds this byte until there is room for that many bits. */
        void coverBits(long bits, byte fill) {
            long missing = (bits + 7) / 8 - size;
            if (missing > 0) {
                Platform.setMemory(extend(missing), fill, missing);
            }
        }

        void flipBit(long index) {
            long at = address + index / 8;
            Platform.putByte(null, at, (byte) (Platform.getByte(null, at) ^ (1 << (index % 8))));
        }
    }

    Buffer newBuffer() {
        Buffer buffer = new Buffer();
        buffers.add(buffer);
        return buffer;
    }

    /** The builders tell roughly what they add, which is cheaper than asking each buffer. */
    void count(long added) {
        bytes += added;
    }

    /** Makes the row that is being added the batch's last. */
    void markFull() {
        bytes += fullBytes();
    }

    boolean isFull() {
        return bytes >= fullBytes();
    }

    private long fullBytes() {
        return Math.max(FULL_BYTES, FULL_BYTES_PER_BUFFER * buffers.size());
    }

    /** Empties the buffers, and keeps their memory. */
    void clear() {
        buffers.forEach(buffer -> buffer.size = 0);
        bytes = 0;
    }

    @Override
    public void close() {
        for (Buffer buffer : buffers) {
            Platform.freeMemory(buffer.address);
            buffer.address = buffer.capacity = buffer.size = 0;
        }
    }
}
