/* An Arrow array under construction. Readers append to it, straight into the buffers that are later
 * exported. It knows its layout but not its type, so it depends on no schema's lifetime.
 *
 *   layout       width is            buffers                  children
 *   NULL         -                   none
 *   BITS         -                   validity, values
 *   FIXED        bytes of a value    validity, values
 *   BYTES        bytes of an offset  validity, offsets, values
 *   LIST         bytes of an offset  validity, offsets        the items (a map's entries)
 *   FIXED_LIST   items in a row      validity                 the items
 *   STRUCT       -                   validity                 the fields
 *   DICTIONARY   bytes of a key      validity, values (keys)  none; see `dictionary`
 *
 * Between calls every buffer's size agrees with `length`, and offsets start with a 0. After a
 * failed append an array can only be cleared or released. */
#ifndef PN_ARROW_ARRAY_H
#define PN_ARROW_ARRAY_H

#include "arrow/type.h"
#include "base/bitmap.h"
#include "base/buffer.h"

typedef enum pn_layout {
    PN_LAYOUT_NULL,
    PN_LAYOUT_BITS,
    PN_LAYOUT_FIXED,
    PN_LAYOUT_BYTES,
    PN_LAYOUT_LIST,
    PN_LAYOUT_FIXED_LIST,
    PN_LAYOUT_STRUCT,
    PN_LAYOUT_DICTIONARY
} pn_layout;

typedef struct pn_dictionary pn_dictionary;

typedef struct pn_array {
    pn_layout layout;
    uint32_t width;
    bool is_text; /* BYTES that must be UTF-8 */
    bool has_signed_keys;
    size_t limit; /* on the size of `values` and of `offsets`; see pn_batch_full */
    size_t length;
    size_t blank_bytes; /* see pn_array_count_blanks() */
    pn_buffer validity; /* empty while no row is null */
    pn_buffer offsets;
    pn_buffer values;
    size_t child_count;
    struct pn_array *children;
    pn_dictionary *dictionary; /* never NULL in a DICTIONARY array */
} pn_array;

/* Values that arrays and the cache share, on the plain heap. Immutable once shared. */
struct pn_dictionary {
    pn_refs refs;
    pn_array values;
    uint8_t *padded; /* see pn_dictionary_prepare() */
    size_t longest;
};

/* The limit for an array that is to hold a single row. */
#define PN_MOST_ROW_BYTES ((size_t)4 << 30)

static inline bool pn_is_batch_full(pennon_status status, const pennon_error *error) {
    return status == PENNON_UNSUPPORTED && error->reason == PENNON_REASON_ROW_SIZE;
}

/* After an attempt on *rows rows: whether they were too large, and have been halved for another.
 *
 *   do status = read(rows, error); while (pn_retry_with_half(status, error, &rows)); */
static inline bool pn_retry_with_half(pennon_status status, const pennon_error *error,
                                      size_t *rows) {
    if (*rows <= 1 || !pn_is_batch_full(status, error)) return false;
    *rows /= 2;
    return true;
}

/* Makes an empty array. The caller keeps `memory`, which may be NULL, alive. Both leave *array fit
 * for pn_array_release() when they fail. */
PN_STATUS pn_array_init(pn_array *array, const pn_type *type, pn_memory *memory,
                        pennon_error *error);
PN_STATUS pn_array_init_like(pn_array *array, const pn_array *model, pn_memory *memory,
                             pennon_error *error);
/* An empty FIXED array of no particular type, for scratch space. */
pn_array pn_array_of_width(size_t width, pn_memory *memory);
/* Compares the top level only. */
static inline bool pn_array_same_layout(const pn_array *a, const pn_array *b) {
    return a->layout == b->layout && a->width == b->width && a->is_text == b->is_text;
}
/* Lowers the limit at every level. */
void pn_array_set_limit(pn_array *array, size_t bytes);
/* At every level. The quota, which may be NULL, outlives its hold on the array. */
void pn_array_set_quota(pn_array *array, pn_quota *quota);
/* Gives an array the limit and the quota of one that it is to replace. */
void pn_array_bound_like(pn_array *array, const pn_array *model);
/* Drops the rows and keeps the buffers. */
void pn_array_clear(pn_array *array);
/* Accepts {0}, and leaves that. */
void pn_array_release(pn_array *array);

static inline pn_array pn_array_move(pn_array *array) {
    pn_array moved = *array;
    *array = (pn_array){0};
    return moved;
}

/* Bytes held at every level, a shared dictionary left out. */
size_t pn_array_bytes(const pn_array *array);
size_t pn_array_null_count(const pn_array *array);

