/* The Lance REST namespace. ID is the parts of a name, joined by a delimiter; the delimiter alone
 * is the root.
 *
 *   GET  /v1/namespace/ID/list           namespaces
 *   GET  /v1/namespace/ID/table/list     tables
 *   POST /v1/table/ID/describe           location, storage_options, managed_versioning
 *   POST /v1/table/ID/version/list       versions, each with its version and manifest_path
 *   POST /v1/table/ID/version/describe   version, which is one of those
 *   POST /v1/namespace/ID/create         409 if it exists
 *   POST /v1/namespace/ID/drop
 *   POST /v1/table/ID/declare            as describe, or 409
 *   POST /v1/table/ID/drop
 *   POST /v1/table/ID/version/create     409 if another writer has that version */
#include "catalog/client.h"
#include "storage/http/url.h"

#define VEND "{\"vend_credentials\":true}"

static const pn_paging PAGING = {"page_token", "limit", "page_token"};

static bool occurs_in(pn_id id, const char *delimiter) {
    for (size_t i = 0; i < id.count; i++) {
        if (strpbrk(id.parts[i], delimiter)) return true;
    }
    return false;
}

/* A name that holds the usual delimiter must not be taken for two. */
static const char *choose_delimiter(const pn_lookup *lookup) {
    const char *given = lookup->catalog->properties[PN_CATALOG_DELIMITER];
    const char *usual = given ? given : "$";
    return occurs_in(lookup->id, usual) ? "\x1f" : usual; /* which no name holds */
}

/* `branch` may be NULL. */
static const char *target_of(const pn_lookup *lookup, const char *noun, const char *operation,
                             const char *branch) {
    const char *delimiter = choose_delimiter(lookup);
    pn_text text = {0};
    pn_text_format(&text, "/v1/%s/", noun);
    pn_id_encode(lookup->id.count ? lookup->id : (pn_id){&delimiter, 1}, delimiter, &text);
    pn_text_format(&text, "/%s%s", operation, strchr(operation, '?') ? "" : "?");
    pn_url_parameter(&text, "delimiter", delimiter);
    pn_url_parameter(&text, "branch", branch);
    return pn_text_keep(&text, lookup->arena);
}

static pennon_status read_description(json_t *reply, pn_arena *arena, pn_description *out,
                                      pennon_error *error) {
    out->is_only_declared = json_is_true(json_object_get(reply, "is_only_declared"));
    out->manages_versions = json_is_true(json_object_get(reply, "managed_versioning"));
    const char *key = pn_json_member(reply, "table_uri") && !pn_json_member(reply, "location")
                          ? "table_uri"
                          : "location";
    PN_TRY(pn_reply_text(reply, key, arena, &out->location, error));
    return pn_reply_options(json_object_get(reply, "storage_options"), arena, &out->vended, error);
}

static pennon_status describe(const pn_lookup *table, pn_description *out, pennon_error *error) {
    pn_api_call call = {.catalog = table->catalog,
                        .target = target_of(table, "table", "describe", NULL),
                        .body = VEND};
    json_t *reply;
    pennon_status status = pn_client_call(&call, &reply, error);
    if (status == PENNON_NOT_FOUND) return PENNON_OK;
    if (status == PENNON_OK) status = read_description(reply, table->arena, out, error);
    json_decref(reply);
    return status;
}

static pennon_status list(const pn_lookup *space, pn_object_kind kind, json_t **set,
                          pn_api_result *result, pennon_error *error) {
    pn_api_call call = {
        .catalog = space->catalog,
        .target = target_of(space, "namespace", kind == PN_TABLES ? "table/list" : "list", NULL),
        .result = result};
    return pn_client_list(&call, &PAGING, kind == PN_TABLES ? "tables" : "namespaces", set, error);
}

static pn_api_call call_to(const pn_lookup *lookup, const char *noun, const char *operation) {
    return (pn_api_call){.catalog = lookup->catalog,
                         .target = target_of(lookup, noun, operation, NULL)};
}

