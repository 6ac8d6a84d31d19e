/* Walking over text, which is valid UTF-8 and has 8 readable bytes after it. A character is
 * a code point. */
#ifndef PN_EXPR_FUNCTIONS_TEXT_CHARACTERS_H
#define PN_EXPR_FUNCTIONS_TEXT_CHARACTERS_H

#include <utf8proc.h>

#include "base/utf8.h"
#include "expr/functions/function.h"

static inline pn_bytes pn_substring(pn_bytes text, size_t from, size_t to) {
    return (pn_bytes){text.data + from, to - from};
}

static inline PN_STATUS pn_return_slice(pn_call *call, pn_bytes text, size_t from, size_t to) {
    call->result.kind = PN_VALUE_BYTES;
    call->result.bytes = pn_substring(text, from, to);
    return PENNON_OK;
}

/* How many of a word's bytes continue a character. */
static inline size_t pn_continuations_in(uint64_t word) {
    const uint64_t ones = 0x0101010101010101;
    return (word >> 7 & ~word >> 6 & ones) * ones >> 56;
}

static inline size_t pn_count_characters(pn_bytes text) {
    size_t count = text.size, at = 0;
    for (; text.size - at >= 8; at += 8) count -= pn_continuations_in(pn_load(text.data + at, 8));
    return count -
           pn_continuations_in(pn_load(text.data + at, 8) & ~(UINT64_MAX << 8 * (text.size - at)));
}

/* Where the text is `count` characters after `at`, or its end. */
static inline size_t pn_skip_characters(pn_bytes text, size_t at, uint64_t count) {
    if (count >= text.size - at) return text.size;
    for (; count >= 8 && text.size - at >= 8; at += 8)
        count -= 8 - pn_continuations_in(pn_load(text.data + at, 8));
    if (count < 8 && text.size - at > count && !(pn_load(text.data + at, 8) & 0x8080808080808080))
        return at + count;
    for (; at < text.size; at++) {
        if (!pn_utf8_continues(text.data[at]) && count-- == 0) break;
    }
    return at;
}

/* Where its last `count` characters start. */
static inline size_t pn_last_characters(pn_bytes text, uint64_t count) {
    size_t at = text.size;
    while (count && at) count -= !pn_utf8_continues(text.data[--at]);
    return at;
}

/* Advances *at, which is before the end. */
static inline int32_t pn_take_character(pn_bytes text, size_t *at) {
    int32_t character = text.data[(*at)++];
    if (character < 0x80) return character;
    character &= character < 0xe0 ? 0x1f : character < 0xf0 ? 0x0f : 0x07;
    for (int i = 0; i < 3 && *at < text.size && pn_utf8_continues(text.data[*at]); i++)
        character = character << 6 | (text.data[(*at)++] & 0x3f);
    return character;
}

static inline PN_STATUS pn_call_add_character(pn_call *call, int32_t character) {
    uint8_t *room;
    PN_TRY(pn_call_extend_text(call, 4, &room));
    *room = (uint8_t)character;
    return pn_call_end_text(call,
                            room + (character < 0x80 ? 1 : utf8proc_encode_char(character, room)));
}

static inline bool pn_is_alphanumeric(int32_t character) {
    if (character < 0x80)
        return (uint32_t)((character | 0x20) - 'a') < 26 || (uint32_t)(character - '0') < 10;
    const utf8proc_category_t category = utf8proc_category(character);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) ||
           category == UTF8PROC_CATEGORY_MC ||
           (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO);
}

/* Where `part` next occurs from `at` on, or SIZE_MAX. */
size_t pn_find_text(pn_bytes text, size_t at, pn_bytes part);

/* Takes the next of the parts between separators off *at, which is SIZE_MAX after the last. */
static inline pn_bytes pn_take_part(pn_bytes text, pn_bytes separator, size_t *at) {
    size_t from = *at, end = separator.size ? pn_find_text(text, from, separator) : SIZE_MAX;
    *at = end == SIZE_MAX ? end : end + separator.size;
    return pn_substring(text, from, pn_min(end, text.size));
}

#endif
