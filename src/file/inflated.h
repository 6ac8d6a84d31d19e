/* Compressed buffers of format 2.0, which can only be inflated whole. One may hold a million rows,
 * so a thread keeps it for its next rows, and the threads of a read share a single copy. A
 * read of many such columns needs one of each at once; those beyond its budget wait on disk. */
#ifndef PN_FILE_INFLATED_H
#define PN_FILE_INFLATED_H

#include <pthread.h>

#include "base/buffer.h"
#include "runtime/spill.h"

typedef struct pn_inflated pn_inflated;

/* The buffers that some thread of a read holds. It owns nothing once they have let go. */
typedef struct pn_inflated_set {
    pthread_mutex_t lock;
    pthread_cond_t settled;
    size_t budget; /* of the memory that they are in */
    pn_inflated *first;
    pn_spill spill; /* its owner releases it */
} pn_inflated_set;
#define PN_INFLATED_SET_INIT(bytes) \
    { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .budget = (bytes) }

/* What one thread holds: the latest buffer of each slot. */
typedef struct pn_inflated_holder {
    pn_inflated_set *set; /* NULL if it shares with nobody */
    pn_buffer held;       /* pointers */
} pn_inflated_holder;

typedef struct pn_inflated_key {
    uint64_t slot; /* a field's buffer, of which there is one in each page */
    uint64_t page;
} pn_inflated_key;

typedef pennon_status pn_inflate_fn(const void *user, pn_buffer *into, pennon_error *error);

/* Calls `inflate` unless a thread has. *out lasts until the holder moves on in that slot. */
PN_STATUS pn_inflated_get(pn_inflated_holder *holder, pn_inflated_key key, pn_inflate_fn *inflate,
                          const void *user, pn_bytes *out, pennon_error *error);

/* Accepts {0}. */
void pn_inflated_release(pn_inflated_holder *holder);

#endif
