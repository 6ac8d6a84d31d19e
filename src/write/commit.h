/* From a change to a new version:
 *
 *   pn_change change = {.operation = &pn_append_operation};
 *   pn_change_prepare(&target, &change, error);
 *   ...write files of format 2.`change.minor` into target.data_directory, and list them...
 *   pn_commit(&target, &change, &dataset, error); */
#ifndef PN_WRITE_COMMIT_H
#define PN_WRITE_COMMIT_H

#include "base/uuid.h"
#include "format/fragment.h"
#include "storage/write.h"
#include "write/target.h"

/* What is particular to one kind of change; see operation.h. An append or an overwrite whose target
 * has no base creates the table. */
typedef struct pn_operation pn_operation;
extern const pn_operation pn_create_operation, pn_append_operation, pn_overwrite_operation,
    pn_restore_operation;

typedef struct pn_change {
    const pn_operation *operation;
    const char *tag;         /* for the new version; may be NULL */
    bool has_stable_row_ids; /* a new table gets them, and an existing one must have them */
    uint32_t minor;          /* new files are of format 2.`minor`; 0 until prepared: the default */
    uint8_t uuid[PN_UUID_BYTES];

    /* As table/schema_write.h gives it. Unused by an append that has a base. */
    pn_bytes schema;
    size_t fragment_count;
    const pn_new_fragment *fragments;
    pn_upload *sealed; /* of a file that may not be durable yet; may be NULL */
    void *details;     /* whatever else the operation needs, in its own struct */

    /* Others wrote the files, and this may not be the first call to commit them. Their sizes are
     * then checked, and a version that has this uuid already is the result. */
    bool is_distributed;
    /* It rests on all that the base holds, so any commit since is a conflict. */
    bool is_exclusive;
} pn_change;

/* Call it before the first file is written. It refuses what could not be committed: a table that
 * exists or is pinned to an older version, a format or a writer flag that we do not write, a tag
 * that is taken. It sets `minor` and `uuid`, which a distributed write keeps. */
PN_STATUS pn_change_prepare(const pn_target *target, pn_change *change, pennon_error *error);

/* Commits on top of the latest version, and opens the new one as *out, unless `out` is NULL. That
 * has the declared schema of the target's dataset.
 *
 * It deletes no data file. After PENNON_OUTCOME_UNKNOWN the caller must not either; after any other
 * failure this call has made no version. Waits end as runtime/cancel_scope.h says. */
PN_STATUS pn_commit(const pn_target *target, const pn_change *change, pennon_dataset **out,
                    pennon_error *error);

/* After a race was lost: waits for a random part of a time that starts at that of the lost attempt,
 * and doubles. */
PN_STATUS pn_back_off(uint64_t attempt_ns, unsigned losses, pennon_error *error);

#endif
