/* The functions that look for one text within another. */
#include "expr/functions/text/characters.h"

/* In short texts, memmem() takes longer to start than this takes to finish. It looks for the first
 * byte in 8 places at once, and may also stop just after one that has it. */
size_t pn_find_text(pn_bytes text, size_t at, pn_bytes part) {
    enum { SHORT_TEXT = 128 };
    const uint64_t ones = 0x0101010101010101;
    if (part.size > text.size - at) return SIZE_MAX;
    if (part.size == 0) return at;
    const size_t last = text.size - part.size, head_size = pn_min(part.size, 8);
    const uint64_t head = part.size > 1 ? pn_load(part.data, 8) : *part.data,
                   mask = UINT64_MAX >> 8 * (8 - head_size);
    for (const size_t end = pn_min(last, at + SHORT_TEXT); at <= end; at += 8) {
        const uint64_t unlike = pn_load(text.data + at, 8) ^ ones * (uint8_t)head;
        for (uint64_t hits = (unlike - ones) & ~unlike & ones << 7; hits; hits &= hits - 1) {
            const size_t place = at + (size_t)__builtin_ctzll(hits) / 8;
            if (place > last) return SIZE_MAX;
            if (!((pn_load(text.data + place, 8) ^ head) & mask) &&
                (part.size <= 8 || memcmp(text.data + place, part.data, part.size) == 0))
                return place;
        }
    }
    const uint8_t *found =
        at > last ? NULL : memmem(text.data + at, text.size - at, part.data, part.size);
    return found ? (size_t)(found - text.data) : SIZE_MAX;
}

static pennon_status strpos_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0);
    const size_t at = pn_find_text(text, 0, pn_text_arg(call, 1));
    return pn_call_return(
        call,
        pn_value_integer(at == SIZE_MAX ? 0 : pn_count_characters(pn_substring(text, 0, at)) + 1));
}

static pennon_status replace_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0), old = pn_text_arg(call, 1);
    if (old.size == 1 && pn_text_arg(call, 2).size == 1) {
        const uint8_t from = *old.data, to = *pn_text_arg(call, 2).data;
        uint8_t *room;
        PN_TRY(pn_call_extend_text(call, text.size, &room));
        for (size_t i = 0; i < text.size; i++) room[i] = text.data[i] == from ? to : text.data[i];
        return PENNON_OK;
    }
    for (size_t at = 0;;) {
        PN_TRY(pn_call_add_text(call, pn_take_part(text, old, &at)));
        if (at == SIZE_MAX) return PENNON_OK;
        PN_TRY(pn_call_add_text(call, pn_text_arg(call, 2)));
    }
}

/* Where the count'th separator from the end starts, or SIZE_MAX. It is not empty. */
static size_t find_from_end(pn_bytes text, pn_bytes separator, int64_t count) {
    for (size_t end = text.size; end >= separator.size;) {
        const size_t at = end - separator.size;
        const bool is_here = text.data[at] == *separator.data &&
                             pn_bytes_equal(pn_substring(text, at, end), separator);
        if (is_here && --count == 0) return at;
        end = is_here ? at : end - 1;
    }
    return SIZE_MAX;
}

/* A negative position counts from the end, and one beyond the parts gives ''. */
static pennon_status split_part_row(pn_call *call) {
    pn_bytes text = call->args[0].bytes, separator = call->args[1].bytes,
             part = pn_substring(text, 0, 0);
    int64_t position = pn_value_to_index(&call->args[2]);
    if (position == 0) return pn_invalid(call->error, "split_part counts parts from 1, not 0");
    if (position < 0 && separator.size == 1) { /* which cannot overlap itself */
        const size_t end =
            position == -1 ? text.size : find_from_end(text, separator, -position - 1);
        if (end == SIZE_MAX) return pn_return_slice(call, text, 0, 0);
        return pn_return_slice(call, text,
                               find_from_end(pn_substring(text, 0, end), separator, 1) + 1, end);
    }
    if (position < 0) {
        for (size_t at = 0; at != SIZE_MAX; position++) (void)pn_take_part(text, separator, &at);
        position++;
    }
    for (size_t at = 0; at != SIZE_MAX && position > 0; position--) {
        pn_bytes next = pn_take_part(text, separator, &at);
        if (position == 1) part = next;
    }
    return pn_call_return(call, pn_value_bytes(part));
}

