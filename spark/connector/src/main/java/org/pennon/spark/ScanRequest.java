package org.pennon.spark;

import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.StructType;

import java.util.List;
import java.util.stream.Collectors;

/** What a scan reads, as the engine has accepted it, and how that is cut into tasks. */
final class ScanRequest {
    static final int NO_LIMIT = -1;

    final Columns columns;
    final ReadOptions options;
    final StructType read;
    final List<Predicate> predicates;
    final int limit;
    private final Handle plan;

    /** The plan reads those columns, or counts; its filter is the predicates' translation. */
    ScanRequest(
            Columns columns,
            ReadOptions options,
            StructType read,
            List<Predicate> predicates,
            int limit,
            Handle plan) {
        this.columns = columns;
        this.options = options;
        this.read = read;
        this.predicates = List.copyOf(predicates);
        this.limit = limit;
        this.plan = plan;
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
            text.append(", Nearest: ").append(options.search);
        }
        text.append(
                predicates.stream()
                        .map(Predicate::describe)
                        .collect(Collectors.joining(", ", ", PushedFilters: [", "]")));
        if (limit != NO_LIMIT) {
            text.append(", PushedLimit: ").append(limit);
        }
        return text.toString();
    }
}
