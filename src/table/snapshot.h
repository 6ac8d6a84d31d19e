/* A snapshot is one version of a table, as its manifest describes it. It never changes, and threads
 * share it. */
#ifndef PN_TABLE_SNAPSHOT_H
#define PN_TABLE_SNAPSHOT_H

#include "arrow/array.h"
#include "pennon/dataset.h"
#include "runtime/context.h"
#include "storage/store.h"

/* Worked out on first use; see table/files.h. */
typedef _Atomic uint64_t pn_identity;

typedef struct pn_data_file {
    const char *location;
    uint64_t size; /* 0: not recorded */
    uint32_t major, minor;
    size_t field_count;
    const int32_t *field_ids; /* a negative one is no field of the schema */
    const int32_t *columns;   /* the column of each, or -1 */
    bool ids_ascend;
    pn_identity identity;
} pn_data_file;

static inline bool pn_data_file_is_legacy(const pn_data_file *file) {
    return file->major == 0 && file->minor < 3; /* format 0.1; 0.3 is a spelling of 2.0 */
}

/* Where a fragment's deleted rows are listed: in a file, or in the manifest itself. */
typedef struct pn_deletion_source {
    const char *location; /* NULL: see `bitmap` */
    bool is_arrow;        /* the file is Arrow IPC, not a Roaring bitmap */
    pn_bytes bitmap;
    pn_identity identity;
} pn_deletion_source;

/* What a table with stable row ids records of each row. */
typedef enum pn_lineage_kind {
    PN_LINEAGE_ID,
    PN_LINEAGE_CREATED_AT,
    PN_LINEAGE_UPDATED_AT,
    PN_LINEAGE_KINDS
} pn_lineage_kind;

typedef struct pn_lineage_source {
    bool is_column;   /* it is a hidden column of one of the fragment's files; or else */
    pn_bytes message; /* in the manifest; empty if not recorded */
    /* Set on first use; see table/lineage.h. */
    _Atomic(pn_cached *) parsed;      /* the message's, which the snapshot owns */
    _Atomic uint64_t lowest, highest; /* of the numbers; they are unknown while `highest` is 0 */
} pn_lineage_source;

/* Some rows of the table. Its files hold different fields of the same rows. */
typedef struct pn_fragment {
    uint32_t id;
    uint64_t rows; /* deleted ones included; below 2^32 */
    uint64_t deleted_rows;
    uint64_t live_before; /* the position of its first live row in the table */
    size_t file_count;
    const pn_data_file *files;
    const pn_deletion_source *deletions; /* NULL if no row is deleted */
    const pn_lineage_source *lineage;    /* by pn_lineage_kind; NULL without stable row ids */
} pn_fragment;

/* A directory other than the table's own that holds some of its files. */
typedef struct pn_base {
    uint32_t id;
    bool is_table; /* it has data/ and _deletions/; otherwise data files lie right in it */
    const char *location;
} pn_base;

/* A catalog, where it and not _versions/ says which versions a table has. `branch` is NULL for
 * main. Any thread may call these. */
typedef struct pn_registry {
    /* Appends each version as a uint64_t, in any order. */
    pennon_status (*list)(void *user, const char *branch, pn_arena *scratch, pn_buffer *versions,
                          pennon_error *error);
    /* The manifest of *version. If that is 0, it becomes the latest. */
    pennon_status (*find)(void *user, const char *branch, pn_arena *scratch, uint64_t *version,
                          const char **location, pennon_error *error);
    void *user;
} pn_registry;

