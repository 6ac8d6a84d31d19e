/* Writes the members that all plans have; a kind adds its own. */
#include <stdio.h>
#include <stdlib.h>

#include "arrow/schema_json.h"
#include "base/hash.h"
#include "base/utf8.h"
#include "expr/expr.h"
#include "plan/computed_columns.h"
#include "plan/descriptor.h"
#include "plan/kind.h"
#include "plan/secrets.h"
#include "storage/location.h"

json_t *pn_count_json(uint64_t count) { return json_integer((json_int_t)pn_min(count, INT64_MAX)); }

json_t *pn_limit_json(uint64_t limit) {
    return limit == PN_NO_LIMIT ? json_null() : pn_count_json(limit);
}

json_t *pn_names_json(const char *const *names, size_t count) {
    json_t *json = json_array();
    for (size_t i = 0; i < count; i++) json = pn_json_add(json, json_string(names[i]));
    return json;
}

json_t *pn_hash_json(uint64_t hash) {
    char digits[17];
    (void)snprintf(digits, sizeof digits, "%016" PRIx64, hash);
    return json_string(digits);
}

static json_t *columns_json(const pn_projection *projection) {
    json_t *json = json_array();
    for (size_t i = 0; i < projection->output.type.child_count; i++) {
        pn_text name = {0};
        pn_projection_print_source(projection, i, &name);
        json = pn_json_add(json, pn_json_take_text(&name));
    }
    return json;
}

pennon_status pn_put_filter(json_t **owner, const char *key, const pennon_expr *filter,
                            pennon_error *error) {
    json_t *json = json_null();
    if (filter) {
        char *sql;
        json_t *tree;
        PN_TRY(pennon_expr_to_sql(filter, &sql, error));
        pennon_status status = pn_expr_to_json(filter, &tree, error);
        if (status == PENNON_OK)
            json = pn_json_put(pn_json_put(json_object(), "sql", json_string(sql)), "tree", tree);
        pn_free(sql);
        PN_TRY(status);
    }
    *owner = pn_json_put(*owner, key, json);
    return PENNON_OK;
}

static json_t *put_run(json_t *json, uint64_t first, uint64_t count) {
    return pn_json_put(pn_json_put(json, "first", pn_count_json(first)), "count",
                       pn_count_json(count));
}

static json_t *split_json(const pn_splits *splits, size_t index, bool is_run) {
    const pn_split *split = &splits->splits[index];
    json_t *fragments = json_array();
    for (size_t i = 0; !is_run && i < split->count; i++) {
        const pennon_row_range *range = &splits->ranges[split->first + i];
        json_t *json = pn_json_put(json_object(), "id", pn_count_json(range->fragment));
        fragments = pn_json_add(fragments, put_run(json, range->first, range->count));
    }
    json_t *json = pn_json_put(json_object(), "index", pn_count_json(index));
    json = pn_json_put(json, "fragments", fragments);
    if (*split->segment) json = pn_json_put(json, "segment", json_string(split->segment));
    if (is_run)
        json = pn_json_put(json, "take", put_run(json_object(), split->first, split->count));
    json = pn_json_put(json, "estimated_rows", pn_count_json(split->rows));
    return pn_json_put(json, "estimated_bytes", pn_count_json(split->bytes));
}

json_t *pn_slice_json(uint64_t offset, uint64_t limit) {
    json_t *json = pn_json_put(json_object(), "kind", json_string("slice"));
    json = pn_json_put(json, "offset", pn_count_json(offset));
    return pn_json_put(json, "limit", pn_limit_json(limit));
}

json_t *pn_descriptor_final_step(const pn_query *query, const pn_splits *splits) {
    const pn_kind *kind = query->kind;
    return kind->finish ? kind->describe_final_step(query, splits) : pn_slice_json(0, PN_NO_LIMIT);
}

