/* A task takes a stretch of the rows asked for. It reads them in table order, each once, and then
 * puts them back in the order given. */
#include "exec/scan/take.h"

#include "arrow/select.h"
#include "base/sort.h"
#include "exec/batch.h"
#include "exec/pipeline.h"
#include "exec/prefetch/prefetch.h"
#include "exec/scan/scanner.h"
#include "exec/scan/sorted_take.h"

/* Fewer values than this are read sooner than another thread wakes. */
enum { FEWEST_SHARED_VALUES = 128 };

typedef struct take_task {
    const pn_address *rows; /* those that have not gone into a batch yet */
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
    pn_run *run;
    pn_take take;
    pn_pipeline *pipeline;
    size_t row_bytes, task_rows, cut_rows;
    size_t prefetch_room; /* one task's share, so that none pushes out what another is to read */
    take_task *task;
} take_state;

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

/* Groups sorted rows by fragment, each row once. order[i] becomes where row i is among them all.
 * A remote piece also ends before its bytes, with the gaps that requests bridge, outgrow the
 * range_cache.
 */
static size_t group_rows(const take_state *state, const pn_keyed *wanted, size_t count,
                         pn_piece *pieces, uint32_t *picks, uint32_t *order) {
    size_t piece_count = 0, distinct = 0, fetched = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t key = wanted[i].key, last = i ? wanted[i - 1].key : ~key;
        if (key != last) {
            if (state->run->range_cache)
                fetched += pn_min(pn_times(key - last, state->row_bytes),
                                  PN_REMOTE_GAP + state->row_bytes);
            if (key >> 32 != last >> 32 || fetched > state->prefetch_room / 2) {
                pieces[piece_count++] = (pn_piece){&state->take.snapshot->fragments[key >> 32],
                                                   {.picks = picks + distinct}};
                fetched = 0;
            }
            picks[distinct++] = (uint32_t)key;
            pieces[piece_count - 1].rows.count++;
        }
        order[wanted[i].item] = (uint32_t)(distinct - 1);
    }
    return piece_count;
}

static pennon_status read_pieces(const take_state *state, take_worker *worker,
                                 const pn_piece *pieces, size_t count, pn_array *batch,
                                 pennon_error *error) {
    const pn_type *columns = &state->take.projection->stored.type;
    for (size_t i = 0, prefetched = 0; i < count; i++) {
        if (i == prefetched) {
            size_t ready = count - i;
            PN_TRY(pn_prefetch_rows(state->run, state->take.snapshot, pieces + i, &ready,
                                    columns->children, columns->child_count, state->prefetch_room,
                                    error));
            prefetched += ready;
        }
        PN_TRY(pn_scanner_read_batch(worker->scanner, pieces[i].fragment, columns, pieces[i].rows,
                                     batch, error));
    }
    return PENNON_OK;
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

static pennon_status read_rows(const take_state *state, take_worker *worker, const pn_address *rows,
                               size_t count, pn_array *batch, pennon_error *error) {
    const pn_snapshot *snapshot = state->take.snapshot;
    const pn_projection *projection = state->take.projection;
    size_t most_pieces = state->run->range_cache ? count : pn_min(count, snapshot->fragment_count);
    PN_TRY(pn_buffer_reset(
        &worker->scratch,
        most_pieces * sizeof(pn_piece) + count * 2 * (sizeof(pn_keyed) + sizeof(uint32_t)), error));
    pn_piece *pieces = (pn_piece *)worker->scratch.data;
    pn_keyed *wanted = (pn_keyed *)(pieces + most_pieces), *spare = wanted + count;
    uint32_t *picks = (uint32_t *)(spare + count), *order = picks + count;

    size_t found = list_rows(snapshot, rows, count, wanted);
    bool is_in_order = found == count && ascend_strictly(wanted, count);
    pn_sort_keyed(wanted, spare, found);
    size_t piece_count = group_rows(state, wanted, found, pieces, picks, order);
    const pn_field *schema = found ? &projection->stored : &projection->output;
    PN_TRY(pn_batch_init(batch, &schema->type, count, state->run->context->memory, error));
    PN_TRY(read_pieces(state, worker, pieces, piece_count, batch, error));
    if (found) PN_TRY(pn_projection_apply(projection, batch, error));
    if (found < count) PN_TRY(add_null_row(rows, count, order, batch, error));
    return is_in_order ? PENNON_OK : pn_array_keep(batch, (pn_rows){0, count, order}, error);
}

/* Makes the task's next batch. That is all of it, unless its rows prove too large. */
static pennon_status run_take(void *owner, void *untyped_worker, void *untyped,
                              pennon_error *error) {
    take_state *state = owner;
    take_worker *worker = untyped_worker;
    take_task *task = untyped;
    if (!worker->scanner) {
        worker->scratch.memory = state->run->context->memory;
        PN_TRY(pn_scanner_create(state->run, state->take.snapshot, NULL, &worker->scanner, error));
    }
    size_t count = pn_min(task->row_count, task->rows_at_once);
    pennon_status status;
    do {
        pn_array_release(&task->batch);
        status = read_rows(state, worker, task->rows, count, &task->batch, error);
    } while (pn_retry_with_half(status, error, &count));
    PN_TRY(status);
    task->rows += count;
    task->row_count -= count;
    task->rows_at_once = pn_rows_after(&task->batch, count);
    state->run->rows_scanned += count;
    return PENNON_OK;
}

static bool cut_take(void *owner, void *task, size_t *bytes) {
    take_state *state = owner;
    size_t count = pn_min(state->task_rows, state->take.row_count - state->cut_rows);
    if (count == 0) return false;
    *(take_task *)task = (take_task){state->take.rows + state->cut_rows, count, count, {0}};
    *bytes = count * state->row_bytes;
    state->cut_rows += count;
    return true;
}

static void release_task(void *task) { pn_array_release(&((take_task *)task)->batch); }

static void release_worker(void *untyped) {
    take_worker *worker = untyped;
    pn_scanner_close(worker->scanner);
    pn_buffer_release(&worker->scratch);
}

static size_t weigh(const void *task) { return pn_array_bytes(&((const take_task *)task)->batch); }

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    take_state *state = (take_state *)producer;
    pennon_error unwanted;
    if (!error) error = &unwanted;
    if (state->task && state->task->row_count) {
        PN_TRY(pn_run_check(state->run, error));
        PN_TRY(run_take(state, pn_pipeline_worker(state->pipeline, 0), state->task, error));
    } else {
        void *task;
        PN_TRY(pn_pipeline_next(state->pipeline, &task, error));
        state->task = task;
    }
    if (state->task) *batch = pn_array_move(&state->task->batch);
    return PENNON_OK;
}

