/* In each segment a query gathers candidates and rescores them. If that leaves it short of hits, or
 * in doubt of them, it tries again for several times as many.
 *
 * The first query spreads its partitions over the threads. Further ones find much of the index
 * loaded, and take a thread each. If there are many, the work that the first few took decides
 * whether they go through the index at all: an exact search reads each vector once for all. */
#include "exec/search/index_search.h"

#include "exec/pipeline.h"
#include "exec/search/allowed.h"
#include "exec/search/multivector_probe.h"
#include "exec/search/rescore.h"

enum {
    FEW_ROWS = 1024, /* a prefilter that leaves no more is searched exactly */
    /* Candidates for each hit, where the rescoring decides how many of them it needs. */
    FINE_CANDIDATES = 6,
    COARSE_CANDIDATES = 64,
    MULTIVECTOR_CANDIDATES = 20, /* all of which are rescored */
    SMALLEST_K = 10,
    DEFAULT_EF = 256,
    GROWTH = 4,
    MANY_QUERIES = 32,
    SAMPLED_QUERIES = 4
};

/* Costs, in the time that it takes to compare one byte of a vector. */
enum { ROW_COST = 175, SCAN_COST_PER_BYTE = 8, CODE_COST = 400, RESCORING_COST = 100000 };

typedef struct segment_search {
    pn_run *run;
    const pn_search *search;
    const pn_tuning *tuning;
    pn_vector_segment source;
    const pn_range *ranges; /* among the segment's */
    size_t range_count;
    const pn_place_set *allowed;
    uint64_t allowed_rows;
    uint64_t thinning;
    const uint64_t *few; /* all the allowed places, if they are to be measured one by one */
    size_t few_count;
    pn_top_k *tops; /* one for each query */
    size_t next_query;
} segment_search;

typedef struct worker {
    bool is_ready;
    pn_ivf_worker ivf;
    pn_rescorer rescorer;
    pn_arena arena; /* of one query */
    pn_top_k pool;
    pn_rescored result;
} worker;

static void release_worker(void *untyped_worker) {
    worker *mine = untyped_worker;
    pn_ivf_worker_release(&mine->ivf);
    pn_rescorer_release(&mine->rescorer);
    pn_arena_release(&mine->arena);
    pn_top_k_release(&mine->pool);
    pn_top_k_release(&mine->result.hits);
    *mine = (worker){0};
}

static pennon_status prepare_worker(const segment_search *self, worker *mine, pennon_error *error) {
    release_worker(mine); /* an earlier attempt may have failed half way */
    pn_ivf_worker_init(&mine->ivf, self->run->context->memory);
    PN_TRY(pn_rescorer_init(&mine->rescorer, self->run, self->search, error));
    mine->is_ready = true;
    return PENNON_OK;
}

static pn_rescore_rule rescore_rule(const pn_tuning *tuning) {
    if (tuning->keeps_estimates) return PN_RESCORE_NONE;
    return tuning->refine_factor ? PN_RESCORE_ALL : PN_RESCORE_ENOUGH;
}

static uint64_t pool_size(const segment_search *self, uint64_t wanted) {
    const pn_vector_model *model = self->source.model;
    if (rescore_rule(self->tuning) != PN_RESCORE_ENOUGH)
        return pn_times(wanted, pn_max(self->tuning->refine_factor, 1));
    bool is_coarse =
        model->coding == PN_CODING_PQ || (model->coding == PN_CODING_RQ && model->bits < 3);
    return pn_times(pn_max(wanted, SMALLEST_K), is_coarse ? COARSE_CANDIDATES : FINE_CANDIDATES);
}

static uint64_t ef_for(const pn_tuning *tuning, uint64_t wanted, uint64_t pool) {
    if (!tuning->ef) return pn_max(pool, DEFAULT_EF);
    return pn_max(tuning->ef, tuning->refine_factor ? pool : wanted);
}

static void forget_result(const segment_search *self, worker *mine) {
    pn_top_k_release(&mine->result.hits);
    mine->result = (pn_rescored){.hits.k = self->search->k};
}

static bool is_settled(const worker *mine, const pn_ivf_probe *probing) {
    const pn_rescored *result = &mine->result;
    /* Even a walk finds half of what it is asked for, so these are all that there are. */
    if (mine->pool.count * 2 < probing->wanted) return true;
    if (result->wants_more && mine->pool.count == mine->pool.k) return false;
    if (result->too_near > probing->wanted) return false;
    return result->hits.count == result->hits.k || result->passed_range;
}

