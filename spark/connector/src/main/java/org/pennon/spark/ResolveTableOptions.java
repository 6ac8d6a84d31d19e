package org.pennon.spark;

import static org.pennon.spark.SparkInternals.call;
import static org.pennon.spark.SparkInternals.listOf;

import org.apache.spark.JobArtifactSet;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.AnalysisContext;
import org.apache.spark.sql.catalyst.analysis.AsOfVersion;
import org.apache.spark.sql.catalyst.analysis.RelationTimeTravel;
import org.apache.spark.sql.catalyst.analysis.UnresolvedRelation;
import org.apache.spark.sql.catalyst.plans.logical.InsertIntoStatement;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation$;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

import scala.Option;
import scala.PartialFunction;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Gives each mention of a table in a query its own options, as in {@code t JOIN t WITH (version =
 * 1)}.
 *
 * <p>Spark's analyzer keeps the relation that it made for a name, options included, and uses it for
 * every later mention. So a mention with options is resolved here first: Spark finds the table by
 * the bare name, which is all that it then keeps, and the mention becomes time travel to what its
 * options select. VERSION AS OF could not say as much: it has no branch, takes the tag '1' for a
 * version, and is refused for the tables of CREATE TABLE.
 */
final class ResolveTableOptions extends Rule<LogicalPlan> {
    /** Spark itself tells mentions apart by these, and then need not open the latest version. */
    private static final List<String> TIME_TRAVEL_OPTIONS = List.of("versionAsOf", "timestampAsOf");

    private final SparkSession session;

    ResolveTableOptions(SparkSession session) {
        this.session = session;
    }

    /** Without this rule, the connector is not even told of the options that Spark has dropped. */
    static void checkOptionsReach(String table) {
        String cause = null;
        if (SparkInternals.IS_SPARK_3) {
            // Its SQL has no options and its DataFrames are resolved one by one, but for a
            // client's.
            if (JobArtifactSet.getCurrentJobArtifactState().isDefined()) {
                cause = "Spark Connect does so in Spark 3.5. Use Spark 4";
            }
        } else if (!isIn(SparkSession.active())) {
            cause =
                    "this session began without pennon-spark.jar, which prevents that. Start it"
                            + " with the jar in spark.jars";
        }
        if (cause != null) {
            throw PennonException.unsupported(
                    "option",
                    String.format(
                            "cannot read %s by its name: Spark may give it the pin of another"
                                    + " mention in the query, and %s, or read the table with load()",
                            table, cause));
        }
    }

    private static boolean isIn(SparkSession session) {
        return listOf(call(session.sessionState().analyzer(), "extendedResolutionRules")).stream()
                .anyMatch(ResolveTableOptions.class::isInstance);
    }

    @Override
    public LogicalPlan apply(LogicalPlan plan) {
        PartialFunction<LogicalPlan, LogicalPlan> each =
                new AbstractPartialFunction<>() {
                    @Override
                    public boolean isDefinedAt(LogicalPlan node) {
                        return nameIn(node) != null && isReadWithOptions(nameIn(node));
                    }

                    @Override
                    public LogicalPlan apply(LogicalPlan mention) {
                        return resolve(mention);
                    }
                };
        plan.foreach(this::checkInsert);
        return plan.resolveOperatorsUp(each);
    }

    /** Spark would drop the options, and so write to the main line in place of a branch. */
    private BoxedUnit checkInsert(LogicalPlan node) {
        UnresolvedRelation name =
                node instanceof InsertIntoStatement
                        ? nameIn(((InsertIntoStatement) node).table())
                        : null;
        if (name != null
                && !Set.of(UnresolvedRelation.REQUIRED_WRITE_PRIVILEGES())
                        .containsAll(name.options().asCaseSensitiveMap().keySet())
                && isViewOfOurs(name)) {
            throw PennonException.invalid(
                    name.tableName()
                            + " is a view, and Spark passes no option of INSERT through a view; use"
                            + " save(), or a table in a catalog");
        }
        return BoxedUnit.UNIT;
    }

    private boolean isViewOfOurs(UnresolvedRelation name) {
        Object views = call(session.sessionState(), "catalog");
        Option<?> view =
                (Option<?>) call(views, "getRawLocalOrGlobalTempView", name.productElement(0));
        return view.isDefined()
                && readsOurs((LogicalPlan) call(views, "getTempViewRelation", view.get()));
    }

