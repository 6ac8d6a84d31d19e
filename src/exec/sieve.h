/* Running one step of a filter over rows of a fragment, on their stored form where that is smaller:
 * a page's dictionary is judged once, and a run or a constant once however long it is. */
#ifndef PN_EXEC_SIEVE_H
#define PN_EXEC_SIEVE_H

#include "exec/run.h"
#include "expr/filter.h"
#include "table/fragment.h"

/* For one thread. */
typedef struct pn_sieve pn_sieve;

/* The arguments outlive the sieve. */
PN_STATUS pn_sieve_create(pn_run *run, const pn_filter *filter, pn_fragment_reader *reader,
                          pn_sieve **out, pennon_error *error);
void pn_sieve_close(pn_sieve *sieve);

/* Bit i of *passed, which lasts until the next call, tells whether row i of `rows` passes. With
 * more than one row it may fail with pn_batch_full. */
PN_STATUS pn_sieve_run(pn_sieve *sieve, size_t step, const pn_fragment *fragment, pn_rows rows,
                       const uint8_t **passed, pennon_error *error);

#endif