static pennon_status declare(const pn_lookup *table, pn_description *out, pennon_error *error) {
    pn_api_result result = {0};
    pn_api_call call = call_to(table, "table", "declare");
    call.body = VEND;
    call.result = &result;
    json_t *reply;
    pennon_status status = pn_client_call(&call, &reply, error);
    if (status == PENNON_OK) status = read_description(reply, table->arena, out, error);
    json_decref(reply);
    return result.status == 409 ? PENNON_OK : status;
}

static pennon_status drop(const pn_lookup *table, bool *existed, pennon_error *error) {
    bool was_missing = false;
    PN_TRY(pn_client_change_once(call_to(table, "table", "drop"), json_object(), 404, &was_missing,
                                 error));
    *existed = !was_missing;
    return PENNON_OK;
}

static pennon_status create_namespace(const pn_lookup *space, bool *exists, pennon_error *error) {
    return pn_client_change_once(call_to(space, "namespace", "create"), json_object(), 409, exists,
                                 error);
}

/* Unless it is told otherwise, a server refuses one that is not empty. */
static pennon_status drop_namespace(const pn_lookup *space, pennon_error *error) {
    bool has_gone;
    return pn_client_change_once(call_to(space, "namespace", "drop"), json_object(), 404, &has_gone,
                                 error);
}

static pennon_status create_version(const pn_lookup *table, const pn_new_version *version,
                                    pn_api_result *result, pennon_error *error) {
    pn_api_call call = call_to(table, "table", "version/create");
    call.result = result;
    json_t *body =
        json_pack("{sI ss sI ss ss*}", "version", (json_int_t)version->number, "manifest_path",
                  version->path, "manifest_size", (json_int_t)version->size, "naming_scheme",
                  version->has_inverted_name ? "V2" : "V1", "branch", version->branch);
    return pn_client_change(call, body, NULL, error);
}

static pennon_status list_versions(const pn_lookup *table, const char *branch, json_t **set,
                                   pennon_error *error) {
    pn_api_call call = {.catalog = table->catalog,
                        .target = target_of(table, "table", "version/list", branch),
                        .body = "{}"};
    return pn_client_list(&call, &PAGING, "versions", set, error);
}

static pennon_status ask_for_version(const pn_lookup *table, const char *branch, uint64_t version,
                                     json_t **reply, pennon_error *error) {
    pn_api_call call = {.catalog = table->catalog, .body = "{}"};
    if (version == 0) {
        call.target = target_of(table, "table", "version/list?descending=true&limit=2", branch);
        return pn_client_call(&call, reply, error);
    }
    json_t *json = pn_json_put(json_object(), "version", json_integer((json_int_t)version));
    if (branch) json = pn_json_put(json, "branch", json_string(branch));
    return pn_client_change(call_to(table, "table", "version/describe"), json, reply, error);
}

static json_int_t number_of(const json_t *entry) {
    return json_integer_value(json_object_get(entry, "version"));
}

/* The second of a listing shows whether the server has put the latest first. */
static pennon_status read_version(const json_t *reply, pn_arena *arena, uint64_t *version,
                                  const char **path, pennon_error *error) {
    const json_t *listed = json_object_get(reply, "versions");
    const json_t *entry = *version ? json_object_get(reply, "version") : json_array_get(listed, 0);
    if (!entry && !*version) return pn_not_found(error, "there are no versions");
    json_int_t number = number_of(entry);
    if (number < 1 || number < number_of(json_array_get(listed, 1)) ||
        (*version && *version != (uint64_t)number))
        return pn_bad_reply(error, "it is not of the version that was asked for");
    *version = (uint64_t)number;
    return pn_reply_text(entry, "manifest_path", arena, path, error);
}

static pennon_status find_version(const pn_lookup *table, const char *branch, uint64_t *version,
                                  const char **path, pennon_error *error) {
    json_t *reply;
    PN_TRY(ask_for_version(table, branch, *version, &reply, error));
    pennon_status status = read_version(reply, table->arena, version, path, error);
    json_decref(reply);
    return status;
}

const pn_catalog_kind pn_rest_catalog = {
    .name = "rest",
    .token_path = "/oauth/token",
    .describe = describe,
    .list = list,
    .declare = declare,
    .drop = drop,
    .create_namespace = create_namespace,
    .drop_namespace = drop_namespace,
    .list_versions = list_versions,
    .find_version = find_version,
    .create_version = create_version,
};