static void close_take(pn_producer *producer) {
    pn_pipeline_close(((take_state *)producer)->pipeline);
    pn_free(producer);
}

/* Tasks are as large as a batch may be, since rows of one task share the chunks that they are in.
 */
static void size_tasks(take_state *state) {
    const pn_take *take = &state->take;
    const pn_type *columns = &take->projection->stored.type;
    size_t first = 0;
    while (first + 1 < take->row_count && !take->rows[first].fragment) first++;
    const pn_fragment *typical = take->rows[first].fragment;
    state->row_bytes = pn_row_bytes(columns, take->snapshot, typical ? typical : &(pn_fragment){0});
    size_t fewest = pn_div_up(FEWEST_SHARED_VALUES, pn_max(columns->child_count, 1));
    size_t rows = pn_max(
        pn_div_up(take->row_count, state->run->range_cache ? 1 : state->run->threads), fewest);
    rows = pn_min(take->batch_rows ? take->batch_rows : rows, PN_MOST_BATCH_ROWS * 16ULL);
    state->task_rows = pn_min(rows, pn_div_up(PN_MOST_BUFFER_BYTES / 2, state->row_bytes));
    size_t at_once = pn_min(state->run->threads, pn_div_up(take->row_count, state->task_rows));
    state->prefetch_room = pn_run_prefetch_bytes(state->run) / (2 * at_once - 1);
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
    static const pn_pipeline_ops ops = {sizeof(take_task), sizeof(take_worker), cut_take, run_take,
                                        release_task,      release_worker,      weigh};
    *out = NULL;
    take_state sized = {.producer = {next_batch, close_take}, .run = run, .take = *take};
    if (take->row_count) size_tasks(&sized);
    if (run->range_cache && take->row_count > sized.task_rows && !follows_the_table(take))
        return pn_sorted_take_start(run, take, sized.row_bytes, sized.task_rows, out, error);

    take_state *state = pn_malloc(sizeof *state);
    if (!state) return pn_out_of_memory(error);
    *state = sized;
    run->rows_to_scan += take->row_count;
    pennon_status status = pn_pipeline_create(run, &ops, state, &state->pipeline, error);
    if (status == PENNON_OK) *out = &state->producer;
    if (status != PENNON_OK) pn_free(state);
    return status;
}
