#include "exec/join/join_scan.h"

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

pennon_status pn_join_normalize(const pn_join *join, pn_array *arrays, pennon_error *error) {
    const size_t keys_end = PN_JOIN_KEYS + join->key_count;
    for (size_t i = PN_JOIN_KEYS; i < keys_end; i++)
        PN_TRY(pn_keys_normalize(&arrays[i], &join->columns[i], &join->columns[i].type, error));
    PN_TRY(pn_ticks_normalize(&arrays[PN_JOIN_TIME], &join->columns[PN_JOIN_TIME], error));
    return join->has_created
               ? pn_ticks_normalize(&arrays[keys_end], &join->columns[keys_end], error)
               : PENNON_OK;
}

pennon_status pn_join_candidates_prepare(const void *untyped, pn_array *batch,
                                         pennon_error *error) {
    const pn_join *join = untyped;
    PN_TRY(pn_join_normalize(join, batch->children, error));
    turn_into_places(join->snapshot, (uint64_t *)batch->children[PN_JOIN_ADDRESS].values.data,
                     batch->length);
    return PENNON_OK;
}

pn_join_candidates pn_join_candidates_in(const pn_join *join, const pn_array *batch) {
    const size_t keys_end = PN_JOIN_KEYS + join->key_count;
    return (pn_join_candidates){
        .keys = batch->children + PN_JOIN_KEYS,
        .times = &batch->children[PN_JOIN_TIME],
        .created = join->has_created ? &batch->children[keys_end] : NULL,
        .places = (const uint64_t *)batch->children[PN_JOIN_ADDRESS].values.data,
        .time_nanos = pn_tick_nanos(&join->columns[PN_JOIN_TIME].type),
        .created_nanos = join->has_created ? pn_tick_nanos(&join->columns[keys_end].type) : 0,
    };
}

pennon_status pn_join_scan(pn_run *run, const pn_join *join, const pn_scan *scan,
                           pn_refine_fn refine, pn_batch_fn judge, void *user,
                           pennon_error *error) {
    if (join->start > join->end) return PENNON_OK;
    pn_scan refined = *scan;
    refined.refiner = (pn_refiner){refine, join};
    pn_producer *batches;
    PN_TRY(pn_scan_start(run, &refined, &batches, error));
    return pn_producer_drain(run, batches, judge, user, error);
}
