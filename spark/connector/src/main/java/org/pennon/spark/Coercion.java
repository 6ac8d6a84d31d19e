package org.pennon.spark;

import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DecimalType;

import java.util.Map;

/** Which fields need the engine's {@code pennon:coerce}; see docs/schemas.md. */
final class Coercion {
    private static final String ROUNDING_SETTING = "spark.pennon.roundTimesDown";

    private Coercion() {}

    static boolean sessionRoundsTimes() {
        Options settings =
                new Options(
                        Map.of(
                                ROUNDING_SETTING,
                                SQLConf.get().getConfString(ROUNDING_SETTING, "false")));
        return settings.takeFlag(ROUNDING_SETTING, false);
    }

    /**
     * For a field without children. A time is rounded down only on request; otherwise the type that
     * is allowed keeps every value, or fails the read.
     */
    static boolean isNeeded(StoredField stored, DataType type, boolean roundsTimes) {
        if (stored.isFinerThanSparks()) {
            return roundsTimes;
        }
        switch (stored.kind) {
            case "uint64":
                return type.equals(DataTypes.IntegerType);
            case "time32":
            case "time64":
                return type.equals(DataTypes.LongType);
            case "decimal128":
            case "decimal256":
                return type instanceof DecimalType
                        && ((DecimalType) type).precision() - ((DecimalType) type).scale()
                                < stored.precision() - stored.scale();
            default:
                return false;
        }
    }
}
