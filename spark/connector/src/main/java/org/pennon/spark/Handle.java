package org.pennon.spark;

import java.lang.ref.Cleaner;
import java.util.function.LongConsumer;

/**
 * Owns an object of the engine. Spark never says when it is done with a table or a scan, so a
 * handle that is not closed frees its object when it is collected.
 */
final class Handle implements AutoCloseable {
    private static final Cleaner CLEANER = Cleaner.create();

    /** Read from C, which refuses a 0. */
    private volatile long address;

    private final Cleaner.Cleanable cleanup;

    Handle(long address, LongConsumer free) {
        this.address = address;
        this.cleanup = CLEANER.register(this, () -> free.accept(address));
    }

    /** No call that was given this handle may still be running. */
    @Override
    public void close() {
        address = 0;
        cleanup.clean();
    }
}
