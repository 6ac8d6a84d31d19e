#include "write/index/vector/shuffle.h"

#include <pthread.h>

#include "base/alloc.h"
#include "runtime/spill.h"

typedef struct bucket {
    pn_buffer held;
    uint64_t count; /* with those in runs */
} bucket;

struct pn_shuffle {
    pthread_mutex_t lock;
    size_t partition_count, record_size, most_bytes, held_bytes;
    pn_spill spill;
    pn_buffer runs; /* for each, as uint64_t: where each partition starts, and the last ends */
    bucket buckets[];
};

pennon_status pn_shuffle_create(size_t partition_count, size_t record_size, size_t most_bytes,
                                pn_shuffle **out, pennon_error *error) {
    pn_shuffle *self = *out = pn_calloc(1, sizeof *self + partition_count * sizeof(bucket));
    if (!self) return pn_out_of_memory(error);
    pthread_mutex_init(&self->lock, NULL);
    self->partition_count = partition_count;
    self->record_size = record_size;
    self->most_bytes = most_bytes;
    return PENNON_OK;
}

void pn_shuffle_destroy(pn_shuffle *shuffle) {
    if (!shuffle) return;
    for (size_t i = 0; i < shuffle->partition_count; i++)
        pn_buffer_release(&shuffle->buckets[i].held);
    pn_buffer_release(&shuffle->runs);
    pn_spill_release(&shuffle->spill);
    pthread_mutex_destroy(&shuffle->lock);
    pn_free(shuffle);
}

static pennon_status write_run(pn_shuffle *self, pennon_error *error) {
    uint64_t position;
    if (!pn_spill_reserve(&self->spill, self->held_bytes, &position))
        return pn_fail(error, PENNON_STORAGE,
                       "the index does not fit in memory, and there is no room for a temporary "
                       "file; set TMPDIR to a folder with room");
    for (size_t i = 0; i < self->partition_count; i++) {
        pn_buffer *held = &self->buckets[i].held;
        PN_TRY(pn_buffer_append(&self->runs, &position, sizeof position, error));
        PN_TRY(pn_spill_write(&self->spill, position, pn_buffer_bytes(held), error));
        position += held->size;
        pn_buffer_release(held);
    }
    self->held_bytes = 0;
    return pn_buffer_append(&self->runs, &position, sizeof position, error);
}

static pennon_status add_records(pn_shuffle *self, const uint8_t *records,
                                 const uint32_t *partitions, size_t count, pennon_error *error) {
    if (self->held_bytes >= self->most_bytes) PN_TRY(write_run(self, error));
    for (size_t i = 0; i < count; i++, records += self->record_size) {
        bucket *into = &self->buckets[partitions[i]];
        PN_TRY(pn_buffer_append(&into->held, records, self->record_size, error));
        into->count++;
        self->held_bytes += self->record_size;
    }
    return PENNON_OK;
}

pennon_status pn_shuffle_add(pn_shuffle *shuffle, const uint8_t *records,
                             const uint32_t *partitions, size_t count, pennon_error *error) {
    pthread_mutex_lock(&shuffle->lock);
    const pennon_status status = add_records(shuffle, records, partitions, count, error);
    pthread_mutex_unlock(&shuffle->lock);
    return status;
}

uint64_t pn_shuffle_count(const pn_shuffle *shuffle, size_t partition) {
    return shuffle->buckets[partition].count;
}

pennon_status pn_shuffle_read(const pn_shuffle *shuffle, size_t partition, pn_buffer *append_to,
                              pennon_error *error) {
    const bucket *from = &shuffle->buckets[partition];
    const uint64_t *starts = (const uint64_t *)shuffle->runs.data;
    PN_TRY(pn_buffer_reserve(append_to, from->count * shuffle->record_size, error));
    for (size_t at = partition; at < shuffle->runs.size / sizeof *starts;
         at += shuffle->partition_count + 1) {
        const size_t size = starts[at + 1] - starts[at];
        PN_TRY(pn_spill_read(&shuffle->spill, starts[at], size, pn_buffer_end(append_to), error));
        append_to->size += size;
    }
    return pn_buffer_append(append_to, from->held.data, from->held.size, error);
}
