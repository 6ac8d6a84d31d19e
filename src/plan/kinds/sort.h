/* A scan with an order is a kind of its own. */
#ifndef PN_PLAN_KINDS_SORT_H
#define PN_PLAN_KINDS_SORT_H

#include "pennon/plan.h"
#include "plan/query.h"

/* For a query of pn_sort_kind: reads what its options add to those of any scan. */
PN_STATUS pn_sort_read_options(pn_query *query, const pennon_scan_options *options,
                               pennon_error *error);

#endif
