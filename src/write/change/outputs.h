/* The columns that a scan is to yield, each read as it is or computed by the thread that read. */
#ifndef PN_WRITE_CHANGE_OUTPUTS_H
#define PN_WRITE_CHANGE_OUTPUTS_H

#include "write/table_scan.h"

/* It starts with its table, and the rest zero. */
typedef struct pn_scan_outputs {
    pn_snapshot *table;
    pn_buffer reads; /* of pn_field */
    pn_buffer items;
} pn_scan_outputs;

PN_STATUS pn_scan_outputs_add_stored(pn_scan_outputs *self, const pn_field *field,
                                     pennon_error *error);
/* `wanted` is as in expr/computed.h. *result lasts as long as the outputs. */
PN_STATUS pn_scan_outputs_add_computed(pn_scan_outputs *self, const char *sql,
                                       const pn_field *wanted, const pn_field **result,
                                       pennon_error *error);
void pn_scan_outputs_release(pn_scan_outputs *self);

/* A scan of the whole table, whose batches have those columns. */
pn_table_request pn_scan_outputs_request(const pn_scan_outputs *self);

#endif
