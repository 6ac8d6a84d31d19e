package org.pennon.spark.comet;

import org.apache.arrow.c.ArrowArrayStream;
import org.apache.comet.CometConf;
import org.apache.comet.rules.CometContribScanMarker;
import org.apache.comet.rules.CometExecRule;
import org.apache.comet.serde.CometOperatorSerde;
import org.apache.comet.serde.OperatorOuterClass.Operator;
import org.apache.comet.serde.operator.CometSink;
import org.apache.comet.shaded.arrow.memory.BufferAllocator;
import org.apache.comet.shaded.arrow.vector.ipc.ArrowReader;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.DynamicPruningExpression;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.comet.CometExec;
import org.apache.spark.sql.comet.CometNativeExec;
import org.apache.spark.sql.comet.CometScanWrapper;
import org.apache.spark.sql.comet.execution.arrow.CometNativeArrowSource;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.execution.InSubqueryExec;
import org.apache.spark.sql.execution.LeafExecNode;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Strategy$;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.pennon.spark.PennonReaderFactory;
import org.pennon.spark.PennonScan;
import org.pennon.spark.SplitStream;

import scala.Function1;
import scala.Function2;
import scala.collection.Iterator;
import scala.collection.immutable.IndexedSeq;
import scala.collection.immutable.Map;
import scala.collection.immutable.Seq;
import scala.jdk.javaapi.CollectionConverters;
import scala.reflect.ClassTag;

import java.util.ArrayList;
import java.util.List;

/**
 * A Pennon scan as a leaf of a Comet plan. A native operator above it takes each split's {@code
 * ArrowArrayStream} and calls it from Rust, so that no batch passes through the JVM. Consumers in
 * the JVM, such as a broadcast, get Comet's vectors over the same buffers.
 *
 * <p>This is not a {@code CometLeafExec}: those are the scans compiled into Comet's own library,
 * and Comet asks them for no stream.
 */
