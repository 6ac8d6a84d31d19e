/* The columns of a result that expressions give, from the request to the plan's JSON. */
#ifndef PN_PLAN_COMPUTED_COLUMNS_H
#define PN_PLAN_COMPUTED_COLUMNS_H

#include "base/wire/json.h"
#include "plan/query.h"

/* Gives the request an empty list of values, which the query owns, for its selection's columns. */
PN_STATUS pn_values_create(pn_query *query, pennon_error *error);

/* Sets one of them, and *out to the field that it yields. If `sql` is only the name of a column or
 * of a field, the value stays NULL and *out is not set. */
PN_STATUS pn_value_parse(pn_query *query, size_t column, const char *sql, pn_field *out,
                         pennon_error *error);

static inline pennon_expr *pn_value_of(const pn_query *query, size_t column) {
    return query->request.values ? query->request.values[column] : NULL;
}

/* Sets query->computed. */
PN_STATUS pn_values_bind(pn_query *query, const pn_field *scope, pennon_error *error);
void pn_values_release(pn_query *query);

/* The member "computed", which a plan without such columns lacks. */
PN_STATUS pn_values_write(const pn_query *query, json_t **plan, pennon_error *error);
void pn_values_read(pn_json_reader *in, const json_t *plan, pn_query *query);

PN_STATUS pn_values_explain(const pn_query *query, pn_text *out, pennon_error *error);

#endif
