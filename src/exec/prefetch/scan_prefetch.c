/* The span is cut into slices, and a window of them is prefetched at once, each by a job of its
 * own:
 *
 *   retired <= planned <= retired + MOST_SLICES
 *
 * Planning a slice reads the footers of the next fragments, which tell how many bytes their columns
 * take. A job keeps the window full, but a task never depends on it: one that finds its rows
 * unplanned or unfetched does that itself. A failure only ends the prefetching, since the task that
 * needs those bytes will meet it again and report it in its turn. */
#include <pthread.h>

#include "exec/batch.h"
#include "exec/prefetch/prefetch.h"
#include "runtime/parallel.h"
#include "table/deletions.h"
#include "table/fragment.h"

enum {
    MOST_SLICES = 8,
    MOST_SLICE_RANGES = 64,
    FIRST_SHORT_LEG = 256 << 10, /* bytes, for a scan that may end early */
    DENSE_BYTES = 64 << 10,      /* rows this near each other are best fetched with all between */
};

typedef enum slice_state { PLANNED, FETCHING, FETCHED } slice_state;

typedef struct slice {
    pn_job job;
    pn_scan_prefetch *prefetch;
    slice_state state;
    uint64_t start, end; /* rows from the start of the span */
    uint64_t bytes;
    pn_buffer fields; /* pointers */
    size_t range_count;
    pn_range ranges[MOST_SLICE_RANGES];
    double row_bytes[MOST_SLICE_RANGES]; /* of the fields, as they are stored */
} slice;

struct pn_scan_prefetch {
    pn_job job;
    pn_run *run;
    const pn_snapshot *snapshot;
    const pn_filter *filter;
    const pn_type *columns;
    bool may_end_early;
    uint64_t total_rows, fork_generation;
    atomic_uint_fast64_t rows_seen, rows_passed;
    atomic_bool has_left_out; /* some of `columns`, in some slice */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    pn_span unplanned;
    uint64_t retired, planned;
    uint64_t reached; /* rows, by the tasks */
    bool is_planning, has_stopped;
    size_t slice_bytes; /* the most for the next slice; the planner's */
    slice slices[MOST_SLICES];
};

static slice *slice_at(pn_scan_prefetch *prefetch, uint64_t number) {
    return &prefetch->slices[number % MOST_SLICES];
}

static const pn_field *const *fields_of(const slice *part) {
    return (const pn_field *const *)part->fields.data;
}

static size_t field_count_of(const slice *part) { return part->fields.size / sizeof(pn_field *); }

/* The rest of the range cache is for the tasks that lag behind. */
static size_t window_bytes(const pn_run *run) { return pn_run_prefetch_bytes(run) / 6 * 5; }

static pennon_status measure_range(slice *part, size_t index, pn_fragment_reader *reader,
                                   pennon_error *error) {
    const pn_fragment *fragment = part->ranges[index].fragment;
    part->row_bytes[index] = 0;
    for (size_t f = 0; f < field_count_of(part); f++) {
        uint64_t bytes = 0;
        PN_TRY(pn_fragment_measure(reader, fragment, fields_of(part)[f], &bytes, error));
        part->row_bytes[index] += (double)bytes / (double)fragment->rows;
    }
    return PENNON_OK;
}

/* Prefetching guesses where rows are, with margins that would dwarf the few rows that an index has
 * found. Those are prefetched instead. */
static bool has_few_found(const slice *part, size_t index) {
    const pn_index_matches *matches =
        pn_run_index_matches(part->prefetch->run, part->prefetch->filter);
    const pn_range range = part->ranges[index];
    return matches && pn_index_matches_rows(matches, range.fragment)->bits &&
           range.count < range.fragment->rows / 2 &&
           (double)range.count * part->row_bytes[index] < DENSE_BYTES;
}

/* Makes a piece of each fragment's few rows, which follow each other in `picks`. */
static pennon_status list_found(const slice *part, pn_buffer *picks, pn_piece *pieces,
                                size_t *count, pennon_error *error) {
    const pn_index_matches *matches =
        pn_run_index_matches(part->prefetch->run, part->prefetch->filter);
    uint64_t last_end = 0;
    for (size_t i = 0; i < part->range_count; i++) {
        if (!has_few_found(part, i)) continue;
        const pn_range range = part->ranges[i];
        if (*count == 0 || pieces[*count - 1].fragment != range.fragment || range.first < last_end)
            pieces[(*count)++] = (pn_piece){.fragment = range.fragment};
        last_end = range.first + range.count;
        const uint8_t *found = pn_index_matches_rows(matches, range.fragment)->bits;
        for (uint64_t row = range.first; row < last_end; row++) {
            if (!pn_bit(found, row)) continue;
            PN_TRY(pn_buffer_append(picks, &(uint32_t){(uint32_t)row}, sizeof(uint32_t), error));
            pieces[*count - 1].rows.count++;
        }
    }
    for (size_t i = 0, at = 0; picks->data && i < *count; at += pieces[i++].rows.count)
        pieces[i].rows.picks = (const uint32_t *)picks->data + at;
    return PENNON_OK;
}

