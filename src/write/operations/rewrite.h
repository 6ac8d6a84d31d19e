/* Replacing fragments by others that hold the same live rows in the same order.
 *
 * A manifest lists its fragments by id, and new fragments get the highest. So that the table keeps
 * its order, every fragment after the first rewritten one is replaced too, if only by one that has
 * the same files under a new id. */
#ifndef PN_WRITE_OPERATIONS_REWRITE_H
#define PN_WRITE_OPERATIONS_REWRITE_H

#include "write/index/segment.h"
#include "write/operation.h"

/* Neighbours, and what takes their place. */
typedef struct pn_rewrite_group {
    const pn_fragment *old;
    size_t old_count;
    size_t first_new, new_count;
    bool is_renumbered; /* one fragment keeps its files and its deleted rows */
} pn_rewrite_group;

/* A segment that covers some of the groups. */
typedef struct pn_rewritten_segment {
    const pn_segment *old;
    /* Its successor. Without an entry the old one stays, and only its fragments are swapped. */
    pn_new_segment remapped;
} pn_rewritten_segment;

/* The details of a change of pn_rewrite_operation. */
typedef struct pn_rewrite {
    const pn_snapshot *before;    /* the target's base */
    const pn_index_list *indexes; /* its own; may be NULL */
    size_t group_count;
    const pn_rewrite_group *groups; /* in table order, up to the table's end */

    /* The ids that follow the base's last one, or with `is_reserved` its last ones. */
    uint32_t first_id;
    bool is_reserved;
    size_t new_count;
    const pn_bytes *fragments; /* DataFragment messages, with those ids */
    const uint64_t *rows;      /* the physical ones of each */

    size_t segment_count;
    pn_rewritten_segment *segments;
} pn_rewrite;

/* The details of a change of pn_reserve_operation, which sets ids aside for such a rewrite: one for
 * each new fragment, and one for each that will be renumbered. */
typedef struct pn_reservation {
    size_t group_count;
    const pn_rewrite_group *groups; /* of the base, and none of them renumbered */
} pn_reservation;

/* In a table that has its groups. */
size_t pn_reservation_size(const pn_reservation *wanted, const pn_snapshot *table);

extern const pn_operation pn_rewrite_operation, pn_reserve_operation;

/* PENNON_CONFLICT unless the head has the groups' old fragments, unchanged. */
PN_STATUS pn_rewrite_check_groups(const pn_attempt *attempt, const pn_rewrite_group *groups,
                                  size_t count, pennon_error *error);

/* Sets *out to the DataFragment message of each of a table's fragments. */
PN_STATUS pn_fragment_messages(const pn_snapshot *table, pn_arena *arena, const pn_bytes **out,
                               pennon_error *error);

/* Puts a manifest's fragments: those of `table` that stay, and the new ones in their place. Returns
 * whether any of them has deleted rows. */
bool pn_put_rewritten_fragments(pn_proto_writer *out, const pn_rewrite *rewrite,
                                const pn_snapshot *table, const pn_manifest *manifest);

#endif
