/* Opening the table that a plan names. */
#ifndef PN_API_PLAN_H
#define PN_API_PLAN_H

#include "plan/plan.h"

/* A new reference to the plan's query, with a dataset. That is opened if need be. */
PN_STATUS pn_plan_open(pennon_plan *plan, const pennon_execute_options *options, pn_query **out,
                       pennon_error *error);

#endif
