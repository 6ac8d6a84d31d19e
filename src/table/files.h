/* The files that a manifest names: data, deletions and the parts of indexes. A writer never changes
 * one, so what is cached of it serves every version that names it.
 *
 * A table that is dropped and written again might name another file alike. A local file is
 * therefore also known by the time of its last change. A remote one is known by its name only if
 * that is random, as writers make them; otherwise nothing cached of it serves another version. */
#ifndef PN_TABLE_FILES_H
#define PN_TABLE_FILES_H

#include "table/snapshot.h"

/* For cache keys. `location` may also be the directory of an index. `memo` starts as 0. */
uint64_t pn_file_identity(const pn_snapshot *snapshot, const char *location, uint64_t size,
                          const pn_identity *memo);

/* As pn_store_open() and pn_store_read_all(), through the disk cache. */
PN_STATUS pn_snapshot_open_file(const pn_snapshot *snapshot, const char *location, uint64_t size,
                                pn_traffic *traffic, pn_object **out, pennon_error *error);
PN_STATUS pn_snapshot_read_file(const pn_snapshot *snapshot, const char *location,
                                pn_traffic *traffic, pn_buffer *into, pennon_error *error);

#endif
