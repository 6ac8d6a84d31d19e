/* A plan says some things twice, for the sake of different readers: a filter as a tree and as SQL,
 * the limit in the request and in the final step. One whose halves disagree is refused, and so is a
 * key that this release does not know, since either could change the rows unseen. */
#include <stdio.h>
#include <stdlib.h>

#include "arrow/schema_json.h"
#include "expr/expr.h"
#include "plan/computed_columns.h"
#include "plan/descriptor.h"
#include "plan/kind.h"

void pn_refuse_key(pn_json_reader *in, const char *key) {
    if (!key) return;
    PN_JSON_STEP(in, pn_unsupported(in->error, PENNON_REASON_OPTION,
                                    "the plan uses '%s', which Pennon " PENNON_VERSION
                                    " does not support; a later release may have written it",
                                    key));
}

const char *const *pn_read_names(pn_json_reader *in, const json_t *owner, const char *key,
                                 size_t *count) {
    const json_t *list = pn_json_get(in, owner, key, JSON_ARRAY);
    const char **names = pn_json_room(in, json_array_size(list), sizeof *names);
    *count = names ? json_array_size(list) : 0;
    char label[32];
    (void)snprintf(label, sizeof label, "%s[]", key);
    for (size_t i = 0; i < *count; i++)
        names[i] = pn_json_as_text(in, json_array_get(list, i), label);
    return names;
}

static const pn_field *read_schema(pn_json_reader *in, const json_t *owner, const char *key) {
    const json_t *json = pn_json_get(in, owner, key, JSON_OBJECT);
    pn_field *schema = pn_json_room(in, 1, sizeof *schema);
    if (!schema) return NULL;
    pennon_status status = pn_schema_from_json(in->arena, json, schema, in->error);
    return pn_json_note(in, pn_error_add_context(in->error, status, "%s", key)) ? schema : NULL;
}

static pn_option_list read_options(pn_json_reader *in, const json_t *owner, const char *name) {
    if (!pn_json_member(owner, name)) return (pn_option_list){0};
    json_t *json = pn_json_get(in, owner, name, JSON_OBJECT);
    pennon_option *option = pn_json_room(in, json_object_size(json), sizeof *option);
    size_t count = 0;
    for (void *at = json_object_iter(json); option && at; at = json_object_iter_next(json, at)) {
        const char *key = pn_arena_strdup(in->arena, json_object_iter_key(at));
        if (!key) PN_JSON_STEP(in, pn_out_of_memory(in->error));
        option[count++] =
            (pennon_option){key, pn_json_get_text(in, json, json_object_iter_key(at))};
    }
    return (pn_option_list){option, count};
}

static void read_catalog(pn_json_reader *in, const json_t *plan, pn_pin *pin) {
    if (!pn_json_member(plan, "catalog") && !pn_json_member(plan, "table_id")) return;
    const json_t *json = pn_json_get(in, plan, "catalog", JSON_OBJECT);
    PN_KNOW_ONLY(in, json, "kind", "options");
    const char *kind = pn_json_get_text(in, json, "kind");
    pn_option_list options = read_options(in, json, "options");
    PN_JSON_STEP(in,
                 pennon_catalog_open(kind, options.items, options.count, &pin->catalog, in->error));

    pin->table_id.parts = pn_read_names(in, plan, "table_id", &pin->table_id.count);
    PN_REQUIRE(in, pin->table_id.count, "'table_id' is empty");
    PN_JSON_STEP(in, pn_id_check(pin->table_id, in->error));
}

uint64_t pn_read_hash(pn_json_reader *in, const json_t *owner, const char *key) {
    const char *digits = pn_json_get_text(in, owner, key);
    PN_REQUIRE(in, strlen(digits) == 16 && strspn(digits, "0123456789abcdef") == 16,
               "'%s' must be 16 hexadecimal digits", key);
    return strtoull(digits, NULL, 16);
}

void pn_read_table(pn_json_reader *in, const json_t *owner, pn_pin *pin) {
    pin->uri = pn_json_get_text(in, owner, "uri");
    read_catalog(in, owner, pin);
    pn_option_list options = read_options(in, owner, "storage_options");
    pin->options = options.items;
    pin->option_count = options.count;
}

