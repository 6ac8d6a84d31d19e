/* The functions that change the case of letters, whatever the locale. */
#include "expr/functions/text/characters.h"

enum { DOTTED_CAPITAL_I = 0x130, CAPITAL_SIGMA = 0x3a3, FINAL_SIGMA = 0x3c2, SIGMA = 0x3c3 };

/* FOLD is for ILIKE. It maps one character to one, so that _ still matches it. */
typedef enum mapping { LOWER, UPPER, FOLD } mapping;

static bool has_case(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

static void map_ascii(mapping how, const uint8_t *restrict from, size_t size,
                      uint8_t *restrict to) {
    const uint8_t first = how == UPPER ? 'a' : 'A';
    for (size_t i = 0; i < size; i++)
        to[i] = from[i] ^ ((uint8_t)(from[i] - first) < 26 ? 0x20 : 0);
}

/* A letter such as ß or a ligature, which folds into several, has several capitals. */
static pennon_status add_capitals(pn_call *call, int32_t character) {
    int32_t folded[4];
    const utf8proc_property_t *about = utf8proc_get_property(character);
    const bool may_expand =
        about->casefold_seqindex != UINT16_MAX && about->category != UTF8PROC_CATEGORY_LU;
    utf8proc_ssize_t count =
        may_expand ? utf8proc_decompose_char(character, folded, 4, UTF8PROC_CASEFOLD, NULL) : 0;
    if (count < 2 || count > 4) return pn_call_add_character(call, utf8proc_toupper(character));
    for (utf8proc_ssize_t i = 0; i < count; i++)
        PN_TRY(pn_call_add_character(call, utf8proc_toupper(folded[i])));
    return PENNON_OK;
}

PN_INLINE pennon_status add_mapped(pn_call *call, mapping how, int32_t character) {
    if (character < 0x80) {
        uint8_t *room;
        PN_TRY(pn_call_extend_text(call, 1, &room));
        map_ascii(how, &(uint8_t){(uint8_t)character}, 1, room);
        return PENNON_OK;
    }
    if (how == UPPER) return add_capitals(call, character);
    if (how == LOWER && character == DOTTED_CAPITAL_I)
        return pn_call_add_text(call, pn_bytes_of("i\xcc\x87"));
    const int32_t mapped = utf8proc_tolower(character);
    return pn_call_add_character(call, how == FOLD && mapped == FINAL_SIGMA ? SIGMA : mapped);
}

/* The sigma lies from `start` to `end`. */
static bool ends_word(pn_bytes text, size_t start, size_t end) {
    size_t before = pn_last_characters(pn_substring(text, 0, start), 1);
    return start && has_case(pn_take_character(text, &before)) &&
           (end == text.size || !has_case(pn_take_character(text, &end)));
}

static pennon_status map_case_row(pn_call *call) {
    const mapping how = (mapping)pn_variant(call->term);
    const pn_bytes text = pn_text_arg(call, 0);
    for (size_t at = 0;;) {
        size_t start = at;
        while (at < text.size && text.data[at] < 0x80) at++;
        uint8_t *room;
        PN_TRY(pn_call_extend_text(call, at - start, &room));
        map_ascii(how, text.data + start, at - start, room);
        if (at == text.size) return PENNON_OK;
        start = at;
        int32_t character = pn_take_character(text, &at);
        if (how == LOWER && character == CAPITAL_SIGMA && ends_word(text, start, at))
            character = FINAL_SIGMA;
        PN_TRY(add_mapped(call, how, character));
    }
}

/* ASCII keeps its offsets, and maps in one pass over all rows. */
static bool map_case_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const pn_array *text = args[0];
    pn_bytes all = pn_buffer_bytes(&text->values);
    if (!pn_is_ascii(all) || pn_array_reserve_values(out, all.size, NULL) != PENNON_OK)
        return false;
    out->values.size = all.size;
    for (size_t i = 0; i <= out->length; i++)
        ((uint32_t *)out->offsets.data)[i] = (uint32_t)pn_array_offset(text, i);
    map_ascii((mapping)pn_variant(term), all.data, all.size, out->values.data);
    return true;
}

static pennon_status initcap_row(pn_call *call) {
    const pn_bytes text = pn_text_arg(call, 0);
    bool in_word = false;
    if (pn_is_ascii(text)) {
        uint8_t *room;
        PN_TRY(pn_call_extend_text(call, text.size, &room));
        for (size_t i = 0; i < text.size; i++) {
            const uint8_t c = text.data[i], is_letter = (uint8_t)((c | 0x20) - 'a') < 26;
            room[i] = (uint8_t)((c & ~(is_letter << 5)) | (is_letter & in_word) << 5);
            in_word = is_letter | ((uint8_t)(c - '0') < 10);
        }
        return PENNON_OK;
    }
    for (size_t at = 0; at < text.size;) {
        const int32_t character = pn_take_character(text, &at);
        PN_TRY(add_mapped(call, in_word ? LOWER : UPPER, character));
        in_word = pn_is_alphanumeric(character);
    }
    return PENNON_OK;
}

#define MAPPING(how) "t", PN_GIVES_TEXT, map_case_row, .kernel = map_case_kernel, .variant = (how)

pennon_status pn_bind_case_fold(pn_binder *b, pn_term *text, pn_term **out) {
    static const pn_function fold = {"ilike", MAPPING(FOLD)};
    return pn_bind_function(b, &fold, &text, 1, out);
}

const pn_function pn_letter_case_functions[] = {
    {"lower", MAPPING(LOWER)},
    {"upper", MAPPING(UPPER)},
    {"initcap", "t", PN_GIVES_TEXT, .row = initcap_row},
    {0},
};
