#include "storage/http/url.h"

#include <strings.h>

#include "storage/location.h"

#define ALPHANUMERICS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

void pn_url_encode(pn_text *out, const char *text, const char *keep) {
    while (*text) {
        size_t plain = strspn(text, ALPHANUMERICS "-._~");
        if (plain == 0 && strchr(keep, *text)) plain = 1;
        if (plain) {
            pn_text_add_bytes(out, text, plain);
            text += plain;
        } else {
            pn_text_format(out, "%%%02X", (uint8_t)*text++);
        }
    }
}

void pn_url_parameter(pn_text *out, const char *name, const char *value) {
    if (!value) return;
    bool is_first = out->failed || out->size == 0 || out->data[out->size - 1] == '?';
    pn_text_format(out, "%s%s=", is_first ? "" : "&", name);
    pn_url_encode(out, value, "");
}

char *pn_text_keep(pn_text *text, pn_arena *arena) {
    char *copy = text->failed ? NULL : pn_arena_copy(arena, text->data, text->size);
    pn_text_release(text);
    return copy;
}

pn_bytes pn_url_host(const char *url) {
    size_t scheme_size = pn_location_scheme(url).size;
    const char *start = url + (scheme_size ? scheme_size + strlen("://") : 0);
    const char *end = start + strcspn(start, "/?#");
    const char *user_end = memrchr(start, '@', (size_t)(end - start));
    if (user_end) start = user_end + 1;
    return (pn_bytes){(const uint8_t *)start, (size_t)(end - start)};
}

const char *pn_url_path(const char *url) {
    pn_bytes host = pn_url_host(url);
    return (const char *)host.data + host.size;
}

static bool equal_but_for_case(pn_bytes a, pn_bytes b) {
    return a.size == b.size &&
           (a.size == 0 || strncasecmp((const char *)a.data, (const char *)b.data, a.size) == 0);
}

bool pn_url_same_origin(const char *a, const char *b) {
    return equal_but_for_case(pn_location_scheme(a), pn_location_scheme(b)) &&
           equal_but_for_case(pn_url_host(a), pn_url_host(b));
}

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
