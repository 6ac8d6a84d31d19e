/* A task turns a span into one batch, so a large fragment is shared among the threads and small
 * ones share a batch. Without a filter, the offset and the limit are settled before any data is
 * read; with one, the reading thread applies them to the batches as they come. */
#include "exec/scan/scan.h"

#include "arrow/select.h"
#include "encoding/plain.h"
#include "exec/scan/batch_reader.h"
#include "exec/scan/filtered.h"

enum {
    /* Opening files is work too, and so is each page. */
    MOST_TASK_RANGES = 64,
    MOST_TASK_PAGES = 32 << 10,
    MOST_REMOTE_PAGES = 32 << 10, /* of all threads' tasks, whose metadata is fetched ahead */
    FIRST_LIMITED_ROWS =
        4096, /* a filter with a limit starts with small tasks, as it may end soon */
    FEWEST_SHARED_ROWS = 4096, /* smaller batches than this are cut from one task's */
    /* A task whose batch took less than one part in this many of its rows was cut by a wrong
     * estimate, and so were those after it. */
    MISJUDGED = 4,
};

typedef struct estimates {
    uint64_t row_bytes; /* of a row in a batch */
    uint64_t density;   /* batch bytes per 1024 physical rows */
} estimates;

typedef struct scan_task {
    pn_span from;    /* all the scan's rows from the task's first on */
    uint64_t rows;   /* how many of those are the task's */
    size_t bytes;    /* that a batch of it is expected to take */
    estimates known; /* when it was cut, and then what it found */
    size_t rows_at_once;
    size_t read;      /* the rows that went into the batch */
    bool has_stopped; /* before a range in which far more rows pass than were expected to */
    pn_array batch;
    uint64_t matches; /* when counting */
} scan_task;

typedef struct scan_state {
    pn_producer producer;
    pn_batch_source source;
    pn_scan scan;
    pn_scan_prefetch *prefetch;
    pn_span uncut;
    uint64_t most_needed;               /* matches that any one task has to read */
    size_t local_target, remote_target; /* bytes of a batch */
    size_t most_ranges;
    size_t column_bytes;  /* that a running task holds however few its rows are */
    size_t cached_ranges; /* the metadata of later ones leaves the cache once they are read */
    uint64_t task_rows;   /* of the last task that was cut */
    atomic_uint_fast64_t row_bytes, density; /* guesses, and then what the latest task found */

    /* The reading thread's. */
    bool has_started;
    scan_task *task;
    size_t passed_on; /* rows of that task's batch */
    uint64_t skip, left;
    size_t uncached; /* the first range whose metadata is to leave the cache, and has not yet */
} scan_state;

static uint64_t floor_power_of_two(uint64_t value) { return 1ULL << (63 - __builtin_clzll(value)); }

static void believe(scan_state *state, estimates found) {
    state->row_bytes = found.row_bytes;
    state->density = found.density;
}

/* A remote scan counts as local once it has delivered rows, for as long as a disk cache has all. */
static size_t target_bytes(const scan_state *state) {
    const pn_run *run = state->source.run;
    const bool is_local =
        !run->range_cache || (run->rows_scanned && pn_range_cache_is_warm(run->range_cache));
    return is_local ? state->local_target : state->remote_target;
}

static uint64_t next_task_rows(const scan_state *state, uint64_t density) {
    const pn_scan *scan = &state->scan;
    const size_t target = target_bytes(state);
    if (scan->batch_rows && !scan->filter) {
        uint64_t fit = pn_max(pn_max(PN_MOST_BATCH_BYTES / 2, target) * 1024ULL / density, 1);
        uint64_t batches = pn_min(FEWEST_SHARED_ROWS, fit) / scan->batch_rows;
        return pn_min(scan->batch_rows * pn_max(batches, 1), fit);
    }
    /* Powers of two, as chunks are, so that no chunk is decoded twice. */
    uint64_t rows = pn_min(pn_max(target * 1024ULL / density, 1), PN_MOST_BATCH_ROWS);
    if (state->task_rows) {
        rows = pn_min(rows, state->task_rows * 2);
    } else if (state->most_needed != UINT64_MAX) {
        rows = pn_min(rows, FIRST_LIMITED_ROWS);
    }
    return floor_power_of_two(rows);
}

/* Gives the task at most `rows` of the uncut ones. */
static void cut_rows(scan_state *state, scan_task *task, uint64_t rows, bool aligned) {
    pn_span rest = task->from = state->uncut;
    for (size_t i = 0; i < state->most_ranges && rest.rows && task->rows < rows; i++) {
        pn_range range = pn_span_next(&rest, UINT64_MAX);
        if (range.count > rows - task->rows) {
            if (!aligned) task->rows = rows;
            if (aligned && i == 0) task->rows = rows - range.first % rows;
            break;
        }
        task->rows += range.count;
    }
    pn_span_cut(&state->uncut, task->rows);
}

