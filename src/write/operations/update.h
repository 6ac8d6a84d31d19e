/* What a delete or an update does to the rows of its base. A row is never changed in place: it is
 * deleted, and moves to a new fragment, which no index covers. So no index can go stale. */
#ifndef PN_WRITE_OPERATIONS_UPDATE_H
#define PN_WRITE_OPERATIONS_UPDATE_H

#include "write/commit.h"

extern const pn_operation pn_delete_operation, pn_update_operation;
/* An update that rests on which keys the table has, and on which it lacks. */
extern const pn_operation pn_upsert_operation;

/* The rows that one fragment loses. */
typedef struct pn_lost_rows {
    uint8_t *bits; /* one for each physical row; NULL if none is set */
    uint64_t count;
    /* The commit's: the deletion file that it last wrote, and how many rows that lists. */
    const char *location;
    uint64_t file_id, file_rows;
} pn_lost_rows;

/* With stable row ids, a new fragment's first rows may have had a place before. The sequences are
 * those of these rows. */
typedef struct pn_moved_rows {
    uint64_t count;
    pn_proto_writer ids, created_at;
} pn_moved_rows;

/* The details of such a change. */
typedef struct pn_row_changes {
    pn_lost_rows *lost; /* for each of the base's fragments */
    size_t move_count;
    const pn_moved_rows *moves; /* for the change's first fragments */
    size_t key_count;           /* of an upsert that inserts rows; otherwise 0 */
    const pn_field *keys;

    /* The commit's. */
    pn_arena arena;
    pn_buffer unwritten;     /* the deletion files that the attempt needs */
    pn_proto_writer touched; /* the transaction's fields for the old fragments, or for all */
    bool is_merge;           /* the transaction is one */
} pn_row_changes;

/* Ends the commit's part. Unless a version may name them, it deletes the deletion files. */
void pn_row_changes_end(pn_row_changes *changes, const pn_target *target, bool may_be_committed);

#endif
