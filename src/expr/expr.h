/* What plans need of filter trees, beyond the public calls. */
#ifndef PN_EXPR_EXPR_H
#define PN_EXPR_EXPR_H

#include <jansson.h>

#include "arrow/type.h"
#include "pennon/expr.h"

/* Another handle on the same tree, ended by pennon_expr_close(). Passes NULL through. */
pennon_expr *pn_expr_retain(const pennon_expr *expr);

/* The tree that a plan stores: names are spelled as in `schema`, now() and current_date are the
 * present time, and a literal that meets a column has the column's type where other readers need
 * that. Names and types are fully checked only by pn_filter_bind(). */
PN_STATUS pn_expr_resolve(const pennon_expr *expr, const pn_field *schema, pennon_expr **out,
                          pennon_error *error);

/* The stored form, which docs/filters.md defines. Equal trees give equal JSON, and it holds no JSON
 * numbers and no NULs. The caller ends *out with json_decref(). */
PN_STATUS pn_expr_to_json(const pennon_expr *expr, json_t **out, pennon_error *error);
/* `json` is not trusted. */
PN_STATUS pn_expr_from_json(const json_t *json, pennon_expr **out, pennon_error *error);

#endif
