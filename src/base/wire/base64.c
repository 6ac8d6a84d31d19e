#include "base/wire/base64.h"

#define ALPHANUMERICS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

char *pn_base64_encode(pn_arena *arena, pn_bytes bytes, bool for_url) {
    const char *digits = for_url ? ALPHANUMERICS "-_" : ALPHANUMERICS "+/";
    char *text = pn_arena_alloc(arena, pn_div_up(bytes.size, 3) + 1, 4);
    if (!text) return NULL;
    size_t size = 0;
    for (size_t bit = 0; bit < bytes.size * 8; bit += 6) {
        size_t at = bit / 8;
        unsigned pair = bytes.data[at] << 8 | (at + 1 < bytes.size ? bytes.data[at + 1] : 0);
        text[size++] = digits[pair >> (10 - bit % 8) & 63];
    }
    while (!for_url && size % 4) text[size++] = '=';
    return text;
}

bool pn_base64_decode(const char *text, uint8_t *out, size_t *size) {
    static const char digits[] = ALPHANUMERICS "+/";
    unsigned pending = 0, bits = 0;
    for (*size = 0; *text && *text != '='; text++) {
        const char *digit = strchr(digits, *text);
        if (!digit) return false;
        pending = pending << 6 | (unsigned)(digit - digits);
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            out[(*size)++] = (uint8_t)(pending >> bits);
        }
    }
    return text[strspn(text, "=")] == '\0';
}
