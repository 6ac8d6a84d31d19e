/* One rank's share of an epoch: some of a table's rows, each once, in table order or shuffled.
 *
 * Rows that lie together cost far less to read, above all from an object store. So a shuffle has
 * two steps. Short blocks of neighbouring rows are put in a random order, from which the shares are
 * cut. A share is then read in windows of some hundred blocks, and the rows of each are shuffled.
 *
 * The order depends on the table, the columns' width and this request, never on the machine. */
#ifndef PN_EXEC_SCAN_EPOCH_H
#define PN_EXEC_SCAN_EPOCH_H

#include "compute/projection.h"
#include "exec/run.h"

enum { PN_SUBSET_STRIDE = 512 };

/* Some of a table's live rows. */
typedef struct pn_subset {
    uint64_t count;
    const uint8_t *bitmap; /* by position; NULL: all */
    const uint64_t *ranks; /* how many come before every PN_SUBSET_STRIDE-th position */
} pn_subset;

/* What its pointers lead to outlives the producer. */
typedef struct pn_epoch {
    pn_subset rows;
    bool shuffles;
    uint64_t seed;
    uint64_t first, count; /* the share, within the order of all */
    uint64_t batch_rows;   /* the most in a batch */
} pn_epoch;

PN_STATUS pn_epoch_start(pn_run *run, const pn_snapshot *snapshot, const pn_projection *projection,
                         const pn_epoch *epoch, pn_producer **out, pennon_error *error);

#endif
