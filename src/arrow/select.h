/* Copying rows: the one operation behind slicing, filtering, reordering and concatenating. Picks
 * may come in any order and may repeat. The caller has checked that the rows exist. */
#ifndef PN_ARROW_SELECT_H
#define PN_ARROW_SELECT_H

#include "arrow/array.h"

/* Appends `rows` of `from` to `to`, another array of the same type. */
PN_STATUS pn_array_append(pn_array *to, const pn_array *from, pn_rows rows, pennon_error *error);

/* Replaces an array by `rows` of itself. */
PN_STATUS pn_array_keep(pn_array *array, pn_rows rows, pennon_error *error);

/* Copies `rows` of packed values to `to`. */
void pn_gather(uint8_t *to, const uint8_t *from, size_t width, pn_rows rows);

/* For a loop that fills a cache line in a few cycles. A buffer that a host has given back is often
 * in another core's cache, and stores alone ask for too few lines at a time. */
PN_INLINE void pn_prefetch_output(const void *line) {
    enum { AHEAD = 1024 };
    __builtin_prefetch((const uint8_t *)line + AHEAD, 1);
}

/* Byte strings outside an array: string i is bytes[offset i, offset i + 1). The offsets of the rows
 * asked for ascend and lie within `bytes`, which PN_SLACK readable bytes follow. */
typedef struct pn_strings {
    const uint8_t *offsets;
    size_t offset_width; /* 4 or 8 */
    const uint8_t *bytes;
} pn_strings;

static inline pn_bytes pn_strings_at(pn_strings strings, size_t i) {
    uint64_t start = pn_uint_at(strings.offsets, strings.offset_width, i);
    uint64_t end = pn_uint_at(strings.offsets, strings.offset_width, i + 1);
    return (pn_bytes){strings.bytes + start, end - start};
}

static inline pn_strings pn_array_strings(const pn_array *array) {
    return (pn_strings){array->offsets.data, array->width, array->values.data};
}

/* Append valid rows to a BITS, FIXED or BYTES array. Text is not checked. */
PN_STATUS pn_array_append_bits(pn_array *to, const uint8_t *bits, pn_rows rows,
                               pennon_error *error);
PN_STATUS pn_array_append_fixed(pn_array *to, const uint8_t *values, pn_rows rows,
                                pennon_error *error);
PN_STATUS pn_array_append_strings(pn_array *to, pn_strings strings, pn_rows rows,
                                  pennon_error *error);

/* Appends valid rows to a DICTIONARY array: entries codes[i] of `dictionary`, which the caller has
 * checked. The array shares the dictionary if it can; otherwise the values that it lacks are added
 * to a copy of its own, so call this once for as many rows as possible. */
PN_STATUS pn_array_append_codes(pn_array *to, pn_dictionary *dictionary, const uint32_t *codes,
                                size_t count, pennon_error *error);

/* Appends those entries themselves to an array laid out like them. `may_be_null` is false if the
 * caller knows that it asks for no null entry. */
PN_STATUS pn_array_expand(pn_array *to, const pn_dictionary *dictionary, const uint32_t *codes,
                          size_t count, bool may_be_null, pennon_error *error);

/* Makes a finished dictionary faster to expand, where that can be done, before it is shared. */
void pn_dictionary_prepare(pn_dictionary *dictionary);

#endif