static pennon_status search_codes(const segment_search *self, worker *mine,
                                  const pn_query_vector *query, pn_ivf_probe *probing,
                                  pennon_error *error) {
    for (probing->wanted = self->search->k;; probing->wanted = pn_times(probing->wanted, GROWTH)) {
        forget_result(self, mine);
        pn_top_k_release(&mine->pool);
        mine->pool.k = pool_size(self, probing->wanted);
        probing->ef = ef_for(self->tuning, probing->wanted, mine->pool.k);
        PN_TRY(pn_ivf_probe_run(probing, &mine->ivf, &mine->pool, error));
        pn_top_k_sort(&mine->pool);
        PN_TRY(pn_rescore(&mine->rescorer, query, rescore_rule(self->tuning), mine->pool.rows,
                          mine->pool.count, &mine->result, error));
        if (is_settled(mine, probing)) return PENNON_OK;
        if (probing->may_recruit) PN_TRY(pn_run_check(self->run, error));
    }
}

static pennon_status search_multivectors(const segment_search *self, worker *mine,
                                         const pn_query_vector *query, pn_ivf_probe *probing,
                                         pennon_error *error) {
    const pn_tuning *tuning = self->tuning;
    const pn_rescore_rule rule = tuning->keeps_estimates ? PN_RESCORE_NONE : PN_RESCORE_ALL;
    const pn_rescored *result = &mine->result;
    for (probing->wanted = self->search->k;; probing->wanted = pn_times(probing->wanted, GROWTH)) {
        forget_result(self, mine);
        pn_top_k_release(&mine->pool);
        mine->pool.k = tuning->refine_factor
                           ? pn_times(probing->wanted, tuning->refine_factor)
                           : pn_times(pn_max(probing->wanted, SMALLEST_K), MULTIVECTOR_CANDIDATES);
        probing->ef = ef_for(tuning, probing->wanted, mine->pool.k);
        uint64_t entries = 0;
        PN_TRY(pn_multivector_probe_run(probing, self->search, &mine->ivf, &mine->pool, &entries,
                                        error));
        PN_TRY(pn_rescore(&mine->rescorer, query, rule, mine->pool.rows, mine->pool.count,
                          &mine->result, error));
        if (result->hits.count == result->hits.k || result->passed_range ||
            entries * 2 < probing->wanted)
            return PENNON_OK;
    }
}

static pennon_status search_few(const segment_search *self, worker *mine,
                                const pn_query_vector *query, pennon_error *error) {
    pn_neighbour *rows = PN_NEW(&mine->arena, pn_neighbour, self->few_count);
    if (!rows) return pn_out_of_memory(error);
    for (size_t i = 0; i < self->few_count; i++) rows[i].row_id = self->few[i];
    return pn_rescore(&mine->rescorer, query, PN_RESCORE_ALL, rows, self->few_count, &mine->result,
                      error);
}

/* Leaves a query's hits in the worker's result. */
static pennon_status find(const segment_search *self, worker *mine, size_t q, pennon_error *error) {
    const pn_search *search = self->search;
    const double *numbers = search->queries + q * search->dimension;
    if (!mine->is_ready) PN_TRY(prepare_worker(self, mine, error));
    pn_arena_release(&mine->arena);
    forget_result(self, mine);
    pn_query_vector *query = PN_NEW(&mine->arena, pn_query_vector, search->vectors_per_query);
    if (!query) return pn_out_of_memory(error);
    PN_TRY(pn_search_prepare(search, q, mine->rescorer.column.element, &mine->arena, query, error));
    for (size_t i = 0; i < search->vectors_per_query; i++) {
        if (search->metric == PN_COSINE && query[i].square == 0)
            return PENNON_OK; /* near to nothing */
    }
    if (self->few) return search_few(self, mine, query, error);
    pn_ivf_query probe;
    pn_ivf_probe probing = {self->run,
                            q == 0,
                            &self->source,
                            &probe,
                            self->allowed,
                            self->thinning,
                            .nprobes = self->tuning->nprobes};
    if (mine->rescorer.column.is_multi)
        return search_multivectors(self, mine, query, &probing, error);
    PN_TRY(pn_ivf_query_prepare(self->source.model, numbers, &mine->arena, &probe, error));
    return search_codes(self, mine, query, &probing, error);
}

