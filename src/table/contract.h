/* The schema contract: a pin selects data, never shape. */
#ifndef PN_TABLE_CONTRACT_H
#define PN_TABLE_CONTRACT_H

#include "table/snapshot.h"

/* Checks that the columns of `offered`, a schema of the snapshot, can be returned as `declared`.
 * PENNON_SCHEMA_MISMATCH names the version and every mismatch. */
PN_STATUS pn_contract_check(const pn_snapshot *snapshot, const pn_field *offered,
                            const pn_field *declared, pennon_error *error);

#endif
