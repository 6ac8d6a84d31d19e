/* The span is cut into legs, and a window of them is staged at once, each by a job of its own:
 *
 *   retired <= planned <= retired + MOST_LEGS
 *
 * Planning a leg reads the footers of the next fragments, which tell how many bytes their columns
 * take. A job keeps the window full, but a task never depends on it: one that finds its rows
 * unplanned or unstaged does that itself. A failure only ends the scouting, since the task that
 * needs those bytes will meet it again and report it in its turn. */
#include <pthread.h>

#include "base/parallel.h"
#include "exec/ahead.h"
#include "exec/batch.h"
#include "table/deletions.h"
#include "table/fragment.h"

enum {
    MOST_LEGS = 8,
    MOST_LEG_RANGES = 64,
    FIRST_SHORT_LEG = 256 << 10, /* bytes, for a scan that may end early */
    DENSE_BYTES = 64 << 10,      /* rows this near each other are best fetched with all between */
};

typedef enum leg_state { PLANNED, STAGING, STAGED } leg_state;

typedef struct leg {
    pn_job job;
    pn_scout *scout;
    leg_state state;
    uint64_t start, end; /* rows from the start of the span */
    uint64_t bytes;
    pn_buffer fields; /* pointers */
    size_t range_count;
    pn_range ranges[MOST_LEG_RANGES];
    double row_bytes[MOST_LEG_RANGES]; /* of the fields, as they are stored */
} leg;

struct pn_scout {
    pn_job job;
    pn_run *run;
    const pn_snapshot *snapshot;
    const pn_filter *filter;
    const pn_type *columns;
    bool may_end_early;
    uint64_t total_rows, fork_generation;
    atomic_uint_fast64_t rows_seen, rows_passed;
    atomic_bool has_left_out; /* some of `columns`, in some leg */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    pn_span unplanned;
    uint64_t retired, planned;
    uint64_t reached; /* rows, by the tasks */
    bool is_planning, has_stopped;
    size_t leg_bytes; /* the most for the next leg; the planner's */
    leg legs[MOST_LEGS];
};

static leg *leg_at(pn_scout *scout, uint64_t number) { return &scout->legs[number % MOST_LEGS]; }

static const pn_field *const *fields_of(const leg *part) {
    return (const pn_field *const *)part->fields.data;
}

static size_t field_count_of(const leg *part) { return part->fields.size / sizeof(pn_field *); }

/* The rest of the stage is for the tasks that lag behind. */
static size_t window_bytes(const pn_run *run) { return pn_run_stage_bytes(run) / 6 * 5; }

