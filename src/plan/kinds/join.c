#include "plan/kinds/join.h"

#include "exec/join/pruning.h"
#include "plan/descriptor.h"
#include "plan/explain.h"
#include "table/column_path.h"
#include "table/row_ids.h"

pennon_status pn_join_read_options(pn_query *query, pn_join_options options, pennon_error *error) {
    const pn_join_rule *given = &options.rule;
    pn_join_rule *rule = query->own;
    PN_TRY(pn_request_read_columns(query, options.output, error));
    if (!given->time) return pn_invalid(error, "name the table's time column");
    if (!given->keys && given->key_count)
        return pn_invalid(error, "key_count is set, but keys is NULL");
    const char **keys = PN_NEW(&query->arena, const char *, given->key_count);
    if (!keys) return pn_out_of_memory(error);
    *rule = (pn_join_rule){given->key_count, .keys = keys};
    for (size_t i = 0; i < given->key_count; i++) {
        if (!given->keys[i]) return pn_invalid(error, "a key's name is NULL");
        PN_TRY(pn_request_copy_name(&query->arena, given->keys[i], &keys[i], error));
    }
    PN_TRY(pn_request_copy_name(&query->arena, given->time, &rule->time, error));
    if (given->created)
        PN_TRY(pn_request_copy_name(&query->arena, given->created, &rule->created, error));
    query->request.no_index = options.no_index != 0;
    return pn_request_read_filter(options.filter, options.filter_expr, query->pin.schema,
                                  &query->request.filter, error);
}

pennon_status pn_join_read_time(const char *name, pennon_time time, uint64_t is_given,
                                pn_optional_time *out, pennon_error *error) {
    *out = (pn_optional_time){is_given != 0, time};
    if (is_given || (time.seconds == 0 && time.nanoseconds == 0)) return PENNON_OK;
    return pn_invalid(error, "%s is set, but has_%s is not", name, name);
}

static const char *name_of(const pn_join_rule *rule, size_t column) {
    if (column == PN_JOIN_ADDRESS) return "_rowaddr";
    if (column == PN_JOIN_TIME) return rule->time;
    column -= PN_JOIN_KEYS;
    return column < rule->key_count ? rule->keys[column] : rule->created;
}

static pennon_status check_role(const pn_join_rule *rule, size_t column, const pn_field *field,
                                pennon_error *error) {
    const char *name = name_of(rule, column);
    if (column == PN_JOIN_ADDRESS) {
        if (pn_is_meta_column(field)) return PENNON_OK;
        return pn_unsupported(error, PENNON_REASON_TYPE,
                              "a table that stores a column named '%s' cannot be joined", name);
    }
    if (column >= PN_JOIN_KEYS && column < PN_JOIN_KEYS + rule->key_count) {
        if (pn_can_be_key(&field->type)) return PENNON_OK;
        return pn_invalid(error, "column '%s' is %s, which cannot be a key", name,
                          pn_type_name(&field->type).text);
    }
    if (pn_tick_nanos(&field->type)) return PENNON_OK;
    return pn_invalid(error, "column '%s' is %s, not a timestamp or a date", name,
                      pn_type_name(&field->type).text);
}

/* The scan's columns are named by their positions, since one may have several roles. */
static pennon_status bind_column(pn_query *query, size_t column, const char **name, pn_field *field,
                                 pennon_error *error) {
    pn_column_path path;
    PN_TRY(pn_column_find(query->pin.schema, name_of(query->own, column), 0, &path, error));
    *field = pn_column_field(&path);
    field->name = pn_arena_format(&query->arena, "%zu", column);
    if (!field->name) return pn_out_of_memory(error);
    pn_text spelled = {0};
    for (size_t i = 0; i < path.depth; i++) pn_column_print(path.fields[i]->name, &spelled);
    PN_TRY(pn_text_store(&spelled, &query->arena, name, error));
    return check_role(query->own, column, field, error);
}

pennon_status pn_join_bind(pn_query *query, pennon_error *error) {
    const pn_join_rule *rule = query->own;
    pn_bound_join *bound = query->state;
    PN_TRY(pn_query_bind_columns(query, NULL, 0, error));
    const size_t count = PN_JOIN_KEYS + rule->key_count + (rule->created != NULL);
    bound->names = PN_NEW(&query->arena, const char *, count);
    pn_field *fields = PN_NEW(&query->arena, pn_field, count + 1);
    if (!bound->names || !fields) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        PN_TRY(bind_column(query, i, &bound->names[i], &fields[i], error));
    fields[count] =
        (pn_field){.name = "", .type = {.id = PN_STRUCT, .child_count = count, .children = fields}};
    bound->join = (pn_join){.snapshot = query->dataset ? pn_query_snapshot(query) : NULL,
                            .columns = fields,
                            .key_count = rule->key_count,
                            .has_created = rule->created != NULL};
    PN_TRY(pn_projection_init(&bound->scanned, &query->arena, query->pin.schema,
                              &(pn_selection){count, bound->names, .shape = &fields[count]}, NULL,
                              0, error));
    const pn_type *stored = &bound->scanned.stored.type;
    return pn_query_check_columns(query, stored->children, stored->child_count, error);
}

