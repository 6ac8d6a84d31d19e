/* The span is cut into slices, and a window of them is prefetched at once, each by a job of its
 * own:
 *
 *   retired <= planned <= retired + MOST_SLICES
 *
 * Planning a slice reads the footers of the next fragments, which tell how many bytes their columns
 * take. A slice fetches its pages to their ends, so that each is one request however many slices it
 * serves, and leases them until the scan has passed it.
 *
 * A job keeps the window full, but a task never depends on it: one that finds its rows unplanned or
 * unfetched does that itself. A failure only ends the prefetching, since the task that needs those
 * bytes will meet it again and report it in its turn. */
#include <pthread.h>

#include "exec/batch.h"
#include "exec/prefetch/follow_up.h"
#include "runtime/parallel.h"
#include "table/deletions.h"

enum {
    MOST_SLICES = 16,
    MOST_SLICE_RANGES = 256,
    MOST_PLANNED_PAGES = 32 << 10, /* in the window, whose metadata is held meanwhile */
    SMALLEST_SLICE = 256 << 10,    /* bytes; the first of a scan that may end early */
    SHORTEST_CUT = 16 << 10,       /* bytes for each column; a guess's margins are wider */
    MOST_GUESSED_COLUMNS = 32,     /* that are fetched before any row has been judged */
    RECENT_ROWS = 1 << 20,
};

typedef enum slice_state { PLANNED, FETCHING, FETCHED } slice_state;

typedef struct slice {
    pn_job job;
    pn_scan_prefetch *prefetch;
    slice_state state;
    uint64_t start, end; /* rows from the start of the span */
    uint64_t bytes;
    uint64_t more; /* rows that the scan reads after the last range, and in its fragment */
    pn_range_lease lease;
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
    size_t most_ranges, most_window_ranges; /* to plan at once, and to be ahead by */
    uint64_t total_rows, fork_generation;
    atomic_uint_fast64_t rows_seen, rows_passed; /* lately */
    atomic_bool has_left_out;                    /* some of `columns`, in some slice */
    pn_follow_ups follow_ups;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    pn_span unplanned;
    uint64_t retired, planned;
    uint64_t passed; /* rows, by the scan */
    bool has_started, is_planning, has_stopped;
    size_t slice_bytes; /* the most for the next slice; the planner's */
    slice slices[];     /* MOST_SLICES */
};

static slice *slice_at(pn_scan_prefetch *prefetch, uint64_t number) {
    return &prefetch->slices[number % MOST_SLICES];
}

static const pn_field *const *fields_of(const slice *part) {
    return (const pn_field *const *)part->fields.data;
}

static size_t field_count_of(const slice *part) { return part->fields.size / sizeof(pn_field *); }

/* The scans of a context share its memory. The rest of it is for the ends of pages. */
static size_t window_bytes(const pn_run *run) {
    const size_t scans = pn_max(run->context->prefetching_scans, 1);
    return pn_max(pn_range_cache_memory(run->range_cache) / 3 * 2 / scans, 4 * SMALLEST_SLICE);
}

static pennon_status measure_range(slice *part, size_t index, pn_fragment_reader *reader,
                                   pennon_error *error) {
    const pn_fragment *fragment = part->ranges[index].fragment;
    part->row_bytes[index] = 0;
    PN_TRY(pn_fragment_open(reader, fragment, fields_of(part), field_count_of(part), error));
    for (size_t f = 0; f < field_count_of(part); f++) {
        uint64_t bytes = 0;
        PN_TRY(pn_fragment_measure(reader, fragment, fields_of(part)[f], &bytes, error));
        part->row_bytes[index] += (double)bytes / (double)fragment->rows;
    }
    return PENNON_OK;
}

/* Prefetching guesses where rows are, with margins that would dwarf the few rows that an index has
 * found. Those are read on trial instead. */
