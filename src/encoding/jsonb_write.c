/* JSON text (RFC 8259) to JSONB.
 *
 * The bytes of each value are appended to the output as it is read. When a container ends, those of
 * its members are laid out again after a header and their entries, and moved down into their place.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "encoding/jsonb.h"

enum { DEEPEST = 512, LARGEST_ENTRY = 0x0fffffff };

/* A value of a container that is still open. Its key, if any, lies just before it. */
typedef struct member {
    const uint8_t *output; /* set for sorting */
    size_t start, key_size, size;
    pn_jsonb_type type;
} member;

typedef struct writer {
    const uint8_t *text, *at, *end;
    pn_buffer *members, *out;
    pennon_error *error;
} writer;

static pennon_status refuse(const writer *w, const char *expected) {
    return pn_invalid(w->error, "'%.*s' is not JSON: expected %s at byte %td",
                      (int)pn_min((size_t)(w->end - w->text), 60), w->text, expected,
                      w->at - w->text + 1);
}

static uint8_t peek(const writer *w) { return w->at < w->end ? *w->at : 0; }
static bool at_digit(const writer *w) { return (uint8_t)(peek(w) - '0') < 10; }

static bool take(writer *w, uint8_t wanted) {
    const bool is_next = peek(w) == wanted;
    w->at += is_next;
    return is_next;
}

static void skip_blanks(writer *w) {
    while (take(w, ' ') || take(w, '\n') || take(w, '\r') || take(w, '\t')) {
    }
}

static bool take_word(writer *w, const char *word) {
    const size_t size = strlen(word);
    if ((size_t)(w->end - w->at) < size || memcmp(w->at, word, size) != 0) return false;
    w->at += size;
    return true;
}

static pennon_status put_word(pn_buffer *out, uint32_t word, pennon_error *error) {
    word = __builtin_bswap32(word);
    return pn_buffer_append(out, &word, sizeof word, error);
}

static pennon_status put_entry(pn_buffer *out, pn_jsonb_type type, size_t size,
                               pennon_error *error) {
    if (size > LARGEST_ENTRY)
        return pn_unsupported(error, PENNON_REASON_LIMIT,
                              "a value within JSON has more than 256 MiB");
    return put_word(out, (uint32_t)type << 28 | (uint32_t)size, error);
}

/* The four digits after \u, or a negative number. */
static int32_t take_code_unit(writer *w) {
    static const char digits[] = "0123456789abcdef0123456789ABCDEF";
    int32_t unit = 0;
    for (int i = 0; i < 4; i++, w->at++) {
        const char *digit = peek(w) ? strchr(digits, peek(w)) : NULL;
        if (!digit) return -1;
        unit = unit * 16 + (int32_t)(digit - digits) % 16;
    }
    return unit;
}

static pennon_status put_code_point(writer *w) {
    int32_t code = take_code_unit(w);
    if (code >= 0xd800 && code < 0xe000) {
        const int32_t low = code < 0xdc00 && take_word(w, "\\u") ? take_code_unit(w) : -1;
        code =
            low >= 0xdc00 && low < 0xe000 ? 0x10000 + ((code - 0xd800) << 10) + low - 0xdc00 : -1;
    }
    if (code < 0) return refuse(w, "the code of a character");
    static const uint8_t marks[] = {0, 0, 0xc0, 0xe0, 0xf0};
    const size_t size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    uint8_t bytes[4];
    for (size_t i = size; --i > 0; code >>= 6) bytes[i] = 0x80 | (code & 0x3f);
    bytes[0] = (uint8_t)(marks[size] | code);
    return pn_buffer_append(w->out, bytes, size, w->error);
}

/* After the opening quote. */
static pennon_status put_string(writer *w) {
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (;;) {
        const uint8_t *start = w->at;
        while (peek(w) >= ' ' && peek(w) != '"' && peek(w) != '\\') w->at++;
        PN_TRY(pn_buffer_append(w->out, start, (size_t)(w->at - start), w->error));
        if (take(w, '"')) return PENNON_OK;
        if (!take(w, '\\')) return refuse(w, "a closing quote");
        if (take(w, 'u')) {
            PN_TRY(put_code_point(w));
            continue;
        }
        const char *escape = peek(w) ? strchr(escapes, peek(w)) : NULL;
        if (!escape) return refuse(w, "an escape");
        w->at++;
        PN_TRY(pn_buffer_append(w->out, &meanings[escape - escapes], 1, w->error));
    }
}

