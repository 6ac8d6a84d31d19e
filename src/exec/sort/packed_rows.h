/* Rows of a batch as strings of bytes, for a sorter to move. They mean nothing to another process.
 */
#ifndef PN_EXEC_SORT_PACKED_ROWS_H
#define PN_EXEC_SORT_PACKED_ROWS_H

#include "arrow/array.h"

/* Starts as {0}. It keeps the dictionaries that packed rows refer to. */
typedef struct pn_packer {
    pn_buffer dictionaries; /* of pn_dictionary * */
} pn_packer;

/* Before any row of a batch is packed. */
PN_STATUS pn_packer_admit(pn_packer *packer, const pn_array *batch, pennon_error *error);
void pn_packer_release(pn_packer *packer);

/* Appends the row to `out`. */
PN_STATUS pn_pack_row(const pn_array *batch, size_t row, pn_buffer *out, pennon_error *error);

/* Fills an empty batch of the same type. It moves each of `rows` to its end. */
PN_STATUS pn_unpack_rows(const uint8_t **rows, size_t count, pn_array *batch, pennon_error *error);

#endif
