package org.pennon.spark.comet;

import org.apache.comet.CometSparkSessionExtensions;
import org.apache.comet.DataTypeSupport;
import org.apache.comet.rules.CometScanContrib;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.StructField;
import org.pennon.spark.LanceNativeScanFallbackReason;
import org.pennon.spark.PennonScan;

import scala.Option;
import scala.collection.mutable.ListBuffer;

import java.util.Optional;

/**
 * Claims Pennon's scans when Comet, which finds this class through {@link java.util.ServiceLoader},
 * offers them.
 *
 * <p>What the other classes here build on is internal to Comet and to Spark, and may change in any
 * release. None of them is loaded until the versions have been checked.
 */
public final class PennonScanContrib implements CometScanContrib {
    private static final String SWITCH = "spark.comet.scan.lanceNative.enabled";
    private static final String EXEC_SWITCH = "spark.comet.exec.enabled";
    private static final String COMET_VERSION = "1.2.0";
    private static final String SPARK_SERIES = "4.1";

    @Override
    public Option<SparkPlan> tryTransformV2(BatchScanExec node) {
        if (!(node.scan() instanceof PennonScan scan)) {
            return Option.empty();
        }
        Optional<String> reason =
                switchedOff(node.conf())
                        .or(PennonScanContrib::unknownVersion)
                        .or(() -> unsupportedScan(scan))
                        .or(() -> unsupportedColumn(scan));
        if (reason.isEmpty()) {
            return Option.apply(CometPennonScanExec.replacing(node));
        }
        // Comet shows its own record of reasons only to those who configure its explain provider.
        scan.setPlannerNote("Not in Comet: " + reason.get());
        return Option.apply(CometSparkSessionExtensions.withFallbackReason(node, reason.get()));
    }

    private static Optional<String> switchedOff(SQLConf conf) {
        return unless(isTrue(conf, SWITCH, false), SWITCH + " is not true")
                .or(() -> unless(isTrue(conf, EXEC_SWITCH, true), EXEC_SWITCH + " is not true"));
    }

    private static boolean isTrue(SQLConf conf, String key, boolean byDefault) {
        return Boolean.parseBoolean(conf.getConfString(key, String.valueOf(byDefault)).trim());
    }

    private static Optional<String> unknownVersion() {
        String comet = org.apache.comet.package$.MODULE$.COMET_VERSION();
        String spark = org.apache.spark.package$.MODULE$.SPARK_VERSION();
        return unless(
                comet.equals(COMET_VERSION) && spark.startsWith(SPARK_SERIES + "."),
                "pennon-spark-comet is for Comet %s on Spark %s, and this is Comet %s on Spark %s"
                        .formatted(COMET_VERSION, SPARK_SERIES, comet, spark));
    }

    /** The rows of a COUNT(*) are made in the JVM. All other scans are the engine's streams. */
    private static Optional<String> unsupportedScan(PennonScan scan) {
        return unless(
                !scan.countsRows(),
                LanceNativeScanFallbackReason.PUSHED_AGGREGATION.getCode()
                        + ": the scan returns the result of a pushed COUNT(*), not rows");
    }

    /** By the rule that Comet applies to its own scans. */
    private static Optional<String> unsupportedColumn(PennonScan scan) {
        DataTypeSupport comet = new DataTypeSupport() {};
        for (StructField column : scan.readSchema().fields()) {
            if (!comet.isTypeSupported(column.dataType(), column.name(), new ListBuffer<>())) {
                return Optional.of(
                        "Comet does not read the type of column %s, %s"
                                .formatted(column.name(), column.dataType().simpleString()));
            }
        }
        return Optional.empty();
    }

    private static Optional<String> unless(boolean holds, String reason) {
        return holds ? Optional.empty() : Optional.of(reason);
    }
}