typedef struct pn_snapshot {
    pn_refs refs;
    pn_arena arena;
    pennon_context *context;
    pn_cache *cache, *index_cache; /* the context's, unless there is an `original` */
    struct pn_snapshot *original;  /* see pn_snapshot_uncached() */
    pn_store *store;
    const char *uri;    /* the table's root, absolute */
    const char *branch; /* NULL: main */
    uint64_t version;
    uint64_t digest; /* of the manifest file */
    uint64_t
        identity; /* of the location and the digest, for caching what holds of this version alone */
    pn_field schema; /* as reads return it: blob columns are their descriptions */
    bool has_stable_row_ids;
    bool has_remote_files; /* a local table may have some in an object store */
    uint64_t live_rows;
    size_t fragment_count;
    const pn_fragment *fragments; /* in table order */

    pn_field written_schema;     /* as its writer gave it; the same but for blob columns */
    const char *directory;       /* that of the branch, which is `uri` for main */
    const pn_registry *registry; /* NULL: the versions are those in `directory` */
    int64_t committed_ns;
    const char *writer; /* empty if not recorded */
    size_t base_count;
    const pn_base *bases;

    const char *manifest_location;
    pn_buffer manifest;
    bool has_indexes;
    uint64_t index_section; /* its position in `manifest` */
    size_t field_count;
    const pn_field **fields_by_id;
    pn_dictionary **dictionaries;        /* of those fields, in format 0.1; otherwise NULL */
    const pn_fragment **fragments_by_id; /* NULL if that is the table's order */
} pn_snapshot;

/* Physical rows of one fragment. */
typedef struct pn_range {
    const pn_fragment *fragment;
    uint64_t first;
    uint64_t count;
} pn_range;

/* One physical row. */
typedef struct pn_address {
    const pn_fragment *fragment;
    uint32_t row;
} pn_address;

/* Resolves the pin in `options`, of which `schema` is not used. */
PN_STATUS pn_snapshot_open(const char *uri, const pennon_open_options *options, pn_snapshot **out,
                           pennon_error *error);

/* What a catalog adds to a table's location. Any member may be zero. */
typedef struct pn_listed {
    const pennon_option *vended; /* see pn_store_vend() */
    size_t vended_count;
    pn_vendor vendor;
    const pn_registry *registry; /* kept until the vendor is released */
} pn_listed;

/* The same for a table that a catalog lists. Takes the vendor, also when it fails. */
PN_STATUS pn_snapshot_open_listed(const char *uri, const pennon_open_options *options,
                                  const pn_listed *listed, pn_snapshot **out, pennon_error *error);

/* One branch of a table that has been located. The members are as in a snapshot. */
typedef struct pn_branch {
    pennon_context *context;
    pn_store *store;
    const pn_registry *registry;
    const char *uri, *name, *directory;
} pn_branch;

static inline pn_branch pn_branch_of(const pn_snapshot *snapshot) {
    return (pn_branch){snapshot->context, snapshot->store,  snapshot->registry,
                       snapshot->uri,     snapshot->branch, snapshot->directory};
}

/* Both share the branch's store. The first opens a version, or with 0 the latest, and is
 * PENNON_NOT_FOUND, without a message for users, if there is none. The second describes a manifest
 * that is to be at `location`, and takes `file`, also when it fails. */
PN_STATUS pn_snapshot_read(const pn_branch *branch, uint64_t version, pn_snapshot **out,
                           pennon_error *error);
PN_STATUS pn_snapshot_adopt(const pn_branch *branch, const char *location, pn_buffer *file,
                            pn_snapshot **out, pennon_error *error);

pn_snapshot *pn_snapshot_retain(pn_snapshot *snapshot);
void pn_snapshot_release(pn_snapshot *snapshot);

/* The same version with caches of its own, which start empty and hold little, so that all that is
 * read through it comes from storage. */
PN_STATUS pn_snapshot_uncached(pn_snapshot *snapshot, pn_snapshot **out, pennon_error *error);

/* By id, in less than linear time; NULL if there is none. A field may be at any depth. */
const pn_field *pn_snapshot_field(const pn_snapshot *snapshot, int32_t id);
const pn_fragment *pn_snapshot_fragment(const pn_snapshot *snapshot, uint64_t id);
const pn_base *pn_snapshot_base(const pn_snapshot *snapshot, uint64_t id);
/* The values of a dictionary field, if the manifest holds them. */
pn_dictionary *pn_snapshot_dictionary(const pn_snapshot *snapshot, int32_t field_id);

static inline uint64_t pn_fragment_live_rows(const pn_fragment *fragment) {
    return fragment->rows - fragment->deleted_rows;
}

#endif
