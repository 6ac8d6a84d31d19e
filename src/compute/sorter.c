/* Each full input is sorted and becomes a run: a sequence of blocks, in memory while there is room
 * and then on disk.
 *
 * The merge holds one block of each run. No pair that is still to be read comes before the least of
 * those blocks' last pairs, so all pairs up to that one can be taken out together. Such slices fit
 * the cache, and are sorted side by side. Runs too many to hold a block of each are first merged
 * into longer ones. */
#include "compute/sorter.h"

#include "compute/sort_keys.h"
#include "runtime/cancel_scope.h"
#include "runtime/parallel.h"
#include "runtime/spill.h"

enum {
    BLOCK_BYTES = (64 << 10) - PN_SLACK, /* what a spill file rounds up to */
    SLICE_BYTES = 512 << 10,
    LARGEST_INPUT_BYTES = 4 << 20,
    WIDEST_MERGE = 256,
    CACHE_LINE = 128,
};

/* Pairs one after another: each a pn_keyed, or a record. */
typedef struct block {
    pn_buffer bytes; /* empty while it is on disk */
    uint64_t position;
    size_t size, last; /* where its last pair starts */
    bool is_spilled;
} block;

typedef struct run {
    pn_buffer blocks;
    size_t current, offset; /* of the merge's next pair */
} run;

/* Workers write to theirs for each pair, so no two share a cache line. */
typedef struct input {
    pn_sort_batch batch;
    uint8_t padding[CACHE_LINE];
} input;

struct pn_sorter {
    pennon_context *context;
    bool has_words;
    size_t workers, budget, input_bytes;
    input *inputs; /* they hold the slices of a merge too */
    pthread_mutex_t lock;
    pn_buffer runs;
    size_t held_bytes; /* of the blocks that were kept in memory */
    pn_spill spill;
    bool is_merging;
    size_t first_run;    /* those before it have been merged into later ones */
    size_t slices, used; /* of the inputs: that hold a sorted slice, and that have been given out */
};

static size_t count_blocks(const run *one) { return one->blocks.size / sizeof(block); }
static block *block_at(const run *one, size_t i) { return (block *)one->blocks.data + i; }
static size_t count_runs(const pn_sorter *self) { return self->runs.size / sizeof(run); }
static run *run_at(const pn_sorter *self, size_t i) { return (run *)self->runs.data + i; }

static void release_run(run *one) {
    for (size_t i = 0; i < count_blocks(one); i++) pn_buffer_release(&block_at(one, i)->bytes);
    pn_buffer_release(&one->blocks);
}

pennon_status pn_sorter_create(pennon_context *context, bool has_words, size_t workers,
                               size_t budget, pn_sorter **out, pennon_error *error) {
    pn_sorter *self = *out = pn_calloc(1, sizeof *self);
    input *inputs = pn_calloc(workers, sizeof *inputs);
    if (!self || !inputs) {
        pn_free(self);
        pn_free(inputs);
        *out = NULL;
        return pn_out_of_memory(error);
    }
    *self = (pn_sorter){context,
                        has_words,
                        workers,
                        budget,
                        pn_min(pn_max(budget / 8 / workers, BLOCK_BYTES), LARGEST_INPUT_BYTES),
                        inputs,
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < workers; i++)
        inputs[i].batch = pn_sort_batch_make(has_words, context->memory);
    return PENNON_OK;
}

void pn_sorter_close(pn_sorter *self) {
    if (!self) return;
    for (size_t i = 0; i < self->workers; i++) pn_sort_batch_release(&self->inputs[i].batch);
    for (size_t i = 0; i < count_runs(self); i++) release_run(run_at(self, i));
    pn_buffer_release(&self->runs);
    pn_spill_release(&self->spill);
    pthread_mutex_destroy(&self->lock);
    pn_free(self->inputs);
    pn_free(self);
}

pn_sort_batch *pn_sorter_input(pn_sorter *self, size_t worker) {
    return &self->inputs[worker].batch;
}

/* Making runs. */

static size_t record_size(const uint8_t *record) {
    return PN_SORT_RECORD_HEAD + pn_sort_record_key(record).size;
}

/* With the pairs from *next on. */
static pennon_status fill_block(const pn_sort_batch *sorted, size_t *next, block *out,
                                pennon_error *error) {
    const size_t count = pn_sort_batch_count(sorted);
    PN_TRY(pn_buffer_reserve(&out->bytes, pn_min(pn_sort_batch_bytes(sorted), BLOCK_BYTES), error));
    if (sorted->has_words) {
        const size_t some = pn_min(count - *next, BLOCK_BYTES / sizeof(pn_keyed));
        out->last = (some - 1) * sizeof(pn_keyed);
        *next += some;
        return pn_buffer_append(&out->bytes, pn_sort_batch_entries(sorted) + *next - some,
                                some * sizeof(pn_keyed), error);
    }
    for (; *next < count; ++*next) {
        const uint8_t *record = pn_sort_batch_record(sorted, *next);
        if (out->bytes.size && out->bytes.size + record_size(record) > BLOCK_BYTES) break;
        out->last = out->bytes.size;
        PN_TRY(pn_buffer_append(&out->bytes, record, record_size(record), error));
    }
    return PENNON_OK;
}

