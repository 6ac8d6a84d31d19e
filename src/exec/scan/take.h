/* Takes: rows by address, in any order and with repeats. */
#ifndef PN_EXEC_SCAN_TAKE_H
#define PN_EXEC_SCAN_TAKE_H

#include "compute/projection.h"
#include "exec/run.h"
#include "table/snapshot.h"

/* What its pointers lead to outlives the producer. */
typedef struct pn_take {
    const pn_snapshot *snapshot;
    const pn_projection *projection;
    size_t row_count;
    const pn_address *rows; /* one without a fragment yields a row of nulls */
    uint64_t batch_rows;    /* 0: chosen from the width of a row */
} pn_take;

/* Ascends in table order; the rows of nulls come last. */
static inline uint64_t pn_address_key(const pn_snapshot *snapshot, pn_address address) {
    if (!address.fragment) return UINT64_MAX;
    return (uint64_t)(address.fragment - snapshot->fragments) << 32 | address.row;
}

/* The batches follow the order of `rows`. */
PN_STATUS pn_take_start(pn_run *run, const pn_take *take, pn_producer **out, pennon_error *error);

#endif
