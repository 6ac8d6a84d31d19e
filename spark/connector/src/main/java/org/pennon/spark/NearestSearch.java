package org.pennon.spark;

import java.util.Arrays;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * What {@link Pennon#nearest} looks for. Each method returns a changed copy; docs/search.md says
 * what the settings mean.
 */
public final class NearestSearch {
    final Search search;

    private NearestSearch(Search search) {
        this.search = search;
    }

    /** The k rows whose vectors in this column are nearest to the query. */
    public static NearestSearch of(String vectorColumn, double[] query, int k) {
        return new NearestSearch(new Search(Search.Kind.NEAREST, Map.of()))
                .with("vector_column", vectorColumn)
                .with("query", Search.printVector(Arrays.stream(query)))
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
        return new NearestSearch(search.with(key, value));
    }

    @Override
    public String toString() {
        return search.toString();
    }
}
