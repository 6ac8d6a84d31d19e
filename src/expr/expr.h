/* What plans need of filter trees, beyond the public calls. */
#ifndef PN_EXPR_EXPR_H
#define PN_EXPR_EXPR_H

#include <jansson.h>

#include "arrow/type.h"
#include "pennon/expr.h"

/* Another handle on the same tree, ended by pennon_expr_close(). Passes NULL through. */
pennon_expr *pn_expr_retain(const pennon_expr *expr);

/* A column as `columns` of a request spells it; see table/column_path.h. */
PN_STATUS pn_expr_of_column(const pn_field *schema, const char *name, pennon_expr **out,
                            pennon_error *error);

/* Both conditions, of which either may be NULL. */
PN_STATUS pn_expr_and(const pennon_expr *a, const pennon_expr *b, pennon_expr **out,
                      pennon_error *error);

/* The tree with what `replace` makes of each column's name in its place. */
typedef pennon_status (*pn_column_fn)(void *user, const char *name, pennon_expr **out,
                                      pennon_error *error);
PN_STATUS pn_expr_replace_columns(const pennon_expr *expr, pn_column_fn replace, void *user,
                                  pennon_expr **out, pennon_error *error);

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
