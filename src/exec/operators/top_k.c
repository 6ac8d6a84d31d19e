/* Merging rankings. Each input has at most k rows of a group, so all are held and sorted. */
#include <math.h>

#include "base/sort.h"
#include "exec/operators/operator.h"

typedef struct candidate {
    uint64_t key; /* sorts as the group and then the score do */
    uint64_t id;
    pn_held_row place;
} candidate;

typedef struct top_k {
    pn_holder holder;
    pn_ranking ranking;
    pn_buffer candidates, scratch;
} top_k;

static uint32_t key_of_score(float score, bool is_descending) {
    score = (is_descending ? -score : score) + 0.0F; /* which turns -0.0 into 0.0 */
    const uint32_t bits = (uint32_t)pn_load(&score, sizeof score);
    return bits >> 31 ? ~bits : bits | 1U << 31;
}

static pennon_status add_candidates(pn_holder *holder, const pn_array *batch, uint32_t number,
                                    pennon_error *error) {
    top_k *self = (top_k *)holder;
    const pn_ranking *by = &self->ranking;
    const pn_array *scores = &batch->children[by->score], *ids = &batch->children[by->id];
    for (uint32_t row = 0; row < batch->length; row++) {
        float score;
        memcpy(&score, pn_array_value(scores, row).data, sizeof score);
        const uint64_t group =
            by->group == SIZE_MAX ? 0 : pn_uint_at(batch->children[by->group].values.data, 4, row);
        if (!pn_array_is_valid(scores, row) || !pn_array_is_valid(ids, row) || isnan(score) ||
            group >= by->group_count)
            return pn_invalid(error, "an input has a row that no split of this search can output: "
                                     "its score, row id or query is missing or out of range");
        const candidate next = {group << 32 | key_of_score(score, by->is_descending),
                                pn_uint_at(ids->values.data, 8, row),
                                {number, row}};
        PN_TRY(pn_buffer_append(&self->candidates, &next, sizeof next, error));
    }
    return PENNON_OK;
}

/* Orders rows of one group and score by their ids. */
static pennon_status break_tie(const candidate *all, pn_keyed *tied, pn_keyed *spare, size_t count,
                               pennon_error *error) {
    for (size_t i = 0; i < count; i++) tied[i].key = all[tied[i].item].id;
    pn_sort_keyed(tied, spare, count);
    for (size_t i = 1; i < count; i++) {
        if (tied[i - 1].key == tied[i].key)
            return pn_invalid(error,
                              "the row with id %" PRIu64 " is in the inputs twice; give each "
                              "split's output once",
                              tied[i].key);
    }
    return PENNON_OK;
}

static pennon_status choose_best(pn_holder *holder, pennon_error *error) {
    top_k *self = (top_k *)holder;
    const candidate *all = (const candidate *)self->candidates.data;
    const size_t count = self->candidates.size / sizeof *all;
    if (count > UINT32_MAX) return pn_out_of_memory(error);
    PN_TRY(pn_buffer_reset(&self->scratch, 2 * count * sizeof(pn_keyed), error));
    pn_keyed *order = (pn_keyed *)self->scratch.data, *spare = order + count;
    for (size_t i = 0; i < count; i++) order[i] = (pn_keyed){all[i].key, (uint32_t)i};
    pn_sort_keyed(order, spare, count);

    uint64_t group = 0, rank = 0;
    for (size_t at = 0, end = 0; at < count;) {
        const uint64_t key = order[at].key;
        while (end < count && order[end].key == key) end++;
        if (end - at > 1) PN_TRY(break_tie(all, order + at, spare, end - at, error));
        if (key >> 32 != group) rank = 0;
        for (group = key >> 32; at < end; at++, rank++) {
            if (rank >= self->ranking.offset && rank - self->ranking.offset < self->ranking.k)
                PN_TRY(pn_buffer_append(&holder->chosen, &all[order[at].item].place,
                                        sizeof(pn_held_row), error));
        }
    }
    return PENNON_OK;
}

static void close_top_k(pn_producer *producer) {
    pn_buffer_release(&((top_k *)producer)->candidates);
    pn_buffer_release(&((top_k *)producer)->scratch);
    pn_holder_close(producer);
}

pennon_status pn_ranking_add(pn_run *run, const pn_ranking *ranking, pn_producer **chain,
                             pennon_error *error) {
    top_k *self = pn_operator_add(sizeof *self, (pn_producer){pn_holder_next, close_top_k}, chain);
    if (!self) return pn_out_of_memory(error);
    self->holder = (pn_holder){self->holder.base, run, ranking->columns, add_candidates,
                               .choose = choose_best};
    self->ranking = *ranking;
    self->candidates.memory = self->scratch.memory = run->context->memory;
    return PENNON_OK;
}
