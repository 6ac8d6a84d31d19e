/* Decoding all of the indexes that reads would use. The entries of scalar ones are also compared
 * with the table. */
#ifndef PN_VERIFY_INDEXES_H
#define PN_VERIFY_INDEXES_H

#include "file/workspace.h"
#include "table/snapshot.h"

typedef struct pn_index_audit {
    const pn_snapshot *snapshot;
    pn_workspace *work;
    /* Hears of each damaged or missing file, or of a segment's directory if its files disagree. */
    pennon_status (*report)(void *user, const char *location, const char *problem,
                            pennon_error *error);
    /* Hears of rows that were decoded, and may end the audit. */
    pennon_status (*advance)(void *user, uint64_t rows, pennon_error *error);
    void *user;
} pn_index_audit;

PN_STATUS pn_index_audit_all(const pn_index_audit *audit, pennon_error *error);

#endif
