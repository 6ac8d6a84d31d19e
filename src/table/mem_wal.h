/* A table's MemWAL: a log of writes that its writers have acknowledged, but that no version holds
 * until they are merged. Pennon does not read it, and so has to know when it holds anything. */
#ifndef PN_TABLE_MEM_WAL_H
#define PN_TABLE_MEM_WAL_H

#include "table/snapshot.h"

/* The name of the entry among the manifest's indexes that describes it. */
#define PN_MEM_WAL_INDEX "__lance_mem_wal"

/* PENNON_UNSUPPORTED if the log has writes that the snapshot lacks. Touches no storage for a table
 * without a log. */
PN_STATUS pn_mem_wal_check_merged(const pn_snapshot *snapshot, pennon_error *error);

#endif