static pennon_status place_block(pn_sorter *self, block *one, pennon_error *error) {
    one->size = one->bytes.size;
    pthread_mutex_lock(&self->lock);
    one->is_spilled = self->held_bytes + one->bytes.capacity > self->budget / 2;
    if (!one->is_spilled) self->held_bytes += one->bytes.capacity;
    const bool has_room =
        !one->is_spilled || pn_spill_reserve(&self->spill, one->size, &one->position);
    pthread_mutex_unlock(&self->lock);
    if (!has_room)
        return pn_fail(error, PENNON_STORAGE,
                       "a sort that is larger than the memory budget has no room for its "
                       "temporary file; set TMPDIR to a folder with room");
    if (!one->is_spilled) return PENNON_OK;
    PN_TRY(pn_spill_write(&self->spill, one->position, pn_buffer_bytes(&one->bytes), error));
    pn_buffer_release(&one->bytes);
    return PENNON_OK;
}

typedef struct run_writer {
    pn_sorter *sorter;
    run made;
} run_writer;

static pennon_status extend_run(run_writer *out, const pn_sort_batch *sorted, pennon_error *error) {
    for (size_t next = 0; next < pn_sort_batch_count(sorted);) {
        const block empty = {.bytes.memory = out->sorter->context->memory};
        PN_TRY(pn_buffer_append(&out->made.blocks, &empty, sizeof empty, error));
        block *last = block_at(&out->made, count_blocks(&out->made) - 1);
        PN_TRY(fill_block(sorted, &next, last, error));
        PN_TRY(place_block(out->sorter, last, error));
    }
    return PENNON_OK;
}

/* Passes through the status of making the run. */
static pennon_status end_run(run_writer *out, pennon_status status, pennon_error *error) {
    pn_sorter *self = out->sorter;
    pthread_mutex_lock(&self->lock);
    if (status == PENNON_OK) status = pn_buffer_append(&self->runs, &out->made, sizeof(run), error);
    pthread_mutex_unlock(&self->lock);
    if (status != PENNON_OK) release_run(&out->made);
    return status;
}

static pennon_status sort_input(void *user, size_t worker, pennon_error *error) {
    return pn_sort_batch_sort(pn_sorter_input(user, worker), error);
}

static pennon_status make_run(void *user, size_t worker, pennon_error *error) {
    pn_sort_batch *batch = pn_sorter_input(user, worker);
    if (pn_sort_batch_count(batch) == 0) return PENNON_OK;
    PN_TRY(pn_sort_batch_sort(batch, error));
    run_writer out = {.sorter = user};
    const pennon_status status = extend_run(&out, batch, error);
    pn_sort_batch_clear(batch);
    return end_run(&out, status, error);
}

static bool is_full(pn_sorter *self, size_t worker) {
    return pn_sort_batch_bytes(pn_sorter_input(self, worker)) >= self->input_bytes;
}

pennon_status pn_sorter_take(pn_sorter *self, size_t worker, pennon_error *error) {
    return is_full(self, worker) ? make_run(self, worker, error) : PENNON_OK;
}

pennon_status pn_sorter_take_in_turn(pn_sorter *self, size_t *worker, pennon_error *error) {
    if (!is_full(self, *worker) || ++*worker < self->workers) return PENNON_OK;
    *worker = 0;
    return pn_parallel_for(self->context->pool, self->workers, make_run, self, error);
}

/* Merging them. */

PN_INLINE bool is_after(bool has_words, const uint8_t *a, const uint8_t *b) {
    if (has_words) {
        const pn_keyed *left = (const pn_keyed *)a, *right = (const pn_keyed *)b;
        return left->key != right->key ? left->key > right->key : left->item > right->item;
    }
    const int order = pn_sort_bytes_compare(pn_sort_record_key(a), pn_sort_record_key(b));
    return order ? order > 0 : pn_sort_record_number(a) > pn_sort_record_number(b);
}

/* Leaves a block that is used up. *out is NULL at the end of the run. */
static pennon_status load_block(pn_sorter *self, run *one, block **out, pennon_error *error) {
    *out = NULL;
    if (one->current < count_blocks(one) && one->offset == block_at(one, one->current)->size) {
        pn_buffer_release(&block_at(one, one->current++)->bytes);
        one->offset = 0;
    }
    if (one->current == count_blocks(one)) return PENNON_OK;
    block *next = *out = block_at(one, one->current);
    if (next->bytes.size) return PENNON_OK;
    PN_TRY(pn_buffer_reset(&next->bytes, next->size, error));
    PN_TRY(pn_spill_read(&self->spill, next->position, next->size, next->bytes.data, error));
    pn_spill_free(&self->spill, next->position, next->size);
    return PENNON_OK;
}

