/* The fragment reuse index. A compaction that leaves the indexes as they are records in it where
 * the rows went, so that the addresses which they hold can still be followed. */
#ifndef PN_INDEX_REUSE_H
#define PN_INDEX_REUSE_H

#include "table/snapshot.h"

/* One rewrite lists its old fragments, then its new ones. */
typedef struct pn_rewritten {
    uint32_t id;
    bool is_new;
    bool is_first; /* of its rewrite */
} pn_rewritten;

/* {0} if the table has none. */
typedef struct pn_reuse {
    bool is_opaque;        /* it also records moves of a kind that we cannot follow */
    size_t rounds;         /* of compaction: no row has moved more often */
    uint64_t last_version; /* that a round was planned on */
    uint32_t first_new_id; /* the lowest of the fragments that they made */
    pn_buffer made;        /* the ids of those, as ascending uint32_t */
    pn_buffer fragments;   /* of pn_rewritten, oldest first */
    pn_buffer moves;
} pn_reuse;

/* `directory` and `details` are those of its segment. */
PN_STATUS pn_reuse_read(const pn_snapshot *snapshot, const char *directory, pn_bytes details,
                        pn_traffic *traffic, pn_reuse *out, pennon_error *error);
void pn_reuse_release(pn_reuse *reuse);

bool pn_reuse_has_made(const pn_reuse *reuse, uint32_t fragment_id);

uint64_t pn_reuse_follow_moves(const pn_reuse *reuse, uint64_t address);

/* The last address of a row. That of a row which was left behind is in a fragment that is gone. */
static inline uint64_t pn_reuse_follow(const pn_reuse *reuse, uint64_t address) {
    return reuse->moves.size ? pn_reuse_follow_moves(reuse, address) : address;
}

#endif