static pennon_status fetch_found(const slice *part, pennon_error *error) {
    pn_piece pieces[MOST_SLICE_RANGES];
    size_t count = 0;
    pn_buffer picks = {0}, fields = {0};
    pennon_status status = list_found(part, &picks, pieces, &count, error);
    for (size_t f = 0; status == PENNON_OK && count && f < field_count_of(part); f++)
        status = pn_buffer_append(&fields, fields_of(part)[f], sizeof(pn_field), error);
    if (status == PENNON_OK && fields.size)
        status = pn_prefetch_rows(part->prefetch->run, part->prefetch->snapshot, pieces, &count,
                                  (const pn_field *)fields.data, field_count_of(part),
                                  window_bytes(part->prefetch->run) / 4, error);
    pn_buffer_release(&picks);
    pn_buffer_release(&fields);
    return status;
}

/* The first range's range_job sees to the few rows of all. */
static pennon_status fetch_range(slice *part, size_t index, pn_fragment_reader *reader,
                                 pennon_error *error) {
    if (!has_few_found(part, index))
        PN_TRY(pn_fragment_prefetch(reader, part->ranges[index], fields_of(part),
                                    field_count_of(part), error));
    return index == 0 ? fetch_found(part, error) : PENNON_OK;
}

typedef struct range_job {
    slice *part;
    pennon_status (*on_range)(slice *part, size_t index, pn_fragment_reader *reader,
                              pennon_error *error);
} range_job;

/* The items after the ranges, if there are any, load their deletions. */
static pennon_status run_errand(void *user, size_t item, pennon_error *error) {
    const range_job *job = user;
    pn_scan_prefetch *prefetch = job->part->prefetch;
    const size_t index = item % job->part->range_count;
    pn_workspace work;
    pn_fragment_reader *reader = NULL;
    pn_deletions *deletions = NULL;
    pn_run_workspace(prefetch->run, &work);
    pennon_status status =
        item == index ? pn_fragment_reader_create(prefetch->snapshot, &work, &reader, error)
                      : pn_deletions_load(prefetch->snapshot, job->part->ranges[index].fragment,
                                          &work.traffic, &deletions, error);
    if (reader) status = job->on_range(job->part, index, reader, error);
    pn_cached_release((pn_cached *)deletions);
    pn_fragment_reader_close(reader);
    pn_run_collect(prefetch->run, &work);
    pn_workspace_release(&work);
    return status;
}

/* Before any row has been judged, one in a hundred is taken to pass. */
static bool is_dense(const pn_scan_prefetch *prefetch, size_t field_bytes) {
    if (!prefetch->filter) return true;
    uint64_t seen = prefetch->rows_seen, passed = prefetch->rows_passed;
    if (seen == 0 && prefetch->may_end_early) return false;
    return (seen ? seen / pn_max(passed, 1) : 100) < DENSE_BYTES / field_bytes && (!seen || passed);
}

static bool is_tested(const pn_scan_prefetch *prefetch, const pn_field *field) {
    for (size_t i = 0;
         !field->type.child_count && prefetch->filter && i < prefetch->filter->column_count; i++) {
        if (prefetch->filter->columns[i].id == field->id)
            return !pn_run_index_matches(prefetch->run, prefetch->filter);
    }
    return false;
}

static pennon_status choose_fields(pn_scan_prefetch *prefetch, slice *part, pennon_error *error) {
    const pn_index_matches *matches = pn_run_index_matches(prefetch->run, prefetch->filter);
    part->fields.size = 0;
    for (size_t i = 0; prefetch->filter && i < prefetch->filter->column_count; i++) {
        const pn_field *field = &prefetch->filter->columns[i];
        if (matches && pn_index_matches_spares(matches, i)) continue;
        PN_TRY(pn_buffer_append(&part->fields, &field, sizeof(pn_field *), error));
    }
    for (size_t i = 0; prefetch->columns && i < prefetch->columns->child_count; i++) {
        const pn_field *field = &prefetch->columns->children[i];
        if (is_tested(prefetch, field)) continue;
        if (is_dense(prefetch,
                     pn_field_bytes(field, prefetch->snapshot, part->ranges[0].fragment))) {
            PN_TRY(pn_buffer_append(&part->fields, &field, sizeof(pn_field *), error));
        } else {
            prefetch->has_left_out = true;
        }
    }
    return PENNON_OK;
}

