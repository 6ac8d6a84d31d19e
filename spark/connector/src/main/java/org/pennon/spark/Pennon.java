package org.pennon.spark;

import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

import java.util.Map;

/** What the connector offers beside its format and its catalog. */
public final class Pennon {
    private Pennon() {}

    /** The search of the latest version of the table at a location. */
    public static Dataset<Row> nearest(SparkSession spark, String source, NearestSearch search) {
        return nearest(spark, source, search, Map.of());
    }

    /**
     * The k nearest rows, nearest first, with the column {@code _distance}. Every task searches one
     * split, and Spark merges what they find. The source and the options are those of {@code load}.
     */
    public static Dataset<Row> nearest(
            SparkSession spark, String source, NearestSearch search, Map<String, String> options) {
        return search.search.run(spark, source, options);
    }

    /** The search of the latest version of the table at a location. */
    public static Dataset<Row> search(SparkSession spark, String source, TextSearch search) {
        return search(spark, source, search, Map.of());
    }

    /** As {@link #nearest}, the k rows that match a text best, with the column {@code _score}. */
    public static Dataset<Row> search(
            SparkSession spark, String source, TextSearch search, Map<String, String> options) {
        return search.search.run(spark, source, options);
    }

    /** The search of the latest version of the table at a location. */
    public static Dataset<Row> hybrid(SparkSession spark, String source, HybridSearch search) {
        return hybrid(spark, source, search, Map.of());
    }

    /**
     * As {@link #nearest}, the k rows that do best by a vector and a text together, with the
     * columns {@code _relevance_score}, {@code _distance} and {@code _score}.
     */
    public static Dataset<Row> hybrid(
            SparkSession spark, String source, HybridSearch search, Map<String, String> options) {
        return search.search.run(spark, source, options);
    }

    /** How many splits are being read in this JVM. For finding leaks, and not a stable API. */
    public static int openStreams() {
        return SplitStream.openCount();
    }

    /**
     * Empties the engine's caches in this JVM, and returns the bytes of the buffers that are left.
     * Those belong to reads under way, and to batches that a consumer holds. For finding leaks, and
     * not a stable API.
     */
    public static synchronized long nativeBytesInUse() {
        // One at a time, or a caller would count what another has evicted and not yet freed.
        return Native.trim();
    }
}
