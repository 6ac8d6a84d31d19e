/* A task turns a span into one batch, so a large fragment is shared among the threads and small
 * ones share a batch. Without a filter, the offset and the limit are settled before any data is
 * read; with one, the reading thread applies them to the batches as they come. */
#include "exec/scan/scan.h"

#include "arrow/select.h"
#include "exec/batch.h"
#include "exec/pipeline.h"
#include "exec/prefetch/prefetch.h"
#include "exec/scan/scanner.h"
#include "exec/scan/span.h"

enum {
    MOST_TASK_RANGES = 64, /* opening files is work too */
    FIRST_LIMITED_ROWS =
        4096, /* a filter with a limit starts with small tasks, as it may end soon */
    FEWEST_SHARED_ROWS = 4096, /* smaller batches than this are cut from one task's */
};

typedef struct scan_task {
    pn_span rest; /* what has not gone into a batch yet */
    uint64_t rows_at_once;
    uint64_t uncut_before; /* the scan's uncut rows, just before this task was cut */
    pn_array batch;
    uint64_t matches; /* when counting */
} scan_task;

typedef struct scan_state {
    pn_producer producer;
    pn_run *run;
    pn_scan scan;
    pn_pipeline *pipeline;
    pn_scan_prefetch *prefetch;
    pn_span uncut;
    uint64_t most_needed; /* matches that any one task has to read */
    uint64_t task_rows;   /* of the last task that was cut */
    /* Batch bytes per 1024 physical rows: a guess, and then what the latest task found. */
    atomic_uint_fast64_t density;

    /* The reading thread's. */
    bool has_started;
    scan_task *task;
    size_t passed_on; /* rows of that task's batch */
    uint64_t skip, left;
} scan_state;

static uint64_t floor_power_of_two(uint64_t value) { return 1ULL << (63 - __builtin_clzll(value)); }

static uint64_t next_task_rows(const scan_state *state) {
    const pn_scan *scan = &state->scan;
    uint64_t density = pn_max(state->density, 1);
    if (scan->batch_rows && !scan->filter) {
        uint64_t fit = pn_max(PN_MOST_BUFFER_BYTES / 2 * 1024ULL / density, 1);
        uint64_t batches = pn_min(FEWEST_SHARED_ROWS, fit) / scan->batch_rows;
        return pn_min(scan->batch_rows * pn_max(batches, 1), fit);
    }
    /* Powers of two, as chunks are, so that no chunk is decoded twice. */
    uint64_t rows = pn_min(pn_max(PN_BATCH_BYTES * 1024ULL / density, 1), PN_MOST_BATCH_ROWS);
    if (state->task_rows) {
        rows = pn_min(rows, state->task_rows * 2);
    } else if (state->most_needed != UINT64_MAX) {
        rows = pn_min(rows, FIRST_LIMITED_ROWS);
    }
    return floor_power_of_two(rows);
}

static pn_span cut_span(pn_span *uncut, uint64_t rows, bool aligned) {
    pn_span rest = *uncut;
    uint64_t taken = 0;
    for (size_t i = 0; i < MOST_TASK_RANGES && rest.rows && taken < rows; i++) {
        pn_range range = pn_span_next(&rest, UINT64_MAX);
        if (range.count > rows - taken) {
            if (!aligned) taken = rows;
            if (aligned && i == 0) taken = rows - range.first % rows;
            break;
        }
        taken += range.count;
    }
    return pn_span_cut(uncut, taken);
}

static bool cut_scan(void *owner, void *untyped, size_t *bytes) {
    scan_state *state = owner;
    scan_task *task = untyped;
    if (state->uncut.rows == 0) return false;
    state->task_rows = next_task_rows(state);
    bool aligned = !state->scan.batch_rows || state->scan.filter;
    task->uncut_before = state->uncut.rows;
    task->rest = cut_span(&state->uncut, state->task_rows, aligned);
    task->rows_at_once = task->rest.rows;
    *bytes = pn_times(task->rest.rows, state->density) / 1024;
    return true;
}

static pennon_status get_scanner(scan_state *state, void *worker, pn_scanner **out,
                                 pennon_error *error) {
    pn_scanner **scanner = worker;
    if (!*scanner)
        PN_TRY(pn_scanner_create(state->run, state->scan.snapshot, state->scan.filter, scanner,
                                 error));
    *out = *scanner;
    return PENNON_OK;
}

