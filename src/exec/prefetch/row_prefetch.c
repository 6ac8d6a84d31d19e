/* Which bytes some rows take is known only by reading them, page's metadata first. So they are read
 * on trial: a read that meets a miss stops, the misses of all the reads are fetched together, and
 * those reads are tried again. It takes a few rounds for any layout and any number of columns, and
 * ranges that lie close share a request whichever columns they are of. */
#include "exec/batch.h"
#include "exec/prefetch/prefetch.h"
#include "runtime/parallel.h"
#include "table/row_ids.h"
#include "table/selector.h"

/* A read stops at its first miss, so each is of one page of one leaf. */
typedef struct trial {
    const pn_field *leaf;
    pn_rows rows;
} trial;

typedef struct row_prefetch {
    pn_run *run;
    const pn_snapshot *snapshot;
    const pn_piece *pieces;
    pn_range_lease *lease;
    pn_arena arena;
    pn_buffer leaves; /* pointers to top-level fields, each pruned to one leaf */
} row_prefetch;

typedef struct piece_prefetch {
    const row_prefetch *all;
    pn_piece piece;
    pn_buffer trials;
} piece_prefetch;

pennon_status pn_with_leasing_reader(pn_run *run, const pn_snapshot *snapshot,
                                     pn_range_lease *lease, pn_reader_fn use, void *user,
                                     pennon_error *error) {
    pn_workspace work;
    pn_fragment_reader *reader = NULL;
    pn_run_workspace(run, &work);
    work.traffic.lease = lease;
    pennon_status status = pn_fragment_reader_create(snapshot, &work, &reader, error);
    if (status == PENNON_OK) status = use(user, reader, &work, error);
    pn_fragment_reader_close(reader);
    work.rows_decoded = 0;
    pn_run_collect(run, &work);
    pn_workspace_release(&work);
    return status;
}

/* `path` leads from a top-level field down to path[depth]. */
static pennon_status add_leaves(row_prefetch *all, const pn_field **path, size_t depth,
                                pennon_error *error) {
    const pn_field *field = path[depth];
    if (pn_has_stored_children(field)) {
        for (size_t i = 0; i < field->type.child_count; i++) {
            path[depth + 1] = &field->type.children[i];
            PN_TRY(add_leaves(all, path, depth + 1, error));
        }
        return PENNON_OK;
    }
    while (depth--) {
        pn_field *parent = PN_NEW(&all->arena, pn_field, 1);
        if (!parent) return pn_out_of_memory(error);
        *parent = *path[depth];
        parent->type.children = field;
        parent->type.child_count = 1;
        field = parent;
    }
    return pn_buffer_append(&all->leaves, &field, sizeof(pn_field *), error);
}

/* Rows that are close on average may still come in clusters, as those of a loader do. */
static bool gaps_are_bridged(const pn_page_extent *page, pn_rows rows) {
    if (!rows.picks) return true;
    const uint64_t widest = (page->end_row - page->first_row) * PN_REMOTE_GAP / page->bytes + 1;
    uint64_t skipped = 0;
    for (size_t i = 1; i < rows.count; i++) {
        const uint64_t gap = rows.picks[i] - rows.picks[i - 1];
        if (gap > widest) skipped += gap;
    }
    return skipped <= (pn_rows_end(rows) - pn_rows_at(rows, 0)) / 2;
}

/* Where rows lie so close that requests would bridge most of the gaps, their bytes are guessed and
 * fetched with the page's metadata, which saves a round. */
static pennon_status plan_leaf(piece_prefetch *self, pn_fragment_reader *reader,
                               const pn_field *leaf, pennon_error *error) {
    enum { CLOSE_BYTES = 24 << 10 };
    const pn_fragment *fragment = self->piece.fragment;
    for (pn_rows rest = self->piece.rows; rest.count;) {
        pn_page_extent page;
        PN_TRY(pn_fragment_find_page(reader, fragment, leaf, pn_rows_at(rest, 0), &page, error));
        const trial next = {leaf, pn_rows_cut(&rest, page.end_row)};
        PN_TRY(pn_buffer_append(&self->trials, &next, sizeof next, error));
        if (page.bytes && page.bytes <= next.rows.count * CLOSE_BYTES &&
            gaps_are_bridged(&page, next.rows)) {
            const uint64_t first = pn_rows_at(next.rows, 0);
            PN_TRY(pn_fragment_want(reader,
                                    (pn_range){fragment, first, pn_rows_end(next.rows) - first}, 0,
                                    leaf, error));
        }
    }
    return PENNON_OK;
}

