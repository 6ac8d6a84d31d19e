package org.pennon.spark;

import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;

/**
 * Spark loads a table by its bare name, which means the latest version, before the options of a
 * mention can apply. If that version cannot be opened, the one that those options select stands in
 * for it, so that the name resolves. A stand-in is never scanned.
 */
final class StandIn {
    private static final ThreadLocal<Map<String, String>> MENTION = new ThreadLocal<>();

    private StandIn() {}

    /** Runs Spark's look-up for a mention with these options. */
    static <T> T allowedFor(Map<String, String> options, Supplier<T> lookUp) {
        Map<String, String> outer = MENTION.get();
        MENTION.set(options);
        try {
            return lookUp.get();
        } finally {
            MENTION.set(outer);
        }
    }

    /** The version that is asked for, or else its stand-in. */
    static Snapshot open(Source source, Pin pin, Map<String, String> storageOptions) {
        try {
            return new Snapshot(source, pin, storageOptions);
        } catch (PennonException refusal) {
            ReadOptions mention = new ReadOptions(MENTION.get() == null ? Map.of() : MENTION.get());
            Map<String, String> storage = new TreeMap<>(storageOptions);
            storage.putAll(mention.storage);
            if (pin.and(mention.pin).equals(pin) && storage.equals(storageOptions)) {
                throw refusal;
            }
            return new Snapshot(source, pin.and(mention.pin), storage, refusal);
        }
    }
}
