/* Asking for less of a plan's result. */
#include "arrow/convert.h"
#include "arrow/import.h"
#include "arrow/name_index.h"
#include "expr/expr.h"
#include "plan/computed_columns.h"
#include "plan/kind.h"
#include "plan/plan.h"
#include "plan/request.h"
#include "table/blob.h"
#include "table/column_path.h"

/* *column is where to look first, and then where it is. */
static pennon_status find_column(pn_name_index *result, const char *name, size_t *column,
                                 pennon_error *error) {
    if (!name) return pn_invalid(error, "a column's name is NULL");
    const pn_type *columns = result->type;
    *column = pn_name_index_find(result, name, *column);
    if (*column != SIZE_MAX) return PENNON_OK;
    const pn_field *found = pn_struct_find(columns, name, "column", error);
    if (!found) return PENNON_INVALID_ARGUMENT;
    *column = (size_t)(found - columns->children);
    return PENNON_OK;
}

/* Where the columns of a narrowed query come from. */
typedef struct origins {
    const char **names;
    pennon_expr **values; /* the lender's */
} origins;

static pennon_status create_origins(pn_query *narrowed, size_t count, origins *out,
                                    pennon_error *error) {
    out->names = PN_NEW(&narrowed->arena, const char *, count);
    out->values = PN_NEW(&narrowed->arena, pennon_expr *, count);
    if (narrowed->request.values) narrowed->request.values = out->values;
    return out->names && out->values ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status keep_column(pn_query *narrowed, size_t column, origins *kept, size_t at,
                                 pennon_error *error) {
    kept->values[at] = pn_value_of(narrowed->lender, column);
    return pn_query_source_of(narrowed->lender, column, &narrowed->arena, &kept->names[at], error);
}

/* Each column keeps its name and its type. */
static pennon_status select_columns(pn_query *narrowed, const char *const *names, size_t count,
                                    pennon_error *error) {
    const pn_query *query = narrowed->lender;
    origins kept;
    PN_TRY(create_origins(narrowed, count, &kept, error));
    pn_field *fields = PN_NEW(&narrowed->arena, pn_field, count + 1);
    if (!fields) return pn_out_of_memory(error);
    pn_name_index result = {&query->schema.type, .arena = &narrowed->arena};
    for (size_t i = 0, column = 0; i < count; i++, column++) {
        PN_TRY(find_column(&result, names[i], &column, error));
        PN_TRY(keep_column(narrowed, column, &kept, i, error));
        fields[i] = query->projection.output.type.children[column];
    }
    fields[count] = query->projection.output;
    fields[count].type = (pn_type){.id = PN_STRUCT, .child_count = count, .children = fields};
    narrowed->request.selection = (pn_selection){count, kept.names, .shape = &fields[count]};
    return PENNON_OK;
}

/* The stored column is converted once, straight to `wanted`. */
static pennon_status check_conversion(const pn_query *query, size_t column, const pn_field *wanted,
                                      pennon_error *error) {
    const pn_field *returned = &query->schema.type.children[column];
    pn_mismatches found = {0};
    pn_convert_check(returned, wanted, &found);
    PN_TRY(pn_mismatches_report(&found, error));
    if (!pn_projection_loses(&query->projection, column) || pn_repeats_losses(returned, wanted))
        return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_TYPE,
                          "column '%s' is returned with a loss, so the fields that may have one "
                          "must keep their types and their metadata",
                          returned->name);
}

static pennon_status select_shape(pn_query *narrowed, const struct ArrowSchema *schema,
                                  pennon_error *error) {
    const pn_query *query = narrowed->lender;
    pn_field *shape = PN_NEW(&narrowed->arena, pn_field, 1);
    if (!shape) return pn_out_of_memory(error);
    PN_TRY(pn_import_plain_schema(&narrowed->arena, schema, shape, error));
    const size_t count = shape->type.child_count;
    origins kept;
    PN_TRY(create_origins(narrowed, count, &kept, error));
    pn_name_index result = {&query->schema.type, .arena = &narrowed->arena};
    for (size_t i = 0, column = 0; i < count; i++, column++) {
        const pn_field *wanted = &shape->type.children[i];
        PN_TRY(find_column(&result, wanted->name, &column, error));
        PN_TRY(check_conversion(query, column, wanted, error));
        PN_TRY(keep_column(narrowed, column, &kept, i, error));
    }
    narrowed->request.selection = (pn_selection){count, kept.names, .shape = shape};
    return PENNON_OK;
}

typedef struct translator {
    pn_query *narrowed;
    pn_field scope;
} translator;

