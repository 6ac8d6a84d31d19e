/* A point-in-time join: a row for each entity, in their order. A split is a run of the entities. */
#include "base/wire/base64.h"
#include "plan/descriptor.h"
#include "plan/explain.h"
#include "plan/kinds/join.h"
#include "plan/plan.h"

typedef struct point_in_time {
    pn_join_rule rule;
    pn_optional_time ttl;
    bool created_by_entity_time;
    pn_entities entities;
    /* Of all the entities, so that each run of the whole finds it made. A plan that is read from
     * JSON is mostly run by splits, and has none. */
    bool has_timeline;
    pn_timeline timeline;
} point_in_time;

static pennon_status blame_entities(pennon_status status, pennon_error *error) {
    return pn_error_add_context(error, status, "the stream of entities");
}

static pennon_status build_timeline(const pn_query *query, pn_rows entities, pn_timeline *out,
                                    pennon_error *error) {
    const point_in_time *own = query->own;
    const pn_bound_join *bound = query->state;
    pn_memory *memory = query->dataset ? pn_query_snapshot(query)->context->memory : NULL;
    return blame_entities(pn_timeline_build(out, memory, &own->entities, entities,
                                            bound->join.columns + PN_JOIN_KEYS, error),
                          error);
}

static pennon_status read_entities(pn_query *query, struct ArrowArrayStream *entities,
                                   const pennon_point_in_time_options *options,
                                   pennon_error *error) {
    point_in_time *own = query->own;
    const size_t key_count = own->rule.key_count;
    const char **names = PN_NEW(&query->arena, const char *, key_count + 1);
    if (!names) return pn_out_of_memory(error);
    for (size_t i = 0; i < key_count; i++) {
        names[i] = (options->entity_keys ? options->entity_keys : options->keys)[i];
        if (!names[i]) return pn_invalid(error, "a key's name is NULL");
    }
    names[key_count] = options->entity_time ? options->entity_time : options->time;
    pn_memory *memory = pn_query_snapshot(query)->context->memory;
    return blame_entities(
        pn_entities_read(&own->entities, memory, entities, names, key_count, error), error);
}

static pennon_status check_entities(const pn_query *query, pennon_error *error) {
    const point_in_time *own = query->own;
    const pn_bound_join *bound = query->state;
    return blame_entities(
        pn_entities_check(&own->entities, bound->join.columns + PN_JOIN_KEYS, error), error);
}

/* The request is checked before the entities are read, since they can be read only once. */
static pennon_status read_options(pn_query *query, struct ArrowArrayStream *entities,
                                  const pennon_point_in_time_options *options,
                                  pennon_error *error) {
    point_in_time *own = query->own;
    PN_TRY(pn_join_read_options(query, PN_JOIN_OPTIONS(options), error));
    PN_TRY(pn_join_read_time("ttl", options->ttl, options->has_ttl, &own->ttl, error));
    own->created_by_entity_time = options->created_by_entity_time != 0;
    PN_TRY(pn_query_bind(query, error));
    PN_TRY(read_entities(query, entities, options, error));
    PN_TRY(check_entities(query, error));
    own->has_timeline = true;
    return build_timeline(query, pn_rows_range(0, own->entities.count), &own->timeline, error);
}

static pennon_status make_plan(pennon_dataset *dataset, struct ArrowArrayStream *entities,
                               const pennon_point_in_time_options *options, pennon_join **out,
                               pennon_error *error) {
    pennon_point_in_time_options wanted;
    pn_query *query;
    PN_TRY(pn_options_read(options, &wanted, sizeof wanted, error));
    PN_TRY(pn_query_create(dataset, &pn_point_in_time_kind, &query, error));
    return pn_plan_adopt(query, read_options(query, entities, &wanted, error), out, error);
}

pennon_status pennon_join_point_in_time(pennon_dataset *dataset, struct ArrowArrayStream *entities,
                                        const pennon_point_in_time_options *options,
                                        pennon_join **out, pennon_error *error) {
    *out = NULL;
    pennon_status status = make_plan(dataset, entities, options, out, error);
    if (entities && entities->release) entities->release(entities);
    return status;
}

/* An entity that no row matches gets nulls. */
static pennon_status allow_misses(pn_query *query, pennon_error *error) {
    pn_type *result = &query->schema.type;
    pn_field *fields = PN_NEW(&query->arena, pn_field, result->child_count);
    if (!fields) return pn_out_of_memory(error);
    for (size_t i = 0; i < result->child_count; i++) {
        fields[i] = result->children[i];
        fields[i].nullable = true;
    }
    result->children = fields;
    return PENNON_OK;
}

static pennon_status bind(pn_query *query, pennon_error *error) {
    const point_in_time *own = query->own;
    pn_join *join = &((pn_bound_join *)query->state)->join;
    PN_TRY(pn_join_bind(query, error));
    join->ttl = pn_nanos_or(own->ttl, PN_FOREVER);
    if (join->ttl < 0) return pn_invalid(error, "ttl must not be negative");
    join->created_by_entity_time = own->created_by_entity_time;
    if (join->created_by_entity_time && !join->has_created)
        return pn_invalid(error, "created_by_entity_time needs the name of the created column");
    PN_TRY(check_entities(query, error));
    return allow_misses(query, error);
}

