/* Aggregates: one row of values over the rows of a scan. The rows that several scans yield combine
 * into the row of one scan of them all. */
#ifndef PN_EXEC_AGGREGATE_AGGREGATE_H
#define PN_EXEC_AGGREGATE_AGGREGATE_H

#include "compute/order.h"
#include "exec/scan/scan.h"

typedef enum pn_aggregate_function {
    PN_COUNT_ROWS,
    PN_COUNT_VALUES,
    PN_FIRST_VALUE /* in the column's order: its minimum, or if it descends its maximum */
} pn_aggregate_function;

typedef struct pn_aggregate {
    pn_aggregate_function function;
    pn_order_column column; /* unless it counts rows */
} pn_aggregate;

/* `row` has a field for each of the values: an int64 for a count, or else its column's type. */
typedef struct pn_aggregates {
    const pn_type *row;
    const pn_aggregate *values;
} pn_aggregates;

/* Makes *out that row. The columns are located in the scan's projection. The caller releases *out,
 * also after a failure. */
PN_STATUS pn_aggregate_scan(pn_run *run, const pn_scan *scan, pn_aggregates wanted, pn_array *out,
                            pennon_error *error);

/* An operator that combines its input's rows, and those of `row` unless that is NULL, into one.
 * There need be no input. What `wanted` points to outlives it. */
PN_STATUS pn_combine_add(pn_run *run, pn_aggregates wanted, const pn_array *row,
                         pn_producer **chain, pennon_error *error);

#endif