/* The text before the count'th separator, or with a negative count after that from the end. */
static pennon_status substr_index_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0), separator = pn_text_arg(call, 1);
    int64_t count = pn_index_arg(call, 2);
    if (count == 0 || separator.size == 0) return pn_return_slice(call, text, 0, 0);
    if (count < 0) {
        const size_t at = find_from_end(text, separator, -count);
        return pn_return_slice(call, text, at == SIZE_MAX ? 0 : at + separator.size, text.size);
    }
    size_t at = 0;
    for (; count && at != SIZE_MAX; count--) (void)pn_take_part(text, separator, &at);
    return pn_return_slice(call, text, 0, at == SIZE_MAX ? text.size : at - separator.size);
}

static pennon_status find_in_set_row(pn_call *call) {
    const pn_bytes wanted = pn_text_arg(call, 0), set = pn_text_arg(call, 1);
    for (size_t at = 0, position = 1; at != SIZE_MAX; position++) {
        if (pn_bytes_equal(pn_take_part(set, pn_bytes_of(","), &at), wanted))
            return pn_call_return(call, pn_value_integer(position));
    }
    return pn_call_return(call, pn_value_integer(0));
}

/* What translate() makes of a character: another, or none. */
static pn_bytes translation(pn_bytes character, pn_bytes from, pn_bytes to) {
    const size_t at = pn_find_text(from, 0, character);
    if (at == SIZE_MAX) return character;
    const size_t start = pn_skip_characters(to, 0, pn_count_characters(pn_substring(from, 0, at)));
    return pn_substring(to, start, pn_skip_characters(to, start, 1));
}

/* In a table of what becomes of each byte. Neither is a byte of UTF-8. */
enum { DROPPED = 0xff, LOOK_UP = 0xfe };

static pennon_status translate_row(pn_call *call) {
    const uint8_t *table = call->term->data;
    const pn_bytes text = pn_text_arg(call, 0);
    for (size_t at = 0;;) {
        uint8_t *room;
        PN_TRY(pn_call_extend_text(call, text.size - at, &room));
        uint8_t *end = room;
        for (; table && at < text.size && table[text.data[at]] != LOOK_UP; at++) {
            const uint8_t byte = *end = table[text.data[at]];
            end += byte != DROPPED;
        }
        PN_TRY(pn_call_end_text(call, end));
        if (at == text.size) return PENNON_OK;
        const size_t start = at;
        (void)pn_take_character(text, &at);
        PN_TRY(pn_call_add_text(call, translation(pn_substring(text, start, at),
                                                  pn_text_arg(call, 1), pn_text_arg(call, 2))));
    }
}

static pennon_status prepare_translate(pn_binder *b, pn_term **call) {
    pn_term **args = (*call)->args;
    if (!pn_term_holds(args[1], PN_VALUE_BYTES) || !pn_term_holds(args[2], PN_VALUE_BYTES))
        return PENNON_OK;
    const pn_bytes from = args[1]->value.bytes;
    uint8_t *table;
    PN_TRY(PN_BINDER_NEW(b, 256, &table));
    for (size_t i = 0; i < 256; i++) {
        const uint8_t byte = (uint8_t)i;
        const pn_bytes becomes = byte < 0x80
                                     ? translation((pn_bytes){&byte, 1}, from, args[2]->value.bytes)
                                     : (pn_bytes){&byte, 1};
        const bool may_change = byte >= 0xc0 && memchr(from.data, byte, from.size);
        table[i] = may_change || becomes.size > 1 ? LOOK_UP
                   : becomes.size                 ? *becomes.data
                                                  : DROPPED;
    }
    (*call)->data = table;
    return PENNON_OK;
}

/* One row of the table of distances is kept, along the characters of the second text. */
static pennon_status levenshtein_row(pn_call *call) {
    const uint64_t most_cells = (uint64_t)1 << 30;
    const pn_bytes a = pn_text_arg(call, 0), b = pn_text_arg(call, 1);
    if (pn_times(a.size + 16, b.size) > most_cells)
        return pn_unsupported(call->error, PENNON_REASON_LIMIT,
                              "texts of %zu and %zu bytes are too long for levenshtein", a.size,
                              b.size);
    PN_TRY(pn_buffer_reset(&call->scratch->work[0], 2 * b.size * sizeof(uint32_t), call->error));
    uint32_t *characters = (uint32_t *)call->scratch->work[0].data,
             *distances = characters + b.size;
    uint32_t width = 0, last = 0;
    for (size_t at = 0; at < b.size; distances[width++] = ++last)
        characters[width] = (uint32_t)pn_take_character(b, &at);
    for (size_t at = 0, taken = 0; at < a.size;) {
        const uint32_t character = (uint32_t)pn_take_character(a, &at);
        uint32_t diagonal = (uint32_t)taken;
        last = (uint32_t)++taken;
        for (size_t i = 0; i < width; i++) {
            const uint32_t above = distances[i];
            distances[i] = last = (uint32_t)pn_min(
                last + 1, pn_min(above + 1, diagonal + (characters[i] != character)));
            diagonal = above;
        }
    }
    return pn_call_return(call, pn_value_integer(last));
}

