/* What a scan hands over when it has a text query. */
#ifndef PN_PLAN_KINDS_SEARCH_H
#define PN_PLAN_KINDS_SEARCH_H

#include "base/error.h"
#include "pennon/plan.h"

/* The search whose prefilter is the scan's filter, and whose k is its limit. */
PN_STATUS pn_plan_scan_as_search(pennon_dataset *dataset, const pennon_scan_options *options,
                                 pennon_plan **out, pennon_error *error);

#endif
