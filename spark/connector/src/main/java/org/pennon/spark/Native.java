package org.pennon.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;

import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * The functions of spark/native. Text crosses as UTF-8 bytes, and a failure comes back as a {@link
 * PennonException}. What a function makes is returned as an address, for a {@link Handle} to own.
 */
final class Native {
    static {
        NativeLibrary.load();
        SparkConf conf = SparkEnv.get() == null ? new SparkConf() : SparkEnv.get().conf();
        start(
                conf.getSizeAsBytes("spark.pennon.memory", 0),
                conf.getSizeAsBytes("spark.pennon.cache", 0),
                text(conf.get("spark.pennon.diskCache", null)),
                conf.getSizeAsBytes("spark.pennon.diskCacheSize", 0));
    }

    private Native() {}

    private static native void start(
            long memoryBytes, long cacheBytes, byte[] diskCache, long diskCacheBytes);

    /** Frees what is kept for reuse, and returns how many bytes of buffers are left. */
    static native long trim();

    /** Gives {@link NativeWrites} its functions. */
    static native void bindWrites(Class<?> writes);

    static native long openCatalog(byte[] kind, byte[][] options);

    static native void closeCatalog(long catalog);

    static native void listCatalog(
            Handle catalog, byte[][] levels, boolean ofTables, List<byte[]> names);

    /** Refuses a version that no plan could read. */
    static native long openDataset(
            byte[] uri,
            Handle catalog,
            byte[][] tableId,
            byte[][] storageOptions,
            long version,
            byte[] tag,
            byte[] branch,
            boolean hasAsOf,
            long asOfNanos);

    static native void closeDataset(long dataset);

    /** The version, the manifest's digest and the live rows. */
    static native long[] describeDataset(Handle dataset);

    static native byte[] publicUri(Handle dataset);

    static native byte[] branchOf(Handle dataset);

    static native byte[] storedSchema(Handle dataset);

    static native void checkSchema(Handle dataset, byte[] schema);

    static native long newLiteral(int kind, long number, byte[] bytes);

    static native long newColumn(byte[][] path);

    static native long newCall(byte[] function, long[] arguments);

    static native void closeExpr(long expr);

    /** A filter of 0 and a negative limit stand for none. */
    static native long planScan(
            Handle dataset,
            byte[] schema,
            long filter,
            long limit,
            int batchSize,
            boolean useIndex);

    static native long planNearest(
            Handle dataset,
            byte[] schema,
            byte[] column,
            double[] query,
            int k,
            byte[] metric,
            byte[] prefilter,
            boolean useIndex,
            int nprobes,
            int refineFactor,
            int ef,
            boolean rescore);

    static native long planCount(Handle dataset, long filter, boolean useIndex);

    static native long splitPlan(Handle plan, long count, long bytes, boolean wholeFragments);

    static native int countSplits(Handle plan);

    /** The estimated rows and bytes, followed by the ids of the fragments. */
    static native long[] describeSplit(Handle plan, int split);

    static native long scanId(Handle plan);

    /** Null if it has no filter. */
    static native byte[] filterSql(Handle plan);

    static native byte[] writePlan(Handle plan, boolean includeSecrets);

    static native long readPlan(byte[] json);

    static native void closePlan(long plan);

    static native long openStream(Handle plan, int split, int batchSize, int threads);

    /** Releases the last batch, and returns the address of the next ArrowArray; 0 at the end. */
    static native long nextBatch(Handle stream);

    static native long moveNextColumns(Handle stream, long[] arrays, long[] schemas);

    static native void checkStream(Handle stream);

    static native long exportStream(Handle stream);

    static native void cancelStream(Handle stream);

    static native void readCounters(Handle stream, long[] out);

    static native void closeStream(long stream);

    /** Called from C while this thread waits for a server. */
    private static boolean isInterrupted() {
        TaskContext task = TaskContext.get();
        return Thread.currentThread().isInterrupted() || (task != null && task.isInterrupted());
    }

    static byte[] text(String text) {
        return text == null ? null : text.getBytes(UTF_8);
    }

    static String string(byte[] text) {
        return text == null ? null : new String(text, UTF_8);
    }

    static byte[][] texts(List<String> texts) {
        return texts == null ? null : texts.stream().map(Native::text).toArray(byte[][]::new);
    }

    /** Keys and values in turn. */
    static byte[][] options(Map<String, String> options) {
        return options.entrySet().stream()
                .flatMap(option -> Stream.of(text(option.getKey()), text(option.getValue())))
                .toArray(byte[][]::new);
    }
}
