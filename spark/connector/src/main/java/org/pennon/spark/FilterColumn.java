package org.pennon.spark;

import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StringType;

import java.util.List;
import java.util.stream.Collectors;

/** A column or a nested field in pushed work, and how Spark's values relate to the stored ones. */
final class FilterColumn {
    enum View {
        /** The values are the same. */
        EXACT,
        /** Nanoseconds as microseconds, or milliseconds as days: rounded down. */
        FLOORED,
        /** Only whether it is null is known to be the same. */
        OPAQUE
    }

    final Expr expr;

    /** As the engine takes it in an order or an aggregate. */
    final String name;

    final StoredField stored;
    final DataType type;
    final View view;

    FilterColumn(List<String> path, StoredField stored, DataType type, boolean roundsTimes) {
        this.expr = Expr.column(path);
        this.name = path.stream().map(FilterColumn::quote).collect(Collectors.joining("."));
        this.stored = stored;
        this.type = type;
        this.view = roundsTimes && stored.isFinerThanSparks() ? View.FLOORED : viewOf(stored, type);
    }

    private static String quote(String name) {
        return name.matches("\\w+") ? name : "`" + name.replace("`", "``") + "`";
    }

    private static View viewOf(StoredField stored, DataType type) {
        if (type instanceof StringType && !type.equals(DataTypes.StringType)) {
            return View.OPAQUE; // it has a collation
        }
        switch (stored.kind) {
            case "halffloat":
            case "float":
                // The engine would round a double's literal to a float.
                return type.equals(DataTypes.FloatType) ? View.EXACT : View.OPAQUE;
            case "bfloat16":
            case "time32":
            case "time64":
            case "null":
            case "struct":
                return View.OPAQUE;
            default:
                return stored.children.isEmpty() ? View.EXACT : View.OPAQUE;
        }
    }
}
