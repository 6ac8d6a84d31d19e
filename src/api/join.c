/* From a caller's options to a join. */
#include "exec/join/join.h"

#include "api/plan.h"
#include "arrow/export.h"
#include "base/utf8.h"
#include "exec/join/pruning.h"
#include "table/column_path.h"
#include "table/row_ids.h"

/* What both requests have. */
typedef struct common_options {
    pennon_take_options output;
    const char *filter;
    const pennon_expr *filter_expr;
    bool no_index;
    const char *const *keys;
    uint64_t key_count;
    const char *time, *created;
} common_options;
#define COMMON_OPTIONS(of)                                                             \
    ((common_options){{sizeof(pennon_take_options), (of)->columns, (of)->column_count, \
                       (of)->schema, (of)->batch_size, .rows = NULL},                  \
                      (of)->filter,                                                    \
                      (of)->filter_expr,                                               \
                      (of)->no_index != 0,                                             \
                      (of)->keys,                                                      \
                      (of)->key_count,                                                 \
                      (of)->time,                                                      \
                      (of)->created})

static pennon_status read_output(pennon_join *join, pennon_dataset *dataset,
                                 const pennon_take_options *options, pennon_error *error) {
    pennon_plan *take;
    PN_TRY(pennon_plan_take(dataset, options, &take, error));
    join->output = pn_query_retain(take->query);
    join->schema = join->output->projection.output;
    pennon_plan_close(take);
    return PENNON_OK;
}

static pennon_status allow_misses(pennon_join *join, pennon_error *error) {
    pn_type *result = &join->schema.type;
    pn_field *fields = PN_NEW(&join->search->arena, pn_field, result->child_count);
    if (!fields) return pn_out_of_memory(error);
    for (size_t i = 0; i < result->child_count; i++) {
        fields[i] = result->children[i];
        fields[i].nullable = true;
    }
    result->children = fields;
    return PENNON_OK;
}

static const char *search_column(const common_options *options, size_t index) {
    if (index == PN_SEARCH_ADDRESS) return "_rowaddr";
    if (index == PN_SEARCH_TIME) return options->time;
    index -= PN_SEARCH_KEYS;
    return index < options->key_count ? options->keys[index] : options->created;
}

static pennon_status check_role(const pennon_join *join, size_t index, const char *name,
                                const pn_field *field, pennon_error *error) {
    if (index == PN_SEARCH_ADDRESS) {
        if (pn_is_meta_column(field)) return PENNON_OK;
        return pn_unsupported(error, PENNON_REASON_TYPE,
                              "a table that stores a column named '%s' cannot be joined", name);
    }
    if (index >= PN_SEARCH_KEYS && index < PN_SEARCH_KEYS + join->key_count) {
        if (pn_can_be_key(&field->type)) return PENNON_OK;
        return pn_invalid(error, "column '%s' is %s, which cannot be a key", name,
                          pn_type_name(&field->type).text);
    }
    if (pn_tick_nanos(&field->type)) return PENNON_OK;
    return pn_invalid(error, "column '%s' is %s, not a timestamp or a date", name,
                      pn_type_name(&field->type).text);
}

/* The search's columns are named by their positions, since one may have several roles. */
static pennon_status choose_column(pennon_join *join, size_t index, const char *given,
                                   const char **name, pn_field *field, pennon_error *error) {
    if (!given) return pn_invalid(error, "a key's name is NULL");
    if (!pn_is_utf8(pn_bytes_of(given)))
        return pn_invalid(error, "the name '%s' is not UTF-8", given);
    pn_column_path path;
    PN_TRY(pn_column_find(join->search->pin.schema, given, 0, &path, error));
    *field = pn_column_field(&path);
    *name = pn_arena_strdup(&join->search->arena, given);
    field->name = pn_arena_format(&join->search->arena, "%zu", index);
    if (!*name || !field->name) return pn_out_of_memory(error);
    return check_role(join, index, given, field, error);
}

static pennon_status choose_columns(pennon_join *join, const common_options *options,
                                    pennon_error *error) {
    if (!options->time) return pn_invalid(error, "name the table's time column");
    if (!options->keys && options->key_count)
        return pn_invalid(error, "key_count is set, but keys is NULL");
    join->key_count = pn_min(options->key_count, INT64_MAX);
    join->has_created = options->created != NULL;
    const size_t count = PN_SEARCH_KEYS + join->key_count + join->has_created;
    const char **names = PN_NEW(&join->search->arena, const char *, count);
    pn_field *fields = PN_NEW(&join->search->arena, pn_field, count + 1);
    if (!names || !fields) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        PN_TRY(choose_column(join, i, search_column(options, i), &names[i], &fields[i], error));
    fields[count] =
        (pn_field){.name = "", .type = {.id = PN_STRUCT, .child_count = count, .children = fields}};
    join->columns = fields;
    join->search->request.selection = (pn_selection){count, names, &fields[count]};
    return PENNON_OK;
}

/* *out has to be closed also after a failure. */
static pennon_status create(pennon_dataset *dataset, const common_options *options,
                            pennon_join **out, pennon_error *error) {
    pennon_join *join = *out = pn_calloc(1, sizeof *join);
    if (!join) return pn_out_of_memory(error);
    join->refs = 1;
    PN_TRY(read_output(join, dataset, &options->output, error));
    PN_TRY(pn_query_create(dataset, PN_SCAN, &join->search, error));
    join->search->request.no_index = options->no_index;
    return choose_columns(join, options, error);
}