static pennon_status put_number_bytes(writer *w, unsigned kind, uint64_t bits, size_t width) {
    uint8_t bytes[9] = {(uint8_t)(kind << 4)};
    for (size_t i = width; i > 0; i--, bits >>= 8) bytes[i] = (uint8_t)bits;
    return pn_buffer_append(w->out, bytes, 1 + width, w->error);
}

static pennon_status put_integer(writer *w, bool is_negative, uint64_t magnitude) {
    if (magnitude == 0) return put_number_bytes(w, PN_JSONB_ZERO, 0, 0);
    const uint64_t needed = is_negative ? (magnitude - 1) << 1 : magnitude;
    const size_t width = needed >> 32 ? 8 : needed >> 16 ? 4 : needed >> 8 ? 2 : 1;
    return put_number_bytes(w, is_negative ? PN_JSONB_SIGNED : PN_JSONB_UNSIGNED,
                            is_negative ? -magnitude : magnitude, width);
}

/* Appends a run of digits, of which there must be one. */
static pennon_status copy_digits(writer *w, size_t *count) {
    const uint8_t *start = w->at;
    while (at_digit(w)) w->at++;
    *count = (size_t)(w->at - start);
    return *count ? pn_buffer_append(w->out, start, *count, w->error) : refuse(w, "a digit");
}

static pennon_status take_exponent(writer *w, int64_t *out) {
    const bool is_negative = !take(w, '+') && take(w, '-');
    if (!at_digit(w)) return refuse(w, "a digit");
    for (; at_digit(w); w->at++)
        *out = (int64_t)pn_min((uint64_t)*out * 10 + (*w->at - '0'), INT32_MAX);
    if (is_negative) *out = -*out;
    return PENNON_OK;
}

/* The digits are put together without their point, so that strtod() reads them in any locale. */
static pennon_status put_number(writer *w) {
    const size_t start = w->out->size;
    const bool is_negative = take(w, '-');
    size_t whole, fraction = 0;
    int64_t exponent = 0;
    PN_TRY(copy_digits(w, &whole));
    if (take(w, '.')) PN_TRY(copy_digits(w, &fraction));
    const bool has_exponent = take(w, 'e') || take(w, 'E');
    if (has_exponent) PN_TRY(take_exponent(w, &exponent));
    PN_TRY(pn_buffer_reserve(w->out, 24, w->error));
    char *digits = (char *)w->out->data + start;
    w->out->size = start;

    uint64_t magnitude = 0;
    bool is_integer = !fraction && !has_exponent;
    for (size_t i = 0; i < whole && is_integer; i++)
        is_integer = !__builtin_mul_overflow(magnitude, 10, &magnitude) &&
                     !__builtin_add_overflow(magnitude, digits[i] - '0', &magnitude);
    if (is_integer && (!is_negative || magnitude <= 1ULL << 63))
        return put_integer(w, is_negative, magnitude);
    (void)snprintf(digits + whole + fraction, 24, "e%" PRId64, exponent - (int64_t)fraction);
    const double real = strtod(digits, NULL) * (is_negative ? -1 : 1);
    if (isinf(real))
        return put_number_bytes(w, is_negative ? PN_JSONB_NEGATIVE_INFINITE : PN_JSONB_INFINITE, 0,
                                0);
    return put_number_bytes(w, PN_JSONB_DOUBLE, pn_load(&real, sizeof real), 8);
}

static pn_bytes key_of(const member *m) {
    return (pn_bytes){m->output + m->start - m->key_size, m->key_size};
}

static int compare_members(const void *left, const void *right) {
    const member *a = left, *b = right;
    const int order = memcmp(key_of(a).data, key_of(b).data, pn_min(a->key_size, b->key_size));
    if (order) return order;
    if (a->key_size != b->key_size) return a->key_size < b->key_size ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

static size_t sort_members(member *members, size_t count, const uint8_t *output) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) members[i].output = output;
    if (count) qsort(members, count, sizeof *members, compare_members);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 == count || !pn_bytes_equal(key_of(&members[i]), key_of(&members[i + 1])))
            members[kept++] = members[i];
    }
    return kept;
}

