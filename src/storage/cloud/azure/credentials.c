#include "storage/cloud/azure/credentials.h"

#include <time.h>

#include "base/wire/base64.h"

#define AUTHORITY_HOST "https://login.microsoftonline.com"
#define IDENTITY_URL "http://169.254.169.254/metadata/identity/oauth2/token"
#define RESOURCE "https://storage.azure.com"

enum { USUAL_LIFE_MS = 3600 * 1000, SHORTEST_USEFUL_LIFE_MS = 5 * 60 * 1000 };

static const struct {
    const char *type;    /* its name for credential_type */
    pn_setting needs[4]; /* up to the first PN_SET_NOTHING */
    const char *options; /* those, for a message */
} SOURCES[] = {
    [PN_AZURE_FABRIC] = {NULL,
                         {PN_SET_FABRIC_URL, PN_SET_FABRIC_HOST, PN_SET_FABRIC_TOKEN,
                          PN_SET_FABRIC_CLUSTER},
                         NULL},
    [PN_AZURE_TOKEN] = {"bearer_token", {PN_SET_TOKEN}, "azure_storage_token"},
    [PN_AZURE_KEY] = {"access_key", {PN_SET_KEY}, "azure_storage_account_key"},
    [PN_AZURE_WORKLOAD_IDENTITY] =
        {"workload_identity",
         {PN_SET_IDENTITY_FILE, PN_SET_CLIENT_ID, PN_SET_TENANT},
         "azure_federated_token_file, azure_client_id and azure_tenant_id"},
    [PN_AZURE_CLIENT_SECRET] = {"client_secret",
                                {PN_SET_CLIENT_SECRET, PN_SET_CLIENT_ID, PN_SET_TENANT},
                                "azure_client_secret, azure_client_id and azure_tenant_id"},
    [PN_AZURE_SAS] = {"sas_token", {PN_SET_SAS}, "azure_storage_sas_token"},
    [PN_AZURE_CLI] = {"azure_cli", {0}, NULL},
    [PN_AZURE_MANAGED_IDENTITY] = {"managed_identity", {0}, NULL},
};

static bool is_complete(const pn_settings *settings, pn_azure_source source) {
    const pn_setting *needs = SOURCES[source].needs;
    for (size_t i = 0; i < PN_COUNT(SOURCES[0].needs) && needs[i]; i++) {
        if (!settings->values[needs[i]]) return false;
    }
    return true;
}

static pn_azure_source preferred_source(const pn_settings *settings) {
    const char *const *values = settings->values;
    if (settings->is_vended && values[PN_SET_SAS]) return PN_AZURE_SAS;
    if (pn_settings_flag(settings, PN_SET_EMULATOR)) {
        if (values[PN_SET_KEY] || (!values[PN_SET_TOKEN] && !values[PN_SET_SAS]))
            return PN_AZURE_KEY;
        return values[PN_SET_TOKEN] ? PN_AZURE_TOKEN : PN_AZURE_SAS;
    }
    for (pn_azure_source source = PN_AZURE_FABRIC; source < PN_AZURE_CLI; source++) {
        if (is_complete(settings, source)) return source;
    }
    if (pn_settings_flag(settings, PN_SET_AZURE_CLI)) return PN_AZURE_CLI;
    /* Half of a client in the options is a mistake, but in the environment it may be another's. */
    if (settings->origins[PN_SET_IDENTITY_FILE] > PN_FROM_MACHINE)
        return PN_AZURE_WORKLOAD_IDENTITY;
    if (settings->origins[PN_SET_CLIENT_SECRET] > PN_FROM_MACHINE) return PN_AZURE_CLIENT_SECRET;
    return PN_AZURE_MANAGED_IDENTITY;
}

