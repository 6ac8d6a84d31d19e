/* Merging small fragments and dropping deleted rows. */
#ifndef PN_WRITE_MAINTENANCE_COMPACTION_H
#define PN_WRITE_MAINTENANCE_COMPACTION_H

#include "pennon/maintain.h"
#include "write/progress.h"
#include "write/target.h"

/* As pennon_dataset_compact(), from the latest version, to which it moves the target. The options
 * have been checked, and `error` is not NULL. */
PN_STATUS pn_compact(pn_target *target, const pennon_compact_options *options,
                     pn_write_progress *progress, pennon_dataset **out, pennon_error *error);

#endif
