/* Answering from a few of a part's rows, which a scalar index finds. Each shortcut is a condition
 * that is added to the query's filter. It is tested like any other, so deleted rows, fragments that
 * no index covers and indexes that are not trusted need no care here. */
#ifndef PN_PLAN_SHORTCUT_H
#define PN_PLAN_SHORTCUT_H

#include "compute/order.h"
#include "plan/plan_part.h"

typedef struct pn_shortcut {
    pn_plan_part *part;
    pn_run *run; /* it has no index matches, before or after */
    const pn_order_column *column;
    const pn_projection *projection; /* of the scans */
    /* Runs a scan, and says whether its rows were enough. A later call replaces its work. */
    pennon_status (*read)(void *user, const pn_scan *scan, bool *is_enough, pennon_error *error);
    void *user;
} pn_shortcut;

/* Both leave *is_done false if no index spares most of the rows, or if those were not enough. */

/* Reads the rows that come first by the column, up to a value that a B-tree expects more than
 * `wanted` of them to reach. */
PN_STATUS pn_shortcut_to_first(const pn_shortcut *shortcut, uint64_t wanted, bool *is_done,
                               pennon_error *error);

/* Reads the rows in which the column is null. */
PN_STATUS pn_shortcut_to_nulls(const pn_shortcut *shortcut, bool *is_done, pennon_error *error);

/* Sets *line, for pn_explain_indexes(), if the column has an index that a shortcut may use. */
PN_STATUS pn_shortcut_explain(const pn_query *query, const pn_order_column *column,
                              const char **line, pennon_error *error);

#endif