/* Keeps the ranges that fit. Only a first one is cut, since that splits a request for each column.
 */
static uint64_t fit_ranges(slice *part, size_t most_bytes) {
    uint64_t rows = 0;
    double bytes = 0;
    for (size_t i = 0; i < part->range_count; i++) {
        pn_range *range = &part->ranges[i];
        if (bytes + part->row_bytes[i] * (double)range->count > (double)most_bytes) {
            part->range_count = pn_max(i, 1);
            if (i > 0) break;
            range->count = pn_max((uint64_t)((double)most_bytes / part->row_bytes[i]), 1);
        }
        bytes += part->row_bytes[i] * (double)range->count;
        rows += range->count;
    }
    part->bytes = (uint64_t)bytes;
    return rows;
}

static pennon_status plan_slice(pn_scan_prefetch *prefetch, pn_span *span, slice *part,
                                pennon_error *error) {
    size_t most_ranges = pn_min(prefetch->slice_bytes / FIRST_SHORT_LEG, MOST_SLICE_RANGES);
    part->range_count = 0;
    for (pn_span rest = *span; rest.rows && part->range_count < pn_max(most_ranges, 1);)
        part->ranges[part->range_count++] = pn_span_next(&rest, UINT64_MAX);
    PN_TRY(choose_fields(prefetch, part, error));
    PN_TRY(pn_parallel_for(prefetch->run->context->waiting_pool, part->range_count, run_errand,
                           &(range_job){part, measure_range}, error));
    part->start = prefetch->total_rows - span->rows;
    part->end = part->start + pn_span_cut(span, fit_ranges(part, prefetch->slice_bytes)).rows;
    prefetch->slice_bytes = pn_min(prefetch->slice_bytes * 4, window_bytes(prefetch->run) / 4);
    return PENNON_OK;
}

/* Called with the lock, which it drops meanwhile. */
static void plan_next(pn_scan_prefetch *prefetch) {
    pn_span span = prefetch->unplanned;
    slice *part = slice_at(prefetch, prefetch->planned);
    prefetch->is_planning = true;
    pthread_mutex_unlock(&prefetch->lock);
    pennon_error error;
    bool is_planned = plan_slice(prefetch, &span, part, &error) == PENNON_OK;
    pthread_mutex_lock(&prefetch->lock);
    prefetch->is_planning = false;
    prefetch->has_stopped |= !is_planned;
    if (is_planned) {
        part->state = PLANNED;
        prefetch->unplanned = span;
        prefetch->planned++;
        pn_pool_submit(prefetch->run->context->waiting_pool, &part->job);
    }
    pthread_cond_broadcast(&prefetch->changed);
}

/* Likewise. */
static void fetch_slice(pn_scan_prefetch *prefetch, slice *part) {
    part->state = FETCHING;
    pthread_mutex_unlock(&prefetch->lock);
    pennon_error error;
    pennon_status status =
        pn_parallel_for(prefetch->run->context->waiting_pool, part->range_count * 2, run_errand,
                        &(range_job){part, fetch_range}, &error);
    pthread_mutex_lock(&prefetch->lock);
    prefetch->has_stopped |= status != PENNON_OK;
    part->state = FETCHED;
    pthread_cond_broadcast(&prefetch->changed);
}

static bool can_plan(pn_scan_prefetch *prefetch) {
    for (; prefetch->retired < prefetch->planned; prefetch->retired++) {
        const slice *oldest = slice_at(prefetch, prefetch->retired);
        if (oldest->state != FETCHED || oldest->end > prefetch->reached) break;
    }
    return !prefetch->has_stopped && !prefetch->is_planning && prefetch->unplanned.rows &&
           prefetch->planned - prefetch->retired < MOST_SLICES;
}

/* A scan that may end early gets only as many slices ahead as it has finished. */
static bool wants_lead(pn_scan_prefetch *prefetch) {
    if (!can_plan(prefetch) ||
        (prefetch->may_end_early && prefetch->planned > prefetch->retired * 2))
        return false;
    uint64_t bytes = 0;
    for (uint64_t number = prefetch->retired; number < prefetch->planned; number++)
        bytes += slice_at(prefetch, number)->bytes;
    return pn_within(bytes, prefetch->slice_bytes, window_bytes(prefetch->run));
}

static bool keep_ahead(pn_job *job) {
    pn_scan_prefetch *prefetch = (pn_scan_prefetch *)job;
    pthread_mutex_lock(&prefetch->lock);
    while (wants_lead(prefetch)) plan_next(prefetch);
    pthread_mutex_unlock(&prefetch->lock);
    return false;
}

