/* Removing the old versions of a branch, and the files that nothing needs any more. */
#ifndef PN_WRITE_MAINTENANCE_CLEANUP_H
#define PN_WRITE_MAINTENANCE_CLEANUP_H

#include "write/maintenance/inventory.h"

/* Leaves in *removed just the files that it has deleted, or in a dry run would have. The caller
 * releases that, also after a failure. */
PN_STATUS pn_cleanup(const pn_branch *branch, uint64_t older_than_ns, uint64_t keep_versions,
                     bool is_dry, pn_inventory *removed, pennon_error *error);

#endif
