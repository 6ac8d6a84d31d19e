/* The draft of a page: one leaf's levels and values, as they gather before they are encoded. */
#ifndef PN_FILE_V2_1_PAGE_DRAFT_H
#define PN_FILE_V2_1_PAGE_DRAFT_H

#include "encoding/distinct.h"
#include "file/v2_1/leaves.h"

typedef struct pn_page_draft {
    const pn_leaf *leaf;
    uint64_t rows;    /* each item of a fixed-size list of structs counts as one */
    pn_levels levels; /* by the leaf's layers; `def` is empty as long as nothing can be null */
    /* One for each slot, with whatever lay under its nulls. Of a dictionary field, u32 codes. */
    pn_array values;
    pn_distinct dictionary; /* of a dictionary field: the entries of all batches so far */
    pn_dictionary *source;  /* the last that was added whole, which the next batch may share */
    pn_buffer source_codes; /* a u32 for each of its entries */
} pn_page_draft;

/* Leaves *draft fit for pn_page_draft_release() when it fails. */
PN_STATUS pn_page_draft_init(pn_page_draft *draft, const pn_leaf *leaf, pn_memory *memory,
                             pennon_error *error);
/* Accepts {0}, and leaves that. */
void pn_page_draft_release(pn_page_draft *draft);
size_t pn_page_draft_bytes(const pn_page_draft *draft);
/* The entries without a slot at its end. */
size_t pn_page_draft_gaps(const pn_page_draft *draft);
/* Makes room for it to go on as it began until it has `bytes`, so that nothing is copied again. */
PN_STATUS pn_page_draft_reserve(pn_page_draft *draft, size_t bytes, pennon_error *error);

/* Such a struct is stored as a page without values, which other readers take as valid. */
static inline bool pn_has_no_fields(const pn_array *array) {
    return array->layout == PN_LAYOUT_STRUCT && array->child_count == 0;
}

#endif
