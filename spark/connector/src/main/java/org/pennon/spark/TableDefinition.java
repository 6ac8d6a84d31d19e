package org.pennon.spark;

import org.apache.spark.sql.catalyst.analysis.ResolvedIdentifier;
import org.apache.spark.sql.catalyst.plans.logical.CreateTable;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.ReplaceTable;
import org.apache.spark.sql.catalyst.plans.logical.TableSpec;
import org.apache.spark.sql.catalyst.plans.logical.V2CreateTableAsSelectPlan;
import org.apache.spark.sql.catalyst.plans.logical.V2CreateTablePlan;
import org.apache.spark.sql.connector.catalog.CatalogPlugin;
import org.apache.spark.sql.execution.datasources.DataSource;
import org.apache.spark.sql.internal.SQLConf;

import scala.runtime.BoxedUnit;

/** Checks a CREATE TABLE or a REPLACE TABLE of one of our tables, before Spark shows or runs it. */
final class TableDefinition {
    private TableDefinition() {}

    static BoxedUnit check(LogicalPlan plan) {
        if (plan instanceof CreateTable
                || plan instanceof ReplaceTable
                || plan instanceof V2CreateTableAsSelectPlan) {
            LogicalPlan name = ((V2CreateTablePlan) plan).name();
            Object spec = SparkInternals.call(plan, "tableSpec"); // they share no such method
            if (name instanceof ResolvedIdentifier && spec instanceof TableSpec) {
                check(plan, ((ResolvedIdentifier) name).catalog(), (TableSpec) spec);
            }
        }
        return BoxedUnit.UNIT;
    }

    private static void check(LogicalPlan plan, CatalogPlugin catalog, TableSpec table) {
        boolean isInSparks = catalog.name().equals("spark_catalog");
        if (catalog instanceof PennonCatalog) {
            Redaction.checkCreateTable(table);
        } else if (isInSparks && isInOurFormat(table)) {
            // That catalog only names a location, so Spark would append to whatever lies there.
            if (!(plan instanceof CreateTable)) {
                throw PennonException.unsupported(
                        "option",
                        "Spark's own catalog cannot create or replace a Lance table; use save(),"
                                + " or a catalog of the class org.pennon.spark.PennonCatalog");
            }
            Redaction.checkCreateTable(table);
        }
    }

    /** The name lance may be lance-spark's. */
    private static boolean isInOurFormat(TableSpec table) {
        String provider = table.provider().isDefined() ? table.provider().get() : "";
        return provider.matches("(?i)pennon|lance")
                && PennonDataSource.class.isAssignableFrom(
                        DataSource.lookupDataSource(provider, SQLConf.get()));
    }
}
