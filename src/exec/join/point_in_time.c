/* Finding each entity's row in one pass over the table, in any order and without sorting it.
 *
 * A row is offered to just one entity: the earliest of its key that may see it. Every later one may
 * see it too, so a running maximum along each key's moments then gives every entity its newest row.
 * If that has expired, so have all others. The threads that scan find the entity; the reading
 * thread only keeps the newest offer for each. */
#include "exec/join/join_scan.h"

enum { PREFETCH_DISTANCE = 16, KEYS_BETWEEN_CHECKS = 4096 };

typedef struct offer {
    pn_join_candidate row;
    size_t moment;
} offer;

/* A row whose key some entities have. Of their moments, which stop at `end`, the first that may see
 * it is among `count` from `first`, or just after those. */
typedef struct match {
    uint64_t seen_from; /* as a moment's key */
    uint32_t row, first, count, end;
} match;

/* Raises *key to that of the first tick of the entities that is not before a time of the table.
 * False if there is none. Of two lengths of ticks, one always divides the other. */
PN_INLINE bool wait_for(int64_t ticks, int64_t tick_nanos, int64_t their_nanos, uint64_t *key) {
    int64_t theirs = ticks;
    if (tick_nanos < their_nanos) {
        const int64_t ratio = their_nanos / tick_nanos;
        theirs = ticks / ratio + (ticks % ratio > 0);
    } else if (tick_nanos > their_nanos &&
               __builtin_mul_overflow(ticks, tick_nanos / their_nanos, &theirs)) {
        return ticks < 0;
    }
    *key = pn_max(*key, pn_key_of_signed(theirs));
    return true;
}

/* False if no entity may see the row. */
static bool find_seen_from(const pn_join *join, const pn_join_candidates *rows, match *found) {
    const int64_t their_nanos = join->entities->tick_nanos;
    if (!pn_array_is_valid(rows->times, found->row) ||
        !wait_for(pn_ticks_at(rows->times, found->row), rows->time_nanos, their_nanos,
                  &found->seen_from))
        return false;
    if (!join->created_by_entity_time) return true;
    return pn_has_created(rows, found->row) &&
           wait_for(pn_ticks_at(rows->created, found->row), rows->created_nanos, their_nanos,
                    &found->seen_from);
}

static size_t find_matches(const pn_join *join, const pn_join_candidates *rows, pn_rows block,
                           match *matches) {
    const uint32_t *starts = (const uint32_t *)join->entities->starts.data;
    uint32_t numbers[PN_KEY_BLOCK], known[PN_KEY_BLOCK];
    pn_key_set_find(&join->entities->keys, rows->keys, block, numbers);
    size_t known_count = 0, count = 0;
    for (size_t i = 0; i < block.count; i++) {
        known[known_count] = (uint32_t)i;
        known_count += numbers[i] != PN_NO_KEY;
    }
    for (size_t i = 0; i < known_count; i++) {
        const uint32_t first = starts[numbers[known[i]]], end = starts[numbers[known[i]] + 1];
        matches[count] = (match){0, (uint32_t)block.first + known[i], first, end - first, end};
        count += first != end && find_seen_from(join, rows, &matches[count]);
    }
    return count;
}

/* A binary search for each match. They go in step and without branches, so that their cache misses
 * overlap. Afterwards `first` is the moment. */
static void find_moments(const pn_keyed *moments, match *matches, size_t count) {
    for (uint32_t halves = 1; halves;) {
        halves = 0;
        for (match *next = matches; next < matches + count; next++) {
            const uint32_t half = next->count / 2;
            next->first += half & -(uint32_t)(moments[next->first + half].key < next->seen_from);
            next->count -= half;
            halves |= next->count / 2;
        }
    }
    for (match *next = matches; next < matches + count; next++)
        next->first += moments[next->first].key < next->seen_from;
}

/* False if the row comes after the last entity, or has expired for the first that may see it. */
static bool make_offer(const pn_join *join, const pn_join_candidates *rows, match found,
                       offer *out) {
    const pn_nanos time = (pn_nanos)pn_ticks_at(rows->times, found.row) * rows->time_nanos;
    const pn_nanos age =
        pn_timeline_time(join->entities, pn_min(found.first, found.end - 1)) - time;
    *out = (offer){pn_join_candidate_at(rows, found.row), found.first};
    return (found.first < found.end) & (age <= join->ttl);
}

