package org.pennon.spark;

import org.apache.spark.sql.connector.catalog.MetadataColumn;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;

import java.util.ArrayList;
import java.util.List;

/**
 * A metadata column, with lance-spark's name and type. The engine has each as a uint64, and fails a
 * read in which one does not fit.
 */
final class HiddenColumn implements MetadataColumn {
    private final String name;
    private final DataType type;
    private final List<String> path;

    private HiddenColumn(String name, DataType type, String... path) {
        this.name = name;
        this.type = type;
        this.path = List.of(path);
    }

    /** Those whose names no column has taken. */
    static List<HiddenColumn> allOf(StoredField schema) {
        List<HiddenColumn> columns = new ArrayList<>();
        for (String name :
                List.of(
                        "_rowid",
                        "_rowaddr",
                        "_row_created_at_version",
                        "_row_last_updated_at_version")) {
            columns.add(new HiddenColumn(name, DataTypes.LongType, name));
        }
        columns.add(new HiddenColumn("_fragid", DataTypes.IntegerType, "_fragid"));
        for (StoredField column : schema.children) {
            String name = column.name;
            if (column.isBlob()) {
                columns.add(
                        new HiddenColumn(
                                name + "__blob_pos", DataTypes.LongType, name, "position"));
                columns.add(
                        new HiddenColumn(name + "__blob_size", DataTypes.LongType, name, "size"));
            }
        }
        columns.removeIf(column -> schema.child(column.name) != null);
        return columns;
    }

    /** Where the engine has it. */
    List<String> path() {
        return path;
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public DataType dataType() {
        return type;
    }

    @Override
    public boolean isNullable() {
        return path.size() > 1;
    }
}
