package org.pennon.spark;

import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableProvider;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.sources.DataSourceRegister;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

import java.util.Map;

/** The format {@code pennon}. Spark makes one of these for each {@code load()}. */
public class PennonDataSource implements TableProvider, DataSourceRegister {
    /**
     * Kept from the question for the schema to that for the table, so that both see one version.
     */
    private PennonTable inferred;

    /** Called by Spark. */
    public PennonDataSource() {}

    @Override
    public String shortName() {
        return "pennon";
    }

    @Override
    public boolean supportsExternalMetadata() {
        return true;
    }

    @Override
    public StructType inferSchema(CaseInsensitiveStringMap options) {
        inferred = PennonTable.load(new ReadOptions(options.asCaseSensitiveMap()));
        return inferred.columnsAsStruct();
    }

    @Override
    public Table getTable(
            StructType schema, Transform[] partitioning, Map<String, String> options) {
        PennonTable table =
                inferred != null ? inferred : PennonTable.load(new ReadOptions(options));
        inferred = null;
        return table.declaredAs(schema);
    }
}
