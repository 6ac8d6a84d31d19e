/* Rows in the order of some of their columns. Only those columns are scanned and sorted, beside the
 * rows' places in the table. The rows that are wanted are then taken. */
#ifndef PN_EXEC_SORT_SORT_H
#define PN_EXEC_SORT_SORT_H

#include "compute/order.h"
#include "compute/sorter.h"
#include "exec/scan/scan.h"

/* What is sorted with a key is the row's pn_address_key(), in these bits. */
#define PN_SORTED_PLACE (UINT64_MAX >> 1)

/* A small sort needs no temporary file, whatever the context's budget. */
static inline size_t pn_sort_budget(const pennon_context *context) {
    return pn_max(context->memory_bytes / 2, 1 << 20);
}

/* Scans for the first `wanted` rows in the order. The scan's projection is that of
 * pn_order_project(), and ends with _rowaddr. *found is how many of them there are; the sorter may
 * have later ones too. The caller closes *out, also after a failure. */
PN_STATUS pn_sort_keys(pn_run *run, const pn_scan *scan, pn_order order, uint64_t wanted,
                       pn_sorter **out, uint64_t *found, pennon_error *error);

/* What its pointers lead to outlives the producer, but for the sorter, which that takes. */
typedef struct pn_sorted_rows {
    const pn_snapshot *snapshot;
    const pn_projection *projection;
    pn_sorter *sorter;
    uint64_t offset, limit;
} pn_sorted_rows;

/* Takes the sorter, also when it fails. */
PN_STATUS pn_sorted_rows_start(pn_run *run, const pn_sorted_rows *rows, pn_producer **out,
                               pennon_error *error);

/* The rows that are still to be listed. */
typedef struct pn_sorted_places {
    pn_sorted_rows rows;
    const pn_sort_batch *sorted;
    size_t used; /* of its pairs */
} pn_sorted_places;

/* Replaces `out` by about `bytes` of pn_address. It closes the sorter after the last. */
PN_STATUS pn_sorted_places_next(pn_sorted_places *places, size_t bytes, pn_buffer *out,
                                pennon_error *error);

/* Reads the rows of `first`, which it empties, and all the rest. *out starts as NULL, and the
 * caller closes it, also after a failure. */
PN_STATUS pn_carry_start(pn_run *run, pn_sorted_places *rest, pn_buffer *first, pn_producer **out,
                         pennon_error *error);

/* An operator right after pn_outputs_start() that merges its `count` outputs of `columns`, each of
 * which is in the order. Of rows that tie, those of earlier outputs come first. */
PN_STATUS pn_merge_add(pn_run *run, const pn_type *columns, pn_order order, size_t count,
                       pn_producer **chain, pennon_error *error);

#endif
