/* How many candidates are enough depends on how good the estimates are, which the rescoring itself
 * shows. It goes in rounds of growing size. Taking the errors of the last round as normally
 * distributed gives each remaining candidate's chance of being a hit, and it stops once those
 * chances add up to a small share of k.
 *
 * Coarse codes exaggerate the differences between close rows: the errors fall as the estimates
 * rise. Later candidates are credited with that trend, or the rescoring would stop too early. */
#include "exec/search/rescore.h"

#include <stdlib.h>

#include "exec/prefetch/prefetch.h"
#include "index/vector/places.h"
#include "table/row_ids.h"
#include "vector/multivector.h"

enum { AT_ONCE = 128, SMALLEST_ROUND = 16 };
#define TOLERATED_MISSES 0.01 /* of k */
#define SLIM_CHANCE 0.002
#define STEEPEST_TREND (-0.75) /* at -1 the estimates would say nothing */

/* Sums over rescored rows. An error is a distance less its estimate. */
typedef struct sums {
    double count, errors, error_squares, estimates, estimate_squares, products;
} sums;

typedef struct pass {
    pn_rescorer *rescorer;
    const pn_query_vector *query; /* NULL: nothing is measured */
    pn_rescored *out;
    sums round, all;
    double trend;
} pass;

pennon_status pn_rescorer_init(pn_rescorer *rescorer, pn_run *run, const pn_search *search,
                               pennon_error *error) {
    pn_memory *memory = rescorer->seen.memory = rescorer->scratch.memory = run->context->memory;
    rescorer->run = run;
    rescorer->search = search;
    PN_TRY(pn_vector_column_of(search->column, &rescorer->column, error));
    PN_TRY(pn_array_init(&rescorer->vectors, &search->column->type, memory, error));
    PN_TRY(pn_array_init(&rescorer->row_ids, &pn_meta_column("_rowid")->type, memory, error));
    return pn_scanner_create(run, search->snapshot, NULL, &rescorer->scanner, error);
}

void pn_rescorer_release(pn_rescorer *rescorer) {
    pn_scanner_close(rescorer->scanner);
    pn_array_release(&rescorer->vectors);
    pn_array_release(&rescorer->row_ids);
    pn_buffer_release(&rescorer->seen);
    pn_buffer_release(&rescorer->scratch);
    *rescorer = (pn_rescorer){0};
}

/* An index may name a row twice: once as it was before an update. */
static pennon_status drop_repeats(pn_buffer *seen, pn_neighbour *candidates, size_t *count,
                                  pennon_error *error) {
    unsigned bits = 65 - (unsigned)__builtin_clzll(*count | 1);
    size_t last = ((size_t)1 << bits) - 1, kept = 0;
    PN_TRY(pn_buffer_reset(seen, (last + 1) * sizeof(uint64_t), error));
    uint64_t *slots = memset(seen->data, 0xff, seen->size);
    for (size_t i = 0; i < *count; i++) {
        uint64_t place = candidates[i].row_id;
        size_t at = place * 0x9e3779b97f4a7c15 >> (64 - bits);
        while (slots[at] != PN_NO_PLACE && slots[at] != place) at = (at + 1) & last;
        if (slots[at] != place) candidates[kept++] = candidates[i];
        slots[at] = place;
    }
    *count = kept;
    return PENNON_OK;
}