pennon_status pn_join_prune(const pn_query *query, const pn_join *join, pn_join_pruning *out,
                            pennon_error *error) {
    const pn_bound_join *bound = query->state;
    PN_TRY(pn_join_filter(join, query->pin.schema, bound->names, query->request.filter,
                          query->dataset && !query->request.no_index, &out->condition, error));
    if (!out->condition) return PENNON_OK;
    return pn_filter_bind_to_table(out->condition, query->pin.schema, &out->filter, error);
}

void pn_join_pruning_release(pn_join_pruning *pruning) {
    pn_filter_close(pruning->filter);
    pennon_expr_close(pruning->condition);
}

pennon_status pn_join_run(pn_plan_part *part, pn_run *run, const pn_join *join,
                          const pn_projection *output, pn_producer **out, pennon_error *error) {
    const pn_bound_join *bound = part->query->state;
    pn_join_pruning pruning = {0};
    pn_scan scan;
    pennon_status status = pn_join_prune(part->query, join, &pruning, error);
    if (status == PENNON_OK)
        status = pn_plan_part_scan(part, run, &bound->scanned, pruning.filter, &scan, error);
    if (status == PENNON_OK) status = pn_join_start(run, join, &scan, output, out, error);
    pn_index_matches_close(run->index_matches); /* they refer to the filter */
    run->index_matches = NULL;
    pn_join_pruning_release(&pruning);
    return status;
}

json_t *pn_join_rule_json(const pn_query *query) {
    const pn_bound_join *bound = query->state;
    const char *const *keys = bound->names + PN_JOIN_KEYS;
    const size_t count = bound->join.key_count;
    json_t *json = pn_json_put(json_object(), "keys", pn_names_json(keys, count));
    json = pn_json_put(json, "time", json_string(bound->names[PN_JOIN_TIME]));
    return pn_json_put(json, "created", pn_json_text(bound->join.has_created ? keys[count] : NULL));
}

void pn_join_read_rule(pn_json_reader *in, const json_t *json, pn_query *query) {
    pn_join_rule *rule = query->own;
    rule->keys = pn_read_names(in, json, "keys", &rule->key_count);
    rule->time = pn_json_get_text(in, json, "time");
    rule->created = pn_json_text_or(in, json, "created", NULL);
}

json_t *pn_time_json(pn_optional_time time) {
    if (!time.is_given) return json_null();
    json_t *json = pn_json_put(json_object(), "seconds", json_integer(time.time.seconds));
    return pn_json_put(json, "nanoseconds", json_integer(time.time.nanoseconds));
}

pn_optional_time pn_read_time(pn_json_reader *in, const json_t *owner, const char *key) {
    if (!pn_json_member(owner, key)) return (pn_optional_time){0};
    const json_t *json = pn_json_get(in, owner, key, JSON_OBJECT);
    PN_KNOW_ONLY(in, json, "seconds", "nanoseconds");
    const json_t *seconds = pn_json_member(json, "seconds"),
                 *rest = pn_json_member(json, "nanoseconds");
    PN_REQUIRE(in, json_is_integer(seconds) && json_is_integer(rest),
               "'%s' must have whole numbers of 'seconds' and 'nanoseconds'", key);
    return (pn_optional_time){true, {json_integer_value(seconds), json_integer_value(rest)}};
}

void pn_join_explain_rule(const pn_query *query, pn_text *out) {
    const pn_bound_join *bound = query->state;
    const pn_join *join = &bound->join;
    pn_explain_line(out, "keys");
    if (join->key_count == 0) pn_text_add(out, "none");
    for (size_t i = 0; i < join->key_count; i++)
        pn_text_format(out, "%s%s", i ? ", " : "", bound->names[PN_JOIN_KEYS + i]);
    pn_explain_line(out, "newest by");
    pn_text_add(out, bound->names[PN_JOIN_TIME]);
    if (join->has_created)
        pn_text_format(out, ", then %s%s", bound->names[PN_JOIN_KEYS + join->key_count],
                       join->created_by_entity_time ? " (not after the entity's time)" : "");
    pn_text_add(out, ", then table order");
}

pennon_status pn_join_explain_scan(const pn_query *query, const pn_join *join, pn_text *out,
                                   pennon_error *error) {
    pn_join_pruning pruning = {0};
    pennon_status status = pn_join_prune(query, join, &pruning, error);
    if (status == PENNON_OK) status = pn_explain_filter("filter", pruning.condition, out, error);
    if (status == PENNON_OK) status = pn_explain_indexes(query, pruning.filter, NULL, out, error);
    pn_join_pruning_release(&pruning);
    return status;
}