static bool has_few_found(const slice *part, size_t index) {
    const pn_index_matches *matches =
        pn_run_index_matches(part->prefetch->run, part->prefetch->filter);
    const pn_range range = part->ranges[index];
    return matches && pn_index_matches_rows(matches, range.fragment)->bits &&
           range.count < range.fragment->rows / 2 &&
           (double)range.count * part->row_bytes[index] < PN_DENSE_BYTES;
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

static pennon_status fetch_found(slice *part, pennon_error *error) {
    pn_piece pieces[MOST_SLICE_RANGES];
    size_t count = 0;
    pn_buffer picks = {0}, fields = {0};
    pennon_status status = list_found(part, &picks, pieces, &count, error);
    for (size_t f = 0; status == PENNON_OK && count && f < field_count_of(part); f++)
        status = pn_buffer_append(&fields, fields_of(part)[f], sizeof(pn_field), error);
    if (status == PENNON_OK && fields.size)
        status = pn_prefetch_rows(part->prefetch->run, part->prefetch->snapshot, pieces, count,
                                  (const pn_field *)fields.data, field_count_of(part), &part->lease,
                                  error);
    pn_buffer_release(&picks);
    pn_buffer_release(&fields);
    return status;
}

/* The first range's job sees to the few rows of all. */
static pennon_status fetch_range(slice *part, size_t index, pn_fragment_reader *reader,
                                 pennon_error *error) {
    const uint64_t more = index + 1 == part->range_count ? part->more : 0;
    for (size_t f = 0; !has_few_found(part, index) && f < field_count_of(part); f++)
        PN_TRY(pn_fragment_want(reader, part->ranges[index], more, fields_of(part)[f], error));
    PN_TRY(pn_fragment_fetch_misses(reader, error));
    return index == 0 ? fetch_found(part, error) : PENNON_OK;
}

typedef struct range_job {
    slice *part;
    pennon_status (*on_range)(slice *part, size_t index, pn_fragment_reader *reader,
                              pennon_error *error);
    size_t item;
} range_job;

/* The items after the ranges, if there are any, load their deletions. */
static pennon_status run_item(void *user, pn_fragment_reader *reader, pn_workspace *work,
                              pennon_error *error) {
    const range_job *job = user;
    slice *part = job->part;
    if (job->item < part->range_count) return job->on_range(part, job->item, reader, error);
    pn_deletions *deletions;
    PN_TRY(pn_deletions_load(part->prefetch->snapshot,
                             part->ranges[job->item - part->range_count].fragment, &work->traffic,
                             &deletions, error));
    pn_deletions_release(deletions);
    return PENNON_OK;
}

static pennon_status run_range_job(void *user, size_t item, pennon_error *error) {
    range_job job = *(const range_job *)user;
    const pn_scan_prefetch *prefetch = job.part->prefetch;
    job.item = item;
    return pn_with_leasing_reader(prefetch->run, prefetch->snapshot, &job.part->lease, run_item,
                                  &job, error);
}

/* Before any row has been judged, one in a hundred is taken to pass, unless being wrong is dear. */
static bool is_dense(const pn_scan_prefetch *prefetch, size_t field_bytes) {
    if (!prefetch->filter) return true;
    uint64_t seen = prefetch->rows_seen, passed = prefetch->rows_passed;
    if (seen == 0 &&
        (prefetch->may_end_early || prefetch->columns->child_count > MOST_GUESSED_COLUMNS))
        return false;
    return (seen ? seen / pn_max(passed, 1) : 100) < PN_DENSE_BYTES / field_bytes &&
           (!seen || passed);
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
    const size_t open_bytes = pn_open_bytes(prefetch->snapshot, part->ranges[0].fragment);
    for (size_t i = 0; prefetch->columns && i < prefetch->columns->child_count; i++) {
        const pn_field *field = &prefetch->columns->children[i];
        if (is_tested(prefetch, field)) continue;
        if (is_dense(prefetch, pn_field_bytes(field, open_bytes))) {
            PN_TRY(pn_buffer_append(&part->fields, &field, sizeof(pn_field *), error));
        } else {
            prefetch->has_left_out = true;
        }
    }
    return PENNON_OK;
}

/* Keeps the ranges that fit. Only a first one is cut, since that splits a request for each column,
 * and not so short that listing a column's bytes would cost more than reading them. */
static uint64_t fit_ranges(slice *part, size_t most_bytes) {
    const size_t cut_bytes = pn_max(most_bytes, field_count_of(part) * SHORTEST_CUT);
    uint64_t rows = 0;
    double bytes = 0;
    for (size_t i = 0; i < part->range_count; i++) {
        pn_range *range = &part->ranges[i];
        if (bytes + part->row_bytes[i] * (double)range->count > (double)most_bytes) {
            part->range_count = pn_max(i, 1);
            if (i > 0) break;
            range->count =
                pn_min(pn_max((uint64_t)((double)cut_bytes / part->row_bytes[i]), 1), range->count);
        }
        bytes += part->row_bytes[i] * (double)range->count;
        rows += range->count;
    }
    part->bytes = (uint64_t)bytes;
    return rows;
}

/* The ranges whose footers are read in one go: a few, to be ready for later slices too, or else as
 * many as would fit even if their files were read whole. */
static void list_ranges(const pn_scan_prefetch *prefetch, pn_span rest, slice *part) {
    const size_t few = pn_max(prefetch->slice_bytes / SMALLEST_SLICE, 1);
    uint64_t bytes = 0;
    for (part->range_count = 0; rest.rows && part->range_count < prefetch->most_ranges;) {
        const pn_range next = pn_span_next(&rest, UINT64_MAX);
        for (size_t i = 0; i < next.fragment->file_count; i++) {
            const uint64_t size = next.fragment->files[i].size; /* 0 if the manifest lacks it */
            bytes += size ? pn_min(size, prefetch->slice_bytes) : SMALLEST_SLICE;
        }
        if (part->range_count >= few && (prefetch->may_end_early || bytes > prefetch->slice_bytes))
            break;
        part->ranges[part->range_count++] = next;
    }
}

static pennon_status plan_slice(pn_scan_prefetch *prefetch, pn_span *span, slice *part,
                                pennon_error *error) {
    list_ranges(prefetch, *span, part);
    PN_TRY(choose_fields(prefetch, part, error));
    PN_TRY(pn_parallel_for(prefetch->run->context->waiting_pool, part->range_count, run_range_job,
                           &(range_job){part, .on_range = measure_range}, error));
    part->start = prefetch->total_rows - span->rows;
    part->end = part->start + pn_span_cut(span, fit_ranges(part, prefetch->slice_bytes)).rows;
    const size_t full_size = window_bytes(prefetch->run) / 4;
    const bool is_cut = span->rows && span->skip &&
                        (!prefetch->may_end_early || prefetch->slice_bytes >= full_size);
    part->more = pn_rows_beyond(prefetch->run,
                                is_cut ? pn_min(span->range->count - span->skip, span->rows) : 0,
                                part->row_bytes[part->range_count - 1], field_count_of(part));
    prefetch->slice_bytes = pn_min(prefetch->slice_bytes * 4, full_size);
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
        pn_parallel_for(prefetch->run->context->waiting_pool, part->range_count * 2, run_range_job,
                        &(range_job){part, .on_range = fetch_range}, &error);
    pthread_mutex_lock(&prefetch->lock);
    prefetch->has_stopped |= status != PENNON_OK;
    part->state = FETCHED;
    pthread_cond_broadcast(&prefetch->changed);
}

/* A slice hands the pages that it shares with the next on to that one. */
static void retire_passed(pn_scan_prefetch *prefetch) {
    for (; prefetch->retired + 1 < prefetch->planned; prefetch->retired++) {
        slice *oldest = slice_at(prefetch, prefetch->retired);
        if (oldest->state != FETCHED || oldest->end > prefetch->passed ||
            slice_at(prefetch, prefetch->retired + 1)->state != FETCHED)
            break;
        pn_range_lease_end(prefetch->run->range_cache, &oldest->lease);
    }
}

static bool can_plan(pn_scan_prefetch *prefetch) {
    retire_passed(prefetch);
    return prefetch->has_started && !prefetch->has_stopped && !prefetch->is_planning &&
           prefetch->unplanned.rows && prefetch->planned - prefetch->retired < MOST_SLICES;
}

/* A scan that may end early gets only as many slices ahead as it has finished. */
static bool wants_lead(pn_scan_prefetch *prefetch) {
    if (!can_plan(prefetch)) return false;
    uint64_t bytes = 0, ranges = 0, finished = prefetch->retired;
    for (uint64_t number = prefetch->retired; number < prefetch->planned; number++) {
        const slice *part = slice_at(prefetch, number);
        finished += part->end <= prefetch->passed;
        bytes += part->end <= prefetch->passed ? 0 : part->bytes;
        ranges += part->end <= prefetch->passed ? 0 : part->range_count;
    }
    if (ranges >= prefetch->most_window_ranges) return false;
    if (prefetch->may_end_early && prefetch->planned > finished * 2) return false;
    /* Amid large pages most slices find their bytes fetched, so the next pages need a longer lead.
     */
    const bool is_amid_pages = prefetch->planned && slice_at(prefetch, prefetch->planned - 1)->more;
    return pn_within(bytes, prefetch->slice_bytes,
                     window_bytes(prefetch->run) * (is_amid_pages ? 2 : 1));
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
    if (!prefetch->has_started) pn_span_cut(&prefetch->unplanned, prefetch->passed);
    prefetch->has_started = true;
    const uint64_t start = prefetch->total_rows - rest;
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

void pn_scan_prefetch_pass(pn_scan_prefetch *prefetch, uint64_t rest) {
    if (!prefetch) return;
    pn_follow_ups_pass(&prefetch->follow_ups, rest);
    pthread_mutex_lock(&prefetch->lock);
    prefetch->passed = prefetch->total_rows - rest;
    if (wants_lead(prefetch)) pn_pool_submit(prefetch->run->context->waiting_pool, &prefetch->job);
    pthread_mutex_unlock(&prefetch->lock);
}

static void note_density(pn_scan_prefetch *prefetch, uint64_t seen, uint64_t passed) {
    if (prefetch->rows_seen > RECENT_ROWS) {
        prefetch->rows_passed = prefetch->rows_passed / 2;
        prefetch->rows_seen = prefetch->rows_seen / 2;
    }
    prefetch->rows_passed += passed;
    prefetch->rows_seen += seen;
}

pennon_status pn_scan_prefetch_follow(pn_scan_prefetch *prefetch, const pn_passed *passed,
                                      size_t count, bool may_fetch, pennon_error *error) {
    if (!prefetch) return PENNON_OK;
    size_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        note_density(prefetch, passed[i].range.count, passed[i].rows.count);
        rows += passed[i].rows.count;
    }
    if (!prefetch->has_left_out || !may_fetch || rows == 0) return PENNON_OK;
    return pn_follow_ups_fetch(&prefetch->follow_ups, passed, count, error);
}

/* The metadata of a column that is not read stays as it is stored, at a fraction of the size. */
static size_t window_ranges(const pn_snapshot *snapshot, const pn_type *columns) {
    enum { UNREAD_PER_PAGE = 8 };
    const size_t pages =
        snapshot->field_count / UNREAD_PER_PAGE + (columns ? pn_leaf_count(columns) : 1);
    return pn_div_up(MOST_PLANNED_PAGES, pages);
}

pennon_status pn_scan_prefetch_start(pn_run *run, const pn_snapshot *snapshot, pn_span span,
                                     const pn_filter *filter, const pn_type *columns,
                                     bool may_end_early, pn_scan_prefetch **out,
                                     pennon_error *error) {
    *out = NULL;
    if (!run->range_cache || span.rows == 0) return PENNON_OK;
    pn_scan_prefetch *prefetch = *out = pn_malloc(sizeof *prefetch + MOST_SLICES * sizeof(slice));
    if (!prefetch) return pn_out_of_memory(error);
    run->context->prefetching_scans++;
    *prefetch = (pn_scan_prefetch){
        .job.run = keep_ahead,
        .run = run,
        .snapshot = snapshot,
        .filter = filter,
        .columns = columns,
        .may_end_early = may_end_early,
        .most_ranges = pn_min(pn_div_up(window_ranges(snapshot, columns), 2), MOST_SLICE_RANGES),
        .most_window_ranges = window_ranges(snapshot, columns),
        .total_rows = span.rows,
        .fork_generation = pn_fork_generation(),
        .follow_ups = {run, snapshot, columns, may_end_early, .rest = span.rows},
        .unplanned = span,
        .slice_bytes = may_end_early ? SMALLEST_SLICE : window_bytes(run) / 4,
    };
    for (size_t i = 0; i < MOST_SLICES; i++)
        prefetch->slices[i] = (slice){{.run = run_slice}, prefetch, .state = FETCHED};
    pthread_mutex_init(&prefetch->follow_ups.lock, NULL);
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
        pn_range_lease_end(prefetch->run->range_cache, &prefetch->slices[i].lease);
        pn_buffer_release(&prefetch->slices[i].fields);
    }
    pn_follow_ups_release(&prefetch->follow_ups);
    prefetch->run->context->prefetching_scans--;
    pthread_cond_destroy(&prefetch->changed);
    pthread_mutex_destroy(&prefetch->lock);
    pn_free(prefetch);
}
