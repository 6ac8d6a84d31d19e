/* Making one new segment of an index: its files, and its entry for a manifest. */
#ifndef PN_WRITE_INDEX_SEGMENT_H
#define PN_WRITE_INDEX_SEGMENT_H

#include "write/index/builder.h"

/* It starts as {0}. No version names it yet. */
typedef struct pn_new_segment {
    uint8_t uuid[PN_UUID_BYTES];
    pn_proto_writer entry; /* an IndexMetadata message */
    uint64_t writer_flags; /* that a version needs while it has this entry */
} pn_new_segment;

typedef struct pn_segment_request {
    const pn_snapshot *table;
    const pn_index_builder *builder;
    const char *name;
    int32_t field_id;
    size_t setting_count;
    const pennon_option *settings;
    /* A bit for each of the table's fragments, in table order: those that the segment is to cover,
     * and those of them whose rows are in none of the old segments. NULL stands for all. */
    const uint8_t *covered, *unread;
    const pn_old_segments *old; /* NULL for a new index */
    /* It stores stable ids as its predecessor did, so that who could use that can use this. */
    bool keeps_ids;
    pn_index_progress *progress;
} pn_segment_request;

/* After a failure no file is left, as far as storage lets us delete. `error` is not NULL. */
PN_STATUS pn_segment_write(const pn_segment_request *request, pn_new_segment *out,
                           pennon_error *error);

/* PENNON_UNSUPPORTED, with the reason, unless a segment can be updated and remapped. */
PN_STATUS pn_segment_check_mergeable(const pn_snapshot *table, const pn_index_list *list,
                                     const pn_index *index, const pn_segment *segment,
                                     pennon_error *error);

/* What a compaction is about to commit. */
typedef struct pn_compacted {
    const pn_snapshot *before;
    const pn_index_list *list; /* of `before` */
    /* The table as it will be, with the new fragments under their final ids, and with the version
     * number of `before`: pn_snapshot_adopt() of a draft. Its indexes do not matter. */
    const pn_snapshot *after;
    pn_row_moves moves;
} pn_compacted;

/* The successor of a mergeable segment, without its stale entries. `covered` has a bit for each
 * fragment of `after`: the segment's own that are left, and those that were made from nothing but
 * its own. Waits end as the caller's cancel scope says. */
PN_STATUS pn_segment_remap(const pn_compacted *compacted, const pn_index *index,
                           const pn_segment *segment, const uint8_t *covered, pn_new_segment *out,
                           pennon_error *error);

/* Puts the fragments of an entry. It sorts the ids. */
PN_STATUS pn_put_index_coverage(pn_proto_writer *entry, uint32_t *ids, size_t count,
                                pennon_error *error);

/* Tries to delete the files of a segment that was not committed, even after a cancellation. */
void pn_new_segment_discard(const pn_snapshot *table, const pn_new_segment *segment);
void pn_new_segment_release(pn_new_segment *segment);

#endif