/* Appending is three steps: reserve, write at pn_buffer_end() and add to the buffer's size, then
 * count the rows with pn_array_grow(). Nulls are marked after that. */
static inline PN_STATUS pn_array_reserve_values(pn_array *array, size_t bytes,
                                                pennon_error *error) {
    if (!pn_within(array->values.size, bytes, array->limit)) return pn_batch_full(error);
    return pn_buffer_reserve(&array->values, bytes, error);
}
PN_STATUS pn_array_reserve_offsets(pn_array *array, size_t rows, pennon_error *error);
/* For BITS: sizes `values` for `rows` more. */
PN_STATUS pn_array_reserve_bits(pn_array *array, size_t rows, pennon_error *error);

/* Adds `rows` to the length, as valid rows. */
PN_STATUS pn_array_grow(pn_array *array, size_t rows, pennon_error *error);
/* Gives the array a validity bitmap if it has none, so that bits can be cleared in it. */
PN_STATUS pn_array_allow_nulls(pn_array *array, pennon_error *error);
/* Sets the validity of the last rows.count rows from `rows` of a bitmap. */
PN_STATUS pn_array_mark_nulls(pn_array *array, const uint8_t *validity, pn_rows rows,
                              pennon_error *error);
/* Makes the rows null that are null in `other`, an array of the same length. */
PN_STATUS pn_array_inherit_nulls(pn_array *array, const pn_array *other, pennon_error *error);

/* For values that no stored bytes stand for, such as the slots of nulls. A few bytes can claim any
 * number of them, so an array is full at 256 MiB of these. */
PN_STATUS pn_array_count_blanks(pn_array *array, uint64_t bytes, pennon_error *error);
PN_STATUS pn_array_append_nulls(pn_array *array, size_t rows, pennon_error *error);
/* One row of a FIXED or BYTES array. The caller vouches for its size and its text. */
PN_STATUS pn_array_append_value(pn_array *array, const void *bytes, size_t size,
                                pennon_error *error);

/* Checks that the rows from `first` on are UTF-8, if the array is text. Null rows count too. */
PN_STATUS pn_array_check_text(const pn_array *array, size_t first, pennon_error *error);

/* If `field` is a map: Arrow forbids null entries and keys, and its C++ library ends the process
 * when it meets one. */
PN_STATUS pn_array_check_map(const pn_array *array, const pn_field *field, pennon_error *error);

static inline bool pn_array_has_nulls(const pn_array *array) { return array->validity.size != 0; }

static inline bool pn_array_is_valid(const pn_array *array, size_t row) {
    if (array->layout == PN_LAYOUT_NULL) return false;
    return !pn_array_has_nulls(array) || pn_bit(array->validity.data, row);
}

/* Offsets and keys, whose width is known only at run time. */
PN_INLINE uint64_t pn_uint_at(const uint8_t *values, size_t width, size_t i) {
    switch (width) {
    case 1: return values[i];
    case 2: return pn_load(values + i * 2, 2);
    case 4: return pn_load(values + i * 4, 4);
    default: return pn_load(values + i * 8, 8);
    }
}

PN_INLINE void pn_uint_put(uint8_t *values, size_t width, size_t i, uint64_t value) {
    switch (width) {
    case 1: values[i] = (uint8_t)value; break;
    case 2: pn_store_uint(values + i * 2, value, 2); break;
    case 4: pn_store_uint(values + i * 4, value, 4); break;
    default: pn_store_uint(values + i * 8, value, 8);
    }
}

static inline uint64_t pn_array_offset(const pn_array *array, size_t row) {
    return pn_uint_at(array->offsets.data, array->width, row);
}

/* The largest offset that the array's type can hold. */
static inline uint64_t pn_array_max_offset(const pn_array *array) {
    return array->width == 4 ? INT32_MAX : INT64_MAX;
}

/* A row of a FIXED or BYTES array. */
static inline pn_bytes pn_array_value(const pn_array *array, size_t row) {
    if (array->layout == PN_LAYOUT_FIXED)
        return (pn_bytes){array->values.data + row * array->width, array->width};
    uint64_t start = pn_array_offset(array, row);
    return (pn_bytes){array->values.data + start, pn_array_offset(array, row + 1) - start};
}

/* An empty dictionary for values laid out like `model`. */
PN_STATUS pn_dictionary_create(const pn_array *model, pn_dictionary **out, pennon_error *error);
pn_dictionary *pn_dictionary_retain(pn_dictionary *dictionary);
void pn_dictionary_release(pn_dictionary *dictionary);

#endif
