package org.pennon.spark;

import org.apache.spark.sql.connector.metric.CustomMetric;
import org.apache.spark.sql.connector.read.Batch;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.connector.read.Statistics;
import org.apache.spark.sql.connector.read.SupportsReportStatistics;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

import java.util.Arrays;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.IntStream;

/** A read of one pinned version. The driver plans it once, and each task runs one split. */
public final class PennonScan implements Batch, SupportsReportStatistics {
    private final ScanRequest request;

    /** How many COUNT(*) Spark has pushed down; 0 for a scan that returns rows. */
    private final int counts;

    private SplitPlan plan;
    private volatile String plannerNote;

    PennonScan(ScanRequest request, int counts) {
        this.request = request;
        this.counts = counts;
    }

    /** Cutting splits may read indexes, so it waits until they are needed. */
    private synchronized SplitPlan plan() {
        if (plan == null) {
            plan = request.split(request.options.wholeFragments);
        }
        return plan;
    }

    /**
     * This scan for another reader to run; empty if {@link #nativeScanFallbackReason} has a reason.
     * Its splits are whole fragments, so they need not be those of this scan's own tasks.
     */
    public Optional<LanceNativeScanPlan> nativeScanPlan() {
        if (nativeScanFallbackReason().isPresent()) {
            return Optional.empty();
        }
        return Optional.of(new LanceNativeScanPlan(request, request.split(true)));
    }

    /** Why no descriptor can stand for this scan, if none can. */
    public Optional<LanceNativeScanFallbackReason> nativeScanFallbackReason() {
        if (counts > 0) {
            return Optional.of(LanceNativeScanFallbackReason.PUSHED_AGGREGATION);
        }
        return Optional.ofNullable(request.options.search)
                .map(search -> LanceNativeScanFallbackReason.NEAREST_SEARCH);
    }

    /** Where the table is, without secrets. On a branch it is not the branch's own location. */
    public String location() {
        return request.columns.snapshot.uri;
    }

    /** Null on the main branch. */
    public String branch() {
        return request.columns.snapshot.branch;
    }

    /** Adds a remark to the explain output, such as why an accelerator has declined the scan. */
    public void setPlannerNote(String note) {
        plannerNote = note;
    }

    @Override
    public StructType readSchema() {
        StructType schema = request.read;
        for (int i = 0; i < counts; i++) {
            schema = schema.add("count_" + i, DataTypes.LongType, false);
        }
        return schema;
    }

    @Override
    public String description() {
        return "PennonScan "
                + request.describe()
                + (counts > 0 ? ", PushedAggregates: [COUNT(*)]" : "")
                + (", ReadSchema: " + request.read.catalogString())
                + (plannerNote == null ? "" : ", " + plannerNote);
    }

    @Override
    public Statistics estimateStatistics() {
        long scanned = counts > 0 ? 1 : plan().estimatedRows();
        long rows =
                request.limit == ScanRequest.NO_LIMIT ? scanned : Math.min(scanned, request.limit);
        // Spark broadcasts by this size, and stored bytes alone understate what compresses well.
        double storedWidth =
                counts > 0 ? 0 : (double) plan().estimatedBytes() / Math.max(scanned, 1);
        long bytes = (long) (rows * Math.max(storedWidth, Math.max(readSchema().defaultSize(), 1)));
        return new Statistics() {
            @Override
            public OptionalLong sizeInBytes() {
                return OptionalLong.of(bytes);
            }

            @Override
            public OptionalLong numRows() {
                return OptionalLong.of(rows);
            }
        };
    }

    @Override
    public CustomMetric[] supportedCustomMetrics() {
        return ScanMetric.all();
    }

    @Override
    public ColumnarSupportMode columnarSupportMode() {
        return counts > 0 ? ColumnarSupportMode.UNSUPPORTED : ColumnarSupportMode.SUPPORTED;
    }

    @Override
    public Batch toBatch() {
        return this;
    }

    @Override
    public InputPartition[] planInputPartitions() {
        if (counts > 0 && request.predicates.isEmpty()) {
            return CountReaderFactory.answer(request.columns.snapshot.rows);
        }
        if (counts > 0 && plan().splitCount() == 0) {
            return CountReaderFactory.answer(0); // the sum of no counts would be null
        }
        return IntStream.range(0, plan().splitCount())
                .mapToObj(SplitPartition::new)
                .toArray(InputPartition[]::new);
    }

    @Override
    public PartitionReaderFactory createReaderFactory() {
        PennonReaderFactory splits = new PennonReaderFactory(request, plan());
        return counts > 0 ? new CountReaderFactory(splits, counts) : splits;
    }

    /** Spark reuses an exchange, a subquery or a cached result if the scans below are equal. */
    @Override
    public boolean equals(Object other) {
        if (!(other instanceof PennonScan)) {
            return false;
        }
        PennonScan that = (PennonScan) other;
        return this == that
                || (readSchema().equals(that.readSchema())
                        && counts == that.counts
                        && Arrays.equals(plan().forTasks(), that.plan().forTasks()));
    }

    @Override
    public int hashCode() {
        return request.columns.snapshot.uri.hashCode() * 31 + readSchema().hashCode();
    }
}
