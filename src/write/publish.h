/* Making one draft a version, in the order that outlasts a crash at any point: the transaction's
 * file, then the manifest, whose creation is the commit, and then the version hint. */
#ifndef PN_WRITE_PUBLISH_H
#define PN_WRITE_PUBLISH_H

#include "table/versions.h"
#include "write/target.h"

/* It starts with its target, and the rest zero. */
typedef struct pn_publisher {
    const pn_target *target;
    pn_arena arena;
    pn_proto_writer transaction;
    const char *transaction_file, *transaction_location; /* NULL until it is written */
    bool is_in_use;                                      /* a version names it, or may */
} pn_publisher;

/* The present, as a manifest records it. */
int64_t pn_commit_time_ns(void);

/* The start of a transaction, which its operation is to follow. */
pn_proto_writer pn_transaction_begin(uint64_t read_version, const uint8_t *uuid);

/* Takes a transaction for the drafts that follow, and writes its file unless it is the same as
 * before. `uuid` names the file, and nobody else may use it for that. */
PN_STATUS pn_publisher_set_transaction(pn_publisher *self, pn_proto_writer *transaction,
                                       uint64_t read_version, const uint8_t *uuid,
                                       pennon_error *error);

/* Completes a draft that has its version, and commits it under a name like that of `sibling`, which
 * may be NULL. Leaves *out NULL if another writer has taken that version. All that can fail comes
 * before the commit, so a failure is PENNON_OUTCOME_UNKNOWN or has made no version. */
PN_STATUS pn_publish(pn_publisher *self, pn_manifest_draft *draft, const char *sibling,
                     pennon_dataset **out, pennon_error *error);

/* Deletes the transaction's file if no version came of it. */
void pn_publisher_release(pn_publisher *self);

/* Where the store has a version hint. If it cannot be written, it is deleted. The first is
 * durable, and fails if a stale one may be left. */
PN_STATUS pn_hint_secure(const pn_history *history, uint64_t version, pennon_error *error);
void pn_hint_replace(const pn_history *history, uint64_t version);

/* Follows a commit. It replaces the version hint, and fails with PENNON_OUTCOME_UNKNOWN if the
 * version's number was only free because a cleanup had removed it, so that later versions do not
 * descend from it. `witness` is the name of a file that the version adds, or NULL. */
PN_STATUS pn_confirm(const pn_snapshot *version, const char *witness, pennon_error *error);

/* A dataset of one of the target's versions, as its caller would have opened it. */
PN_STATUS pn_target_dataset(const pn_target *target, pn_snapshot *snapshot, pennon_dataset **out,
                            pennon_error *error);

#endif
