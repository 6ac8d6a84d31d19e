/* The inside of a pennon_plan. What it finds out late, it publishes with one atomic exchange rather
 * than under a lock, which a fork could leave held. */
#ifndef PN_API_PLAN_H
#define PN_API_PLAN_H

#include "pennon/stream.h"
#include "plan/splits.h"

struct pennon_plan {
    pn_refs refs;
    pn_query *query;
    pn_split_rule rule;
    bool is_trusted;
    _Atomic(pn_splits *) splits;  /* NULL until they are needed; a direct read does without */
    atomic_uint_fast64_t scan_id; /* 0 until it is needed */
    _Atomic(pn_query *) opened;   /* of the first run that had to open the table */
};

/* Makes a plan with the default splits if `status` is good. Takes the query either way. */
PN_STATUS pn_plan_adopt(pn_query *query, pennon_status status, pennon_plan **out,
                        pennon_error *error);

/* They last as long as the plan. */
PN_STATUS pn_plan_splits(const pennon_plan *plan, const pn_splits **out, pennon_error *error);

/* A new reference to the plan's query, with a dataset. That is opened if need be. */
PN_STATUS pn_plan_open(pennon_plan *plan, const pennon_execute_options *options, pn_query **out,
                       pennon_error *error);

#endif
