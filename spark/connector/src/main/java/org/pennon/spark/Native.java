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
            byte[][] order,
            long offset,
            long limit,
            int batchSize,
            boolean useIndex);

    /** With a text, it is a hybrid search. */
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
            boolean rescore,
            byte[] text,
            byte[] textJson,
            byte[] textColumn);

    static native long planSearch(
            Handle dataset,
            byte[] schema,
            byte[] text,
            byte[] textJson,
            byte[] textColumn,
            int k,
            byte[] prefilter,
            boolean useScalarIndex);

    /** Without a schema, the values keep their stored types. */
    static native long planAggregate(
            Handle dataset, byte[] schema, byte[][] values, long filter, boolean useIndex);

    static native long splitPlan(Handle plan, long count, long bytes, boolean wholeFragments);

    static native int countSplits(Handle plan);

    /** The estimated rows and bytes, followed by the ids of the fragments. */
    static native long[] describeSplit(Handle plan, int split);

    /** Null unless the split searches a segment of an index. */
    static native byte[] segmentOf(Handle plan, int split);

    /** Adds the name, the type and the column of each. */
    static native void listScalarIndexes(Handle plan, List<byte[]> texts);

    static native long scanId(Handle plan);

    /** Null if it has no filter. */
    static native byte[] filterSql(Handle plan);

    static native byte[] writePlan(Handle plan, boolean includeSecrets);

    static native long readPlan(byte[] json);

    static native void closePlan(long plan);

    /** A negative split is the whole plan. As a result, an output has the plan's own schema. */
    static native long openStream(
            Handle plan, int split, int batchSize, int threads, boolean asResult);

    /** All of a stream that was not opened as a result, for {@link #openFinalStep}. */
    static native byte[] writeOutput(Handle stream);

    static native long openFinalStep(Handle plan, byte[][] outputs, int batchSize);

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
