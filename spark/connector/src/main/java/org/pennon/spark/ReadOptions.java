package org.pennon.spark;

import org.apache.spark.sql.internal.SQLConf;

import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalTime;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.format.DateTimeParseException;
import java.time.format.ResolverStyle;
import java.time.temporal.TemporalAccessor;
import java.time.temporal.TemporalQueries;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** The options of one read, in our spellings and in Spark's, lance-spark's and Feast's. */
final class ReadOptions {
    private static final int DEFAULT_BATCH_SIZE = 8192;

    /** These only tune lance-spark's own reader. */
    private static final List<String> WITHOUT_EFFECT =
            List.of(
                    "arrow_batch_reads",
                    "block_size",
                    "executor_credential_refresh",
                    "index_cache_size",
                    "metadata_cache_size");

    private static final DateTimeFormatter TIME =
            new DateTimeFormatterBuilder()
                    .append(DateTimeFormatter.ISO_LOCAL_DATE)
                    .optionalStart()
                    .appendPattern("['T'][ ]")
                    .append(DateTimeFormatter.ISO_TIME)
                    .toFormatter(Locale.ROOT)
                    .withResolverStyle(ResolverStyle.STRICT);

    final String path;
    final String catalog;
    final String namespace;
    final Pin pin;
    final int batchSize;
    final int splits;
    final long splitBytes;
    final boolean wholeFragments;
    final boolean pushesFilters;
    final boolean pushesTopN;
    final boolean usesScalarIndex;
    final long runtimeFilterKeys;
    final long runtimeFilterBytes;

    /** Null for an ordinary scan. */
    final Search search;

    /** Those with the prefix "storage.", and all the keys that mean nothing to the connector. */
    final Map<String, String> storage;

    private final List<String> unknownKeys;
    private final Map<String, String> spelled = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

    ReadOptions(Map<String, String> given) {
        spelled.putAll(given);
        Options options = new Options(given);
        path = options.take("path");
        catalog = options.take("catalog", "lance.catalog");
        namespace = options.take("namespace", "lance.namespace");
        pin = takePin(options);
        int size = options.takeCount("batch_size");
        batchSize = size == 0 ? DEFAULT_BATCH_SIZE : size;
        splits = options.takeCount("splits");
        splitBytes = options.takeSize("split_bytes");
        wholeFragments = options.takeFlag("whole_fragments", false);
        pushesFilters = options.takeFlag("pushDownFilters", true);
        usesScalarIndex = options.takeFlag("use_scalar_index", true);
        pushesTopN = options.takeFlag("topN_push_down", true);
        runtimeFilterKeys = options.takeBound("runtime_filter_max_keys", 100_000);
        runtimeFilterBytes = options.takeBound("runtime_filter_max_bytes", 4 << 20);
        search = Search.takeFrom(options);
        WITHOUT_EFFECT.forEach(options::take);
        refuseOtherReads(options);
        dropTableProperties(options);

        Map<String, String> prefixed = options.takeAll("storage.");
        storage = new TreeMap<>(options.takeAll(""));
        unknownKeys = List.copyOf(storage.keySet());
        storage.putAll(prefixed);
    }

    /** These options of a table, and over them those of a read, which may just repeat them. */
    ReadOptions with(Map<String, String> ofRead) {
        Map<String, String> added = addedBy(ofRead);
        if (added.isEmpty()) {
            return this;
        }
        if (new ReadOptions(added).choosesSource()) {
            throw PennonException.invalid(
                    "the options path, catalog and namespace go with load(), not with table()");
        }
        Map<String, String> all = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        all.putAll(spelled);
        all.putAll(added);
        return new ReadOptions(all);
    }

    /** Those that do not just repeat one of these. */
    Map<String, String> addedBy(Map<String, String> others) {
        Map<String, String> added = new TreeMap<>(others);
        added.entrySet().removeIf(o -> Objects.equals(o.getValue(), spelled.get(o.getKey())));
        return added;
    }

    private boolean choosesSource() {
        return path != null || catalog != null || namespace != null || search != null;
    }

    /** Remote storage refuses the keys that it does not know, but a local table asks nobody. */
    void checkFor(String uri) {
        if (uri.startsWith("/") && !unknownKeys.isEmpty()) {
            throw PennonException.invalid(
                    "unknown option '"
                            + unknownKeys.get(0)
                            + "'; a storage option for a local table needs the prefix 'storage.'");
        }
    }

    private static void refuseOtherReads(Options options) {
        if (options.take("paths") != null) {
            throw PennonException.invalid("load() takes one table; combine several with union()");
        }
        if (options.take("fullTextQuery") != null) {
            throw PennonException.unsupported(
                    "option",
                    "in place of the option fullTextQuery, call pennon_search() in SQL,"
                            + " Pennon.search() or pennon.spark.search()");
        }
        if (options.take("nearest") != null) {
            throw PennonException.unsupported(
                    "option",
                    "in place of the option nearest, call Pennon.nearest() or"
                            + " pennon.spark.nearest()");
        }
    }

    /** CREATE TABLE adds what Spark keeps about a table, and each option again with a prefix. */
    private static void dropTableProperties(Options options) {
        if (options.take("provider") != null) {
            List.of("comment", "external", "location", "owner").forEach(options::take);
            options.takeAll("option.");
        }
    }

    private static Pin takePin(Options options) {
        long version = options.takeNumber(Long.MAX_VALUE, "version", "lance.version");
        String time = options.take("as_of", "timestampAsOf");
        Pin pin =
                new Pin(
                        version == 0 ? null : version,
                        options.take("tag", "lance.tag"),
                        options.take("branch", "lance.branch"),
                        time == null ? null : parseTime(time));
        String versionOrTag = options.take("versionAsOf");
        return versionOrTag == null ? pin : pin.and(Pin.versionOrTag(versionOrTag));
    }

    /** Without an offset, a time is in the session's zone, as it is in SQL. */
    private static Instant parseTime(String text) {
        try {
            TemporalAccessor parts = TIME.parse(text);
            LocalTime time = parts.query(TemporalQueries.localTime());
            ZoneId zone = parts.query(TemporalQueries.zone());
            return ZonedDateTime.of(
                            LocalDate.from(parts),
                            Objects.requireNonNullElse(time, LocalTime.MIDNIGHT),
                            zone != null ? zone : sessionZone())
                    .toInstant();
        } catch (DateTimeParseException malformed) {
            throw Options.wrong("as_of", text, "a time such as 2026-03-01T12:00:00Z");
        }
    }

    private static ZoneId sessionZone() {
        return ZoneId.of(SQLConf.get().sessionLocalTimeZone(), ZoneId.SHORT_IDS);
    }
}
