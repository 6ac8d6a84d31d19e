/* The storage options with which a plan runs. Anyone may have written its JSON, so what it alone
 * says must not lead credentials elsewhere, or run a program. */
#ifndef PN_PLAN_GUARDS_H
#define PN_PLAN_GUARDS_H

#include "pennon/stream.h"
#include "plan/query.h"
#include "storage/options.h"

/* The plan's options, and over them the caller's. Unless the plan is trusted, each PN_ROUTE that it
 * or its catalog sets, and the caller does not, either withholds the machine's credentials from
 * that cloud or is refused. `owner` is what a refusal calls the plan: a write job has a pin too. */
PN_STATUS pn_plan_storage_options(const pn_pin *pin, const char *owner, bool is_trusted,
                                  const pennon_execute_options *caller, pn_arena *arena,
                                  pn_option_list *out, pennon_error *error);

#endif
