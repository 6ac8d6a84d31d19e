/* The functions that measure, cut and join text. Lengths and positions count characters, from 1. */
#include "expr/functions/text/characters.h"

/* The variant is what a byte counts, or 0 to count characters. */
static bool counts_characters(const pn_term *term) {
    return pn_variant(term) == 0 && pn_is_string(term->args[0]->type.id);
}

static size_t length_of(pn_bytes text, bool by_character, size_t per_byte) {
    return by_character ? pn_count_characters(text) : text.size * per_byte;
}

static pennon_status length_row(pn_call *call) {
    return pn_call_return(
        call, pn_value_integer(length_of(pn_text_arg(call, 0), counts_characters(call->term),
                                         pn_max(pn_variant(call->term), 1))));
}

static bool length_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const bool by_character =
        counts_characters(term) && !pn_is_ascii(pn_buffer_bytes(&args[0]->values));
    const size_t per_byte = pn_max(pn_variant(term), 1), count = out->length;
    const pn_array text = *args[0];
    uint64_t *lengths = (uint64_t *)out->values.data;
    for (size_t i = 0; i < count; i++)
        lengths[i] = length_of(pn_array_value(&text, i), by_character, per_byte);
    return true;
}

enum { START = 1, END = 2 };

static bool has_character(pn_bytes set, pn_bytes character) {
    if (character.size > 1) return pn_find_text(set, 0, character) != SIZE_MAX;
    for (size_t i = 0; i < set.size; i++) {
        if (set.data[i] == *character.data) return true;
    }
    return false;
}

static pennon_status trim_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0);
    const pn_bytes unwanted = call->term->count > 1 ? pn_text_arg(call, 1) : pn_bytes_of(" ");
    size_t from = 0, to = text.size;
    for (size_t next = 0; pn_variant(call->term) & START && from < to; from = next) {
        (void)pn_take_character(text, &next);
        if (!has_character(unwanted, pn_substring(text, from, next))) break;
    }
    for (size_t last; pn_variant(call->term) & END && from < to; to = last) {
        last = pn_last_characters(pn_substring(text, 0, to), 1);
        if (!has_character(unwanted, pn_substring(text, last, to))) break;
    }
    return pn_return_slice(call, text, from, to);
}

/* A negative count leaves that many off the other end. */
static pennon_status left_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0);
    const int64_t count = pn_index_arg(call, 1);
    return pn_return_slice(call, text, 0,
                           count < 0 ? pn_last_characters(text, -count)
                                     : pn_skip_characters(text, 0, count));
}

static pennon_status right_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0);
    const int64_t count = pn_index_arg(call, 1);
    return pn_return_slice(call, text,
                           count < 0 ? pn_skip_characters(text, 0, -count)
                                     : pn_last_characters(text, count),
                           text.size);
}

/* Positions before the first count towards the length. */
static pennon_status substr_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0);
    const int64_t skipped = pn_index_arg(call, 1) - 1;
    const size_t from = pn_skip_characters(text, 0, skipped < 0 ? 0 : skipped);
    if (call->term->count == 2) return pn_return_slice(call, text, from, text.size);
    int64_t count = pn_index_arg(call, 2);
    if (count < 0)
        return pn_invalid(call->error, "substr cannot take %" PRId64 " characters", count);
    if (skipped < 0) count += skipped;
    return pn_return_slice(call, text, from,
                           count < 0 ? from : pn_skip_characters(text, from, count));
}

static pennon_status prepare_substr(pn_binder *b, pn_term **call) {
    (void)b;
    const pn_term *count = (*call)->args[(*call)->count - 1];
    (*call)->can_fail = (*call)->count == 3 && (!pn_term_holds(count, PN_VALUE_NUMBER) ||
                                                pn_value_to_index(&count->value) < 0);
    return PENNON_OK;
}

static pennon_status overlay_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0), part = pn_text_arg(call, 1);
    const int64_t skipped = pn_index_arg(call, 2) - 1;
    if (skipped < 0) return pn_invalid(call->error, "overlay counts positions from 1");
    const int64_t resumed = skipped + pn_index_arg_or(call, 3, (int64_t)pn_count_characters(part));
    PN_TRY(pn_call_add_text(call, pn_substring(text, 0, pn_skip_characters(text, 0, skipped))));
    PN_TRY(pn_call_add_text(call, part));
    return pn_call_add_text(
        call,
        pn_substring(text, pn_skip_characters(text, 0, resumed < 0 ? 0 : resumed), text.size));
}

/* Each copy doubles what is there. */
static pennon_status add_copies(pn_call *call, pn_bytes text, uint64_t times) {
    const size_t size = pn_times(text.size, times);
    uint8_t *room;
    PN_TRY(pn_call_extend_text(call, size, &room));
    if (text.size == 1) {
        memset(room, *text.data, size);
    } else if (size) {
        memcpy(room, text.data, text.size);
        for (size_t done = text.size; done < size; done *= 2)
            memcpy(room + done, room, pn_min(done, size - done));
    }
    return PENNON_OK;
}

static pennon_status repeat_row(pn_call *call) {
    const int64_t times = pn_index_arg(call, 1);
    return add_copies(call, pn_text_arg(call, 0), times < 0 ? 0 : times);
}

