/* An aggregate: one row of values over the rows that pass a filter. A split outputs that row for
 * its own rows, and the final step combines them. */
#include "exec/aggregate/aggregate.h"

#include <ctype.h>
#include <strings.h>

#include "arrow/convert.h"
#include "exec/operators/operator.h"
#include "plan/descriptor.h"
#include "plan/explain.h"
#include "plan/kind.h"
#include "plan/plan.h"
#include "plan/request.h"
#include "plan/shortcut.h"
#include "table/column_path.h"

typedef struct value_list {
    size_t count;
    const char *const *values;
} value_list;

typedef struct bound_values {
    pn_aggregates all;  /* in the order of a split's output */
    pn_projection read; /* if no index helps */
} bound_values;

static pennon_status read_options(pn_query *query, const pennon_aggregate_options *options,
                                  pennon_error *error) {
    if (!options->values && options->value_count)
        return pn_invalid(error, "value_count is set, but values is NULL");
    const size_t count = pn_capped(options->value_count);
    const char **values = PN_NEW(&query->arena, const char *, count);
    if (!values) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        PN_TRY(pn_request_copy_name(&query->arena, options->values[i], &values[i], error));
    *(value_list *)query->own = (value_list){count, values};
    query->request.no_index = options->no_index != 0;
    PN_TRY(pn_request_read_filter(options->filter, options->filter_expr, query->pin.schema,
                                  &query->request.filter, error));
    return pn_query_bind(query, error);
}

pennon_status pennon_plan_aggregate(pennon_dataset *dataset,
                                    const pennon_aggregate_options *options, pennon_plan **out,
                                    pennon_error *error) {
    *out = NULL;
    pennon_aggregate_options wanted;
    pn_query *query;
    PN_TRY(pn_options_read(options, &wanted, sizeof wanted, error));
    PN_TRY(pn_query_create(dataset, &pn_aggregate_kind, &query, error));
    return pn_plan_adopt(query, read_options(query, &wanted, error), out, error);
}

/* Binding */

static pn_bytes trimmed(const char *start, const char *end) {
    while (start < end && isspace((unsigned char)*start)) start++;
    while (start < end && isspace((unsigned char)end[-1])) end--;
    return (pn_bytes){(const uint8_t *)start, (size_t)(end - start)};
}

static bool is_word(pn_bytes text, const char *word) {
    return text.size == strlen(word) && strncasecmp((const char *)text.data, word, text.size) == 0;
}