static pennon_status plan_trials(piece_prefetch *self, pn_fragment_reader *reader,
                                 pennon_error *error) {
    const pn_field *const *leaves = (const pn_field *const *)self->all->leaves.data;
    const size_t count = self->all->leaves.size / sizeof(pn_field *);
    PN_TRY(pn_fragment_open(reader, self->piece.fragment, leaves, count, error));
    for (size_t i = 0; i < count; i++) PN_TRY(plan_leaf(self, reader, leaves[i], error));
    return PENNON_OK;
}

/* Leaves the trials that met a miss. Any other failure is for the real read to meet and report. */
static pennon_status run_trials(piece_prefetch *self, pn_fragment_reader *reader, pn_memory *memory,
                                pennon_error *error) {
    trial *trials = (trial *)self->trials.data;
    size_t left = 0;
    for (size_t i = 0; i < self->trials.size / sizeof *trials; i++) {
        pn_array values;
        pennon_status status = pn_array_init(&values, &trials[i].leaf->type, memory, error);
        pn_array_set_limit(&values, PN_MOST_BATCH_BYTES);
        if (status == PENNON_OK)
            status = pn_fragment_read(reader, self->piece.fragment, trials[i].leaf, trials[i].rows,
                                      &values, error);
        pn_array_release(&values);
        if (status == PENNON_OUT_OF_MEMORY) return status;
        if (pn_is_miss(status, error)) trials[left++] = trials[i];
    }
    self->trials.size = left * sizeof *trials;
    return PENNON_OK;
}

static pennon_status run_rounds(void *user, pn_fragment_reader *reader, pn_workspace *work,
                                pennon_error *error) {
    enum { MOST_ROUNDS = 64 };
    piece_prefetch *self = user;
    PN_TRY(plan_trials(self, reader, error));
    work->traffic.notes_misses = true;
    for (size_t round = 0; round < MOST_ROUNDS && !self->all->lease->is_full; round++) {
        PN_TRY(run_trials(self, reader, work->memory, error));
        if (self->trials.size == 0) break;
        PN_TRY(pn_fragment_fetch_misses(reader, error));
    }
    return PENNON_OK;
}

static pennon_status prefetch_piece(void *user, size_t item, pennon_error *error) {
    const row_prefetch *all = user;
    piece_prefetch self = {all, all->pieces[item], {0}};
    pennon_status status =
        pn_with_leasing_reader(all->run, all->snapshot, all->lease, run_rounds, &self, error);
    pn_buffer_release(&self.trials);
    return status;
}

pennon_status pn_prefetch_rows(pn_run *run, const pn_snapshot *snapshot, const pn_piece *pieces,
                               size_t piece_count, const pn_field *fields, size_t field_count,
                               pn_range_lease *lease, pennon_error *error) {
    if (!run->range_cache) return PENNON_OK;
    pennon_error unwanted;
    if (!error) error = &unwanted;
    row_prefetch all = {run, snapshot, pieces, .lease = lease};
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && i < field_count; i++) {
        const pn_field *path[PN_MAX_TYPE_DEPTH + 2] = {&fields[i]};
        if (!pn_is_meta_column(&fields[i])) status = add_leaves(&all, path, 0, error);
    }
    if (status == PENNON_OK && all.leaves.size)
        status =
            pn_parallel_for(run->context->waiting_pool, piece_count, prefetch_piece, &all, error);
    pn_buffer_release(&all.leaves);
    pn_arena_release(&all.arena);
    return status;
}
