/* One thread's scratch memory and counters, reused from read to read so that they stay in cache. */
#ifndef PN_FILE_WORKSPACE_H
#define PN_FILE_WORKSPACE_H

#include "arrow/array.h"
#include "encoding/decode.h"
#include "file/inflated.h"
#include "storage/store.h"

/* Repetition and definition levels, as arrays of u16. One that a page lacks stays empty. */
typedef struct pn_levels {
    size_t count;
    pn_array rep;
    pn_array def;
} pn_levels;

static inline void pn_levels_clear(pn_levels *levels) {
    levels->count = 0;
    pn_array_clear(&levels->rep);
    pn_array_clear(&levels->def);
}

/* Where this thread puts the metadata that it parses of one file; see parsed.h. */
typedef struct pn_slab_cursor {
    uint64_t serial; /* of the file, which may be gone */
    uint8_t *next;
    size_t room, used;
} pn_slab_cursor;

typedef struct pn_workspace {
    pn_memory *memory; /* for any other buffer that a read needs */
    pn_traffic traffic;
    uint64_t rows_decoded;
    pn_buffer stored; /* bytes as the file has them */
    pn_decoder decoder;
    pn_array codes; /* into the page's dictionary; or the ends of runs */
    pn_inflated_holder inflated;
    pn_slab_cursor slab;

    /* For formats 2.1 and 2.2. */
    pn_levels levels;       /* of the rows read from the current page */
    pn_levels chunk_levels; /* of a chunk that is wanted in part */
    pn_array run_values;
    pn_buffer zipped, visits, masks, row_starts, picks;
} pn_workspace;

void pn_workspace_init(pn_workspace *work, pn_memory *memory);
/* Accepts {0}. */
void pn_workspace_release(pn_workspace *work);

#endif