static void read_pin(pn_json_reader *in, const json_t *plan, pn_pin *pin) {
    pn_read_table(in, plan, pin);
    pin->branch = pn_json_text_or(in, plan, "branch", NULL);
    pin->version = pn_json_get_count(in, plan, "version");
    PN_REQUIRE(in, pin->version, "'version' must be 1 or more");
    pin->digest = pn_read_hash(in, plan, "manifest_digest");
    pin->schema = read_schema(in, plan, "table_schema");
}

static void read_selection(pn_json_reader *in, const json_t *plan, pn_selection *selection) {
    size_t count;
    const char *const *columns = pn_read_names(in, plan, "columns", &count);
    const pn_field *shape = read_schema(in, plan, "schema");
    PN_REQUIRE(in, shape && shape->type.child_count == count,
               "'schema' must have a field for each of 'columns'");
    *selection = (pn_selection){count, columns, .shape = shape};
}

static pennon_status print_anew(const char *sql, char **out, pennon_error *error) {
    pennon_expr *parsed;
    PN_TRY(pennon_expr_parse(sql, &parsed, error));
    pennon_status status = pennon_expr_to_sql(parsed, out, error);
    pennon_expr_close(parsed);
    return status;
}

/* The release that wrote the SQL may have printed the same tree in another way. */
static pennon_status check_sql(const pennon_expr *tree, const char *sql, pennon_error *error) {
    char *ours, *theirs = NULL;
    PN_TRY(pennon_expr_to_sql(tree, &ours, error));
    pennon_status status = strcmp(ours, sql) == 0 ? PENNON_OK : print_anew(sql, &theirs, error);
    if (theirs && strcmp(ours, theirs) != 0)
        status = pn_invalid(error, "its 'sql' is not what its 'tree' says, which is %s", ours);
    pn_free(ours);
    pn_free(theirs);
    return status;
}

void pn_read_filter(pn_json_reader *in, const json_t *owner, const char *key, pennon_expr **out) {
    if (!pn_json_member(owner, key)) return;
    const json_t *json = pn_json_get(in, owner, key, JSON_OBJECT);
    if (!json) return;
    PN_KNOW_ONLY(in, json, "sql", "tree");
    const char *sql = pn_json_get_text(in, json, "sql");
    PN_REQUIRE(in, pn_json_member(json, "tree"), "'tree' is missing");
    PN_JSON_STEP(in, pn_expr_from_json(pn_json_member(json, "tree"), out, in->error));
    PN_JSON_STEP(in, check_sql(*out, sql, in->error));
    if (in->status != PENNON_OK) pn_error_prefix(in->error, "%s", key);
}

static bool is_placeholder(const char *key, const json_t *value) {
    if (strcmp(key, "offset") == 0 && json_is_integer(value)) return json_integer_value(value) == 0;
    return json_is_null(value) || (strcmp(key, "use_index") == 0 && json_is_true(value));
}

static bool is_of_some_kind(const char *key) {
    for (const pn_kind *const *kind = pn_kinds; *kind; kind++) {
        if (pn_kind_has(*kind, key)) return true;
    }
    return false;
}

static void check_members(pn_json_reader *in, json_t *plan, const pn_kind *kind) {
    static const char *const COMMON[] = {"descriptor_version",
                                         "scan_id",
                                         "kind",
                                         "uri",
                                         "branch",
                                         "version",
                                         "manifest_digest",
                                         "catalog",
                                         "table_id",
                                         "storage_options",
                                         "table_schema",
                                         "columns",
                                         "computed",
                                         "schema",
                                         "batch_size",
                                         "whole_fragments",
                                         "splits",
                                         "final_step",
                                         NULL};
    for (void *at = json_object_iter(plan); at; at = json_object_iter_next(plan, at)) {
        const char *key = json_object_iter_key(at);
        if (pn_json_is_known(key, COMMON) || pn_kind_has(kind, key)) continue;
        if (!is_of_some_kind(key)) pn_refuse_key(in, key);
        PN_REQUIRE(in, is_placeholder(key, json_object_iter_value(at)),
                   "'%s' does not apply where 'kind' is \"%s\"", key, kind->name);
    }
}

