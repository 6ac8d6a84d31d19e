/* Rows of a batch as strings of bytes, for a sorter to move. They mean nothing to another process.
 */
#ifndef PN_EXEC_SORT_PACKED_ROWS_H
#define PN_EXEC_SORT_PACKED_ROWS_H

#include "arrow/array.h"

/* Starts as {0}. There is one for each array of a batch. It keeps one small dictionary for rows to
 * refer to, and rows of any other carry their values, so it does not grow with the table. */
typedef struct pn_packer {
    pn_dictionary *kept;
    bool packs_keys; /* the present batch has that dictionary */
    size_t child_count;
    struct pn_packer *children;
} pn_packer;

/* Before any row of a batch is packed. */
PN_STATUS pn_packer_admit(pn_packer *packer, const pn_array *batch, pennon_error *error);
void pn_packer_release(pn_packer *packer);

/* Appends the row to `out`. */
PN_STATUS pn_pack_row(const pn_packer *packer, const pn_array *batch, size_t row, pn_buffer *out,
                      pennon_error *error);

/* Fills an empty batch of the same type. It moves each of `rows` to its end. */
PN_STATUS pn_unpack_rows(const uint8_t **rows, size_t count, pn_array *batch, pennon_error *error);

#endif
