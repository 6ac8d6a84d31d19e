/* The JSON form of a plan, which docs/plans.md and docs/plan.schema.json define. */
#ifndef PN_PLAN_DESCRIPTOR_H
#define PN_PLAN_DESCRIPTOR_H

#include "base/wire/json.h"
#include "plan/splits.h"

/* It goes up only if a plan would mean something else to the releases that read this version. A new
 * feature is a new key, which those releases refuse where it is used. */
enum { PN_DESCRIPTOR_VERSION = 1 };

PN_STATUS pn_descriptor_write(const pn_query *query, const pn_splits *splits, bool include_secrets,
                              char **out, pennon_error *error);

/* A hash of what is read, but not of where from. */
PN_STATUS pn_descriptor_scan_id(const pn_query *query, const pn_splits *splits, uint64_t *out,
                                pennon_error *error);

/* `text` is not trusted. The query is bound, and has no dataset. */
PN_STATUS pn_descriptor_read(const char *text, size_t size, pn_query **query, pn_splits **splits,
                             pennon_error *error);

/* The member "final_step"; NULL when memory runs out. */
json_t *pn_descriptor_final_step(const pn_request *request, uint64_t offset);

#endif
