/* Finding each entity's row in one pass over the table, in any order and without sorting it.
 *
 * A row is offered to just one entity: the earliest of its key that may see it. Every later one may
 * see it too, so a running maximum along each key's moments then gives every entity its newest row.
 * If that has expired, so have all others. The threads that scan find the entity; the reading
 * thread only keeps the newest offer for each. */
#include "exec/join/contest.h"

enum { PREFETCH_DISTANCE = 16, KEYS_BETWEEN_CHECKS = 4096 };

typedef struct offer {
    pn_contender row;
    size_t moment;
} offer;

/* The first of some moments that is not before `time`, or their end. There is at least one. */
static size_t first_moment_from(const pn_timeline *entities, size_t first, size_t end,
                                pn_nanos time) {
    for (size_t count = end - first; count > 1; count -= count / 2)
        first += pn_timeline_time(entities, first + count / 2 - 1) < time ? count / 2 : 0;
    return first + (pn_timeline_time(entities, first) < time);
}

/* A row whose key some entities have, and their moments. */
typedef struct match {
    uint32_t row, first, end;
} match;

/* In steps over the whole block, so that the cache misses of its rows overlap. */
static size_t find_matches(const pn_timeline *entities, const pn_contenders *rows, pn_rows block,
                           match *matches) {
    const uint32_t *starts = (const uint32_t *)entities->starts.data;
    uint32_t numbers[PN_KEY_BLOCK];
    pn_key_set_find(&entities->keys, rows->keys, block, numbers);
    size_t count = 0;
    for (size_t i = 0; i < block.count; i++) {
        matches[count] = (match){.row = (uint32_t)(block.first + i), .first = numbers[i]};
        count += numbers[i] != PN_NO_KEY;
    }
    for (match *next = matches; next < matches + count; next++) {
        *next = (match){next->row, starts[next->first], starts[next->first + 1]};
        __builtin_prefetch((const pn_keyed *)entities->moments.data + next->first +
                           (next->end - next->first) / 2);
    }
    return count;
}

/* False if no entity may use the row. */
static bool make_offer(const pennon_join *join, const pn_contenders *rows, match found,
                       offer *out) {
    if (found.first == found.end || !pn_array_is_valid(rows->times, found.row)) return false;
    const pn_nanos time = (pn_nanos)pn_ticks_at(rows->times, found.row) * rows->time_nanos;
    pn_nanos seen_from = time;
    if (join->created_by_entity_time) {
        if (!pn_has_created(rows, found.row)) return false;
        pn_nanos created = (pn_nanos)pn_ticks_at(rows->created, found.row) * rows->created_nanos;
        if (created > seen_from) seen_from = created;
    }
    size_t moment = first_moment_from(&join->entities, found.first, found.end, seen_from);
    *out = (offer){pn_contender_at(rows, found.row), moment};
    size_t nearest = pn_min(moment, found.end - 1);
    return (moment < found.end) & (pn_timeline_time(&join->entities, nearest) - time <= join->ttl);
}

static pennon_status add_offers(const pennon_join *join, const pn_array *batch, pn_array *offers,
                                pennon_error *error) {
    const pn_contenders rows = pn_contenders_in(join, batch);
    for (size_t first = 0; first < batch->length; first += PN_KEY_BLOCK) {
        const pn_rows block = pn_rows_range(first, pn_min(batch->length - first, PN_KEY_BLOCK));
        match matches[PN_KEY_BLOCK];
        size_t count = find_matches(&join->entities, &rows, block, matches), made = 0;
        PN_TRY(pn_array_reserve_values(offers, count * sizeof(offer), error));
        offer *out = (offer *)pn_buffer_end(&offers->values);
        for (size_t i = 0; i < count; i++) made += make_offer(join, &rows, matches[i], &out[made]);
        offers->values.size += made * sizeof(offer);
        PN_TRY(pn_array_grow(offers, made, error));
    }
    return PENNON_OK;
}

static pennon_status turn_into_offers(const void *join, pn_array *batch, pennon_error *error) {
    PN_TRY(pn_contenders_prepare(join, batch, error));
    pn_array offers = pn_array_of_width(sizeof(offer), batch->values.memory);
    pennon_status status = add_offers(join, batch, &offers, error);
    pn_array_release(batch);
    *batch = offers;
    return status;
}

static pennon_status keep_newest(void *user, const pn_array *batch, pennon_error *error) {
    (void)error;
    pn_contender *newest = user;
    const offer *offers = (const offer *)batch->values.data;
    for (size_t i = 0; i < batch->length; i++) {
        if (i + PREFETCH_DISTANCE < batch->length)
            __builtin_prefetch(&newest[offers[i + PREFETCH_DISTANCE].moment]);
        pn_keep_newer(&newest[offers[i].moment], &offers[i].row);
    }
    return PENNON_OK;
}

static pennon_status hand_out(pn_run *run, const pennon_join *join, const pn_contender *newest,
                              pn_buffer *rows, pennon_error *error) {
    const pn_timeline *entities = &join->entities;
    const uint32_t *starts = (const uint32_t *)entities->starts.data;
    const pn_keyed *moments = (const pn_keyed *)entities->moments.data;
    const int64_t tick_nanos = pn_tick_nanos(&join->columns[PN_SEARCH_TIME].type);
    PN_TRY(pn_buffer_append_zeros(rows, entities->entity_count * sizeof(pn_address), error));
    for (size_t key = 0; key < entities->keys.count; key++) {
        if (key % KEYS_BETWEEN_CHECKS == 0) PN_TRY(pn_run_check(run, error));
        pn_contender best = {0};
        for (size_t moment = starts[key]; moment < starts[key + 1]; moment++) {
            pn_keep_newer(&best, &newest[moment]);
            pn_nanos time = (pn_nanos)pn_signed_of_key(best.time) * tick_nanos;
            if (pn_timeline_time(entities, moment) - time <= join->ttl)
                ((pn_address *)rows->data)[moments[moment].item] =
                    pn_address_at(join->search->dataset->snapshot, best.place);
        }
    }
    return PENNON_OK;
}

pennon_status pn_search_point_in_time(pn_run *run, const pennon_join *join, pn_buffer *rows,
                                      pennon_error *error) {
    pn_buffer newest = {.memory = run->context->memory};
    PN_TRY(pn_buffer_append_zeros(
        &newest, pn_timeline_moment_count(&join->entities) * sizeof(pn_contender), error));
    pennon_status status =
        pn_contest_run(run, join, turn_into_offers, keep_newest, newest.data, error);
    if (status == PENNON_OK)
        status = hand_out(run, join, (const pn_contender *)newest.data, rows, error);
    pn_buffer_release(&newest);
    return status;
}
