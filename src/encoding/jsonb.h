/* JSONB, the binary form in which Lance stores JSON. Its words are big-endian u32s.
 *
 *   container   a header: 3 bits of kind (scalar, object, array) and 29 of count
 *               an entry for each value; an object has those of its keys first
 *               what the entries describe, in the same order
 *   entry       a zero bit, 3 bits of type, 28 bits of size
 *   number      a byte of kind, then a big-endian integer of 1 to 8 bytes, or a double
 *
 * A document is a container; a lone value is wrapped in one of the scalar kind. */
#ifndef PN_ENCODING_JSONB_H
#define PN_ENCODING_JSONB_H

#include "arrow/array.h"
#include "base/cursor.h"

/* Appends every row of `documents`, a BYTES array, to a text array, spelled as pylance spells it:
 * without spaces, and with null for a NaN or an infinity. An empty value is JSON's null. Early
 * writers left documents within lists and structs as text, and those come back unchanged. */
PN_STATUS pn_jsonb_append_text(pn_array *to, const pn_array *documents, pennon_error *error);

/* The types of entries. */
typedef enum pn_jsonb_type {
    PN_JSONB_NULL,
    PN_JSONB_STRING,
    PN_JSONB_NUMBER,
    PN_JSONB_FALSE,
    PN_JSONB_TRUE,
    PN_JSONB_CONTAINER,
    PN_JSONB_ABSENT = 16 /* what a lookup gives that finds nothing */
} pn_jsonb_type;

/* The kinds of containers, and of numbers. */
enum { PN_JSONB_SCALAR = 1, PN_JSONB_OBJECT = 2, PN_JSONB_ARRAY = 4 };
enum {
    PN_JSONB_ZERO,
    PN_JSONB_NAN,
    PN_JSONB_INFINITE,
    PN_JSONB_NEGATIVE_INFINITE,
    PN_JSONB_SIGNED,
    PN_JSONB_UNSIGNED,
    PN_JSONB_DOUBLE
};

/* A value within a document. Its bytes are checked as they are used, and a string's not at all. */
typedef struct pn_jsonb {
    pn_jsonb_type type;
    pn_bytes bytes;
} pn_jsonb;

/* Whether stored bytes are text, as those early writers left it. */
bool pn_jsonb_is_text(pn_bytes stored);
PN_STATUS pn_jsonb_root(pn_bytes document, pn_jsonb *out, pennon_error *error);

/* PN_JSONB_OBJECT or PN_JSONB_ARRAY; 0 for another value. */
static inline unsigned pn_jsonb_kind(pn_jsonb value) {
    return value.type == PN_JSONB_CONTAINER && value.bytes.size ? value.bytes.data[0] >> 5 : 0;
}

/* Going through the values of a container. Any other value has none. */
typedef struct pn_jsonb_items {
    unsigned kind;
    pn_cursor key_entries, keys;
    pn_cursor entries, values;
} pn_jsonb_items;

PN_STATUS pn_jsonb_items_of(pn_jsonb value, pn_jsonb_items *out, pennon_error *error);
static inline size_t pn_jsonb_left(const pn_jsonb_items *items) { return items->entries.left / 4; }
/* While some are left. *key is set for an object. */
PN_STATUS pn_jsonb_next(pn_jsonb_items *items, pn_bytes *key, pn_jsonb *out, pennon_error *error);

/* The first is for an object, and the second for an array. */
PN_STATUS pn_jsonb_member(pn_jsonb value, pn_bytes key, pn_jsonb *out, pennon_error *error);
PN_STATUS pn_jsonb_element(pn_jsonb value, uint64_t index, pn_jsonb *out, pennon_error *error);

typedef struct pn_jsonb_number {
    bool is_integer;
    pn_int128 integer;
    double real; /* of either */
} pn_jsonb_number;

PN_STATUS pn_jsonb_read_number(pn_jsonb value, pn_jsonb_number *out, pennon_error *error);

/* Appends a value's text, unchecked; pn_batch_full() beyond `limit`. `stack` is scratch space. */
PN_STATUS pn_jsonb_print(pn_jsonb value, pn_buffer *to, size_t limit, pn_buffer *stack,
                         pennon_error *error);

/* jsonb_write.c. Both append a document, just as Lance would store it. */

/* Of a value that is no container, or with `as_array` of any number of values. */
PN_STATUS pn_jsonb_write_values(const pn_jsonb *values, size_t count, bool as_array, pn_buffer *out,
                                pennon_error *error);
/* From text. Keys are sorted, and of equal ones the last stays. Text that is no JSON is
 * PENNON_INVALID_ARGUMENT. `scratch` may be kept from one call to the next. */
PN_STATUS pn_jsonb_write_text(pn_bytes text, pn_buffer *scratch, pn_buffer *out,
                              pennon_error *error);

#endif
