/* Between text and the numbers or bytes that it encodes. */
#include "base/wire/base64.h"
#include "expr/functions/text/characters.h"

static pennon_status ascii_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0);
    return pn_call_return(call,
                          pn_value_integer(text.size ? pn_take_character(text, &(size_t){0}) : 0));
}

static pennon_status chr_row(pn_call *call) {
    const int64_t code = pn_index_arg(call, 0);
    if (code < 0 || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        return pn_invalid(call->error, "%" PRId64 " is not the code of a character", code);
    return pn_call_add_character(call, (int32_t)code);
}

static uint8_t hex_of(unsigned digit) { return (uint8_t)(digit + (digit < 10 ? '0' : 'a' - 10)); }

/* A negative number is its 64 bits. */
static pennon_status to_hex_row(pn_call *call) {
    uint64_t bits = (uint64_t)call->args->number.digits.low;
    const size_t count = 16 - (size_t)__builtin_clzll(bits | 1) / 4;
    uint8_t *room;
    PN_TRY(pn_call_extend_text(call, count, &room));
    for (size_t i = count; i-- > 0; bits >>= 4) room[i] = hex_of(bits & 15);
    return PENNON_OK;
}

pennon_status pn_call_add_hex(pn_call *call, pn_bytes bytes) {
    uint8_t *room;
    PN_TRY(pn_call_extend_text(call, 2 * bytes.size, &room));
    uint8_t *restrict to = room;
    for (size_t i = 0; i < bytes.size; i++) {
        to[2 * i] = hex_of(bytes.data[i] >> 4);
        to[2 * i + 1] = hex_of(bytes.data[i] & 15);
    }
    return PENNON_OK;
}

static pennon_status encode_hex_row(pn_call *call) {
    return pn_call_add_hex(call, pn_text_arg(call, 0));
}

static pennon_status encode_padded_row(pn_call *call) {
    const pn_bytes bytes = pn_text_arg(call, 0);
    uint8_t *room;
    PN_TRY(pn_call_extend_text(call, pn_div_up(bytes.size, 3) * 4, &room));
    for (size_t size = pn_base64_put(bytes, false, (char *)room); size % 4;) room[size++] = '=';
    return PENNON_OK;
}

static pennon_status encode_base64_row(pn_call *call) {
    PN_TRY(encode_padded_row(call));
    return pn_call_end_text(call, call->out->values.data + call->start +
                                      pn_div_up(pn_text_arg(call, 0).size * 8, 6));
}

static pennon_status refuse_text(const pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0);
    return pn_invalid(call->error, "'%.*s' cannot be decoded as %s", (int)pn_min(text.size, 100),
                      text.data, pn_text_arg(call, 1).data);
}

static pennon_status decode_hex_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0);
    uint8_t *room, wrong = text.size % 2;
    PN_TRY(pn_call_extend_text(call, text.size / 2, &room));
    for (size_t i = 0; i < text.size; i++)
        wrong |= (uint8_t)(text.data[i] - '0') > 9 && (uint8_t)((text.data[i] | 0x20) - 'a') > 5;
    uint8_t *restrict to = room;
    for (size_t i = 0; i < text.size / 2; i++) { /* letters have bit 6, and start at 1 */
        const uint8_t high = text.data[2 * i], low = text.data[2 * i + 1];
        to[i] = (uint8_t)((high + 9 * (high >> 6)) << 4 | ((low + 9 * (low >> 6)) & 15));
    }
    return wrong ? refuse_text(call) : PENNON_OK;
}

static pennon_status decode_base64_row(pn_call *call) {
    uint8_t *room;
    size_t size;
    PN_TRY(pn_call_extend_text(call, pn_text_arg(call, 0).size, &room));
    return pn_base64_read(pn_text_arg(call, 0), room, &size) ? pn_call_end_text(call, room + size)
                                                             : refuse_text(call);
}

/* The variant is 1 to decode. */
static pennon_status prepare_format(pn_binder *b, pn_term **call) {
    static const struct {
        const char *name;
        pn_row_function *rows[2];
    } formats[] = {{"hex", {encode_hex_row, decode_hex_row}},
                   {"base64", {encode_base64_row, decode_base64_row}},
                   {"base64pad", {encode_padded_row, decode_base64_row}}};
    pn_term *term = *call;
    pn_bytes name;
    PN_TRY(pn_literal_argument(b, term, 1, &name));
    for (size_t i = 0; i < PN_COUNT(formats); i++) {
        if (pn_is_word(name, formats[i].name)) term->row = formats[i].rows[pn_variant(term)];
    }
    if (!term->row)
        return pn_invalid(b->error, "'%.40s' is not hex, base64 or base64pad", name.data);
    if (!pn_variant(term)) return PENNON_OK;
    term->type.id = PN_BINARY;
    return pn_term_set_result_type(b, term,
                                   PN_TYPE(term->result_type ? PN_LARGE_BINARY : PN_BINARY));
}

const pn_function pn_encoding_functions[] = {
    {"ascii", "t", PN_GIVES_INT32, .row = ascii_row},
    {"chr", "i", PN_GIVES_STRING, chr_row, .can_fail = true},
    {"to_hex", "i", PN_GIVES_STRING, .row = to_hex_row},
    {"encode", "bt", PN_GIVES_TEXT, .prepare = prepare_format, .can_fail = true},
    {"decode", "bt", PN_GIVES_TEXT, .prepare = prepare_format, .variant = 1, .can_fail = true},
    {0},
};
