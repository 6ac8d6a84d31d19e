/* Merging the latest rows of several parts of a table. */
#include "arrow/select.h"
#include "exec/join/join_scan.h"
#include "exec/operators/operator.h"

typedef struct winner {
    pn_join_candidate row;
    pn_held_row place;
} winner;

typedef struct merge {
    pn_holder holder;
    pn_join join;
    pn_key_set keys;
    pn_buffer winners; /* one for each key */
    pn_buffer order;
} merge;

static pennon_status judge_block(merge *self, const pn_join_candidates *rows, pn_rows block,
                                 uint32_t batch, pennon_error *error) {
    uint32_t numbers[PN_KEY_BLOCK];
    PN_TRY(pn_key_set_add(&self->keys, rows->keys, block, numbers, error));
    PN_TRY(pn_buffer_append_zeros(&self->winners,
                                  self->keys.count * sizeof(winner) - self->winners.size, error));
    for (uint32_t i = 0, row = (uint32_t)block.first; i < block.count; i++, row++) {
        if (numbers[i] == PN_NO_KEY || !pn_array_is_valid(rows->times, row))
            return pn_invalid(error,
                              "an input has a row without a key or a time, which no split of "
                              "this plan can output");
        winner *best = (winner *)self->winners.data + numbers[i];
        pn_join_candidate next = pn_join_candidate_at(rows, row);
        next.place = pn_min(next.place, INT64_MAX) + 1;
        if (pn_keep_newer(&best->row, &next)) best->place = (pn_held_row){batch, row};
    }
    return PENNON_OK;
}

static pennon_status judge_copy(merge *self, const pn_array *tail, uint32_t number, pn_array *copy,
                                pennon_error *error) {
    PN_TRY(pn_array_init_like(copy, tail, self->holder.run->context->memory, error));
    PN_TRY(pn_array_append(copy, tail, pn_rows_range(0, tail->length), error));
    PN_TRY(pn_join_normalize(&self->join, copy->children, error));
    const pn_join_candidates rows = pn_join_candidates_in(&self->join, copy);
    for (size_t first = 0; first < copy->length; first += PN_KEY_BLOCK) {
        const pn_rows block = pn_rows_range(first, pn_min(copy->length - first, PN_KEY_BLOCK));
        PN_TRY(judge_block(self, &rows, block, number, error));
    }
    return PENNON_OK;
}

static pennon_status judge(pn_holder *holder, const pn_array *batch, uint32_t number,
                           pennon_error *error) {
    merge *self = (merge *)holder;
    pn_array tail = *batch, copy = {0};
    tail.child_count = PN_JOIN_KEYS + self->join.key_count + self->join.has_created;
    tail.children += batch->child_count - tail.child_count;
    pennon_status status = judge_copy(self, &tail, number, &copy, error);
    pn_array_release(&copy);
    return status;
}

static pennon_status list_in_table_order(pn_holder *holder, pennon_error *error) {
    merge *self = (merge *)holder;
    const winner *winners = (const winner *)self->winners.data;
    const size_t count = self->winners.size / sizeof *winners;
    PN_TRY(pn_buffer_reset(&self->order, 2 * count * sizeof(pn_keyed), error));
    PN_TRY(pn_buffer_reset(&holder->chosen, count * sizeof(pn_held_row), error));
    pn_keyed *order = (pn_keyed *)self->order.data;
    for (size_t i = 0; i < count; i++) order[i] = (pn_keyed){winners[i].row.place, (uint32_t)i};
    pn_sort_keyed(order, order + count, count);
    for (size_t i = 0; i < count; i++)
        ((pn_held_row *)holder->chosen.data)[i] = winners[order[i].item].place;
    return PENNON_OK;
}

static void close_merge(pn_producer *producer) {
    merge *self = (merge *)producer;
    pn_key_set_release(&self->keys);
    pn_buffer_release(&self->winners);
    pn_buffer_release(&self->order);
    pn_holder_close(producer);
}

pennon_status pn_latest_add(pn_run *run, const pn_join *join, const pn_type *columns,
                            pn_producer **chain, pennon_error *error) {
    merge *self = pn_operator_add(sizeof *self, (pn_producer){pn_holder_next, close_merge}, chain);
    if (!self) return pn_out_of_memory(error);
    self->holder =
        (pn_holder){self->holder.base, run, columns, judge, .choose = list_in_table_order};
    self->join = *join;
    return pn_key_set_init(&self->keys, join->columns + PN_JOIN_KEYS, join->key_count,
                           run->context->memory, error);
}
