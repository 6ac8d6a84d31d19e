#include "write/blob_window.h"

#include "runtime/cancel_scope.h"
#include "runtime/context.h"
#include "runtime/parallel.h"

enum { MOST_JOINED_BYTES = 2 << 20, MOST_BLOBS = 16 << 10 };

/* One range of one file. */
typedef struct span {
    pn_blob_place place;
    pn_buffer content;
} span;

typedef struct blob {
    size_t span; /* SIZE_MAX if it is empty */
    uint64_t offset, size;
} blob;

static span *spans_of(const pn_blob_window *self) { return (span *)self->spans.data; }

static size_t span_count(const pn_blob_window *self) { return self->spans.size / sizeof(span); }

/* The size of a whole file is not known before it is opened, so it fills a window. */
bool pn_blob_window_has_room(const pn_blob_window *self, const pn_blob_place *place) {
    if (self->blobs.size == 0) return true;
    return self->blobs.size < MOST_BLOBS * sizeof(blob) && !place->is_whole &&
           pn_within(self->bytes, place->size, self->table->context->memory_bytes / 4);
}

static bool can_join(const pn_blob_place *last, const pn_blob_place *next) {
    if (last->is_whole || next->is_whole || next->position < last->position) return false;
    const uint64_t offset = next->position - last->position;
    return pn_within(offset, next->size, MOST_JOINED_BYTES) && offset >= last->size &&
           offset - last->size <= PN_REMOTE_GAP && strcmp(last->location, next->location) == 0;
}

pennon_status pn_blob_window_add(pn_blob_window *self, const pn_blob_place *place,
                                 pennon_error *error) {
    blob added = {.span = SIZE_MAX, .size = place->size};
    pn_blob_place *last = span_count(self) ? &spans_of(self)[span_count(self) - 1].place : NULL;
    if (place->location && last && can_join(last, place)) {
        added.offset = place->position - last->position;
        self->bytes += added.offset + added.size - last->size;
        last->size = added.offset + added.size;
    } else if (place->location) {
        const span opened = {*place, .content.memory = self->table->context->memory};
        PN_TRY(pn_buffer_append(&self->spans, &opened, sizeof opened, error));
        self->bytes = place->is_whole ? UINT64_MAX : self->bytes + place->size;
    }
    if (place->location) added.span = span_count(self) - 1;
    return pn_buffer_append(&self->blobs, &added, sizeof added, error);
}

static pennon_status read_span(void *user, size_t item, pennon_error *error) {
    const pn_blob_window *self = user;
    span *wanted = &spans_of(self)[item];
    pn_object *object;
    PN_TRY(pn_cancel_scope_check(error));
    PN_TRY(pn_blob_open_file(self->table, &wanted->place, NULL, &object, error));
    const pennon_status status =
        pn_object_read(object, wanted->place.position, wanted->place.size, &wanted->content, error);
    pn_object_close(object);
    return status;
}

pennon_status pn_blob_window_read(pn_blob_window *self, pennon_error *error) {
    const pennon_context *context = self->table->context;
    const bool waits = span_count(self) && pn_location_is_remote(spans_of(self)->place.location);
    return pn_parallel_for(waits ? context->waiting_pool : context->pool, span_count(self),
                           read_span, self, error);
}

pn_bytes pn_blob_window_get(const pn_blob_window *self, size_t number) {
    const blob *wanted = (const blob *)self->blobs.data + number;
    if (wanted->span == SIZE_MAX) return (pn_bytes){0};
    const span *within = &spans_of(self)[wanted->span];
    if (within->place.is_whole) return pn_buffer_bytes(&within->content);
    return (pn_bytes){within->content.data + wanted->offset, wanted->size};
}

void pn_blob_window_release(pn_blob_window *self) {
    for (size_t i = 0; i < span_count(self); i++) pn_buffer_release(&spans_of(self)[i].content);
    pn_buffer_release(&self->spans);
    pn_buffer_release(&self->blobs);
}
