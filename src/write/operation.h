/* One kind of change. Each has a file in operations/, and commit.c serves them all. */
#ifndef PN_WRITE_OPERATION_H
#define PN_WRITE_OPERATION_H

#include "format/manifest.h"
#include "format/transaction.h"
#include "write/commit.h"

#define pn_conflict(error, ...) pn_fail(error, PENNON_CONFLICT, __VA_ARGS__)

/* One try at making the version after `head`. */
typedef struct pn_attempt {
    const pn_target *target;
    const pn_change *change;
    const pn_manifest *base;  /* the target's; NULL if there was no table */
    const pn_manifest *head;  /* the latest version; NULL if there is no table */
    const pn_snapshot *table; /* the same as a snapshot */
} pn_attempt;

/* A version that has been committed since the base. */
typedef struct pn_intervening {
    const pn_manifest *manifest;
    pn_transaction transaction;
    pn_arena *arena; /* lasts for the commit, */
    void **memo;     /* as does this, which starts as NULL */
} pn_intervening;

struct pn_operation {
    const char *action;    /* for messages, such as "append to" */
    uint64_t writer_flags; /* that a table may have */
    bool accepts_pin;      /* a dataset that is pinned to an older version may do this */

    /* Its part of pn_change_prepare(); may be NULL. `base` is as in an attempt. */
    pennon_status (*prepare)(const pn_target *target, const pn_manifest *base, pn_change *change,
                             pennon_error *error);
    /* Fails unless the change still applies after another, which come in order. NULL if it applies
     * after any. */
    pennon_status (*rebase)(const pn_attempt *attempt, const pn_intervening *other,
                            pennon_error *error);
    /* Puts the operation's field of a Transaction. Other writers go by that alone, so it names each
     * fragment and field that is touched. */
    void (*describe)(const pn_attempt *attempt, pn_proto_writer *transaction);
    /* Makes the new manifest, but for its version, its time and its transaction. */
    pennon_status (*apply)(const pn_attempt *attempt, pn_manifest_draft *draft,
                           pennon_error *error);
    /* Writes the files that `apply` has named, on any thread, while the transaction is described
     * and written. May be NULL. */
    pennon_status (*write_files)(const pn_attempt *attempt, pennon_error *error);
};

/* What operations share. */

/* The usual way for `rebase` to fail. */
PN_STATUS pn_conflict_with(const pn_attempt *attempt, const pn_intervening *other,
                           pennon_error *error);

/* A draft that is a copy of `source` with its indexes, and has the counters of the head. */
PN_STATUS pn_draft_copy(const pn_attempt *attempt, const pn_manifest *source,
                        pn_manifest_draft *draft, pennon_error *error);

/* The change's fragments: with ids and row ids in a draft, and without in a transaction. */
PN_STATUS pn_draft_add_fragments(const pn_attempt *attempt, pn_manifest_draft *draft,
                                 pennon_error *error);
void pn_put_new_fragments(pn_proto_writer *out, uint32_t number, const pn_change *change);

/* Fails if the draft has no id left for another fragment and its rows. */
PN_STATUS pn_draft_check_ids(const pn_manifest_draft *draft, pennon_error *error);

/* The `prepare` of an operation that adds data files to a table, which has a base. */
PN_STATUS pn_prepare_for_new_files(const pn_target *target, const pn_manifest *base,
                                   pn_change *change, pennon_error *error);

/* Whether a later version of a fragment has no data file that the earlier one lacked. */
bool pn_fragment_keeps_values(const pn_fragment *before, const pn_fragment *now);

/* Tries to delete files that no version names, even if the change has been cancelled. */
void pn_discard_files(pn_store *store, const char *const *locations, size_t count);

/* 1 or 2 for a table of format 2.1 or 2.2; otherwise 0. */
uint32_t pn_writable_minor(const pn_manifest *manifest);

#endif