static bool cut_scan(void *owner, void *untyped, size_t *bytes) {
    scan_state *state = owner;
    scan_task *task = untyped;
    if (state->uncut.rows == 0) return false;
    task->known = (estimates){state->row_bytes, state->density};
    state->task_rows = next_task_rows(state, pn_max(task->known.density, 1));
    cut_rows(state, task, state->task_rows, !state->scan.batch_rows || state->scan.filter);
    task->rows_at_once = task->rows;
    task->bytes = pn_times(task->rows, task->known.density) / 1024;
    *bytes = task->bytes + state->column_bytes;
    return true;
}

static void rewind_scan(void *owner, const void *untyped) {
    scan_state *state = owner;
    const scan_task *task = untyped;
    state->uncut = task->from;
    state->task_rows = task->rows_at_once;
    believe(state, task->known);
}

typedef struct task_reader {
    pn_batch_reader base;
    const scan_state *state;
    scan_task *task;
    pn_span rest;
    pn_filtered filtered;
    size_t unrefined_bytes, unrefined_rows;
} task_reader;

static bool is_too_many(const task_reader *reader, size_t rows) {
    const scan_task *task = reader->task;
    const uint64_t bytes = pn_times(rows, task->known.row_bytes);
    return task->known.density < task->known.row_bytes * 1024 &&
           bytes > pn_batch_quota(task->bytes) / 5 * 4;
}

/* Reads the next ranges, within `most` rows. */
static pennon_status read_ranges(task_reader *reader, uint64_t most, pn_array *batch,
                                 pennon_error *error) {
    const scan_state *state = reader->state;
    const pn_passed *passed = reader->filtered.passed;
    PN_TRY(pn_filter_ranges(reader->base.scanner, state->prefetch && state->scan.filter,
                            &reader->rest, most, state->most_needed - batch->length,
                            &reader->filtered, error));
    size_t count = 0;
    for (size_t rows = batch->length; count < reader->filtered.count; count++) {
        rows += passed[count].rows.count;
        reader->task->has_stopped = is_too_many(reader, rows);
        if (reader->task->has_stopped) break;
    }
    if (reader->task->has_stopped) reader->rest = passed[count].rest;
    PN_TRY(
        pn_scan_prefetch_follow(state->prefetch, passed, count, !reader->base.expects_hits, error));
    for (size_t i = 0; i < count; i++) {
        const pn_range range = passed[i].range;
        PN_TRY(pn_batch_reader_append(&reader->base, range.fragment, passed[i].rows, batch, error));
        if (passed[i].rest.range >= state->scan.ranges + state->cached_ranges &&
            range.count == range.fragment->rows)
            pn_fragment_forget(state->scan.snapshot, range.fragment);
    }
    return PENNON_OK;
}

/* Spares the columns of a task of several ranges from growing, and from being copied each time. */
static pennon_status make_room(const task_reader *reader, size_t rows, pn_array *batch,
                               pennon_error *error) {
    pn_span first = reader->rest;
    if (reader->state->scan.filter || pn_span_next(&first, rows).count == rows) return PENNON_OK;
    const estimates known = reader->task->known;
    rows = pn_min(rows, pn_times(rows, known.density) / 1024 / pn_max(known.row_bytes, 1));
    return rows > 1 ? pn_plain_reserve_columns(batch, rows, error) : PENNON_OK;
}

static pennon_status fill_batch(void *user, size_t rows, pn_array *batch, pennon_error *error) {
    task_reader *reader = user;
    const scan_state *state = reader->state;
    if (!reader->base.expects_hits)
        pn_scan_prefetch_await(state->prefetch, reader->task->from.rows, reader->task->rows);
    reader->rest = reader->task->from;
    reader->task->has_stopped = false;
    if (batch->child_count) PN_TRY(make_room(reader, rows, batch, error));
    const uint64_t end = reader->rest.rows - rows;
    while (reader->rest.rows > end && batch->length < state->most_needed &&
           !reader->task->has_stopped)
        PN_TRY(read_ranges(reader, reader->rest.rows - end, batch, error));
    reader->unrefined_bytes = pn_array_bytes(batch);
    reader->unrefined_rows = batch->length;
    if (batch->length == 0) return PENNON_OK;
    PN_TRY(pn_projection_apply(state->scan.projection, batch, error));
    const pn_refiner *refiner = &state->scan.refiner;
    return refiner->run ? refiner->run(refiner->user, batch, error) : PENNON_OK;
}

