/* The newest row of each key. A split outputs the newest among its own rows, each followed by what
 * the final step needs to compare it with the other splits'. */
#include "plan/descriptor.h"
#include "plan/kinds/join.h"
#include "plan/plan.h"

typedef struct latest {
    pn_join_rule rule;
    pn_optional_time start, end;
} latest;

typedef struct bound_latest {
    pn_bound_join base;
    pn_projection with_rule; /* the result's columns, and then the join's */
} bound_latest;

static pennon_status read_options(pn_query *query, const pennon_latest_options *options,
                                  pennon_error *error) {
    latest *own = query->own;
    PN_TRY(pn_join_read_options(query, PN_JOIN_OPTIONS(options), error));
    PN_TRY(pn_join_read_time("start", options->start, options->has_start, &own->start, error));
    PN_TRY(pn_join_read_time("end", options->end, options->has_end, &own->end, error));
    return pn_query_bind(query, error);
}

pennon_status pennon_join_latest(pennon_dataset *dataset, const pennon_latest_options *options,
                                 pennon_join **out, pennon_error *error) {
    *out = NULL;
    pennon_latest_options wanted;
    pn_query *query;
    PN_TRY(pn_options_read(options, &wanted, sizeof wanted, error));
    PN_TRY(pn_query_create(dataset, &pn_latest_kind, &query, error));
    return pn_plan_adopt(query, read_options(query, &wanted, error), out, error);
}

static const char *name_in_split(pn_arena *arena, const pn_join *join, size_t column) {
    if (column == PN_JOIN_ADDRESS) return "pennon:position";
    if (column == PN_JOIN_TIME) return "pennon:time";
    column -= PN_JOIN_KEYS;
    return column < join->key_count ? pn_arena_format(arena, "pennon:key%zu", column)
                                    : "pennon:created";
}

/* Positions stand in for addresses, which need not ascend in table order. */
static pennon_status bind_split_output(pn_query *query, pennon_error *error) {
    bound_latest *bound = query->state;
    const pn_type *result = &query->schema.type;
    const size_t count = result->child_count + bound->base.scanned.output.type.child_count;
    const char **sources = PN_NEW(&query->arena, const char *, count);
    pn_field *fields = PN_NEW(&query->arena, pn_field, count + 1);
    if (!sources || !fields) return pn_out_of_memory(error);
    for (size_t i = 0; i < result->child_count; i++) {
        PN_TRY(pn_query_source_of(query, i, &query->arena, &sources[i], error));
        fields[i] = result->children[i];
    }
    for (size_t i = result->child_count, column = 0; i < count; i++, column++) {
        sources[i] = column == PN_JOIN_ADDRESS ? "_rowoffset" : bound->base.names[column];
        fields[i] = bound->base.join.columns[column];
        fields[i].name = name_in_split(&query->arena, &bound->base.join, column);
        if (!fields[i].name) return pn_out_of_memory(error);
    }
    fields[count] = query->schema;
    fields[count].type = (pn_type){.id = PN_STRUCT, .child_count = count, .children = fields};
    query->split_schema = &bound->with_rule.output;
    return pn_projection_init(&bound->with_rule, &query->arena, query->pin.schema,
                              &(pn_selection){count, sources, .shape = &fields[count]}, NULL, 0,
                              error);
}

static pn_join *join_of(const pn_query *query) { return &((pn_bound_join *)query->state)->join; }

static pennon_status bind(pn_query *query, pennon_error *error) {
    const latest *own = query->own;
    PN_TRY(pn_join_bind(query, error));
    join_of(query)->start = pn_nanos_or(own->start, -PN_FOREVER);
    join_of(query)->end = pn_nanos_or(own->end, PN_FOREVER);
    return bind_split_output(query, error);
}

static pennon_status split(const pn_query *query, const pn_split_rule *rule, pn_splits *out,
                           pennon_error *error) {
    const bound_latest *bound = query->state;
    pn_join_pruning pruning = {0};
    pennon_status status = pn_join_prune(query, join_of(query), &pruning, error);
    const pn_table_cut rows = {&bound->with_rule.stored.type, .filter = pruning.filter};
    if (status == PENNON_OK) status = pn_cut_table(query, rule, &rows, out, error);
    pn_join_pruning_release(&pruning);
    return status;
}

static pennon_status start(pn_plan_part *part, pn_run *run, pn_producer **out,
                           pennon_error *error) {
    const pn_query *query = part->query;
    const bound_latest *bound = query->state;
    return pn_join_run(part, run, join_of(query),
                       part->is_whole ? &query->projection : &bound->with_rule, out, error);
}

static pennon_status finish(const pn_query *query, const pn_splits *splits, pn_run *run,
                            pn_producer **chain, pennon_error *error) {
    (void)splits;
    return pn_latest_add(run, join_of(query), &query->schema.type, chain, error);
}

static pennon_status write_json(const pn_query *query, json_t **plan, pennon_error *error) {
    (void)error;
    const latest *own = query->own;
    json_t *json = pn_json_put(pn_join_rule_json(query), "start", pn_time_json(own->start));
    *plan = pn_json_put(*plan, "latest", pn_json_put(json, "end", pn_time_json(own->end)));
    return PENNON_OK;
}

static void read_json(pn_json_reader *in, const json_t *plan, pn_query *query) {
    latest *own = query->own;
    const json_t *json = pn_json_get(in, plan, "latest", JSON_OBJECT);
    PN_KNOW_ONLY(in, json, "keys", "time", "created", "start", "end", "split_schema");
    pn_join_read_rule(in, json, query);
    own->start = pn_read_time(in, json, "start");
    own->end = pn_read_time(in, json, "end");
}

static json_t *describe_final_step(const pn_query *query, const pn_splits *splits) {
    (void)query, (void)splits;
    return pn_json_put(json_object(), "kind", json_string("latest"));
}

static pennon_status explain(const pn_query *query, pn_text *out, pennon_error *error) {
    pn_join_explain_rule(query, out);
    return pn_join_explain_scan(query, join_of(query), out, error);
}

static void explain_final_step(const pn_query *query, const pn_splits *splits, pn_text *out) {
    (void)query, (void)splits;
    pn_text_add(out, "keep the newest row of each key");
}

const pn_kind pn_latest_kind = {
    .name = "latest",
    .title = "latest rows",
    .own_size = sizeof(latest),
    .state_size = sizeof(bound_latest),
    .bind = bind,
    .split = split,
    .start = start,
    .finish = finish,
    .members = (const char *const[]){"filter", "use_index", "latest", NULL},
    .write = write_json,
    .read = read_json,
    .describe_final_step = describe_final_step,
    .explain = explain,
    .explain_final_step = explain_final_step,
};
