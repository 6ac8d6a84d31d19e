/* Reading many blobs at once: neighbours in one request, and the requests side by side. */
#ifndef PN_EXEC_SCAN_BLOB_READS_H
#define PN_EXEC_SCAN_BLOB_READS_H

#include "exec/run.h"
#include "table/blob.h"

/* Appends a row for each place to `out`, an empty large_binary array. If they pass its limit, that
 * is pn_batch_full before any has been read. */
PN_STATUS pn_blobs_read(pn_run *run, const pn_snapshot *snapshot, pn_blob_place *places,
                        size_t count, pn_array *out, pennon_error *error);

/* Only settles the places, with one look at each of their files. */
PN_STATUS pn_blobs_settle(pn_run *run, const pn_snapshot *snapshot, pn_blob_place *places,
                          size_t count, pennon_error *error);

#endif
