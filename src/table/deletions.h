/* The deleted rows of a fragment, and positions that count only live rows. */
#ifndef PN_TABLE_DELETIONS_H
#define PN_TABLE_DELETIONS_H

#include "table/snapshot.h"

typedef struct pn_deletions {
    pn_cached cached;    /* ended by pn_cached_release() */
    const uint8_t *live; /* a bit for each physical row, set unless it is deleted */
    uint64_t rows;
    uint64_t deleted_rows;
    const uint32_t *ranks; /* the live rows before every 512th row */
} pn_deletions;

/* Through the cache. *out is NULL if no row is deleted. The count is checked against the
 * manifest's. */
PN_STATUS pn_deletions_load(const pn_snapshot *snapshot, const pn_fragment *fragment,
                            pn_traffic *traffic, pn_deletions **out, pennon_error *error);

/* Likewise, but from storage, of a fragment that has deletions, and whatever their count. */
PN_STATUS pn_deletions_read(const pn_snapshot *snapshot, const pn_fragment *fragment,
                            pn_traffic *traffic, pn_deletions **out, pennon_error *error);

/* These three take NULL for a fragment without deletions. */
void pn_deletions_release(pn_deletions *deletions);
/* How many live rows come before `row`, which may be the fragment's row count. */
uint64_t pn_deletions_rank(const pn_deletions *deletions, uint64_t row);
/* The live row that has `rank` live rows before it. There must be one. */
uint64_t pn_deletions_select(const pn_deletions *deletions, uint64_t rank);

/* Sets the fragment of each deleted row to NULL, which it may also be already. */
PN_STATUS pn_forget_deleted(const pn_snapshot *snapshot, pn_address *rows, size_t count,
                            pn_traffic *traffic, pennon_error *error);

/* The rows at `positions` among the table's live rows. One past the end is PENNON_INVALID_ARGUMENT,
 * with a message that gives the row count. */
PN_STATUS pn_locate_positions(const pn_snapshot *snapshot, const uint64_t *positions, size_t count,
                              pn_traffic *traffic, pn_address *out, pennon_error *error);

#endif
