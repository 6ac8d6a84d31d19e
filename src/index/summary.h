/* An index as a listing shows it. */
#ifndef PN_INDEX_SUMMARY_H
#define PN_INDEX_SUMMARY_H

#include "index/list.h"

typedef struct pn_index_summary {
    const char *type;
    const char *columns;
    const char *metric;  /* may be NULL */
    uint64_t rows;       /* the live ones that it covers */
    bool is_usable;      /* one of its segments is */
    const char *problem; /* of the first segment that is not; may be NULL */
} pn_index_summary;

/* A damaged or missing file is a problem, not a failure. The texts live in `arena`, or in the
 * index's list. */
PN_STATUS pn_index_summarise(const pn_snapshot *snapshot, const pn_index_list *list,
                             const pn_index *index, pn_arena *arena, pn_index_summary *out,
                             pennon_error *error);

#endif
