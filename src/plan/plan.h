/* The inside of a pennon_plan. What it finds out late, it publishes with one atomic exchange rather
 * than under a lock, which a fork could leave held. */
#ifndef PN_PLAN_PLAN_H
#define PN_PLAN_PLAN_H

#include "pennon/stream.h"
#include "plan/kind.h"
#include "plan/splits.h"

struct pennon_plan {
    pn_refs refs;
    pn_query *query;
    pennon_plan *wider; /* that it was narrowed from, and that opens the table for it; or NULL */
    bool is_trusted;
    bool has_given_splits;
    _Atomic(pn_splits *) splits;  /* NULL until they are needed; a direct read does without */
    atomic_uint_fast64_t scan_id; /* 0 until it is needed */
    _Atomic(pn_query *) opened;   /* of the first run that had to open the table */
};

/* Takes the query and the splits, which may be NULL, also when it fails. */
PN_STATUS pn_plan_create(pn_query *query, pn_splits *splits, pennon_plan **out,
                         pennon_error *error);

/* Makes a plan with the default splits if `status` is good. Takes the query either way. */
PN_STATUS pn_plan_adopt(pn_query *query, pennon_status status, pennon_plan **out,
                        pennon_error *error);

static inline pennon_plan *pn_plan_retain(pennon_plan *plan) {
    pn_refs_add(&plan->refs);
    return plan;
}

/* Given splits were cut for the offset that the plan had. */
static inline bool pn_plan_takes_offset(const pennon_plan *plan) {
    return plan->query->kind->slice && !plan->has_given_splits;
}

/* They last as long as the plan. */
PN_STATUS pn_plan_splits(const pennon_plan *plan, const pn_splits **out, pennon_error *error);

#endif