static pennon_status measure_range(leg *part, size_t index, pn_fragment_reader *reader,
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

/* Staging guesses where rows are, with margins that would dwarf the few rows that an index has
 * found. Those are rehearsed instead. */
static bool has_few_found(const leg *part, size_t index) {
    const pn_shortlist *shortlist = pn_run_shortlist(part->scout->run, part->scout->filter);
    const pn_range range = part->ranges[index];
    return shortlist && pn_shortlist_marks(shortlist, range.fragment)->bits &&
           range.count < range.fragment->rows / 2 &&
           (double)range.count * part->row_bytes[index] < DENSE_BYTES;
}

/* Makes a piece of each fragment's few rows, which follow each other in `picks`. */
static pennon_status list_found(const leg *part, pn_buffer *picks, pn_piece *pieces, size_t *count,
                                pennon_error *error) {
    const pn_shortlist *shortlist = pn_run_shortlist(part->scout->run, part->scout->filter);
    uint64_t last_end = 0;
    for (size_t i = 0; i < part->range_count; i++) {
        if (!has_few_found(part, i)) continue;
        const pn_range range = part->ranges[i];
        if (*count == 0 || pieces[*count - 1].fragment != range.fragment || range.first < last_end)
            pieces[(*count)++] = (pn_piece){.fragment = range.fragment};
        last_end = range.first + range.count;
        const uint8_t *found = pn_shortlist_marks(shortlist, range.fragment)->bits;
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

static pennon_status rehearse_found(const leg *part, pennon_error *error) {
    pn_piece pieces[MOST_LEG_RANGES];
    size_t count = 0;
    pn_buffer picks = {0}, fields = {0};
    pennon_status status = list_found(part, &picks, pieces, &count, error);
    for (size_t f = 0; status == PENNON_OK && count && f < field_count_of(part); f++)
        status = pn_buffer_append(&fields, fields_of(part)[f], sizeof(pn_field), error);
    if (status == PENNON_OK && fields.size)
        status = pn_rehearse(part->scout->run, part->scout->snapshot, pieces, &count,
                             (const pn_field *)fields.data, field_count_of(part),
                             window_bytes(part->scout->run) / 4, error);
    pn_buffer_release(&picks);
    pn_buffer_release(&fields);
    return status;
}

/* The first range's errand sees to the few rows of all. */
static pennon_status stage_range(leg *part, size_t index, pn_fragment_reader *reader,
                                 pennon_error *error) {
    if (!has_few_found(part, index))
        PN_TRY(pn_fragment_stage(reader, part->ranges[index], fields_of(part), field_count_of(part),
                                 error));
    return index == 0 ? rehearse_found(part, error) : PENNON_OK;
}

typedef struct errand {
    leg *part;
    pennon_status (*on_range)(leg *part, size_t index, pn_fragment_reader *reader,
                              pennon_error *error);
} errand;

/* The items after the ranges, if there are any, load their deletions. */
static pennon_status run_errand(void *user, size_t item, pennon_error *error) {
    const errand *job = user;
    pn_scout *scout = job->part->scout;
    const size_t index = item % job->part->range_count;
    pn_workspace work;
    pn_fragment_reader *reader = NULL;
    pn_deletions *deletions = NULL;
    pn_run_workspace(scout->run, &work);
    pennon_status status =
        item == index ? pn_fragment_reader_create(scout->snapshot, &work, &reader, error)
                      : pn_deletions_load(scout->snapshot, job->part->ranges[index].fragment,
                                          &work.traffic, &deletions, error);
    if (reader) status = job->on_range(job->part, index, reader, error);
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

static bool is_tested(const pn_scout *scout, const pn_field *field) {
    for (size_t i = 0; !field->type.child_count && scout->filter && i < scout->filter->column_count;
         i++) {
        if (scout->filter->columns[i].id == field->id)
            return !pn_run_shortlist(scout->run, scout->filter);
    }
    return false;
}

static pennon_status choose_fields(pn_scout *scout, leg *part, pennon_error *error) {
    const pn_shortlist *shortlist = pn_run_shortlist(scout->run, scout->filter);
    part->fields.size = 0;
    for (size_t i = 0; scout->filter && i < scout->filter->column_count; i++) {
        const pn_field *field = &scout->filter->columns[i];
        if (shortlist && pn_shortlist_spares(shortlist, i)) continue;
        PN_TRY(pn_buffer_append(&part->fields, &field, sizeof(pn_field *), error));
    }
    for (size_t i = 0; scout->columns && i < scout->columns->child_count; i++) {
        const pn_field *field = &scout->columns->children[i];
        if (is_tested(scout, field)) continue;
        if (is_dense(scout, pn_field_bytes(field, scout->snapshot, part->ranges[0].fragment))) {
            PN_TRY(pn_buffer_append(&part->fields, &field, sizeof(pn_field *), error));
        } else {
            scout->has_left_out = true;
        }
    }
    return PENNON_OK;
}

/* Keeps the ranges that fit. Only a first one is cut, since that splits a request for each column.
 */
static uint64_t fit_ranges(leg *part, size_t most_bytes) {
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

static pennon_status plan_leg(pn_scout *scout, pn_span *span, leg *part, pennon_error *error) {
    size_t most_ranges = pn_min(scout->leg_bytes / FIRST_SHORT_LEG, MOST_LEG_RANGES);
    part->range_count = 0;
    for (pn_span rest = *span; rest.rows && part->range_count < pn_max(most_ranges, 1);)
        part->ranges[part->range_count++] = pn_span_next(&rest, UINT64_MAX);
    PN_TRY(choose_fields(scout, part, error));
    PN_TRY(pn_parallel_for(scout->run->context->waiting_pool, part->range_count, run_errand,
                           &(errand){part, measure_range}, error));
    part->start = scout->total_rows - span->rows;
    part->end = part->start + pn_span_cut(span, fit_ranges(part, scout->leg_bytes)).rows;
    scout->leg_bytes = pn_min(scout->leg_bytes * 4, window_bytes(scout->run) / 4);
    return PENNON_OK;
}

/* Called with the lock, which it drops meanwhile. */
static void plan_next(pn_scout *scout) {
    pn_span span = scout->unplanned;
    leg *part = leg_at(scout, scout->planned);
    scout->is_planning = true;
    pthread_mutex_unlock(&scout->lock);
    pennon_error error;
    bool is_planned = plan_leg(scout, &span, part, &error) == PENNON_OK;
    pthread_mutex_lock(&scout->lock);
    scout->is_planning = false;
    scout->has_stopped |= !is_planned;
    if (is_planned) {
        part->state = PLANNED;
        scout->unplanned = span;
        scout->planned++;
        pn_pool_submit(scout->run->context->waiting_pool, &part->job);
    }
    pthread_cond_broadcast(&scout->changed);
}

/* Likewise. */
static void stage_leg(pn_scout *scout, leg *part) {
    part->state = STAGING;
    pthread_mutex_unlock(&scout->lock);
    pennon_error error;
    pennon_status status = pn_parallel_for(scout->run->context->waiting_pool, part->range_count * 2,
                                           run_errand, &(errand){part, stage_range}, &error);
    pthread_mutex_lock(&scout->lock);
    scout->has_stopped |= status != PENNON_OK;
    part->state = STAGED;
    pthread_cond_broadcast(&scout->changed);
}

static bool can_plan(pn_scout *scout) {
    for (; scout->retired < scout->planned; scout->retired++) {
        const leg *oldest = leg_at(scout, scout->retired);
        if (oldest->state != STAGED || oldest->end > scout->reached) break;
    }
    return !scout->has_stopped && !scout->is_planning && scout->unplanned.rows &&
           scout->planned - scout->retired < MOST_LEGS;
}

/* A scan that may end early gets only as many legs ahead as it has finished. */
static bool wants_lead(pn_scout *scout) {
    if (!can_plan(scout) || (scout->may_end_early && scout->planned > scout->retired * 2))
        return false;
    uint64_t bytes = 0;
    for (uint64_t number = scout->retired; number < scout->planned; number++)
        bytes += leg_at(scout, number)->bytes;
    return pn_within(bytes, scout->leg_bytes, window_bytes(scout->run));
}

static bool keep_ahead(pn_job *job) {
    pn_scout *scout = (pn_scout *)job;
    pthread_mutex_lock(&scout->lock);
    while (wants_lead(scout)) plan_next(scout);
    pthread_mutex_unlock(&scout->lock);
    return false;
}

static bool run_leg(pn_job *job) {
    leg *part = (leg *)job;
    pn_scout *scout = part->scout;
    pthread_mutex_lock(&scout->lock);
    if (part->state == PLANNED && !scout->has_stopped) stage_leg(scout, part);
    pthread_mutex_unlock(&scout->lock);
    return false;
}

/* The first leg that holds some of these rows and is not staged, or NULL. */
static leg *first_unstaged(pn_scout *scout, uint64_t start, uint64_t end) {
    for (uint64_t number = scout->retired; number < scout->planned; number++) {
        leg *part = leg_at(scout, number);
        if (part->state != STAGED && part->start < end && part->end > start) return part;
    }
    return NULL;
}

void pn_scout_await(pn_scout *scout, uint64_t rest, uint64_t rows) {
    if (!scout) return;
    pthread_mutex_lock(&scout->lock);
    const uint64_t start = scout->total_rows - rest;
    scout->reached = pn_max(scout->reached, start);
    while (!scout->has_stopped) {
        bool is_unplanned = scout->unplanned.rows > rest - rows;
        leg *part = first_unstaged(scout, start, start + rows);
        if (is_unplanned && can_plan(scout)) {
            plan_next(scout);
            continue;
        }
        if (wants_lead(scout)) pn_pool_submit(scout->run->context->waiting_pool, &scout->job);
        if (part && part->state == PLANNED) {
            stage_leg(scout, part);
        } else if (part || (is_unplanned && scout->is_planning)) {
            pn_wait(&scout->changed, &scout->lock);
        } else {
            break;
        }
    }
    pthread_mutex_unlock(&scout->lock);
}

pennon_status pn_scout_follow(pn_scout *scout, pn_range range, pn_rows passed,
                              pennon_error *error) {
    if (!scout) return PENNON_OK;
    scout->rows_passed += passed.count;
    scout->rows_seen += range.count;
    if (!scout->has_left_out || passed.count == 0) return PENNON_OK;
    return pn_rehearse(scout->run, scout->snapshot, &(pn_piece){range.fragment, passed},
                       &(size_t){1}, scout->columns->children, scout->columns->child_count,
                       pn_run_stage_bytes(scout->run), error);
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
        .unplanned = span,
        .leg_bytes = may_end_early ? FIRST_SHORT_LEG : window_bytes(run) / 4,
    };
    for (size_t i = 0; i < MOST_LEGS; i++)
        scout->legs[i] = (leg){{.run = run_leg}, scout, .state = STAGED};
    pthread_mutex_init(&scout->lock, NULL);
    pthread_cond_init(&scout->changed, NULL);
    return PENNON_OK;
}

void pn_scout_close(pn_scout *scout) {
    if (!scout || scout->fork_generation != pn_fork_generation()) return;
    pthread_mutex_lock(&scout->lock);
    scout->has_stopped = true;
    pthread_mutex_unlock(&scout->lock);
    pn_pool *pool = scout->run->context->waiting_pool;
    pn_pool_withdraw(pool, &scout->job);
    for (size_t i = 0; i < MOST_LEGS; i++) {
        pn_pool_withdraw(pool, &scout->legs[i].job);
        pn_buffer_release(&scout->legs[i].fields);
    }
    pthread_cond_destroy(&scout->changed);
    pthread_mutex_destroy(&scout->lock);
    pn_free(scout);
}
