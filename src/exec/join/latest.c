/* Finding each key's newest row. The threads that scan decode; the reading thread numbers the keys
 * and keeps a row for each. */
#include "exec/join/join_scan.h"

typedef struct standings {
    const pn_join *join;
    pn_key_set keys;
    pn_buffer newest; /* a pn_join_candidate for each key */
} standings;

static pennon_status judge_block(standings *all, const pn_join_candidates *rows, pn_rows block,
                                 pennon_error *error) {
    uint32_t numbers[PN_KEY_BLOCK];
    PN_TRY(pn_key_set_add(&all->keys, rows->keys, block, numbers, error));
    PN_TRY(pn_buffer_append_zeros(
        &all->newest, all->keys.count * sizeof(pn_join_candidate) - all->newest.size, error));
    pn_join_candidate *newest = (pn_join_candidate *)all->newest.data;
    for (size_t i = 0; i < block.count; i++) {
        if (numbers[i] != PN_NO_KEY) __builtin_prefetch(&newest[numbers[i]]);
    }
    for (size_t i = 0, row = block.first; i < block.count; i++, row++) {
        if (numbers[i] == PN_NO_KEY || !pn_array_is_valid(rows->times, row)) continue;
        const pn_nanos time = (pn_nanos)pn_ticks_at(rows->times, row) * rows->time_nanos;
        const pn_join_candidate next = pn_join_candidate_at(rows, row);
        if (time >= all->join->start && time <= all->join->end)
            pn_keep_newer(&newest[numbers[i]], &next);
    }
    return PENNON_OK;
}

static pennon_status judge(void *user, const pn_array *batch, pennon_error *error) {
    standings *all = user;
    const pn_join_candidates rows = pn_join_candidates_in(all->join, batch);
    for (size_t first = 0; first < batch->length; first += PN_KEY_BLOCK) {
        const pn_rows block = pn_rows_range(first, pn_min(batch->length - first, PN_KEY_BLOCK));
        PN_TRY(judge_block(all, &rows, block, error));
    }
    return PENNON_OK;
}

/* Uses all->newest up, as the room that sorting needs. */
static pennon_status list_in_table_order(standings *all, pn_buffer *places, pn_buffer *rows,
                                         pennon_error *error) {
    const pn_join_candidate *newest = (const pn_join_candidate *)all->newest.data;
    const size_t key_count = all->newest.size / sizeof *newest;
    PN_TRY(pn_buffer_reset(places, key_count * sizeof(pn_keyed), error));
    pn_keyed *sorted = (pn_keyed *)places->data;
    size_t count = 0;
    for (size_t key = 0; key < key_count; key++) {
        if (newest[key].place) sorted[count++] = (pn_keyed){.key = newest[key].place};
    }
    pn_sort_keyed(sorted, (pn_keyed *)all->newest.data, count);
    pn_buffer_release(&all->newest);
    PN_TRY(pn_buffer_reset(rows, count * sizeof(pn_address), error));
    for (size_t i = 0; i < count; i++)
        ((pn_address *)rows->data)[i] = pn_address_at(all->join->snapshot, sorted[i].key);
    return PENNON_OK;
}

pennon_status pn_find_latest_rows(pn_run *run, const pn_join *join, const pn_scan *scan,
                                  pn_buffer *rows, pennon_error *error) {
    pn_memory *memory = run->context->memory;
    standings all = {.join = join, .newest.memory = memory};
    pn_buffer places = {.memory = memory};
    pennon_status status =
        pn_key_set_init(&all.keys, join->columns + PN_JOIN_KEYS, join->key_count, memory, error);
    if (status == PENNON_OK)
        status = pn_join_scan(run, join, scan, pn_join_candidates_prepare, judge, &all, error);
    pn_key_set_release(&all.keys);
    if (status == PENNON_OK) status = list_in_table_order(&all, &places, rows, error);
    pn_buffer_release(&all.newest);
    pn_buffer_release(&places);
    return status;
}
