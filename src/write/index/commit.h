/* Committing new segments of indexes, and the removal of old ones. */
#ifndef PN_WRITE_INDEX_COMMIT_H
#define PN_WRITE_INDEX_COMMIT_H

#include "write/commit.h"
#include "write/index/segment.h"

extern const pn_operation pn_create_index_operation;

/* What happens to the index of one name, which the base need not have. Edits of one
 * index share their `kept`. */
typedef struct pn_index_edit {
    const char *name;
    /* A bit for each segment that it has in the base: whether that stays. NULL for none. */
    const uint8_t *kept;
    /* The segment that it gains, if that has an entry. */
    pn_new_segment added;
    int32_t field_id;
    const uint8_t *covered; /* as in the segment's request */
} pn_index_edit;

/* A prepared change of that operation, as pn_commit() commits it. */
PN_STATUS pn_commit_index_edits(const pn_target *target, pn_change *change,
                                const pn_index_edit *edits, size_t count, pennon_dataset **out,
                                pennon_error *error);

#endif
