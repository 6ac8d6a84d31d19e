#include "write/index/rows.h"

#include "arrow/select.h"
#include "runtime/cancel_scope.h"
#include "runtime/parallel.h"
#include "table/column_path.h"
#include "table/deletions.h"
#include "table/fragment.h"
#include "table/row_ids.h"
#include "write/table_scan.h"

enum { BATCH_BYTES = 16 << 20, MOST_BATCH_ROWS = 1 << 20, MOST_REMOTE_READERS = 32 };

static pn_field as_stored(pn_field field) {
    if (field.is_jsonb) field.type = (pn_type){.id = PN_LARGE_BINARY};
    field.is_jsonb = false;
    return field;
}

pn_field pn_index_column(const pn_snapshot *table, int32_t field_id) {
    pn_column_path path = {0};
    (void)pn_column_find_id(&table->schema, field_id, &path);
    return as_stored(pn_column_field(&path));
}

size_t pn_index_workers(const pn_index_build *build) { return build->workers; }

/* The structs around the column, each with only the next as its child, and then the column. */
typedef struct pruned_column {
    pn_field fields[PN_MAX_TYPE_DEPTH + 1];
    size_t depth;
} pruned_column;

static void prune(const pn_index_build *build, pruned_column *out) {
    pn_column_path path = {0};
    (void)pn_column_find_id(&build->table->schema, build->column.id, &path);
    for (out->depth = 0; out->depth < path.depth; out->depth++) {
        pn_field *field = &out->fields[out->depth];
        *field = as_stored(*path.fields[out->depth]);
        if (out->depth + 1 == path.depth) continue;
        field->type.child_count = 1;
        field->type.children = field + 1;
    }
}

/* Replaces an array of the outermost field by one of the column. */
static pennon_status unwrap(const pruned_column *column, pn_array *array, pennon_error *error) {
    for (size_t level = 1; level < column->depth; level++) {
        PN_TRY(pn_array_inherit_nulls(array->children, array, error));
        const pn_array inner = pn_array_move(array->children);
        pn_array_release(array);
        *array = inner;
    }
    return PENNON_OK;
}

/* One thread's way to the column. */
typedef struct column_reader {
    const pn_snapshot *table;
    pruned_column column;
    pn_workspace work;
    pn_fragment_reader *fragments;
    pn_deletions *deletions; /* of the fragment that it has entered */
    pn_buffer picks;
    pn_array names;
} column_reader;

static void close_reader(column_reader *in) {
    if (!in) return;
    pn_array_release(&in->names);
    pn_buffer_release(&in->picks);
    pn_deletions_release(in->deletions);
    pn_fragment_reader_close(in->fragments);
    pn_workspace_release(&in->work);
    pn_free(in);
}

/* The caller closes *out, also after a failure. */
static pennon_status open_reader(const pn_index_build *build, column_reader **out,
                                 pennon_error *error) {
    column_reader *in = *out = pn_calloc(1, sizeof *in);
    if (!in) return pn_out_of_memory(error);
    in->table = build->table;
    pn_workspace_init(&in->work, in->table->context->memory);
    in->names = pn_array_of_width(sizeof(uint64_t), in->work.memory);
    prune(build, &in->column);
    return pn_fragment_reader_create(in->table, &in->work, &in->fragments, error);
}

static pennon_status enter(column_reader *in, const pn_fragment *fragment, pennon_error *error) {
    pn_deletions_release(in->deletions);
    in->deletions = NULL;
    return pn_deletions_load(in->table, fragment, &in->work.traffic, &in->deletions, error);
}

/* The caller releases *out, also after a failure. */
static pennon_status read_values(column_reader *in, const pn_fragment *fragment, pn_rows rows,
                                 pn_array *out, pennon_error *error) {
    pn_array_release(out);
    PN_TRY(pn_array_init(out, &in->column.fields->type, in->work.memory, error));
    pn_array_set_limit(out, rows.count > 1 ? BATCH_BYTES : PN_MOST_ROW_BYTES);
    if (rows.count)
        PN_TRY(pn_fragment_read(in->fragments, fragment, in->column.fields, rows, out, error));
    return unwrap(&in->column, out, error);
}

