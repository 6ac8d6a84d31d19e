#include "exec/search/fusion.h"

#include <stdlib.h>

#include "exec/operators/operator.h"

#define UNRANKED SIZE_MAX

enum { DISTANCE, SCORE, RANKINGS, RELEVANCE = RANKINGS, MEASURES };

typedef struct candidate {
    uint64_t id;
    float measures[MEASURES]; /* NaN: none */
    size_t ranks[RANKINGS];   /* from 0 */
    union {
        pn_address address;
        pn_held_row held;
    };
} candidate;

/* It writes the measures of its candidates over those of the rows that it passes on. */
typedef struct fuser {
    pn_holder holder; /* without `choose`, the input has the candidates' rows in order */
    pn_fusion fusion;
    pn_buffer candidates;
    size_t delivered;
} fuser;

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_ids(const void *a, const void *b) {
    return ORDER_OF(((const candidate *)a)->id, ((const candidate *)b)->id);
}

/* The best first, and those without the measure last. */
static int compare_measures(const void *a, const void *b, void *ranking) {
    const size_t by = *(const size_t *)ranking;
    const float left = ((const candidate *)a)->measures[by];
    const float right = ((const candidate *)b)->measures[by];
    int order = ORDER_OF(isnan(left) != 0, isnan(right) != 0);
    if (!order) order = by == SCORE ? ORDER_OF(right, left) : ORDER_OF(left, right);
    return order ? order : compare_ids(a, b);
}

static int compare_relevance(const void *a, const void *b) {
    const candidate *left = a, *right = b;
    int order = ORDER_OF(right->measures[RELEVANCE], left->measures[RELEVANCE]);
    for (size_t by = 0; !order && by < RANKINGS; by++)
        order = ORDER_OF(left->ranks[by], right->ranks[by]);
    return order;
}

/* Joins the candidates of one row, each of which has another measure. */
static pennon_status join_rows(candidate *all, size_t *count, pennon_error *error) {
    qsort(all, *count, sizeof *all, compare_ids);
    size_t kept = 1;
    for (const candidate *next = all + 1; next < all + *count; next++) {
        candidate *last = &all[kept - 1];
        if (last->id != next->id) {
            all[kept++] = *next;
            continue;
        }
        for (size_t by = 0; by < RANKINGS; by++) {
            if (isnan(next->measures[by])) continue;
            if (!isnan(last->measures[by]))
                return pn_invalid(error,
                                  "the row with id %" PRIu64 " is in the inputs twice; give each "
                                  "split's output once",
                                  next->id);
            last->measures[by] = next->measures[by];
        }
    }
    *count = kept;
    return PENNON_OK;
}

static void rank(candidate *all, size_t count, size_t by, uint64_t depth) {
    qsort_r(all, count, sizeof *all, compare_measures, &by);
    for (size_t i = 0; i < count; i++) {
        if (i >= depth) all[i].measures[by] = NAN;
        all[i].ranks[by] = isnan(all[i].measures[by]) ? UNRANKED : i;
    }
}

static float relevance_of(const candidate *row) {
    double sum = 0;
    for (size_t by = 0; by < RANKINGS; by++) {
        if (row->ranks[by] != UNRANKED)
            sum += 1 / (double)(PN_FUSION_CONSTANT + 1 + row->ranks[by]);
    }
    return (float)sum;
}

/* Leaves the candidates that are kept, in order. */
static pennon_status fuse(const pn_fusion *fusion, pn_buffer *candidates, pennon_error *error) {
    candidate *all = (candidate *)candidates->data;
    size_t count = candidates->size / sizeof *all;
    if (count == 0) return PENNON_OK;
    PN_TRY(join_rows(all, &count, error));
    for (size_t by = 0; by < RANKINGS; by++) rank(all, count, by, fusion->depth);
    for (size_t i = 0; i < count; i++) all[i].measures[RELEVANCE] = relevance_of(&all[i]);
    qsort(all, count, sizeof *all, compare_relevance);
    while (count && all[count - 1].measures[RELEVANCE] == 0) count--;
    const size_t skipped = pn_min(fusion->offset, count);
    candidates->size = pn_min(count - skipped, fusion->k) * sizeof *all;
    memmove(all, all + skipped, candidates->size);
    return PENNON_OK;
}