static pennon_status take_up_to(run *one, const uint8_t *bound, pn_sort_batch *slice,
                                pennon_error *error) {
    if (one->current == count_blocks(one)) return PENNON_OK;
    const block *from = block_at(one, one->current);
    const uint8_t *first = from->bytes.data + one->offset, *next = first;
    const uint8_t *end = from->bytes.data + from->size;
    if (slice->has_words) {
        while (next < end && !is_after(true, next, bound)) next += sizeof(pn_keyed);
        PN_TRY(pn_buffer_append(&slice->entries, first, (size_t)(next - first), error));
    } else {
        for (; next < end && !is_after(false, next, bound); next += record_size(next))
            PN_TRY(pn_sort_batch_add_bytes(slice, pn_sort_record_key(next),
                                           pn_sort_record_number(next), error));
    }
    one->offset += (size_t)(next - first);
    return PENNON_OK;
}

/* It stays empty once the runs are used up. */
static pennon_status cut_slice(pn_sorter *self, run *runs, size_t count, pn_sort_batch *slice,
                               pennon_error *error) {
    pn_sort_batch_clear(slice);
    while (pn_sort_batch_bytes(slice) < pn_min(SLICE_BYTES, self->input_bytes)) {
        const uint8_t *bound = NULL;
        for (size_t i = 0; i < count; i++) {
            block *held;
            PN_TRY(load_block(self, &runs[i], &held, error));
            if (held && (!bound || is_after(self->has_words, bound, held->bytes.data + held->last)))
                bound = held->bytes.data + held->last;
        }
        if (!bound) break;
        for (size_t i = 0; i < count; i++) PN_TRY(take_up_to(&runs[i], bound, slice, error));
    }
    return PENNON_OK;
}

/* Leaves self->slices 0 once the runs are used up. */
static pennon_status sort_slices(pn_sorter *self, run *runs, size_t count, pennon_error *error) {
    PN_TRY(pn_cancel_scope_check(error));
    self->slices = self->used = 0;
    for (size_t bytes = 0; self->slices < self->workers && bytes <= self->budget / 8;) {
        pn_sort_batch *slice = pn_sorter_input(self, self->slices);
        PN_TRY(cut_slice(self, runs, count, slice, error));
        if (pn_sort_batch_count(slice) == 0) break;
        bytes += pn_sort_batch_bytes(slice);
        self->slices++;
    }
    if (self->slices == 0) return PENNON_OK;
    return pn_parallel_for(self->context->pool, self->slices, sort_input, self, error);
}

/* Of the merge of `count` runs from the first. */
static pennon_status next_slice(pn_sorter *self, size_t count, const pn_sort_batch **out,
                                pennon_error *error) {
    *out = NULL;
    if (self->used) pn_sort_batch_release(pn_sorter_input(self, self->used - 1));
    if (self->used == self->slices)
        PN_TRY(sort_slices(self, run_at(self, self->first_run), count, error));
    if (self->slices) *out = pn_sorter_input(self, self->used++);
    return PENNON_OK;
}

static pennon_status merge_into(pn_sorter *self, size_t count, run_writer *out,
                                pennon_error *error) {
    for (const pn_sort_batch *slice;;) {
        PN_TRY(next_slice(self, count, &slice, error));
        if (!slice) return PENNON_OK;
        PN_TRY(extend_run(out, slice, error));
    }
}

static pennon_status begin_merge(pn_sorter *self, pennon_error *error) {
    self->is_merging = true;
    PN_TRY(pn_parallel_for(self->context->pool, self->workers, make_run, self, error));
    const size_t width = pn_min(pn_max(self->budget / 8 / BLOCK_BYTES, 4), WIDEST_MERGE);
    while (count_runs(self) - self->first_run > width) {
        const size_t some = pn_min(width, count_runs(self) - self->first_run - width + 1);
        run_writer longer = {.sorter = self};
        PN_TRY(end_run(&longer, merge_into(self, some, &longer, error), error));
        self->first_run += some;
    }
    return PENNON_OK;
}

pennon_status pn_sorter_next(pn_sorter *self, const pn_sort_batch **out, pennon_error *error) {
    *out = NULL;
    if (!self->is_merging) PN_TRY(begin_merge(self, error));
    if (count_runs(self) == 0) return PENNON_OK;
    return next_slice(self, count_runs(self) - self->first_run, out, error);
}

pennon_status pn_sorter_drain(pn_sorter *self, pn_sorted_fn visit, void *user,
                              pennon_error *error) {
    for (const pn_sort_batch *sorted;;) {
        PN_TRY(pn_sorter_next(self, &sorted, error));
        if (!sorted) return PENNON_OK;
        PN_TRY(visit(user, sorted, error));
    }
}
