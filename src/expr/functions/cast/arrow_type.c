/* The functions that name types as Arrow's Rust library does, such as Timestamp(ms, "UTC"). */
#include "arrow/import.h"
#include "expr/functions/function.h"
#include "expr/scan.h"

static const char *const NAMES[] = {[PN_NULL] = "Null",
                                    [PN_BOOL] = "Boolean",
                                    [PN_INT8] = "Int8",
                                    [PN_INT16] = "Int16",
                                    [PN_INT32] = "Int32",
                                    [PN_INT64] = "Int64",
                                    [PN_UINT8] = "UInt8",
                                    [PN_UINT16] = "UInt16",
                                    [PN_UINT32] = "UInt32",
                                    [PN_UINT64] = "UInt64",
                                    [PN_FLOAT16] = "Float16",
                                    [PN_FLOAT32] = "Float32",
                                    [PN_FLOAT64] = "Float64",
                                    [PN_DECIMAL128] = "Decimal128",
                                    [PN_DECIMAL256] = "Decimal256",
                                    [PN_DATE32] = "Date32",
                                    [PN_DATE64] = "Date64",
                                    [PN_TIME32] = "Time32",
                                    [PN_TIME64] = "Time64",
                                    [PN_TIMESTAMP] = "Timestamp",
                                    [PN_DURATION] = "Duration",
                                    [PN_FIXED_BINARY] = "FixedSizeBinary",
                                    [PN_STRING] = "Utf8",
                                    [PN_LARGE_STRING] = "LargeUtf8",
                                    [PN_BINARY] = "Binary",
                                    [PN_LARGE_BINARY] = "LargeBinary",
                                    [PN_LIST] = "List",
                                    [PN_LARGE_LIST] = "LargeList",
                                    [PN_FIXED_LIST] = "FixedSizeList",
                                    [PN_MAP] = "Map",
                                    [PN_STRUCT] = "Struct",
                                    [PN_DICTIONARY] = "Dictionary"};

/* The first of each is printed. */
static const char *const UNITS[][3] = {{"s", "Second", "s"},
                                       {"ms", "Millisecond", "ms"},
                                       {"µs", "Microsecond", "us"},
                                       {"ns", "Nanosecond", "ns"}};

enum { WIDEST_BINARY = 1024 }; /* a batch has room for all its rows, null or not */

static bool has_unit(pn_type_id id) { return id >= PN_TIME32 && id <= PN_DURATION; }

static void print_type(const pn_type *type, pn_text *out) {
    pn_text_add(out, NAMES[type->id]);
    if (pn_is_decimal(type->id))
        pn_text_format(out, "(%" PRId32 ", %" PRId32 ")", type->precision, type->scale);
    if (type->id == PN_FIXED_BINARY) pn_text_format(out, "(%" PRIu32 ")", type->size);
    if (has_unit(type->id) && type->zone)
        pn_text_format(out, "(%s, \"%s\")", UNITS[type->unit][0], type->zone);
    if (has_unit(type->id) && !type->zone) pn_text_format(out, "(%s)", UNITS[type->unit][0]);
    if (type->id < PN_LIST) return;
    pn_text_add(out, "(");
    if (type->id == PN_FIXED_LIST) pn_text_format(out, "%" PRIu32 " x ", type->size);
    if (type->id == PN_DICTIONARY) pn_text_format(out, "%s, ", NAMES[type->key]);
    for (const pn_field *child = type->children; child < type->children + type->child_count;
         child++) {
        if (child > type->children) pn_text_add(out, ", ");
        if (type->id == PN_MAP || type->id == PN_STRUCT)
            pn_text_format(out, "\"%s\": ", child->name);
        if (!child->nullable && type->id != PN_DICTIONARY) pn_text_add(out, "non-null ");
        print_type(&child->type, out);
        if (pn_is_list(type->id) && strcmp(child->name, "item") != 0)
            pn_text_format(out, ", field: '%s'", child->name);
    }
    pn_text_add(out, type->id != PN_MAP ? ")" : type->ordered ? ", sorted)" : ", unsorted)");
}

static pennon_status prepare_typeof(pn_binder *b, pn_term **call) {
    const pn_term *value = (*call)->args[0];
    const bool is_column = value->path && !value->result_type;
    pn_text name = {0};
    print_type(is_column ? &value->path[value->path_length - 1].field->type : pn_result_type(value),
               &name);
    pennon_status status =
        name.failed
            ? pn_out_of_memory(b->error)
            : pn_term_constant(b, PN_TYPE(PN_STRING), pn_value_bytes(pn_bytes_of(name.data)), call);
    pn_text_release(&name);
    return status;
}

/* The readers take what they recognise, after any blanks, off the front of `text`. */

static bool take(pn_bytes *text, const char *word) {
    const size_t size = strlen(word);
    pn_skip_blanks(text);
    if (text->size < size || memcmp(text->data, word, size) != 0) return false;
    const uint8_t next = text->size > size ? text->data[size] : 0;
    if (pn_is_letter((uint8_t)*word) && (pn_is_letter(next) || pn_is_digit(next))) return false;
    pn_skip(text, size);
    return true;
}

static bool take_number(pn_bytes *text, int32_t *out) {
    const bool negative = take(text, "-");
    int64_t number;
    const bool found = pn_take_digits(text, 9, &number);
    *out = (int32_t)(negative ? -number : number);
    return found;
}

static bool take_unit(pn_bytes *text, pn_time_unit *out) {
    for (*out = PN_SECOND; *out <= PN_NANO; ++*out) {
        if (take(text, UNITS[*out][0]) || take(text, UNITS[*out][1]) || take(text, UNITS[*out][2]))
            return true;
    }
    return false;
}

