package org.pennon.spark;

import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.EqualNullSafe;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.IsNull;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.Join;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Offset;
import org.apache.spark.sql.catalyst.plans.logical.Subquery;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.apache.spark.sql.execution.dynamicpruning.PartitionPruning$;

import scala.runtime.BoxedUnit;

import java.util.concurrent.atomic.LongAccumulator;

/**
 * Lets a filtered table of ours give a runtime filter to the other side of a join.
 *
 * <p>Spark makes one only from a side that has a selective Filter, and looks for that after
 * pushdown, when a scan has taken the whole condition away. So such a condition gets a comparison
 * added that is always true, and that no scan takes. Leaving Spark the real one would have its
 * columns read for nothing, and one of constants would be folded in only one of the side's copies,
 * which could then not share a broadcast.
 */
final class MarkFilteredJoinSides extends Rule<LogicalPlan> {
    @Override
    public LogicalPlan apply(LogicalPlan plan) {
        LogicalPlan node = plan.mapChildren(this::apply);
        if (node instanceof Subquery) {
            return node.mapChildren(query -> mark(query, node)); // it may become a side later
        }
        if (!(node instanceof Join)) {
            return node;
        }
        // Spark filters one side at most, and would choose the left even if that is the smaller.
        long fewer = Math.min(mostRows(((Join) node).left()), mostRows(((Join) node).right()));
        return node.mapChildren(
                side -> fewer > 0 && mostRows(side) > fewer ? side : mark(side, node));
    }

    private static LogicalPlan mark(LogicalPlan node, LogicalPlan parent) {
        if (node.maxRows().isDefined() || node instanceof Offset) {
            return node; // a Filter would keep this limit or aggregate from being pushed
        }
        if (!(node instanceof Filter) || tableOf(((Filter) node).child()) == null) {
            return node.mapChildren(child -> mark(child, node));
        }
        Expression condition = ((Filter) node).condition();
        if (!PartitionPruning$.MODULE$.isLikelySelective(condition)
                || condition.exists(MarkFilteredJoinSides::isMark)) {
            return node;
        }
        Expression test = new IsNull(columnFor(node, parent));
        return new Filter(
                new And(condition, new EqualNullSafe(test, test)), ((Filter) node).child());
    }

    /** Spark itself would have simplified this. */
    private static boolean isMark(Expression node) {
        return node instanceof EqualNullSafe
                && ((EqualNullSafe) node).left().equals(((EqualNullSafe) node).right());
    }

    /** One that is read anyway, if there is one. */
    private static Attribute columnFor(LogicalPlan filter, LogicalPlan parent) {
        AttributeSet passedOn = parent.references().intersect(filter.outputSet());
        AttributeSet wanted = passedOn.isEmpty() ? filter.outputSet() : passedOn;
        return SparkInternals.listOf(SparkInternals.call(filter, "output")).stream()
                .map(Attribute.class::cast)
                .filter(wanted::contains)
                .findFirst()
                .orElseThrow();
    }

    /** Of our tables below the node; 0 without any. */
    private static long mostRows(LogicalPlan side) {
        LongAccumulator most = new LongAccumulator(Math::max, 0);
        side.foreach(
                node -> {
                    most.accumulate(tableOf(node) == null ? 0 : tableOf(node).rows());
                    return BoxedUnit.UNIT;
                });
        return most.get();
    }

    /** Null unless the node reads one of ours. */
    private static PennonTable tableOf(LogicalPlan node) {
        Object table =
                node instanceof DataSourceV2Relation ? ((DataSourceV2Relation) node).table() : null;
        return table instanceof PennonTable ? (PennonTable) table : null;
    }
}
