/* How large a batch is. It aims at a size from an estimate. A quota on all its buffers catches the
 * rows that prove that wrong, and it is then built again from half as many. */
#ifndef PN_EXEC_BATCH_H
#define PN_EXEC_BATCH_H

#include "arrow/array.h"
#include "exec/run.h"
#include "table/snapshot.h"

enum {
    PN_BATCH_BYTES = 4 << 20,
    PN_MOST_BATCH_BYTES =
        32 << 20, /* unless it is one row, or has so many columns that it aims higher */
    PN_MOST_BATCH_ROWS = 64 << 10, /* unless the caller asks for more */
    PN_COLUMN_BYTES = 512,         /* that a column takes beyond its values */
};

/* The memory that a batch takes. With many columns that is well above the bytes of its values. */
size_t pn_batch_weight(const pn_array *batch);

/* The size to aim at. Each column is worth a chunk's rows, however many there are, or chunks would
 * be read again for each batch; and more while the budget allows, to share the cost of its read and
 * its export. A read that fetches from a server leaves most of the budget to that. */
size_t pn_batch_target(const pn_type *columns, const pennon_context *context, bool is_fetching);

/* The quota of a batch that is expected to take `bytes`. */
size_t pn_batch_quota(size_t bytes);

/* Appends `rows` rows to an empty batch, which it may then convert or replace. */
typedef pennon_status (*pn_fill_fn)(void *user, size_t rows, pn_array *batch, pennon_error *error);

typedef struct pn_batch_recipe {
    const pn_type *columns;
    pn_memory *memory;
    size_t quota;
    pn_fill_fn fill;
    void *user;
} pn_batch_recipe;

/* Replaces *batch by one of *rows rows, which it lowers if they do not fit. */
PN_STATUS pn_batch_build(const pn_batch_recipe *recipe, size_t *rows, pn_array *batch,
                         pennon_error *error);

/* How many rows to try after `rows` made this batch, so that one large row does not leave the rest
 * of its task to come a few rows at a time. */
static inline size_t pn_rows_after(const pn_array *batch, size_t rows) {
    return pn_array_bytes(batch) < PN_BATCH_BYTES ? rows * 2 : rows;
}

/* A guess at the bytes of one decoded row of a struct of fields; at least 1. */
size_t pn_row_bytes(const pn_type *columns, const pn_snapshot *snapshot,
                    const pn_fragment *fragment);

/* A guess at the bytes of each string or list in a row of the table, and from that at a field's. */
size_t pn_open_bytes(const pn_snapshot *snapshot, const pn_fragment *fragment);
size_t pn_field_bytes(const pn_field *field, size_t open_bytes);

/* Of the columns in a file that hold them. */
size_t pn_leaf_count(const pn_type *columns);

#endif