static void release(pn_query *query) {
    point_in_time *own = query->own;
    if (query->lender) return;
    pn_timeline_release(&own->timeline);
    pn_entities_release(&own->entities);
}

static size_t list_length(const pn_query *query) {
    return ((const point_in_time *)query->own)->entities.count;
}

/* The join of a run of the entities. It may build `room`, which the caller releases. */
static pennon_status join_of(const pn_query *query, pn_rows entities, pn_timeline *room,
                             pn_join *out, pennon_error *error) {
    const point_in_time *own = query->own;
    const bool is_made = own->has_timeline && entities.count == own->entities.count;
    if (!is_made) PN_TRY(build_timeline(query, entities, room, error));
    *out = ((const pn_bound_join *)query->state)->join;
    out->entities = is_made ? &own->timeline : room;
    out->start = out->entities->earliest - out->ttl;
    out->end = out->entities->latest;
    return PENNON_OK;
}

static pennon_status start(pn_plan_part *part, pn_run *run, pn_producer **out,
                           pennon_error *error) {
    pn_timeline room = {0};
    pn_join join;
    pennon_status status = join_of(part->query, part->run, &room, &join, error);
    if (status == PENNON_OK)
        status = pn_join_run(part, run, &join, &part->query->projection, out, error);
    pn_timeline_release(&room);
    return status;
}

static pennon_status count(pn_plan_part *part, pn_run *run, uint64_t *out, pennon_error *error) {
    (void)run, (void)error;
    *out = part->run.count;
    return PENNON_OK;
}

static pennon_status write_json(const pn_query *query, json_t **plan, pennon_error *error) {
    const point_in_time *own = query->own;
    pn_buffer saved = {0};
    pn_arena scratch = {0};
    pennon_status status = pn_entities_save(&own->entities, &saved, error);
    const char *text = pn_base64_encode(&scratch, (pn_bytes){saved.data, saved.size}, false);
    json_t *json = pn_json_put(pn_join_rule_json(query), "ttl", pn_time_json(own->ttl));
    json = pn_json_put(json, "created_by_entity_time", json_boolean(own->created_by_entity_time));
    *plan = pn_json_put(*plan, "point_in_time", pn_json_put(json, "entities", json_string(text)));
    pn_arena_release(&scratch);
    pn_buffer_release(&saved);
    return status;
}

static pennon_status load_entities(const char *text, point_in_time *own, pennon_error *error) {
    uint8_t *saved = pn_malloc(strlen(text) + 1);
    if (!saved) return pn_out_of_memory(error);
    size_t size = 0;
    pennon_status status =
        pn_base64_decode(text, saved, &size)
            ? pn_entities_load(&own->entities, (pn_bytes){saved, size}, own->rule.key_count, error)
            : pn_invalid(error, "it is not base64");
    pn_free(saved);
    return pn_error_add_context(error, status, "entities");
}

static void read_json(pn_json_reader *in, const json_t *plan, pn_query *query) {
    point_in_time *own = query->own;
    const json_t *json = pn_json_get(in, plan, "point_in_time", JSON_OBJECT);
    PN_KNOW_ONLY(in, json, "keys", "time", "created", "ttl", "created_by_entity_time", "entities");
    pn_join_read_rule(in, json, query);
    own->ttl = pn_read_time(in, json, "ttl");
    own->created_by_entity_time = pn_json_flag_or(in, json, "created_by_entity_time", false);
    const char *entities = json_string_value(pn_json_member(json, "entities"));
    PN_REQUIRE(in, entities, "'entities' must be text");
    PN_JSON_STEP(in, load_entities(entities, own, in->error));
}

static void explain_entities(const pn_join *join, pn_text *out) {
    const size_t keys = join->entities->keys.count;
    pn_explain_line(out, "entities");
    pn_text_format(out, "%zu, with %zu distinct key%s", join->entities->entity_count, keys,
                   pn_plural(keys));
    if (join->ttl == PN_FOREVER) return;
    pn_explain_line(out, "ttl");
    pn_text_format(out, "%" PRIu64, (uint64_t)(join->ttl / PN_NANOS_PER_SECOND));
    uint64_t fraction = (uint64_t)(join->ttl % PN_NANOS_PER_SECOND);
    if (fraction) pn_text_format(out, ".%09" PRIu64, fraction);
    pn_text_add(out, " s");
}

static pennon_status explain(const pn_query *query, pn_text *out, pennon_error *error) {
    pn_timeline room = {0};
    pn_join join;
    pennon_status status =
        join_of(query, pn_rows_range(0, list_length(query)), &room, &join, error);
    if (status == PENNON_OK) {
        pn_join_explain_rule(query, out);
        explain_entities(&join, out);
        status = pn_join_explain_scan(query, &join, out, error);
    }
    pn_timeline_release(&room);
    return status;
}

const pn_kind pn_point_in_time_kind = {
    .name = "point_in_time",
    .title = "point-in-time join",
    .own_size = sizeof(point_in_time),
    .state_size = sizeof(pn_bound_join),
    .bind = bind,
    .release = release,
    .split = pn_cut_list,
    .list_length = list_length,
    .start = start,
    .count = count,
    .members = (const char *const[]){"filter", "use_index", "point_in_time", NULL},
    .write = write_json,
    .read = read_json,
    .explain = explain,
};
