package org.pennon.spark;

import com.fasterxml.jackson.databind.JsonNode;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** A field with its Arrow type, as a plan's JSON gives it. docs/schemas.md has that form. */
final class StoredField {
    /** Stands for a declared field that is not stored, which is for the engine to report. */
    private static final StoredField ABSENT = new StoredField(Json.object().put("type", "null"));

    final String name;
    final boolean isNullable;
    final Map<String, String> metadata;

    /** Such as "timestamp[ns, tz=UTC]". A dictionary has the type of its values. */
    final String type;

    /** The type without its parameters, such as "timestamp"; or "bfloat16". */
    final String kind;

    /** Of a fixed-size list. */
    final int size;

    /** Of a dictionary; otherwise null. */
    final String keyType;

    /** A struct's fields, a list's item, or a map's key and value. */
    final List<StoredField> children = new ArrayList<>();

    private StoredField(JsonNode json) {
        name = json.path("name").asText();
        isNullable = json.path("nullable").asBoolean(true);
        metadata = Json.texts(json.path("metadata"));
        JsonNode values = json.has("values") ? json.get("values") : json;
        type = values.isTextual() ? values.asText() : values.path("type").asText("struct");
        boolean isBfloat16 =
                type.equals("fixed_size_binary[2]")
                        && "lance.bfloat16".equals(metadata.get("ARROW:extension:name"));
        kind = isBfloat16 ? "bfloat16" : type.split("[(\\[]")[0];
        keyType = json.path("index").textValue();
        size = values.path("size").asInt();
        if (values.has("item")) {
            children.add(new StoredField(values.get("item")));
        }
        for (JsonNode child :
                (values.has("entries") ? values.get("entries") : values).path("fields")) {
            children.add(new StoredField(child));
        }
    }

    /** A struct of the columns. */
    static StoredField ofSchema(JsonNode schema) {
        return new StoredField(schema);
    }

    static StoredField uint64() {
        return new StoredField(Json.object().put("type", "uint64"));
    }

    /** The field of this struct with exactly this name, or null. */
    StoredField child(String wanted) {
        if (!kind.equals("struct")) {
            return null;
        }
        return children.stream().filter(c -> c.name.equals(wanted)).findFirst().orElse(null);
    }

    StoredField childOrAbsent(String wanted) {
        return Objects.requireNonNullElse(child(wanted), ABSENT);
    }

    StoredField childOrAbsent(int position) {
        return position < children.size() ? children.get(position) : ABSENT;
    }

    /** Of a decimal. */
    int precision() {
        return parameter(1);
    }

    int scale() {
        return parameter(2);
    }

    private int parameter(int position) {
        return Integer.parseInt(type.split("[(,)] *")[position]);
    }

    /** Spark has microseconds for these nanoseconds, and days for these milliseconds. */
    boolean isFinerThanSparks() {
        return kind.equals("date64") || type.matches("(?s)(timestamp|duration)\\[ns.*");
    }

    /** It is read as a struct that says where the bytes are. */
    boolean isBlob() {
        return kind.equals("struct") && metadata.containsKey("lance-encoding:blob");
    }
}
