/* Rows are selected a task at a time, since filters like long ranges. Their vectors are then read a
 * block at a time into one reused array, and every query is scored against a block while it is
 * still in the L2 cache. Each thread keeps its own top k, and these are merged at the end.
 * Where there are many queries, each scores only a shortlist of the block. */
#include "exec/search/exact.h"

#include "exec/pipeline.h"
#include "exec/scan/filtered.h"
#include "exec/scan/scanner.h"
#include "exec/scan/span.h"
#include "table/row_ids.h"
#include "vector/multivector.h"
#include "vector/shortlist.h"
#include "vector/top_k.h"

enum {
    BLOCK_BYTES = 256 << 10,
    MAX_BLOCK_ROWS = 8192,
    FEW_GAPS = 6,         /* at most one row in this many */
    TASK_BYTES = 8 << 20, /* a millisecond or two, so that the threads finish together */
    MAX_TASK_ROWS = 65536,
    MAX_TASK_RANGES = 32,
    LONG_SHORTLIST = 4, /* with one vector in this many, scoring all is faster */
    /* Guesses that only size the tasks: scoring a vector for this many queries costs as much as
     * reading it, and a prefilter leaves at most one row in this many. */
    QUERIES_PER_READ = 8,
    PREFILTER_THINNING = 4,
    VECTORS_PER_ROW = 32 /* of a multivector */
};

typedef struct searcher {
    pn_run *run;
    const pn_search *search;
    pn_vector_column column;
    pn_query_vector *queries;
    pn_panels panels; /* empty unless the queries are many */
    size_t block_rows;
    uint64_t task_rows;
    pn_span uncut;
    pn_scan_prefetch *prefetch;
} searcher;

typedef struct search_task {
    pn_span from; /* all the search's rows from the task's first on */
    uint64_t rows;
} search_task;

/* Some rows of a fragment, and the rows that are read to get them: the same, or their span. */
typedef struct block {
    const pn_fragment *fragment;
    pn_rows wanted;
    pn_rows read;
} block;

typedef struct search_worker {
    pn_scanner *scanner; /* NULL until the worker is ready */
    pn_filtered filtered;
    pn_array vectors;
    pn_array row_ids;
    pn_buffer scratch;
    pn_shortlist shortlist;
    pn_arena arena; /* holds the rest */
    pn_top_k *tops; /* one for each query */
    size_t top_count;
    /* Each has room for a block. */
    uint32_t *packed_rows;
    uint32_t *picks;
    float *distances;
} search_worker;

static bool cut_task(void *owner, void *task, size_t *bytes) {
    searcher *self = owner;
    if (!self->uncut.rows) return false;
    pn_span start = self->uncut;
    uint64_t rows = 0;
    for (size_t i = 0; i < MAX_TASK_RANGES && self->uncut.rows && rows < self->task_rows; i++)
        rows += pn_span_next(&self->uncut, self->task_rows - rows).count;
    *(search_task *)task = (search_task){start, rows};
    *bytes = 0;
    return true;
}

static void release_worker(void *untyped_worker) {
    search_worker *worker = untyped_worker;
    for (size_t q = 0; q < worker->top_count; q++) pn_top_k_release(&worker->tops[q]);
    pn_scanner_close(worker->scanner);
    pn_filtered_release(&worker->filtered);
    pn_array_release(&worker->vectors);
    pn_array_release(&worker->row_ids);
    pn_buffer_release(&worker->scratch);
    pn_buffer_release(&worker->shortlist.scratch);
    pn_arena_release(&worker->arena);
    *worker = (search_worker){0};
}

