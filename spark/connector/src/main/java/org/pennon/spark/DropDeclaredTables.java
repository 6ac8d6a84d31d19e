package org.pennon.spark;

import static org.pennon.spark.SparkInternals.call;

import org.apache.spark.sql.catalyst.analysis.ResolvedIdentifier;
import org.apache.spark.sql.catalyst.plans.logical.DropTable;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;

/**
 * Lets DROP TABLE remove the name that a failed first write leaves declared.
 *
 * <p>Spark asks a catalog the same question before it drops a table and before it creates one, and
 * such a name has to stay free for the next attempt. Nor can the failed write drop it, since
 * another may be writing the same table's first files.
 */
final class DropDeclaredTables extends Rule<LogicalPlan> {
    @Override
    public LogicalPlan apply(LogicalPlan plan) {
        return plan instanceof DropTable ? plan.mapChildren(DropDeclaredTables::widen) : plan;
    }

    private static LogicalPlan widen(LogicalPlan node) {
        if (!(node instanceof ResolvedIdentifier)) {
            return node;
        }
        ResolvedIdentifier name = (ResolvedIdentifier) node;
        if (!(name.catalog() instanceof PennonCatalog)) {
            return node;
        }
        PennonCatalog catalog = ((PennonCatalog) name.catalog()).withDeclaredTables();
        return (LogicalPlan) call(name, "copy", catalog, name.identifier(), call(name, "output"));
    }
}
