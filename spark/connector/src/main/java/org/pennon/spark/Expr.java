package org.pennon.spark;

import java.util.Arrays;
import java.util.List;

/** A filter as a typed tree. No value passes through SQL text on its way to the engine. */
interface Expr {
    /** In the order of spark/native/filter.c. Times are in microseconds. */
    enum Kind {
        NULL,
        BOOLEAN,
        SIGNED,
        DOUBLE,
        DECIMAL,
        STRING,
        BINARY,
        DATE,
        INSTANT,
        LOCAL_TIMESTAMP,
        DURATION
    }

    /** Makes the engine's tree, which the caller ends with {@link Native#closeExpr}. */
    long build();

    static Expr literal(Kind kind, long number) {
        return () -> Native.newLiteral(kind.ordinal(), number, null);
    }

    static Expr literal(Kind kind, byte[] bytes) {
        return () -> Native.newLiteral(kind.ordinal(), 0, bytes);
    }

    static Expr column(List<String> path) {
        return () -> Native.newColumn(Native.texts(path));
    }

    static Expr call(String function, Expr... arguments) {
        return call(function, List.of(arguments));
    }

    static Expr call(String function, List<Expr> arguments) {
        return () -> {
            long[] built = new long[arguments.size()];
            try {
                Arrays.setAll(built, i -> arguments.get(i).build());
                return Native.newCall(Native.text(function), built);
            } finally {
                Arrays.stream(built).forEach(Native::closeExpr);
            }
        };
    }
}