static pennon_status prepare_worker(const searcher *self, search_worker *worker,
                                    pennon_error *error) {
    const pn_search *search = self->search;
    pn_memory *memory = self->run->context->memory;
    release_worker(worker); /* an earlier attempt may have failed half way */
    worker->tops = PN_NEW(&worker->arena, pn_top_k, search->query_count);
    worker->packed_rows = PN_NEW(&worker->arena, uint32_t, self->block_rows);
    worker->picks = PN_NEW(&worker->arena, uint32_t, self->block_rows);
    worker->distances = PN_NEW(&worker->arena, float, self->block_rows);
    if (!worker->tops || !worker->packed_rows || !worker->picks || !worker->distances)
        return pn_out_of_memory(error);
    worker->scratch.memory = worker->shortlist.scratch.memory = memory;
    worker->top_count = search->query_count;
    for (size_t q = 0; q < worker->top_count; q++) worker->tops[q].k = search->k;
    PN_TRY(pn_array_init(&worker->vectors, &search->column->type, memory, error));
    PN_TRY(pn_array_init(&worker->row_ids, &pn_meta_column("_rowid")->type, memory, error));
    return pn_scanner_create(self->run, search->snapshot, search->prefilter, &worker->scanner,
                             error);
}

/* The wanted rows that can enter `top`. Their distances move to the front of the worker's. */
static pn_rows near_enough(search_worker *worker, const pn_distance_range *range,
                           const pn_top_k *top, const block *rows, pn_vectors vectors) {
    float bound = pn_top_k_bound(top);
    size_t count = 0, next_wanted = 0;
    for (size_t i = 0; i < vectors.count; i++) {
        if (!(worker->distances[i] <= bound)) continue; /* which leaves NaN out too */
        if (pn_is_too_near(range, worker->distances[i]) ||
            pn_is_too_far(range, worker->distances[i]))
            continue;
        uint64_t row = pn_rows_at(rows->read, vectors.rows ? vectors.rows[i] : i);
        if (rows->wanted.count < rows->read.count) {
            while (pn_rows_at(rows->wanted, next_wanted) < row) next_wanted++;
            if (pn_rows_at(rows->wanted, next_wanted) != row) continue;
        }
        worker->distances[count] = worker->distances[i];
        worker->picks[count++] = (uint32_t)row;
    }
    return (pn_rows){.count = count, .picks = worker->picks};
}

static pennon_status offer_rows(const searcher *self, search_worker *worker,
                                const pn_fragment *fragment, pn_rows rows, pn_top_k *top,
                                pennon_error *error) {
    bool has_ids = self->search->snapshot->has_stable_row_ids;
    if (has_ids) {
        pn_array_clear(&worker->row_ids);
        PN_TRY(pn_scanner_read(worker->scanner, fragment, pn_meta_column("_rowid"), rows,
                               &worker->row_ids, error));
    }
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t address = (uint64_t)fragment->id << 32 | pn_rows_at(rows, i);
        uint64_t id = has_ids ? pn_uint_at(worker->row_ids.values.data, 8, i) : address;
        PN_TRY(pn_top_k_offer(top, (pn_neighbour){worker->distances[i], id, address}, error));
    }
    return PENNON_OK;
}

/* Of `vectors`, whose distances from query `q` the worker has. */
static pennon_status offer_near(const searcher *self, search_worker *worker, size_t q,
                                const block *rows, pn_vectors vectors, pennon_error *error) {
    pn_top_k *top = &worker->tops[q];
    const pn_rows near = near_enough(worker, &self->search->range, top, rows, vectors);
    return near.count ? offer_rows(self, worker, rows->fragment, near, top, error) : PENNON_OK;
}

static pennon_status search_multivectors(const searcher *self, search_worker *worker,
                                         const block *rows, pennon_error *error) {
    const pn_search *search = self->search;
    const pn_multivector_query query = {&self->column, search->dimension, search->vectors_per_query,
                                        self->queries};
    PN_TRY(pn_run_check(self->run, error));
    PN_TRY(pn_multivector_distances(&query, &worker->vectors, &worker->scratch, worker->distances,
                                    error));
    return offer_near(self, worker, 0, rows, (pn_vectors){.count = rows->read.count}, error);
}

