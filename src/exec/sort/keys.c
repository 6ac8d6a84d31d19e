/* Each thread turns the batch that it has read into candidates: pairs of a key and a place. It
 * leaves out the rows that enough others are known to precede, in its batch or in earlier ones. The
 * reading thread gathers the candidates in table order, and tightens the bound as it does.
 *
 * With one column of words the key is just its rank. The place's highest bit then sets a null apart
 * from a value of the same rank. Otherwise a candidate is its place, followed by its key. */
#include "exec/scan/take.h"
#include "exec/sort/sort.h"

/* The last of the rows that are wanted so far. */
typedef struct bound {
    uint64_t rank, place; /* UINT64_MAX while there is none */
    pn_buffer key;        /* empty unless keys are bytes */
} bound;

typedef struct selection {
    const pn_snapshot *snapshot;
    pn_memory *memory;
    pn_order order;
    bool has_words;
    uint64_t wanted;
    pthread_mutex_t *lock; /* for `last`, which only the reading thread changes */
    bound last;

    /* The reading thread's. */
    pn_sorter *sorter;
    size_t input; /* of the sorter's, which is being filled */
    uint64_t gathered;
} selection;

/* One thread's, for one batch. */
typedef struct picker {
    const selection *of;
    const pn_array *batch;
    bound last;
    const pn_fragment *fragment; /* of the latest row */
    pn_buffer ranks, candidate;
    pn_array out;
} picker;

static pennon_status copy_bound(picker *self, pennon_error *error) {
    const bound *shared = &self->of->last;
    pthread_mutex_lock(self->of->lock);
    self->last.rank = shared->rank;
    self->last.place = shared->place;
    const pennon_status status =
        shared->key.size
            ? pn_buffer_append(&self->last.key, shared->key.data, shared->key.size, error)
            : PENNON_OK;
    pthread_mutex_unlock(self->of->lock);
    return status;
}

/* A rank that `wanted` of the rows do not exceed: they are dealt out into that many hands, and it
 * is the highest of the hands' lowest. That is close for rows in any order, and exact for sorted
 * ones. */
static uint64_t rank_reached_by(const uint64_t *ranks, size_t count, size_t wanted,
                                uint64_t *restrict lowest) {
    memcpy(lowest, ranks, wanted * sizeof *lowest);
    for (size_t first = wanted; first < count; first += wanted) {
        const size_t some = pn_min(count - first, wanted);
        for (size_t i = 0; i < some; i++)
            lowest[i] = ranks[first + i] < lowest[i] ? ranks[first + i] : lowest[i];
    }
    uint64_t highest = 0;
    for (size_t i = 0; i < wanted; i++) highest = pn_max(highest, lowest[i]);
    return highest;
}

static uint64_t place_of(picker *self, size_t row) {
    const pn_array *addresses = &self->batch->children[self->batch->child_count - 1];
    const uint64_t address = pn_uint_at(addresses->values.data, sizeof address, row);
    if (!self->fragment || self->fragment->id != address >> 32)
        self->fragment = pn_snapshot_fragment(self->of->snapshot, address >> 32);
    return pn_address_key(self->of->snapshot, (pn_address){self->fragment, (uint32_t)address});
}

static pennon_status offer_word(picker *self, size_t row, uint64_t rank, pennon_error *error) {
    const pn_order_column *column = self->of->order.columns;
    const bool is_late =
        rank == (column->nulls_first ? 0 : UINT64_MAX) &&
        (pn_order_cell(column, self->batch, row).array != NULL) == column->nulls_first;
    const pn_keyed pair = {rank, place_of(self, row) | (is_late ? ~PN_SORTED_PLACE : 0)};
    if (rank == self->last.rank && pair.item > self->last.place) return PENNON_OK;
    return pn_array_append_value(&self->out, &pair, sizeof pair, error);
}

/* A row that ties with the bound comes after it in the table. */
static pennon_status offer_bytes(picker *self, size_t row, uint64_t rank, pennon_error *error) {
    const uint64_t place = place_of(self, row);
    pn_buffer *candidate = &self->candidate;
    candidate->size = 0;
    PN_TRY(pn_buffer_append(candidate, &place, sizeof place, error));
    PN_TRY(pn_order_append_key(self->of->order, self->batch, row, candidate, error));
    const pn_bytes key = {candidate->data + sizeof place, candidate->size - sizeof place};
    if (self->last.key.size && rank == self->last.rank &&
        pn_sort_bytes_compare(key, pn_buffer_bytes(&self->last.key)) >= 0)
        return PENNON_OK;
    return pn_array_append_value(&self->out, candidate->data, candidate->size, error);
}

