/* The top-k merge. Splits output at most k rows a query, so all of them are held and sorted. */
#include <math.h>

#include "arrow/convert.h"
#include "arrow/select.h"
#include "base/sort.h"
#include "exec/final_step.h"

typedef struct candidate {
    uint64_t row_id;
    float distance;
    uint32_t query;
    uint32_t batch, row;
} candidate;

typedef struct merge {
    pn_operator base;
    const pn_query *query;
    pn_memory *memory;
    pn_buffer batches;    /* of pn_array */
    pn_buffer candidates; /* of candidate */
    bool is_sorted;
    size_t delivered;
} merge;

/* Sorts as the query and then the distance do. */
static uint64_t key_of(const candidate *row) {
    const float distance = row->distance + 0.0F; /* which turns -0.0 into 0.0 */
    const uint32_t bits = (uint32_t)pn_load((const uint8_t *)&distance, sizeof distance);
    return (uint64_t)row->query << 32 | (bits >> 31 ? ~bits : bits | 1U << 31);
}

static const pn_array *column_named(const merge *self, const pn_array *batch, const char *name) {
    return &batch->children[pn_child_named(&pn_query_split_schema(self->query)->type, name, 0)];
}

static pennon_status add_candidates(merge *self, const pn_array *batch, pennon_error *error) {
    const pn_request *request = &self->query->request;
    const pn_array *distances = column_named(self, batch, PN_DISTANCE);
    const pn_array *row_ids = column_named(self, batch, PN_TIE_BREAKER);
    const pn_array *queries =
        request->has_query_index ? column_named(self, batch, PN_QUERY_INDEX) : NULL;
    candidate next = {.batch = (uint32_t)(self->batches.size / sizeof *batch)};
    for (; next.row < batch->length; next.row++) {
        memcpy(&next.distance, pn_array_value(distances, next.row).data, sizeof next.distance);
        next.row_id = pn_uint_at(row_ids->values.data, 8, next.row);
        if (queries) next.query = (uint32_t)pn_uint_at(queries->values.data, 4, next.row);
        if (!pn_array_is_valid(distances, next.row) || !pn_array_is_valid(row_ids, next.row) ||
            isnan(next.distance) || next.query >= request->query_count)
            return pn_invalid(error, "an input has a row that no split of this search can output: "
                                     "its distance, row id or query is missing or out of range");
        PN_TRY(pn_buffer_append(&self->candidates, &next, sizeof next, error));
    }
    return PENNON_OK;
}

static pennon_status gather(merge *self, pennon_error *error) {
    for (;;) {
        pn_array batch = {0};
        pennon_status status = self->base.input->next(self->base.input, &batch, error);
        if (status == PENNON_OK && batch.length) status = add_candidates(self, &batch, error);
        if (status == PENNON_OK && batch.length)
            status = pn_buffer_append(&self->batches, &batch, sizeof batch, error);
        if (status == PENNON_OK && batch.length) continue;
        pn_array_release(&batch);
        return status;
    }
}

/* Orders rows of one query and distance by their ids. */
static pennon_status break_tie(const candidate *all, pn_keyed *tied, pn_keyed *spare, size_t count,
                               pennon_error *error) {
    for (size_t i = 0; i < count; i++) tied[i].key = all[tied[i].item].row_id;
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

static pennon_status list_best(const merge *self, pn_buffer *scratch, pn_buffer *best,
                               pennon_error *error) {
    const candidate *all = (const candidate *)self->candidates.data;
    const size_t count = self->candidates.size / sizeof *all;
    if (count > UINT32_MAX) return pn_out_of_memory(error);
    PN_TRY(pn_buffer_reset(scratch, 2 * count * sizeof(pn_keyed), error));
    pn_keyed *order = (pn_keyed *)scratch->data, *spare = order + count;
    for (size_t i = 0; i < count; i++) order[i] = (pn_keyed){key_of(&all[i]), (uint32_t)i};
    pn_sort_keyed(order, spare, count);

    uint64_t query = 0, rank = 0;
    for (size_t at = 0, end = 0; at < count;) {
        const uint64_t key = order[at].key;
        while (end < count && order[end].key == key) end++;
        if (end - at > 1) PN_TRY(break_tie(all, order + at, spare, end - at, error));
        if (key >> 32 != query) rank = 0;
        for (query = key >> 32; at < end; at++, rank++) {
            if (rank < self->query->request.k)
                PN_TRY(pn_buffer_append(best, &all[order[at].item], sizeof *all, error));
        }
    }
    return PENNON_OK;
}

static pennon_status keep_best(merge *self, pennon_error *error) {
    pn_buffer scratch = {.memory = self->memory}, best = {.memory = self->memory};
    pennon_status status = list_best(self, &scratch, &best, error);
    pn_buffer_release(&scratch);
    pn_buffer_release(&self->candidates);
    self->candidates = best;
    self->is_sorted = true;
    return status;
}

static pennon_status copy_best(void *base, size_t count, pn_array *batch, pennon_error *error) {
    const merge *self = base;
    const candidate *next = (const candidate *)self->candidates.data + self->delivered;
    const pn_array *batches = (const pn_array *)self->batches.data;
    PN_TRY(pn_batch_init(batch, &pn_query_split_schema(self->query)->type, count, self->memory,
                         error));
    for (size_t i = 0; i < count; i++)
        PN_TRY(
            pn_array_append(batch, &batches[next[i].batch], pn_rows_range(next[i].row, 1), error));
    return PENNON_OK;
}

static pennon_status merge_next(pn_producer *producer, pn_array *batch, pennon_error *error) {
    merge *self = (merge *)producer;
    if (!self->is_sorted) {
        PN_TRY(gather(self, error));
        PN_TRY(keep_best(self, error));
    }
    size_t left = self->candidates.size / sizeof(candidate) - self->delivered;
    if (left == 0) return PENNON_OK;
    PN_TRY(pn_operator_build(copy_best, self, pn_min(left, pn_operator_rows(self->query)), batch,
                             error));
    self->delivered += batch->length;
    return PENNON_OK;
}

static void merge_close(pn_producer *producer) {
    merge *self = (merge *)producer;
    pn_array *batches = (pn_array *)self->batches.data;
    for (size_t i = 0; i < self->batches.size / sizeof *batches; i++) pn_array_release(&batches[i]);
    pn_buffer_release(&self->batches);
    pn_buffer_release(&self->candidates);
    pn_operator_close(producer);
}

pennon_status pn_merge_add(pn_run *run, const pn_query *query, pn_producer **chain,
                           pennon_error *error) {
    merge *self = pn_operator_add(sizeof *self, (pn_producer){merge_next, merge_close}, chain);
    if (!self) return pn_out_of_memory(error);
    self->query = query;
    self->memory = self->candidates.memory = run->context->memory;
    return PENNON_OK;
}
