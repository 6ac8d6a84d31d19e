/* One thread's scratch memory and counters, reused from read to read so that they stay in cache. */
#ifndef PN_FILE_WORKSPACE_H
#define PN_FILE_WORKSPACE_H

#include "arrow/array.h"
#include "encoding/compression.h"
#include "storage/store.h"

typedef struct pn_workspace {
    pn_memory *memory; /* for any other buffer that a read needs */
    pn_traffic traffic;
    uint64_t rows_decoded;
    pn_buffer stored; /* bytes as the file has them */
    pn_inflater inflater;
} pn_workspace;

void pn_workspace_init(pn_workspace *work, pn_memory *memory);
/* Accepts {0}. */
void pn_workspace_release(pn_workspace *work);

#endif