static pennon_status add_offers(const pn_join *join, const pn_array *batch, pn_array *offers,
                                pennon_error *error) {
    const pn_join_candidates rows = pn_join_candidates_in(join, batch);
    for (size_t first = 0; first < batch->length; first += PN_KEY_BLOCK) {
        const pn_rows block = pn_rows_range(first, pn_min(batch->length - first, PN_KEY_BLOCK));
        match matches[PN_KEY_BLOCK];
        size_t count = find_matches(join, &rows, block, matches), made = 0;
        find_moments((const pn_keyed *)join->entities->moments.data, matches, count);
        PN_TRY(pn_array_reserve_values(offers, count * sizeof(offer), error));
        offer *out = (offer *)pn_buffer_end(&offers->values);
        for (size_t i = 0; i < count; i++) made += make_offer(join, &rows, matches[i], &out[made]);
        offers->values.size += made * sizeof(offer);
        PN_TRY(pn_array_grow(offers, made, error));
    }
    return PENNON_OK;
}

static pennon_status turn_into_offers(const void *join, pn_array *batch, pennon_error *error) {
    PN_TRY(pn_join_candidates_prepare(join, batch, error));
    pn_array offers = pn_array_of_width(sizeof(offer), batch->values.memory);
    pennon_status status = add_offers(join, batch, &offers, error);
    pn_array_release(batch);
    *batch = offers;
    return status;
}

static pennon_status keep_newest(void *user, const pn_array *batch, pennon_error *error) {
    (void)error;
    pn_join_candidate *newest = user;
    const offer *offers = (const offer *)batch->values.data;
    for (size_t i = 0; i < batch->length; i++) {
        if (i + PREFETCH_DISTANCE < batch->length)
            __builtin_prefetch(&newest[offers[i + PREFETCH_DISTANCE].moment]);
        pn_keep_newer(&newest[offers[i].moment], &offers[i].row);
    }
    return PENNON_OK;
}

static pennon_status hand_out(pn_run *run, const pn_join *join, const pn_join_candidate *newest,
                              pn_buffer *rows, pennon_error *error) {
    const pn_timeline *entities = join->entities;
    const uint32_t *starts = (const uint32_t *)entities->starts.data;
    const pn_keyed *moments = (const pn_keyed *)entities->moments.data;
    const int64_t tick_nanos = pn_tick_nanos(&join->columns[PN_JOIN_TIME].type);
    PN_TRY(pn_buffer_append_zeros(rows, entities->entity_count * sizeof(pn_address), error));
    for (size_t key = 0; key < entities->keys.count; key++) {
        if (key % KEYS_BETWEEN_CHECKS == 0) PN_TRY(pn_run_check(run, error));
        pn_join_candidate best = {0};
        for (size_t moment = starts[key]; moment < starts[key + 1]; moment++) {
            pn_keep_newer(&best, &newest[moment]);
            pn_nanos time = (pn_nanos)pn_signed_of_key(best.time) * tick_nanos;
            if (pn_timeline_time(entities, moment) - time <= join->ttl)
                ((pn_address *)rows->data)[moments[moment].item] =
                    pn_address_at(join->snapshot, best.place);
        }
    }
    return PENNON_OK;
}

pennon_status pn_find_rows_in_time(pn_run *run, const pn_join *join, const pn_scan *scan,
                                   pn_buffer *rows, pennon_error *error) {
    pn_buffer newest = {.memory = run->context->memory};
    PN_TRY(pn_buffer_append_zeros(
        &newest, pn_timeline_moment_count(join->entities) * sizeof(pn_join_candidate), error));
    pennon_status status =
        pn_join_scan(run, join, scan, turn_into_offers, keep_newest, newest.data, error);
    if (status == PENNON_OK)
        status = hand_out(run, join, (const pn_join_candidate *)newest.data, rows, error);
    pn_buffer_release(&newest);
    return status;
}