static pennon_status read_span(scan_state *state, pn_scanner *scanner, pn_span span,
                               pn_array *batch, pennon_error *error) {
    const pn_type *columns = &state->scan.projection->stored.type;
    PN_TRY(pn_batch_init(batch, columns, span.rows, state->run->context->memory, error));
    while (span.rows && batch->length < state->most_needed) {
        pn_range range = pn_span_next(&span, UINT64_MAX);
        pn_rows rows;
        PN_TRY(pn_scanner_select(scanner, range, &rows, error));
        rows.count = pn_min(rows.count, state->most_needed - batch->length);
        PN_TRY(pn_scan_prefetch_follow(state->prefetch, range, rows, error));
        PN_TRY(pn_scanner_read_batch(scanner, range.fragment, columns, rows, batch, error));
    }
    if (batch->length == 0) return PENNON_OK;
    PN_TRY(pn_projection_apply(state->scan.projection, batch, error));
    const pn_refiner *refiner = &state->scan.refiner;
    return refiner->run ? refiner->run(refiner->user, batch, error) : PENNON_OK;
}

/* Makes the task's next batch. That is all of it, unless its rows prove too large. */
static pennon_status run_scan(void *owner, void *worker, void *untyped, pennon_error *error) {
    scan_state *state = owner;
    scan_task *task = untyped;
    pn_scanner *scanner;
    PN_TRY(get_scanner(state, worker, &scanner, error));
    pn_scan_prefetch_await(state->prefetch, task->uncut_before, task->rest.rows);
    size_t rows = pn_min(task->rows_at_once, task->rest.rows);
    pn_span rest;
    pennon_status status;
    do {
        rest = task->rest;
        pn_array_release(&task->batch);
        status = read_span(state, scanner, pn_span_cut(&rest, rows), &task->batch, error);
    } while (pn_retry_with_half(status, error, &rows));
    PN_TRY(status);
    task->rest = rest;
    task->rows_at_once = pn_rows_after(&task->batch, rows);
    state->density = pn_array_bytes(&task->batch) * 1024 / rows;
    state->run->rows_scanned += rows;
    return PENNON_OK;
}

static void release_task(void *task) { pn_array_release(&((scan_task *)task)->batch); }

static void release_worker(void *worker) { pn_scanner_close(*(pn_scanner **)worker); }

static size_t weigh(const void *task) { return pn_array_bytes(&((const scan_task *)task)->batch); }

/* Without a filter: narrows `span` to the offset and the limit, and counts its live rows. */
static pennon_status settle_window(pn_run *run, const pn_scan *scan, pn_span *span, uint64_t *live,
                                   pennon_error *error) {
    pn_workspace counts = {0};
    pn_span rest = *span;
    pennon_status status =
        pn_span_cut_live(scan->snapshot, &rest, scan->offset, &counts.traffic, span, live, error);
    if (status == PENNON_OK)
        status = pn_span_cut_live(scan->snapshot, &rest, scan->limit, &counts.traffic, span, live,
                                  error);
    pn_run_collect(run, &counts);
    return status;
}

static uint64_t end_of_window(const pn_scan *scan) {
    return scan->offset + pn_min(scan->limit, UINT64_MAX - scan->offset);
}

static pennon_status begin(scan_state *state, pennon_error *error) {
    const pn_scan *scan = &state->scan;
    state->has_started = true;
    state->uncut = pn_span_over(scan->ranges, scan->range_count);
    state->most_needed = scan->filter ? end_of_window(scan) : UINT64_MAX;
    state->skip = scan->filter ? scan->offset : 0;
    state->left = scan->limit;
    if (!scan->filter && (scan->offset || scan->limit != UINT64_MAX))
        PN_TRY(settle_window(state->run, scan, &state->uncut, &state->left, error));
    state->run->rows_to_scan += state->uncut.rows;
    if (state->uncut.rows)
        state->density = 1024 * pn_row_bytes(&scan->projection->stored.type, scan->snapshot,
                                             state->uncut.range->fragment);
    return pn_scan_prefetch_start(state->run, scan->snapshot, state->uncut, scan->filter,
                                  &scan->projection->stored.type, state->most_needed != UINT64_MAX,
                                  &state->prefetch, error);
}