/* Longer text is cut to the length. */
static pennon_status pad_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0);
    const pn_bytes fill = call->term->count > 2 ? pn_text_arg(call, 2) : pn_bytes_of(" ");
    const int64_t length = pn_index_arg(call, 1),
                  missing = length - (int64_t)pn_count_characters(text);
    if (missing <= 0 || fill.size == 0)
        return pn_return_slice(call, text, 0, pn_skip_characters(text, 0, length < 0 ? 0 : length));
    if (pn_variant(call->term) == END) PN_TRY(pn_call_add_text(call, text));
    if (fill.size == 1) {
        PN_TRY(add_copies(call, fill, missing));
    } else {
        const uint64_t width = pn_count_characters(fill);
        PN_TRY(add_copies(call, fill, (uint64_t)missing / width));
        PN_TRY(pn_call_add_text(
            call, pn_substring(fill, 0, pn_skip_characters(fill, 0, (uint64_t)missing % width))));
    }
    return pn_variant(call->term) == START ? pn_call_add_text(call, text) : PENNON_OK;
}

static pennon_status reverse_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0);
    uint8_t *room;
    PN_TRY(pn_call_extend_text(call, text.size, &room));
    for (size_t at = 0; at < text.size;) {
        const uint64_t word = pn_load(text.data + at, 8);
        if (text.size - at >= 8 && !(word & 0x8080808080808080)) {
            pn_store_uint(room + text.size - (at += 8), __builtin_bswap64(word), 8);
            continue;
        }
        const size_t start = at;
        (void)pn_take_character(text, &at);
        for (size_t i = start; i < at; i++) room[text.size - at + i - start] = text.data[i];
    }
    return PENNON_OK;
}

static pennon_status concat_row(pn_call *call) {
    call->is_built = true;
    for (size_t i = 0; i < call->term->count; i++) {
        if (call->args[i].kind != PN_VALUE_NULL)
            PN_TRY(pn_call_add_text(call, pn_text_arg(call, i)));
    }
    return PENNON_OK;
}

static pennon_status concat_ws_row(pn_call *call) {
    if (call->args->kind == PN_VALUE_NULL) return PENNON_OK;
    for (size_t i = 1; i < call->term->count; i++) {
        if (call->args[i].kind == PN_VALUE_NULL) continue;
        if (call->is_built) PN_TRY(pn_call_add_text(call, pn_text_arg(call, 0)));
        PN_TRY(pn_call_add_text(call, pn_text_arg(call, i)));
    }
    call->is_built = true;
    return PENNON_OK;
}

static pennon_status prepare_concat(pn_binder *b, pn_term **call) {
    for (size_t i = 0; i < (*call)->count; i++) {
        if (pn_result_type((*call)->args[i])->id == PN_LARGE_STRING)
            return pn_term_set_result_type(b, *call, PN_TYPE(PN_LARGE_STRING));
    }
    return PENNON_OK;
}

static size_t list_depth(const pn_type *type) {
    return pn_is_list(type->id) ? 1 + list_depth(&type->children->type) : 0;
}

/* || joins lists too, and adds an item to one. */
static pennon_status prepare_join(pn_binder *b, pn_term **call) {
    pn_term **args = (*call)->args;
    const size_t left = list_depth(&args[0]->type), right = list_depth(&args[1]->type);
    if (left || right)
        return pn_bind_named(b,
                             left == right  ? "array_concat"
                             : left > right ? "array_append"
                                            : "array_prepend",
                             args, 2, call);
    for (size_t i = 0; i < 2; i++) {
        if (!pn_is_string(args[i]->type.id))
            PN_TRY(pn_bind_cast(b, PN_CAST, args[i], PN_TYPE(PN_STRING), &args[i]));
    }
    return prepare_concat(b, call);
}

#define LENGTH(per_byte) \
    "b", PN_GIVES_LENGTH, length_row, .kernel = length_kernel, .variant = (per_byte)

const pn_function pn_text_functions[] = {
    {"||", "aa", PN_GIVES_STRING, concat_row, prepare_join, .op = PN_OP_JOIN},
    {"concat", "s*", PN_GIVES_STRING, concat_row, prepare_concat, .takes_nulls = true},
    {"concat_ws", "ss*", PN_GIVES_STRING, concat_ws_row, prepare_concat, .takes_nulls = true},
    {"length", LENGTH(0), .aliases = "char_length character_length"},
    {"octet_length", LENGTH(1)},
    {"bit_length", LENGTH(8)},
    {"btrim", "t|t", PN_GIVES_TEXT, trim_row, .aliases = "trim", .variant = START | END},
    {"ltrim", "t|t", PN_GIVES_TEXT, trim_row, .variant = START},
    {"rtrim", "t|t", PN_GIVES_TEXT, trim_row, .variant = END},
    {"left", "si", PN_GIVES_TEXT, .row = left_row},
    {"right", "si", PN_GIVES_TEXT, .row = right_row},
    {"substr", "si|i", PN_GIVES_TEXT, substr_row, prepare_substr, .aliases = "substring"},
    {"overlay", "ssi|i", PN_GIVES_TEXT, overlay_row, .can_fail = true},
    {"repeat", "ti", PN_GIVES_TEXT, repeat_row, .can_fail = true},
    {"lpad", "si|s", PN_GIVES_TEXT, pad_row, .variant = START, .can_fail = true},
    {"rpad", "si|s", PN_GIVES_TEXT, pad_row, .variant = END, .can_fail = true},
    {"reverse", "s", PN_GIVES_TEXT, .row = reverse_row},
    {0},
};
