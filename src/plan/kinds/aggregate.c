/* An aggregate: one row of values over the rows that pass a filter. A split outputs that row for
 * its own rows, and the final step combines them. */
#include "exec/aggregate/aggregate.h"

#include <strings.h>

#include "exec/operators/operator.h"
#include "plan/descriptor.h"
#include "plan/explain.h"
#include "plan/kind.h"
#include "plan/plan.h"
#include "plan/request.h"

typedef struct value_list {
    size_t count;
    const char *const *values;
} value_list;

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
    query->request.selection = (pn_selection){count, .columns = values};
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

static pennon_status bind(pn_query *query, pennon_error *error) {
    const value_list *own = query->own;
    if (own->count == 0) return pn_invalid(error, "name a value to work out, such as count(*)");
    pn_field *fields = PN_NEW(&query->arena, pn_field, own->count);
    if (!fields) return pn_out_of_memory(error);
    for (size_t i = 0; i < own->count; i++) {
        if (strcasecmp(own->values[i], "count(*)") != 0)
            return pn_invalid(error, "'%s' is not an aggregate that is known; count(*) is",
                              own->values[i]);
        fields[i] = (pn_field){.name = own->values[i], .id = PN_NO_FIELD_ID, .type.id = PN_INT64};
    }
    query->request.added =
        (pn_type){.id = PN_STRUCT, .child_count = own->count, .children = fields};
    PN_TRY(pn_query_bind_columns(query, own->values, own->count, error));
    query->split_schema = &query->projection.stored;
    return PENNON_OK;
}

static pennon_status split(const pn_query *query, const pn_split_rule *rule, pn_splits *out,
                           pennon_error *error) {
    const pn_table_cut rows = {&(pn_type){.id = PN_STRUCT}, .filter = query->filter};
    return pn_cut_table(query, rule, &rows, out, error);
}

static pennon_status start(pn_plan_part *part, pn_run *run, pn_producer **out,
                           pennon_error *error) {
    const pn_query *query = part->query;
    pn_scan scan;
    PN_TRY(pn_plan_part_scan(part, run, NULL, query->filter, &scan, error));
    PN_TRY(pn_aggregate_start(run, &scan, &query->split_schema->type, out, error));
    return part->is_whole ? pn_filter_project_add(run, NULL, &query->projection, out, error)
                          : PENNON_OK;
}

static pennon_status finish(const pn_query *query, const pn_splits *splits, pn_run *run,
                            pn_producer **chain, pennon_error *error) {
    (void)splits;
    PN_TRY(pn_combine_add(run, &query->split_schema->type, chain, error));
    return pn_filter_project_add(run, NULL, &query->projection, chain, error);
}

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
    return pn_explain_indexes(query, query->filter, NULL, out, error);
}

static void explain_final_step(const pn_query *query, const pn_splits *splits, pn_text *out) {
    (void)query, (void)splits;
    pn_text_add(out, "combine");
}

const pn_kind pn_aggregate_kind = {
    .name = "aggregate",
    .own_size = sizeof(value_list),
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