/* Every plan has the members of a scan, a take and a vector search, if only as placeholders. */
static pennon_status put_request(json_t **plan, const pn_query *query, pennon_error *error) {
    const pn_request *request = &query->request;
    const pn_kind *kind = query->kind;
    PN_TRY(
        pn_put_filter(plan, "filter", pn_kind_has(kind, "filter") ? request->filter : NULL, error));
    if (request->no_index) *plan = pn_json_put(*plan, "use_index", json_false());
    json_t *json = pn_json_put(*plan, "offset", pn_count_json(0));
    json = pn_json_put(json, "limit", json_null());
    json = pn_json_put(json, "batch_size",
                       request->batch_rows ? pn_count_json(request->batch_rows) : json_null());
    *plan = pn_json_put(pn_json_put(json, "take", json_null()), "nearest", json_null());
    PN_TRY(kind->write(query, plan, error));
    if (query->split_schema == &query->schema) return PENNON_OK;
    json_t *own = json_incref(json_object_get(*plan, kind->name));
    own = pn_json_put(own, "split_schema", pn_schema_to_json(query->split_schema));
    *plan = pn_json_put(*plan, kind->name, own);
    return PENNON_OK;
}

/* What is read. The members that say from where are left null, but in their places. */
static pennon_status put_content(json_t **plan, const pn_query *query, const pn_splits *splits,
                                 pennon_error *error) {
    json_t *json =
        pn_json_put(json_object(), "descriptor_version", pn_count_json(PN_DESCRIPTOR_VERSION));
    json = pn_json_put(json, "scan_id", json_null());
    json = pn_json_put(json, "kind", json_string(query->kind->name));
    json = pn_json_put(json, "uri", json_null());
    json = pn_json_put(json, "branch", pn_json_text(query->pin.branch));
    json = pn_json_put(json, "version", pn_count_json(query->pin.version));
    json = pn_json_put(json, "manifest_digest", pn_hash_json(query->pin.digest));
    json = pn_json_put(json, "catalog", json_null());
    json = pn_json_put(json, "table_id", json_null());
    json = pn_json_put(json, "storage_options", json_null());
    json = pn_json_put(json, "table_schema", pn_schema_to_json(query->pin.schema));
    json = pn_json_put(json, "columns", columns_json(&query->projection));
    *plan = pn_json_put(json, "schema", pn_schema_to_json(&query->projection.output));
    PN_TRY(pn_values_write(query, plan, error));
    if (query->request.loads_blobs) *plan = pn_json_put(*plan, "blobs", json_string("bytes"));
    PN_TRY(put_request(plan, query, error));

    json_t *list = json_array();
    for (size_t i = 0; i < splits->count; i++)
        list = pn_json_add(list, split_json(splits, i, query->kind->list_length != NULL));
    json = pn_json_put(*plan, "whole_fragments", json_boolean(splits->whole_fragments));
    json = pn_json_put(json, "splits", list);
    *plan = pn_json_put(json, "final_step", pn_descriptor_final_step(query, splits));
    return PENNON_OK;
}

/* The caller ends *plan, also after a failure. */
static pennon_status hash_content(const pn_query *query, const pn_splits *splits, json_t **plan,
                                  uint64_t *scan_id, pennon_error *error) {
    PN_TRY(put_content(plan, query, splits, error));
    pn_text text = {0};
    if (*plan) pn_json_print(*plan, &text);
    const bool has_failed = !*plan || text.failed;
    if (!has_failed) *scan_id = pn_hash(text.data, text.size, 0);
    pn_text_release(&text);
    return has_failed ? pn_out_of_memory(error) : PENNON_OK;
}

pennon_status pn_descriptor_scan_id(const pn_query *query, const pn_splits *splits, uint64_t *out,
                                    pennon_error *error) {
    json_t *plan = NULL;
    pennon_status status = hash_content(query, splits, &plan, out, error);
    json_decref(plan);
    return status;
}

