/* Describing a read for people: a heading, then lines that each have a label. */
#ifndef PN_PLAN_EXPLAIN_H
#define PN_PLAN_EXPLAIN_H

#include "plan/splits.h"

PN_STATUS pn_explain(const pn_query *query, const pn_splits *splits, char **out,
                     pennon_error *error);

/* The rest is for a kind's `explain`. */

/* Starts a line. */
void pn_explain_line(pn_text *out, const char *label);
/* Each of the lines has a line end. Only the first gets the label. */
void pn_explain_lines(const char *label, const char *lines, pn_text *out);
/* Nothing for a NULL filter. */
PN_STATUS pn_explain_filter(const char *label, const pennon_expr *filter, pn_text *out,
                            pennon_error *error);
/* Asks the scalar indexes about a filter, which may be NULL, as a direct read would. `searched` is
 * a line to add for an index that the request searches, or NULL. */
PN_STATUS pn_explain_indexes(const pn_query *query, const pn_filter *filter, const char *searched,
                             pn_text *out, pennon_error *error);

static inline const char *pn_plural(uint64_t count) { return count == 1 ? "" : "s"; }

#endif
