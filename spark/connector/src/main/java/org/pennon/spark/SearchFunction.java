package org.pennon.spark;

import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.FunctionIdentifier;
import org.apache.spark.sql.catalyst.expressions.ExpressionInfo;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;

import scala.Function1;
import scala.Tuple3;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The table functions of SQL. Arguments that are not the search's are options of the read. */
enum SearchFunction {
    NEAREST(Search.Kind.NEAREST, "source", "vector_column", "query", "k"),
    TEXT(Search.Kind.TEXT, "source", "text", "k"),
    HYBRID(Search.Kind.HYBRID, "source", "vector_column", "query", "text", "k");

    private static final String DEFAULT_K = "10";
    private static final List<String> SETTINGS =
            List.of(
                    "vector_column",
                    "query",
                    "text",
                    "text_json",
                    "text_column",
                    "k",
                    "prefilter",
                    "metric",
                    "use_index",
                    "nprobes",
                    "refine_factor",
                    "ef",
                    "rescore");

    private final Search.Kind kind;
    private final String sqlName;

    /** Those that need no name. */
    private final List<String> parameters;

    SearchFunction(Search.Kind kind, String... parameters) {
        this.kind = kind;
        this.sqlName = "pennon_" + kind.word;
        this.parameters = List.of(parameters);
    }

    static void injectAll(SparkSessionExtensions extensions) {
        for (SearchFunction function : values()) {
            // The arguments come in a Seq, which is another class in each Scala.
            Function1<Object, LogicalPlan> builder = function::resolve;
            FunctionIdentifier name = new FunctionIdentifier(function.sqlName);
            SparkInternals.call(
                    extensions,
                    "injectTableFunction",
                    new Tuple3<>(name, function.describe(), builder));
        }
    }

    /** For DESCRIBE FUNCTION. */
    private ExpressionInfo describe() {
        String usage =
                "_FUNC_("
                        + String.join(", ", parameters)
                        + ", name => value, ...) - The k best rows of a Lance table.";
        return new ExpressionInfo(
                SearchFunction.class.getName(), null, sqlName, usage, "", "", "", "", "", "", "");
    }

    private LogicalPlan resolve(Object arguments) {
        SparkSession spark = SparkSession.active();
        Map<String, String> options =
                new FunctionArguments(spark, sqlName)
                        .evaluate(parameters, SparkInternals.listOf(arguments));
        String source = options.remove("source");
        if (source == null) {
            throw PennonException.invalid(
                    sqlName + " needs a table's name or location as its first argument");
        }
        options.putIfAbsent("k", DEFAULT_K);
        Map<String, String> settings = new HashMap<>(options);
        settings.keySet().retainAll(SETTINGS);
        options.keySet().removeAll(SETTINGS);
        findCatalog(spark, source, options);
        return new Search(kind, settings).run(spark, source, options).queryExecution().analyzed();
    }

    /** What does not look like a location is a name, in its own catalog or in the current one. */
    private static void findCatalog(
            SparkSession spark, String source, Map<String, String> options) {
        if (source.contains("/")
                || source.endsWith(".lance")
                || new Options(options).take("catalog", "lance.catalog") != null) {
            return;
        }
        String[] levels = source.replace("`", "").split("\\.");
        if (levels.length > 1 && isOurs(spark, levels[0])) {
            options.put("catalog", levels[0]);
        } else if (isOurs(spark, spark.catalog().currentCatalog())) {
            options.put("catalog", spark.catalog().currentCatalog());
            if (levels.length == 1 && !spark.catalog().currentDatabase().isEmpty()) {
                options.putIfAbsent("namespace", spark.catalog().currentDatabase());
            }
        }
    }

    private static boolean isOurs(SparkSession spark, String catalog) {
        return spark.sessionState().conf().contains("spark.sql.catalog." + catalog + ".impl");
    }
}