/* Makes the task's next batch. That is all of it, unless its rows prove too large or too many. */
static pennon_status run_scan(void *owner, void *worker, void *untyped, pennon_error *error) {
    scan_state *state = owner;
    scan_task *task = untyped;
    task_reader reader = {{&state->source, .worker = worker}, state, .task = task};
    task->read = pn_min(task->rows_at_once, task->rows);
    pennon_status status = pn_batch_read(&reader.base, fill_batch, pn_batch_quota(task->bytes),
                                         &task->read, &task->batch, error);
    pn_filtered_release(&reader.filtered);
    PN_TRY(status);
    size_t bytes = pn_array_bytes(&task->batch), rows = task->batch.length;
    task->rows_at_once = pn_rows_after(&task->batch, task->read);
    if (state->scan.is_summarised) {
        bytes = pn_max(bytes, reader.unrefined_bytes);
        rows = reader.unrefined_rows;
        if (bytes >= PN_BATCH_BYTES) task->rows_at_once = task->read;
    }
    if (rows) task->known.row_bytes = pn_div_up(bytes, rows);
    if (task->batch.child_count >= PN_MANY_COLUMNS)
        bytes = pn_max(bytes, pn_batch_weight(&task->batch) / 5 * 4);
    task->known.density =
        task->has_stopped ? task->known.row_bytes * 1024 : bytes * 1024 / task->read;
    if (task->has_stopped) task->read = task->from.rows - reader.rest.rows;
    believe(state, task->known);
    return PENNON_OK;
}

static void release_task(void *task) { pn_array_release(&((scan_task *)task)->batch); }

static void release_worker(void *worker) { pn_scanner_close(*(pn_scanner **)worker); }

static size_t weigh(const void *task) { return pn_batch_weight(&((const scan_task *)task)->batch); }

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
        PN_TRY(settle_window(state->source.run, scan, &state->uncut, &state->left, error));
    state->source.run->rows_to_scan += state->uncut.rows;
    if (state->uncut.rows == 0) return PENNON_OK;
    const uint64_t row_bytes =
        pn_row_bytes(state->source.columns, scan->snapshot, state->uncut.range->fragment);
    believe(state, (estimates){row_bytes, row_bytes * 1024});
    const pn_run *run = state->source.run;
    state->local_target = pn_batch_target(state->source.columns, run->context, false);
    state->remote_target = pn_batch_target(state->source.columns, run->context, true);
    const size_t leaves = pn_leaf_count(state->source.columns);
    const size_t pages =
        run->range_cache ? pn_div_up(MOST_REMOTE_PAGES, run->threads) : MOST_TASK_PAGES;
    state->most_ranges = pn_min(pn_div_up(pages, leaves), MOST_TASK_RANGES);
    state->column_bytes =
        leaves * PN_COLUMN_BYTES + pn_fragment_metadata_bytes(scan->snapshot, leaves);
    const size_t fragments = pn_min(scan->range_count, scan->snapshot->fragment_count);
    const size_t cached = pn_fragments_worth_caching(scan->snapshot, fragments, leaves);
    state->uncached = state->cached_ranges = cached == fragments ? scan->range_count : cached;
    if (state->source.run->range_cache)
        pn_range_cache_leave_room(state->source.run->range_cache, 3 * state->remote_target);
    return pn_scan_prefetch_start(state->source.run, scan->snapshot, state->uncut, scan->filter,
                                  &scan->projection->stored.type, state->most_needed != UINT64_MAX,
                                  &state->prefetch, error);
}

/* Makes the next batch, of this task or of the next. state->task becomes NULL at the end. */
static pennon_status advance(scan_state *state, pennon_error *error) {
    pn_pipeline *pipeline = state->source.pipeline;
    scan_task *task = state->task;
    if (task && task->rows && task->rows <= task->read * MISJUDGED && !task->has_stopped) {
        PN_TRY(pn_run_check(state->source.run, error));
        return run_scan(state, pn_pipeline_worker(pipeline, 0), task, error);
    }
    if (task && task->rows) pn_pipeline_rewind(pipeline);
    void *next;
    pennon_status status = pn_pipeline_next(pipeline, &next, error);
    state->task = next;
    return status;
}

/* For the fragments that no task read whole. */
static void forget_before(scan_state *state, const pn_range *current) {
    for (; state->scan.ranges + state->uncached < current; state->uncached++) {
        const pn_range *passed = &state->scan.ranges[state->uncached];
        if (passed->fragment != passed[1].fragment)
            pn_fragment_forget(state->scan.snapshot, passed->fragment);
    }
}

