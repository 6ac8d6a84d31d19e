package org.pennon.spark;

import static org.apache.spark.sql.functions.col;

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
        return spark.read()
                .format("pennon")
                .options(options)
                .options(search.asOptions())
                .load(source)
                .select(col("*"), col("_rowid"))
                .orderBy(NearestSearch.DISTANCE, "_rowid")
                .limit(search.k())
                .drop("_rowid");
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
    public static long nativeBytesInUse() {
        return Native.trim();
    }
}