static pennon_status keep_hits(const pn_top_k *hits, pn_top_k *top, pennon_error *error) {
    for (size_t i = 0; i < hits->count; i++) PN_TRY(pn_top_k_offer(top, hits->rows[i], error));
    return PENNON_OK;
}

static pennon_status search_exactly(pn_run *run, pn_search search, const pn_range *ranges,
                                    size_t count, pn_top_k *tops, pennon_error *error) {
    search.ranges = ranges;
    search.range_count = count;
    pn_hit *hits;
    size_t hit_count;
    pennon_status status = pn_search_run(run, &search, &hits, &hit_count, error);
    for (size_t i = 0; status == PENNON_OK && i < hit_count; i++) {
        uint64_t address = (uint64_t)hits[i].address.fragment->id << 32 | hits[i].address.row;
        status = pn_top_k_offer(&tops[hits[i].query],
                                (pn_neighbour){hits[i].distance, hits[i].row_id, address}, error);
    }
    pn_free(hits);
    return status;
}

/* The first queries, which the reading thread answers. */
typedef struct sample {
    size_t count;
    pn_top_k hits[SAMPLED_QUERIES];
    double indexed_cost, exact_cost; /* of one query */
} sample;

/* Someone who tunes the index means to use it. */
static bool may_go_exact(const segment_search *self) {
    const pn_tuning *tuning = self->tuning;
    const bool is_tuned =
        tuning->nprobes || tuning->refine_factor || tuning->ef || tuning->keeps_estimates;
    return self->search->query_count >= MANY_QUERIES && (self->few || !is_tuned);
}

static pennon_status take_sample(const segment_search *self, worker *mine, sample *out,
                                 pennon_error *error) {
    const pn_vector_model *model = self->source.model;
    const uint64_t codes = self->run->codes_scored, partitions = self->run->partitions_probed;
    out->count = may_go_exact(self) ? SAMPLED_QUERIES : 1;
    for (size_t q = 0; q < out->count; q++) {
        PN_TRY(find(self, mine, q, error));
        out->hits[q] = mine->result.hits;
        mine->result = (pn_rescored){0};
    }
    const double bytes =
        (double)(self->search->dimension * pn_element_width(mine->rescorer.column.element));
    const double table_cost =
        model->coding == PN_CODING_PQ ? bytes * (double)((size_t)1 << model->bits) : 0;
    out->indexed_cost =
        ((double)(self->run->partitions_probed - partitions) * table_cost +
         (double)(self->run->codes_scored - codes) * (double)(CODE_COST + model->code_width) +
         (double)mine->rescorer.rows_measured * RESCORING_COST) /
        (double)out->count;
    out->exact_cost =
        (double)self->allowed_rows *
        (ROW_COST + bytes + bytes * SCAN_COST_PER_BYTE / (double)self->search->query_count);
    return PENNON_OK;
}

/* A task is the number of a query. */
static bool cut_task(void *owner, void *task, size_t *bytes) {
    segment_search *self = owner;
    *bytes = 0;
    *(size_t *)task = self->next_query++;
    return *(size_t *)task < self->search->query_count;
}

static pennon_status run_task(void *owner, void *untyped_worker, void *task, pennon_error *error) {
    const segment_search *self = owner;
    worker *mine = untyped_worker;
    PN_TRY(find(self, mine, *(size_t *)task, error));
    return keep_hits(&mine->result.hits, &self->tops[*(size_t *)task], error);
}

static pennon_status answer_rest(segment_search *self, pn_pipeline *pipeline, const sample *first,
                                 uint64_t rows, pennon_error *error) {
    const size_t count = self->search->query_count;
    self->next_query = first->count;
    self->run->rows_to_scan += rows;
    self->run->rows_scanned += rows % count;
    for (size_t q = 0; q < count; q++) {
        void *task;
        PN_TRY(q < first->count ? keep_hits(&first->hits[q], &self->tops[q], error)
                                : pn_pipeline_next(pipeline, &task, error));
        self->run->rows_scanned += rows / count;
    }
    return PENNON_OK;
}