public final class CometPennonScanExec extends CometExec
        implements LeafExecNode, CometNativeArrowSource, CometContribScanMarker {
    private static final long serialVersionUID = 1;

    /** Without its runtime filters. */
    private final BatchScanExec original;

    /** Spark and Comet plan their subqueries only if they find them among a node's own elements. */
    private final Seq<Expression> runtimeFilters;

    private transient List<InputPartition> splits;

    /** Kept, since the original loses its table on the way to an executor. */
    private final String nodeName;

    /** Public, and with the product's elements as its parameters, for {@code makeCopy}. */
    public CometPennonScanExec(BatchScanExec original, Seq<Expression> runtimeFilters) {
        this.original = original;
        this.runtimeFilters = runtimeFilters;
        this.nodeName = renamed(original.nodeName());
    }

    /** Typed so that the verifier need not load this class in order to check a caller. */
    static SparkPlan replacing(BatchScanExec original) {
        Seq<Expression> filters = original.runtimeFilters();
        Seq<Expression> none = CollectionConverters.asScala(List.<Expression>of()).toSeq();
        return new CometPennonScanExec(
                filters.isEmpty() ? original : withFilters(original, none), filters);
    }

    private static BatchScanExec withFilters(BatchScanExec scan, Seq<Expression> filters) {
        BatchScanExec copy =
                scan.copy(
                        scan.output(),
                        scan.scan(),
                        filters,
                        scan.ordering(),
                        scan.table(),
                        scan.spjParams());
        copy.copyTagsFrom(scan);
        return copy;
    }

    private BatchScanExec withFilters() {
        return withFilters(original, runtimeFilters);
    }

    @Override
    public SparkPlan originalPlan() {
        return original;
    }

    /** Stands for this leaf in the native plan, by the generic operator that reads a stream. */
    @Override
    public CometOperatorSerde<SparkPlan> scanHandler() {
        return new CometSink<>() {
            @Override
            public CometNativeExec createExec(Operator nativeScan, SparkPlan leaf) {
                return new CometScanWrapper(nativeScan, withCometsSubqueries(leaf));
            }
        };
    }

    /**
     * Makes the runtime filters share Comet's broadcasts, without which Spark drops them. Comet
     * does this for each node, but not for one inside a wrapper.
     */
    private static SparkPlan withCometsSubqueries(SparkPlan leaf) {
        return new CometExecRule(leaf.session(), false)
                .org$apache$comet$rules$CometExecRule$$convertSubqueryBroadcasts(leaf);
    }

    @Override
    public RDD<ArrowArrayStream> doExecuteAsArrowStream() {
        return streams().map(stream -> ArrowArrayStream.wrap(stream.arrowStreamAddress())).rdd();
    }

    @Override
    public RDD<ColumnarBatch> doExecuteColumnar() {
        int columns = output().size();
        return streams().flatMap(stream -> CometBatches.forTask(stream, columns)).rdd();
    }

    /** One stream in each partition. It is closed, and its work reported, when the task ends. */
    private JavaRDD<SplitStream> streams() {
        JavaSparkContext context = JavaSparkContext.fromSparkContext(sparkContext());
        if (splits == null) {
            splits = planSplits();
        }
        if (splits.isEmpty()) {
            return context.emptyRDD();
        }
        SplitOpener opener =
                new SplitOpener(
                        (PennonReaderFactory) original.readerFactory(),
                        (Integer) CometConf.COMET_BATCH_SIZE().get(conf()),
                        original.metrics());
        return context.parallelize(splits, splits.size()).map(opener);
    }

    /** Waits for the keys of the runtime filters, and hands them over as BatchScanExec would. */
    private List<InputPartition> planSplits() {
        prepare();
        waitForSubqueries();
        List<Predicate> keys = new ArrayList<>();
        for (Expression filter : CollectionConverters.asJava(runtimeFilters)) {
            if (filter instanceof DynamicPruningExpression pruning
                    && pruning.child() instanceof InSubqueryExec in) {
                DataSourceV2Strategy$.MODULE$.translateRuntimeFilterV2(in).foreach(keys::add);
            }
        }
        PennonScan scan = (PennonScan) original.scan();
        scan.filter(keys.toArray(new Predicate[0]));
        return List.of(scan.toBatch().planInputPartitions());
    }

    /**
     * Serves only the inherited forms of the two methods above, which read Arrow Java's vectors.
     */
    @Override
    public <T> RDD<T> mapToReaders(
            Function2<String, Function1<BufferAllocator, ArrowReader>, Iterator<T>> consume,
            ClassTag<T> tag) {
        throw new UnsupportedOperationException("a Pennon scan has no ArrowReader");
    }

    @Override
    public Map<String, SQLMetric> metrics() {
        return original.metrics();
    }

    @Override
    public String nodeName() {
        return nodeName;
    }

    @Override
    public String simpleString(int maxFields) {
        return renamed(withFilters().simpleString(maxFields));
    }

    @Override
    public String verboseStringWithOperatorId() {
        String text = withFilters().verboseStringWithOperatorId();
        return formattedNodeName() + text.substring(text.indexOf('\n', 1));
    }

    private static String renamed(String text) {
        return text.replaceFirst("^BatchScan", "CometPennonScan");
    }

    // The rest is what a Scala case class would derive, and the LeafExecNode trait would mix in.

    @Override
    public SparkPlan doCanonicalize() {
        return replacing((BatchScanExec) withFilters().canonicalized());
    }

    /** {@code BatchScanExec} leaves its output out of its equality. */
    @Override
    public boolean equals(Object other) {
        return other instanceof CometPennonScanExec that
                && original.equals(that.original)
                && runtimeFilters.equals(that.runtimeFilters)
                && output().equals(that.output());
    }

    @Override
    public int hashCode() {
        return original.hashCode();
    }

    @Override
    public boolean canEqual(Object other) {
        return other instanceof CometPennonScanExec;
    }

    @Override
    public int productArity() {
        return 2;
    }

    @Override
    public Object productElement(int index) {
        return List.of(original, runtimeFilters).get(index);
    }

    @Override
    public AttributeSet producedAttributes() {
        return outputSet();
    }

    @Override
    public Seq<SparkPlan> children() {
        return original.children();
    }

    @Override
    public SparkPlan withNewChildrenInternal(IndexedSeq<SparkPlan> none) {
        return this;
    }
}
