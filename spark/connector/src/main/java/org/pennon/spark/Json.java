package org.pennon.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.TreeMap;

/** Schemas cross to the engine as JSON. Jackson comes with Spark. */
final class Json {
    private static final ObjectMapper MAPPER = new ObjectMapper();

    private Json() {}

    static ObjectNode object() {
        return MAPPER.createObjectNode();
    }

    static ObjectNode read(byte[] json) {
        try {
            return (ObjectNode) MAPPER.readTree(json);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static byte[] write(JsonNode json) {
        try {
            return MAPPER.writeValueAsBytes(json);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** The members that are text; none if this is no object. */
    static Map<String, String> texts(JsonNode json) {
        Map<String, String> texts = new TreeMap<>();
        json.fieldNames().forEachRemaining(key -> texts.put(key, json.get(key).textValue()));
        texts.values().removeIf(text -> text == null);
        return texts;
    }
}
