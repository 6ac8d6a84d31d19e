/* Finding the values in a document. */
#include "encoding/jsonb.h"

#include <math.h>

static pennon_status malformed(pennon_error *error) {
    return pn_corrupt(error, "a JSON value's binary form is malformed");
}

static uint32_t next_word(pn_cursor *in) { return __builtin_bswap32(pn_cursor_u32le(in)); }
static uint32_t entry_size(uint32_t entry) { return entry & 0x0fffffff; }

/* A header starts with one of these bytes only if it is a scalar's, and then zeros follow. */
bool pn_jsonb_is_text(pn_bytes stored) {
    return stored.size && strchr("{[\"-0123456789tfn \t\r\n", *stored.data) &&
           !memchr(stored.data, 0, stored.size);
}

pennon_status pn_jsonb_items_of(pn_jsonb value, pn_jsonb_items *out, pennon_error *error) {
    *out = (pn_jsonb_items){0};
    if (value.type != PN_JSONB_CONTAINER) return PENNON_OK;
    pn_cursor in = pn_cursor_over(value.bytes);
    const uint32_t header = next_word(&in), kind = out->kind = header >> 29;
    uint64_t count = kind == PN_JSONB_SCALAR ? 1 : header & 0x1fffffff, key_bytes = 0;
    out->key_entries =
        pn_cursor_over(pn_cursor_bytes(&in, kind == PN_JSONB_OBJECT ? 4 * count : 0));
    out->entries = pn_cursor_over(pn_cursor_bytes(&in, 4 * count));
    for (pn_cursor keys = out->key_entries; keys.left;) key_bytes += entry_size(next_word(&keys));
    out->keys = pn_cursor_over(pn_cursor_bytes(&in, key_bytes));
    out->values = in;
    const bool is_known =
        kind == PN_JSONB_SCALAR || kind == PN_JSONB_OBJECT || kind == PN_JSONB_ARRAY;
    return in.overrun || !is_known ? malformed(error) : PENNON_OK;
}

pennon_status pn_jsonb_next(pn_jsonb_items *items, pn_bytes *key, pn_jsonb *out,
                            pennon_error *error) {
    if (items->kind == PN_JSONB_OBJECT) {
        const uint32_t entry = next_word(&items->key_entries);
        if (entry >> 28 != PN_JSONB_STRING) return malformed(error);
        *key = pn_cursor_bytes(&items->keys, entry_size(entry));
    }
    const uint32_t entry = next_word(&items->entries);
    *out = (pn_jsonb){(pn_jsonb_type)(entry >> 28),
                      pn_cursor_bytes(&items->values, entry_size(entry))};
    if (items->values.overrun) return malformed(error);
    if (out->type <= PN_JSONB_CONTAINER) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_ENCODING,
                          "values of type %" PRIu32 " in binary JSON are not read", entry >> 28);
}

pennon_status pn_jsonb_root(pn_bytes document, pn_jsonb *out, pennon_error *error) {
    *out = (pn_jsonb){document.size ? PN_JSONB_CONTAINER : PN_JSONB_NULL, document};
    const unsigned kind = pn_jsonb_kind(*out);
    if (kind == PN_JSONB_OBJECT || kind == PN_JSONB_ARRAY || document.size == 0) return PENNON_OK;
    pn_jsonb_items wrapper;
    PN_TRY(pn_jsonb_items_of(*out, &wrapper, error));
    return pn_jsonb_next(&wrapper, &(pn_bytes){0}, out, error);
}

/* The value that is `skipped` after the next. */
static pennon_status skip_to(pn_jsonb_items *items, uint64_t skipped, pn_jsonb *out,
                             pennon_error *error) {
    uint64_t bytes = 0;
    while (skipped--) bytes += entry_size(next_word(&items->entries));
    (void)pn_cursor_bytes(&items->values, bytes);
    items->kind = PN_JSONB_ARRAY;
    return pn_jsonb_next(items, &(pn_bytes){0}, out, error);
}

pennon_status pn_jsonb_member(pn_jsonb value, pn_bytes key, pn_jsonb *out, pennon_error *error) {
    pn_jsonb_items items;
    out->type = PN_JSONB_ABSENT;
    PN_TRY(pn_jsonb_items_of(value, &items, error));
    for (size_t i = 0; items.key_entries.left; i++) {
        const pn_bytes name =
            pn_cursor_bytes(&items.keys, entry_size(next_word(&items.key_entries)));
        if (pn_bytes_equal(name, key)) return skip_to(&items, i, out, error);
    }
    return PENNON_OK;
}

pennon_status pn_jsonb_element(pn_jsonb value, uint64_t index, pn_jsonb *out, pennon_error *error) {
    pn_jsonb_items items;
    out->type = PN_JSONB_ABSENT;
    PN_TRY(pn_jsonb_items_of(value, &items, error));
    return items.kind == PN_JSONB_ARRAY && index < pn_jsonb_left(&items)
               ? skip_to(&items, index, out, error)
               : PENNON_OK;
}

pennon_status pn_jsonb_read_number(pn_jsonb value, pn_jsonb_number *out, pennon_error *error) {
    static const double specials[] = {0, NAN, INFINITY, -INFINITY};
    const pn_bytes stored = value.bytes;
    if (stored.size == 0) return malformed(error);
    const unsigned kind = stored.data[0] >> 4;
    const size_t width = stored.size - 1;
    if (kind > PN_JSONB_DOUBLE)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "decimal numbers in binary JSON are not read");
    if (kind < PN_JSONB_SIGNED) {
        *out = (pn_jsonb_number){kind == PN_JSONB_ZERO, .real = specials[kind]};
        return PENNON_OK;
    }
    if (width == 0 || width > 8 || (kind == PN_JSONB_DOUBLE && width != 8)) return malformed(error);

    const bool is_negative = kind == PN_JSONB_SIGNED && stored.data[1] >= 0x80;
    uint64_t bits = is_negative ? UINT64_MAX : 0;
    for (size_t i = 1; i <= width; i++) bits = bits << 8 | stored.data[i];
    *out = is_negative ? (pn_jsonb_number){true, (int64_t)bits, (double)(int64_t)bits}
                       : (pn_jsonb_number){kind != PN_JSONB_DOUBLE, bits, (double)bits};
    if (kind == PN_JSONB_DOUBLE) memcpy(&out->real, &bits, sizeof bits);
    return PENNON_OK;
}
