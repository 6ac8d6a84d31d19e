/* A task that finds its rows unstaged stages the next wave itself. Meanwhile a job on the waiting
 * pool keeps one wave ahead of the tasks, so that fetching overlaps decoding. */
#include <pthread.h>

#include "base/parallel.h"
#include "exec/ahead.h"
#include "exec/batch.h"
#include "table/deletions.h"
#include "table/fragment.h"

enum {
    MOST_WAVE_RANGES = 256,
    WAVES_IN_STAGE = 3,           /* one behind the slowest task, one in use and one coming */
    FIRST_SHORT_WAVE = 256 << 10, /* bytes, for a scan that may end early */
    DENSE_BYTES = 64 << 10,       /* rows this near each other are best fetched with all between */
};

struct pn_scout {
    pn_job job;
    pn_run *run;
    const pn_snapshot *snapshot;
    const pn_filter *filter;
    const pn_type *columns;
    bool may_end_early;
    uint64_t total_rows, fork_generation;
    atomic_uint_fast64_t rows_seen, rows_passed;
    atomic_bool has_left_out; /* some of `columns`, in some wave */

    pthread_mutex_t lock;
    pthread_cond_t wave_done;
    pn_span unstaged;
    uint64_t staged;     /* rows from the start of the span */
    uint64_t wave_start; /* of the latest wave */
    uint64_t reached;    /* by the tasks */
    bool is_staging, has_stopped;

    /* The wave, which belongs to whoever is staging it. */
    size_t wave_bytes;
    pn_buffer fields; /* pointers */
    pn_range ranges[MOST_WAVE_RANGES];
};

static pennon_status stage_range(void *user, size_t item, pennon_error *error) {
    pn_scout *scout = user;
    const pn_range range = scout->ranges[item / 2];
    pn_workspace work;
    pn_fragment_reader *reader = NULL;
    pn_deletions *deletions = NULL;
    pn_run_workspace(scout->run, &work);
    pennon_status status =
        item % 2
            ? pn_deletions_load(scout->snapshot, range.fragment, &work.traffic, &deletions, error)
            : pn_fragment_reader_create(scout->snapshot, &work, &reader, error);
    if (reader)
        status = pn_fragment_stage(reader, range, (const pn_field *const *)scout->fields.data,
                                   scout->fields.size / sizeof(pn_field *), error);
    pn_cached_release((pn_cached *)deletions);
    pn_fragment_reader_close(reader);
    pn_run_collect(scout->run, &work);
    pn_workspace_release(&work);
    return status;
}

/* Before any row has been judged, one in a hundred is taken to pass. */
static bool is_dense(const pn_scout *scout, size_t field_bytes) {
    if (!scout->filter) return true;
    uint64_t seen = scout->rows_seen, passed = scout->rows_passed;
    if (seen == 0 && scout->may_end_early) return false;
    return (seen ? seen / pn_max(passed, 1) : 100) < DENSE_BYTES / field_bytes && (!seen || passed);
}

/* Chooses the wave's fields, and tells the bytes of a row of them. */
static pennon_status choose_fields(pn_scout *scout, const pn_fragment *fragment, size_t *row_bytes,
                                   pennon_error *error) {
    size_t tested = scout->filter ? scout->filter->column_count : 0;
    size_t count = tested + (scout->columns ? scout->columns->child_count : 0);
    scout->fields.size = *row_bytes = 0;
    const pn_shortlist *shortlist = pn_run_shortlist(scout->run, scout->filter);
    for (size_t i = 0; i < count; i++) {
        if (i < tested && shortlist && pn_shortlist_spares(shortlist, i)) continue;
        const pn_field *field =
            i < tested ? &scout->filter->columns[i] : &scout->columns->children[i - tested];
        size_t bytes = pn_field_bytes(field, scout->snapshot, fragment);
        if (i >= tested && !is_dense(scout, bytes)) {
            scout->has_left_out = true;
            continue;
        }
        PN_TRY(pn_buffer_append(&scout->fields, &field, sizeof(pn_field *), error));
        *row_bytes += bytes;
    }
    /* No fields take more than the files do. */
    size_t stored = 0;
    for (size_t i = 0; i < fragment->file_count; i++)
        stored += pn_div_up(pn_min(fragment->files[i].size, INT64_MAX), pn_max(fragment->rows, 1));
    *row_bytes = pn_max(stored ? pn_min(*row_bytes, stored) : *row_bytes, 1);
    return PENNON_OK;
}

