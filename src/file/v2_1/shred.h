/* Shredding: turning the rows of a batch into one leaf's levels and values, as levels.h draws them.
 */
#ifndef PN_FILE_V2_1_SHRED_H
#define PN_FILE_V2_1_SHRED_H

#include "file/v2_1/page_draft.h"

/* Scratch memory. Its buffers start empty. */
typedef struct pn_shredder {
    pn_buffer entries, next_entries, slot_levels, picks;
    bool prunes_dictionaries; /* as in pn_file_options */
} pn_shredder;

void pn_shredder_init(pn_shredder *shredder, pn_memory *memory);
void pn_shredder_release(pn_shredder *shredder);

typedef struct pn_shred_size {
    uint64_t entries, gaps, bytes; /* gaps are the entries without a slot */
} pn_shred_size;

/* About what a range of rows would add to a draft, and no fewer entries or gaps. */
pn_shred_size pn_shred_measure(const pn_leaf *leaf, const pn_array *batch, pn_rows rows);

/* False if the keys of a dictionary field could run out on that batch. */
bool pn_shred_has_keys_for(const pn_page_draft *draft, const pn_array *batch);

PN_STATUS pn_shred(pn_shredder *shredder, const pn_array *batch, pn_rows rows, pn_page_draft *to,
                   pennon_error *error);

#endif
