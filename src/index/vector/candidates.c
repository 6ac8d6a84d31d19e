#include "index/vector/candidates.h"

enum {
    CHUNK = 256,
    SCREENED_PER_ESTIMATE = 16, /* about how many rows cost the same */
    SCANNED_PER_VISIT = 12,     /* a walk costs as much as scanning this many rows per one kept */
    WIDEST_WALK = 1 << 14       /* keeping more in order would cost more than it saves */
};

typedef struct finder {
    pn_estimator estimator;
    const uint64_t *places;
    const pn_candidate_rule *rule;
    pn_candidate_work *work;
    pn_top_k *top;
    float bound;
} finder;

void pn_candidate_work_init(pn_candidate_work *work, pn_memory *memory) {
    const pn_buffer empty = {.memory = memory};
    *work = (pn_candidate_work){empty, empty, {.seen = empty, .beam = empty}, 0};
}

void pn_candidate_work_release(pn_candidate_work *work) {
    pn_buffer_release(&work->picks);
    pn_buffer_release(&work->spare);
    pn_buffer_release(&work->walk.seen);
    pn_buffer_release(&work->walk.beam);
}

static pennon_status offer(finder *self, float estimate, uint64_t place, pennon_error *error) {
    PN_TRY(pn_top_k_offer(self->top, (pn_neighbour){estimate, place, 0}, error));
    if (pn_top_k_bound(self->top) < self->bound) self->bound = pn_top_k_bound(self->top);
    return PENNON_OK;
}

static pennon_status score(finder *self, pn_rows rows, pennon_error *error) {
    float estimates[CHUNK];
    pn_estimate(&self->estimator, rows, estimates);
    for (size_t i = 0; i < rows.count; i++) {
        if (!(estimates[i] <= self->bound)) continue; /* which leaves NaN out too */
        uint64_t place = self->places[pn_rows_at(rows, i)];
        if (place != PN_NO_PLACE) PN_TRY(offer(self, estimates[i], place, error));
    }
    return PENNON_OK;
}

static pennon_status scan(finder *self, pn_rows rows, pennon_error *error) {
    for (size_t done = 0; done < rows.count; done += CHUNK)
        PN_TRY(score(self, pn_rows_slice(rows, done, pn_min(rows.count - done, CHUNK)), error));
    return PENNON_OK;
}

/* Rows that pass are scored a few at a time, so that their memory can be fetched side by side. */
static pennon_status screen_and_scan(finder *self, pennon_error *error) {
    size_t total = self->estimator.partition->rows, count = 0;
    uint32_t picks[2 * PN_CODE_BLOCK];
    for (size_t first = 0; first < total; first += PN_CODE_BLOCK) {
        for (uint32_t passed = pn_estimator_screen(&self->estimator, first, self->bound); passed;
             passed &= passed - 1) {
            size_t row = first + (size_t)__builtin_ctz(passed);
            if (row < total && pn_place_set_has(self->rule->allowed, self->places[row]))
                picks[count++] = (uint32_t)row;
        }
        if (count < PN_CODE_BLOCK / 2) continue;
        PN_TRY(score(self, (pn_rows){0, count, picks}, error));
        count = 0;
    }
    return score(self, (pn_rows){0, count, picks}, error);
}

static void measure(void *estimator, pn_rows nodes, float *distances) {
    pn_estimate(estimator, nodes, distances);
}

/* The walk passes through rows that are not allowed, so it is wider by their share. It gives up
 * where the allowed rows turn out to lie elsewhere than the query, or out of the graph's reach. */
static pennon_status walk(finder *self, size_t allowed_rows, bool *is_done, pennon_error *error) {
    const pn_partition *partition = self->estimator.partition;
    size_t ef = self->rule->ef, width = pn_times(ef, partition->rows) / allowed_rows;
    if (width > WIDEST_WALK || width * SCANNED_PER_VISIT > allowed_rows) return PENNON_OK;
    pn_walk *through = &self->work->walk;
    through->measure = measure;
    through->user = &self->estimator;
    PN_TRY(pn_graph_walk(&partition->graph, width, through, error));
    self->work->rows_scored += self->estimator.estimated;

    const pn_visit *visits = (const pn_visit *)through->beam.data;
    size_t count = through->beam.size / sizeof *visits, found = 0;
    for (size_t i = 0; i < count; i++)
        found += pn_place_set_has(self->rule->allowed, self->places[visits[i].node]);
    *is_done = count == width && found * 2 >= ef;
    for (size_t i = 0; *is_done && i < count && visits[i].distance <= self->bound; i++) {
        uint64_t place = self->places[visits[i].node];
        if (pn_place_set_has(self->rule->allowed, place))
            PN_TRY(offer(self, visits[i].distance, place, error));
    }
    return PENNON_OK;
}

static pennon_status pick_allowed(finder *self, pn_rows *rows, pennon_error *error) {
    PN_TRY(pn_buffer_reset(&self->work->picks, rows->count * sizeof(uint32_t), error));
    uint32_t *picks = (uint32_t *)self->work->picks.data;
    const pn_place_set allowed = *self->rule->allowed;
    const uint64_t *places = self->places;
    size_t count = 0;
    for (size_t row = 0, end = rows->count; row < end; row++) {
        picks[count] = (uint32_t)row;
        count += pn_place_set_has(&allowed, places[row]);
    }
    *rows = (pn_rows){0, count, picks};
    return PENNON_OK;
}

pennon_status pn_candidates_find(const pn_ivf_query *probe, pn_placed_partition placed,
                                 const pn_candidate_rule *rule, pn_candidate_work *work,
                                 pn_top_k *top, pennon_error *error) {
    const pn_partition *partition = placed.partition;
    finder self = {{0}, placed.places->of_row, rule, work, top, rule->bound};
    pn_rows rows = pn_rows_range(0, partition->rows);
    if (rule->allowed) PN_TRY(pick_allowed(&self, &rows, error));
    size_t allowed_rows = pn_min(rows.count, placed.places->live_rows);
    if (allowed_rows == 0) return PENNON_OK;
    PN_TRY(pn_estimator_init(&self.estimator, probe, partition, &work->spare, error));
    bool is_done = false;
    if (partition->graph.level_count) PN_TRY(walk(&self, allowed_rows, &is_done, error));
    if (is_done) return PENNON_OK;
    work->rows_scored += rows.count;
    bool is_dense = rows.count * SCREENED_PER_ESTIMATE >= partition->rows;
    return is_dense && probe->rounded_tables ? screen_and_scan(&self, error)
                                             : scan(&self, rows, error);
}
