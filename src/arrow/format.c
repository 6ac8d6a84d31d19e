#include "arrow/format.h"

#include <stdlib.h>

static const char UNITS[] = "smun";

/* The whole format of a type without parameters; for the others, what comes before those. */
static const char *const FORMATS[] = {
    [PN_NULL] = "n",          [PN_BOOL] = "b",         [PN_INT8] = "c",
    [PN_INT16] = "s",         [PN_INT32] = "i",        [PN_INT64] = "l",
    [PN_UINT8] = "C",         [PN_UINT16] = "S",       [PN_UINT32] = "I",
    [PN_UINT64] = "L",        [PN_FLOAT16] = "e",      [PN_FLOAT32] = "f",
    [PN_FLOAT64] = "g",       [PN_DECIMAL128] = "d:",  [PN_DECIMAL256] = "d:",
    [PN_DATE32] = "tdD",      [PN_DATE64] = "tdm",     [PN_TIME32] = "tt",
    [PN_TIME64] = "tt",       [PN_TIMESTAMP] = "ts",   [PN_DURATION] = "tD",
    [PN_FIXED_BINARY] = "w:", [PN_STRING] = "u",       [PN_LARGE_STRING] = "U",
    [PN_BINARY] = "z",        [PN_LARGE_BINARY] = "Z", [PN_LIST] = "+l",
    [PN_LARGE_LIST] = "+L",   [PN_FIXED_LIST] = "+w:", [PN_MAP] = "+m",
    [PN_STRUCT] = "+s",
};

static bool has_unit(pn_type_id id) { return id >= PN_TIME32 && id <= PN_DURATION; }

void pn_type_format(const pn_type *type, pn_text *out) {
    pn_type_id id = type->id == PN_DICTIONARY ? type->key : type->id;
    /* These two have a size only as arrow/layouts.h gives them one. */
    const bool has_views = type->size && (pn_is_string(id) || pn_is_binary(id));
    const char *bits = id == PN_DECIMAL256 ? ",256" : type->size ? ",64" : "";
    pn_text_add(out, !has_views ? FORMATS[id] : pn_is_string(id) ? "vu" : "vz");
    if (has_unit(id)) pn_text_add_bytes(out, &UNITS[type->unit], 1);
    if (id == PN_TIMESTAMP) pn_text_format(out, ":%s", type->zone ? type->zone : "");
    if (id == PN_FIXED_BINARY || id == PN_FIXED_LIST) pn_text_format(out, "%" PRIu32, type->size);
    if (pn_is_decimal(id))
        pn_text_format(out, "%" PRId32 ",%" PRId32 "%s", type->precision, type->scale, bits);
}

static bool read_number(const char **text, int32_t *out) {
    char *end = NULL;
    long number = strtol(*text, &end, 10);
    bool fits = end != *text && number >= INT32_MIN && number <= INT32_MAX;
    *text = end;
    *out = fits ? (int32_t)number : 0;
    return fits;
}

static bool read_decimal(const char *text, pn_type *type) {
    if (!read_number(&text, &type->precision) || *text++ != ',' ||
        !read_number(&text, &type->scale))
        return false;
    if (type->id == PN_DECIMAL256) return strcmp(text, ",256") == 0;
    return !*text || strcmp(text, ",128") == 0;
}

static bool read_unit(const char *text, pn_type *type) {
    const char *unit = *text ? strchr(UNITS, *text++) : NULL;
    if (!unit) return false;
    type->unit = (pn_time_unit)(unit - UNITS);
    if (type->id == PN_TIME32 && type->unit > PN_MILLI) return false;
    if (type->id != PN_TIMESTAMP) return !*text;
    if (*text++ != ':') return false;
    type->zone = *text ? text : NULL;
    return true;
}

static bool read_parameters(const char *text, pn_type *type) {
    if (pn_is_decimal(type->id)) return read_decimal(text, type);
    if (has_unit(type->id)) return read_unit(text, type);
    if (type->id != PN_FIXED_BINARY && type->id != PN_FIXED_LIST) return !*text;
    int32_t size = 0;
    bool is_size = read_number(&text, &size) && !*text && size >= 0;
    type->size = (uint32_t)size;
    return is_size;
}

pennon_status pn_type_from_format(const char *format, pn_type *out, pennon_error *error) {
    for (size_t id = 0; id < PN_COUNT(FORMATS); id++) {
        size_t length = strlen(FORMATS[id]);
        *out = (pn_type){.id = (pn_type_id)id};
        if (strncmp(format, FORMATS[id], length) == 0 && read_parameters(format + length, out))
            return PENNON_OK;
    }
    const char *kind = format[0] == 'v' || strncmp(format, "+v", 2) == 0 ? "a view type"
                       : strncmp(format, "ti", 2) == 0                   ? "an interval type"
                       : strncmp(format, "+u", 2) == 0                   ? "a union type"
                       : strcmp(format, "+r") == 0                       ? "run-end encoding"
                                                                         : "a type";
    return pn_unsupported(error, PENNON_REASON_TYPE,
                          "the Arrow format '%s' is %s that Pennon does not support", format, kind);
}
