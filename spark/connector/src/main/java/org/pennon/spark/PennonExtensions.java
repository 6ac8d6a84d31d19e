package org.pennon.spark;

import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.SparkSessionExtensionsProvider;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;

import scala.Function1;
import scala.runtime.BoxedUnit;

/**
 * What the jar adds to each session. Spark finds it among the jar's services, with no setting. Only
 * PySpark 3.5 does not look there, and needs this class in spark.sql.extensions.
 */
public final class PennonExtensions implements SparkSessionExtensionsProvider {
    /** Called by Spark. */
    public PennonExtensions() {}

    @Override
    public BoxedUnit apply(SparkSessionExtensions extensions) {
        Redaction.coverApplication();
        SearchFunction.injectAll(extensions);
        extensions.injectPreCBORule(session -> new MarkFilteredJoinSides());
        extensions.injectPostHocResolutionRule(session -> new DropDeclaredTables());
        if (!SparkInternals.IS_SPARK_3) {
            Function1<SparkSession, Rule<LogicalPlan>> rule = ResolveTableOptions::new;
            // Only the rules for hints run before Spark looks at tables' names.
            SparkInternals.call(extensions, "injectHintResolutionRule", rule);
            // Some names wait for an expression, such as that of TIMESTAMP AS OF.
            extensions.injectResolutionRule(rule);
            extensions.injectCheckRule(session -> TableDefinition::check);
        }
        return BoxedUnit.UNIT;
    }
}
