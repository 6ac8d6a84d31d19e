package org.pennon.spark;

import org.apache.spark.network.util.JavaUtils;

import java.util.Map;
import java.util.TreeMap;

/**
 * Options whose keys ignore case. Each is taken out as it is understood, so that the caller can
 * account for all that are left.
 */
final class Options {
    private final Map<String, String> left = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

    Options(Map<String, String> options) {
        left.putAll(options);
        left.values().removeIf(value -> value == null);
    }

    /** The value under any of an option's spellings, which may not disagree; or null. */
    String take(String... spellings) {
        String foundKey = null;
        String found = null;
        for (String key : spellings) {
            String value = left.remove(key);
            if (value == null) {
                continue;
            }
            if (found != null && !found.equals(value)) {
                throw PennonException.invalid(
                        String.format(
                                "the options %s=%s and %s=%s conflict",
                                foundKey, found, key, value));
            }
            foundKey = key;
            found = value;
        }
        return found;
    }

    boolean takeFlag(String key, boolean byDefault) {
        String value = take(key);
        if (value != null && !value.equalsIgnoreCase("true") && !value.equalsIgnoreCase("false")) {
            throw wrong(key, value, "true or false");
        }
        return value == null ? byDefault : Boolean.parseBoolean(value);
    }

    /** From 1 on; 0 if it is not given. */
    long takeNumber(long largest, String... spellings) {
        String value = take(spellings);
        long number = value != null && value.matches("[0-9]{1,18}") ? Long.parseLong(value) : 0;
        if (value != null && (number < 1 || number > largest)) {
            String range = largest == Long.MAX_VALUE ? "on" : "to " + largest;
            throw wrong(spellings[0], value, "a whole number from 1 " + range);
        }
        return number;
    }

    /** From 1 on; 0 if it is not given. */
    int takeCount(String key) {
        return (int) takeNumber(Integer.MAX_VALUE, key);
    }

    /** From 0 on. */
    long takeBound(String key, long byDefault) {
        String value = take(key);
        if (value != null && !value.matches("[0-9]{1,18}")) {
            throw wrong(key, value, "a whole number from 0 on");
        }
        return value == null ? byDefault : Long.parseLong(value);
    }

    /** Such as "64m"; 0 if it is not given. */
    long takeSize(String key) {
        String value = take(key);
        try {
            long bytes = value == null ? 0 : JavaUtils.byteStringAsBytes(value);
            if (value == null || bytes > 0) {
                return bytes;
            }
        } catch (IllegalArgumentException malformed) {
            throw wrong(key, value, "a size such as 64m");
        }
        throw wrong(key, value, "a size above 0");
    }

    /** All whose keys have this prefix, without it. */
    Map<String, String> takeAll(String prefix) {
        Map<String, String> taken = new TreeMap<>();
        for (String key : left.keySet().toArray(new String[0])) {
            if (key.regionMatches(true, 0, prefix, 0, prefix.length())) {
                taken.put(key.substring(prefix.length()), left.remove(key));
            }
        }
        return taken;
    }

    static PennonException wrong(String key, String value, String expected) {
        return PennonException.invalid(
                "the option " + key + " must be " + expected + ", but is '" + value + "'");
    }
}
