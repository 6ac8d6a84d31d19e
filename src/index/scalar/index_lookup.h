/* Putting questions to whichever of a column's indexes answers them best in each fragment. */
#ifndef PN_INDEX_SCALAR_INDEX_LOOKUP_H
#define PN_INDEX_SCALAR_INDEX_LOOKUP_H

#include "index/scalar/scalar_probe.h"

/* The rows that are left by the conditions so far, for each fragment in table order. */
typedef struct pn_remainder {
    pn_row_set *sets;
    bool *is_loose; /* some of them may fail those conditions */
} pn_remainder;

/* What became of an index, from the least to the most telling. */
typedef enum pn_index_use {
    PN_INDEX_UNASKED,
    PN_INDEX_DEARER, /* than a scan */
    PN_INDEX_USED
} pn_index_use;

typedef struct pn_index_note {
    pn_index_use use;
    const char *trouble; /* why a segment was passed over, or NULL */
} pn_index_note;

typedef struct pn_index_lookup {
    pn_arena arena;
    pn_scalar_probe probe;
    pn_index_note *notes; /* for each index of the list */
    bool has_used_index;
    uint8_t *answers; /* for each fragment, how well the present question is answered */
} pn_index_lookup;

/* The arguments outlive the lookup. The caller releases it, also after a failure. */
PN_STATUS pn_index_lookup_init(pn_index_lookup *lookup, const pn_snapshot *snapshot,
                               const pn_index_list *list, const pn_filter *filter,
                               pn_workspace *work, pennon_error *error);
void pn_index_lookup_release(pn_index_lookup *lookup);

/* Whether an index takes a question about a field's values, or about the labels in its lists. */
bool pn_index_serves(const pn_index *index, const pn_question *question, bool labels);

/* Takes from `rows` those that the indexes show not to be an answer. Fills in what `question` has
 * besides its field, its type, and its condition or its labels. */
PN_STATUS pn_index_lookup_ask(pn_index_lookup *lookup, pn_question *question, pn_remainder *rows);

#endif
