#include "exec/join/join_scan.h"

#include "plan/plan_part.h"

/* Fragments need not be in the order of their ids. */
static void turn_into_places(const pn_snapshot *snapshot, uint64_t *addresses, size_t count) {
    uint64_t id = UINT64_MAX, first_place = 0;
    for (size_t i = 0; i < count; i++) {
        if (addresses[i] >> 32 != id) {
            id = addresses[i] >> 32;
            first_place =
                1 + ((uint64_t)(pn_snapshot_fragment(snapshot, id) - snapshot->fragments) << 32);
        }
        addresses[i] = first_place + (uint32_t)addresses[i];
    }
}

pennon_status pn_join_candidates_prepare(const void *untyped, pn_array *batch,
                                         pennon_error *error) {
    const pennon_join *join = untyped;
    const size_t keys_end = PN_SEARCH_KEYS + join->key_count;
    pn_array *arrays = batch->children;
    for (size_t i = PN_SEARCH_KEYS; i < keys_end; i++)
        PN_TRY(pn_keys_normalize(&arrays[i], &join->columns[i], &join->columns[i].type, error));
    PN_TRY(pn_ticks_normalize(&arrays[PN_SEARCH_TIME], &join->columns[PN_SEARCH_TIME], error));
    if (join->has_created)
        PN_TRY(pn_ticks_normalize(&arrays[keys_end], &join->columns[keys_end], error));
    turn_into_places(join->search->dataset->snapshot,
                     (uint64_t *)arrays[PN_SEARCH_ADDRESS].values.data, batch->length);
    return PENNON_OK;
}

pn_join_candidates pn_join_candidates_in(const pennon_join *join, const pn_array *batch) {
    const size_t keys_end = PN_SEARCH_KEYS + join->key_count;
    return (pn_join_candidates){
        .keys = batch->children + PN_SEARCH_KEYS,
        .times = &batch->children[PN_SEARCH_TIME],
        .created = join->has_created ? &batch->children[keys_end] : NULL,
        .places = (const uint64_t *)batch->children[PN_SEARCH_ADDRESS].values.data,
        .time_nanos = pn_tick_nanos(&join->columns[PN_SEARCH_TIME].type),
        .created_nanos = join->has_created ? pn_tick_nanos(&join->columns[keys_end].type) : 0,
    };
}

pennon_status pn_join_scan(pn_run *run, const pennon_join *join, pn_refine_fn refine,
                           pn_batch_fn judge, void *user, pennon_error *error) {
    if (join->start > join->end) return PENNON_OK;
    pn_plan_part part;
    pn_producer *scan = NULL;
    pennon_status status = pn_plan_part_init(&part, join->search, NULL, PN_ALL_SPLITS, error);
    part.refiner = (pn_refiner){refine, join};
    if (status == PENNON_OK) status = pn_plan_part_start(&part, run, &scan, error);
    if (status == PENNON_OK) status = pn_producer_drain(run, scan, judge, user, error);
    pn_arena_release(&part.arena);
    return status;
}