/* NaN for a row that has no vector. */
static pennon_status measure(const pass *self, const pn_fragment *fragment, pn_rows rows,
                             float *out, pennon_error *error) {
    pn_rescorer *rescorer = self->rescorer;
    uint32_t packed_rows[AT_ONCE];
    float packed[AT_ONCE];
    pn_vectors vectors;
    pn_array_clear(&rescorer->vectors);
    PN_TRY(pn_scanner_read(rescorer->scanner, fragment, rescorer->search->column, rows,
                           &rescorer->vectors, error));
    rescorer->rows_measured += rows.count;
    if (rescorer->column.is_multi) {
        const pn_multivector_query query = {&rescorer->column, rescorer->search->dimension,
                                            rescorer->search->vectors_per_query, self->query};
        return pn_multivector_distances(&query, &rescorer->vectors, &rescorer->scratch, out, error);
    }
    PN_TRY(pn_vectors_pack(&rescorer->column, rescorer->search->dimension, &rescorer->vectors,
                           packed_rows, &vectors, error));
    pn_query_distances(self->query, vectors.data, vectors.count, packed);
    for (size_t i = 0; i < rows.count; i++) out[i] = NAN;
    for (size_t i = 0; i < vectors.count; i++) out[vectors.rows ? vectors.rows[i] : i] = packed[i];
    return PENNON_OK;
}

static void add_to_sums(sums *to, double estimate, double miss) {
    to->count++;
    to->errors += miss;
    to->error_squares += miss * miss;
    to->estimates += estimate;
    to->estimate_squares += estimate * estimate;
    to->products += estimate * miss;
}

static pennon_status judge(pass *self, pn_neighbour row, float estimate, pennon_error *error) {
    const pn_distance_range *range = &self->rescorer->search->range;
    double miss = (double)row.distance - estimate;
    if (isfinite(miss)) {
        add_to_sums(&self->round, estimate, miss);
        add_to_sums(&self->all, estimate, miss);
    }
    bool is_too_near = pn_is_too_near(range, row.distance);
    bool is_too_far = pn_is_too_far(range, row.distance);
    self->out->too_near += is_too_near;
    self->out->passed_range |= is_too_far;
    if (isnan(row.distance) || is_too_near || is_too_far) return PENNON_OK;
    return pn_top_k_offer(&self->out->hits, row, error);
}

/* At most AT_ONCE ascending candidates of one fragment. */
static pennon_status rescore_some(pass *self, const pn_neighbour *candidates, size_t count,
                                  pennon_error *error) {
    pn_rescorer *rescorer = self->rescorer;
    const pn_search *search = rescorer->search;
    const pn_fragment *fragment = pn_place_fragment(search->snapshot, candidates->row_id);
    uint32_t picks[AT_ONCE];
    float distances[AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        picks[i] = (uint32_t)candidates[i].row_id;
        distances[i] = candidates[i].distance;
        if (distances[i] < 0 && search->metric != PN_DOT) distances[i] = 0;
    }
    const pn_rows rows = {0, count, picks};
    if (self->query) PN_TRY(measure(self, fragment, rows, distances, error));
    pn_array_clear(&rescorer->row_ids);
    PN_TRY(pn_scanner_read(rescorer->scanner, fragment, pn_meta_column("_rowid"), rows,
                           &rescorer->row_ids, error));
    for (size_t i = 0; i < count; i++) {
        const pn_neighbour row = {distances[i], pn_uint_at(rescorer->row_ids.values.data, 8, i),
                                  (uint64_t)fragment->id << 32 | picks[i]};
        PN_TRY(judge(self, row, candidates[i].distance, error));
    }
    return PENNON_OK;
}

static int compare_places(const void *a, const void *b) {
    uint64_t left = ((const pn_neighbour *)a)->row_id, right = ((const pn_neighbour *)b)->row_id;
    return (left > right) - (left < right);
}

/* Fetches the vectors of ascending candidates from remote storage, all at once. */
static pennon_status prefetch_candidates(const pn_rescorer *rescorer,
                                         const pn_neighbour *candidates, size_t count,
                                         pn_range_lease *lease, pennon_error *error) {
    const pn_search *search = rescorer->search;
    pn_piece *pieces = pn_calloc(count, sizeof(pn_piece) + sizeof(uint32_t));
    if (!pieces) return pn_out_of_memory(error);
    uint32_t *picks = (uint32_t *)(pieces + count);
    size_t piece_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t place = candidates[i].row_id;
        if (i == 0 || place >> 32 != candidates[i - 1].row_id >> 32)
            pieces[piece_count++] =
                (pn_piece){pn_place_fragment(search->snapshot, place), {.picks = picks + i}};
        picks[i] = (uint32_t)place;
        pieces[piece_count - 1].rows.count++;
    }
    pennon_status status = pn_prefetch_rows(rescorer->run, search->snapshot, pieces, piece_count,
                                            search->column, 1, lease, error);
    pn_free(pieces);
    return status;
}

