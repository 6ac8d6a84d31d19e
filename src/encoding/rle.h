/* Run-length encoding of fixed-width values.
 *
 *   values    one per run, 1, 2, 4 or 8 bytes wide     7 9
 *   lengths   one byte per run                         2 3   ->   7 7 9 9 9
 *
 * A run longer than 255 is stored in pieces, so neighbouring values may be equal. A chunk has the
 * two as its buffers; a block holds a u64 size of the values, the values and the lengths. */
#ifndef PN_ENCODING_RLE_H
#define PN_ENCODING_RLE_H

#include "base/error.h"
#include "base/rows.h"

typedef struct pn_runs {
    const uint8_t *values;
    const uint8_t *lengths;
    size_t width;
    size_t count; /* of runs */
    size_t total; /* of the values that they stand for */
} pn_runs;

PN_STATUS pn_runs_of_chunk(pn_bytes values, pn_bytes lengths, size_t width, pn_runs *out,
                           pennon_error *error);
PN_STATUS pn_runs_of_block(pn_bytes block, size_t width, pn_runs *out, pennon_error *error);

/* Writes ascending `rows` to `out`, which has PN_SLACK after it. */
PN_STATUS pn_runs_expand(const pn_runs *runs, pn_rows rows, uint8_t *out, pennon_error *error);

/* Finds the runs of `count` values, at least one, and returns how many they are. Both outputs have
 * room for `count`. */
size_t pn_runs_find(const uint8_t *values, size_t width, size_t count, uint8_t *run_values,
                    uint8_t *lengths);

#endif