static pennon_status list_live_rows(column_reader *in, pn_range range, pn_rows *out,
                                    pennon_error *error) {
    *out = pn_rows_range(range.first, range.count);
    if (!in->deletions) return PENNON_OK;
    PN_TRY(pn_buffer_reset(&in->picks, range.count * sizeof(uint32_t), error));
    uint32_t *picks = (uint32_t *)in->picks.data;
    size_t count = 0;
    for (size_t i = 0; i < range.count; i++) {
        picks[count] = (uint32_t)i;
        count += pn_bit(in->deletions->live, range.first + i);
    }
    if (count < range.count) *out = (pn_rows){range.first, count, picks};
    return PENNON_OK;
}

static pennon_status read_batch(column_reader *in, bool reads_ids, pn_index_batch *batch,
                                pennon_error *error) {
    const pn_fragment *fragment = batch->range.fragment;
    pn_rows rows;
    PN_TRY(list_live_rows(in, batch->range, &rows, error));
    PN_TRY(read_values(in, fragment, rows, &batch->values, error));
    pn_array_clear(&in->names);
    if (rows.count)
        PN_TRY(pn_meta_column_read(in->table, fragment, reads_ids ? PN_ROW_ID : PN_ROW_ADDRESS,
                                   rows, &in->work.traffic, &in->names, error));
    batch->names = (uint64_t *)in->names.values.data;
    return PENNON_OK;
}

/* Each reader visits what it has read. A remote table has more readers than workers, so a reader
 * borrows a worker's number for each visit. */
typedef struct tour {
    const pn_index_build *build;
    size_t batch_rows;
    pn_index_batch_fn visit;
    void *user;
    pthread_mutex_t lock;
    pthread_cond_t worker_freed;
    uint64_t busy_workers; /* a bit for each */
    size_t largest_batch;
    /* Where the next range starts. */
    size_t fragment;
    uint64_t row, rows_before;
} tour;

/* False if there is none. The position is that of the fragment. */
static bool next_range(tour *self, pn_range *range, uint64_t *position) {
    const pn_index_build *build = self->build;
    pthread_mutex_lock(&self->lock);
    const bool has_more = self->fragment < build->fragment_count;
    if (has_more) {
        const pn_fragment *fragment = build->fragments[self->fragment];
        *range =
            (pn_range){fragment, self->row, pn_min(fragment->rows - self->row, self->batch_rows)};
        *position = self->rows_before;
        self->row += range->count;
        if (self->row == fragment->rows) {
            self->fragment++;
            self->row = 0;
            self->rows_before += pn_fragment_live_rows(fragment);
        }
    }
    pthread_mutex_unlock(&self->lock);
    return has_more;
}

static void end_tour(tour *self) {
    pthread_mutex_lock(&self->lock);
    self->fragment = self->build->fragment_count;
    pthread_mutex_unlock(&self->lock);
}

static pennon_status visit_as_worker(tour *self, pn_index_batch *batch, pennon_error *error) {
    _Static_assert(PN_MOST_INDEX_WORKERS <= 64, "each worker has a bit");
    pthread_mutex_lock(&self->lock);
    self->largest_batch = pn_max(self->largest_batch, pn_array_bytes(&batch->values) +
                                                          batch->values.length * sizeof(uint64_t));
    while ((size_t)__builtin_popcountll(self->busy_workers) == self->build->workers)
        pn_wait(&self->worker_freed, &self->lock);
    batch->worker = (size_t)__builtin_ctzll(~self->busy_workers);
    self->busy_workers |= 1ULL << batch->worker;
    pthread_mutex_unlock(&self->lock);
    const pennon_status status = self->visit(self->user, batch, error);
    pthread_mutex_lock(&self->lock);
    self->busy_workers &= ~(1ULL << batch->worker);
    pthread_cond_signal(&self->worker_freed);
    pthread_mutex_unlock(&self->lock);
    return status;
}

/* As many as a quarter of the budget has batches for, judging by those so far. */
static size_t affordable_readers(tour *self) {
    pthread_mutex_lock(&self->lock);
    const size_t fitting =
        self->build->table->context->memory_bytes / 4 / pn_max(self->largest_batch, 1);
    pthread_mutex_unlock(&self->lock);
    return pn_max(self->build->workers, pn_min(fitting, MOST_REMOTE_READERS));
}

