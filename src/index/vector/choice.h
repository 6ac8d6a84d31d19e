/* Choosing the vector index that serves a search. */
#ifndef PN_INDEX_VECTOR_CHOICE_H
#define PN_INDEX_VECTOR_CHOICE_H

#include "index/vector/model.h"

typedef struct pn_vector_request {
    const pn_field *column; /* the vectors themselves, not a struct around them */
    bool has_metric;        /* without one, an index's own is taken */
    pn_metric metric;
    bool is_exact;    /* choose none; only find the metric */
    const char *name; /* of the only index to consider; may be NULL */
} pn_vector_request;

typedef struct pn_chosen_segment {
    const pn_segment *segment;
    pn_vector_model *model;
} pn_chosen_segment;

typedef struct pn_vector_choice {
    pn_index_list *list;
    pn_metric metric;
    const pn_index *index; /* NULL: the search is exact */
    size_t count;
    pn_chosen_segment *segments; /* those of the index that can be used and cover any row */
    pn_text skipped;             /* a line for each index or segment that is passed over, and why */
} pn_vector_choice;

/* Reads the models of the candidates, but no partition. The caller releases *out, also after a
 * failure. */
PN_STATUS pn_vector_choose(const pn_snapshot *snapshot, const pn_vector_request *wanted,
                           pn_vector_choice *out, pennon_error *error);
/* Accepts {0}. */
void pn_vector_choice_release(pn_vector_choice *choice);

/* The live rows that its segments cover. */
uint64_t pn_vector_choice_rows(const pn_vector_choice *choice);
bool pn_vector_choice_covers(const pn_vector_choice *choice, const pn_snapshot *snapshot,
                             const pn_fragment *fragment);

bool pn_may_be_vector_index(const pn_snapshot *snapshot, const pn_index *index,
                            const pn_segment *segment);

/* The metric that a segment's entry in the manifest gives, as those of recent writers do. */
bool pn_segment_metric(const pn_segment *segment, pn_metric *out);

#endif
