/* Catching up with the versions that others have committed since a change's base. */
#ifndef PN_WRITE_REBASE_H
#define PN_WRITE_REBASE_H

#include "write/operation.h"

/* It starts with its target and its change, and the rest zero. */
typedef struct pn_rebase {
    const pn_target *target;
    const pn_change *change;
    pn_arena arena;
    pn_manifest base, head;
    pn_snapshot *table; /* of `head`; NULL if there is no table */
    bool is_committed;  /* an earlier call has committed the change, as that version */
    void *memo;
} pn_rebase;

/* Moves on to the latest version, or fails if the change does not apply there. */
PN_STATUS pn_rebase_catch_up(pn_rebase *self, pennon_error *error);
pn_attempt pn_rebase_attempt(const pn_rebase *rebase);
void pn_rebase_release(pn_rebase *self);

/* Refuses a table that the change may not be made to, for its flags or its row ids. */
PN_STATUS pn_change_check_table(const pn_change *change, const pn_snapshot *table,
                                const pn_manifest *manifest, pennon_error *error);

/* Fails as the next call does unless storage still has this very manifest: a table that is dropped
 * and written again has the same version numbers. */
PN_STATUS pn_base_check(const pn_snapshot *base, pennon_error *error);
PN_STATUS pn_base_is_gone(const pn_branch *branch, uint64_t version, pennon_error *error);

#endif
