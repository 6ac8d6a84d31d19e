/* The kind that pennon_plan_nearest() plans when it is given a text query too. */
#ifndef PN_PLAN_KINDS_HYBRID_H
#define PN_PLAN_KINDS_HYBRID_H

#include "base/error.h"
#include "pennon/plan.h"

PN_STATUS pn_plan_hybrid(pennon_dataset *dataset, const pennon_nearest_options *options,
                         pennon_plan **out, pennon_error *error);

#endif