static void read_request(pn_json_reader *in, const json_t *plan, pn_query *query) {
    pn_request *request = &query->request;
    read_selection(in, plan, &request->selection);
    pn_values_read(in, plan, query);
    const char *blobs = pn_json_text_or(in, plan, "blobs", NULL);
    PN_REQUIRE(in, !blobs || strcmp(blobs, "bytes") == 0, "'blobs' must be \"bytes\"");
    request->loads_blobs = blobs != NULL;
    request->batch_rows = pn_json_count_or(in, plan, "batch_size", 0);
    pn_read_filter(in, plan, "filter", &request->filter);
    request->no_index = !pn_json_flag_or(in, plan, "use_index", true);
    query->kind->read(in, plan, query);
}

static void read_range(pn_json_reader *in, const json_t *json, pennon_row_range *range) {
    PN_KNOW_ONLY(in, json, "id", "first", "count");
    range->fragment = pn_json_get_count(in, json, "id");
    range->first = pn_json_get_count(in, json, "first");
    range->count = pn_json_get_count(in, json, "count");
}

static void read_split(pn_json_reader *in, const json_t *json, const pn_query *query,
                       pn_splits *splits) {
    const pn_kind *kind = query->kind;
    pn_split *split = &splits->splits[splits->count];
    PN_KNOW_ONLY(in, json, "index", "fragments", "segment", "estimated_rows", "estimated_bytes",
                 "take");
    uint64_t index = pn_json_get_count(in, json, "index");
    PN_REQUIRE(in, index == splits->count,
               "'index' is %" PRIu64 ": a split is missing or out of order", index);
    const json_t *ranges = pn_json_get(in, json, "fragments", JSON_ARRAY);
    split->first = splits->range_count;
    split->count = json_array_size(ranges);
    for (size_t i = 0; i < split->count; i++)
        read_range(in, json_array_get(ranges, i), &splits->ranges[splits->range_count++]);
    const char *segment = pn_json_text_or(in, json, "segment", "");
    PN_REQUIRE(in, !*segment || (query->searched_index && strlen(segment) == PN_UUID_SIZE - 1),
               "'segment' must be the UUID of a segment of the search's index");
    if (in->status == PENNON_OK) pn_copy(split->segment, segment, strlen(segment));
    split->rows = pn_json_count_or(in, json, "estimated_rows", 0);
    split->bytes = pn_json_count_or(in, json, "estimated_bytes", 0);
    if (!kind->list_length) {
        PN_REQUIRE(in, !pn_json_member(json, "take"),
                   "'take' does not apply to this kind's splits");
        return;
    }
    PN_REQUIRE(in, split->count == 0, "a split with a 'take' has no 'fragments'");
    const json_t *run = pn_json_get(in, json, "take", JSON_OBJECT);
    PN_KNOW_ONLY(in, run, "first", "count");
    split->first = pn_json_get_count(in, run, "first");
    split->count = pn_json_get_count(in, run, "count");
}

static void check_runs(pn_json_reader *in, const pn_splits *splits, size_t length) {
    size_t next = 0, i = 0;
    while (i < splits->count && splits->splits[i].first == next &&
           pn_within(next, splits->splits[i].count, length))
        next += splits->splits[i++].count;
    PN_REQUIRE(in, i == splits->count && next == length,
               "the splits must cover the request's %zu rows in order", length);
}

static void read_splits(pn_json_reader *in, const json_t *plan, const pn_query *query,
                        pn_splits *splits) {
    const json_t *list = pn_json_get(in, plan, "splits", JSON_ARRAY);
    size_t count = json_array_size(list), range_count = 0;
    for (size_t i = 0; i < count; i++)
        range_count += json_array_size(json_object_get(json_array_get(list, i), "fragments"));
    splits->whole_fragments = pn_json_flag_or(in, plan, "whole_fragments", false);
    splits->splits = pn_json_room(in, count, sizeof *splits->splits);
    splits->ranges = pn_json_room(in, range_count, sizeof *splits->ranges);
    for (; in->status == PENNON_OK && splits->count < count; splits->count++) {
        read_split(in, json_array_get(list, splits->count), query, splits);
        if (in->status != PENNON_OK) pn_error_prefix(in->error, "split %zu", splits->count);
    }
    if (in->status == PENNON_OK && query->kind->list_length)
        check_runs(in, splits, query->kind->list_length(query));
}

