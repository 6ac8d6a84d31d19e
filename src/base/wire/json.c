#include "base/wire/json.h"

#include <stdio.h>
#include <stdlib.h>

static bool lacked_memory(const json_error_t *problem) {
    return !problem->text[0] || json_error_code(problem) == json_error_out_of_memory;
}

pennon_status pn_json_try(pn_bytes text, json_t **out, pennon_error *error) {
    json_error_t problem = {0};
    *out = json_loadb((const char *)text.data, text.size, 0, &problem);
    return !*out && lacked_memory(&problem) ? pn_out_of_memory(error) : PENNON_OK;
}

pennon_status pn_json_parse(const char *text, size_t size, json_t **out, pennon_error *error) {
    static const char MARK[] = "\xef\xbb\xbf";
    *out = NULL;
    if (!text || size == 0) return pn_invalid(error, "it is empty, not JSON");
    if (size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return pn_invalid(error, "it is UTF-16 text; save it as UTF-8");
    size_t skip = size >= strlen(MARK) && memcmp(text, MARK, strlen(MARK)) == 0 ? strlen(MARK) : 0;
    json_error_t problem = {0};
    *out = json_loadb(text + skip, size - skip, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem);
    if (*out) return PENNON_OK;
    if (lacked_memory(&problem)) return pn_out_of_memory(error);
    return pn_invalid(error, "not valid JSON at line %d, column %d: %s", problem.line,
                      problem.column, problem.text);
}

static void print_string(const char *text, size_t size, pn_text *out) {
    pn_text_add(out, "\"");
    size_t plain = 0;
    for (size_t i = 0; i < size; i++) {
        bool is_control = (uint8_t)text[i] < 0x20;
        if (!is_control && text[i] != '"' && text[i] != '\\') continue;
        pn_text_add_bytes(out, text + plain, i - plain);
        pn_text_format(out, is_control ? "\\u%04x" : "\\%c", text[i]);
        plain = i + 1;
    }
    pn_text_add_bytes(out, text + plain, size - plain);
    pn_text_add(out, "\"");
}

/* With few digits if those give the number back, and always so that it reads as a real. */
static void print_real(double number, pn_text *out) {
    char digits[40];
    for (int precision = 15; precision <= 17; precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, number);
        if (strtod(digits, NULL) == number) break;
    }
    size_t whole = strspn(digits, "-0123456789");
    pn_text_add_bytes(out, digits, whole);
    const char *rest = digits + whole; /* the locale's point, which may be several bytes */
    if (*rest != 'e') pn_text_add(out, *rest ? "." : ".0");
    pn_text_add(out, rest + strcspn(rest, "0123456789e"));
}

static bool holds_object(const json_t *value) {
    if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            const json_t *item = json_array_get(value, i);
            if (json_is_object(item) || holds_object(item)) return true;
        }
    }
    json_t *object = (json_t *)value;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const json_t *member = json_object_iter_value(at);
        if (json_is_object(member) || holds_object(member)) return true;
    }
    return false;
}

static void print_value(const json_t *value, int depth, pn_text *out);

static void print_container(const json_t *value, int depth, pn_text *out) {
    enum { DEEPEST_INDENTED = 12 };
    bool is_object = json_is_object(value);
    bool is_broken = depth < DEEPEST_INDENTED && holds_object(value);
    size_t count = is_object ? json_object_size(value) : json_array_size(value);
    void *member = json_object_iter((json_t *)value);
    pn_text_add(out, is_object ? "{" : "[");
    for (size_t i = 0; i < count; i++) {
        if (i) pn_text_add(out, is_broken ? "," : ", ");
        if (is_broken) pn_text_format(out, "\n%*s", 2 * (depth + 1), "");
        if (is_object) {
            const char *key = json_object_iter_key(member);
            print_string(key, strlen(key), out);
            pn_text_add(out, ": ");
        }
        print_value(is_object ? json_object_iter_value(member) : json_array_get(value, i),
                    depth + 1, out);
        member = json_object_iter_next((json_t *)value, member);
    }
    if (is_broken) pn_text_format(out, "\n%*s", 2 * depth, "");
    pn_text_add(out, is_object ? "}" : "]");
}

static void print_value(const json_t *value, int depth, pn_text *out) {
    switch (json_typeof(value)) {
    case JSON_OBJECT:
    case JSON_ARRAY: print_container(value, depth, out); break;
    case JSON_STRING: print_string(json_string_value(value), json_string_length(value), out); break;
    case JSON_INTEGER: pn_text_format(out, "%" PRId64, (int64_t)json_integer_value(value)); break;
    case JSON_REAL: print_real(json_real_value(value), out); break;
    case JSON_TRUE: pn_text_add(out, "true"); break;
    case JSON_FALSE: pn_text_add(out, "false"); break;
    case JSON_NULL: pn_text_add(out, "null"); break;
    }
}

