/* The versions of a branch that must stay whatever their age: those that a tag names, that another
 * branch starts from, or that a restore under way is about to commit again. */
#ifndef PN_WRITE_MAINTENANCE_CLAIMS_H
#define PN_WRITE_MAINTENANCE_CLAIMS_H

#include "write/maintenance/inventory.h"

/* Appends each as a uint64_t, as storage has them now. A restore is under way if it has written its
 * transaction after `abandoned_ns`, and no manifest that the inventory has seen names that. */
PN_STATUS pn_claims_read(const pn_branch *branch, const pn_inventory *inventory,
                         int64_t abandoned_ns, pn_buffer *versions, pennon_error *error);

#endif
