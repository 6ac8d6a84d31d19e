/* A task takes a stretch of the rows asked for. It reads them in table order, each once, and then
 * puts them back in the order given. */
#include "exec/scan/take.h"

#include "arrow/select.h"
#include "base/sort.h"
#include "encoding/plain.h"
#include "exec/prefetch/prefetch.h"
#include "exec/scan/batch_reader.h"
#include "exec/scan/sorted_take.h"

/* Fewer values than this are read sooner than another thread wakes. */
enum { FEWEST_SHARED_VALUES = 128 };

typedef struct take_task {
    const pn_address *rows; /* those that have not been delivered yet */
    size_t row_count;
    size_t rows_at_once;
    pn_array batch;
} take_task;

typedef struct take_worker {
    pn_scanner *scanner;
    pn_buffer scratch;
} take_worker;

typedef struct take_state {
    pn_producer producer;
    pn_batch_source source;
    pn_take take;
    size_t row_bytes, target_bytes, task_rows, cut_rows;
    atomic_size_t found_row_bytes; /* by the latest task; 0 before that */
    size_t leaf_count;
    size_t prefetch_room; /* one task's share of the range cache's memory */
    take_task *task;
} take_state;

typedef struct task_reader {
    pn_batch_reader base;
    const take_state *state;
    const pn_address *rows;
} task_reader;

/* Lists the rows that exist, by pn_address_key(), and returns how many. */
static size_t list_rows(const pn_snapshot *snapshot, const pn_address *rows, size_t count,
                        pn_keyed *out) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (rows[i].fragment)
            out[found++] = (pn_keyed){pn_address_key(snapshot, rows[i]), (uint32_t)i};
    }
    return found;
}

static bool ascend_strictly(const pn_keyed *rows, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (rows[i - 1].key >= rows[i].key) return false;
    }
    return true;
}

/* Groups sorted rows by fragment, each row once. order[i] becomes where row i is among them all. */
static size_t group_rows(const pn_snapshot *snapshot, const pn_keyed *wanted, size_t count,
                         pn_piece *pieces, uint32_t *picks, uint32_t *order) {
    size_t piece_count = 0, distinct = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t key = wanted[i].key, last = i ? wanted[i - 1].key : ~key;
        if (key >> 32 != last >> 32)
            pieces[piece_count++] =
                (pn_piece){&snapshot->fragments[key >> 32], {.picks = picks + distinct}};
        if (key != last) {
            picks[distinct++] = (uint32_t)key;
            pieces[piece_count - 1].rows.count++;
        }
        order[wanted[i].item] = (uint32_t)(distinct - 1);
    }
    return piece_count;
}

/* How many pieces to prefetch at once. Each value brings a chunk with it, or the gap to the next.
 */
static size_t pieces_that_fit(const take_state *state, const pn_piece *pieces, size_t count) {
    enum { MOST_PIECES = 256, MOST_PAGES = 64 << 10, BYTES_AROUND_VALUE = 16 << 10 };
    count = pn_min(pn_min(count, MOST_PIECES),
                   pn_div_up(MOST_PAGES, state->take.snapshot->field_count + 1));
    size_t fit = 0;
    for (size_t bytes = 0; fit < count && bytes < state->prefetch_room; fit++) {
        const size_t scattered =
            pieces[fit].rows.count * (state->row_bytes + state->leaf_count * BYTES_AROUND_VALUE);
        bytes += pn_min(scattered, pieces[fit].fragment->rows * state->row_bytes);
    }
    return fit;
}

static pennon_status read_pieces(const task_reader *reader, const pn_piece *pieces, size_t count,
                                 pn_array *batch, pennon_error *error) {
    const pn_batch_source *source = reader->base.source;
    const bool prefetches = source->run->range_cache && !reader->base.expects_hits;
    pennon_status status = PENNON_OK;
    for (size_t first = 0, end = 0; status == PENNON_OK && first < count; first = end) {
        pn_range_lease lease = {0};
        end = prefetches ? first + pieces_that_fit(reader->state, pieces + first, count - first)
                         : count;
        if (prefetches)
            status = pn_prefetch_rows(source->run, source->snapshot, pieces + first, end - first,
                                      source->columns->children, source->columns->child_count,
                                      &lease, error);
        for (size_t i = first; status == PENNON_OK && i < end; i++)
            status = pn_batch_reader_append(&reader->base, pieces[i].fragment, pieces[i].rows,
                                            batch, error);
        pn_range_lease_end(source->run->range_cache, &lease);
    }
    return status;
}

