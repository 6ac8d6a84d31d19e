/* The functions on text. Lengths and positions count code points, from 1. */
#include <utf8proc.h>

#include "base/utf8.h"
#include "expr/functions/function.h"
#include "expr/functions/md5.h"

enum {
    SHARP_S = 0xdf,
    DOTTED_CAPITAL_I = 0x130,
    CAPITAL_SIGMA = 0x3a3,
    FINAL_SIGMA = 0x3c2,
    SIGMA = 0x3c3
};

static pn_bytes slice(pn_bytes text, size_t from, size_t to) {
    return (pn_bytes){text.data + from, to - from};
}

static size_t count_characters(pn_bytes text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += !pn_utf8_continues(text.data[i]);
    return count;
}

/* Where `part` next occurs from `at` on, or SIZE_MAX. */
static size_t find_from(pn_bytes text, size_t at, pn_bytes part) {
    const uint8_t *found = memmem(text.data + at, text.size - at, part.data, part.size);
    return found ? (size_t)(found - text.data) : SIZE_MAX;
}

/* Advances *at. The end, or a byte that is no UTF-8, reads as U+FFFD. */
static int32_t take_character(pn_bytes text, size_t *at) {
    int32_t character = -1;
    utf8proc_ssize_t size =
        utf8proc_iterate(text.data + *at, (utf8proc_ssize_t)(text.size - *at), &character);
    *at += size > 0 ? (size_t)size : 1;
    return character < 0 ? 0xfffd : character;
}

static bool has_case(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

static void map_ascii(pn_op op, const uint8_t *restrict from, size_t size, uint8_t *restrict to) {
    const uint8_t first = op == PN_OP_UPPER ? 'a' : 'A';
    for (size_t i = 0; i < size; i++)
        to[i] = from[i] ^ ((uint8_t)(from[i] - first) < 26 ? 0x20 : 0);
}

/* `rest` follows the character. ILIKE maps one character to one, so that _ still matches it. */
static pennon_status add_mapped(pn_call *call, int32_t before, int32_t character, pn_bytes rest) {
    pn_op op = call->term->op;
    if (op == PN_OP_UPPER && character == SHARP_S) return pn_call_add_text(call, pn_bytes_of("SS"));
    if (op == PN_OP_LOWER && character == DOTTED_CAPITAL_I)
        return pn_call_add_text(call, pn_bytes_of("i\xcc\x87"));
    int32_t mapped = op == PN_OP_UPPER ? utf8proc_toupper(character) : utf8proc_tolower(character);
    if (op == PN_OP_ILIKE && mapped == FINAL_SIGMA) mapped = SIGMA;
    if (op == PN_OP_LOWER && character == CAPITAL_SIGMA && has_case(before) &&
        !has_case(take_character(rest, &(size_t){0})))
        mapped = FINAL_SIGMA;
    uint8_t bytes[4];
    return pn_call_add_text(call, (pn_bytes){bytes, (size_t)utf8proc_encode_char(mapped, bytes)});
}

static pennon_status map_case_row(pn_call *call) {
    pn_bytes text = call->args[0].bytes;
    if (pn_is_ascii(text)) {
        PN_TRY(pn_call_add_text(call, text));
        map_ascii(call->term->op, text.data, text.size, call->scratch->text.data);
        return PENNON_OK;
    }
    int32_t before = ' ';
    for (size_t at = 0; at < text.size;) {
        int32_t character = take_character(text, &at);
        PN_TRY(add_mapped(call, before, character, slice(text, at, text.size)));
        before = character;
    }
    return PENNON_OK;
}

/* ASCII keeps its offsets, and maps in one pass over all rows. */
static bool map_case_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const pn_array *text = args[0];
    pn_bytes all = pn_buffer_bytes(&text->values);
    if (all.size > INT32_MAX || !pn_is_ascii(all) ||
        pn_buffer_reset(&out->values, all.size, NULL) != PENNON_OK ||
        pn_buffer_resize(&out->offsets, (out->length + 1) * sizeof(uint32_t), NULL) != PENNON_OK)
        return false;
    for (size_t i = 0; i <= out->length; i++)
        ((uint32_t *)out->offsets.data)[i] = (uint32_t)pn_array_offset(text, i);
    map_ascii(term->op, all.data, all.size, out->values.data);
    return true;
}

static pennon_status prepare_map_case(pn_binder *b, pn_term **call) {
    (void)b;
    (*call)->kernel = map_case_kernel;
    return PENNON_OK;
}

pennon_status pn_bind_case_fold(pn_binder *b, pn_term *text, pn_term **out) {
    PN_TRY(pn_term_start(b, PN_TERM_CALL, PN_TYPE(PN_STRING), &text, 1, out));
    (*out)->op = PN_OP_ILIKE;
    (*out)->function = map_case_row;
    (*out)->kernel = map_case_kernel;
    return pn_term_finish(b, *out);
}

static bool counts_characters(const pn_term *term) {
    return term->op == PN_OP_LENGTH && pn_is_string(term->args[0]->type.id);
}

static pennon_status length_row(pn_call *call) {
    pn_bytes text = call->args[0].bytes;
    return pn_call_return(
        call, pn_value_integer(counts_characters(call->term) ? count_characters(text) : text.size));
}

static bool length_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    bool by_character = counts_characters(term) && !pn_is_ascii(pn_buffer_bytes(&args[0]->values));
    for (size_t i = 0; i < out->length; i++) {
        pn_bytes text = pn_array_value(args[0], i);
        ((uint64_t *)out->values.data)[i] = by_character ? count_characters(text) : text.size;
    }
    return true;
}