/* Filters see the table as it is stored, whose values are the result's unless some are lost. */
static pennon_status stored_column(void *user, const char *name, pennon_expr **out,
                                   pennon_error *error) {
    const translator *self = user;
    const pn_query *query = self->narrowed->lender;
    size_t column = 0;
    const char *source;
    PN_TRY(find_column(&(pn_name_index){.type = &query->schema.type}, name, &column, error));
    if (pn_projection_loses(&query->projection, column))
        return pn_unsupported(error, PENNON_REASON_FILTER,
                              "column '%s' is returned with a loss, which a filter would not see",
                              name);
    if (pn_value_of(query, column))
        return pn_unsupported(error, PENNON_REASON_FILTER,
                              "column '%s' is computed after the filter has run", name);
    PN_TRY(pn_query_source_of(query, column, &self->narrowed->arena, &source, error));
    pn_column_path path;
    PN_TRY(pn_column_find(&self->scope, source, 0, &path, error));
    if (query->request.loads_blobs && pn_is_or_holds_description(path.fields[path.depth - 1]))
        return pn_unsupported(error, PENNON_REASON_FILTER,
                              "the blobs of column '%s' are loaded after the filter has run", name);
    return pn_expr_of_column(&self->scope, source, out, error);
}

static pennon_status add_condition(pn_query *narrowed, const pennon_expr *given,
                                   pennon_error *error) {
    const pn_kind *kind = narrowed->kind;
    pennon_expr **place = kind->condition ? kind->condition(narrowed) : NULL;
    if (!place)
        return pn_unsupported(error, PENNON_REASON_FILTER, "a filter cannot be pushed into this %s",
                              pn_kind_title(kind));
    translator self = {.narrowed = narrowed};
    PN_TRY(pn_query_scope(narrowed, narrowed->pin.schema, &self.scope, error));
    pennon_expr *stored = NULL, *resolved = NULL, *both = NULL;
    pennon_status status = pn_expr_replace_columns(given, stored_column, &self, &stored, error);
    if (status == PENNON_OK) status = pn_expr_resolve(stored, &self.scope, &resolved, error);
    if (status == PENNON_OK) status = pn_expr_and(*place, resolved, &both, error);
    pennon_expr_close(stored);
    pennon_expr_close(resolved);
    PN_TRY(status);
    pennon_expr_close(*place);
    *place = both;
    return PENNON_OK;
}

static void skip_rows(pn_query *narrowed, uint64_t rows) {
    pn_slice *slice = narrowed->kind->slice(narrowed);
    slice->offset = pn_capped(slice->offset + rows);
    if (slice->limit != PN_NO_LIMIT) slice->limit -= pn_min(slice->limit, rows);
}

static pennon_status narrow(pn_query *narrowed, const pennon_narrow_options *options,
                            pennon_error *error) {
    if (!options->columns && options->column_count)
        return pn_invalid(error, "column_count is set, but columns is NULL");
    if (options->limit && !options->has_limit)
        return pn_invalid(error, "limit is set, but has_limit is not");
    if (options->columns && options->schema)
        return pn_invalid(error, "give the columns or a schema, not both");
    if (options->schema) PN_TRY(select_shape(narrowed, options->schema, error));
    if (options->columns)
        PN_TRY(select_columns(narrowed, options->columns, pn_capped(options->column_count), error));
    pennon_expr *condition;
    PN_TRY(pn_request_parse_filter(options->filter, options->filter_expr, &condition, error));
    pennon_status status = condition ? add_condition(narrowed, condition, error) : PENNON_OK;
    pennon_expr_close(condition);
    PN_TRY(status);
    if (options->offset) skip_rows(narrowed, pn_capped(options->offset));
    if (options->has_limit && narrowed->kind->limit)
        narrowed->kind->limit(narrowed, pn_capped(options->limit));
    return pn_query_bind(narrowed, error);
}

pennon_status pennon_plan_narrow(pennon_plan *plan, const pennon_narrow_options *options,
                                 pennon_plan **out, pennon_error *error) {
    *out = NULL;
    pennon_narrow_options wanted;
    PN_TRY(pn_options_read(options, &wanted, sizeof wanted, error));
    if (wanted.offset && !pn_plan_takes_offset(plan))
        return pn_unsupported(error, PENNON_REASON_OPTION,
                              "an offset cannot be pushed into this %s",
                              plan->has_given_splits ? "plan, which has its splits"
                                                     : pn_kind_title(plan->query->kind));
    /* A limit would shorten the list that such splits are runs of. */
    if (plan->has_given_splits && plan->query->kind->list_length && wanted.has_limit)
        wanted.limit = PN_NO_LIMIT;
    pn_query *narrowed;
    pn_splits *splits = NULL;
    PN_TRY(pn_query_derive(plan->query, plan->query->dataset, &narrowed, error));
    pennon_status status = narrow(narrowed, &wanted, error);
    if (status == PENNON_OK && plan->has_given_splits)
        status = pn_splits_copy(plan->splits, &splits, error);
    if (status != PENNON_OK) {
        pn_query_release(narrowed);
        return status;
    }
    PN_TRY(pn_plan_create(narrowed, splits, out, error));
    (*out)->wider = pn_plan_retain(plan);
    (*out)->is_trusted = plan->is_trusted;
    return PENNON_OK;
}
