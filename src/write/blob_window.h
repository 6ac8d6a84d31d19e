/* The bytes of blobs that are to be copied, read some at a time. Neighbours in a file take one
 * request, and the requests run side by side. */
#ifndef PN_WRITE_BLOB_WINDOW_H
#define PN_WRITE_BLOB_WINDOW_H

#include "table/blob.h"

/* It starts with its table, and the rest zero. */
typedef struct pn_blob_window {
    const pn_snapshot *table;
    pn_buffer blobs, spans;
    uint64_t bytes; /* of the spans */
} pn_blob_window;

/* An empty window takes a blob of any size. */
bool pn_blob_window_has_room(const pn_blob_window *self, const pn_blob_place *place);
/* The place's location lasts as long as the window. One without a location is empty. */
PN_STATUS pn_blob_window_add(pn_blob_window *self, const pn_blob_place *place, pennon_error *error);
PN_STATUS pn_blob_window_read(pn_blob_window *self, pennon_error *error);
/* Blobs are numbered from 0 as they were added. */
pn_bytes pn_blob_window_get(const pn_blob_window *self, size_t number);
void pn_blob_window_release(pn_blob_window *self);

#endif
