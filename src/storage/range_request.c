#include "storage/range_request.h"

#include "storage/backend.h"

/* A reply arrives in pieces of 16 KiB, and larger writes cost the system much less. */
enum { SPILL_WRITE = 128 << 10 };

typedef struct receiver {
    pn_sink sink;
    pn_range_request *request;
    pn_buffer unwritten; /* has room for SPILL_WRITE bytes, if any block is spilled */
    uint64_t position;   /* of those, in the spill */
} receiver;

static void flush(receiver *self) {
    self->request->has_spill_failed |=
        pn_spill_write(self->request->spill, self->position, pn_buffer_bytes(&self->unwritten),
                       NULL) != PENNON_OK;
    self->unwritten.size = 0;
}

/* Returns how many of the bytes it took. */
static size_t put_in_spill(receiver *self, uint64_t position, pn_bytes bytes) {
    if (position != self->position + self->unwritten.size || self->unwritten.size == SPILL_WRITE) {
        flush(self);
        self->position = position;
    }
    const size_t size = pn_min(bytes.size, SPILL_WRITE - self->unwritten.size);
    memcpy(pn_buffer_end(&self->unwritten), bytes.data, size);
    self->unwritten.size += size;
    return size;
}

static void put(pn_sink *sink, size_t at, pn_bytes bytes) {
    receiver *self = (receiver *)sink;
    for (size_t done = 0, size; done < bytes.size; done += size) {
        const size_t block = (at + done) / PN_RANGE_BLOCK, skip = (at + done) % PN_RANGE_BLOCK;
        uint8_t *into = self->request->blocks[block].into;
        size = pn_min(bytes.size - done, PN_RANGE_BLOCK - skip);
        if (into) {
            memcpy(into + skip, bytes.data + done, size);
        } else {
            size = put_in_spill(self, self->request->blocks[block].position + skip,
                                (pn_bytes){bytes.data + done, size});
        }
    }
}

static bool is_any_spilled(const pn_range_request *request) {
    for (size_t block = 0; block * PN_RANGE_BLOCK < request->size; block++) {
        if (!request->blocks[block].into) return true;
    }
    return false;
}

pennon_status pn_range_request_send(pn_range_request *request, pennon_error *error) {
    pn_object *object = request->object;
    receiver self = {{put}, request, .unwritten = {.memory = request->memory, .shuns_heap = true}};
    if (is_any_spilled(request))
        PN_TRY(pn_buffer_reserve(&self.unwritten, pn_min(request->size, SPILL_WRITE), error));
    const pennon_status status =
        object->backend->stream(object, request->offset, request->size, &self.sink, error);
    if (status == PENNON_OK) {
        flush(&self);
        pn_traffic_add(object->traffic, request->size);
    }
    pn_buffer_release(&self.unwritten);
    return status;
}

static void keep_spilled(const pn_range_request *request, uint64_t position, pn_read range) {
    enum { STEP = 64 * PN_DISK_BLOCK };
    uint8_t *bytes = pn_malloc(STEP);
    for (size_t done = 0; bytes && done < range.size; done += STEP) {
        const size_t size = pn_min(range.size - done, STEP);
        if (pn_spill_read(request->spill, position + done, size, bytes, NULL) != PENNON_OK) break;
        pn_disk_entry_write(&request->object->on_disk, range.offset + done,
                            (pn_bytes){bytes, size});
    }
    pn_free(bytes);
}

void pn_range_request_keep(const pn_range_request *request) {
    const pn_disk_entry *entry = &request->object->on_disk;
    for (size_t block = 0; entry->cache && block * PN_RANGE_BLOCK < request->size; block++) {
        const size_t at = block * PN_RANGE_BLOCK;
        const pn_read range = {request->offset + at, pn_min(request->size - at, PN_RANGE_BLOCK),
                               request->blocks[block].into};
        if (range.into) {
            pn_disk_entry_write(entry, range.offset, (pn_bytes){range.into, range.size});
        } else if (!request->has_spill_failed) {
            keep_spilled(request, request->blocks[block].position, range);
        }
    }
}