static pennon_status run_round(pass *self, pn_neighbour *candidates, size_t count,
                               pennon_error *error) {
    self->round = (sums){0};
    qsort(candidates, count, sizeof *candidates, compare_places);
    pn_range_cache *remote = self->query ? self->rescorer->run->range_cache : NULL;
    pn_range_lease lease = {0};
    pennon_status status =
        remote ? prefetch_candidates(self->rescorer, candidates, count, &lease, error) : PENNON_OK;
    for (size_t first = 0, end = 0; status == PENNON_OK && first < count; first = end) {
        while (end < pn_min(count, first + AT_ONCE) &&
               candidates[end].row_id >> 32 == candidates[first].row_id >> 32)
            end++;
        status = rescore_some(self, candidates + first, end - first, error);
    }
    pn_range_lease_end(remote, &lease);
    return status;
}

/* The least-squares slope of the errors over the estimates, if they fall. */
static double trend_of(const sums *all) {
    double spread = all->count * all->estimate_squares - all->estimates * all->estimates;
    double joint = all->count * all->products - all->estimates * all->errors;
    return spread > 0 && joint < 0 ? fmax(joint / spread, STEEPEST_TREND) : 0;
}

static double chance_of_hit(const pass *self, float estimate) {
    const pn_distance_range *range = &self->rescorer->search->range;
    float bound = pn_top_k_bound(&self->out->hits);
    if (range->has_upper && range->upper < bound) bound = range->upper;
    if (isinf(bound) || self->round.count < 2) return 1;
    const sums *round = &self->round;
    double mean = round->errors / round->count;
    double variance = round->error_squares / round->count - mean * mean;
    double drift = self->trend * (estimate - round->estimates / round->count);
    double margin = estimate + mean + drift - bound;
    if (margin * margin >= 25 * variance) return margin < 0;
    return erfc(margin / sqrt(2 * variance)) / 2;
}

/* Where the next round ends; at `done` if there is no need for one. */
static size_t next_end(const pass *self, const pn_neighbour *candidates, size_t done,
                       size_t count) {
    double misses = 0, tolerated = TOLERATED_MISSES * (double)self->out->hits.k;
    size_t end = count;
    for (; end > done; end--) {
        double chance = chance_of_hit(self, candidates[end - 1].distance);
        misses += chance;
        if (misses > tolerated || chance == 1) break;
    }
    if (end == done) return done;
    return pn_min(pn_max(pn_min(end, 2 * done), done + SMALLEST_ROUND), count);
}

pennon_status pn_rescore(pn_rescorer *rescorer, const pn_query_vector *query, pn_rescore_rule rule,
                         pn_neighbour *candidates, size_t count, pn_rescored *out,
                         pennon_error *error) {
    if (count == 0) return PENNON_OK;
    pass self = {rescorer, rule == PN_RESCORE_NONE ? NULL : query, .out = out};
    PN_TRY(drop_repeats(&rescorer->seen, candidates, &count, error));
    if (rule != PN_RESCORE_ENOUGH) return run_round(&self, candidates, count, error);

    float last_estimate = candidates[count - 1].distance;
    size_t end = pn_min(pn_min(out->hits.k, count) + SMALLEST_ROUND, count);
    for (size_t done = 0; done < end; end = next_end(&self, candidates, done, count)) {
        PN_TRY(run_round(&self, candidates + done, end - done, error));
        self.trend = trend_of(&self.all);
        done = end;
    }
    out->wants_more = chance_of_hit(&self, last_estimate) > SLIM_CHANCE;
    return PENNON_OK;
}