/* Puts the distances of `count` of the vectors into the worker's, and returns which they are. */
static pn_vectors measure_listed(const pn_query_vector *query, search_worker *worker,
                                 pn_vectors vectors, uint32_t *listed, size_t count) {
    if (count > vectors.count / LONG_SHORTLIST) {
        pn_query_distances(query, vectors.data, vectors.count, worker->distances);
        return vectors;
    }
    const size_t size = query->operand.dimension * pn_element_width(query->operand.element);
    for (size_t i = 0; i < count; i++) {
        pn_query_distances(query, vectors.data + listed[i] * size, 1, &worker->distances[i]);
        if (vectors.rows) listed[i] = vectors.rows[listed[i]];
    }
    return (pn_vectors){.count = count, .rows = listed};
}

static pennon_status search_panel(const searcher *self, search_worker *worker, size_t first,
                                  const block *rows, pn_vectors vectors, pennon_error *error) {
    const pn_distance_range *range = &self->search->range;
    const size_t count = pn_min(self->panels.count - first, PN_PANEL_QUERIES);
    float bounds[PN_PANEL_QUERIES];
    for (size_t q = 0; q < count; q++)
        bounds[q] = fminf(pn_top_k_bound(&worker->tops[first + q]),
                          range->has_upper ? range->upper : INFINITY);
    pn_shortlist *list = &worker->shortlist;
    pn_shortlist_run(list, &self->panels, first, bounds);
    for (size_t q = 0; q < count; q++) {
        const pn_vectors measured = measure_listed(&self->queries[first + q], worker, vectors,
                                                   list->listed[q], list->listed_count[q]);
        PN_TRY(offer_near(self, worker, first + q, rows, measured, error));
    }
    return PENNON_OK;
}

static pennon_status search_panels(const searcher *self, search_worker *worker, const block *rows,
                                   pn_vectors vectors, pennon_error *error) {
    PN_TRY(
        pn_shortlist_load(&worker->shortlist, &self->panels, vectors.data, vectors.count, error));
    for (size_t first = 0; first < self->panels.count; first += PN_PANEL_QUERIES) {
        PN_TRY(pn_run_check(self->run, error));
        PN_TRY(search_panel(self, worker, first, rows, vectors, error));
    }
    return PENNON_OK;
}

static pennon_status search_block(const searcher *self, search_worker *worker, const block *rows,
                                  pennon_error *error) {
    const pn_search *search = self->search;
    pn_vectors vectors;
    pn_array_clear(&worker->vectors);
    PN_TRY(pn_scanner_read(worker->scanner, rows->fragment, search->column, rows->read,
                           &worker->vectors, error));
    if (self->column.is_multi) return search_multivectors(self, worker, rows, error);
    PN_TRY(pn_vectors_pack(&self->column, search->dimension, &worker->vectors, worker->packed_rows,
                           &vectors, error));
    if (self->panels.count) return search_panels(self, worker, rows, vectors, error);
    for (size_t q = 0; q < search->query_count; q++) {
        if (q % QUERIES_PER_READ == 0) PN_TRY(pn_run_check(self->run, error));
        pn_query_distances(&self->queries[q], vectors.data, vectors.count, worker->distances);
        PN_TRY(offer_near(self, worker, q, rows, vectors, error));
    }
    return PENNON_OK;
}

/* Scoring a few unwanted vectors is cheaper than copying the others out from between them. Plain
 * lists are always picked, since an unwanted one may have any length. */
static block cut_block(const searcher *self, const pn_fragment *fragment, pn_rows *rest) {
    uint64_t first = pn_rows_at(*rest, 0);
    pn_rows after = *rest;
    pn_rows wanted = pn_rows_cut(&after, first + self->block_rows);
    if (self->column.dimension && wanted.count >= self->block_rows - self->block_rows / FEW_GAPS) {
        *rest = after;
        return (block){fragment, wanted, pn_rows_range(first, pn_rows_end(wanted) - first)};
    }
    wanted = pn_rows_cut(rest, pn_rows_at(*rest, pn_min(rest->count, self->block_rows) - 1) + 1);
    return (block){fragment, wanted, wanted};
}

