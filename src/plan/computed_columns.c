#include "plan/computed_columns.h"

#include "expr/expr.h"
#include "plan/descriptor.h"
#include "plan/explain.h"

pennon_status pn_values_create(pn_query *query, pennon_error *error) {
    query->own_values = PN_NEW(&query->arena, pennon_expr *, query->request.selection.column_count);
    query->request.values = query->own_values;
    return query->own_values ? PENNON_OK : pn_out_of_memory(error);
}

/* Whether `sql`, read as the name of a column, means the same as `value`. */
static pennon_status is_column(const pn_field *scope, const char *sql, const pennon_expr *value,
                               bool *out, pennon_error *error) {
    pennon_expr *column = NULL;
    pennon_error unknown;
    char *ours = NULL, *theirs = NULL;
    *out = false;
    pennon_status status = pn_expr_of_column(scope, sql, &column, &unknown);
    if (status != PENNON_OK)
        return status == PENNON_OUT_OF_MEMORY ? pn_out_of_memory(error) : PENNON_OK;
    status = pennon_expr_to_sql(column, &ours, error);
    if (status == PENNON_OK) status = pennon_expr_to_sql(value, &theirs, error);
    if (status == PENNON_OK) *out = strcmp(ours, theirs) == 0;
    pn_free(ours);
    pn_free(theirs);
    pennon_expr_close(column);
    return status;
}

static pennon_status find_result(pn_arena *arena, const pn_field *scope, const pennon_expr *value,
                                 pn_field *out, pennon_error *error) {
    pn_computed *computed;
    PN_TRY(pn_computed_bind(value, scope, (pn_computed_options){0}, &computed, error));
    const pennon_status status = pn_field_copy(arena, &computed->result, out, error);
    pn_computed_close(computed);
    return status;
}

pennon_status pn_value_parse(pn_query *query, size_t column, const char *sql, pn_field *out,
                             pennon_error *error) {
    pennon_expr *parsed, **value = &query->own_values[column];
    pn_field scope;
    PN_TRY(pn_query_result_scope(query, query->pin.schema, &scope, error));
    PN_TRY(pennon_expr_parse(sql, &parsed, error));
    const pennon_status status = pn_expr_resolve(parsed, &scope, value, error);
    pennon_expr_close(parsed);
    PN_TRY(status);
    bool is_bare;
    PN_TRY(is_column(&scope, sql, *value, &is_bare, error));
    if (!is_bare) return find_result(&query->arena, &scope, *value, out, error);
    pennon_expr_close(*value);
    *value = NULL;
    return PENNON_OK;
}

pennon_status pn_values_bind(pn_query *query, const pn_field *scope, pennon_error *error) {
    if (!query->request.values) return PENNON_OK;
    const size_t count = query->request.selection.column_count;
    query->computed = PN_NEW(&query->arena, pn_computed *, count);
    if (!query->computed) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        const pennon_expr *value = pn_value_of(query, i);
        if (value)
            PN_TRY(pn_computed_bind(value, scope, (pn_computed_options){0}, &query->computed[i],
                                    error));
    }
    return PENNON_OK;
}

void pn_values_release(pn_query *query) {
    const size_t count = query->request.selection.column_count;
    for (size_t i = 0; query->computed && i < count; i++) pn_computed_close(query->computed[i]);
    for (size_t i = 0; query->own_values && i < count; i++) pennon_expr_close(query->own_values[i]);
}

static const char *name_of(const pn_query *query, size_t column) {
    return query->request.selection.shape->type.children[column].name;
}

pennon_status pn_values_write(const pn_query *query, json_t **plan, pennon_error *error) {
    if (!query->request.values) return PENNON_OK;
    json_t *json = json_object();
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && i < query->request.selection.column_count; i++) {
        if (pn_value_of(query, i))
            status = pn_put_filter(&json, name_of(query, i), pn_value_of(query, i), error);
    }
    if (json && json_object_size(json) == 0) {
        json_decref(json);
    } else {
        *plan = pn_json_put(*plan, "computed", json);
    }
    return status;
}

void pn_values_read(pn_json_reader *in, const json_t *plan, pn_query *query) {
    if (!pn_json_member(plan, "computed")) return;
    const json_t *json = pn_json_get(in, plan, "computed", JSON_OBJECT);
    PN_JSON_STEP(in, pn_values_create(query, in->error));
    size_t found = 0;
    for (size_t i = 0; in->status == PENNON_OK && i < query->request.selection.column_count; i++) {
        pn_read_filter(in, json, name_of(query, i), &query->own_values[i]);
        found += query->own_values[i] != NULL;
    }
    PN_REQUIRE(in, found == json_object_size(json),
               "each key of 'computed' must name a field of 'schema'");
}

pennon_status pn_values_explain(const pn_query *query, pn_text *out, pennon_error *error) {
    const char *label = "computed";
    for (size_t i = 0; query->request.values && i < query->request.selection.column_count; i++) {
        if (!pn_value_of(query, i)) continue;
        PN_TRY(pn_explain_filter(label, pn_value_of(query, i), out, error));
        pn_text_format(out, " as %s", name_of(query, i));
        label = "";
    }
    return PENNON_OK;
}
