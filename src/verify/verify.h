/* Decoding a whole version to find its damaged and missing files. */
#ifndef PN_VERIFY_VERIFY_H
#define PN_VERIFY_VERIFY_H

#include "exec/run.h"
#include "table/snapshot.h"

/* Appends a row for each such file to `problems`, a struct of two strings: its location, and the
 * first thing that is wrong with it. Fails if the manifest shows that we cannot judge the table. */
PN_STATUS pn_verify(pn_run *run, pn_snapshot *snapshot, pn_array *problems,
                    pennon_verify_summary *summary, pennon_error *error);

#endif
