/* The generic tables of Apache Polaris. W is the warehouse, and NS the levels of a namespace,
 * joined by the byte 0x1F. The routes under /v1 are those of Iceberg's REST catalog.
 *
 *   GET /v1/W/namespaces?parent=NS                      namespaces
 *   GET /v1/W/namespaces/NS/tables                      identifiers, of Iceberg tables
 *   GET /polaris/v1/W/namespaces/NS/generic-tables      identifiers
 *   GET /polaris/v1/W/namespaces/NS/generic-tables/T    table (format, base-location), and
 *                                                       storage-access-configs (prefix, config)
 *   GET /v1/W/namespaces/NS                             properties, with its location
 *
 * A POST to a listing creates, and a DELETE drops. Polaris never touches a generic table's files.
 */
#include <strings.h>

#include "base/uuid.h"
#include "catalog/client.h"
#include "storage/http/url.h"

#define DELIMITER "\x1f"
#define PLAIN_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

enum { LONGEST_NAME = 100 };

static const pn_paging PAGING = {"pageToken", "pageSize", "next-page-token"};

/* Iceberg's names for what is vended. One that ends in a dot is followed by an account. */
static const struct {
    const char *theirs, *ours;
} KEYS[] = {
    {"s3.access-key-id", "aws_access_key_id"},
    {"s3.secret-access-key", "aws_secret_access_key"},
    {"s3.session-token", "aws_session_token"},
    {"s3.session-token-expires-at-ms", "expires_at_millis"},
    {"s3.endpoint", "aws_endpoint"},
    {"s3.region", "aws_region"},
    {"client.region", "aws_region"},
    {"gcs.oauth2.token", "google_storage_token"},
    {"gcs.oauth2.token-expires-at", "expires_at_millis"},
    {"adls.sas-token", "azure_storage_sas_token"},
    {"adls.sas-token.", "azure_storage_sas_token"},
    {"adls.sas-token-expires-at-ms.", "expires_at_millis"},
    {"expiration-time", "expires_at_millis"},
};

static void translate(pennon_option *option) {
    const char *key = option->key;
    option->key = "";
    for (size_t i = 0; i < PN_COUNT(KEYS); i++) {
        const char *rest = pn_without_prefix(key, KEYS[i].theirs);
        if (rest && (!rest[0] || rest[-1] == '.')) option->key = KEYS[i].ours;
    }
}

/* Of the configurations whose prefix the location has, the one with the longest counts. */
static pennon_status read_vended(const json_t *configs, pn_arena *arena, pn_description *out,
                                 pennon_error *error) {
    const char *directory = pn_arena_format(arena, "%s/", out->location);
    if (!directory) return pn_out_of_memory(error);
    json_t *chosen = NULL;
    for (size_t i = 0, longest = 0; i < json_array_size(configs); i++) {
        const json_t *entry = json_array_get(configs, i);
        const char *prefix = json_string_value(json_object_get(entry, "prefix"));
        if (!prefix || !pn_without_prefix(directory, prefix) || strlen(prefix) < longest) continue;
        longest = strlen(prefix);
        chosen = json_object_get(entry, "config");
    }
    PN_TRY(pn_reply_options(chosen, arena, &out->vended, error));
    for (size_t i = 0; i < out->vended.count; i++)
        translate((pennon_option *)&out->vended.items[i]);
    return PENNON_OK;
}

static pennon_status refuse_format(const char *format, pennon_error *error) {
    return pn_unsupported(error, PENNON_REASON_TABLE_FORMAT,
                          "it is not a Lance table: its format is '%.50s'", format);
}

static pennon_status read_table(const json_t *reply, pn_arena *arena, pn_description *out,
                                pennon_error *error) {
    const json_t *table = json_object_get(reply, "table");
    const char *format;
    PN_TRY(pn_reply_text(table, "format", arena, &format, error));
    if (strcasecmp(format, "lance") != 0) return refuse_format(format, error);
    if (json_string_length(json_object_get(table, "base-location")) == 0)
        return pn_not_found(error, "it is declared, but has no location");
    PN_TRY(pn_reply_text(table, "base-location", arena, &out->location, error));
    return read_vended(json_object_get(reply, "storage-access-configs"), arena, out, error);
}

/* API/v1/W/namespaces, then `before`, the namespace, `after`, and `name` if it is not NULL. */
static pn_api_call call_to(const pn_lookup *lookup, const char *api, const char *before,
                           pn_id space, const char *after, const char *name) {
    pn_text text = {0};
    pn_text_format(&text, "%s/v1/", api);
    pn_url_encode(&text, lookup->catalog->properties[PN_CATALOG_WAREHOUSE], "");
    pn_text_format(&text, "/namespaces%s", before);
    pn_id_encode(space, DELIMITER, &text);
    pn_text_add(&text, after);
    if (name) pn_url_encode(&text, name, "");
    return (pn_api_call){.catalog = lookup->catalog, .target = pn_text_keep(&text, lookup->arena)};
}

static pn_api_call call_to_table(const pn_lookup *table) {
    return call_to(table, "/polaris", "/", pn_id_parent(table->id), "/generic-tables/",
                   pn_id_name(table->id));
}

static bool is_iceberg(const pn_lookup *table) {
    pn_api_call call = call_to(table, "", "/", pn_id_parent(table->id), "/tables", NULL);
    json_t *names = NULL;
    bool found = pn_client_list(&call, &PAGING, "identifiers", &names, NULL) == PENNON_OK &&
                 json_object_get(names, pn_id_name(table->id));
    json_decref(names);
    return found;
}

