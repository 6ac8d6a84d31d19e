/* A change that depends on the table's rows cannot follow every other. Where it cannot, it is run
 * again on the latest version, unless the table has been overwritten or restored since. */
#ifndef PN_WRITE_RERUN_H
#define PN_WRITE_RERUN_H

#include "write/commit.h"

typedef struct pn_rerun {
    pn_change change; /* before it is prepared */
    bool skips_ahead; /* it can follow hardly any other, so it starts at the latest version */
    /* Works out a prepared change on the target's base, and returns what pn_commit() does. */
    pennon_status (*run)(void *user, const pn_target *target, pn_change *change,
                         pennon_dataset **out, pennon_error *error);
    void *user;
    bool runs_once; /* it means something only on its base, so a conflict is final */
} pn_rerun;

/* The target has a base, which this moves. `error` is not NULL. */
PN_STATUS pn_run_until_committed(pn_target *target, const pn_rerun *rerun, pennon_dataset **out,
                                 pennon_error *error);

#endif
