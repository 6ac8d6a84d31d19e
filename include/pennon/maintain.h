/* Keeping a table fast to read and small to store. */
#ifndef PENNON_MAINTAIN_H
#define PENNON_MAINTAIN_H

#include "pennon/write.h"

PENNON_BEGIN_DECLS

typedef struct pennon_compact_options {
    uint64_t struct_size;
    /* Of the new files, as in pennon_write_options. A fragment is small if it has at most half of
     * both limits. */
    uint64_t compression;
    uint64_t max_rows_per_file;
    uint64_t max_bytes_per_file;
    /* The share of a fragment's rows, from 0 to 1, that may be deleted without its being rewritten
     * for that reason, and likewise the share of its columns that may be dropped. */
    double max_deleted;
    /* Told of each index that cannot follow its rows, and why. They then stay where they are, as do
     * all rows before them. May be NULL. */
    void (*on_held)(void *user, const char *index, const char *reason);
    pennon_write_poll_fn poll; /* also called just before the commit */
    void *user;                /* for all three */
    /* Told of each index that keeps the values of deleted rows, and why. May be NULL. */
    void (*on_stale)(void *user, const char *index, const char *reason);
} pennon_compact_options;
#define PENNON_COMPACT_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_compact_options) }

/* Merges neighbouring small fragments and drops deleted rows and dropped columns, from the indexes
 * too, in the latest version of the dataset's branch. The rows keep their order, their stable ids
 * and their versions, and each index covers the same rows afterwards. Their addresses change.
 *
 * It commits as the calls of write.h do, and opens the new version as *out unless `out` is NULL.
 * If there is nothing to do, *out is the latest version. In a race with another writer it may first
 * commit a version that only reserves fragment ids, and that stays after a failure. */
PENNON_API PENNON_NODISCARD pennon_status
pennon_dataset_compact(pennon_dataset *dataset, const pennon_compact_options *options,
                       pennon_dataset **out, pennon_error *error);

typedef struct pennon_cleanup_options {
    uint64_t struct_size;
    /* A version stays until its successor is this old. 0 means 14 days, unless `has_older_than`. */
    uint64_t older_than_ns;
    uint64_t has_older_than;
    uint64_t dry_run;       /* not 0: only report */
    uint64_t keep_versions; /* so many of the newest stay, whatever their age */
} pennon_cleanup_options;
#define PENNON_CLEANUP_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_cleanup_options) }

typedef struct pennon_cleanup_summary {
    uint64_t struct_size;
    uint64_t versions;
    uint64_t files; /* with the versions' manifests */
    uint64_t bytes;
} pennon_cleanup_summary;
#define PENNON_CLEANUP_SUMMARY_INIT \
    { .struct_size = sizeof(pennon_cleanup_summary) }

/* Removes the old versions of the dataset's branch, which may include the dataset's own, and the
 * files that only they need. The latest version stays, as do those that a tag names or a branch
 * starts from. A file that no version names may be that of a write under way, and stays for 7 days,
 * or for `older_than_ns` if that is longer.
 *
 * It commits nothing. After a failure some files may be gone, but each version that is left is
 * whole. `summary` and `removed` may be NULL. `removed` has a row for each file:
 *
 *   path      string   below the branch's directory
 *   bytes     uint64
 *   version   uint64   null unless the file is a manifest */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_cleanup(
    pennon_dataset *dataset, const pennon_cleanup_options *options, pennon_cleanup_summary *summary,
    struct ArrowArrayStream *removed, pennon_error *error);

PENNON_END_DECLS

#endif
