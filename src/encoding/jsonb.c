#include "encoding/jsonb.h"

#include <math.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/shortest.h"

enum { SCALAR = 1, OBJECT = 2, ARRAY = 4 };
enum { NULL_ENTRY, STRING_ENTRY, NUMBER_ENTRY, FALSE_ENTRY, TRUE_ENTRY, CONTAINER_ENTRY };
enum { ZERO, NOT_A_NUMBER, INFINITE, NEGATIVE_INFINITE, SIGNED, UNSIGNED, DOUBLE };

/* Room for any number or word, with the punctuation around it. */
enum { LONGEST_TOKEN = 40 };

/* A container that is being printed. They are kept on the heap, so any depth can be read. */
typedef struct container {
    unsigned kind;
    bool has_printed;
    pn_cursor key_entries, keys;
    pn_cursor entries, values;
} container;

typedef struct printer {
    pn_array *out;
    pn_buffer open; /* containers, the innermost last */
    pennon_error *error;
} printer;

static pennon_status malformed(const printer *p) {
    return pn_corrupt(p->error, "a JSON value's binary form is malformed");
}

static uint32_t next_word(pn_cursor *in) { return __builtin_bswap32(pn_cursor_u32le(in)); }
static uint32_t entry_size(uint32_t entry) { return entry & 0x0fffffff; }

static pennon_status put(const printer *p, const void *bytes, size_t size) {
    PN_TRY(pn_array_reserve_values(p->out, size, p->error));
    return pn_buffer_append(&p->out->values, bytes, size, p->error);
}

static inline pennon_status put_text(const printer *p, const char *text) {
    return put(p, text, strlen(text));
}

static pennon_status put_string(const printer *p, pn_bytes text) {
    static const char letters['\\' + 1] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                           ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
    PN_TRY(put_text(p, "\""));
    size_t done = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') continue;
        char escape[8] = {'\\', letters[byte]};
        if (!letters[byte]) snprintf(escape, sizeof escape, "\\u%04x", byte);
        PN_TRY(put(p, text.data + done, i - done));
        PN_TRY(put_text(p, escape));
        done = i + 1;
    }
    PN_TRY(put(p, text.data + done, text.size - done));
    return put_text(p, "\"");
}

/* Returns where the digits start; they stop at `end`. */
static char *digits_before(char *end, uint64_t number) {
    do {
        *--end = (char)('0' + number % 10);
    } while (number /= 10);
    return end;
}

static pennon_status put_integer(const printer *p, bool is_negative, uint64_t magnitude) {
    char text[LONGEST_TOKEN], *end = text + sizeof text, *start = digits_before(end, magnitude);
    if (is_negative) *--start = '-';
    return put(p, start, (size_t)(end - start));
}

/* With a point from 0.00001 to below 1e16, and otherwise with an exponent. */
static pennon_status put_double(const printer *p, double value) {
    static const char zeros[] = "0000000000000000";
    if (!isfinite(value)) return put_text(p, "null");
    pn_decimal number = pn_shortest(value, false);
    char room[LONGEST_TOKEN] = "", text[2 * LONGEST_TOKEN];
    const char *digits = digits_before(room + sizeof room - 1, number.digits);
    int count = (int)strlen(digits), point = count + number.exponent;
    if (point > 16 || point < -4) {
        snprintf(text, sizeof text, "%c%s%se%+d", *digits, count > 1 ? "." : "", digits + 1,
                 point - 1);
    } else if (point >= count) {
        snprintf(text, sizeof text, "%s%.*s.0", digits, point - count, zeros);
    } else if (point > 0) {
        snprintf(text, sizeof text, "%.*s.%s", point, digits, digits + point);
    } else {
        snprintf(text, sizeof text, "0.%.*s%s", -point, zeros, digits);
    }
    if (signbit(value)) PN_TRY(put_text(p, "-"));
    return put_text(p, text);
}

static pennon_status put_number(const printer *p, pn_bytes stored) {
    if (stored.size == 0) return malformed(p);
    unsigned kind = stored.data[0] >> 4;
    size_t width = stored.size - 1;
    if (kind > DOUBLE)
        return pn_unsupported(p->error, PENNON_REASON_ENCODING,
                              "decimal numbers in binary JSON are not read");
    if (kind < SIGNED) return put_text(p, kind == ZERO ? "0" : "null");
    if (width == 0 || width > 8 || (kind == DOUBLE && width != 8)) return malformed(p);

    bool is_negative = kind == SIGNED && stored.data[1] >= 0x80;
    uint64_t bits = is_negative ? UINT64_MAX : 0;
    for (size_t i = 1; i <= width; i++) bits = bits << 8 | stored.data[i];
    if (kind != DOUBLE) return put_integer(p, is_negative, is_negative ? -bits : bits);
    double value;
    memcpy(&value, &bits, sizeof value);
    return put_double(p, value);
}