void pn_json_print(const json_t *value, pn_text *out) { print_value(value, 0, out); }

pennon_status pn_json_finish(json_t *value, char **out, pennon_error *error) {
    *out = NULL;
    if (!value) return pn_out_of_memory(error);
    pn_text text = {0};
    pn_json_print(value, &text);
    json_decref(value);
    return pn_text_finish(&text, out, error);
}

json_t *pn_json_put(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0) return object;
    json_decref(object);
    return NULL;
}

json_t *pn_json_add(json_t *array, json_t *value) {
    if (json_array_append_new(array, value) == 0) return array;
    json_decref(array);
    return NULL;
}

json_t *pn_json_text(const char *text) { return text ? json_string(text) : json_null(); }

json_t *pn_json_take_text(pn_text *text) {
    json_t *json = text->failed ? NULL : json_string(pn_text_view(text));
    pn_text_release(text);
    return json;
}

json_t *pn_json_member(const json_t *object, const char *key) {
    json_t *member = json_object_get(object, key);
    return json_is_null(member) ? NULL : member;
}

bool pn_json_is_known(const char *key, const char *const *known) {
    while (*known && strcmp(*known, key) != 0) known++;
    return *known || strncmp(key, "x-", 2) == 0;
}

const char *pn_json_unknown_key(const json_t *object, const char *const *known) {
    json_t *walked = (json_t *)object;
    for (void *at = json_object_iter(walked); at; at = json_object_iter_next(walked, at)) {
        if (!pn_json_is_known(json_object_iter_key(at), known)) return json_object_iter_key(at);
    }
    return NULL;
}

static bool expect(pn_json_reader *in, const json_t *value, bool fits, const char *name,
                   const char *kind) {
    if (!value) PN_JSON_STEP(in, pn_invalid(in->error, "'%s' is missing; it is %s", name, kind));
    if (!fits) PN_JSON_STEP(in, pn_invalid(in->error, "'%s' must be %s", name, kind));
    return in->status == PENNON_OK;
}

const char *pn_json_as_text(pn_json_reader *in, const json_t *value, const char *name) {
    if (!expect(in, value, json_is_string(value), name, "a string")) return "";
    const char *copy = pn_arena_strdup(in->arena, json_string_value(value));
    if (!copy) in->status = pn_out_of_memory(in->error);
    return copy ? copy : "";
}

uint64_t pn_json_as_count(pn_json_reader *in, const json_t *value, const char *name) {
    bool fits = json_is_integer(value) && json_integer_value(value) >= 0;
    if (!expect(in, value, fits, name, "a whole number, 0 or more")) return 0;
    return (uint64_t)json_integer_value(value);
}

json_t *pn_json_get(pn_json_reader *in, const json_t *object, const char *key, json_type type) {
    json_t *member = pn_json_member(object, key);
    const char *kind = type == JSON_OBJECT ? "an object" : "an array";
    return expect(in, member, member && json_typeof(member) == type, key, kind) ? member : NULL;
}

const char *pn_json_get_text(pn_json_reader *in, const json_t *object, const char *key) {
    return pn_json_as_text(in, pn_json_member(object, key), key);
}

uint64_t pn_json_get_count(pn_json_reader *in, const json_t *object, const char *key) {
    return pn_json_as_count(in, pn_json_member(object, key), key);
}

const char *pn_json_text_or(pn_json_reader *in, const json_t *object, const char *key,
                            const char *otherwise) {
    return pn_json_member(object, key) ? pn_json_get_text(in, object, key) : otherwise;
}

uint64_t pn_json_count_or(pn_json_reader *in, const json_t *object, const char *key,
                          uint64_t otherwise) {
    return pn_json_member(object, key) ? pn_json_get_count(in, object, key) : otherwise;
}

bool pn_json_flag_or(pn_json_reader *in, const json_t *object, const char *key, bool otherwise) {
    const json_t *member = pn_json_member(object, key);
    if (!member) return otherwise;
    return expect(in, member, json_is_boolean(member), key, "true or false") &&
           json_is_true(member);
}

void *pn_json_room(pn_json_reader *in, size_t count, size_t size) {
    if (in->status != PENNON_OK) return NULL;
    void *room = pn_arena_alloc(in->arena, count, size);
    if (!room) in->status = pn_out_of_memory(in->error);
    return room;
}
