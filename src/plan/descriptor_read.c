/* A plan says some things twice, for the sake of different readers: a filter as a tree and as SQL,
 * the limit in the request and in the final step. One whose halves disagree is refused, and so is a
 * key that this release does not know, since either could change the rows unseen. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "arrow/schema_json.h"
#include "expr/expr.h"
#include "plan/descriptor.h"

#define REQUIRE(in, condition, ...) \
    PN_JSON_STEP(in, (condition) ? PENNON_OK : pn_invalid((in)->error, __VA_ARGS__))
#define KNOW_ONLY(in, json, ...) \
    refuse_key(in, pn_json_unknown_key(json, (const char *const[]){__VA_ARGS__, NULL}))

static void refuse_key(pn_json_reader *in, const char *key) {
    if (!key) return;
    PN_JSON_STEP(in, pn_unsupported(in->error, PENNON_REASON_OPTION,
                                    "the plan uses '%s', which Pennon " PENNON_VERSION
                                    " does not support; a later release may have written it",
                                    key));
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
    KNOW_ONLY(in, json, "kind", "options");
    const char *kind = pn_json_get_text(in, json, "kind");
    pn_option_list options = read_options(in, json, "options");
    PN_JSON_STEP(in,
                 pennon_catalog_open(kind, options.items, options.count, &pin->catalog, in->error));

    const json_t *list = pn_json_get(in, plan, "table_id", JSON_ARRAY);
    const char **parts = pn_json_room(in, json_array_size(list), sizeof *parts);
    pin->table_id = (pn_id){parts, json_array_size(list)};
    for (size_t i = 0; parts && i < pin->table_id.count; i++)
        parts[i] = pn_json_as_text(in, json_array_get(list, i), "table_id[]");
    REQUIRE(in, pin->table_id.count, "'table_id' is empty");
    PN_JSON_STEP(in, pn_id_check(pin->table_id, in->error));
}

static void read_pin(pn_json_reader *in, const json_t *plan, pn_pin *pin) {
    pin->uri = pn_json_get_text(in, plan, "uri");
    pin->branch = pn_json_text_or(in, plan, "branch", NULL);
    pin->version = pn_json_get_count(in, plan, "version");
    REQUIRE(in, pin->version, "'version' must be 1 or more");
    const char *digest = pn_json_get_text(in, plan, "manifest_digest");
    REQUIRE(in, strlen(digest) == 16 && strspn(digest, "0123456789abcdef") == 16,
            "'manifest_digest' must be 16 hexadecimal digits");
    pin->digest = strtoull(digest, NULL, 16);
    read_catalog(in, plan, pin);
    pn_option_list options = read_options(in, plan, "storage_options");
    pin->options = options.items;
    pin->option_count = options.count;
    pin->schema = read_schema(in, plan, "table_schema");
}

static void read_selection(pn_json_reader *in, const json_t *plan, pn_selection *selection) {
    const json_t *json = pn_json_get(in, plan, "columns", JSON_ARRAY);
    size_t count = json_array_size(json);
    const char **columns = pn_json_room(in, count, sizeof *columns);
    for (size_t i = 0; columns && i < count; i++)
        columns[i] = pn_json_as_text(in, json_array_get(json, i), "columns[]");
    const pn_field *shape = read_schema(in, plan, "schema");
    REQUIRE(in, shape && shape->type.child_count == count,
            "'schema' must have a field for each of 'columns'");
    *selection = (pn_selection){count, columns, shape};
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

static void read_filter(pn_json_reader *in, const json_t *owner, const char *key,
                        pennon_expr **out) {
    if (!pn_json_member(owner, key)) return;
    const json_t *json = pn_json_get(in, owner, key, JSON_OBJECT);
    if (!json) return;
    KNOW_ONLY(in, json, "sql", "tree");
    const char *sql = pn_json_get_text(in, json, "sql");
    REQUIRE(in, pn_json_member(json, "tree"), "'tree' is missing");
    PN_JSON_STEP(in, pn_expr_from_json(pn_json_member(json, "tree"), out, in->error));
    PN_JSON_STEP(in, check_sql(*out, sql, in->error));
    if (in->status != PENNON_OK) pn_error_prefix(in->error, "%s", key);
}

static void read_take(pn_json_reader *in, const json_t *json, pn_request *request) {
    KNOW_ONLY(in, json, "by", "rows");
    const char *by = pn_json_get_text(in, json, "by");
    request->by_row_id = strcmp(by, "row_id") == 0;
    REQUIRE(in, request->by_row_id || strcmp(by, "position") == 0,
            "'by' must be \"position\" or \"row_id\"");
    const json_t *list = pn_json_get(in, json, "rows", JSON_ARRAY);
    request->row_count = json_array_size(list);
    uint64_t *rows = pn_json_room(in, request->row_count, sizeof *rows);
    for (size_t i = 0; rows && i < request->row_count; i++)
        rows[i] = pn_json_as_count(in, json_array_get(list, i), "rows[]");
    request->rows = rows;
}

static void read_queries(pn_json_reader *in, const json_t *list, pn_request *request) {
    size_t count = request->query_count = json_array_size(list);
    size_t dimension = request->dimension = json_array_size(json_array_get(list, 0));
    bool is_even = dimension != 0;
    for (size_t i = 0; i < count; i++)
        is_even &= json_array_size(json_array_get(list, i)) == dimension;
    REQUIRE(in, is_even, "'queries' must be one or more arrays of numbers, all of one length");
    REQUIRE(in, count == 1 || request->has_query_index, "several 'queries' need 'query_index'");
    double *numbers = pn_json_room(in, count, dimension * sizeof *numbers);
    for (size_t i = 0; numbers && i < count * dimension; i++) {
        const json_t *number = json_array_get(json_array_get(list, i / dimension), i % dimension);
        REQUIRE(in, json_is_number(number), "'queries' must hold only numbers");
        numbers[i] = json_number_value(number);
    }
    request->queries = numbers;
}

static bool read_distance(pn_json_reader *in, const json_t *owner, const char *key, float *out) {
    const json_t *json = pn_json_member(owner, key);
    if (!json) return false;
    bool fits = json_is_number(json) && fabs(json_number_value(json)) <= FLT_MAX;
    REQUIRE(in, fits, "'%s' must be a number within the range of float32", key);
    if (fits) *out = (float)json_number_value(json);
    return true;
}

static void read_index(pn_json_reader *in, const json_t *owner, pn_request *request) {
    request->is_exact = !pn_json_member(owner, "index");
    if (request->is_exact) return;
    const json_t *json = pn_json_get(in, owner, "index", JSON_OBJECT);
    KNOW_ONLY(in, json, "name", "type", "nprobes", "refine_factor", "ef", "rescore");
    request->index_name = pn_json_get_text(in, json, "name");
    request->index_type = pn_json_get_text(in, json, "type");
    pn_tuning *tuning = &request->tuning;
    tuning->nprobes = pn_json_count_or(in, json, "nprobes", 0);
    tuning->refine_factor = pn_json_count_or(in, json, "refine_factor", 0);
    tuning->ef = pn_json_count_or(in, json, "ef", 0);
    tuning->keeps_estimates = !pn_json_flag_or(in, json, "rescore", true);
    REQUIRE(in, !tuning->keeps_estimates || !tuning->refine_factor,
            "'refine_factor' needs 'rescore'");
}

static void read_nearest(pn_json_reader *in, const json_t *json, pn_request *request) {
    KNOW_ONLY(in, json, "column", "metric", "k", "queries", "query_index", "prefilter",
              "postfilter", "min_distance", "max_distance", "index", "split_schema");
    pn_distance_range *range = &request->range;
    range->has_lower = read_distance(in, json, "min_distance", &range->lower);
    range->has_upper = read_distance(in, json, "max_distance", &range->upper);
    read_index(in, json, request);
    request->vector_column = pn_json_get_text(in, json, "column");
    request->metric = pn_json_get_text(in, json, "metric");
    request->k = pn_json_get_count(in, json, "k");
    REQUIRE(in, request->k, "'k' must be 1 or more");
    request->has_query_index = pn_json_flag_or(in, json, "query_index", false);
    read_queries(in, pn_json_get(in, json, "queries", JSON_ARRAY), request);
    read_filter(in, json, "prefilter", &request->filter);
    read_filter(in, json, "postfilter", &request->postfilter);
}

static void read_request(pn_json_reader *in, const json_t *plan, pn_request *request) {
    const char *kind = pn_json_get_text(in, plan, "kind");
    while (request->kind < PN_NEAREST && strcmp(kind, pn_kind_name(request->kind)) != 0)
        request->kind++;
    if (strcmp(kind, pn_kind_name(request->kind)) != 0) refuse_key(in, kind);
    read_selection(in, plan, &request->selection);
    request->batch_rows = pn_json_count_or(in, plan, "batch_size", 0);
    request->offset = pn_json_count_or(in, plan, "offset", 0);
    request->limit = pn_json_count_or(in, plan, "limit", PN_NO_LIMIT);
    read_filter(in, plan, "filter", &request->filter);
    request->no_index = !pn_json_flag_or(in, plan, "use_index", true);
    REQUIRE(in, request->kind == PN_SCAN || !request->no_index, "only a scan has 'use_index'");
    bool is_narrowed = request->filter || request->offset || request->limit != PN_NO_LIMIT;
    REQUIRE(in, request->kind == PN_SCAN || !is_narrowed,
            "only a scan has a 'filter', an 'offset' or a 'limit'");
    for (pn_kind other = PN_TAKE; other <= PN_NEAREST; other++) {
        REQUIRE(in, other == request->kind || !pn_json_member(plan, pn_kind_name(other)),
                "'%s' must be null where 'kind' is \"%s\"", pn_kind_name(other), kind);
    }
    if (request->kind == PN_TAKE) read_take(in, pn_json_get(in, plan, kind, JSON_OBJECT), request);
    if (request->kind == PN_NEAREST)
        read_nearest(in, pn_json_get(in, plan, kind, JSON_OBJECT), request);
}

static void read_piece(pn_json_reader *in, const json_t *json, pn_split_range *piece) {
    KNOW_ONLY(in, json, "id", "first", "count");
    piece->fragment = pn_json_get_count(in, json, "id");
    piece->first = pn_json_get_count(in, json, "first");
    piece->count = pn_json_get_count(in, json, "count");
}

static void read_split(pn_json_reader *in, const json_t *json, const pn_request *request,
                       pn_splits *splits) {
    pn_split *split = &splits->splits[splits->count];
    KNOW_ONLY(in, json, "index", "fragments", "segment", "take", "estimated_rows",
              "estimated_bytes");
    uint64_t index = pn_json_get_count(in, json, "index");
    REQUIRE(in, index == splits->count,
            "'index' is %" PRIu64 ": a split is missing or out of order", index);
    const json_t *pieces = pn_json_get(in, json, "fragments", JSON_ARRAY);
    split->first = splits->piece_count;
    split->count = json_array_size(pieces);
    for (size_t i = 0; i < split->count; i++)
        read_piece(in, json_array_get(pieces, i), &splits->pieces[splits->piece_count++]);
    const char *segment = pn_json_text_or(in, json, "segment", "");
    REQUIRE(in, !*segment || (request->index_name && strlen(segment) == PN_UUID_SIZE - 1),
            "'segment' must be the UUID of a segment of the search's index");
    if (in->status == PENNON_OK) pn_copy(split->segment, segment, strlen(segment));
    split->rows = pn_json_count_or(in, json, "estimated_rows", 0);
    split->bytes = pn_json_count_or(in, json, "estimated_bytes", 0);
    if (request->kind != PN_TAKE) {
        REQUIRE(in, !pn_json_member(json, "take"), "only a take's splits have a 'take'");
        return;
    }
    REQUIRE(in, split->count == 0, "a take's splits have no 'fragments'");
    const json_t *run = pn_json_get(in, json, "take", JSON_OBJECT);
    KNOW_ONLY(in, run, "first", "count");
    split->first = pn_json_get_count(in, run, "first");
    split->count = pn_json_get_count(in, run, "count");
}

static void check_take_is_covered(pn_json_reader *in, const pn_splits *splits, size_t row_count) {
    size_t next = 0, i = 0;
    while (i < splits->count && splits->splits[i].first == next &&
           pn_within(next, splits->splits[i].count, row_count))
        next += splits->splits[i++].count;
    REQUIRE(in, i == splits->count && next == row_count,
            "the splits must cover the take's rows in order");
}

static void read_splits(pn_json_reader *in, const json_t *plan, const pn_request *request,
                        pn_splits *splits) {
    const json_t *list = pn_json_get(in, plan, "splits", JSON_ARRAY);
    size_t count = json_array_size(list), piece_count = 0;
    for (size_t i = 0; i < count; i++)
        piece_count += json_array_size(json_object_get(json_array_get(list, i), "fragments"));
    splits->whole_fragments = pn_json_flag_or(in, plan, "whole_fragments", false);
    splits->splits = pn_json_room(in, count, sizeof *splits->splits);
    splits->pieces = pn_json_room(in, piece_count, sizeof *splits->pieces);
    for (; in->status == PENNON_OK && splits->count < count; splits->count++) {
        read_split(in, json_array_get(list, splits->count), request, splits);
        if (in->status != PENNON_OK) pn_error_prefix(in->error, "split %zu", splits->count);
    }
    if (in->status == PENNON_OK && request->kind == PN_TAKE)
        check_take_is_covered(in, splits, request->row_count);
}

static void read_final_step(pn_json_reader *in, const json_t *plan, const pn_request *request,
                            pn_splits *splits) {
    const json_t *json = pn_json_get(in, plan, "final_step", JSON_OBJECT);
    splits->offset = pn_json_count_or(in, json, "offset", 0);
    bool offset_fits =
        request->filter ? splits->offset == request->offset : splits->offset <= request->offset;
    json_t *expected = pn_descriptor_final_step(request, splits->offset);
    if (!expected) PN_JSON_STEP(in, pn_out_of_memory(in->error));
    REQUIRE(in, offset_fits && json_equal(json, expected),
            "'final_step' does not agree with the request");
    json_decref(expected);
}

static void check_split_schema(pn_json_reader *in, const json_t *plan, const pn_query *query) {
    const pn_field *stated = read_schema(in, pn_json_member(plan, "nearest"), "split_schema");
    REQUIRE(in, stated && pn_type_equal(&stated->type, &pn_query_split_schema(query)->type),
            "'split_schema' does not agree with the request");
}

static pennon_status read_plan(const json_t *plan, pn_query *query, pn_splits *splits,
                               pennon_error *error) {
    pn_json_reader in = {.arena = &query->arena, .error = error};
    REQUIRE(&in, json_is_object(plan), "it is not a JSON object");
    uint64_t version = pn_json_get_count(&in, plan, "descriptor_version");
    REQUIRE(&in, version, "'descriptor_version' must be 1 or more");
    if (version > PN_DESCRIPTOR_VERSION)
        return pn_unsupported(
            error, PENNON_REASON_DESCRIPTOR_VERSION,
            "the plan has descriptor version %" PRIu64 ", and Pennon " PENNON_VERSION
            " reads up to %d; upgrade Pennon here, or plan again with this release",
            version, PN_DESCRIPTOR_VERSION);
    KNOW_ONLY(&in, plan, "descriptor_version", "scan_id", "kind", "uri", "branch", "version",
              "manifest_digest", "catalog", "table_id", "storage_options", "table_schema",
              "columns", "schema", "filter", "offset", "limit", "batch_size", "take", "nearest",
              "use_index", "whole_fragments", "splits", "final_step");
    read_pin(&in, plan, &query->pin);
    read_request(&in, plan, &query->request);
    PN_JSON_STEP(&in, pn_query_bind(query, error));
    if (query->request.kind == PN_NEAREST) check_split_schema(&in, plan, query);
    in.arena = &splits->arena;
    splits->stated_scan_id = strtoull(pn_json_text_or(&in, plan, "scan_id", ""), NULL, 16);
    read_splits(&in, plan, &query->request, splits);
    read_final_step(&in, plan, &query->request, splits);
    return in.status;
}

pennon_status pn_descriptor_read(const char *text, size_t size, pn_query **query,
                                 pn_splits **splits, pennon_error *error) {
    json_t *plan = NULL;
    *query = NULL;
    *splits = pn_calloc(1, sizeof **splits);
    pennon_status status =
        *splits ? pn_json_parse(text, size, &plan, error) : pn_out_of_memory(error);
    if (status == PENNON_OK) status = pn_query_create(NULL, PN_SCAN, query, error);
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
