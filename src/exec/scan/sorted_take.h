/* Large takes from remote storage, of rows that are out of table order.
 *
 * A request there bridges wide gaps, so each batch of such rows would fetch most of its columns'
 * bytes again. A pass instead takes as many rows as the memory budget holds, in table order, and
 * deals them out in the order asked for. */
#ifndef PN_EXEC_SCAN_SORTED_TAKE_H
#define PN_EXEC_SCAN_SORTED_TAKE_H

#include "exec/scan/take.h"

/* As pn_take_start(), with a guess at the bytes of a row, and the most rows in a batch. */
PN_STATUS pn_sorted_take_start(pn_run *run, const pn_take *take, size_t row_bytes,
                               size_t batch_rows, pn_producer **out, pennon_error *error);

#endif
