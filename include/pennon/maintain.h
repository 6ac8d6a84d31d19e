/* Keeping a table fast to read and small to store. */
#ifndef PENNON_MAINTAIN_H
#define PENNON_MAINTAIN_H

#include "pennon/write.h"

PENNON_BEGIN_DECLS

typedef struct pennon_cleanup_options {
    uint64_t struct_size;
    /* A version stays until its successor is this old. 0 means 14 days, unless `has_older_than`. */
    uint64_t older_than_ns;
    uint64_t has_older_than;
    uint64_t dry_run; /* not 0: only report */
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
