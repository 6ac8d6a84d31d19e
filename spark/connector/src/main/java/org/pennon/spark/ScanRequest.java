package org.pennon.spark;

import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.StructType;

/** What a scan reads, as the engine has accepted it, and how that is cut into tasks. */
final class ScanRequest {
    final Columns columns;
    final ReadOptions options;
    final PushedWork work;
    final boolean roundsTimes;

    /** Of the plan's result. */
    final StructType read;

    private final Handle plan;

    /** Throws the engine's refusal. With aggregates, the wanted columns do not matter. */
    ScanRequest(
            Columns columns,
            ReadOptions options,
            PushedWork work,
            StructType wanted,
            boolean roundsTimes) {
        this.columns = columns;
        this.options = options;
        this.work = work;
        this.roundsTimes = roundsTimes;
        this.read = work.aggregates == null ? wanted : work.aggregates.row;
        byte[] schema =
                work.aggregates == null
                        ? columns.declare(wanted, roundsTimes)
                        : work.aggregates.declare();
        this.plan =
                options.search != null
                        ? options.search.plan(columns.snapshot, schema, options.usesScalarIndex)
                        : columns.snapshot.plan(work, schema, options);
    }

    ScanRequest with(PushedWork other) {
        return new ScanRequest(columns, options, other, read, roundsTimes);
    }

    /**
     * Unless the options say otherwise, splits are sized by the settings that Spark has for files:
     * none larger than maxPartitionBytes, and enough to fill the cores if each is worth a task.
     */
    SplitPlan split(boolean wholeFragments) {
        if (options.splits > 0 || options.splitBytes > 0) {
            return new SplitPlan(plan, options.splits, options.splitBytes, wholeFragments);
        }
        SQLConf conf = SQLConf.get();
        SplitPlan large = new SplitPlan(plan, 0, conf.filesMaxPartitionBytes(), wholeFragments);
        long work = Math.max(large.estimatedBytes(), large.estimatedRows());
        long count = Math.min(cores(conf), work / Math.max(conf.filesOpenCostInBytes(), 1));
        return count > large.splitCount() ? new SplitPlan(plan, count, 0, wholeFragments) : large;
    }

    private static int cores(SQLConf conf) {
        String setting = conf.getConfString("spark.sql.files.minPartitionNum", null);
        return setting != null
                ? Integer.parseInt(setting.trim())
                : SparkSession.active().sparkContext().defaultParallelism();
    }

    String describe() {
        Snapshot snapshot = columns.snapshot;
        StringBuilder text = new StringBuilder("Version: ").append(snapshot.version);
        if (snapshot.branch != null) {
            text.append(", Branch: ").append(snapshot.branch);
        }
        if (options.search != null) {
            text.append(", ").append(options.search);
        }
        return text.append(", ").append(work).toString();
    }
}
