package org.pennon.spark;

import static org.pennon.spark.SparkInternals.call;
import static org.pennon.spark.SparkInternals.listOf;

import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;

import scala.Option;

import java.util.stream.Stream;

/** What the active session's temporary views say of a table, in Spark 3.5. */
final class TemporaryViews {
    private TemporaryViews() {}

    /** Whether a view holds this very object, as {@code table()} gave it, with options. */
    static boolean giveOptionsTo(Table table) {
        Object catalog = call(SparkSession.active().sessionState(), "catalog");
        Object globalNames = call(call(catalog, "globalTempViewManager"), "listViewNames", "*");
        Stream<Object> local =
                listOf(call(catalog, "getTempViewNames")).stream()
                        .map(name -> call(catalog, "getTempView", name));
        Stream<Object> global =
                listOf(globalNames).stream().map(name -> call(catalog, "getGlobalTempView", name));
        return Stream.concat(local, global)
                .map(view -> (Option<?>) view)
                .filter(Option::isDefined)
                .anyMatch(
                        view -> ((LogicalPlan) view.get()).exists(node -> hasOptions(node, table)));
    }

    private static boolean hasOptions(LogicalPlan node, Table table) {
        return node instanceof DataSourceV2Relation
                && ((DataSourceV2Relation) node).table() == table
                && ((DataSourceV2Relation) node).catalog().isDefined()
                && !((DataSourceV2Relation) node).options().isEmpty();
    }
}