static pennon_status stage_wave(pn_scout *scout, pn_span *span, pennon_error *error) {
    size_t row_bytes, count = 0;
    pn_span start = *span;
    PN_TRY(choose_fields(scout, pn_span_next(&start, 1).fragment, &row_bytes, error));
    for (uint64_t left = pn_div_up(scout->wave_bytes, row_bytes);
         left && span->rows && count < MOST_WAVE_RANGES; left -= scout->ranges[count++].count)
        scout->ranges[count] = pn_span_next(span, left);
    scout->wave_bytes =
        pn_min(scout->wave_bytes * 4, pn_run_stage_bytes(scout->run) / WAVES_IN_STAGE);
    return pn_parallel_for(scout->run->context->waiting_pool, count * 2, stage_range, scout, error);
}

/* Called with the lock, which it drops meanwhile. A failure only ends the scouting: the task that
 * needs those bytes will meet it again, and report it in its turn. */
static void advance(pn_scout *scout) {
    pn_span span = scout->unstaged;
    scout->is_staging = true;
    pthread_mutex_unlock(&scout->lock);
    pennon_error error;
    bool has_failed = stage_wave(scout, &span, &error) != PENNON_OK;
    pthread_mutex_lock(&scout->lock);
    scout->is_staging = false;
    scout->has_stopped |= has_failed || span.rows == 0;
    scout->unstaged = span;
    scout->wave_start = scout->staged;
    scout->staged = scout->total_rows - span.rows;
    pthread_cond_broadcast(&scout->wave_done);
}

/* A scan that may end early gets no lead until it has outlasted its first wave. */
static bool wants_lead(const pn_scout *scout) {
    return !scout->has_stopped && !scout->is_staging && scout->reached >= scout->wave_start &&
           (!scout->may_end_early || scout->wave_start > 0);
}

static bool keep_ahead(pn_job *job) {
    pn_scout *scout = (pn_scout *)job;
    pthread_mutex_lock(&scout->lock);
    if (wants_lead(scout)) advance(scout);
    pthread_mutex_unlock(&scout->lock);
    return false;
}

void pn_scout_await(pn_scout *scout, uint64_t rest, uint64_t rows) {
    if (!scout) return;
    pthread_mutex_lock(&scout->lock);
    uint64_t start = scout->total_rows - rest;
    scout->reached = pn_max(scout->reached, start);
    while (scout->staged < start + rows && !scout->has_stopped) {
        if (scout->is_staging) {
            pthread_cond_wait(&scout->wave_done, &scout->lock);
        } else {
            advance(scout);
        }
    }
    if (wants_lead(scout)) pn_pool_submit(scout->run->context->waiting_pool, &scout->job);
    pthread_mutex_unlock(&scout->lock);
}

pennon_status pn_scout_follow(pn_scout *scout, pn_range range, pn_rows passed,
                              pennon_error *error) {
    if (!scout) return PENNON_OK;
    scout->rows_passed += passed.count;
    scout->rows_seen += range.count;
    if (!scout->has_left_out || passed.count == 0) return PENNON_OK;
    return pn_rehearse(scout->run, scout->snapshot, &(pn_piece){range.fragment, passed},
                       &(size_t){1}, scout->columns->children, scout->columns->child_count, error);
}

pennon_status pn_scout_start(pn_run *run, const pn_snapshot *snapshot, pn_span span,
                             const pn_filter *filter, const pn_type *columns, bool may_end_early,
                             pn_scout **out, pennon_error *error) {
    *out = NULL;
    if (!run->stage || span.rows == 0) return PENNON_OK;
    pn_scout *scout = *out = pn_malloc(sizeof *scout);
    if (!scout) return pn_out_of_memory(error);
    *scout = (pn_scout){
        .job.run = keep_ahead,
        .run = run,
        .snapshot = snapshot,
        .filter = filter,
        .columns = columns,
        .may_end_early = may_end_early,
        .total_rows = span.rows,
        .fork_generation = pn_fork_generation(),
        .unstaged = span,
        .wave_bytes = may_end_early ? FIRST_SHORT_WAVE : pn_run_stage_bytes(run) / WAVES_IN_STAGE,
    };
    pthread_mutex_init(&scout->lock, NULL);
    pthread_cond_init(&scout->wave_done, NULL);
    return PENNON_OK;
}

void pn_scout_close(pn_scout *scout) {
    if (!scout || scout->fork_generation != pn_fork_generation()) return;
    pn_pool_withdraw(scout->run->context->waiting_pool, &scout->job);
    pthread_cond_destroy(&scout->wave_done);
    pthread_mutex_destroy(&scout->lock);
    pn_buffer_release(&scout->fields);
    pn_free(scout);
}