pennon_status pn_azure_choose_source(const pn_settings *settings, pn_azure_source *out,
                                     pennon_error *error) {
    *out = preferred_source(settings);
    if (settings->is_vended || pn_settings_flag(settings, PN_SET_EMULATOR)) return PENNON_OK;
    for (size_t i = 0; i < PN_COUNT(SOURCES); i++) {
        if (pn_settings_say(settings, PN_SET_SOURCE, SOURCES[i].type)) *out = (pn_azure_source)i;
    }
    if (is_complete(settings, *out)) return PENNON_OK;
    return pn_invalid(error, "credentials of the type %s need %s", SOURCES[*out].type,
                      SOURCES[*out].options);
}

static pennon_status ask_directory(pn_fetch *fetch, bool has_secret) {
    const char *const *values = fetch->settings->values;
    const char *tenant = values[PN_SET_TENANT], *host = values[PN_SET_TOKEN_ENDPOINT];
    if (!pn_is_plain_name(tenant, "-."))
        return pn_invalid(fetch->error, "azure_tenant_id is not a tenant's name");
    char *assertion = NULL;
    if (!has_secret) PN_TRY(pn_fetch_file(fetch, values[PN_SET_IDENTITY_FILE], &assertion));
    pn_text url = {0}, form = {0};
    pn_add_endpoint(&url, host ? host : AUTHORITY_HOST, "https");
    pn_text_format(&url, "/%s/oauth2/v2.0/token", tenant);
    pn_url_parameter(&form, "grant_type", "client_credentials");
    pn_url_parameter(&form, "scope", RESOURCE "/.default");
    pn_url_parameter(&form, "client_id", values[PN_SET_CLIENT_ID]);
    if (has_secret) {
        pn_url_parameter(&form, "client_secret", values[PN_SET_CLIENT_SECRET]);
    } else {
        pn_url_parameter(&form, "client_assertion", assertion);
        pn_url_parameter(&form, "client_assertion_type",
                         "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    }
    pn_http_request request = pn_fetch_request_to(fetch, "POST", &url);
    pn_request_set_form(&request, &form);
    PN_TRY(pn_fetch_json(fetch, request));
    return pn_fetch_keep_token(fetch, "access_token");
}

static void start_query(pn_text *url, const char *start) {
    pn_text_format(url, "%s%s", start, strchr(start, '?') ? "" : "?");
    pn_url_parameter(url, "resource", RESOURCE);
}

/* App Service, Functions and Container Apps have a service of their own, which wants a secret. */
static pennon_status ask_managed_identity(pn_fetch *fetch) {
    const char *const *values = fetch->settings->values;
    const char *endpoint = values[PN_SET_METADATA_ENDPOINT];
    const char *secret = endpoint ? values[PN_SET_METADATA_SECRET] : NULL;
    pn_text url = {0};
    start_query(&url, endpoint ? endpoint : IDENTITY_URL);
    pn_url_parameter(&url, "api-version", secret ? "2019-08-01" : "2018-02-01");
    if (values[PN_SET_RESOURCE_ID]) {
        pn_url_parameter(&url, secret ? "mi_res_id" : "msi_res_id", values[PN_SET_RESOURCE_ID]);
    } else if (values[PN_SET_OBJECT_ID]) {
        pn_url_parameter(&url, "object_id", values[PN_SET_OBJECT_ID]);
    } else {
        pn_url_parameter(&url, "client_id", values[PN_SET_CLIENT_ID]);
    }
    pn_http_request request = pn_fetch_request_to(fetch, NULL, &url);
    pn_headers_set(&request.headers, "metadata", "true");
    pn_headers_set_optional(&request.headers, "x-identity-header", secret);
    pennon_status status = pn_fetch_nearby(fetch, request, 0);
    PN_TRY(pn_error_add_context(fetch->error, status,
                                "there are none in the options or the environment (a public "
                                "container needs skip_signature); the managed identity service"));
    PN_TRY(pn_fetch_parse(fetch, pn_fetch_body(fetch)));
    return pn_fetch_keep_token(fetch, "access_token");
}

/* Before its release 2.54, the program gave the expiry only as a local time. */
static pennon_status ask_cli(pn_fetch *fetch) {
    const pn_program az = {.command = "az account get-access-token --output json --scope " RESOURCE
                                      "/.default"};
    pennon_status status = pn_fetch_run(fetch, az);
    if (status == PENNON_OK) status = pn_fetch_keep_token(fetch, "accessToken");
    PN_TRY(pn_error_add_context(fetch->error, status, "Azure's command az (see `az login`)"));
    const char *local = pn_fetch_member(fetch, "expiresOn");
    struct tm parts = {.tm_isdst = -1};
    if (!pn_count_member(fetch->json, "expires_on") && local &&
        strptime(local, "%Y-%m-%d %H:%M:%S", &parts))
        pn_fetch_expires(fetch, (int64_t)mktime(&parts) * 1000);
    return PENNON_OK;
}

/* The claim `exp` of a JSON Web Token; 0 if it has none. */
static pennon_status read_expiry(pn_fetch *fetch, const char *token, int64_t *out_ms) {
    const char *dot = strchr(token, '.'), *start = dot ? dot + 1 : "";
    char *claims = pn_arena_copy(&fetch->arena, start, strcspn(start, "."));
    if (!claims) return pn_out_of_memory(fetch->error);
    for (char *at = claims; (at = strpbrk(at, "-_"));) *at = *at == '-' ? '+' : '/';
    uint8_t *decoded = pn_arena_alloc(&fetch->arena, strlen(claims), 1);
    if (!decoded) return pn_out_of_memory(fetch->error);
    size_t size = 0;
    json_t *json = NULL;
    if (pn_base64_decode(claims, decoded, &size))
        PN_TRY(pn_json_try((pn_bytes){decoded, size}, &json, fetch->error));
    *out_ms = 1000 * pn_count_member(json, "exp");
    json_decref(json);
    return PENNON_OK;
}

/* A notebook starts with a token, and asks Fabric's service for later ones. */
static pennon_status ask_fabric(pn_fetch *fetch) {
    const char *const *values = fetch->settings->values;
    const char *token = values[PN_SET_TOKEN];
    int64_t expires_ms = 0;
    if (token) PN_TRY(read_expiry(fetch, token, &expires_ms));
    if (expires_ms < pn_now_ms() + SHORTEST_USEFUL_LIFE_MS) {
        pn_text url = {0};
        start_query(&url, values[PN_SET_FABRIC_URL]);
        pn_http_request request = pn_fetch_request_to(fetch, NULL, &url);
        pn_headers_set(&request.headers, "x-ms-partner-token", values[PN_SET_FABRIC_TOKEN]);
        pn_headers_set(&request.headers, "x-ms-cluster-identifier", values[PN_SET_FABRIC_CLUSTER]);
        pn_headers_set(&request.headers, "x-ms-workload-resource-moniker",
                       values[PN_SET_FABRIC_CLUSTER]);
        pn_headers_set(&request.headers, "x-ms-proxy-host", values[PN_SET_FABRIC_HOST]);
        PN_TRY(pn_fetch_send(fetch, request));
        token = pn_fetch_body(fetch);
        if (!token[0])
            return pn_fail(fetch->error, PENNON_STORAGE, "Fabric's service gave no token");
        PN_TRY(read_expiry(fetch, token, &expires_ms));
    }
    pn_fetch_expires(fetch, expires_ms ? expires_ms : pn_now_ms() + USUAL_LIFE_MS);
    return pn_fetch_keep(fetch, PN_SET_TOKEN, token);
}

pennon_status pn_find_azure_credentials(pn_fetch *fetch) {
    pn_azure_source source;
    PN_TRY(pn_azure_choose_source(fetch->settings, &source, fetch->error));
    switch (source) {
    case PN_AZURE_FABRIC: return ask_fabric(fetch);
    case PN_AZURE_WORKLOAD_IDENTITY: return ask_directory(fetch, false);
    case PN_AZURE_CLIENT_SECRET: return ask_directory(fetch, true);
    case PN_AZURE_CLI: return ask_cli(fetch);
    default: return ask_managed_identity(fetch);
    }
}