static pennon_status visit_range(tour *self, column_reader *in, pn_range rest, uint64_t position,
                                 pn_index_batch *batch, pennon_error *error) {
    PN_TRY(enter(in, rest.fragment, error));
    for (size_t rows = MOST_BATCH_ROWS; rest.count; rest.first += rows, rest.count -= rows) {
        rows = pn_min(rows, rest.count);
        pennon_status status;
        do {
            batch->range = (pn_range){rest.fragment, rest.first, rows};
            status = read_batch(in, self->build->stores_ids, batch, error);
        } while (pn_retry_with_half(status, error, &rows));
        PN_TRY(status);
        const size_t live = batch->values.length;
        batch->position = position + pn_deletions_rank(in->deletions, rest.first);
        PN_TRY(visit_as_worker(self, batch, error));
        PN_TRY(pn_index_progress_advance(self->build->progress, live, error));
    }
    return PENNON_OK;
}

static pennon_status read_ranges(tour *self, size_t reader, size_t most, pennon_error *error) {
    column_reader *in = NULL;
    pn_index_batch batch = {0};
    pennon_status status = PENNON_OK;
    pn_range range;
    for (uint64_t position; status == PENNON_OK && most-- && reader < affordable_readers(self) &&
                            next_range(self, &range, &position);) {
        if (!in) status = open_reader(self->build, &in, error);
        if (status == PENNON_OK) status = visit_range(self, in, range, position, &batch, error);
    }
    if (status != PENNON_OK) end_tour(self);
    pn_array_release(&batch.values);
    close_reader(in);
    return status;
}

static pennon_status work(void *user, size_t reader, pennon_error *error) {
    return read_ranges(user, reader, SIZE_MAX, error);
}

static pennon_status run_tour(tour *self, pennon_error *error) {
    const pn_snapshot *table = self->build->table;
    if (!pn_location_is_remote(table->directory))
        return pn_parallel_for(table->context->pool, self->build->workers, work, self, error);
    PN_TRY(read_ranges(self, 0, 1, error));
    return pn_parallel_for(table->context->waiting_pool, affordable_readers(self), work, self,
                           error);
}

pennon_status pn_index_rows_visit(const pn_index_build *build, size_t batch_rows,
                                  pn_index_batch_fn visit, void *user, pennon_error *error) {
    tour self = {build,
                 batch_rows,
                 visit,
                 user,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .worker_freed = PTHREAD_COND_INITIALIZER};
    const pennon_status status = run_tour(&self, error);
    pthread_cond_destroy(&self.worker_freed);
    pthread_mutex_destroy(&self.lock);
    return status;
}

static pennon_status find_rows(const pn_index_build *build, const uint64_t *positions, size_t count,
                               pn_address *out, pennon_error *error) {
    uint64_t end = 0;
    for (size_t i = 0, done = 0; i < build->fragment_count && done < count; i++) {
        const pn_fragment *fragment = build->fragments[i];
        const uint64_t first = end;
        end += pn_fragment_live_rows(fragment);
        if (positions[done] >= end) continue;
        pn_deletions *deletions;
        PN_TRY(pn_deletions_load(build->table, fragment, NULL, &deletions, error));
        for (; done < count && positions[done] < end; done++)
            out[done] = (pn_address){
                fragment, (uint32_t)pn_deletions_select(deletions, positions[done] - first)};
        pn_deletions_release(deletions);
    }
    return PENNON_OK;
}

typedef struct taker {
    const pn_index_build *build;
    pruned_column column;
    pn_array *values;
} taker;

static pennon_status append_taken(void *user, pn_array *batch, pennon_error *error) {
    const taker *self = user;
    PN_TRY(unwrap(&self->column, batch->children, error));
    PN_TRY(pn_array_append(self->values, batch->children, pn_rows_range(0, batch->length), error));
    return pn_index_progress_advance(self->build->progress, batch->length, error);
}

pennon_status pn_index_rows_take(const pn_index_build *build, const uint64_t *positions,
                                 size_t count, pn_array *values, pennon_error *error) {
    pn_address *rows = pn_calloc(count, sizeof *rows);
    if (!rows) return pn_out_of_memory(error);
    taker self = {build, .values = values};
    prune(build, &self.column);
    const pn_table_request request = {(pn_snapshot *)build->table, 1,
                                      .columns = self.column.fields};
    pn_table_scan take = {0};
    pennon_status status = find_rows(build, positions, count, rows, error);
    if (status == PENNON_OK) status = pn_table_take_start(&take, &request, rows, count, error);
    if (status == PENNON_OK) status = pn_table_scan_drain(&take, append_taken, &self, error);
    pn_table_scan_release(&take);
    pn_free(rows);
    return status;
}
