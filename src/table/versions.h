/* The versions of one branch: which there are, and finding the manifest of one. */
#ifndef PN_TABLE_VERSIONS_H
#define PN_TABLE_VERSIONS_H

#include "format/transaction.h"
#include "table/manifest.h"

/* The manifests of a branch. */
typedef struct pn_history {
    pn_store *store;
    pn_arena *scratch;
    const char *directory;       /* the branch's, which holds _versions/ */
    const pn_registry *registry; /* may be NULL */
    const char *branch;
} pn_history;

static inline pn_history pn_history_of(const pn_snapshot *snapshot, pn_arena *scratch) {
    return (pn_history){snapshot->store, scratch, snapshot->directory, snapshot->registry,
                        snapshot->branch};
}

static inline pn_history pn_history_of_branch(const pn_branch *branch, pn_arena *scratch) {
    return (pn_history){branch->store, scratch, branch->directory, branch->registry, branch->name};
}

/* 0 for a name in _versions/ that is not an attached manifest's. */
uint64_t pn_version_of_name(const char *name);

/* Where a version's manifest belongs: named as the manifest at `sibling` is, or as in a new table
 * if that is NULL. */
PN_STATUS pn_history_locate(const pn_history *history, uint64_t version, const char *sibling,
                            const char **out, pennon_error *error);
PN_STATUS pn_history_locate_hint(const pn_history *history, const char **out, pennon_error *error);

/* By a listing, whatever the hint says; 0 if there are no versions. */
PN_STATUS pn_history_latest(const pn_history *history, uint64_t *out, pennon_error *error);

typedef struct pn_version_list {
    const uint64_t *versions; /* ascending, in the scratch arena */
    size_t count;
} pn_version_list;

PN_STATUS pn_history_list(const pn_history *history, pn_version_list *out, pennon_error *error);

/* Such as "1 to 40, 57, 60 to 62". */
void pn_version_list_print(pn_version_list list, pn_text *out);

/* Each reads a manifest into `file` and parses it. If there is no such version they return
 * PENNON_NOT_FOUND, and only the last one has a message fit for users. */
PN_STATUS pn_history_read(const pn_history *history, uint64_t version, pn_buffer *file,
                          pn_manifest *out, pennon_error *error);
PN_STATUS pn_history_read_latest(const pn_history *history, pn_buffer *file, pn_manifest *out,
                                 pennon_error *error);
PN_STATUS pn_history_read_as_of(const pn_history *history, int64_t time_ns, pn_buffer *file,
                                pn_manifest *out, pennon_error *error);

/* The transaction that made a version, which points into the manifest or into `file`. Its kind is
 * unknown if there is none. */
PN_STATUS pn_history_read_transaction(const pn_history *history, const pn_manifest *manifest,
                                      pn_buffer *file, pn_transaction *out, pennon_error *error);

#endif
