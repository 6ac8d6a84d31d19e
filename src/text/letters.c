#include "text/letters.h"

#include <utf8proc.h>

enum { DOTTED_CAPITAL_I = 0x130, LONGEST_CHARACTER = 4, LONGEST_DECOMPOSITION = 18 };

int32_t pn_next_character(pn_bytes text, size_t *at) {
    int32_t character;
    *at +=
        (size_t)utf8proc_iterate(text.data + *at, (utf8proc_ssize_t)(text.size - *at), &character);
    return character;
}

pennon_status pn_lower_case(pn_bytes text, pn_buffer *out, pennon_error *error) {
    /* At most, two bytes become three. */
    PN_TRY(pn_buffer_reset(out, text.size + text.size / 2, error));
    uint8_t *to = out->data;
    for (size_t at = 0; at < text.size;) {
        if (text.data[at] < 0x80) {
            const uint8_t letter = text.data[at++];
            *to++ = letter >= 'A' && letter <= 'Z' ? letter | 0x20 : letter;
            continue;
        }
        const int32_t character = pn_next_character(text, &at);
        to += utf8proc_encode_char(utf8proc_tolower(character), to);
        if (character == DOTTED_CAPITAL_I) to += utf8proc_encode_char(0x307, to);
    }
    out->size = (size_t)(to - out->data);
    return PENNON_OK;
}

/* Appends a character if it is ASCII, or a Latin letter that has no decomposition. */
static uint8_t *put_ascii(int32_t character, uint8_t *to) {
    static const struct {
        int32_t character;
        char ascii[3];
    } LETTERS[] = {{0xc6, "AE"},  {0xd0, "D"},  {0xd8, "O"},  {0xde, "TH"},  {0xdf, "ss"},
                   {0xe6, "ae"},  {0xf0, "d"},  {0xf8, "o"},  {0xfe, "th"},  {0x110, "D"},
                   {0x111, "d"},  {0x126, "H"}, {0x127, "h"}, {0x131, "i"},  {0x138, "k"},
                   {0x141, "L"},  {0x142, "l"}, {0x14a, "N"}, {0x14b, "n"},  {0x152, "OE"},
                   {0x153, "oe"}, {0x166, "T"}, {0x167, "t"}, {0x1e9e, "SS"}};
    if (character < 0x80) *to++ = (uint8_t)character;
    for (size_t i = 0; i < PN_COUNT(LETTERS) && LETTERS[i].character <= character; i++) {
        if (LETTERS[i].character != character) continue;
        for (const char *letter = LETTERS[i].ascii; *letter; letter++) *to++ = (uint8_t)*letter;
    }
    return to;
}

pennon_status pn_fold_to_ascii(pn_bytes text, pn_buffer *out, pennon_error *error) {
    PN_TRY(pn_buffer_reset(out, 0, error));
    for (size_t at = 0; at < text.size;) {
        const int32_t character = pn_next_character(text, &at);
        int32_t parts[LONGEST_DECOMPOSITION];
        const utf8proc_ssize_t count = utf8proc_decompose_char(
            character, parts, LONGEST_DECOMPOSITION, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT, NULL);
        PN_TRY(pn_buffer_reserve(out, (size_t)LONGEST_DECOMPOSITION * LONGEST_CHARACTER, error));
        uint8_t *to = pn_buffer_end(out);
        for (utf8proc_ssize_t i = 0; i < count && i < LONGEST_DECOMPOSITION; i++)
            to = put_ascii(parts[i], to);
        if (to == pn_buffer_end(out)) to += utf8proc_encode_char(character, to);
        out->size = (size_t)(to - out->data);
    }
    return PENNON_OK;
}