static pennon_status pick(picker *self, pennon_error *error) {
    const selection *of = self->of;
    const size_t count = self->batch->length, hands = of->wanted <= count / 2 ? of->wanted : 0;
    const pn_type words = {.id = PN_FIXED_BINARY, .size = sizeof(pn_keyed)},
                  bytes = {.id = PN_LARGE_BINARY};
    PN_TRY(pn_array_init(&self->out, of->has_words ? &words : &bytes, of->memory, error));
    pn_array_bound_like(&self->out, self->batch);
    PN_TRY(copy_bound(self, error));
    PN_TRY(pn_buffer_reset(&self->ranks, (count + hands) * sizeof(uint64_t), error));
    uint64_t *ranks = (uint64_t *)self->ranks.data, highest = self->last.rank;
    pn_order_ranks(of->order.columns, self->batch, 0, count, ranks);
    size_t row = 0;
    while (row < count && ranks[row] > highest) row++;
    if (row < count && hands)
        highest = pn_min(highest, rank_reached_by(ranks, count, hands, ranks + count));
    for (; row < count; row++) {
        if (ranks[row] > highest) continue;
        PN_TRY(of->has_words ? offer_word(self, row, ranks[row], error)
                             : offer_bytes(self, row, ranks[row], error));
    }
    return PENNON_OK;
}

static pennon_status make_candidates(const void *user, pn_array *batch, pennon_error *error) {
    const selection *of = user;
    picker self = {.of = of, .batch = batch};
    self.last.key.memory = self.ranks.memory = self.candidate.memory = of->memory;
    const pennon_status status = pick(&self, error);
    pn_buffer_release(&self.last.key);
    pn_buffer_release(&self.ranks);
    pn_buffer_release(&self.candidate);
    pn_array_release(batch);
    *batch = self.out;
    return status;
}

static pennon_status keep_first(pn_sort_batch *sorted, size_t count, pennon_error *error) {
    if (sorted->has_words) {
        sorted->entries.size = count * sizeof(pn_keyed);
        return PENNON_OK;
    }
    pn_sort_batch all = *sorted;
    *sorted = pn_sort_batch_make(false, all.entries.memory);
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && i < count; i++)
        status = pn_sort_batch_add_bytes(sorted, pn_sort_batch_key(&all, i),
                                         pn_sort_batch_number(&all, i), error);
    pn_sort_batch_release(&all);
    return status;
}

static pennon_status tighten(selection *self, pn_sort_batch *held, pennon_error *error) {
    PN_TRY(pn_sort_batch_sort(held, error));
    PN_TRY(keep_first(held, self->wanted, error));
    const size_t at = self->wanted - 1;
    const pn_bytes key = pn_sort_batch_key(held, at);
    bound next = {self->has_words ? pn_sort_batch_entries(held)[at].key : pn_order_rank_of_key(key),
                  pn_sort_batch_number(held, at),
                  {.memory = self->memory}};
    if (!self->has_words) PN_TRY(pn_buffer_append(&next.key, key.data, key.size, error));
    pthread_mutex_lock(self->lock);
    pn_buffer_release(&self->last.key);
    self->last = next;
    pthread_mutex_unlock(self->lock);
    return PENNON_OK;
}

static pennon_status hold(pn_sort_batch *held, const pn_array *candidates, size_t first,
                          size_t count, pennon_error *error) {
    if (held->has_words)
        return pn_buffer_append(&held->entries, pn_array_value(candidates, first).data,
                                count * sizeof(pn_keyed), error);
    for (size_t i = first; i < first + count; i++) {
        const pn_bytes candidate = pn_array_value(candidates, i);
        const pn_bytes key = {candidate.data + sizeof(uint64_t), candidate.size - sizeof(uint64_t)};
        PN_TRY(
            pn_sort_batch_add_bytes(held, key, pn_load(candidate.data, sizeof(uint64_t)), error));
    }
    return PENNON_OK;
}

static pennon_status gather(void *user, const pn_array *candidates, pennon_error *error) {
    enum { AT_ONCE = 1024 };
    selection *self = user;
    self->gathered += candidates->length;
    for (size_t first = 0; first < candidates->length; first += AT_ONCE) {
        pn_sort_batch *held = pn_sorter_input(self->sorter, self->input);
        PN_TRY(hold(held, candidates, first, pn_min(candidates->length - first, AT_ONCE), error));
        const size_t count = pn_sort_batch_count(held);
        if (self->wanted <= (self->last.place == UINT64_MAX ? count : count / 2))
            PN_TRY(tighten(self, held, error));
        PN_TRY(pn_sorter_take_in_turn(self->sorter, &self->input, error));
    }
    return PENNON_OK;
}

pennon_status pn_sort_keys(pn_run *run, const pn_scan *scan, pn_order order, uint64_t wanted,
                           pn_sorter **out, uint64_t *found, pennon_error *error) {
    pennon_context *context = run->context;
    const bool has_words = order.count == 1 && pn_order_rank_is_exact(order.columns);
    *found = 0;
    PN_TRY(pn_sorter_create(context, has_words, run->threads, pn_sort_budget(context), out, error));
    if (wanted == 0) return PENNON_OK;
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    selection self = {scan->snapshot,
                      context->memory,
                      order,
                      has_words,
                      wanted,
                      &lock,
                      .last = {.rank = UINT64_MAX, .place = UINT64_MAX},
                      .sorter = *out};
    pn_scan keys = *scan;
    keys.refiner = (pn_refiner){make_candidates, &self};
    keys.is_summarised = true;
    pn_producer *candidates;
    pennon_status status = pn_scan_start(run, &keys, &candidates, error);
    if (status == PENNON_OK) status = pn_producer_drain(run, candidates, gather, &self, error);
    pn_buffer_release(&self.last.key);
    pthread_mutex_destroy(&lock);
    *found = pn_min(self.gathered, wanted);
    return status;
}