static pennon_status bind_search(pennon_join *join, const common_options *options,
                                 pennon_error *error) {
    if (!options->filter) return pn_join_bind_search(join, options->filter_expr, error);
    if (options->filter_expr)
        return pn_invalid(error, "give a filter as text or as a tree, not both");
    pennon_expr *parsed;
    PN_TRY(pennon_expr_parse(options->filter, &parsed, error));
    pennon_status status = pn_join_bind_search(join, parsed, error);
    pennon_expr_close(parsed);
    return status;
}

static pennon_status read_time(const char *name, pennon_time time, bool is_given,
                               pn_nanos otherwise, pn_nanos *out, pennon_error *error) {
    *out = is_given ? (pn_nanos)time.seconds * PN_NANOS_PER_SECOND + time.nanoseconds : otherwise;
    if (is_given || (time.seconds == 0 && time.nanoseconds == 0)) return PENNON_OK;
    return pn_invalid(error, "%s is set, but has_%s is not", name, name);
}

static pennon_status read_entities(pennon_join *join, struct ArrowArrayStream *entities,
                                   const pennon_point_in_time_options *options,
                                   pennon_error *error) {
    const pn_entity_columns columns = {
        .key_count = join->key_count,
        .keys = options->entity_keys ? options->entity_keys : options->keys,
        .stored_keys = join->columns + PN_SEARCH_KEYS,
        .time = options->entity_time ? options->entity_time : options->time,
    };
    for (size_t i = 0; i < columns.key_count; i++) {
        if (!columns.keys[i]) return pn_invalid(error, "a key's name is NULL");
    }
    pn_memory *memory = join->search->dataset->snapshot->context->memory;
    PN_TRY(pn_timeline_read(&join->entities, memory, entities, &columns, error));
    join->has_entities = true;
    join->start = join->entities.earliest - join->ttl;
    join->end = join->entities.latest;
    return PENNON_OK;
}

static pennon_status make_point_in_time(pennon_dataset *dataset, struct ArrowArrayStream *entities,
                                        const pennon_point_in_time_options *given,
                                        pennon_join **out, pennon_error *error) {
    pennon_point_in_time_options options;
    PN_TRY(pn_options_read(given, &options, sizeof options, error));
    const common_options common = COMMON_OPTIONS(&options);
    PN_TRY(create(dataset, &common, out, error));
    pennon_join *join = *out;
    PN_TRY(read_time("ttl", options.ttl, options.has_ttl, PN_FOREVER, &join->ttl, error));
    if (join->ttl < 0) return pn_invalid(error, "ttl must not be negative");
    join->created_by_entity_time = options.created_by_entity_time != 0;
    if (join->created_by_entity_time && !join->has_created)
        return pn_invalid(error, "created_by_entity_time needs the name of the created column");
    PN_TRY(allow_misses(join, error));
    PN_TRY(read_entities(join, entities, &options, error));
    return bind_search(join, &common, error);
}

static pennon_status make_latest(pennon_dataset *dataset, const pennon_latest_options *given,
                                 pennon_join **out, pennon_error *error) {
    pennon_latest_options options;
    PN_TRY(pn_options_read(given, &options, sizeof options, error));
    const common_options common = COMMON_OPTIONS(&options);
    PN_TRY(create(dataset, &common, out, error));
    PN_TRY(
        read_time("start", options.start, options.has_start, -PN_FOREVER, &(*out)->start, error));
    PN_TRY(read_time("end", options.end, options.has_end, PN_FOREVER, &(*out)->end, error));
    return bind_search(*out, &common, error);
}

static pennon_status hand_over(pennon_join *join, pennon_status status, pennon_join **out) {
    if (status != PENNON_OK) pennon_join_close(join);
    *out = status == PENNON_OK ? join : NULL;
    return status;
}

pennon_status pennon_join_point_in_time(pennon_dataset *dataset, struct ArrowArrayStream *entities,
                                        const pennon_point_in_time_options *options,
                                        pennon_join **out, pennon_error *error) {
    pennon_join *join = NULL;
    pennon_status status = make_point_in_time(dataset, entities, options, &join, error);
    if (entities && entities->release) entities->release(entities);
    return hand_over(join, status, out);
}

pennon_status pennon_join_latest(pennon_dataset *dataset, const pennon_latest_options *options,
                                 pennon_join **out, pennon_error *error) {
    pennon_join *join = NULL;
    pennon_status status = make_latest(dataset, options, &join, error);
    return hand_over(join, status, out);
}

void pennon_join_close(pennon_join *join) {
    if (!join || !pn_refs_drop(&join->refs)) return;
    pn_timeline_release(&join->entities);
    pn_query_release(join->search);
    pn_query_release(join->output);
    pn_free(join);
}

pennon_status pennon_join_schema(const pennon_join *join, struct ArrowSchema *out,
                                 pennon_error *error) {
    return pn_export_field(&join->schema, out, error);
}

pennon_status pennon_join_explain(const pennon_join *join, char **out, pennon_error *error) {
    *out = NULL;
    pn_text text = {0};
    pennon_status status = pn_join_explain(join, &text, error);
    if (status == PENNON_OK) status = pn_text_finish(&text, out, error);
    pn_text_release(&text);
    return status;
}