/* None, "UTC" or Some("UTC"). */
static bool take_zone(pn_arena *arena, pn_bytes *text, const char **out) {
    if (take(text, "None")) return true;
    const bool is_wrapped = take(text, "Some");
    if ((is_wrapped && !take(text, "(")) || !take(text, "\"")) return false;
    const uint8_t *end = memchr(text->data, '"', text->size);
    if (!end || end == text->data) return false;
    *out = pn_arena_copy(arena, text->data, (size_t)(end - text->data));
    pn_skip(text, (size_t)(end - text->data) + 1);
    return *out && (!is_wrapped || take(text, ")"));
}

static bool take_type(pn_arena *arena, pn_bytes *text, int depth, pn_type *out);

/* Of a list, perhaps after its size; or of a dictionary, after its key. */
static bool take_child(pn_arena *arena, pn_bytes *text, int depth, pn_type *out) {
    int32_t size = 0;
    pn_type key = {0};
    if (out->id == PN_FIXED_LIST &&
        !(take_number(text, &size) && size > 0 && (take(text, "x") || take(text, ","))))
        return false;
    if (out->id == PN_DICTIONARY && !(take_type(arena, text, depth, &key) && take(text, ",")))
        return false;
    pn_field *child = PN_NEW(arena, pn_field, 1);
    if (!child) return false;
    *child = (pn_field){"item", .nullable = true};
    *out = (pn_type){out->id, (uint32_t)size, .key = key.id, .child_count = 1, .children = child};
    return take_type(arena, text, depth, &child->type) &&
           (out->id != PN_DICTIONARY || child->type.id < PN_LIST);
}

static bool take_parameters(pn_arena *arena, pn_bytes *text, int depth, pn_type *out) {
    if (pn_is_decimal(out->id))
        return take_number(text, &out->precision) && take(text, ",") &&
               take_number(text, &out->scale);
    if (out->id == PN_FIXED_BINARY)
        return take_number(text, (int32_t *)&out->size) && out->size - 1 < WIDEST_BINARY;
    if (out->id >= PN_LIST)
        return out->id != PN_MAP && out->id != PN_STRUCT && take_child(arena, text, depth + 1, out);
    if (!take_unit(text, &out->unit) || out->id == (out->unit > PN_MILLI ? PN_TIME32 : PN_TIME64))
        return false;
    return (out->id != PN_TIMESTAMP || !take(text, ",") || take_zone(arena, text, &out->zone));
}

/* Views are taken as the plain types. */
static bool take_type(pn_arena *arena, pn_bytes *text, int depth, pn_type *out) {
    *out = PN_TYPE(take(text, "Utf8View")     ? PN_STRING
                   : take(text, "BinaryView") ? PN_BINARY
                                              : PN_NULL);
    if (out->id != PN_NULL) return true;
    while (out->id < PN_COUNT(NAMES) && !take(text, NAMES[out->id])) out->id++;
    if (out->id == PN_COUNT(NAMES) || depth > PN_MAX_TYPE_DEPTH) return false;
    const bool has_parameters = pn_is_decimal(out->id) || has_unit(out->id) ||
                                out->id == PN_FIXED_BINARY || out->id >= PN_LIST;
    if (has_parameters &&
        !(take(text, "(") && take_parameters(arena, text, depth, out) && take(text, ")")))
        return false;
    return pn_type_validate(out, NULL) == PENNON_OK;
}

static pennon_status cast_as(pn_binder *b, pn_term **call, const pn_type *type) {
    pn_type plain;
    PN_TRY(pn_plain_type(b, type, &plain));
    PN_TRY(pn_bind_cast(b, (pn_conversion)pn_variant(*call), (*call)->args[0], plain, call));
    return pn_term_with_result_type(b, call, *type);
}

static pennon_status prepare_arrow_cast(pn_binder *b, pn_term **call) {
    pn_bytes name;
    pn_type type;
    PN_TRY(pn_literal_argument(b, *call, 1, &name));
    pn_bytes rest = name;
    const bool is_type = take_type(b->arena, &rest, 0, &type);
    pn_skip_blanks(&rest);
    if (is_type && rest.size == 0) return cast_as(b, call, &type);
    return pn_unsupported(b->error, PENNON_REASON_FILTER,
                          "'%.100s' is not a type that can be cast to, such as Int32, "
                          "Timestamp(ms, \"UTC\") or FixedSizeList(3 x Float32)",
                          name.data);
}

static pennon_status prepare_cast_to_type(pn_binder *b, pn_term **call) {
    return cast_as(b, call, pn_result_type((*call)->args[1]));
}

/* pylance has this for its own use. */
static pennon_status prepare_halves(pn_binder *b, pn_term **call) {
    static const pn_field half = {"item", .nullable = true, .type.id = PN_FLOAT16};
    pn_type type = *pn_result_type((*call)->args[0]);
    type.children = &half;
    return cast_as(b, call, &type);
}

const pn_function pn_arrow_type_functions[] = {
    {"_cast_list_f16", "l", .prepare = prepare_halves, .variant = PN_CAST},
    {"arrow_typeof", "a", .prepare = prepare_typeof, .takes_nulls = true},
    {"arrow_cast", "at", .prepare = prepare_arrow_cast, .variant = PN_CAST, .takes_nulls = true},
    {"arrow_try_cast", "at", .prepare = prepare_arrow_cast, .variant = PN_TRY_CAST,
     .takes_nulls = true},
    {"cast_to_type", "aa", .prepare = prepare_cast_to_type, .variant = PN_CAST,
     .takes_nulls = true},
    {"try_cast_to_type", "aa", .prepare = prepare_cast_to_type, .variant = PN_TRY_CAST,
     .takes_nulls = true},
    {0},
};