static pennon_status search_passed(const searcher *self, search_worker *worker,
                                   pennon_error *error) {
    const pn_filtered *filtered = &worker->filtered;
    for (const pn_passed *passed = filtered->passed; passed < filtered->passed + filtered->count;
         passed++) {
        for (pn_rows rest = passed->rows; rest.count;) {
            block rows = cut_block(self, passed->range.fragment, &rest);
            PN_TRY(search_block(self, worker, &rows, error));
        }
        self->run->rows_scanned += passed->range.count;
    }
    return PENNON_OK;
}

static pennon_status run_task(void *owner, void *untyped_worker, void *task, pennon_error *error) {
    const searcher *self = owner;
    search_worker *worker = untyped_worker;
    if (!worker->scanner) PN_TRY(prepare_worker(self, worker, error));
    search_task *mine = task;
    pn_scan_prefetch_await(self->prefetch, mine->from.rows, mine->rows);
    for (const uint64_t end = mine->from.rows - mine->rows; mine->from.rows > end;) {
        pn_filtered *filtered = &worker->filtered;
        PN_TRY(pn_filter_ranges(worker->scanner, self->prefetch && self->search->prefilter,
                                &mine->from, mine->from.rows - end, UINT64_MAX, filtered, error));
        PN_TRY(pn_scan_prefetch_follow(self->prefetch, filtered->passed, filtered->count, true,
                                       error));
        PN_TRY(search_passed(self, worker, error));
    }
    return PENNON_OK;
}

pennon_status pn_search_prepare(const pn_search *search, size_t query, pn_element element,
                                pn_arena *arena, pn_query_vector *out, pennon_error *error) {
    const size_t count = search->vectors_per_query;
    for (size_t i = 0; i < count; i++) {
        const double *numbers = search->queries + (query * count + i) * search->dimension;
        const pennon_status status = pn_query_prepare(arena, pn_cpu_isa(), search->metric, element,
                                                      numbers, search->dimension, &out[i], error);
        if (status == PENNON_OK) continue;
        if (count > 1) return pn_error_add_context(error, status, "vector %zu", i);
        return search->query_count == 1 ? status
                                        : pn_error_add_context(error, status, "query %zu", query);
    }
    return PENNON_OK;
}

static pennon_status prepare_queries(searcher *self, pn_arena *arena, pennon_error *error) {
    const pn_search *search = self->search;
    if (search->dimension == 0) return pn_invalid(error, "the query has no numbers");
    pn_metric metric;
    PN_TRY(pn_metric_for(search->column, pn_metric_name(search->metric), search->dimension, &metric,
                         error));
    PN_TRY(pn_vector_column_of(search->column, &self->column, error));
    self->queries = PN_NEW(arena, pn_query_vector, search->query_count * search->vectors_per_query);
    if (!self->queries) return pn_out_of_memory(error);
    for (size_t q = 0; q < search->query_count; q++)
        PN_TRY(pn_search_prepare(search, q, self->column.element, arena,
                                 &self->queries[q * search->vectors_per_query], error));
    if (self->column.is_multi || !pn_panels_suit(self->queries, search->query_count))
        return PENNON_OK;
    return pn_panels_init(&self->panels, arena, pn_cpu_isa(), self->queries, search->query_count,
                          error);
}

static void choose_sizes(searcher *self) {
    const pn_search *search = self->search;
    size_t row_bytes = search->dimension * pn_element_width(self->column.element);
    if (self->column.is_multi) row_bytes *= VECTORS_PER_ROW;
    const size_t vectors = search->query_count * search->vectors_per_query;
    self->block_rows = pn_min(pn_div_up(BLOCK_BYTES, row_bytes), MAX_BLOCK_ROWS);
    uint64_t bytes = (uint64_t)TASK_BYTES * (search->prefilter ? PREFILTER_THINNING : 1);
    uint64_t block_cost = pn_times(self->block_rows * row_bytes, 1 + vectors / QUERIES_PER_READ);
    self->task_rows = pn_min(pn_div_up(bytes, block_cost) * self->block_rows, MAX_TASK_ROWS);
}