    /** Null unless the node mentions a table or a view. */
    private static UnresolvedRelation nameIn(LogicalPlan node) {
        LogicalPlan name =
                node instanceof RelationTimeTravel ? ((RelationTimeTravel) node).relation() : node;
        return name instanceof UnresolvedRelation ? (UnresolvedRelation) name : null;
    }

    private static boolean isReadWithOptions(UnresolvedRelation name) {
        return !name.options().isEmpty()
                && !name.isStreaming()
                && !name.options().containsKey(UnresolvedRelation.REQUIRED_WRITE_PRIVILEGES());
    }

    /** A name that is not one of our tables is left to Spark, as if it had not been looked up. */
    private LogicalPlan resolve(LogicalPlan mention) {
        UnresolvedRelation name = nameIn(mention);
        List<Object> known = listOf(relationCache().keysIterator());
        Rule<LogicalPlan> sparks = session.sessionState().analyzer().ResolveRelations();
        LogicalPlan found =
                StandIn.allowedFor(
                        name.options().asCaseSensitiveMap(), () -> sparks.apply(bare(mention)));
        if (found instanceof SubqueryAlias && isOurs(((SubqueryAlias) found).child())) {
            SubqueryAlias alias = (SubqueryAlias) found;
            DataSourceV2Relation relation = (DataSourceV2Relation) alias.child();
            if (((PennonTable) relation.table()).isStandIn()) {
                forgetAllBut(known);
            }
            return new SubqueryAlias(alias.identifier(), withOptions(relation, name.options()));
        }
        if (readsOurs(found) && !new ReadOptions(name.options()).pin.equals(Pin.NONE)) {
            throw PennonException.invalid(
                    name.tableName()
                            + " is a view, and Spark passes no pin through a view; pin the table in"
                            + " the view's definition");
        }
        forgetAllBut(known);
        return mention;
    }

    private static void forgetAllBut(List<Object> known) {
        listOf(relationCache().keysIterator()).stream()
                .filter(key -> !known.contains(key))
                .forEach(key -> relationCache().remove(key));
    }

    private static LogicalPlan bare(LogicalPlan mention) {
        UnresolvedRelation name = nameIn(mention);
        Map<String, String> kept = new HashMap<>();
        TIME_TRAVEL_OPTIONS.forEach(key -> kept.compute(key, (k, none) -> name.options().get(k)));
        Object[] parts = {name.productElement(0), new CaseInsensitiveStringMap(kept), false};
        LogicalPlan bareName = name.makeCopy(parts);
        if (mention == name) {
            return bareName;
        }
        RelationTimeTravel travel = (RelationTimeTravel) mention;
        return travel.copy(bareName, travel.timestamp(), travel.version());
    }

    private static boolean isOurs(LogicalPlan plan) {
        return plan instanceof DataSourceV2Relation
                && ((DataSourceV2Relation) plan).table() instanceof PennonTable;
    }

    private static boolean readsOurs(LogicalPlan view) {
        return view.exists(ResolveTableOptions::isOurs)
                || listOf(call(view, "subqueriesAll")).stream()
                        .anyMatch(
                                query -> ((LogicalPlan) query).exists(ResolveTableOptions::isOurs));
    }

    /** As time travel, which Spark neither looks up again by its name nor takes for the latest. */
    private static LogicalPlan withOptions(
            DataSourceV2Relation relation, CaseInsensitiveStringMap options) {
        PennonTable table =
                ((PennonTable) relation.table())
                        .with(options.asCaseSensitiveMap(), snapshotsOfQuery());
        Option<AsOfVersion> travel =
                Option.apply(new AsOfVersion(Long.toString(table.snapshotVersion())));
        Object[] parts = {table, relation.catalog(), relation.identifier(), options, travel};
        return (LogicalPlan) call(DataSourceV2Relation$.MODULE$, "create", parts);
    }

    /** Kept beside Spark's own entries, so that a tag is resolved once in a query and its views. */
    @SuppressWarnings("unchecked")
    private static Map<Object, Snapshot> snapshotsOfQuery() {
        return (Map<Object, Snapshot>)
                relationCache().getOrElseUpdate(Snapshot.class, HashMap::new);
    }

    @SuppressWarnings("unchecked")
    private static scala.collection.mutable.Map<Object, Object> relationCache() {
        return (scala.collection.mutable.Map<Object, Object>)
                (Object) AnalysisContext.get().relationCache();
    }
}