static json_t *uri_json(const char *uri, bool include_secrets) {
    return json_string(include_secrets || pn_uri_is_public(uri) ? uri : pn_location_name(uri).text);
}

/* By key, and the one that counts last among equals. */
static int compare_options(const void *a, const void *b) {
    const pennon_option *left = *(const pennon_option *const *)a,
                        *right = *(const pennon_option *const *)b;
    int order = strcmp(left->key, right->key);
    return order ? order : (left > right) - (left < right);
}

/* Without `is_kept`, all of them. */
static json_t *options_json(pn_option_list options, bool (*is_kept)(pennon_option)) {
    const pennon_option **sorted = pn_calloc(options.count, sizeof *sorted);
    if (!sorted) return NULL;
    for (size_t i = 0; i < options.count; i++) sorted[i] = &options.items[i];
    qsort(sorted, options.count, sizeof *sorted, compare_options);
    json_t *json = json_object();
    for (size_t i = 0; i < options.count; i++) {
        if (i + 1 < options.count && strcmp(sorted[i]->key, sorted[i + 1]->key) == 0) continue;
        if (!is_kept || is_kept(*sorted[i]))
            json = pn_json_put(json, sorted[i]->key, json_string(sorted[i]->value));
    }
    pn_free(sorted);
    return json;
}

static json_t *put_catalog(json_t *plan, const pn_pin *pin, bool include_secrets) {
    json_t *json = pn_json_put(json_object(), "kind", json_string(pin->catalog->kind->name));
    json = pn_json_put(
        json, "options",
        options_json(pin->catalog->options, include_secrets ? NULL : pn_catalog_option_is_public));
    json_t *parts = pn_names_json(pin->table_id.parts, pin->table_id.count);
    return pn_json_put(pn_json_put(plan, "catalog", json), "table_id", parts);
}

static pn_option_list storage_options(const pn_pin *pin) {
    return (pn_option_list){pin->options, pin->option_count};
}

static bool are_text(pn_option_list options) {
    bool is_text = true;
    for (size_t i = 0; i < options.count; i++)
        is_text &= pn_is_utf8(pn_bytes_of(options.items[i].key)) &&
                   pn_is_utf8(pn_bytes_of(options.items[i].value));
    return is_text;
}

json_t *pn_put_table(json_t *owner, const pn_pin *pin, bool include_secrets) {
    owner = pn_json_put(owner, "uri", uri_json(pin->uri, include_secrets));
    owner = pn_json_put(
        owner, "storage_options",
        options_json(storage_options(pin), include_secrets ? NULL : pn_option_is_public));
    return pin->catalog ? put_catalog(owner, pin, include_secrets) : owner;
}

pennon_status pn_pin_check_json(const pn_pin *pin, pennon_error *error) {
    bool is_text = pn_is_utf8(pn_bytes_of(pin->uri)) && are_text(storage_options(pin)) &&
                   (!pin->catalog || are_text(pin->catalog->options));
    if (!is_text)
        return pn_invalid(error, "the table's path or a storage option is not UTF-8, so "
                                 "JSON cannot hold it");
    if (pin->version <= INT64_MAX) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_LIMIT,
                          "a plan's JSON holds no version of 2^63 or more");
}

pennon_status pn_descriptor_write(const pn_query *query, const pn_splits *splits,
                                  bool include_secrets, char **out, pennon_error *error) {
    PN_TRY(pn_pin_check_json(&query->pin, error));
    json_t *plan = NULL;
    uint64_t scan_id = 0;
    pennon_status status = hash_content(query, splits, &plan, &scan_id, error);
    if (status != PENNON_OK) {
        json_decref(plan);
        return status;
    }
    plan = pn_json_put(plan, "scan_id", pn_hash_json(scan_id));
    plan = pn_put_table(plan, &query->pin, include_secrets);
    return pn_json_finish(plan, out, error);
}
