/* Large takes of rows that are out of table order.
 *
 * Each batch of such rows would decode most of its columns' pages again, and from remote storage
 * fetch them again. A pass instead takes as many rows as the memory budget holds, in table order,
 * and deals them out in the order asked for. */
#ifndef PN_EXEC_SCAN_SORTED_TAKE_H
#define PN_EXEC_SCAN_SORTED_TAKE_H

#include "exec/scan/take.h"

/* As pn_take_start(), with a guess at the bytes of a row, and the most rows in a batch. */
PN_STATUS pn_sorted_take_start(pn_run *run, const pn_take *take, size_t row_bytes,
                               size_t batch_rows, pn_producer **out, pennon_error *error);

#endif
