/* What both kinds of join share: running the scan, and telling which of two rows is the newer. */
#ifndef PN_EXEC_JOIN_JOIN_SCAN_H
#define PN_EXEC_JOIN_JOIN_SCAN_H

#include "exec/join/join.h"

/* A row of the table. The members compare in this order, and {0} loses to every row. */
typedef struct pn_join_candidate {
    uint64_t time, created; /* pn_key_of_signed() of the ticks; 0 for a null */
    uint64_t place;         /* 1 + (the fragment's position in the table << 32 | the row) */
} pn_join_candidate;

static inline bool pn_keep_newer(pn_join_candidate *best, const pn_join_candidate *other) {
    bool is_newer = other->time != best->time         ? other->time > best->time
                    : other->created != best->created ? other->created > best->created
                                                      : other->place > best->place;
    if (is_newer) *best = *other;
    return is_newer;
}

static inline pn_address pn_address_at(const pn_snapshot *snapshot, uint64_t place) {
    if (place == 0) return (pn_address){0};
    return (pn_address){&snapshot->fragments[(place - 1) >> 32], (uint32_t)(place - 1)};
}

/* Brings the keys and times among an array for each of the join's columns into the forms of
 * compute/keys.h. */
PN_STATUS pn_join_normalize(const pn_join *join, pn_array *arrays, pennon_error *error);

/* A pn_refine_fn for a join. It does that to a batch of its scan, and turns the addresses into
 * places. */
PN_STATUS pn_join_candidates_prepare(const void *join, pn_array *batch, pennon_error *error);

/* A view of such a batch. */
typedef struct pn_join_candidates {
    const pn_array *keys, *times, *created; /* the last may be NULL */
    const uint64_t *places;
    int64_t time_nanos, created_nanos; /* of a tick */
} pn_join_candidates;

pn_join_candidates pn_join_candidates_in(const pn_join *join, const pn_array *batch);

static inline bool pn_has_created(const pn_join_candidates *rows, size_t row) {
    return rows->created && pn_array_is_valid(rows->created, row);
}

/* For a row that has a time. */
static inline pn_join_candidate pn_join_candidate_at(const pn_join_candidates *rows, size_t row) {
    return (pn_join_candidate){
        pn_key_of_signed(pn_ticks_at(rows->times, row)),
        pn_has_created(rows, row) ? pn_key_of_signed(pn_ticks_at(rows->created, row)) : 0,
        rows->places[row]};
}

/* Scans. `refine` is given the join and a batch, on any thread; `judge` what it made of each, on
 * this one. */
PN_STATUS pn_join_scan(pn_run *run, const pn_join *join, const pn_scan *scan, pn_refine_fn refine,
                       pn_batch_fn judge, void *user, pennon_error *error);

#endif
