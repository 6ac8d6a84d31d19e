package org.pennon.spark;

import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.metric.CustomMetric;
import org.apache.spark.sql.connector.read.Batch;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.connector.read.Statistics;
import org.apache.spark.sql.connector.read.SupportsReportStatistics;
import org.apache.spark.sql.connector.read.SupportsRuntimeV2Filtering;
import org.apache.spark.sql.types.StructType;

import java.util.Arrays;
import java.util.Optional;
import java.util.OptionalLong;

/** A read of one pinned version. The driver plans it once, and each task runs one split. */
public final class PennonScan
        implements Batch, SupportsReportStatistics, SupportsRuntimeV2Filtering {
    private final ScanRequest request;
    private final PushedWork work;

    /**
     * The work with its runtime filters, from filter() until the toBatch() that follows it. Other
     * nodes of a plan may share this scan, and must not get them.
     */
    private final ThreadLocal<PushedWork> filtered;

    private SplitPlan plan;
    private volatile String plannerNote;

    PennonScan(ScanRequest request) {
        this.request = request;
        this.work = request.work;
        this.filtered = ThreadLocal.withInitial(() -> request.work);
    }

    /** Cutting splits may read indexes, so it waits until they are needed. */
    private synchronized SplitPlan plan() {
        if (plan == null) {
            plan = request.split(request.options.wholeFragments);
        }
        return plan;
    }

    /** For a reader that knows only version 1 of the descriptor, which is that of plain scans. */
    public Optional<LanceNativeScanPlan> nativeScanPlan() {
        return nativeScanPlan(LanceNativeScanPlan.OF_SCANS);
    }

    /**
     * This scan for another reader to run, which knows the descriptor up to this version; empty if
     * {@link #nativeScanFallbackReason} has a reason. Its splits are whole fragments, so they need
     * not be those of this scan's own tasks.
     */
    public Optional<LanceNativeScanPlan> nativeScanPlan(int knownVersion) {
        if (nativeScanFallbackReason(knownVersion).isPresent()) {
            return Optional.empty();
        }
        return Optional.of(new LanceNativeScanPlan(request, request.split(true)));
    }

    /** Why no descriptor of version 1 can stand for this scan, if none can. */
    public Optional<LanceNativeScanFallbackReason> nativeScanFallbackReason() {
        return nativeScanFallbackReason(LanceNativeScanPlan.OF_SCANS);
    }

    /** Why none up to this version can. */
    public Optional<LanceNativeScanFallbackReason> nativeScanFallbackReason(int knownVersion) {
        if (knownVersion < LanceNativeScanPlan.OF_SCANS) {
            throw PennonException.invalid(
                    "the descriptor's versions start at 1, not " + knownVersion);
        }
        return LanceNativeScanFallbackReason.of(request)
                .filter(reason -> knownVersion < LanceNativeScanPlan.OF_ALL_KINDS);
    }

    /** Whether a COUNT(*) is pushed. The reader factory is then no {@link PennonReaderFactory}. */
    public boolean countsRows() {
        return work.aggregates != null && work.aggregates.countsRows();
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
        return work.aggregates == null ? request.read : work.aggregates.output;
    }

    @Override
    public String description() {
        return "PennonScan "
                + request.describe()
                + (", ReadSchema: " + request.read.catalogString())
                + (plannerNote == null ? "" : ", " + plannerNote);
    }

    @Override
    public Statistics estimateStatistics() {
        boolean isOneRow = work.aggregates != null;
        long scanned = isOneRow ? 1 : plan().estimatedRows();
        long limit = request.options.search == null ? work.limit : request.options.search.k();
        long rows = limit == PushedWork.NO_LIMIT ? scanned : Math.min(scanned, limit);
        // Spark broadcasts by this size, and stored bytes alone understate what compresses well.
        double storedWidth = isOneRow ? 0 : (double) plan().estimatedBytes() / Math.max(scanned, 1);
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
        return ColumnarSupportMode.SUPPORTED;
    }

    @Override
    public NamedReference[] filterAttributes() {
        return RuntimeFilters.columnsOf(request);
    }

    @Override
    public void filter(Predicate[] predicates) {
        for (Predicate predicate : predicates) {
            filtered.set(RuntimeFilters.add(request, filtered.get(), predicate));
        }
    }

    @Override
    public Batch toBatch() {
        PushedWork all = filtered.get();
        filtered.remove();
        if (all == work) {
            return this;
        }
        return new Batch() {
            @Override
            public InputPartition[] planInputPartitions() {
                return SplitPartition.carrying(
                        request.with(all).split(request.options.wholeFragments));
            }

            @Override
            public PartitionReaderFactory createReaderFactory() {
                return PennonScan.this.createReaderFactory();
            }
        };
    }

    @Override
    public InputPartition[] planInputPartitions() {
        if (countsRows() && request.read.size() == 1 && work.predicates.isEmpty()) {
            return CountReaderFactory.answer(request.columns.snapshot.rows);
        }
        // Without a row to sum, a count would be null.
        boolean needsRow = work.aggregates != null && plan().splitCount() == 0;
        return needsRow || isHybrid() ? SplitPartition.whole() : SplitPartition.allOf(plan());
    }

    /** Spark asks for it when it runs the scan, and not to plan or explain it. */
    @Override
    public PartitionReaderFactory createReaderFactory() {
        boolean gathers = isHybrid() && plan().splitCount() > 1;
        PennonReaderFactory splits = new PennonReaderFactory(request, plan(), gathers);
        return countsRows() ? new CountReaderFactory(splits, work.aggregates) : splits;
    }

    /**
     * Its final step is no order and limit that Spark could do, so one task has the engine do it.
     */
    private boolean isHybrid() {
        return request.options.search != null && request.options.search.kind == Search.Kind.HYBRID;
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
                        && Arrays.equals(plan().forTasks(), that.plan().forTasks()));
    }

    @Override
    public int hashCode() {
        return request.columns.snapshot.uri.hashCode() * 31 + readSchema().hashCode();
    }
}
