/* Aggregates: one row of values over the rows of a scan. The rows that several scans yield combine
 * into the row of one scan of them all. */
#ifndef PN_EXEC_AGGREGATE_AGGREGATE_H
#define PN_EXEC_AGGREGATE_AGGREGATE_H

#include "exec/scan/scan.h"

/* `columns` has an int64 for each count, and outlives the producer. After a failure *out is NULL,
 * or has to be closed. */
PN_STATUS pn_aggregate_start(pn_run *run, const pn_scan *scan, const pn_type *columns,
                             pn_producer **out, pennon_error *error);

/* An operator that combines its input's rows into one. */
PN_STATUS pn_combine_add(pn_run *run, const pn_type *columns, pn_producer **chain,
                         pennon_error *error);

#endif