static pennon_status write_measure(const candidate *rows, size_t measure, pn_array *column,
                                   pennon_error *error) {
    const size_t count = column->length;
    pn_array_clear(column);
    for (const candidate *row = rows; row < rows + count; row++) {
        const float *value = &row->measures[measure];
        PN_TRY(isnan(*value) ? pn_array_append_nulls(column, 1, error)
                             : pn_array_append_value(column, value, sizeof *value, error));
    }
    return PENNON_OK;
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    fuser *self = (fuser *)producer;
    pn_producer *input = self->holder.base.input;
    PN_TRY(self->holder.choose ? pn_holder_next(producer, batch, error)
                               : input->next(input, batch, error));
    if (batch->length == 0) return PENNON_OK;
    const size_t columns[MEASURES] = {[DISTANCE] = self->fusion.distance,
                                      [SCORE] = self->fusion.score,
                                      [RELEVANCE] = self->fusion.relevance};
    const candidate *rows = (const candidate *)self->candidates.data + self->delivered;
    for (size_t i = 0; i < MEASURES; i++)
        PN_TRY(write_measure(rows, i, &batch->children[columns[i]], error));
    self->delivered += batch->length;
    return PENNON_OK;
}

static void close_fuser(pn_producer *producer) {
    pn_buffer_release(&((fuser *)producer)->candidates);
    pn_holder_close(producer);
}

static fuser *add_fuser(pn_run *run, const pn_fusion *fusion, pn_producer **chain) {
    fuser *self = pn_operator_add(sizeof *self, (pn_producer){next_batch, close_fuser}, chain);
    if (!self) return NULL;
    self->holder.run = run;
    self->holder.columns = fusion->columns;
    self->fusion = *fusion;
    self->candidates.memory = run->context->memory;
    return self;
}

/* From hits */

static pennon_status add_hits(fuser *self, pn_hit_list list, size_t by, pennon_error *error) {
    for (const pn_hit *hit = list.hits; list.count--; hit++) {
        candidate next = {hit->row_id, {NAN, NAN}, .address = hit->address};
        next.measures[by] = hit->distance;
        PN_TRY(pn_buffer_append(&self->candidates, &next, sizeof next, error));
    }
    return PENNON_OK;
}

pennon_status pn_fusion_start(pn_run *run, const pn_snapshot *snapshot, const pn_fusion *fusion,
                              pn_hit_list near, pn_hit_list matching, pn_producer **out,
                              pennon_error *error) {
    *out = NULL;
    fuser *self = add_fuser(run, fusion, out);
    if (!self) return pn_out_of_memory(error);
    PN_TRY(add_hits(self, near, DISTANCE, error));
    PN_TRY(add_hits(self, matching, SCORE, error));
    PN_TRY(fuse(fusion, &self->candidates, error));
    const candidate *kept = (const candidate *)self->candidates.data;
    const size_t count = self->candidates.size / sizeof *kept;
    pn_hit *hits = pn_calloc(count, sizeof *hits);
    if (!hits) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        hits[i] = (pn_hit){.address = kept[i].address, .row_id = kept[i].id};
    return pn_hits_start(run, snapshot, fusion->columns, hits, count, &self->holder.base.input,
                         error);
}

/* From rows */

static float measure_at(const pn_array *column, size_t row) {
    float value = NAN;
    if (pn_array_is_valid(column, row))
        memcpy(&value, pn_array_value(column, row).data, sizeof value);
    return value;
}

static pennon_status add_rows(pn_holder *holder, const pn_array *batch, uint32_t number,
                              pennon_error *error) {
    fuser *self = (fuser *)holder;
    const pn_array *ids = &batch->children[self->fusion.id];
    for (uint32_t row = 0; row < batch->length; row++) {
        const candidate next = {pn_uint_at(ids->values.data, 8, row),
                                {measure_at(&batch->children[self->fusion.distance], row),
                                 measure_at(&batch->children[self->fusion.score], row)},
                                .held = {number, row}};
        if (!pn_array_is_valid(ids, row) ||
            (isnan(next.measures[DISTANCE]) && isnan(next.measures[SCORE])))
            return pn_invalid(error, "an input has a row that no split of this search can output: "
                                     "it lacks a row id, or both a distance and a score");
        PN_TRY(pn_buffer_append(&self->candidates, &next, sizeof next, error));
    }
    return PENNON_OK;
}

static pennon_status choose_rows(pn_holder *holder, pennon_error *error) {
    fuser *self = (fuser *)holder;
    PN_TRY(fuse(&self->fusion, &self->candidates, error));
    const candidate *kept = (const candidate *)self->candidates.data;
    for (size_t i = 0; i < self->candidates.size / sizeof *kept; i++)
        PN_TRY(pn_buffer_append(&holder->chosen, &kept[i].held, sizeof kept[i].held, error));
    return PENNON_OK;
}

pennon_status pn_fusion_add(pn_run *run, const pn_fusion *fusion, pn_producer **chain,
                            pennon_error *error) {
    fuser *self = add_fuser(run, fusion, chain);
    if (!self) return pn_out_of_memory(error);
    self->holder.inspect = add_rows;
    self->holder.choose = choose_rows;
    return PENNON_OK;
}