static bool run_slice(pn_job *job) {
    slice *part = (slice *)job;
    pn_scan_prefetch *prefetch = part->prefetch;
    pthread_mutex_lock(&prefetch->lock);
    if (part->state == PLANNED && !prefetch->has_stopped) fetch_slice(prefetch, part);
    pthread_mutex_unlock(&prefetch->lock);
    return false;
}

/* The first slice that holds some of these rows and is not prefetched, or NULL. */
static slice *first_unfetched(pn_scan_prefetch *prefetch, uint64_t start, uint64_t end) {
    for (uint64_t number = prefetch->retired; number < prefetch->planned; number++) {
        slice *part = slice_at(prefetch, number);
        if (part->state != FETCHED && part->start < end && part->end > start) return part;
    }
    return NULL;
}

void pn_scan_prefetch_await(pn_scan_prefetch *prefetch, uint64_t rest, uint64_t rows) {
    if (!prefetch) return;
    pthread_mutex_lock(&prefetch->lock);
    const uint64_t start = prefetch->total_rows - rest;
    prefetch->reached = pn_max(prefetch->reached, start);
    while (!prefetch->has_stopped) {
        bool is_unplanned = prefetch->unplanned.rows > rest - rows;
        slice *part = first_unfetched(prefetch, start, start + rows);
        if (is_unplanned && can_plan(prefetch)) {
            plan_next(prefetch);
            continue;
        }
        if (wants_lead(prefetch))
            pn_pool_submit(prefetch->run->context->waiting_pool, &prefetch->job);
        if (part && part->state == PLANNED) {
            fetch_slice(prefetch, part);
        } else if (part || (is_unplanned && prefetch->is_planning)) {
            pn_wait(&prefetch->changed, &prefetch->lock);
        } else {
            break;
        }
    }
    pthread_mutex_unlock(&prefetch->lock);
}

pennon_status pn_scan_prefetch_follow(pn_scan_prefetch *prefetch, pn_range range, pn_rows passed,
                                      pennon_error *error) {
    if (!prefetch) return PENNON_OK;
    prefetch->rows_passed += passed.count;
    prefetch->rows_seen += range.count;
    if (!prefetch->has_left_out || passed.count == 0) return PENNON_OK;
    return pn_prefetch_rows(prefetch->run, prefetch->snapshot, &(pn_piece){range.fragment, passed},
                            &(size_t){1}, prefetch->columns->children,
                            prefetch->columns->child_count, pn_run_prefetch_bytes(prefetch->run),
                            error);
}

pennon_status pn_scan_prefetch_start(pn_run *run, const pn_snapshot *snapshot, pn_span span,
                                     const pn_filter *filter, const pn_type *columns,
                                     bool may_end_early, pn_scan_prefetch **out,
                                     pennon_error *error) {
    *out = NULL;
    if (!run->range_cache || span.rows == 0) return PENNON_OK;
    pn_scan_prefetch *prefetch = *out = pn_malloc(sizeof *prefetch);
    if (!prefetch) return pn_out_of_memory(error);
    *prefetch = (pn_scan_prefetch){
        .job.run = keep_ahead,
        .run = run,
        .snapshot = snapshot,
        .filter = filter,
        .columns = columns,
        .may_end_early = may_end_early,
        .total_rows = span.rows,
        .fork_generation = pn_fork_generation(),
        .unplanned = span,
        .slice_bytes = may_end_early ? FIRST_SHORT_LEG : window_bytes(run) / 4,
    };
    for (size_t i = 0; i < MOST_SLICES; i++)
        prefetch->slices[i] = (slice){{.run = run_slice}, prefetch, .state = FETCHED};
    pthread_mutex_init(&prefetch->lock, NULL);
    pthread_cond_init(&prefetch->changed, NULL);
    return PENNON_OK;
}

void pn_scan_prefetch_close(pn_scan_prefetch *prefetch) {
    if (!prefetch || prefetch->fork_generation != pn_fork_generation()) return;
    pthread_mutex_lock(&prefetch->lock);
    prefetch->has_stopped = true;
    pthread_mutex_unlock(&prefetch->lock);
    pn_pool *pool = prefetch->run->context->waiting_pool;
    pn_pool_withdraw(pool, &prefetch->job);
    for (size_t i = 0; i < MOST_SLICES; i++) {
        pn_pool_withdraw(pool, &prefetch->slices[i].job);
        pn_buffer_release(&prefetch->slices[i].fields);
    }
    pthread_cond_destroy(&prefetch->changed);
    pthread_mutex_destroy(&prefetch->lock);
    pn_free(prefetch);
}
