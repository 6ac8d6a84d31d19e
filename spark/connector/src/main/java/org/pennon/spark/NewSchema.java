package org.pennon.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;

import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/**
 * From Spark's types to the schema of a new table. Where one of Spark's stands for several, the
 * marks of {@link FieldMetadata} choose, so a column that was read is written as it was stored.
 */
final class NewSchema {
    static final String VECTOR_SIZE = "arrow.fixed-size-list.size";
    static final String COMMENT = "comment";

    /** The marks, and what Spark notes for itself, but for the length of a CHAR or a VARCHAR. */
    private static final String NOT_STORED = "(arrow[.:]|_lance\\.|__(?!CHAR_VARCHAR_)).*";

    private final Map<String, Integer> vectorSizes;
    private final Set<String> unusedSizes = new TreeSet<>(String.CASE_INSENSITIVE_ORDER);

    private NewSchema(Map<String, Integer> vectorSizes) {
        this.vectorSizes = vectorSizes;
        unusedSizes.addAll(vectorSizes.keySet());
    }

    /** The comment may be null. */
    static byte[] of(StructType columns, String comment, Map<String, Integer> vectorSizes) {
        NewSchema translator = new NewSchema(vectorSizes);
        ObjectNode schema = Json.object();
        translator.addFields(columns, "", schema.putArray("fields"));
        for (String path : translator.unusedSizes) {
            throw PennonException.invalid(
                    String.format(
                            "the option %s%s names no column that is an array",
                            path, WriteOptions.VECTOR_SUFFIX));
        }
        if (comment != null) {
            schema.putObject("metadata").put(COMMENT, comment);
        }
        return Json.write(schema);
    }

    /** For a type without children. */
    static String plainType(String path, DataType type) {
        return DeclaredSchema.plainType(type).orElseThrow(() -> noLanceType(path, type));
    }

    private static PennonException noLanceType(String path, DataType type) {
        return PennonException.unsupported(
                "type",
                String.format(
                        "cannot write '%s': Lance has no type for %s; cast the column to another",
                        path, type.simpleString()));
    }

    private void addFields(StructType struct, String prefix, ArrayNode fields) {
        for (StructField child : struct.fields()) {
            JsonNode marks = Json.read(Native.text(child.metadata().json()));
            fields.add(
                    field(prefix + child.name(), child.dataType(), marks)
                            .put("name", child.name())
                            .put("nullable", child.nullable()));
        }
    }

    private ObjectNode field(String path, DataType declared, JsonNode marks) {
        ObjectNode field = Json.object();
        ObjectNode metadata = field.putObject("metadata");
        Json.texts(marks).entrySet().stream()
                .filter(entry -> !entry.getKey().matches(NOT_STORED))
                .forEach(entry -> metadata.put(entry.getKey(), entry.getValue()));
        if (declared.getClass().getName().matches(SparkTypes.MLLIB_TYPES)) {
            metadata.put(SparkTypes.UDT_KEY, declared.getClass().getName());
        }

        DataType type = SparkTypes.layoutOf(declared);
        if (type instanceof StructType) {
            addFields(
                    (StructType) type, path + ".", field.put("type", "struct").putArray("fields"));
        } else if (type instanceof ArrayType) {
            describeList(path, (ArrayType) type, marks, field);
        } else if (type instanceof MapType) {
            describeMap(path, (MapType) type, marks, field);
        } else {
            field.put("type", leafType(path, type, marks));
        }
        return field;
    }

    private void describeList(String path, ArrayType type, JsonNode marks, ObjectNode field) {
        ObjectNode item =
                field(path + "[]", type.elementType(), embedded(marks, "_lance.element"))
                        .put("name", marks.path("_lance.list.child.name").asText("item"))
                        .put("nullable", type.containsNull());
        if (isSet(marks, "arrow.float16") && type.elementType().equals(DataTypes.FloatType)) {
            item.put("type", "halffloat");
        }
        field.set("item", item);
        unusedSizes.remove(path);
        if (vectorSizes.containsKey(path) || marks.has(VECTOR_SIZE)) {
            long size =
                    vectorSizes.containsKey(path)
                            ? vectorSizes.get(path)
                            : positive(path, marks, VECTOR_SIZE);
            field.put("type", "fixed_size_list").put("size", size);
        } else {
            field.put("type", isSet(marks, "arrow.large_list") ? "large_list" : "list");
        }
    }

    private void describeMap(String path, MapType type, JsonNode marks, ObjectNode field) {
        field.put("type", "map")
                .putObject("entries")
                .put("type", "struct")
                .putArray("fields")
                .add(
                        field(path + "[].key", type.keyType(), embedded(marks, "_lance.key"))
                                .put("name", "key")
                                .put("nullable", false))
                .add(
                        field(path + "[].value", type.valueType(), embedded(marks, "_lance.value"))
                                .put("name", "value")
                                .put("nullable", type.valueContainsNull()));
    }

    private static String leafType(String path, DataType type, JsonNode marks) {
        // Read back without its collation, the column would compare and sort otherwise.
        if (type instanceof StringType && !type.equals(DataTypes.StringType)) {
            throw noLanceType(path, type);
        }
        String plain = plainType(path, type);
        if (plain.equals("string") && isSet(marks, "arrow:large-var-char")) {
            return "large_string";
        }
        if (plain.equals("date32") && isSet(marks, "arrow.date-millisecond")) {
            return "date64";
        }
        if (!plain.equals("binary")) {
            return plain;
        }
        String width = "arrow.fixed-size-binary.byte-width";
        if (marks.has(width)) {
            return "fixed_size_binary[" + positive(path, marks, width) + "]";
        }
        boolean isLarge =
                isSet(marks, "arrow:large-var-binary") || isSet(marks, "lance-encoding:blob");
        return isLarge ? "large_binary" : plain;
    }

    private static boolean isSet(JsonNode marks, String key) {
        return marks.path(key).asBoolean();
    }

    private static long positive(String path, JsonNode marks, String key) {
        long number = marks.get(key).asLong();
        if (number < 1) {
            throw PennonException.invalid(
                    String.format("the metadata %s of '%s' must be a number from 1 on", key, path));
        }
        return number;
    }

    private static JsonNode embedded(JsonNode marks, String key) {
        return Json.read(Native.text(marks.path(key).asText("{}")));
    }
}
