/* Keys that order as a column's values do, and from which those can be had back.
 *
 *   up to 8 bytes wide    a word, compared as an unsigned number
 *   decimals              bytes: big-endian, with the sign bit inverted
 *   text and binaries     their own bytes
 *
 * Floats are in IEEE 754's total order: -NaN, ..., -0.0, 0.0, ..., NaN. A null has no key. */
#ifndef PN_COMPUTE_SORT_KEYS_H
#define PN_COMPUTE_SORT_KEYS_H

#include "arrow/array.h"

static inline bool pn_has_sort_key(const pn_type *type) {
    return type->id > PN_NULL && type->id < PN_LIST;
}

static inline bool pn_sort_key_is_word(const pn_type *type) {
    return type->id < PN_FIXED_BINARY && !pn_is_decimal(type->id);
}

/* How the words of a type are made. */
typedef struct pn_word_order {
    uint64_t sign;      /* the bit to invert, if the type has one */
    uint64_t magnitude; /* the bits to invert too in a negative value, if it is a float */
} pn_word_order;

pn_word_order pn_word_order_of(const pn_type *type);

PN_INLINE uint64_t pn_sort_word(pn_word_order order, const pn_array *array, size_t row) {
    if (array->layout == PN_LAYOUT_BITS) return pn_bit(array->values.data, row);
    const uint64_t bits = pn_uint_at(array->values.data, array->width, row);
    return bits ^ order.sign ^ (bits & order.sign ? order.magnitude : 0);
}

/* Appends the values of `count` words, which lie `stride` words apart. */
PN_STATUS pn_append_sort_words(pn_array *to, pn_word_order order, const uint64_t *words,
                               size_t stride, size_t count, pennon_error *error);

typedef struct pn_sort_key_room {
    uint8_t bytes[32];
} pn_sort_key_room;

/* For the other types. The key lies in the array or in `room`. */
pn_bytes pn_sort_bytes(const pn_type *type, const pn_array *array, size_t row,
                       pn_sort_key_room *room);
PN_STATUS pn_append_sort_bytes(pn_array *to, const pn_type *type, pn_bytes key,
                               pennon_error *error);

static inline int pn_sort_bytes_compare(pn_bytes a, pn_bytes b) {
    const size_t shared = pn_min(a.size, b.size);
    const int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

#endif