/* Gives state->task a batch with rows that have not been passed on, or makes it NULL at the end. */
static pennon_status await_rows(scan_state *state, pennon_error *error) {
    while (!state->task || state->passed_on == state->task->batch.length) {
        state->passed_on = 0;
        if (state->task && state->task->rest.rows) {
            PN_TRY(pn_run_check(state->run, error));
            PN_TRY(run_scan(state, pn_pipeline_worker(state->pipeline, 0), state->task, error));
        } else {
            void *task;
            PN_TRY(pn_pipeline_next(state->pipeline, &task, error));
            state->task = task;
            if (!task) break;
        }
        state->passed_on = pn_min(state->skip, state->task->batch.length);
        state->skip -= state->passed_on;
    }
    return PENNON_OK;
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    scan_state *state = (scan_state *)producer;
    pennon_error unwanted;
    if (!error) error = &unwanted;
    if (!state->has_started) PN_TRY(begin(state, error));
    if (state->left == 0) return PENNON_OK;
    PN_TRY(await_rows(state, error));
    if (!state->task) return PENNON_OK;

    pn_array *ready = &state->task->batch;
    size_t rows = pn_min(ready->length - state->passed_on, state->left);
    if (state->scan.batch_rows) rows = pn_min(rows, state->scan.batch_rows);
    state->left -= rows;
    if (rows == ready->length) {
        *batch = pn_array_move(ready);
        return PENNON_OK;
    }
    const pn_rows slice = pn_rows_range(state->passed_on, rows);
    state->passed_on += rows;
    pennon_status status = pn_array_init_like(batch, ready, state->run->context->memory, error);
    if (status == PENNON_OK) status = pn_array_append(batch, ready, slice, error);
    if (status != PENNON_OK) pn_array_release(batch);
    return status;
}

static void close_scan(pn_producer *producer) {
    pn_pipeline_close(((scan_state *)producer)->pipeline);
    pn_scan_prefetch_close(((scan_state *)producer)->prefetch);
    pn_free(producer);
}

pennon_status pn_scan_start(pn_run *run, const pn_scan *scan, pn_producer **out,
                            pennon_error *error) {
    static const pn_pipeline_ops ops = {sizeof(scan_task), sizeof(pn_scanner *), cut_scan, run_scan,
                                        release_task,      release_worker,       weigh};
    *out = NULL;
    scan_state *state = pn_malloc(sizeof *state);
    if (!state) return pn_out_of_memory(error);
    *state = (scan_state){.producer = {next_batch, close_scan}, .run = run, .scan = *scan};
    pennon_status status = pn_pipeline_create(run, &ops, state, &state->pipeline, error);
    if (status == PENNON_OK) *out = &state->producer;
    if (status != PENNON_OK) pn_free(state);
    return status;
}

static bool cut_count(void *owner, void *task, size_t *bytes) {
    scan_state *state = owner;
    *bytes = 0;
    if (state->uncut.rows == 0) return false;
    ((scan_task *)task)->uncut_before = state->uncut.rows;
    ((scan_task *)task)->rest = cut_span(&state->uncut, PN_MOST_BATCH_ROWS, true);
    return true;
}

static pennon_status run_count(void *owner, void *worker, void *untyped, pennon_error *error) {
    scan_state *state = owner;
    scan_task *task = untyped;
    pn_scanner *scanner;
    PN_TRY(get_scanner(state, worker, &scanner, error));
    pn_scan_prefetch_await(state->prefetch, task->uncut_before, task->rest.rows);
    while (task->rest.rows) {
        pn_range range = pn_span_next(&task->rest, UINT64_MAX);
        uint64_t matches;
        PN_TRY(pn_scanner_count(scanner, range, &matches, error));
        task->matches += matches;
        state->run->rows_scanned += range.count;
    }
    return PENNON_OK;
}

pennon_status pn_scan_count(pn_run *run, const pn_scan *scan, uint64_t *out, pennon_error *error) {
    static const pn_pipeline_ops ops = {.task_size = sizeof(scan_task),
                                        .worker_size = sizeof(pn_scanner *),
                                        .cut = cut_count,
                                        .run = run_count,
                                        .release_worker = release_worker};
    scan_state state = {.run = run, .scan = *scan};
    state.uncut = pn_span_over(scan->ranges, scan->range_count);
    if (!scan->filter) return settle_window(run, scan, &state.uncut, out, error);

    run->rows_to_scan += state.uncut.rows;
    PN_TRY(pn_pipeline_create(run, &ops, &state, &state.pipeline, error));
    uint64_t matches = 0;
    pennon_status status =
        pn_scan_prefetch_start(run, scan->snapshot, state.uncut, scan->filter, NULL,
                               end_of_window(scan) != UINT64_MAX, &state.prefetch, error);
    for (void *task; status == PENNON_OK && matches < end_of_window(scan);
         matches += ((scan_task *)task)->matches) {
        status = pn_pipeline_next(state.pipeline, &task, error);
        if (!task) break;
    }
    pn_pipeline_close(state.pipeline);
    pn_scan_prefetch_close(state.prefetch);
    *out = pn_min(matches - pn_min(matches, scan->offset), scan->limit);
    return status;
}
