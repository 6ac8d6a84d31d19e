/* Checking that the bytes of blobs are where their descriptions say. */
#ifndef PN_VERIFY_BLOBS_H
#define PN_VERIFY_BLOBS_H

#include "arrow/array.h"
#include "table/snapshot.h"

typedef struct pn_blob_audit {
    const pn_snapshot *snapshot;
    const pn_fragment *fragment;
    /* Hears of each blob whose file is missing or too short. */
    pennon_status (*report)(void *user, const char *location, const char *problem,
                            pennon_error *error);
    void *user;
} pn_blob_audit;

bool pn_holds_blobs(const pn_field *field);

/* Checks the blobs at any depth of one row of `values`, which were read from `field`. Those in
 * storage that we cannot reach pass. A malformed description is a failure. */
PN_STATUS pn_blob_audit_row(const pn_blob_audit *audit, const pn_field *field,
                            const pn_array *values, size_t row, pennon_error *error);

#endif