/* Gives state->task a batch with rows that have not been passed on, or makes it NULL at the end. */
static pennon_status await_rows(scan_state *state, pennon_error *error) {
    while (!state->task || state->passed_on == state->task->batch.length) {
        PN_TRY(advance(state, error));
        scan_task *task = state->task;
        if (!task) break;
        pn_span_cut(&task->from, task->read);
        task->rows -= task->read;
        state->source.run->rows_scanned += task->read;
        pn_scan_prefetch_pass(state->prefetch, task->from.rows);
        forget_before(state, task->from.range);
        state->passed_on = pn_min(state->skip, task->batch.length);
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
    pennon_status status =
        pn_array_init_like(batch, ready, state->source.run->context->memory, error);
    if (status == PENNON_OK) status = pn_array_append(batch, ready, slice, error);
    if (status != PENNON_OK) pn_array_release(batch);
    return status;
}

static void close_scan(pn_producer *producer) {
    pn_pipeline_close(((scan_state *)producer)->source.pipeline);
    pn_scan_prefetch_close(((scan_state *)producer)->prefetch);
    pn_free(producer);
}

pennon_status pn_scan_start(pn_run *run, const pn_scan *scan, pn_producer **out,
                            pennon_error *error) {
    static const pn_pipeline_ops ops = {
        sizeof(scan_task), sizeof(pn_scanner *), cut_scan, run_scan,
        release_task,      release_worker,       weigh,    rewind_scan};
    *out = NULL;
    scan_state *state = pn_malloc(sizeof *state);
    if (!state) return pn_out_of_memory(error);
    *state = (scan_state){.producer = {next_batch, close_scan},
                          .source = {run, NULL, scan->snapshot, scan->filter,
                                     &scan->projection->stored.type, scan->layouts},
                          .scan = *scan};
    pennon_status status = pn_pipeline_create(run, &ops, state, &state->source.pipeline, error);
    if (status == PENNON_OK) *out = &state->producer;
    if (status != PENNON_OK) pn_free(state);
    return status;
}

static bool cut_count(void *owner, void *task, size_t *bytes) {
    scan_state *state = owner;
    *bytes = 0;
    if (state->uncut.rows == 0) return false;
    cut_rows(state, task, PN_MOST_BATCH_ROWS, true);
    return true;
}

static pennon_status run_count(void *owner, void *worker, void *untyped, pennon_error *error) {
    scan_state *state = owner;
    scan_task *task = untyped;
    pn_scanner *scanner;
    PN_TRY(pn_batch_source_scanner(&state->source, worker, &scanner, error));
    pn_scan_prefetch_await(state->prefetch, task->from.rows, task->rows);
    for (pn_span rest = pn_span_cut(&task->from, task->rows); rest.rows;) {
        pn_range range = pn_span_next(&rest, UINT64_MAX);
        uint64_t matches;
        PN_TRY(pn_scanner_count(scanner, range, &matches, error));
        task->matches += matches;
        state->source.run->rows_scanned += range.count;
    }
    return PENNON_OK;
}

pennon_status pn_scan_count(pn_run *run, const pn_scan *scan, uint64_t *out, pennon_error *error) {
    static const pn_pipeline_ops ops = {.task_size = sizeof(scan_task),
                                        .worker_size = sizeof(pn_scanner *),
                                        .cut = cut_count,
                                        .run = run_count,
                                        .release_worker = release_worker};
    scan_state state = {.source = {run, NULL, scan->snapshot, scan->filter, NULL},
                        .scan = *scan,
                        .most_ranges = MOST_TASK_RANGES};
    state.uncut = pn_span_over(scan->ranges, scan->range_count);
    if (!scan->filter) return settle_window(run, scan, &state.uncut, out, error);

    run->rows_to_scan += state.uncut.rows;
    PN_TRY(pn_pipeline_create(run, &ops, &state, &state.source.pipeline, error));
    uint64_t matches = 0;
    pennon_status status =
        pn_scan_prefetch_start(run, scan->snapshot, state.uncut, scan->filter, NULL,
                               end_of_window(scan) != UINT64_MAX, &state.prefetch, error);
    for (void *task; status == PENNON_OK && matches < end_of_window(scan);
         matches += ((scan_task *)task)->matches) {
        status = pn_pipeline_next(state.source.pipeline, &task, error);
        if (!task) break;
        pn_scan_prefetch_pass(state.prefetch, ((scan_task *)task)->from.rows);
    }
    pn_pipeline_close(state.source.pipeline);
    pn_scan_prefetch_close(state.prefetch);
    *out = pn_min(matches - pn_min(matches, scan->offset), scan->limit);
    return status;
}
