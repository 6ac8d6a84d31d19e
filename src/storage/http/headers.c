#include "storage/http/headers.h"

#include <strings.h>

#include "base/text.h"
#include "base/wire/base64.h"

static size_t position_of(const pn_headers *headers, const char *name) {
    size_t at = 0;
    while (at < headers->count && strcasecmp(headers->items[at].key, name) < 0) at++;
    return at;
}

static bool make_room(pn_headers *headers) {
    if (headers->count < headers->capacity) return true;
    size_t capacity = pn_max(2 * headers->capacity, 12);
    pennon_option *items = PN_NEW(headers->arena, pennon_option, capacity);
    if (!items) return false;
    pn_copy(items, headers->items, headers->count * sizeof *items);
    headers->items = items;
    headers->capacity = capacity;
    return true;
}

void pn_headers_set(pn_headers *headers, const char *name, const char *value) {
    if (!value || !make_room(headers)) {
        headers->failed = true;
        return;
    }
    size_t at = position_of(headers, name);
    pennon_option *item = &headers->items[at];
    if (at == headers->count || strcasecmp(item->key, name) != 0)
        memmove(item + 1, item, (headers->count++ - at) * sizeof *item);
    *item = (pennon_option){name, value};
}

void pn_headers_set_optional(pn_headers *headers, const char *name, const char *value) {
    if (value) pn_headers_set(headers, name, value);
}

static void authorise(pn_headers *headers, const char *scheme, const char *secret) {
    pn_text value = {.failed = !secret};
    if (secret) pn_text_format(&value, "%s %s", scheme, secret);
    pn_headers_set(headers, "authorization", pn_text_keep(&value, headers->arena));
}

void pn_headers_set_bearer(pn_headers *headers, const char *token) {
    authorise(headers, "Bearer", token);
}

void pn_headers_set_basic(pn_headers *headers, const char *credential) {
    authorise(headers, "Basic",
              credential ? pn_base64_encode(headers->arena, pn_bytes_of(credential), false) : NULL);
}

const char *pn_headers_get(const pn_headers *headers, const char *name) {
    size_t at = position_of(headers, name);
    bool is_there = at < headers->count && strcasecmp(headers->items[at].key, name) == 0;
    return is_there ? headers->items[at].value : NULL;
}
