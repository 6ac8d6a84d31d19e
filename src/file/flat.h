/* Flat buffers, of which formats 0.1 and 2.0 are made: values side by side, bitmaps and offsets.
 * Only the bytes of the rows asked for are read, and a row past a buffer's end is PENNON_CORRUPT.
 */
#ifndef PN_FILE_FLAT_H
#define PN_FILE_FLAT_H

#include "file/container.h"

typedef struct pn_flat {
    pn_extent extent;
    const uint8_t *held; /* if set, the buffer is here rather than in the file */
} pn_flat;

/* In these two, each of `rows` stands for `repeat` neighbouring values: the items of a fixed-size
 * list. The first appends valid values to a BITS or FIXED array. The second sets the validity of
 * the values that were appended last. */
PN_STATUS pn_flat_append(const pn_file_reader *reader, pn_flat values, pn_rows rows,
                         uint64_t repeat, pn_array *out, pennon_error *error);
PN_STATUS pn_flat_mark_nulls(const pn_file_reader *reader, pn_flat validity, pn_rows rows,
                             uint64_t repeat, pn_array *out, pennon_error *error);

/* Where each row's bytes or items end. */
typedef struct pn_flat_offsets {
    pn_flat buffer;
    size_t width;       /* 4 or 8 */
    bool has_start;     /* the first entry is where row 0 starts; otherwise that is 0 */
    uint64_t null_mark; /* added to the entry of a null row; 0 if nulls are not marked so */
    uint64_t total;     /* of the bytes or items; no row ends after it */
} pn_flat_offsets;

/* Appends rows to a BYTES array. Text is not checked. */
PN_STATUS pn_flat_append_strings(const pn_file_reader *reader, const pn_flat_offsets *offsets,
                                 pn_flat bytes, pn_rows rows, pn_array *out, pennon_error *error);

typedef pennon_status (*pn_items_fn)(void *user, pn_rows items, pennon_error *error);

/* Appends rows to an array with offsets, and has their items appended by calls of `append`. */
PN_STATUS pn_flat_append_lists(const pn_file_reader *reader, const pn_flat_offsets *offsets,
                               pn_rows rows, pn_array *out, pn_items_fn append, void *user,
                               pennon_error *error);

/* Appends stored dictionary keys, a FIXED array, to a DICTIONARY array. The key `null_key`, and any
 * key of a null value, makes a null row. */
PN_STATUS pn_flat_append_keys(const pn_array *keys, pn_dictionary *dictionary, uint64_t null_key,
                              pn_array *out, pennon_error *error);

#endif
