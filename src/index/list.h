/* The indexes of a snapshot, as its manifest lists them. An index is one or more segments, each a
 * directory of files that answers for some of the fragments. Nothing here is parsed before a query
 * asks for it. */
#ifndef PN_INDEX_LIST_H
#define PN_INDEX_LIST_H

#include "base/bitmap.h"
#include "base/uuid.h"
#include "index/reuse.h"

typedef enum pn_index_kind {
    PN_INDEX_OTHER,
    PN_INDEX_VECTOR,
    PN_INDEX_INVERTED,
    PN_INDEX_BTREE,
    PN_INDEX_BITMAP,
    PN_INDEX_LABEL_LIST,
    PN_INDEX_BLOOM_FILTER,
    PN_INDEX_NGRAM,
    PN_INDEX_ZONEMAP
} pn_index_kind;

/* What the manifest leaves open about a segment; see trust.c. One that has an entry for each row,
 * and as many entries as its fragments have physical rows, is free of these faults. */
enum {
    PN_MAY_LACK_ROWS = 1 << 0,
    PN_MAY_HIDE_LOSS = 1 << 1, /* the same, but only if it has more entries than that */
    PN_MAY_HAVE_OLD_KEYS = 1 << 2
};

#define PN_DISAGREEMENT                                                                          \
    "its entries do not agree with the table, as older releases of Lance can leave them; build " \
    "it again"

typedef struct pn_segment {
    size_t number; /* among all of the snapshot's */
    const char *uuid;
    const char *directory;
    pn_index_kind kind;
    uint64_t version;     /* of its kind's layout */
    pn_bytes entry;       /* its IndexMetadata message */
    pn_bytes details;     /* a message that depends on the kind */
    bool stores_ids;      /* it names rows by their stable ids, not by their addresses */
    const char *obstacle; /* why it cannot be used, for people; NULL if the manifest shows none */
    /* A bit for each of the snapshot's fragments, in table order: the segment knows every live row
     * of it. No two segments of an index share a fragment. */
    const uint8_t *covered;
    uint64_t covered_rows; /* live ones */
    uint64_t covered_physical_rows;
    unsigned doubts;
    pn_identity identity;
    uint64_t reading; /* a hash of what decides how its files are read: their kind and the column's
                         type */
    uint64_t basis;   /* a hash of its entry and of the files that it claims to know */
} pn_segment;

typedef struct pn_index {
    const char *name;
    const char *type; /* such as "BTREE" */
    pn_index_kind kind;
    size_t field_count;
    const int32_t *field_ids; /* one, unless every segment has an obstacle */
    size_t segment_count;
    const pn_segment *segments;
} pn_index;

typedef struct pn_index_list {
    pn_cached cached;
    pn_arena arena;
    size_t count;
    const pn_index *indexes; /* by name; without those that a writer keeps for itself */
    pn_reuse reuse;
} pn_index_list;

/* Through the cache. *out is NULL if the table has no index. */
PN_STATUS pn_index_list_load(const pn_snapshot *snapshot, pn_traffic *traffic, pn_index_list **out,
                             pennon_error *error);
void pn_index_list_release(pn_index_list *list);

/* For caching what its files hold. */
uint64_t pn_segment_identity(const pn_snapshot *snapshot, const pn_segment *segment);

static inline bool pn_segment_covers(const pn_segment *segment, const pn_snapshot *snapshot,
                                     const pn_fragment *fragment) {
    return pn_bit(segment->covered, (size_t)(fragment - snapshot->fragments));
}

/* The size that the manifest records for one of the segment's files, or 0. */
uint64_t pn_segment_file_size(const pn_segment *segment, const char *name);

/* Where the rows that a segment names are now. The fragment is NULL for a row that the segment no
 * longer answers for: it was deleted, or it is in a fragment that the segment does not cover, which
 * is where an update leaves it. Neighbours from one fragment are the cheapest. */
PN_STATUS pn_segment_locate(const pn_snapshot *snapshot, const pn_index_list *list,
                            const pn_segment *segment, const uint64_t *stored, size_t count,
                            pn_traffic *traffic, pn_address *out, pennon_error *error);

#endif