static pennon_status answer_all(segment_search *self, uint64_t rows, pennon_error *error) {
    static const pn_pipeline_ops ops = {.task_size = sizeof(size_t),
                                        .worker_size = sizeof(worker),
                                        .cut = cut_task,
                                        .run = run_task,
                                        .release_worker = release_worker};
    pn_pipeline *pipeline;
    PN_TRY(pn_pipeline_create(self->run, &ops, self, &pipeline, error));
    sample first = {0};
    pennon_status status = take_sample(self, pn_pipeline_worker(pipeline, 0), &first, error);
    const bool is_exact = may_go_exact(self) && first.exact_cost < first.indexed_cost;
    if (status == PENNON_OK && !is_exact) status = answer_rest(self, pipeline, &first, rows, error);
    pn_pipeline_close(pipeline);
    for (size_t q = 0; q < first.count; q++) pn_top_k_release(&first.hits[q]);
    if (!is_exact) return status;
    return search_exactly(self->run, *self->search, self->ranges, self->range_count, self->tops,
                          error);
}

static pennon_status search_segment(segment_search self, pennon_error *error) {
    const pn_search *search = self.search;
    uint64_t rows = 0, few[FEW_ROWS];
    for (const pn_range *range = self.ranges; range < self.ranges + self.range_count; range++) {
        rows += range->count;
        if (range->count == range->fragment->rows)
            self.allowed_rows += pn_fragment_live_rows(range->fragment);
    }
    if (rows == 0) return PENNON_OK;
    if (!search->prefilter && self.allowed_rows == self.source.segment->covered_rows)
        return answer_all(&self, rows, error);

    pn_allowed allowed;
    pennon_status status = pn_allowed_find(self.run, search->snapshot, search->prefilter,
                                           self.ranges, self.range_count, &allowed, error);
    self.allowed = &allowed.set;
    self.allowed_rows = allowed.count;
    self.thinning = self.source.segment->covered_rows / pn_max(allowed.count, 1);
    if (status == PENNON_OK && allowed.count <= FEW_ROWS) {
        pn_allowed_list(&allowed, search->snapshot, few);
        self.few = few;
        self.few_count = allowed.count;
    }
    if (status == PENNON_OK) status = answer_all(&self, rows, error);
    pn_allowed_release(&allowed);
    return status;
}

/* Those of the search's ranges that `segment` answers for; for NULL, those that none does. */
static size_t ranges_of(const pn_search *search, const pn_vector_choice *index,
                        const pn_segment *segment, pn_range *out) {
    size_t count = 0;
    for (size_t i = 0; i < search->range_count; i++) {
        const pn_fragment *fragment = search->ranges[i].fragment;
        if (segment ? pn_segment_covers(segment, search->snapshot, fragment)
                    : !pn_vector_choice_covers(index, search->snapshot, fragment))
            out[count++] = search->ranges[i];
    }
    return count;
}

static pennon_status search_all(segment_search self, const pn_vector_choice *index,
                                pn_range *ranges, pennon_error *error) {
    const pn_search *search = self.search;
    for (size_t q = 0; q < search->query_count; q++) self.tops[q].k = search->k;
    for (size_t i = 0; i < index->count; i++) {
        const pn_chosen_segment *chosen = &index->segments[i];
        self.source =
            (pn_vector_segment){search->snapshot, index->list, chosen->segment, chosen->model};
        self.ranges = ranges;
        self.range_count = ranges_of(search, index, chosen->segment, ranges);
        PN_TRY(search_segment(self, error));
    }
    size_t count = ranges_of(search, index, NULL, ranges);
    return count ? search_exactly(self.run, *search, ranges, count, self.tops, error) : PENNON_OK;
}

pennon_status pn_index_search_run(pn_run *run, const pn_search *search,
                                  const pn_vector_choice *index, const pn_tuning *tuning,
                                  pn_hit **hits, size_t *hit_count, pennon_error *error) {
    *hits = NULL;
    *hit_count = 0;
    pn_top_k *tops = pn_calloc(search->query_count, sizeof *tops);
    pn_range *ranges = pn_calloc(search->range_count, sizeof *ranges);
    const segment_search self = {
        .run = run, .search = search, .tuning = tuning, .thinning = 1, .tops = tops};
    pennon_status status =
        tops && ranges ? search_all(self, index, ranges, error) : pn_out_of_memory(error);
    if (status == PENNON_OK)
        status = pn_hits_list(search->snapshot, tops, search->query_count, hits, hit_count, error);
    for (size_t q = 0; tops && q < search->query_count; q++) pn_top_k_release(&tops[q]);
    pn_free(tops);
    pn_free(ranges);
    return status;
}
