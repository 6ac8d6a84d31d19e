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
