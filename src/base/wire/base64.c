#include "base/wire/base64.h"

#define ALPHANUMERICS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

size_t pn_base64_put(pn_bytes bytes, bool for_url, char *out) {
    const char *digits = for_url ? ALPHANUMERICS "-_" : ALPHANUMERICS "+/";
    for (size_t at = 0; at < bytes.size; at += 3) {
        const uint32_t second = at + 1 < bytes.size ? bytes.data[at + 1] : 0;
        const uint32_t group = (uint32_t)bytes.data[at] << 16 | second << 8 |
                               (at + 2 < bytes.size ? bytes.data[at + 2] : 0);
        for (int shift = 18; shift >= 0; shift -= 6) *out++ = digits[group >> shift & 63];
    }
    return pn_div_up(bytes.size * 8, 6);
}

char *pn_base64_encode(pn_arena *arena, pn_bytes bytes, bool for_url) {
    char *text = pn_arena_alloc(arena, pn_div_up(bytes.size, 3) + 1, 4);
    if (!text) return NULL;
    for (size_t size = pn_base64_put(bytes, for_url, text); size % 4;)
        text[size++] = for_url ? 0 : '=';
    return text;
}

/* Negative if it is no digit. Without branches, which the kinds of digit would make unpredictable.
 */
static int digit_value(uint8_t c) {
    return -1 + ((uint8_t)(c - 'A') < 26) * (c - 'A' + 1) +
           ((uint8_t)(c - 'a') < 26) * (c - 'a' + 27) + ((uint8_t)(c - '0') < 10) * (c - '0' + 53) +
           (c == '+') * 63 + (c == '/') * 64;
}

bool pn_base64_read(pn_bytes text, uint8_t *out, size_t *size) {
    while (text.size && text.data[text.size - 1] == '=') text.size--;
    *size = text.size * 6 / 8;
    uint8_t wrong = 0;
    for (size_t i = 0; i < text.size; i++) wrong |= out[i] = (uint8_t)digit_value(text.data[i]);
    for (size_t i = 0, at = 0; i < *size; i += 3, at += 4) {
        out[i] = (uint8_t)(out[at] << 2 | out[at + 1] >> 4);
        if (i + 1 < *size) out[i + 1] = (uint8_t)(out[at + 1] << 4 | out[at + 2] >> 2);
        if (i + 2 < *size) out[i + 2] = (uint8_t)(out[at + 2] << 6 | out[at + 3]);
    }
    return wrong < 64 && text.size % 4 != 1;
}

bool pn_base64_decode(const char *text, uint8_t *out, size_t *size) {
    return pn_base64_read(pn_bytes_of(text), out, size);
}