/* Replaces the output from `start` on by the container of the members from `first` on. */
static pennon_status close_container(writer *w, unsigned kind, size_t start, size_t first) {
    pn_buffer *out = w->out;
    member *members = (member *)w->members->data + first;
    size_t count = w->members->size / sizeof *members - first;
    const size_t end = out->size, key_count = kind == PN_JSONB_OBJECT;
    w->members->size = first * sizeof *members;
    PN_TRY(pn_buffer_reserve(out, 4 + 8 * count + end - start, w->error));
    if (key_count) count = sort_members(members, count, out->data);
    PN_TRY(put_word(out, kind << 29 | (kind == PN_JSONB_SCALAR ? 0 : (uint32_t)count), w->error));
    for (size_t i = 0; i < count * key_count; i++)
        PN_TRY(put_entry(out, PN_JSONB_STRING, members[i].key_size, w->error));
    for (size_t i = 0; i < count; i++)
        PN_TRY(put_entry(out, members[i].type, members[i].size, w->error));
    for (size_t i = 0; i < count * key_count; i++)
        PN_TRY(pn_buffer_append(out, key_of(&members[i]).data, members[i].key_size, w->error));
    for (size_t i = 0; i < count; i++)
        PN_TRY(pn_buffer_append(out, out->data + members[i].start, members[i].size, w->error));
    memmove(out->data + start, out->data + end, out->size - end);
    out->size -= end - start;
    return PENNON_OK;
}

static pennon_status put_member(writer *w, bool has_key, int depth);

static pennon_status put_container(writer *w, unsigned kind, int depth) {
    const size_t start = w->out->size, first = w->members->size / sizeof(member);
    const bool is_object = kind == PN_JSONB_OBJECT;
    if (depth == DEEPEST)
        return pn_unsupported(w->error, PENNON_REASON_LIMIT, "JSON is nested more than %d deep",
                              DEEPEST);
    skip_blanks(w);
    if (peek(w) != (is_object ? '}' : ']')) {
        do {
            PN_TRY(put_member(w, is_object, depth + 1));
        } while (take(w, ','));
    }
    if (!take(w, is_object ? '}' : ']')) return refuse(w, is_object ? "',' or '}'" : "',' or ']'");
    return close_container(w, kind, start, first);
}

static pennon_status put_value(writer *w, int depth, pn_jsonb_type *type) {
    *type = PN_JSONB_CONTAINER;
    if (take(w, '{')) return put_container(w, PN_JSONB_OBJECT, depth);
    if (take(w, '[')) return put_container(w, PN_JSONB_ARRAY, depth);
    *type = PN_JSONB_STRING;
    if (take(w, '"')) return put_string(w);
    *type = PN_JSONB_NUMBER;
    if (peek(w) == '-' || at_digit(w)) return put_number(w);
    *type = take_word(w, "true")    ? PN_JSONB_TRUE
            : take_word(w, "false") ? PN_JSONB_FALSE
                                    : PN_JSONB_NULL;
    return *type != PN_JSONB_NULL || take_word(w, "null") ? PENNON_OK : refuse(w, "a value");
}

static pennon_status put_member(writer *w, bool has_key, int depth) {
    member m = {.start = w->out->size};
    skip_blanks(w);
    if (has_key) {
        PN_TRY(take(w, '"') ? put_string(w) : refuse(w, "a key in double quotes"));
        m.key_size = w->out->size - m.start;
        m.start = w->out->size;
        skip_blanks(w);
        if (!take(w, ':')) return refuse(w, "':'");
        skip_blanks(w);
    }
    PN_TRY(put_value(w, depth, &m.type));
    skip_blanks(w);
    m.size = w->out->size - m.start;
    return pn_buffer_append(w->members, &m, sizeof m, w->error);
}

pennon_status pn_jsonb_write_text(pn_bytes text, pn_buffer *scratch, pn_buffer *out,
                                  pennon_error *error) {
    if (text.size == 0 || !pn_is_utf8(text))
        return pn_invalid(error, "JSON must be UTF-8, and not empty");
    writer w = {text.data, text.data, text.data + text.size, scratch, out, error};
    const size_t start = out->size;
    PN_TRY(pn_buffer_reset(scratch, 0, error));
    PN_TRY(put_member(&w, false, 0));
    if (w.at != w.end) return refuse(&w, "the end");
    if (((const member *)scratch->data)->type == PN_JSONB_CONTAINER) return PENNON_OK;
    return close_container(&w, PN_JSONB_SCALAR, start, 0);
}

pennon_status pn_jsonb_write_values(const pn_jsonb *values, size_t count, bool as_array,
                                    pn_buffer *out, pennon_error *error) {
    PN_TRY(put_word(
        out, as_array ? (uint32_t)PN_JSONB_ARRAY << 29 | (uint32_t)count : PN_JSONB_SCALAR << 29,
        error));
    for (size_t i = 0; i < count; i++)
        PN_TRY(put_entry(out, values[i].type, values[i].bytes.size, error));
    for (size_t i = 0; i < count; i++)
        PN_TRY(pn_buffer_append(out, values[i].bytes.data, values[i].bytes.size, error));
    return PENNON_OK;
}