static pennon_status prepare_length(pn_binder *b, pn_term **call) {
    (void)b;
    (*call)->kernel = length_kernel;
    return PENNON_OK;
}

static pennon_status btrim_row(pn_call *call) {
    pn_bytes text = call->args[0].bytes;
    pn_bytes unwanted = call->term->count > 1 ? call->args[1].bytes : pn_bytes_of(" ");
    size_t from = 0, to = text.size;
    for (size_t next = 0; from < to; from = next) {
        (void)take_character(text, &next);
        if (find_from(unwanted, 0, slice(text, from, next)) == SIZE_MAX) break;
    }
    for (size_t last = to; from < to; to = last) {
        last--;
        while (last > from && pn_utf8_continues(text.data[last])) last--;
        if (find_from(unwanted, 0, slice(text, last, to)) == SIZE_MAX) break;
    }
    return pn_call_return(call, pn_value_bytes(slice(text, from, to)));
}

/* A negative count leaves that many off the end. */
static pennon_status left_row(pn_call *call) {
    pn_bytes text = call->args[0].bytes;
    int64_t count = pn_value_to_index(&call->args[1]);
    if (count < 0) count += (int64_t)count_characters(text);
    size_t end = 0;
    for (; count > 0 && end < text.size; count--) (void)take_character(text, &end);
    return pn_call_return(call, pn_value_bytes(slice(text, 0, end)));
}

static pennon_status strpos_row(pn_call *call) {
    pn_bytes text = call->args[0].bytes;
    size_t at = find_from(text, 0, call->args[1].bytes);
    return pn_call_return(
        call, pn_value_integer(at == SIZE_MAX ? 0 : count_characters(slice(text, 0, at)) + 1));
}

static pennon_status concat_row(pn_call *call) {
    for (size_t i = 0; i < call->term->count; i++) {
        const pn_value *part = &call->args[i];
        PN_TRY(pn_call_add_text(call, part->kind == PN_VALUE_NULL ? (pn_bytes){0} : part->bytes));
    }
    return PENNON_OK;
}

static pennon_status replace_row(pn_call *call) {
    pn_bytes text = call->args[0].bytes, old = call->args[1].bytes;
    size_t at = 0;
    for (size_t found; old.size && (found = find_from(text, at, old)) != SIZE_MAX;) {
        PN_TRY(pn_call_add_text(call, slice(text, at, found)));
        PN_TRY(pn_call_add_text(call, call->args[2].bytes));
        at = found + old.size;
    }
    return pn_call_add_text(call, slice(text, at, text.size));
}

/* Takes the next part off *at, which is SIZE_MAX after the last. */
static pn_bytes take_part(pn_bytes text, pn_bytes separator, size_t *at) {
    size_t from = *at, end = separator.size ? find_from(text, from, separator) : SIZE_MAX;
    *at = end == SIZE_MAX ? end : end + separator.size;
    return slice(text, from, pn_min(end, text.size));
}

/* A negative position counts from the end, and one beyond the parts gives ''. */
static pennon_status split_part_row(pn_call *call) {
    pn_bytes text = call->args[0].bytes, separator = call->args[1].bytes, part = slice(text, 0, 0);
    int64_t position = pn_value_to_index(&call->args[2]);
    if (position == 0) return pn_invalid(call->error, "split_part counts parts from 1, not 0");
    if (position < 0) {
        for (size_t at = 0; at != SIZE_MAX; position++) (void)take_part(text, separator, &at);
        position++;
    }
    for (size_t at = 0; at != SIZE_MAX && position > 0; position--) {
        pn_bytes next = take_part(text, separator, &at);
        if (position == 1) part = next;
    }
    return pn_call_return(call, pn_value_bytes(part));
}

static pennon_status md5_row(pn_call *call) {
    uint8_t digest[PN_MD5_SIZE], hex[2 * PN_MD5_SIZE];
    pn_md5(call->args[0].bytes, digest);
    for (size_t i = 0; i < sizeof hex; i++)
        hex[i] = (uint8_t) "0123456789abcdef"[digest[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return pn_call_add_text(call, (pn_bytes){hex, sizeof hex});
}

const pn_function pn_text_functions[] = {
    {PN_OP_JOIN, "s", PN_STRING, .function = concat_row},
    {PN_OP_CONCAT, "s", PN_STRING, concat_row, .takes_nulls = true},
    {PN_OP_LOWER, "t", PN_STRING, map_case_row, .prepare = prepare_map_case},
    {PN_OP_UPPER, "t", PN_STRING, map_case_row, .prepare = prepare_map_case},
    {PN_OP_LENGTH, "b", PN_INT64, length_row, .prepare = prepare_length},
    {PN_OP_OCTET_LENGTH, "b", PN_INT64, length_row, .prepare = prepare_length},
    {PN_OP_BTRIM, "t", PN_STRING, .function = btrim_row},
    {PN_OP_LEFT, "ti", PN_STRING, .function = left_row},
    {PN_OP_STRPOS, "t", PN_INT64, .function = strpos_row},
    {PN_OP_REPLACE, "t", PN_STRING, replace_row, .can_fail = true},
    {PN_OP_SPLIT_PART, "tti", PN_STRING, split_part_row, .can_fail = true},
    {PN_OP_MD5, "b", PN_STRING, .function = md5_row},
    {0},
};
