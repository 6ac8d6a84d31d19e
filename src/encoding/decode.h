/* Decoding by a pn_encoding, in each of the three places where the format uses one. Every function
 * appends valid rows, checks the encoding against the array's layout, and leaves text unchecked.
 * Inputs have PN_SLACK after them. */
#ifndef PN_ENCODING_DECODE_H
#define PN_ENCODING_DECODE_H

#include "encoding/encoding.h"

/* One thread's scratch memory. */
typedef struct pn_decoder {
    pn_inflater inflater;
    pn_buffer inflated;
    pn_fsst_search *search; /* set by a filter for the length of a read; otherwise NULL */
    size_t ascii_bytes;     /* counts the bytes of strings from chunks that are known to be ASCII */
} pn_decoder;

void pn_decoder_init(pn_decoder *decoder, pn_memory *memory);
void pn_decoder_release(pn_decoder *decoder);

enum { PN_MOST_CHUNK_BUFFERS = 16 };

/* The values of one chunk of a mini-block page. */
typedef struct pn_chunk_values {
    size_t count;
    size_t buffer_count;
    const pn_bytes *buffers;
} pn_chunk_values;

/* Appends ascending `rows` of a chunk. */
PN_STATUS pn_decode_chunk(pn_decoder *decoder, const pn_encoding *encoding, pn_chunk_values chunk,
                          pn_rows rows, pn_array *to, pennon_error *error);

/* Appends ascending `rows` of the `count` values in one block: a chunk's levels, or a dictionary.
 */
PN_STATUS pn_decode_block(pn_decoder *decoder, const pn_encoding *encoding, pn_bytes block,
                          size_t count, pn_rows rows, pn_array *to, pennon_error *error);

/* As pn_decode_block() for all of a chunk's levels, to an array of u16. */
PN_STATUS pn_decode_levels(pn_decoder *decoder, const pn_encoding *encoding, pn_bytes block,
                           size_t count, pn_array *to, pennon_error *error);

/* Appends values that were each compressed alone, as in a full-zip page. A null value has no data.
 * The entries of `values` are used up. */
PN_STATUS pn_decode_each(pn_decoder *decoder, const pn_encoding *encoding, pn_bytes *values,
                         size_t count, pn_array *to, pennon_error *error);

/* Whether the encoding stores each value just as pn_plain_append() takes it for this array. */
bool pn_is_plain(const pn_encoding *encoding, const pn_array *array);

#define pn_misfit(encoding, error)                                      \
    pn_corrupt(error, "the %s encoding does not fit the column's type", \
               pn_encoding_name((encoding)->kind))

/* Marks the nulls among the last rows.count items of a fixed-size list, if there are any. */
PN_STATUS pn_mark_null_items(pn_array *items, const uint8_t *validity, pn_rows rows,
                             pennon_error *error);

#endif
