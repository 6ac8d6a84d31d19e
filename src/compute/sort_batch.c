/* Words go through a radix sort. Keys of bytes go through it a digit of 7 bytes at a time, for as
 * long as several of them tie. */
#include "compute/sort_batch.h"

enum { DIGIT_BYTES = 7, GOES_ON = DIGIT_BYTES + 1 };

pn_sort_batch pn_sort_batch_make(bool has_words, pn_memory *memory) {
    return (pn_sort_batch){has_words, {.memory = memory}, {.memory = memory}};
}

void pn_sort_batch_clear(pn_sort_batch *batch) { batch->entries.size = batch->records.size = 0; }

void pn_sort_batch_release(pn_sort_batch *batch) {
    pn_buffer_release(&batch->entries);
    pn_buffer_release(&batch->records);
}

pennon_status pn_sort_batch_add_bytes(pn_sort_batch *batch, pn_bytes key, uint64_t number,
                                      pennon_error *error) {
    PN_TRY(pn_sort_batch_add_word(batch, 0, batch->records.size, error));
    PN_TRY(pn_buffer_reserve(&batch->records, PN_SORT_RECORD_HEAD + key.size, error));
    uint8_t *record = pn_buffer_end(&batch->records);
    pn_store_uint(record, number, 8);
    pn_store_uint(record + 8, key.size, 8);
    pn_copy(record + PN_SORT_RECORD_HEAD, key.data, key.size);
    batch->records.size += PN_SORT_RECORD_HEAD + key.size;
    return PENNON_OK;
}

static size_t count_ties(const pn_keyed *entries, size_t count) {
    size_t ties = 1;
    while (ties < count && entries[ties].key == entries->key) ties++;
    return ties;
}

static void order_equal_words(pn_keyed *entries, pn_keyed *spare, size_t count) {
    size_t ascending = 1;
    while (ascending < count && entries[ascending - 1].item <= entries[ascending].item) ascending++;
    if (ascending == count) return;
    const uint64_t word = entries->key;
    for (size_t i = 0; i < count; i++) entries[i].key = entries[i].item;
    pn_sort_keyed(entries, spare, count);
    for (size_t i = 0; i < count; i++) entries[i].key = word;
}

static void sort_words(pn_keyed *entries, pn_keyed *spare, size_t count) {
    pn_sort_keyed(entries, spare, count);
    for (size_t first = 0, ties; first < count; first += ties) {
        ties = count_ties(entries + first, count - first);
        order_equal_words(entries + first, spare, ties);
    }
}

/* Its lowest byte says how many bytes the key has from there on, up to GOES_ON. The load may reach
 * into the buffer's slack. */
static uint64_t digit_at(pn_bytes key, size_t depth) {
    const size_t left = key.size - depth;
    const uint64_t mask = ((uint64_t)1 << 8 * pn_min(left, DIGIT_BYTES)) - 1;
    return __builtin_bswap64(pn_load(key.data + depth, 8) & mask) | pn_min(left, GOES_ON);
}

/* Entries whose keys agree in their first `depth` bytes. */
typedef struct group {
    size_t first, count, depth;
} group;

static pennon_status sort_group(pn_sort_batch *batch, group some, pn_keyed *spare,
                                pn_buffer *pending, pennon_error *error) {
    pn_keyed *entries = (pn_keyed *)batch->entries.data + some.first;
    const uint8_t *records = batch->records.data;
    for (size_t i = 0; i < some.count; i++)
        entries[i].key = digit_at(pn_sort_record_key(records + entries[i].item), some.depth);
    pn_sort_keyed(entries, spare, some.count);
    for (size_t first = 0, ties; first < some.count; first += ties) {
        ties = count_ties(entries + first, some.count - first);
        if (ties == 1) continue;
        if ((uint8_t)entries[first].key == GOES_ON) {
            const group deeper = {some.first + first, ties, some.depth + DIGIT_BYTES};
            PN_TRY(pn_buffer_append(pending, &deeper, sizeof deeper, error));
            continue;
        }
        for (size_t i = first; i < first + ties; i++)
            entries[i].key = pn_sort_record_number(records + entries[i].item);
        pn_sort_keyed(entries + first, spare, ties);
    }
    return PENNON_OK;
}

static pennon_status sort_records(pn_sort_batch *batch, pn_keyed *spare, pennon_error *error) {
    pn_buffer pending = {.memory = batch->entries.memory};
    group next = {0, pn_sort_batch_count(batch), 0};
    pennon_status status;
    while ((status = sort_group(batch, next, spare, &pending, error)) == PENNON_OK &&
           pending.size) {
        pending.size -= sizeof next;
        memcpy(&next, pn_buffer_end(&pending), sizeof next);
    }
    pn_buffer_release(&pending);
    return status;
}

pennon_status pn_sort_batch_sort(pn_sort_batch *batch, pennon_error *error) {
    const size_t count = pn_sort_batch_count(batch);
    if (count < 2) return PENNON_OK;
    pn_buffer spare = {.memory = batch->entries.memory};
    PN_TRY(pn_buffer_reset(&spare, batch->entries.size, error));
    pennon_status status = PENNON_OK;
    if (batch->has_words) {
        sort_words((pn_keyed *)batch->entries.data, (pn_keyed *)spare.data, count);
    } else {
        status = sort_records(batch, (pn_keyed *)spare.data, error);
    }
    pn_buffer_release(&spare);
    return status;
}
