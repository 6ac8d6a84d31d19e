/* A document as text. */
#include <math.h>
#include <stdio.h>

#include "base/shortest.h"
#include "encoding/jsonb.h"

/* Room for any number or word, with the punctuation around it. */
enum { LONGEST_TOKEN = 40 };

/* A container that is being printed. They are kept on the heap, so any depth can be read. */
typedef struct container {
    pn_jsonb_items items;
    bool has_printed;
} container;

typedef struct printer {
    pn_buffer *out;
    size_t limit;
    pn_buffer *open; /* containers, the innermost last */
    pennon_error *error;
} printer;

static pennon_status put(const printer *p, const void *bytes, size_t size) {
    if (!pn_within(p->out->size, size, p->limit)) return pn_batch_full(p->error);
    return pn_buffer_append(p->out, bytes, size, p->error);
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

static pennon_status put_number(const printer *p, pn_jsonb value) {
    pn_jsonb_number number;
    PN_TRY(pn_jsonb_read_number(value, &number, p->error));
    if (!number.is_integer) return put_double(p, number.real);
    return put_integer(p, number.integer < 0,
                       (uint64_t)(number.integer < 0 ? -number.integer : number.integer));
}

/* Of a container, only the start. */
static pennon_status put_value(const printer *p, pn_jsonb value) {
    switch (value.type) {
    case PN_JSONB_NULL: return put_text(p, "null");
    case PN_JSONB_STRING: return put_string(p, value.bytes);
    case PN_JSONB_NUMBER: return put_number(p, value);
    case PN_JSONB_FALSE: return put_text(p, "false");
    case PN_JSONB_TRUE: return put_text(p, "true");
    default: break;
    }
    container opened = {0};
    PN_TRY(pn_jsonb_items_of(value, &opened.items, p->error));
    PN_TRY(pn_buffer_append(p->open, &opened, sizeof opened, p->error));
    const unsigned kind = opened.items.kind;
    return kind == PN_JSONB_SCALAR ? PENNON_OK : put(p, kind == PN_JSONB_OBJECT ? "{" : "[", 1);
}

static pennon_status put_next_value(const printer *p, container *in) {
    pn_bytes key = {0};
    pn_jsonb value;
    PN_TRY(pn_jsonb_next(&in->items, &key, &value, p->error));
    if (in->has_printed) PN_TRY(put_text(p, ","));
    in->has_printed = true;
    if (in->items.kind == PN_JSONB_OBJECT) {
        PN_TRY(put_string(p, key));
        PN_TRY(put_text(p, ":"));
    }
    return put_value(p, value);
}

pennon_status pn_jsonb_print(pn_jsonb value, pn_buffer *to, size_t limit, pn_buffer *stack,
                             pennon_error *error) {
    const printer p = {to, limit, stack, error};
    stack->size = 0;
    PN_TRY(put_value(&p, value));
    while (stack->size) {
        container *innermost = (container *)pn_buffer_end(stack) - 1;
        const unsigned kind = innermost->items.kind;
        if (pn_jsonb_left(&innermost->items)) {
            PN_TRY(put_next_value(&p, innermost));
            continue;
        }
        if (kind != PN_JSONB_SCALAR) PN_TRY(put(&p, kind == PN_JSONB_OBJECT ? "}" : "]", 1));
        stack->size -= sizeof *innermost;
    }
    return PENNON_OK;
}

static pennon_status put_document(const printer *p, pn_bytes stored) {
    if (pn_jsonb_is_text(stored)) return put(p, stored.data, stored.size);
    pn_jsonb root;
    PN_TRY(pn_jsonb_root(stored, &root, p->error));
    return pn_jsonb_print(root, p->out, p->limit, p->open, p->error);
}

static pennon_status put_rows(const printer *p, const pn_array *documents, pn_array *out) {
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
    pn_buffer stack = {.memory = to->values.memory};
    pennon_status status =
        put_rows(&(printer){&to->values, to->limit, &stack, error}, documents, to);
    pn_buffer_release(&stack);
    PN_TRY(status);
    if (pn_array_has_nulls(documents))
        PN_TRY(pn_array_mark_nulls(to, documents->validity.data,
                                   pn_rows_range(0, documents->length), error));
    return pn_array_check_text(to, first, error);
}
