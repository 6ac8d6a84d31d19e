/* Changes one value of a JSON document. Text that is not JSON is changed as bytes. */
#include <jansson.h>
#include <stdlib.h>

#include "harness/mutate.h"

enum { SPARES = 64 };

/* Members seen lately, to be grafted into other documents. */
static struct {
    line key;
    json_t *value;
} spares[SPARES];

static json_t *other_value(dice *d) {
    json_t *spare = spares[roll(d, SPARES)].value;
    switch (roll(d, 12)) {
    case 0: return json_null();
    case 1: return json_boolean(one_in(d, 2));
    case 2: return json_array();
    case 3: return json_object();
    case 4: return json_string("");
    case 5: return json_real(one_in(d, 2) ? 1e300 : -0.5);
    case 6: return json_integer((json_int_t)awkward_number(d, 1));
    default: return spare ? json_deep_copy(spare) : json_null();
    }
}

static json_t *mutated(json_t *value, dice *d);

static void mutate_object(json_t *object, dice *d) {
    void *at = json_object_iter(object);
    for (size_t skip = roll(d, json_object_size(object)); skip > 0; skip--)
        at = json_object_iter_next(object, at);
    size_t spare = roll(d, SPARES);
    if (!at || one_in(d, 10)) {
        json_object_set_new(object, spares[spare].key.text, json_deep_copy(spares[spare].value));
        return;
    }
    snprintf(spares[spare].key.text, sizeof spares[spare].key.text, "%s", json_object_iter_key(at));
    json_decref(spares[spare].value);
    spares[spare].value = json_deep_copy(json_object_iter_value(at));
    if (one_in(d, 12)) {
        json_object_del(object, spares[spare].key.text);
    } else {
        json_object_iter_set_new(object, at, mutated(json_object_iter_value(at), d));
    }
}

static void mutate_array(json_t *array, dice *d) {
    size_t at = roll(d, json_array_size(array));
    json_t *item = json_array_get(array, at);
    if (!item || one_in(d, 8)) {
        json_array_append_new(array, item && one_in(d, 2) ? json_deep_copy(item) : other_value(d));
    } else if (one_in(d, 8)) {
        json_array_remove(array, at);
    } else {
        json_array_set_new(array, at, mutated(item, d));
    }
}

static json_t *mutated_string(const json_t *string, dice *d) {
    pn_buffer text = {0};
    pn_bytes old = {(const uint8_t *)json_string_value(string), json_string_length(string)};
    mutate_json(old, d, &text);
    json_t *changed = json_stringn((const char *)text.data, text.size);
    pn_buffer_release(&text);
    return changed ? changed : other_value(d);
}

/* Returns a new reference. */
static json_t *mutated(json_t *value, dice *d) {
    if (one_in(d, json_is_object(value) || json_is_array(value) ? 16 : 4)) return other_value(d);
    switch (json_typeof(value)) {
    case JSON_OBJECT: mutate_object(value, d); return json_incref(value);
    case JSON_ARRAY: mutate_array(value, d); return json_incref(value);
    case JSON_STRING: return mutated_string(value, d);
    case JSON_INTEGER:
        return json_integer((json_int_t)awkward_number(d, (uint64_t)json_integer_value(value)));
    default: return other_value(d);
    }
}

void mutate_json(pn_bytes text, dice *d, pn_buffer *out) {
    json_t *document = json_loadb((const char *)text.data, text.size, JSON_ALLOW_NUL, NULL);
    json_t *changed = document && !one_in(d, 10) ? mutated(document, d) : NULL;
    char *printed = changed ? json_dumps(changed, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    if (printed) {
        put(out, printed, strlen(printed));
    } else {
        mutate_bytes(text, out);
    }
    free(printed);
    json_decref(changed);
    json_decref(document);
}
