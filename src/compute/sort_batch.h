/* Pairs of a key and a number, sorted in memory by both. Keys are as in sort_keys.h. */
#ifndef PN_COMPUTE_SORT_BATCH_H
#define PN_COMPUTE_SORT_BATCH_H

#include "base/buffer.h"
#include "base/sort.h"

/* A pair whose key is bytes is a record: u64 number, u64 size, the key. */
enum { PN_SORT_RECORD_HEAD = 16 };

static inline uint64_t pn_sort_record_number(const uint8_t *record) { return pn_load(record, 8); }

static inline pn_bytes pn_sort_record_key(const uint8_t *record) {
    return (pn_bytes){record + PN_SORT_RECORD_HEAD, pn_load(record + 8, 8)};
}

typedef struct pn_sort_batch {
    bool has_words;
    /* Of pn_keyed: a word and its number, or else scratch and the position of a record. */
    pn_buffer entries;
    pn_buffer records;
} pn_sort_batch;

pn_sort_batch pn_sort_batch_make(bool has_words, pn_memory *memory);
void pn_sort_batch_clear(pn_sort_batch *batch);
/* Leaves it empty and usable. */
void pn_sort_batch_release(pn_sort_batch *batch);

static inline PN_STATUS pn_sort_batch_add_word(pn_sort_batch *batch, uint64_t key, uint64_t number,
                                               pennon_error *error) {
    PN_TRY(pn_buffer_reserve(&batch->entries, sizeof(pn_keyed), error));
    *(pn_keyed *)pn_buffer_end(&batch->entries) = (pn_keyed){key, number};
    batch->entries.size += sizeof(pn_keyed);
    return PENNON_OK;
}
PN_STATUS pn_sort_batch_add_bytes(pn_sort_batch *batch, pn_bytes key, uint64_t number,
                                  pennon_error *error);

/* Of fewer than 2^32 pairs. */
PN_STATUS pn_sort_batch_sort(pn_sort_batch *batch, pennon_error *error);

static inline size_t pn_sort_batch_count(const pn_sort_batch *batch) {
    return batch->entries.size / sizeof(pn_keyed);
}

static inline size_t pn_sort_batch_bytes(const pn_sort_batch *batch) {
    return batch->entries.size + batch->records.size;
}

static inline const pn_keyed *pn_sort_batch_entries(const pn_sort_batch *batch) {
    return (const pn_keyed *)batch->entries.data;
}

static inline const uint8_t *pn_sort_batch_record(const pn_sort_batch *batch, size_t i) {
    return batch->records.data + pn_sort_batch_entries(batch)[i].item;
}

static inline uint64_t pn_sort_batch_number(const pn_sort_batch *batch, size_t i) {
    return batch->has_words ? pn_sort_batch_entries(batch)[i].item
                            : pn_sort_record_number(pn_sort_batch_record(batch, i));
}

/* Equal keys have equal bytes here, but those of a word do not order. */
static inline pn_bytes pn_sort_batch_key(const pn_sort_batch *batch, size_t i) {
    if (!batch->has_words) return pn_sort_record_key(pn_sort_batch_record(batch, i));
    return (pn_bytes){(const uint8_t *)&pn_sort_batch_entries(batch)[i].key, sizeof(uint64_t)};
}

#endif
