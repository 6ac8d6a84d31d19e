#include "arrow/type_parse.h"

#include <stdlib.h>

#include "arrow/import.h"

typedef struct parser {
    pn_arena *arena;
    const char *next;
    bool malformed, too_deep, out_of_memory;
} parser;

static bool accept(parser *in, const char *token) {
    in->next += strspn(in->next, " ");
    if (strncmp(in->next, token, strlen(token)) != 0) return false;
    in->next += strlen(token);
    return true;
}

static void require(parser *in, const char *token) { in->malformed |= !accept(in, token); }

static pn_bytes read_word(parser *in) {
    in->next += strspn(in->next, " ");
    pn_bytes word = {(const uint8_t *)in->next,
                     strspn(in->next, "abcdefghijklmnopqrstuvwxyz0123456789_")};
    in->next += word.size;
    return word;
}

static int32_t read_number(parser *in, const char *before, long least) {
    require(in, before);
    char *end = NULL;
    long number = strtol(in->next, &end, 10);
    in->malformed |= end == in->next || number < least || number > INT32_MAX;
    in->next = end;
    return in->malformed ? 0 : (int32_t)number;
}

static pn_type_id read_id(parser *in) {
    static const struct {
        const char *name;
        pn_type_id id;
    } ALIASES[] = {{"boolean", PN_BOOL},    {"float16", PN_FLOAT16},
                   {"float32", PN_FLOAT32}, {"float64", PN_FLOAT64},
                   {"utf8", PN_STRING},     {"large_utf8", PN_LARGE_STRING}};
    pn_bytes word = read_word(in);
    for (pn_type_id id = PN_NULL; id <= PN_DICTIONARY; id++) {
        if (pn_bytes_equal(word, pn_bytes_of(pn_type_id_name(id)))) return id;
    }
    for (size_t i = 0; i < PN_COUNT(ALIASES); i++) {
        if (pn_bytes_equal(word, pn_bytes_of(ALIASES[i].name))) return ALIASES[i].id;
    }
    in->malformed = true;
    return PN_NULL;
}

static void read_unit(parser *in, pn_type *type) {
    require(in, "[");
    type->unit = accept(in, "ms")   ? PN_MILLI
                 : accept(in, "us") ? PN_MICRO
                 : accept(in, "ns") ? PN_NANO
                                    : PN_SECOND;
    if (type->unit == PN_SECOND) require(in, "s");
    if (type->id == PN_TIME32 || type->id == PN_TIME64)
        in->malformed |= (type->id == PN_TIME32) != (type->unit <= PN_MILLI);
    if (type->id == PN_TIMESTAMP && accept(in, ",")) {
        require(in, "tz=");
        size_t size = strcspn(in->next, "]");
        type->zone = pn_arena_copy(in->arena, in->next, size);
        in->malformed |= size == 0;
        in->out_of_memory |= !type->zone;
        in->next += size;
    }
    require(in, "]");
}

static void read_type(parser *in, int depth, pn_type *type);

static void read_item(parser *in, int depth, pn_type *list) {
    pn_field *item = PN_NEW(in->arena, pn_field, 1);
    in->out_of_memory |= !item;
    if (!item) return;
    *item = (pn_field){.name = "item", .id = PN_NO_FIELD_ID, .nullable = true};
    list->children = item;
    list->child_count = 1;
    accept(in, "item:"); /* as pyarrow prints it */
    read_type(in, depth + 1, &item->type);
    in->malformed |= item->type.id == PN_STRUCT || pn_type_validate(&item->type, NULL) != PENNON_OK;
    require(in, ">");
}

static void read_type(parser *in, int depth, pn_type *type) {
    *type = (pn_type){.id = read_id(in)};
    in->too_deep |= depth > PN_MAX_TYPE_DEPTH;
    if (in->too_deep) return;
    if (pn_is_list(type->id) && accept(in, "<")) read_item(in, depth, type);
    if (type->id == PN_FIXED_BINARY || (type->id == PN_FIXED_LIST && type->child_count)) {
        type->size = (uint32_t)read_number(in, "[", 0);
        require(in, "]");
    }
    if (pn_is_decimal(type->id)) {
        type->precision = read_number(in, "(", 0);
        type->scale = read_number(in, ",", INT32_MIN);
        require(in, ")");
    }
    if (type->id == PN_DATE32) accept(in, "[day]");
    if (type->id == PN_DATE64) accept(in, "[ms]");
    if (type->id >= PN_TIME32 && type->id <= PN_DURATION) read_unit(in, type);
}

pennon_status pn_type_parse(pn_arena *arena, const char *text, int depth, pn_type *out,
                            pennon_error *error) {
    parser in = {.arena = arena, .next = text};
    read_type(&in, depth, out);
    if (in.out_of_memory) return pn_out_of_memory(error);
    if (in.too_deep)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "types nest more than %d deep",
                              PN_MAX_TYPE_DEPTH);
    if (!in.malformed && !in.next[strspn(in.next, " ")]) return PENNON_OK;
    return pn_invalid(error,
                      "'%.100s' is not a type; types are written as int64, double, string, bool, "
                      "timestamp[us, tz=UTC], decimal128(10, 2), list<string> or "
                      "fixed_size_list<float>[128]",
                      text);
}
