package org.pennon.spark;

import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.internal.config.package$;
import org.apache.spark.sql.catalyst.plans.logical.TableSpec;
import org.apache.spark.sql.internal.SQLConf;

import scala.Tuple2;

import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Spark shows options and settings in plans and in its UI, unless the key or the value matches
 * {@code spark.redaction.regex}. This adds the secrets that its default misses.
 */
final class Redaction {
    private static final String SETTING = "spark.redaction.regex";
    private static final String KEYS =
            "(access|account|master|sas|encryption)_key$|customer_key|identity_header$"
                    + "|(^|\\.)(credential$|headers?\\.)";
    private static final String URL_WITH_PASSWORD_OR_QUERY = "://([^/\\s]*:[^/\\s]*@|[^,\\s]*\\?)";
    private static final Pattern ADDED =
            Pattern.compile("(?i:" + KEYS + "|" + URL_WITH_PASSWORD_OR_QUERY + ")");

    private Redaction() {}

    /** For the UI's page of settings, and for the sessions to come. */
    static void coverApplication() {
        SparkConf conf = SparkEnv.get().conf();
        conf.set(SETTING, extended(conf.get(SETTING, sparksDefault())));
    }

    /** For a session that began without {@link PennonExtensions}. */
    static void coverSession() {
        coverApplication();
        SQLConf conf = SQLConf.get();
        conf.setConfString(SETTING, extended(conf.getConfString(SETTING, sparksDefault())));
    }

    /**
     * The plan of CREATE TABLE ignores the setting, so it must not run with what that would hide.
     */
    static void checkCreateTable(TableSpec table) {
        Pattern hidden = Pattern.compile(sparksDefault());
        List<Object> options = SparkInternals.listOf(table.options());
        options.addAll(SparkInternals.listOf(table.properties()));
        for (Object option : options) {
            Tuple2<?, ?> pair = (Tuple2<?, ?>) option;
            if (matches(ADDED, pair) && !matches(hidden, pair)) {
                throw shown("the option " + pair._1());
            }
        }
        if (table.location()
                .exists(Pattern.compile(URL_WITH_PASSWORD_OR_QUERY).asPredicate()::test)) {
            throw shown("the location's password or query");
        }
    }

    private static boolean matches(Pattern pattern, Tuple2<?, ?> option) {
        return Stream.of(option._1(), option._2())
                .anyMatch(text -> pattern.matcher(String.valueOf(text)).find());
    }

    private static PennonException shown(String secret) {
        return PennonException.invalid(
                "Spark's UI would show "
                        + secret
                        + " in the plan of CREATE TABLE; give it in the environment, in a"
                        + " catalog's settings or in CREATE TEMPORARY VIEW");
    }

    private static String sparksDefault() {
        return package$.MODULE$.SECRET_REDACTION_PATTERN().defaultValueString();
    }

    private static String extended(String pattern) {
        return pattern.contains(ADDED.pattern()) ? pattern : pattern + "|" + ADDED.pattern();
    }
}