static pennon_status open_container(printer *p, pn_bytes stored) {
    pn_cursor in = pn_cursor_over(stored);
    uint32_t header = next_word(&in);
    container opened = {.kind = header >> 29};
    uint64_t count = opened.kind == SCALAR ? 1 : header & 0x1fffffff, key_bytes = 0;
    opened.key_entries =
        pn_cursor_over(pn_cursor_bytes(&in, opened.kind == OBJECT ? 4 * count : 0));
    opened.entries = pn_cursor_over(pn_cursor_bytes(&in, 4 * count));
    for (pn_cursor keys = opened.key_entries; keys.left;) key_bytes += entry_size(next_word(&keys));
    opened.keys = pn_cursor_over(pn_cursor_bytes(&in, key_bytes));
    opened.values = in;
    if (in.overrun || (opened.kind != SCALAR && opened.kind != OBJECT && opened.kind != ARRAY))
        return malformed(p);
    PN_TRY(pn_buffer_append(&p->open, &opened, sizeof opened, p->error));
    return opened.kind == SCALAR ? PENNON_OK : put(p, opened.kind == OBJECT ? "{" : "[", 1);
}

static pennon_status put_next_value(printer *p, container *in) {
    if (in->has_printed) PN_TRY(put_text(p, ","));
    in->has_printed = true;
    if (in->kind == OBJECT) {
        uint32_t key = next_word(&in->key_entries);
        if (key >> 28 != STRING_ENTRY) return malformed(p);
        PN_TRY(put_string(p, pn_cursor_bytes(&in->keys, entry_size(key))));
        PN_TRY(put_text(p, ":"));
    }
    uint32_t entry = next_word(&in->entries);
    pn_bytes value = pn_cursor_bytes(&in->values, entry_size(entry));
    if (in->values.overrun) return malformed(p);
    switch (entry >> 28) {
    case NULL_ENTRY: return put_text(p, "null");
    case STRING_ENTRY: return put_string(p, value);
    case NUMBER_ENTRY: return put_number(p, value);
    case FALSE_ENTRY: return put_text(p, "false");
    case TRUE_ENTRY: return put_text(p, "true");
    case CONTAINER_ENTRY: return open_container(p, value);
    default:
        return pn_unsupported(p->error, PENNON_REASON_ENCODING,
                              "values of type %" PRIu32 " in binary JSON are not read",
                              entry >> 28);
    }
}

/* A header starts with one of these bytes only if it is a scalar's, and then zeros follow. */
static bool is_text(pn_bytes stored) {
    return !memchr(stored.data, 0, stored.size) &&
           strchr("{[\"-0123456789tfn \t\r\n", *stored.data);
}

static pennon_status put_document(printer *p, pn_bytes stored) {
    if (stored.size == 0) return put_text(p, "null");
    if (is_text(stored)) return put(p, stored.data, stored.size);
    PN_TRY(open_container(p, stored));
    while (p->open.size) {
        container *innermost = (container *)pn_buffer_end(&p->open) - 1;
        if (innermost->entries.left) {
            PN_TRY(put_next_value(p, innermost));
            continue;
        }
        if (innermost->kind != SCALAR) PN_TRY(put(p, innermost->kind == OBJECT ? "}" : "]", 1));
        p->open.size -= sizeof *innermost;
    }
    return PENNON_OK;
}

static pennon_status put_rows(printer *p, const pn_array *documents) {
    pn_array *out = p->out;
    PN_TRY(pn_array_reserve_offsets(out, documents->length, p->error));
    for (size_t row = 0; row < documents->length; row++) {
        if (pn_array_is_valid(documents, row))
            PN_TRY(put_document(p, pn_array_value(documents, row)));
        pn_uint_put(pn_buffer_end(&out->offsets), out->width, row, out->values.size);
    }
    out->offsets.size += documents->length * out->width;
    return pn_array_grow(out, documents->length, p->error);
}

pennon_status pn_jsonb_append_text(pn_array *to, const pn_array *documents, pennon_error *error) {
    size_t first = to->length;
    printer p = {.out = to, .open.memory = to->values.memory, .error = error};
    pennon_status status = put_rows(&p, documents);
    pn_buffer_release(&p.open);
    PN_TRY(status);
    if (pn_array_has_nulls(documents))
        PN_TRY(pn_array_mark_nulls(to, documents->validity.data,
                                   pn_rows_range(0, documents->length), error));
    return pn_array_check_text(to, first, error);
}
