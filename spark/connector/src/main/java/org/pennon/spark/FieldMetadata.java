package org.pennon.spark;

import org.apache.spark.sql.types.Metadata;
import org.apache.spark.sql.types.MetadataBuilder;

/**
 * A field's metadata in Spark: its own, and the marks by which lance-spark writes the stored type
 * again where Spark's type stands for several.
 */
final class FieldMetadata {
    private FieldMetadata() {}

    /** What gave the field another meaning goes, as Spark sees the plain values. */
    static Metadata of(StoredField field) {
        MetadataBuilder marks = new MetadataBuilder();
        if (field.isBlob()) {
            return marks.build();
        }
        field.metadata.forEach(
                (key, value) -> {
                    if (!key.startsWith("ARROW:extension:") && !key.equals(SparkTypes.UDT_KEY)) {
                        marks.putString(key, value);
                    }
                });
        markType(field, marks);
        if (field.kind.equals("map")) {
            embed(field.children.get(0), "_lance.key", marks);
            embed(field.children.get(1), "_lance.value", marks);
        } else if (field.kind.endsWith("list")) {
            StoredField item = field.children.get(0);
            embed(item, "_lance.element", marks);
            if (!item.name.isEmpty() && !item.name.equals("item")) {
                marks.putString("_lance.list.child.name", item.name);
            }
        }
        return marks.build();
    }

    private static void markType(StoredField field, MetadataBuilder marks) {
        switch (field.kind) {
            case "fixed_size_list":
                marks.putLong("arrow.fixed-size-list.size", field.size);
                if (field.children.get(0).kind.equals("halffloat")) {
                    marks.putString("arrow.float16", "true");
                }
                break;
            case "fixed_size_binary":
                long width = Long.parseLong(field.type.replaceAll("[^0-9]", ""));
                marks.putLong("arrow.fixed-size-binary.byte-width", width);
                break;
            case "large_list":
                marks.putString("arrow.large_list", "true");
                break;
            case "large_string":
                marks.putString("arrow:large-var-char", "true");
                break;
            case "large_binary":
                marks.putString("arrow:large-var-binary", "true");
                break;
            case "date64":
                marks.putString("arrow.date-millisecond", "true");
                break;
            default:
                break;
        }
    }

    /** Spark's arrays and maps have no place of their own for what they hold. */
    private static void embed(StoredField child, String key, MetadataBuilder marks) {
        Metadata metadata = of(child);
        if (!metadata.equals(Metadata.empty())) {
            marks.putString(key, metadata.json());
        }
    }
}
