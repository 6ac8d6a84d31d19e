/* Room on disk for what one read or write cannot keep in memory: a file without a name, which no
 * other user can open and no crash leaves behind. It lies in $TMPDIR, or else in /tmp. */
#ifndef PN_RUNTIME_SPILL_H
#define PN_RUNTIME_SPILL_H

#include "base/buffer.h"

/* Starts as {0}. Its owner keeps calls that change it apart; any thread may read and write. */
typedef struct pn_spill {
    bool was_tried, is_open;
    int descriptor;
    uint64_t limit, end;
    pn_buffer gaps; /* freed room before `end`, by position; no two touch */
} pn_spill;

/* How many bytes it can hold in all: half of the disk's free space, or less if that is memory. The
 * first call makes the file. 0 if there can be none. */
uint64_t pn_spill_limit(pn_spill *spill);

/* False if there is no room. What has been freed is used again, since the system would take longer
 * to drop its pages and make new ones than to overwrite them. */
bool pn_spill_reserve(pn_spill *spill, uint64_t size, uint64_t *position);
void pn_spill_free(pn_spill *spill, uint64_t position, uint64_t size);

PN_STATUS pn_spill_write(const pn_spill *spill, uint64_t position, pn_bytes bytes,
                         pennon_error *error);
PN_STATUS pn_spill_read(const pn_spill *spill, uint64_t position, size_t size, void *into,
                        pennon_error *error);

/* What has been written, to be read in place. Its data is NULL after a failure. */
pn_bytes pn_spill_map(const pn_spill *spill, uint64_t position, size_t size);
/* What has been read of it no longer counts as the process's memory. Threads may go on reading. */
void pn_spill_forget(pn_bytes mapped);
void pn_spill_unmap(pn_bytes mapped);

void pn_spill_release(pn_spill *spill);

/* For what is needed whole, but is beyond the budget. Its large buffers are such files, mapped, so
 * that the system can page them out; without room for one, a buffer is plain memory. NULL when
 * memory runs out. */
pn_memory *pn_paged_memory_create(void);

#endif
