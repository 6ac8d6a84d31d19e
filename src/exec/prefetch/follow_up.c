#include "exec/prefetch/follow_up.h"

#include "runtime/parallel.h"

enum { FEWEST_DENSE_ROWS = 16, USUAL_PAGE_BYTES = 8 << 20 };

typedef struct pn_follow_up {
    pn_range_lease lease;
    uint64_t rest; /* after its last row */
    struct pn_follow_up *next;
} pn_follow_up;

uint64_t pn_rows_beyond(const pn_run *run, uint64_t more, double row_bytes, size_t columns) {
    const uint64_t pages =
        pn_min((uint64_t)(row_bytes * (double)more), (uint64_t)columns * USUAL_PAGE_BYTES);
    return more && pn_range_cache_can_hold(run->range_cache, 2 * pages) ? more : 0;
}

typedef struct follower {
    const pn_follow_ups *all;
    pn_range hull; /* of the rows that passed */
    size_t count;
    uint64_t start;      /* of the rows to fetch */
    uint64_t more;       /* rows that the scan reads after those, and in their fragment */
    pn_buffer scattered; /* the fields in which they lie far apart */
} follower;

/* Rows that lie close together are likely to be followed by more. */
static pennon_status fetch_dense(void *user, pn_fragment_reader *reader, pn_workspace *work,
                                 pennon_error *error) {
    (void)work;
    follower *self = user;
    const pn_type *columns = self->all->columns;
    const pn_fragment *fragment = self->hull.fragment;
    uint64_t more = UINT64_MAX;
    for (const pn_field *field = columns->children;
         field < columns->children + columns->child_count; field++) {
        uint64_t bytes = 0;
        PN_TRY(pn_fragment_measure(reader, fragment, field, &bytes, error));
        const double row_bytes = (double)bytes / (double)fragment->rows;
        if (bytes == 0 ||
            row_bytes * (double)self->hull.count * 2 > PN_DENSE_BYTES * (double)self->count) {
            PN_TRY(pn_buffer_append(&self->scattered, field, sizeof *field, error));
            continue;
        }
        if (more == UINT64_MAX)
            more = pn_rows_beyond(self->all->run, self->more,
                                  row_bytes * (double)columns->child_count, columns->child_count);
        PN_TRY(pn_fragment_want(
            reader,
            (pn_range){fragment, self->start, self->hull.first + self->hull.count - self->start},
            more, field, error));
    }
    return pn_fragment_fetch_misses(reader, error);
}

typedef struct follow_job {
    const pn_follow_ups *all;
    const pn_passed *passed;
    pn_range_lease *lease;
} follow_job;

static follower follower_of(const pn_follow_ups *all, pn_passed passed) {
    const pn_range range = passed.range;
    const uint64_t first = pn_rows_at(passed.rows, 0), end = pn_rows_end(passed.rows),
                   near = (end - first) / 4;
    follower self = {all, {range.fragment, first, end - first}, passed.rows.count, .start = first};
    pn_span rest = passed.rest;
    const bool goes_on = !all->may_end_early && range.first + range.count - end <= near;
    if (goes_on) self.more = range.first + pn_span_next(&rest, UINT64_MAX).count - end;
    /* Tasks come in any order, and would each fetch a sliver unless all started where the scan is.
     */
    const uint64_t behind = pn_min(all->rest - passed.rest.rows, passed.rest.skip);
    if (goes_on || first - range.first <= near)
        self.start = range.first - pn_min(behind, range.first);
    return self;
}

static pennon_status follow_range(void *user, size_t item, pennon_error *error) {
    const follow_job *job = user;
    const pn_follow_ups *all = job->all;
    const pn_piece piece = {job->passed[item].range.fragment, job->passed[item].rows};
    const pn_type *columns = all->columns;
    if (piece.rows.count == 0) return PENNON_OK;
    if (piece.rows.count < FEWEST_DENSE_ROWS)
        return pn_prefetch_rows(all->run, all->snapshot, &piece, 1, columns->children,
                                columns->child_count, job->lease, error);
    follower self = follower_of(all, job->passed[item]);
    pennon_status status =
        pn_with_leasing_reader(all->run, all->snapshot, job->lease, fetch_dense, &self, error);
    if (status == PENNON_OK)
        status = pn_prefetch_rows(all->run, all->snapshot, &piece, 1,
                                  (const pn_field *)self.scattered.data,
                                  self.scattered.size / sizeof(pn_field), job->lease, error);
    pn_buffer_release(&self.scattered);
    return status;
}

pennon_status pn_follow_ups_fetch(pn_follow_ups *all, const pn_passed *passed, size_t count,
                                  pennon_error *error) {
    pn_follow_up *added = pn_calloc(1, sizeof *added);
    if (!added) return pn_out_of_memory(error);
    added->rest = passed[count - 1].rest.rows - passed[count - 1].range.count;
    pennon_status status = pn_parallel_for(all->run->context->waiting_pool, count, follow_range,
                                           &(follow_job){all, passed, &added->lease}, error);
    pthread_mutex_lock(&all->lock);
    pn_follow_up **link = &all->first;
    while (*link && (*link)->rest >= added->rest) link = &(*link)->next;
    added->next = *link;
    *link = added;
    pthread_mutex_unlock(&all->lock);
    return status;
}

static void drop_first(pn_follow_ups *all) {
    pn_follow_up *first = all->first;
    all->first = first->next;
    pn_range_lease_end(all->run->range_cache, &first->lease);
    pn_free(first);
}

/* The last one that was passed stays, since the next rows may lie in its pages. */
void pn_follow_ups_pass(pn_follow_ups *all, uint64_t rest) {
    pthread_mutex_lock(&all->lock);
    all->rest = rest;
    while (all->first && all->first->next && all->first->next->rest >= rest) drop_first(all);
    pthread_mutex_unlock(&all->lock);
}

void pn_follow_ups_release(pn_follow_ups *all) {
    while (all->first) drop_first(all);
    pthread_mutex_destroy(&all->lock);
}