/* Gives a batch one more row, of nulls, and points the rows without a fragment at it. */
static pennon_status add_null_row(const pn_address *rows, size_t count, uint32_t *order,
                                  pn_array *batch, pennon_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!rows[i].fragment) order[i] = (uint32_t)batch->length;
    }
    for (size_t i = 0; i < batch->child_count; i++)
        PN_TRY(pn_array_append_nulls(&batch->children[i], 1, error));
    return pn_array_grow(batch, 1, error);
}

/* Rows that are all nulls have no values to convert. */
static pennon_status take_shape_of_output(const pn_projection *projection, pn_array *batch,
                                          pennon_error *error) {
    pn_array stored = pn_array_move(batch);
    pennon_status status =
        pn_array_init(batch, &projection->output.type, stored.values.memory, error);
    pn_array_bound_like(batch, &stored);
    pn_array_release(&stored);
    return status;
}

/* A column is held twice meanwhile, which is no reason to read it again in halves. */
static pennon_status put_in_order(pn_array *batch, pn_rows order, pennon_error *error) {
    pn_quota *quota = batch->values.quota;
    if (!quota) return pn_array_keep(batch, order, error);
    const size_t limit = quota->limit;
    quota->limit += quota->used;
    PN_TRY(pn_array_keep(batch, order, error));
    return quota->used <= limit ? PENNON_OK : pn_batch_full(error);
}

static pennon_status fill_batch(void *user, size_t count, pn_array *batch, pennon_error *error) {
    const task_reader *reader = user;
    const pn_take *take = &reader->state->take;
    pn_buffer *scratch = &((take_worker *)reader->base.worker)->scratch;
    scratch->memory = batch->values.memory;
    const size_t most_pieces = pn_min(count, take->snapshot->fragment_count);
    PN_TRY(pn_buffer_reset(
        scratch, most_pieces * sizeof(pn_piece) + count * 2 * (sizeof(pn_keyed) + sizeof(uint32_t)),
        error));
    pn_piece *pieces = (pn_piece *)scratch->data;
    pn_keyed *wanted = (pn_keyed *)(pieces + most_pieces), *spare = wanted + count;
    uint32_t *picks = (uint32_t *)(spare + count), *order = picks + count;

    size_t found = list_rows(take->snapshot, reader->rows, count, wanted);
    bool is_in_order = found == count && ascend_strictly(wanted, count);
    pn_sort_keyed(wanted, spare, found);
    const size_t piece_count = group_rows(take->snapshot, wanted, found, pieces, picks, order);
    if (piece_count && count > 1) {
        const pn_rows last = pieces[piece_count - 1].rows;
        const size_t rows = (size_t)(last.picks - picks) + last.count + (found < count);
        PN_TRY(pn_plain_reserve_columns(batch, rows, error)); /* doubling may overstep the quota */
    }
    PN_TRY(read_pieces(reader, pieces, piece_count, batch, error));
    PN_TRY(found ? pn_projection_apply(take->projection, batch, error)
                 : take_shape_of_output(take->projection, batch, error));
    if (found < count) PN_TRY(add_null_row(reader->rows, count, order, batch, error));
    return is_in_order ? PENNON_OK : put_in_order(batch, (pn_rows){0, count, order}, error);
}

/* The guess is from the files' sizes, and so too low for values that are compressed. */
static size_t likely_row_bytes(const take_state *state) {
    const size_t found = state->found_row_bytes;
    return found > state->row_bytes + state->row_bytes / 8 ? found : state->row_bytes;
}

/* Makes the task's next batch. That is all of it, unless its rows prove too large. */
static pennon_status run_take(void *owner, void *worker, void *untyped, pennon_error *error) {
    take_state *state = owner;
    take_task *task = untyped;
    task_reader reader = {{&state->source, .worker = worker}, state, task->rows};
    size_t count = pn_min(task->row_count, task->rows_at_once);
    const size_t bytes = pn_min(count * likely_row_bytes(state), state->target_bytes);
    const size_t quota = pn_max(pn_batch_quota(bytes), PN_MOST_BATCH_BYTES / 2);
    PN_TRY(pn_batch_read(&reader.base, fill_batch, quota, &count, &task->batch, error));
    task->rows_at_once = pn_rows_after(&task->batch, count);
    state->found_row_bytes = pn_array_bytes(&task->batch) / count;
    return PENNON_OK;
}

static bool cut_take(void *owner, void *task, size_t *bytes) {
    take_state *state = owner;
    size_t count = pn_min(state->task_rows, state->take.row_count - state->cut_rows);
    if (count == 0) return false;
    const size_t row_bytes = likely_row_bytes(state);
    if (!state->take.batch_rows) count = pn_min(count, pn_max(state->target_bytes / row_bytes, 1));
    *(take_task *)task = (take_task){state->take.rows + state->cut_rows, count, count, {0}};
    *bytes = count * row_bytes;
    state->cut_rows += count;
    return true;
}