static pennon_status parse_value(pn_arena *arena, const char *text, pn_aggregate *out,
                                 pennon_error *error) {
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    const bool is_call =
        open && close && close > open && !trimmed(close + 1, text + strlen(text)).size;
    const pn_bytes function = trimmed(text, is_call ? open : text);
    const pn_bytes column = is_call ? trimmed(open + 1, close) : function;
    const bool counts = is_word(function, "count"), is_of_rows = is_word(column, "*");
    out->column.is_descending = is_word(function, "max");
    if (!counts && (is_of_rows || (!out->column.is_descending && !is_word(function, "min"))))
        return pn_invalid(error,
                          "'%s' is not an aggregate that is known; count(*), count(x), min(x) and "
                          "max(x) are",
                          text);
    out->function = !counts ? PN_FIRST_VALUE : is_of_rows ? PN_COUNT_ROWS : PN_COUNT_VALUES;
    out->column.name = pn_arena_copy(arena, column.data, column.size);
    return out->column.name ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status bind_value(pn_query *query, const char *text, pn_aggregate *value,
                                pn_field *out, pennon_error *error) {
    PN_TRY(parse_value(&query->arena, text, value, error));
    *out = (pn_field){.name = text, .id = PN_NO_FIELD_ID, .type.id = PN_INT64};
    if (value->function == PN_COUNT_ROWS) return PENNON_OK;
    pn_order_column *column = &value->column;
    const pennon_status status =
        pn_order_column_bind(column, &query->arena, query->pin.schema, error);
    PN_TRY(pn_error_add_context(error, status, "%s", text));
    PN_TRY(pn_query_check_columns(query, &column->field, 1, error));
    if (value->function == PN_COUNT_VALUES) {
        if (!column->field.nullable && column->field.type.id != PN_NULL)
            value->function = PN_COUNT_ROWS;
        return PENNON_OK;
    }
    out->type = column->field.type;
    out->nullable = true;
    return pn_error_add_context(error, pn_order_column_check(column, error), "%s", text);
}

/* Makes the projection that reads the values' columns, and gives those steps of their own in it. */
static pennon_status project(const pn_query *query, pn_arena *arena, pn_aggregate *values,
                             size_t count, pn_projection *out, pennon_error *error) {
    pn_order read = {0, PN_NEW(arena, pn_order_column, count)};
    if (!read.columns) return pn_out_of_memory(error);
    for (pn_aggregate *value = values; value < values + count; value++) {
        if (value->function == PN_COUNT_ROWS) continue;
        value->column.steps = PN_NEW(arena, size_t, value->column.depth);
        if (!value->column.steps) return pn_out_of_memory(error);
        read.columns[read.count++] = value->column;
    }
    return pn_order_project(read, arena, query->pin.schema, NULL, out, error);
}

static pennon_status bind(pn_query *query, pennon_error *error) {
    const value_list *own = query->own;
    if (own->count == 0) return pn_invalid(error, "name a value to work out, such as count(*)");
    pn_field *fields = PN_NEW(&query->arena, pn_field, own->count);
    const char **names = PN_NEW(&query->arena, const char *, own->count);
    pn_aggregate *given = PN_NEW(&query->arena, pn_aggregate, own->count);
    pn_aggregate *values = PN_NEW(&query->arena, pn_aggregate, own->count);
    if (!fields || !names || !given || !values) return pn_out_of_memory(error);
    for (size_t i = 0; i < own->count; i++) {
        PN_TRY(bind_value(query, own->values[i], &given[i], &fields[i], error));
        pn_text name = {0};
        pn_column_print(own->values[i], &name);
        PN_TRY(pn_text_store(&name, &query->arena, &names[i], error));
    }
    pn_request *request = &query->request;
    request->added = (pn_type){.id = PN_STRUCT, .child_count = own->count, .children = fields};
    if (!request->selection.columns)
        request->selection = (pn_selection){own->count, .columns = names};
    PN_TRY(pn_query_bind_columns(query, names, own->count, error));
    query->split_schema = &query->projection.stored;

    const pn_type *row = &query->split_schema->type;
    for (size_t i = 0; i < row->child_count; i++) {
        const size_t at = pn_child_named(&request->added, row->children[i].name, i);
        if (at == SIZE_MAX || i == own->count)
            return pn_invalid(error, "'columns' may name only the aggregate's values");
        values[i] = given[at];
    }
    bound_values *bound = query->state;
    bound->all = (pn_aggregates){row, values};
    return project(query, &query->arena, values, row->child_count, &bound->read, error);
}

/* Running */

static pennon_status split(const pn_query *query, const pn_split_rule *rule, pn_splits *out,
                           pennon_error *error) {
    const bound_values *bound = query->state;
    const pn_table_cut rows = {&bound->read.stored.type, .filter = query->filter};
    return pn_cut_table(query, rule, &rows, out, error);
}

/* One value of a part, while it is being worked out. */
typedef struct result {
    pn_run *run;
    pn_aggregate value; /* PN_COUNT_ROWS also once a column's nulls are known */
    pn_field field;
    uint64_t nulls;
    pn_array *array; /* empty until it is known */
} result;

static pennon_status read_nulls(void *user, const pn_scan *scan, bool *is_enough,
                                pennon_error *error) {
    result *self = user;
    *is_enough = true;
    self->value.function = PN_COUNT_ROWS;
    return pn_scan_count(self->run, scan, &self->nulls, error);
}

static void replace(pn_array *array, pn_array *with) {
    pn_array_release(array);
    *array = pn_array_move(with);
}

static pennon_status read_first(void *user, const pn_scan *scan, bool *is_enough,
                                pennon_error *error) {
    result *self = user;
    const pn_type type = {.id = PN_STRUCT, .child_count = 1, .children = &self->field};
    pn_array row;
    const pennon_status status =
        pn_aggregate_scan(self->run, scan, (pn_aggregates){&type, &self->value}, &row, error);
    *is_enough = status == PENNON_OK && pn_array_is_valid(row.children, 0);
    if (*is_enough) replace(self->array, row.children);
    pn_array_release(&row);
    return status;
}

static pennon_status ask_indexes(pn_plan_part *part, result *self, pennon_error *error) {
    if (self->value.function == PN_COUNT_ROWS || !pn_query_snapshot(part->query)->has_indexes)
        return PENNON_OK;
    pn_projection read;
    PN_TRY(project(part->query, &part->arena, &self->value, 1, &read, error));
    const bool counts = self->value.function == PN_COUNT_VALUES;
    const pn_shortcut shortcut = {
        part, self->run, &self->value.column, &read, counts ? read_nulls : read_first, self};
    bool is_done;
    return counts ? pn_shortcut_to_nulls(&shortcut, &is_done, error)
                  : pn_shortcut_to_first(&shortcut, 1, &is_done, error);
}

static bool needs_scan(const result *self) {
    return self->value.function != PN_COUNT_ROWS && self->array->length == 0;
}

/* Works out the values that need a column read, in one scan that also counts its rows. */
static pennon_status scan_values(pn_plan_part *part, result *results, size_t count, uint64_t *rows,
                                 pennon_error *error) {
    pn_aggregate *values = PN_NEW(&part->arena, pn_aggregate, count + 1);
    pn_field *fields = PN_NEW(&part->arena, pn_field, count + 1);
    if (!values || !fields) return pn_out_of_memory(error);
    values[0].function = PN_COUNT_ROWS;
    fields[0] = (pn_field){.name = "rows", .type.id = PN_INT64};
    pn_type type = {.id = PN_STRUCT, .child_count = 1, .children = fields};
    for (const result *each = results; each < results + count; each++) {
        if (!needs_scan(each)) continue;
        values[type.child_count] = each->value;
        fields[type.child_count++] = each->field;
    }
    pn_projection read;
    pn_scan scan;
    PN_TRY(project(part->query, &part->arena, values, type.child_count, &read, error));
    PN_TRY(pn_plan_part_scan(part, results->run, &read, part->query->filter, &scan, error));
    if (type.child_count == 1) return pn_scan_count(results->run, &scan, rows, error);
    pn_array row;
    const pennon_status status =
        pn_aggregate_scan(results->run, &scan, (pn_aggregates){&type, values}, &row, error);
    if (status == PENNON_OK) *rows = pn_uint_at(row.children->values.data, sizeof *rows, 0);
    for (size_t i = 0, next = 1; status == PENNON_OK && i < count; i++) {
        if (needs_scan(&results[i])) replace(results[i].array, &row.children[next++]);
    }
    pn_array_release(&row);
    return status;
}

static pennon_status fill_row(pn_plan_part *part, pn_run *run, pn_aggregates wanted, pn_array *row,
                              pennon_error *error) {
    const size_t count = wanted.row->child_count;
    result *results = PN_NEW(&part->arena, result, count);
    if (!results) return pn_out_of_memory(error);
    bool is_complete = true;
    for (size_t i = 0; i < count; i++) {
        results[i] = (result){run, wanted.values[i], wanted.row->children[i], 0, &row->children[i]};
        PN_TRY(ask_indexes(part, &results[i], error));
        is_complete &= results[i].array->length != 0;
    }
    uint64_t rows = 0;
    if (!is_complete) PN_TRY(scan_values(part, results, count, &rows, error));
    for (const result *each = results; each < results + count; each++) {
        const uint64_t counted = rows - each->nulls;
        if (each->array->length == 0)
            PN_TRY(pn_array_append_value(each->array, &counted, sizeof counted, error));
    }
    return pn_array_grow(row, 1, error);
}

static pennon_status start(pn_plan_part *part, pn_run *run, pn_producer **out,
                           pennon_error *error) {
    const pn_query *query = part->query;
    const pn_aggregates wanted = ((const bound_values *)query->state)->all;
    pn_array row;
    pennon_status status = pn_array_init(&row, wanted.row, run->context->memory, error);
    if (status == PENNON_OK) status = fill_row(part, run, wanted, &row, error);
    if (status == PENNON_OK) status = pn_combine_add(run, wanted, &row, out, error);
    pn_array_release(&row);
    if (status != PENNON_OK || !part->is_whole) return status;
    return pn_filter_project_add(run, NULL, &query->projection, out, error);
}

static pennon_status finish(const pn_query *query, const pn_splits *splits, pn_run *run,
                            pn_producer **chain, pennon_error *error) {
    (void)splits;
    PN_TRY(pn_combine_add(run, ((const bound_values *)query->state)->all, NULL, chain, error));
    return pn_filter_project_add(run, NULL, &query->projection, chain, error);
}

/* JSON, and explaining */

static pennon_status write_json(const pn_query *query, json_t **plan, pennon_error *error) {
    (void)error;
    const value_list *own = query->own;
    json_t *json = pn_json_put(json_object(), "values", pn_names_json(own->values, own->count));
    *plan = pn_json_put(*plan, "aggregate", json);
    return PENNON_OK;
}

static void read_json(pn_json_reader *in, const json_t *plan, pn_query *query) {
    value_list *own = query->own;
    const json_t *json = pn_json_get(in, plan, "aggregate", JSON_OBJECT);
    PN_KNOW_ONLY(in, json, "values", "split_schema");
    own->values = pn_read_names(in, json, "values", &own->count);
}

static json_t *describe_final_step(const pn_query *query, const pn_splits *splits) {
    (void)query, (void)splits;
    return pn_json_put(json_object(), "kind", json_string("combine"));
}

static pennon_status explain(const pn_query *query, pn_text *out, pennon_error *error) {
    PN_TRY(pn_explain_filter("filter", query->request.filter, out, error));
    const pn_aggregates all = ((const bound_values *)query->state)->all;
    const char *shortcut = NULL;
    for (const pn_aggregate *value = all.values; value < all.values + all.row->child_count;
         value++) {
        if (value->function != PN_COUNT_ROWS)
            PN_TRY(pn_shortcut_explain(query, &value->column, &shortcut, error));
    }
    return pn_explain_indexes(query, query->filter, shortcut, out, error);
}

static void explain_final_step(const pn_query *query, const pn_splits *splits, pn_text *out) {
    (void)query, (void)splits;
    pn_text_add(out, "combine");
}

const pn_kind pn_aggregate_kind = {
    .name = "aggregate",
    .own_size = sizeof(value_list),
    .state_size = sizeof(bound_values),
    .bind = bind,
    .split = split,
    .start = start,
    .finish = finish,
    .members = (const char *const[]){"filter", "use_index", "aggregate", NULL},
    .write = write_json,
    .read = read_json,
    .describe_final_step = describe_final_step,
    .explain = explain,
    .explain_final_step = explain_final_step,
};
