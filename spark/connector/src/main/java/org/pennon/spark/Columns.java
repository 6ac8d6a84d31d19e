package org.pennon.spark;

import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/** The columns that Spark sees in a snapshot, and where the engine has each of them. */
final class Columns {
    final Snapshot snapshot;
    final StructType visible;
    final List<HiddenColumn> hidden;

    Columns(Snapshot snapshot, StructType visible) {
        this.snapshot = snapshot;
        this.visible = visible;
        this.hidden = HiddenColumn.allOf(snapshot.schema);
    }

    /** Fails unless each visible field can be read in its type. */
    void check() {
        Native.checkSchema(snapshot.dataset, declare(visible, false));
    }

    /** The schema to ask the engine for, in order to read these columns. */
    byte[] declare(StructType wanted, boolean roundsTimes) {
        DeclaredSchema schema = new DeclaredSchema(roundsTimes);
        for (StructField column : wanted.fields()) {
            String name = column.name();
            StoredField stored =
                    findHidden(name).isPresent()
                            ? StoredField.uint64()
                            : snapshot.schema.childOrAbsent(name);
            schema.add(column, pathOf(name), stored);
        }
        return schema.toJson();
    }

    private String pathOf(String name) {
        return findHidden(name).map(HiddenColumn::path).orElse(List.of(name)).stream()
                .map(DeclaredSchema::quote)
                .collect(Collectors.joining("."));
    }

    /** Spark spells a path as the schema does, so names match exactly. */
    Optional<FilterColumn> forFilter(List<String> path, boolean roundsTimes) {
        Optional<HiddenColumn> metadata = findHidden(path.get(0));
        if (metadata.isPresent()) {
            return metadata.filter(column -> path.size() == 1 && find(visible, path.get(0)) == null)
                    .map(
                            c ->
                                    new FilterColumn(
                                            c.path(), StoredField.uint64(), c.dataType(), false));
        }
        StoredField stored = snapshot.schema;
        DataType type = visible;
        for (String name : path) {
            stored = stored.child(name);
            type = find(type, name);
            if (stored == null || type == null) {
                return Optional.empty();
            }
        }
        return Optional.of(new FilterColumn(path, stored, type, roundsTimes));
    }

    private Optional<HiddenColumn> findHidden(String name) {
        return hidden.stream().filter(column -> column.name().equals(name)).findFirst();
    }

    /** The type of a struct's field, or null. */
    private static DataType find(DataType struct, String name) {
        if (!(struct instanceof StructType)) {
            return null;
        }
        return Arrays.stream(((StructType) struct).fields())
                .filter(field -> field.name().equals(name))
                .map(StructField::dataType)
                .findFirst()
                .orElse(null);
    }
}
