/* Describing a read for people: a heading, then lines that each have a label. */
#ifndef PN_PLAN_EXPLAIN_H
#define PN_PLAN_EXPLAIN_H

#include "plan/splits.h"

PN_STATUS pn_explain(const pn_query *query, const pn_splits *splits, char **out,
                     pennon_error *error);

/* Its parts: the heading with the pin and the columns; the filters, the search and the indexes; and
 * the start of any other line. */
void pn_explain_source(const char *title, const pn_query *query, pn_text *out);
PN_STATUS pn_explain_work(const pn_query *query, pn_text *out, pennon_error *error);
void pn_explain_line(pn_text *out, const char *label);

#endif
