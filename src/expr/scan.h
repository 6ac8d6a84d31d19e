/* Reading short texts by hand. Each call takes what it recognises off the front of `text`. */
#ifndef PN_EXPR_SCAN_H
#define PN_EXPR_SCAN_H

#include "base/common.h"

static inline bool pn_is_letter(uint8_t c) { return (uint8_t)((c | 0x20) - 'a') < 26; }
static inline bool pn_is_digit(uint8_t c) { return (uint8_t)(c - '0') < 10; }
static inline bool pn_at_digit(pn_bytes text) { return text.size && pn_is_digit(*text.data); }

static inline void pn_skip(pn_bytes *text, size_t size) {
    *text = (pn_bytes){text->data + size, text->size - size};
}

static inline bool pn_take_char(pn_bytes *text, char wanted) {
    if (text->size == 0 || *text->data != (uint8_t)wanted) return false;
    pn_skip(text, 1);
    return true;
}

static inline void pn_skip_blanks(pn_bytes *text) {
    while (text->size && (*text->data == ' ' || (uint8_t)(*text->data - '\t') < 5))
        pn_skip(text, 1);
}

/* `word` is in lower case, and the text in any. */
static inline bool pn_take_word(pn_bytes *text, const char *word) {
    size_t size = 0;
    for (; word[size]; size++) {
        uint8_t c = size < text->size ? text->data[size] : 0;
        if ((pn_is_letter(c) ? c | 0x20 : c) != word[size]) return false;
    }
    pn_skip(text, size);
    return true;
}

/* Returns how many digits there were, up to `most`, which is at most 18. */
static inline int pn_take_digits(pn_bytes *text, int most, int64_t *out) {
    int count = 0;
    for (*out = 0; count < most && pn_at_digit(*text); count++, pn_skip(text, 1))
        *out = *out * 10 + (*text->data - '0');
    return count;
}

/* The letters that the text starts with. */
static inline pn_bytes pn_take_letters(pn_bytes *text) {
    pn_bytes word = {text->data, 0};
    while (word.size < text->size && pn_is_letter(word.data[word.size])) word.size++;
    pn_skip(text, word.size);
    return word;
}

#endif
