/* Running one step of a filter over rows of a fragment, on their stored form where that is smaller:
 * a page's dictionary is judged once, and a run or a constant once however long it is.
 * Compressed strings are searched before they are decoded. */
#ifndef PN_EXEC_SCAN_FILTER_STEP_H
#define PN_EXEC_SCAN_FILTER_STEP_H

#include "exec/run.h"
#include "expr/filter.h"
#include "table/fragment.h"

/* For one thread. */
typedef struct pn_step_runner pn_step_runner;

/* The arguments outlive the runner. `work` is the reader's. */
PN_STATUS pn_step_runner_create(pn_run *run, const pn_filter *filter, pn_fragment_reader *reader,
                                pn_workspace *work, pn_step_runner **out, pennon_error *error);
void pn_step_runner_close(pn_step_runner *runner);

/* Bit i of *passed, which lasts until the next call, tells whether row i of `rows` passes. With
 * more than one row it may fail with pn_batch_full. */
PN_STATUS pn_step_runner_run(pn_step_runner *runner, size_t step, const pn_fragment *fragment,
                             pn_rows rows, const uint8_t **passed, pennon_error *error);

/* If a step has just decoded ascending `rows` of a column of strings, returns that array and turns
 * *rows into rows of it. Otherwise NULL. */
const pn_array *pn_step_runner_find(const pn_step_runner *runner, const pn_fragment *fragment,
                                    const pn_field *field, pn_rows *rows);

#endif
