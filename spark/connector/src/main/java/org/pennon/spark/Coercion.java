package org.pennon.spark;

import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DecimalType;

import java.util.EnumSet;
import java.util.Map;
import java.util.Set;

/**
 * What the engine's {@code pennon:coerce} does to a field; see docs/schemas.md. It holds for a
 * whole column, so it is asked for only where one field needs it and no other would lose by it.
 */
enum Coercion {
    /** Allows a type that keeps every value, or fails the read. */
    KEEPS,
    /** Rounds a time down to Spark's unit, where the read would fail. */
    ROUNDS,
    /** Makes a large uint64 negative, where the read would fail. */
    WRAPS;

    static final String ROUNDING_SETTING = "spark.pennon.roundTimesDown";

    static boolean sessionRoundsTimes() {
        Options settings =
                new Options(
                        Map.of(
                                ROUNDING_SETTING,
                                SQLConf.get().getConfString(ROUNDING_SETTING, "false")));
        return settings.takeFlag(ROUNDING_SETTING, false);
    }

    /** Those of a field without children. */
    static Set<Coercion> of(StoredField stored, DataType type) {
        if (stored.isFinerThanSparks()) {
            return EnumSet.of(ROUNDS);
        } else if (stored.kind.equals("uint64") && type.equals(DataTypes.LongType)) {
            return EnumSet.of(WRAPS);
        }
        return isNeeded(stored, type) ? EnumSet.of(KEEPS) : Set.of();
    }

    private static boolean isNeeded(StoredField stored, DataType type) {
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

    /** Whether to ask for it on a column whose fields have these. */
    static boolean isWanted(String column, Set<Coercion> all, boolean roundsTimes) {
        boolean isWanted = all.contains(KEEPS) || (roundsTimes && all.contains(ROUNDS));
        if (isWanted && all.contains(WRAPS)) {
            throw mixed(column, "a uint64 declared as bigint", "declare that as decimal(20,0)");
        }
        if (isWanted && all.contains(ROUNDS) && !roundsTimes) {
            throw mixed(column, "a time finer than Spark's", "set " + ROUNDING_SETTING);
        }
        return isWanted;
    }

    private static PennonException mixed(String column, String field, String remedy) {
        return PennonException.unsupported(
                "type",
                String.format(
                        "'%s' has %s, whose values cannot be checked beside a time of day, a"
                                + " rounded time or a decimal of over 38 digits in the same column;"
                                + " select its fields in separate queries, or %s",
                        column, field, remedy));
    }
}
