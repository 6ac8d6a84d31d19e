package org.pennon.spark;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * What {@link Pennon#nearest} looks for. Each method returns a changed copy; docs/search.md says
 * what the settings mean.
 *
 * <p>A search reaches the data source as options, which pennon.spark.nearest() writes too. With
 * them the source returns the candidates, which are the k nearest rows of every split.
 */
public final class NearestSearch {
    static final String DISTANCE = "_distance";
    private static final String PREFIX = "candidates.";

    private final Map<String, String> settings;

    private NearestSearch(Map<String, String> settings) {
        this.settings = settings;
    }

    /** The k rows whose vectors in this column are nearest to the query. */
    public static NearestSearch of(String vectorColumn, double[] query, int k) {
        String numbers =
                Arrays.stream(query).mapToObj(Double::toString).collect(Collectors.joining(","));
        return new NearestSearch(Map.of())
                .with("column", vectorColumn)
                .with("query", numbers)
                .with("k", k);
    }

    /** Likewise. */
    public static NearestSearch of(String vectorColumn, float[] query, int k) {
        return of(
                vectorColumn,
                IntStream.range(0, query.length).mapToDouble(i -> query[i]).toArray(),
                k);
    }

    /** One of l2, cosine, dot and hamming. By default, that of the column's index. */
    public NearestSearch metric(String metric) {
        return with("metric", metric);
    }

    /** Only rows that pass this filter, in the dialect of docs/filters.md, are candidates. */
    public NearestSearch prefilter(String sql) {
        return with("prefilter", sql);
    }

    /** If false, the query is compared with every row. */
    public NearestSearch useIndex(boolean useIndex) {
        return with("use_index", useIndex);
    }

    /** How many partitions of an index to search. */
    public NearestSearch nprobes(int nprobes) {
        return with("nprobes", nprobes);
    }

    /** k times this many of an index's candidates are rescored from the table. */
    public NearestSearch refineFactor(int refineFactor) {
        return with("refine_factor", refineFactor);
    }

    /** How many candidates a walk through a graph keeps in view. */
    public NearestSearch ef(int ef) {
        return with("ef", ef);
    }

    /** If false, distances are the index's estimates. */
    public NearestSearch rescore(boolean rescore) {
        return with("rescore", rescore);
    }

    private NearestSearch with(String key, Object value) {
        Map<String, String> changed = new HashMap<>(settings);
        changed.compute(key, (same, old) -> value == null ? null : value.toString());
        return new NearestSearch(changed);
    }

    int k() {
        return new Options(settings).takeCount("k");
    }

    Map<String, String> asOptions() {
        return settings.entrySet().stream()
                .collect(Collectors.toMap(entry -> PREFIX + entry.getKey(), Map.Entry::getValue));
    }

    /** Null if the options ask for no search. */
    static NearestSearch takeFrom(Options options) {
        Map<String, String> settings = options.takeAll(PREFIX);
        return settings.isEmpty() ? null : new NearestSearch(settings);
    }

    Handle plan(Snapshot snapshot, byte[] schema) {
        Options options = new Options(settings);
        long address =
                Native.planNearest(
                        snapshot.dataset,
                        schema,
                        Native.text(options.take("column")),
                        parseQuery(options.take("query")),
                        options.takeCount("k"),
                        Native.text(options.take("metric")),
                        Native.text(options.take("prefilter")),
                        options.takeFlag("use_index", true),
                        options.takeCount("nprobes"),
                        options.takeCount("refine_factor"),
                        options.takeCount("ef"),
                        options.takeFlag("rescore", true));
        Handle plan = new Handle(address, Native::closePlan);
        Set<String> unknown = options.takeAll("").keySet();
        if (!unknown.isEmpty()) {
            plan.close();
            throw PennonException.invalid("a search has no such settings as " + unknown);
        }
        return plan;
    }

    private static double[] parseQuery(String numbers) {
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
        return k() + " by " + settings.get("column");
    }
}
