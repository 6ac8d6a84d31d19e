/* Reading the rows that a change is about, with the threads, indexes and prefetching of any read.
 * It ends when the cancel scope in which it was started does. */
#ifndef PN_WRITE_TABLE_SCAN_H
#define PN_WRITE_TABLE_SCAN_H

#include "plan/plan_part.h"

/* What it points to outlives the scan. */
typedef struct pn_table_request {
    pn_snapshot *table;
    /* Each as pn_fragment_read() takes it, and one may come twice. JSON that is listed as
     * large_binary comes as it is stored. */
    size_t column_count;
    const pn_field *columns;
    uint64_t batch_rows; /* the most; 0: chosen from the width of a row */

    /* These do not apply to a take. */
    const pennon_expr *filter; /* as pn_expr_resolve() leaves it; may be NULL */
    size_t range_count;
    pn_range *ranges; /* in table order; NULL: the whole table */
    pn_refiner refiner;
} pn_table_request;

/* It starts as {0}, and does not move. pn_table_scan_release() ends it, also after a failure. */
typedef struct pn_table_scan {
    pn_run run; /* with its counters */
    const pn_cancel_scope *outer;
    pn_query *query;
    pn_plan_part part;
    pn_projection projection;
    pn_producer *producer;
} pn_table_scan;

/* The live rows that pass the filter, in table order; or `rows`, as exec/scan/take.h has them. */
PN_STATUS pn_table_scan_start(pn_table_scan *self, const pn_table_request *request,
                              pennon_error *error);
PN_STATUS pn_table_take_start(pn_table_scan *self, const pn_table_request *request,
                              const pn_address *rows, size_t count, pennon_error *error);

/* Replaces *batch by a struct of the columns, which is empty only at the end. */
PN_STATUS pn_table_scan_next(pn_table_scan *self, pn_array *batch, pennon_error *error);

/* Shows each of the remaining batches to `use`, which may take from it. */
typedef pennon_status (*pn_use_fn)(void *user, pn_array *batch, pennon_error *error);
PN_STATUS pn_table_scan_drain(pn_table_scan *self, pn_use_fn use, void *user, pennon_error *error);

/* Leaves {0}. */
void pn_table_scan_release(pn_table_scan *self);

#endif