/* Today's server ignores the header that asks for credentials, but by its specification one that
 * cannot vend them refuses the request. */
static pennon_status load(const pn_lookup *table, json_t **reply, pennon_error *error) {
    pn_api_result result = {0};
    pn_api_call plain = call_to_table(table), asking = plain;
    asking.header =
        (pennon_option){"Polaris-Generic-Table-Access-Delegation", "vended-credentials"};
    asking.result = &result;
    pennon_status status = pn_client_call(&asking, reply, error);
    return pn_api_declined(&result) ? pn_client_call(&plain, reply, error) : status;
}

static pennon_status describe(const pn_lookup *table, pn_description *out, pennon_error *error) {
    if (table->id.count == 1) return PENNON_OK; /* the root holds only namespaces */
    json_t *reply;
    pennon_status status = load(table, &reply, error);
    if (status == PENNON_NOT_FOUND)
        return is_iceberg(table) ? refuse_format("iceberg", error) : PENNON_OK;
    if (status == PENNON_OK) status = read_table(reply, table->arena, out, error);
    json_decref(reply);
    return status;
}

static pennon_status list(const pn_lookup *space, pn_object_kind kind, json_t **set,
                          pn_api_result *result, pennon_error *error) {
    if (kind == PN_TABLES && space->id.count == 0) return PENNON_OK;
    pn_api_call call =
        kind == PN_TABLES
            ? call_to(space, "/polaris", "/", space->id, "/generic-tables", NULL)
            : call_to(space, "", space->id.count ? "?parent=" : "", space->id, "", NULL);
    call.result = result;
    return pn_client_list(&call, &PAGING, kind == PN_TABLES ? "identifiers" : "namespaces", set,
                          error);
}

/* Below the namespace's location. A dropped table's files stay, so the name is a new one. */
static pennon_status choose_location(const pn_lookup *table, const char **out,
                                     pennon_error *error) {
    pn_api_call call = call_to(table, "", "/", pn_id_parent(table->id), "", NULL);
    json_t *reply;
    PN_TRY(pn_client_call(&call, &reply, error));
    const char *root, *name = pn_id_name(table->id);
    pennon_status status =
        pn_reply_text(json_object_get(reply, "properties"), "location", table->arena, &root, error);
    json_decref(reply);
    PN_TRY(status);
    uint8_t random[PN_UUID_BYTES];
    PN_TRY(pn_uuid_generate(random, error));
    size_t size = strlen(root);
    while (size && root[size - 1] == '/') size--;
    int plain = (int)pn_min(strspn(name, PLAIN_LETTERS), LONGEST_NAME);
    *out = pn_arena_format(table->arena, "%.*s/%.*s-%.8s.lance", (int)size, root, plain ? plain : 5,
                           plain ? name : "table", pn_uuid_print(random).text);
    return *out ? PENNON_OK : pn_out_of_memory(error);
}

/* The table is then loaded like any other, which brings credentials if the server has any. */
static pennon_status declare(const pn_lookup *table, pn_description *out, pennon_error *error) {
    (void)out;
    if (table->id.count == 1) return pn_invalid(error, "in Polaris, a table needs a namespace");
    const char *location;
    PN_TRY(choose_location(table, &location, error));
    pn_api_call call =
        call_to(table, "/polaris", "/", pn_id_parent(table->id), "/generic-tables", NULL);
    json_t *body = json_pack("{ss ss ss s{ss}}", "name", pn_id_name(table->id), "format", "lance",
                             "base-location", location, "properties", "table_type", "lance");
    bool exists;
    return pn_client_change_once(call, body, 409, &exists, error);
}

/* A generic table of another format is not ours to drop. */
static pennon_status drop(const pn_lookup *table, bool *existed, pennon_error *error) {
    pn_description found = {0};
    pennon_status status = describe(table, &found, error);
    *existed = found.location || status == PENNON_NOT_FOUND; /* it has no location */
    if (!*existed) return status;
    pn_api_call call = call_to_table(table);
    call.deletes = true;
    bool has_gone;
    return pn_client_change_once(call, NULL, 404, &has_gone, error);
}

static pennon_status create_namespace(const pn_lookup *space, bool *exists, pennon_error *error) {
    json_t *levels = json_array();
    for (size_t i = 0; i < space->id.count; i++)
        levels = pn_json_add(levels, json_string(space->id.parts[i]));
    return pn_client_change_once(call_to(space, "", "", (pn_id){0}, "", NULL),
                                 pn_json_put(json_object(), "namespace", levels), 409, exists,
                                 error);
}

static pennon_status drop_namespace(const pn_lookup *space, pennon_error *error) {
    pn_api_call call = call_to(space, "", "/", space->id, "", NULL);
    call.deletes = true;
    bool has_gone;
    return pn_client_change_once(call, NULL, 404, &has_gone, error);
}

const pn_catalog_kind pn_polaris_catalog = {
    .name = "polaris",
    .token_path = "/v1/oauth/tokens",
    .scope = "PRINCIPAL_ROLE:ALL",
    .describe = describe,
    .list = list,
    .declare = declare,
    .drop = drop,
    .create_namespace = create_namespace,
    .drop_namespace = drop_namespace,
};
