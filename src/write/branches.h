/* Creating and deleting branches. */
#ifndef PN_WRITE_BRANCHES_H
#define PN_WRITE_BRANCHES_H

#include "write/target.h"

/* Starts a branch at the target's base. If an earlier call was cut short, this completes it. */
PN_STATUS pn_branch_create(const pn_target *parent, const char *name, pennon_dataset **out,
                           pennon_error *error);

/* Likewise. */
PN_STATUS pn_branch_delete(const pn_branch *table, const char *name, pennon_error *error);

#endif
