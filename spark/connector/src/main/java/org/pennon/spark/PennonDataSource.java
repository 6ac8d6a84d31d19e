package org.pennon.spark;

import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.SaveMode;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableProvider;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.sources.BaseRelation;
import org.apache.spark.sql.sources.CreatableRelationProvider;
import org.apache.spark.sql.sources.DataSourceRegister;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

import scala.Tuple2;

import java.util.HashMap;
import java.util.Map;

/**
 * The format {@code pennon}. Spark makes one of these for each {@code load()} and {@code save()}.
 */
public class PennonDataSource
        implements TableProvider, DataSourceRegister, CreatableRelationProvider {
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
        PendingTable.refusePartitions(partitioning);
        PennonTable table = inferred;
        inferred = null;
        return table != null && schema.equals(table.columnsAsStruct())
                ? table
                : PennonTable.declared(new ReadOptions(options), schema);
    }

    /** For {@code save()}; see {@link PennonSave}. */
    @Override
    public BaseRelation createRelation(
            SQLContext context,
            SaveMode mode,
            scala.collection.immutable.Map<String, String> options,
            Dataset<Row> rows) {
        Map<String, String> given = new HashMap<>();
        for (Object option : SparkInternals.listOf(options)) {
            Tuple2<?, ?> pair = (Tuple2<?, ?>) option;
            given.put((String) pair._1(), (String) pair._2());
        }
        PennonSave.run(rows, mode, given);
        return new BaseRelation() {
            @Override
            public SQLContext sqlContext() {
                return context;
            }

            @Override
            public StructType schema() {
                return rows.schema();
            }
        };
    }

    /** Spark 4 asks before {@code save()}, which itself names the field that it cannot write. */
    public boolean supportsDataType(DataType type) {
        return true;
    }
}