static void rewind_take(void *owner, const void *task) {
    take_state *state = owner;
    state->cut_rows = (size_t)(((const take_task *)task)->rows - state->take.rows);
}

static void release_task(void *task) { pn_array_release(&((take_task *)task)->batch); }

static void release_worker(void *untyped) {
    take_worker *worker = untyped;
    pn_scanner_close(worker->scanner);
    pn_buffer_release(&worker->scratch);
}

static size_t weigh(const void *task) { return pn_batch_weight(&((const take_task *)task)->batch); }

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    take_state *state = (take_state *)producer;
    pennon_error unwanted;
    if (!error) error = &unwanted;
    if (state->task && state->task->row_count) {
        PN_TRY(pn_run_check(state->source.run, error));
        PN_TRY(run_take(state, pn_pipeline_worker(state->source.pipeline, 0), state->task, error));
    } else {
        void *task;
        PN_TRY(pn_pipeline_next(state->source.pipeline, &task, error));
        state->task = task;
    }
    if (!state->task) return PENNON_OK;
    *batch = pn_array_move(&state->task->batch);
    state->task->rows += batch->length;
    state->task->row_count -= batch->length;
    state->source.run->rows_scanned += batch->length;
    return PENNON_OK;
}

static void close_take(pn_producer *producer) {
    pn_pipeline_close(((take_state *)producer)->source.pipeline);
    pn_free(producer);
}

/* Tasks are as large as a batch may be, since rows of one task share the chunks that they are in.
 */
static void size_tasks(take_state *state, bool is_alone) {
    const pn_take *take = &state->take;
    const pn_type *columns = &take->projection->stored.type;
    size_t first = 0;
    while (first + 1 < take->row_count && !take->rows[first].fragment) first++;
    const pn_fragment *typical = take->rows[first].fragment;
    state->row_bytes = pn_row_bytes(columns, take->snapshot, typical ? typical : &(pn_fragment){0});
    state->leaf_count = pn_leaf_count(columns);
    const pn_run *run = state->source.run;
    const size_t sharers = columns->child_count >= PN_MANY_COLUMNS || is_alone ? 1 : run->threads;
    size_t rows = pn_max(pn_div_up(take->row_count, sharers),
                         pn_div_up(FEWEST_SHARED_VALUES, state->leaf_count));
    rows = pn_min(take->batch_rows ? take->batch_rows : rows, PN_MOST_BATCH_ROWS * 16ULL);
    state->target_bytes =
        pn_max(pn_batch_target(columns, run->context, run->range_cache != NULL),
               pn_min(PN_MOST_BATCH_BYTES / 2,
                      take->batch_rows ? SIZE_MAX : run->context->memory_bytes / 4));
    state->task_rows = pn_max(pn_min(rows, state->target_bytes / state->row_bytes), 1);
    if (!run->range_cache) return;
    pn_range_cache_leave_room(run->range_cache, state->task_rows * state->row_bytes);
    const size_t at_once = pn_min(run->threads, pn_div_up(take->row_count, state->task_rows));
    state->prefetch_room = pn_range_cache_memory(run->range_cache) / pn_max(at_once, 1);
}

static bool follows_the_table(const pn_take *take) {
    uint64_t last = 0;
    for (size_t i = 0; i < take->row_count; i++) {
        if (!take->rows[i].fragment) continue;
        uint64_t key = pn_address_key(take->snapshot, take->rows[i]);
        if (key < last) return false;
        last = key;
    }
    return true;
}

pennon_status pn_take_start(pn_run *run, const pn_take *take, pn_producer **out,
                            pennon_error *error) {
    static const pn_pipeline_ops ops = {
        sizeof(take_task), sizeof(take_worker), cut_take, run_take,
        release_task,      release_worker,      weigh,    rewind_take};
    *out = NULL;
    take_state sized = {.producer = {next_batch, close_take},
                        .source = {run, NULL, take->snapshot, NULL, &take->projection->stored.type},
                        .take = *take};
    if (take->row_count) size_tasks(&sized, run->range_cache != NULL);
    if (run->range_cache && take->row_count > sized.task_rows && !follows_the_table(take))
        return pn_sorted_take_start(run, take, sized.row_bytes, sized.task_rows, out, error);
    /* Tasks would fetch the same bytes, unless a disk cache has them or will. */
    if (take->row_count && pn_range_cache_is_warm(run->range_cache)) size_tasks(&sized, false);

    take_state *state = pn_malloc(sizeof *state);
    if (!state) return pn_out_of_memory(error);
    *state = sized;
    run->rows_to_scan += take->row_count;
    pennon_status status = pn_pipeline_create(run, &ops, state, &state->source.pipeline, error);
    if (status == PENNON_OK) *out = &state->producer;
    if (status != PENNON_OK) pn_free(state);
    return status;
}