/* The next run of letters and digits from *at on; empty if there is none. */
static pn_bytes take_token(pn_bytes text, size_t *at) {
    size_t start = *at, end = *at;
    while (*at < text.size) {
        if (pn_is_alphanumeric(pn_take_character(text, at))) {
            end = *at;
        } else if (end > start) {
            break;
        } else {
            start = end = *at;
        }
    }
    return pn_substring(text, start, end);
}

static bool has_token(pn_bytes text, pn_bytes token) {
    for (size_t at = 0; (at = pn_find_text(text, at, token)) != SIZE_MAX; at++) {
        size_t before = pn_last_characters(pn_substring(text, 0, at), 1), after = at + token.size;
        if ((at == 0 || !pn_is_alphanumeric(pn_take_character(text, &before))) &&
            (after == text.size || !pn_is_alphanumeric(pn_take_character(text, &after))))
            return true;
    }
    return false;
}

static pennon_status contains_tokens_row(pn_call *call) {
    const pn_bytes words = pn_text_arg(call, 1);
    bool has_all = true;
    for (size_t at = 0; at < words.size && has_all;) {
        const pn_bytes token = take_token(words, &at);
        has_all = token.size == 0 || has_token(pn_text_arg(call, 0), token);
    }
    return pn_call_return(call, pn_value_bool(has_all));
}

/* Without a separator the parts are the characters. The third argument is the text of a null. */
static pennon_status string_to_array_row(pn_call *call) {
    if (call->args->kind == PN_VALUE_NULL) return PENNON_OK;
    const pn_bytes text = pn_text_arg(call, 0);
    const bool has_null = call->term->count > 2 && call->args[2].kind != PN_VALUE_NULL;
    pn_call_start_list(call);
    for (size_t at = 0, count = 0; at != SIZE_MAX && text.size; count++) {
        pn_value part = {.kind = PN_VALUE_BYTES};
        if (count == PN_MOST_ITEMS) return pn_call_too_large(call);
        if (call->args[1].kind != PN_VALUE_NULL) {
            part.bytes = pn_take_part(text, pn_text_arg(call, 1), &at);
        } else {
            part.bytes = pn_substring(text, at, pn_skip_characters(text, at, 1));
            at = at + part.bytes.size < text.size ? at + part.bytes.size : SIZE_MAX;
        }
        if (has_null && pn_bytes_equal(part.bytes, pn_text_arg(call, 2))) part.kind = PN_VALUE_NULL;
        PN_TRY(pn_call_add_item(call, &part, 1));
    }
    return PENNON_OK;
}

pennon_status pn_prepare_texts(pn_binder *b, pn_term **call) {
    return pn_give_list(b, *call, &PN_TYPE(PN_STRING), pn_result_type(*call), NULL);
}

const pn_function pn_text_search_functions[] = {
    {"strpos", "tt", PN_GIVES_LENGTH, strpos_row, .aliases = "instr position"},
    {"replace", "ttt", PN_GIVES_TEXT, replace_row, .can_fail = true},
    {"translate", "sss", PN_GIVES_TEXT, translate_row, prepare_translate, .can_fail = true},
    {"split_part", "ssi", PN_GIVES_TEXT, split_part_row, .can_fail = true},
    {"substr_index", "ssi", PN_GIVES_TEXT, substr_index_row, .aliases = "substring_index"},
    {"find_in_set", "ss", PN_GIVES_LENGTH, .row = find_in_set_row},
    {"levenshtein", "tt", PN_GIVES_LENGTH, levenshtein_row, .can_fail = true},
    {"contains_tokens", "ss", PN_GIVES_BOOL, .row = contains_tokens_row},
    {"string_to_array", "tt|t", PN_GIVES_TEXT, string_to_array_row, pn_prepare_texts,
     .aliases = "string_to_list", .takes_nulls = true, .can_fail = true},
    {0},
};
