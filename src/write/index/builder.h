/* One type of index, as its writer. A builder turns rows into the files of one new segment;
 * segment.c chooses the rows, lists the files in an entry, and removes them after a failure. */
#ifndef PN_WRITE_INDEX_BUILDER_H
#define PN_WRITE_INDEX_BUILDER_H

#include "base/wire/protobuf_write.h"
#include "index/list.h"
#include "write/index/progress.h"

/* A row's name is what a segment stores for it: its stable id or its address. No row has this. */
#define PN_NO_ROW UINT64_MAX

/* Where a compaction has put the rows. Any thread may call it. It replaces each address of a live
 * row in a rewritten fragment by the new one, and leaves any other number. */
typedef struct pn_row_moves {
    void (*follow)(const void *user, uint64_t *addresses, size_t count);
    const void *user;
} pn_row_moves;

/* Segments of one index whose entries the new segment takes over. */
typedef struct pn_old_segments {
    const pn_snapshot *table; /* open their files with this */
    const pn_index_list *list;
    /* The one whose model and settings the new segment has. It is the first of `segments`, unless
     * there are none, and only new rows are indexed. */
    const pn_segment *model;
    size_t count;
    const pn_segment *const *segments;
    const pn_row_moves *moves; /* NULL unless a compaction has moved their rows */
} pn_old_segments;

typedef struct pn_index_build {
    const struct pn_index_builder *builder;
    const pn_snapshot *table; /* with the context: its pool, its memory and its budget */
    pn_field column;          /* as rows.h gives it */
    bool stores_ids;          /* rows are named by their stable ids, not by their addresses */
    /* The rows to read: the live ones of these fragments, which are in table order. */
    size_t fragment_count;
    const pn_fragment *const *fragments;
    uint64_t rows;
    size_t setting_count; /* each is one of the builder's, and is given once */
    const pennon_option *settings;
    pn_index_progress *progress;
    pn_arena arena; /* for the calling thread, until the build ends */

    /* The builder sets these two. */
    uint64_t version;        /* of the files' layout */
    pn_proto_writer details; /* the message of `details_type` */

    size_t workers;             /* see pn_index_workers() */
    const pn_old_segments *old; /* NULL for a new index */
    const uint8_t *covered;     /* as in a pn_segment; NULL for all fragments */
    const char *directory;
    pn_proto_writer files; /* of the entry; see file_writer.h */
} pn_index_build;

/* Its calls run on the caller's thread, whose waits end as runtime/cancel_scope.h says, and `error`
 * is never NULL. */
typedef struct pn_index_builder {
    const char *type; /* Lance's name, such as "IVF_PQ" */
    pn_index_kind kind;
    const char *details_type;    /* such as "/lance.table.BTreeIndexDetails" */
    const char *const *settings; /* their names, and then NULL */
    bool prefers_ids;            /* it stores stable row ids in a table that has them */

    /* Refuses a column or a setting that does not suit it, trains if it has to, and writes the
     * files. There may be no rows. */
    pennon_status (*build)(pn_index_build *build, pennon_error *error);

    /* The same without training, for the build's rows and the entries of old segments that
     * pn_old_segments_rename() keeps. An update has new rows and perhaps old segments; the remap
     * after a compaction has one old segment and no rows. There are no settings, and the builder is
     * the first of its kind, whatever the segments' type. If it is NULL, `build` is given the rows
     * of the old segments too. */
    pennon_status (*merge)(pn_index_build *build, const pn_old_segments *old, pennon_error *error);

    /* Asked before a merge; may be NULL for yes. *out says whether entries of `other` can go into a
     * segment with the model of `model`. If the two are one, PENNON_UNSUPPORTED says why that
     * cannot be updated, and the index is left as it is. */
    pennon_status (*can_merge)(const pn_snapshot *table, const pn_segment *model,
                               const pn_segment *other, bool *out, pennon_error *error);

    /* Whether a field of the table suits it, and what would, such as "a list". Both may be NULL. */
    bool (*can_index)(const pn_field *field);
    const char *wanted_column;
} pn_index_builder;

/* The table of them is in builders.c. The first refuses an unknown type, and names the known ones.
 * The second is NULL for a kind that has none. */
PN_STATUS pn_index_builder_find(const char *type, const pn_index_builder **out,
                                pennon_error *error);
const pn_index_builder *pn_index_builder_of(pn_index_kind kind);

/* Refuses a setting that the builder lacks, and one that is given twice. */
PN_STATUS pn_index_settings_check(const pn_index_builder *builder, const pennon_option *settings,
                                  size_t count, pennon_error *error);
/* NULL if it was not given. */
const char *pn_index_setting(const pn_index_build *build, const char *name);
/* A whole number from `least` to `most`. *value stays as it is if none was given. */
PN_STATUS pn_index_setting_number(const pn_index_build *build, const char *name, uint64_t least,
                                  uint64_t most, uint64_t *value, pennon_error *error);

/* Likewise from 1 on. An update keeps the number that the old segment's `file` has under
 * `key` in its metadata, if it can be read. */
PN_STATUS pn_index_setting_kept(const pn_index_build *build, const char *name, const char *file,
                                const char *key, uint64_t most, uint64_t *value,
                                pennon_error *error);

/* Replaces names that one of the old segments has stored by those that the new one is to store, and
 * by PN_NO_ROW where the entry is stale: its row is deleted, or is in a fragment that this segment
 * no longer covers. Any thread may call it. Many names at once are the cheapest. */
PN_STATUS pn_old_segments_rename(const pn_index_build *build, const pn_old_segments *old,
                                 const pn_segment *segment, uint64_t *names, size_t count,
                                 pennon_error *error);

enum { PN_MOST_INDEX_WORKERS = 64 };

#endif
