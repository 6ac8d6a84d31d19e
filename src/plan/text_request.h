/* The text query of a request, at each step of a plan: for the kinds that have one. */
#ifndef PN_PLAN_TEXT_REQUEST_H
#define PN_PLAN_TEXT_REQUEST_H

#include "exec/search/text_search.h"
#include "plan/splits.h"

/* A part of the kind's `own`. What it points to is in the query's arena. */
typedef struct pn_text_request {
    const pn_text_query *query;                  /* every leaf names its column */
    const struct pn_text_statistics *statistics; /* those of the plan's JSON, or NULL */
} pn_text_request;

/* From a caller's options, of which `words` or else `json` is given. `column` is for the leaves
 * that name none; NULL means the columns that have an INVERTED index. */
PN_STATUS pn_text_request_create(pn_query *query, const char *words, const char *json,
                                 const char *column, pn_text_request *out, pennon_error *error);

/* With or without a dataset. The caller closes *out, also after a failure. */
PN_STATUS pn_text_request_bind(pn_query *query, const pn_text_request *request,
                               pn_text_search **out, pennon_error *error);

/* These write and read the members "query" and "statistics" of an object. Writing counts the
 * statistics unless they are known, which reads the indexes and the rows that those lack. */
PN_STATUS pn_text_request_write(pn_text_search *search, json_t **owner, pennon_error *error);
void pn_text_request_read(pn_json_reader *in, const json_t *owner, pn_text_request *out);

/* Adds a line for the query, and one for the way in which each of its columns is searched. */
void pn_text_request_explain(const pn_text_search *search, pn_text *out);

#endif
