/* How large a batch is. Tasks aim at a size from an estimate; a limit on each buffer catches the
 * rows that prove it wrong, and the task then tries again with half as many. */
#ifndef PN_EXEC_BATCH_H
#define PN_EXEC_BATCH_H

#include "arrow/array.h"
#include "table/snapshot.h"

enum {
    PN_BATCH_BYTES = 4 << 20,
    PN_MOST_BUFFER_BYTES = 32 << 20, /* unless the batch is a single row */
    PN_MOST_BATCH_ROWS = 64 << 10,   /* unless the caller asks for more */
};

/* An empty array, to be filled from `rows` rows. */
PN_STATUS pn_batch_init(pn_array *batch, const pn_type *type, size_t rows, pn_memory *memory,
                        pennon_error *error);

/* How many rows to try after `rows` made this batch, so that one large row does not leave the rest
 * of its task to come a few rows at a time. */
static inline size_t pn_rows_after(const pn_array *batch, size_t rows) {
    return pn_array_bytes(batch) < PN_BATCH_BYTES ? rows * 2 : rows;
}

/* A guess at the bytes of one decoded row of a struct of fields; at least 1. */
size_t pn_row_bytes(const pn_type *columns, const pn_snapshot *snapshot,
                    const pn_fragment *fragment);
size_t pn_field_bytes(const pn_field *field, const pn_snapshot *snapshot,
                      const pn_fragment *fragment);

#endif