static pennon_status absorb(search_worker *into, search_worker *from, pennon_error *error) {
    for (size_t q = 0; q < from->top_count; q++) {
        for (size_t i = 0; i < from->tops[q].count; i++)
            PN_TRY(pn_top_k_offer(&into->tops[q], from->tops[q].rows[i], error));
        pn_top_k_release(&from->tops[q]);
    }
    return PENNON_OK;
}

pennon_status pn_hits_list(const pn_snapshot *snapshot, pn_top_k *tops, size_t query_count,
                           pn_hit **hits, size_t *hit_count, pennon_error *error) {
    size_t total = 0;
    for (size_t q = 0; q < query_count; q++) total += tops[q].count;
    *hits = pn_calloc(total, sizeof **hits);
    if (!*hits) return pn_out_of_memory(error);
    for (size_t q = 0; q < query_count; q++) {
        pn_top_k_sort(&tops[q]);
        for (size_t i = 0; i < tops[q].count; i++) {
            pn_neighbour row = tops[q].rows[i];
            pn_address address = {pn_snapshot_fragment(snapshot, row.address >> 32),
                                  (uint32_t)row.address};
            (*hits)[(*hit_count)++] = (pn_hit){address, row.row_id, row.distance, (uint32_t)q};
        }
    }
    return PENNON_OK;
}

static pennon_status find_hits(const searcher *self, pn_pipeline *pipeline, pn_hit **hits,
                               size_t *hit_count, pennon_error *error) {
    void *task;
    do {
        PN_TRY(pn_pipeline_next(pipeline, &task, error));
        if (task) pn_scan_prefetch_pass(self->prefetch, ((const search_task *)task)->from.rows);
    } while (task);

    search_worker *merged = pn_pipeline_worker(pipeline, 0);
    for (size_t i = 1; i < self->run->threads; i++) {
        search_worker *other = pn_pipeline_worker(pipeline, i);
        if (merged->top_count) {
            PN_TRY(absorb(merged, other, error));
        } else {
            merged = other;
        }
    }
    return pn_hits_list(self->search->snapshot, merged->tops, merged->top_count, hits, hit_count,
                        error);
}

pennon_status pn_search_run(pn_run *run, const pn_search *search, pn_hit **hits, size_t *hit_count,
                            pennon_error *error) {
    static const pn_pipeline_ops ops = {.task_size = sizeof(search_task),
                                        .worker_size = sizeof(search_worker),
                                        .cut = cut_task,
                                        .run = run_task,
                                        .release_worker = release_worker};
    *hits = NULL;
    *hit_count = 0;
    searcher self = {run, search, .uncut = pn_span_over(search->ranges, search->range_count)};
    run->rows_to_scan += self.uncut.rows;
    pn_arena arena = {0};
    pn_pipeline *pipeline = NULL;
    const pn_type columns = {.id = PN_STRUCT, .child_count = 1, .children = search->column};

    pennon_status status = prepare_queries(&self, &arena, error);
    if (status != PENNON_OK) goto done;
    choose_sizes(&self);
    status = pn_scan_prefetch_start(run, search->snapshot, self.uncut, search->prefilter, &columns,
                                    false, &self.prefetch, error);
    if (status != PENNON_OK) goto done;
    status = pn_pipeline_create(run, &ops, &self, &pipeline, error);
    if (status != PENNON_OK) goto done;
    status = find_hits(&self, pipeline, hits, hit_count, error);
done:
    pn_pipeline_close(pipeline);
    pn_scan_prefetch_close(self.prefetch);
    pn_arena_release(&arena);
    return status;
}