static void read_final_step(pn_json_reader *in, const json_t *plan, const pn_query *query,
                            pn_splits *splits) {
    const json_t *json = pn_json_get(in, plan, "final_step", JSON_OBJECT);
    splits->offset = pn_json_count_or(in, json, "offset", 0);
    json_t *expected = pn_descriptor_final_step(query, splits);
    if (!expected) PN_JSON_STEP(in, pn_out_of_memory(in->error));
    PN_REQUIRE(in, json_equal(json, expected), "'final_step' does not agree with the request");
    json_decref(expected);
}

static void check_split_schema(pn_json_reader *in, const json_t *plan, const pn_query *query) {
    const pn_field *stated =
        read_schema(in, pn_json_member(plan, query->kind->name), "split_schema");
    PN_REQUIRE(in, stated && pn_type_equal(&stated->type, &query->split_schema->type),
               "'split_schema' does not agree with the request");
}

static pennon_status read_kind(const json_t *plan, const pn_kind **out, pennon_error *error) {
    pn_json_reader in = {.error = error};
    PN_REQUIRE(&in, json_is_object(plan), "it is not a JSON object");
    uint64_t version = pn_json_get_count(&in, plan, "descriptor_version");
    PN_REQUIRE(&in, version, "'descriptor_version' must be 1 or more");
    if (version > PN_DESCRIPTOR_VERSION)
        return pn_unsupported(
            error, PENNON_REASON_DESCRIPTOR_VERSION,
            "the plan has descriptor version %" PRIu64 ", and Pennon " PENNON_VERSION
            " reads up to %d; upgrade Pennon here, or plan again with this release",
            version, PN_DESCRIPTOR_VERSION);
    const char *name = json_string_value(json_object_get(plan, "kind"));
    PN_REQUIRE(&in, name, "'kind' must be text");
    *out = name ? pn_kind_named(name) : NULL;
    if (!*out) pn_refuse_key(&in, name);
    return in.status;
}

static pennon_status read_plan(json_t *plan, pn_query *query, pn_splits *splits,
                               pennon_error *error) {
    pn_json_reader in = {.arena = &query->arena, .error = error};
    check_members(&in, plan, query->kind);
    read_pin(&in, plan, &query->pin);
    read_request(&in, plan, query);
    PN_TRY(in.status);
    PN_TRY(pn_query_bind(query, error));
    if (query->split_schema != &query->schema) check_split_schema(&in, plan, query);
    in.arena = &splits->arena;
    splits->stated_scan_id = strtoull(pn_json_text_or(&in, plan, "scan_id", ""), NULL, 16);
    read_splits(&in, plan, query, splits);
    read_final_step(&in, plan, query, splits);
    return in.status;
}

pennon_status pn_descriptor_read(const char *text, size_t size, pn_query **query,
                                 pn_splits **splits, pennon_error *error) {
    json_t *plan = NULL;
    const pn_kind *kind = NULL;
    *query = NULL;
    *splits = pn_calloc(1, sizeof **splits);
    pennon_status status =
        *splits ? pn_json_parse(text, size, &plan, error) : pn_out_of_memory(error);
    if (status == PENNON_OK) status = read_kind(plan, &kind, error);
    if (status == PENNON_OK) status = pn_query_create(NULL, kind, query, error);
    if (status == PENNON_OK) status = read_plan(plan, *query, *splits, error);
    json_decref(plan);
    if (status == PENNON_OK) return PENNON_OK;
    pn_query_release(*query);
    pn_splits_close(*splits);
    *query = NULL;
    *splits = NULL;
    if (status == PENNON_UNSUPPORTED || status == PENNON_OUT_OF_MEMORY) return status;
    return pn_invalid(error, "the plan is malformed: %s", error ? error->message : "");
}
