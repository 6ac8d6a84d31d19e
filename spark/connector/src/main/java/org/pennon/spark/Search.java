package org.pennon.spark;

import static org.apache.spark.sql.functions.col;

import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;

/**
 * A search of any kind. It reaches the data source as options, which pennon.spark writes too. The
 * source then returns the k best rows of every split, or for a hybrid search those of the table.
 */
final class Search {
    private static final String PREFIX = "search.";
    private static final String DISTANCE = "_distance";
    private static final String SCORE = "_score";
    private static final String ROW_ID = "_rowid";

    enum Kind {
        NEAREST("nearest", LanceNativeScanFallbackReason.NEAREST_SEARCH, DISTANCE),
        TEXT("search", LanceNativeScanFallbackReason.TEXT_SEARCH, SCORE),
        HYBRID(
                "hybrid",
                LanceNativeScanFallbackReason.HYBRID_SEARCH,
                "_relevance_score",
                DISTANCE,
                SCORE);

        /** As in a plan's JSON. */
        final String word;

        final LanceNativeScanFallbackReason reason;
        private final List<String> addedColumns;

        Kind(String word, LanceNativeScanFallbackReason reason, String... addedColumns) {
            this.word = word;
            this.reason = reason;
            this.addedColumns = List.of(addedColumns);
        }
    }

    final Kind kind;

    /** By the names of the arguments in SQL. */
    final Map<String, String> settings;

    Search(Kind kind, Map<String, String> settings) {
        this.kind = kind;
        this.settings = settings;
    }

    /** Null if the options ask for no search. */
    static Search takeFrom(Options options) {
        Map<String, String> settings = options.takeAll(PREFIX);
        if (settings.isEmpty()) {
            return null;
        }
        String word = settings.remove("kind");
        return Arrays.stream(Kind.values())
                .filter(kind -> kind.word.equals(word))
                .map(kind -> new Search(kind, settings))
                .findFirst()
                .orElseThrow(() -> Options.wrong(PREFIX + "kind", word, "a kind of search"));
    }

    /** A copy. A null value removes the setting. */
    Search with(String key, Object value) {
        Map<String, String> changed = new HashMap<>(settings);
        changed.compute(key, (same, old) -> value == null ? null : value.toString());
        return new Search(kind, changed);
    }

    static String printVector(DoubleStream numbers) {
        return numbers.mapToObj(Double::toString).collect(Collectors.joining(","));
    }

    int k() {
        return new Options(settings).takeCount("k");
    }

    /** The k best rows, best first. The source and the options are those of {@code load}. */
    Dataset<Row> run(SparkSession spark, String source, Map<String, String> options) {
        Map<String, String> all = new HashMap<>(options);
        settings.forEach((key, value) -> all.put(PREFIX + key, value));
        all.put(PREFIX + "kind", kind.word);
        Dataset<Row> found = spark.read().format("pennon").options(all).load(source);
        if (kind == Kind.HYBRID) {
            return found;
        }
        return found.select(col("*"), col(ROW_ID))
                .orderBy(kind == Kind.TEXT ? col(SCORE).desc() : col(DISTANCE), col(ROW_ID))
                .limit(k())
                .drop(ROW_ID);
    }

    /** The columns of the result, from those of the table. A wrong search fails here. */
    StructType columnsAfter(StructType table, Snapshot snapshot) {
        plan(snapshot, DeclaredSchema.NO_COLUMNS, true).close();
        StructType result = table;
        for (String name : kind.addedColumns) {
            result = result.add(name, DataTypes.FloatType);
        }
        return result;
    }

    Handle plan(Snapshot snapshot, byte[] schema, boolean usesScalarIndex) {
        Options options = new Options(settings);
        byte[] text = kind == Kind.NEAREST ? null : Native.text(options.take("text"));
        byte[] json = kind == Kind.NEAREST ? null : Native.text(options.take("text_json"));
        byte[] column = kind == Kind.NEAREST ? null : Native.text(options.take("text_column"));
        if (kind != Kind.NEAREST && (text == null) == (json == null)) {
            throw PennonException.invalid("give the search one of text and text_json");
        }
        int k = options.takeCount("k");
        byte[] prefilter = Native.text(options.take("prefilter"));
        long address =
                kind == Kind.TEXT
                        ? Native.planSearch(
                                snapshot.dataset,
                                schema,
                                text,
                                json,
                                column,
                                k,
                                prefilter,
                                usesScalarIndex)
                        : Native.planNearest(
                                snapshot.dataset,
                                schema,
                                Native.text(options.take("vector_column")),
                                parseVector(options.take("query")),
                                k,
                                Native.text(options.take("metric")),
                                prefilter,
                                options.takeFlag("use_index", true),
                                options.takeCount("nprobes"),
                                options.takeCount("refine_factor"),
                                options.takeCount("ef"),
                                options.takeFlag("rescore", true),
                                text,
                                json,
                                column);
        Handle plan = new Handle(address, Native::closePlan);
        Set<String> unknown = options.takeAll("").keySet();
        if (!unknown.isEmpty()) {
            plan.close();
            throw PennonException.invalid("this search has no such settings as " + unknown);
        }
        return plan;
    }

    private static double[] parseVector(String numbers) {
        if (numbers == null || numbers.isEmpty()) {
            return new double[0];
        }
        try {
            return Arrays.stream(numbers.split(",")).mapToDouble(Double::parseDouble).toArray();
        } catch (NumberFormatException malformed) {
            throw PennonException.invalid("a query must be a vector of finite numbers");
        }
    }

    @Override
    public String toString() {
        String vectors = settings.getOrDefault("vector_column", "vector");
        String texts = settings.getOrDefault("text_column", "text");
        switch (kind) {
            case NEAREST:
                return "Nearest: " + k() + " by " + vectors;
            case TEXT:
                return "Search: " + k() + " by " + texts;
            default:
                return "Hybrid: " + k() + " by " + vectors + " and " + texts;
        }
    }
}
