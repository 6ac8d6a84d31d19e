#include "plan/plan.h"

pennon_status pn_plan_create(pn_query *query, pn_splits *splits, pennon_plan **out,
                             pennon_error *error) {
    pennon_plan *plan = *out = pn_calloc(1, sizeof *plan);
    if (!plan) {
        pn_query_release(query);
        pn_splits_close(splits);
        return pn_out_of_memory(error);
    }
    plan->refs = 1;
    plan->query = query;
    plan->is_trusted = query->dataset != NULL;
    plan->has_given_splits = splits != NULL;
    atomic_init(&plan->splits, splits);
    return PENNON_OK;
}

pennon_status pn_plan_adopt(pn_query *query, pennon_status status, pennon_plan **out,
                            pennon_error *error) {
    if (status == PENNON_OK) return pn_plan_create(query, NULL, out, error);
    pn_query_release(query);
    return status;
}

void pennon_plan_close(pennon_plan *plan) {
    if (!plan || !pn_refs_drop(&plan->refs)) return;
    pn_splits_close(plan->splits);
    pn_query_release(plan->opened);
    pn_query_release(plan->query);
    pennon_plan_close(plan->wider);
    pn_free(plan);
}

pennon_status pn_plan_splits(const pennon_plan *plan, const pn_splits **out, pennon_error *error) {
    _Atomic(pn_splits *) *kept = &((pennon_plan *)plan)->splits;
    if (!atomic_load(kept)) {
        pn_splits *splits, *none = NULL;
        PN_TRY(pn_splits_create(plan->query, &(pn_split_rule){0}, &splits, error));
        if (!atomic_compare_exchange_strong(kept, &none, splits)) pn_splits_close(splits);
    }
    *out = atomic_load(kept);
    return PENNON_OK;
}
