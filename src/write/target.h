/* The table and branch that a write goes to, whether or not the table exists yet. */
#ifndef PN_WRITE_TARGET_H
#define PN_WRITE_TARGET_H

#include "catalog/entry.h"
#include "table/dataset.h"

/* It starts as {0}, and pn_target_release() ends it, also after a failure. Once it is set up,
 * threads may share it. */
typedef struct pn_target {
    pn_arena arena;
    pn_branch branch;           /* with the context, the store and the table's absolute URI */
    const pn_entry *entry;      /* NULL unless a catalog named the table */
    const char *data_directory; /* where new data files go */
    pn_snapshot *base;          /* the version that a change starts from; NULL: there is no table */
    pennon_dataset *dataset;    /* that `base` is of, if the caller gave one */
} pn_target;

/* Finds the place, and refuses one that cannot be written to. It reads no manifest, and is all that
 * a writer of data files needs. Of `options`, the context, the branch, the storage options, the
 * catalog and the table's id apply. With a catalog `uri` is NULL, and a name that the catalog lacks
 * is declared if `may_declare`. */
PN_STATUS pn_target_locate(const char *uri, const pennon_open_options *options, bool may_declare,
                           pn_target *out, pennon_error *error);

/* Then one of these sets the base. The first leaves it NULL if there is no table. The second is for
 * a write that began elsewhere, at a version with that digest, or with 0 before there was a table;
 * it is PENNON_CONFLICT if that version has gone. */
PN_STATUS pn_target_read_latest(pn_target *target, pennon_error *error);
PN_STATUS pn_target_resume(pn_target *target, uint64_t version, uint64_t digest,
                           pennon_error *error);

/* The table and branch of a dataset, with its version as the base. */
PN_STATUS pn_target_of(pennon_dataset *dataset, pn_target *out, pennon_error *error);
PN_STATUS pn_target_of_snapshot(pn_snapshot *snapshot, pn_target *out, pennon_error *error);

void pn_target_release(pn_target *target);

#endif
