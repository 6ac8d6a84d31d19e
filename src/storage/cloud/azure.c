/* Azure Blob Storage, which also serves the accounts of Data Lake Storage.
 *
 *   az://container/key                                   the account is an option
 *   abfss://container@account.dfs.core.windows.net/key */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "base/wire/base64.h"
#include "storage/cloud/credentials.h"
#include "storage/cloud/crypto.h"

#define API_VERSION "2023-11-03"
#define AUTHORITY_HOST "https://login.microsoftonline.com"
#define IDENTITY_URL "http://169.254.169.254/metadata/identity/oauth2/token"
#define RESOURCE "https://storage.azure.com"
/* The emulator's published defaults. */
#define EMULATOR_HOST "http://127.0.0.1:10000"
#define EMULATOR_ACCOUNT "devstoreaccount1"
#define EMULATOR_KEY \
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="

typedef struct place {
    const char *container, *account;
    const char *domain; /* follows the account in the host's name */
} place;

/* What a host's name has after its account, if it is one of Azure's own. A location can come from a
 * manifest, and must not choose who receives credentials. */
static const char *blob_domain(const char *rest) {
    static const char *const domains[] = {"blob.core.windows.net", "blob.core.chinacloudapi.cn",
                                          "blob.core.usgovcloudapi.net",
                                          "blob.fabric.microsoft.com"};
    for (size_t i = 0; i < PN_COUNT(domains); i++) {
        if (strcasecmp(rest, domains[i]) == 0 ||
            (strncasecmp(rest, "dfs", 3) == 0 && strcasecmp(rest + 3, domains[i] + 4) == 0))
            return domains[i];
    }
    return NULL;
}

/* An endpoint, a key, a SAS and a given token are for one account: the one that the options name,
 * or else the table's. An identity may read from any. */
static pennon_status check_account(const pn_storage_call *call, const char *account,
                                   pennon_error *error) {
    const char *const *values = call->settings->values;
    const char *home = call->access->home;
    bool is_own = values[PN_SET_ACCOUNT]
                      ? strcmp(values[PN_SET_ACCOUNT], account) == 0
                      : !home || pn_bytes_equal(pn_url_host(home), pn_url_host(call->location));
    if (is_own || !(values[PN_SET_ENDPOINT] || values[PN_SET_KEY] || values[PN_SET_SAS] ||
                    values[PN_SET_TOKEN]))
        return PENNON_OK;
    return pn_invalid(error,
                      "the credentials are not for the account '%.60s'; if they are, name it in "
                      "azure_storage_account_name",
                      account);
}

static pennon_status find_place(pn_storage_call *call, place *out, pennon_error *error) {
    char *rest = pn_arena_strdup(&call->arena, call->authority);
    if (!rest) return pn_out_of_memory(error);
    *out = (place){.account = call->settings->values[PN_SET_ACCOUNT],
                   .domain = "blob.core.windows.net"};
    out->container = strsep(&rest, "@");
    if (rest) {
        out->account = strsep(&rest, ".");
        out->domain = rest ? blob_domain(rest) : NULL;
        if (!out->domain)
            return pn_invalid(error, "the host is not Azure's; for another one, write "
                                     "az://container/path and give azure_endpoint");
        PN_TRY(check_account(call, out->account, error));
    }
    if (!out->account && pn_settings_flag(call->settings, PN_SET_EMULATOR))
        out->account = EMULATOR_ACCOUNT;
    if (!out->account) return pn_invalid(error, "give the account, in azure_storage_account_name");
    if (!pn_is_plain_name(out->account, "-") || !pn_is_plain_name(out->container, "-$_"))
        return pn_invalid(error, "the name of the account or of the container is not valid");
    return PENNON_OK;
}

static void add_account(pn_text *url, const pn_storage_call *call, const place *at) {
    const char *endpoint = call->settings->values[PN_SET_ENDPOINT];
    if (endpoint) {
        pn_add_endpoint(url, endpoint, "https");
    } else if (pn_settings_flag(call->settings, PN_SET_EMULATOR)) {
        const char *emulator = getenv("AZURITE_BLOB_STORAGE_URL");
        pn_add_endpoint(url, emulator && emulator[0] ? emulator : EMULATOR_HOST, "http");
        pn_text_format(url, "/%s", at->account);
    } else {
        pn_text_format(url, "https://%s.%s", at->account, at->domain);
    }
}

/* Writes the query both for the URL and as a signature covers it, which is in this order. */
static void add_listing(pn_text *url, pn_text *signed_query, const pn_storage_call *call) {
    char page_size[24];
    (void)snprintf(page_size, sizeof page_size, "%zu", call->page_size);
    const pennon_option parameters[] = {
        {"comp", "list"},
        {"delimiter", "/"},
        {"marker", call->page_token},
        {"maxresults", page_size},
        {"prefix", call->key[0] ? call->key : NULL},
        {"restype", "container"},
    };
    pn_text_add(url, "?");
    for (size_t i = 0; i < PN_COUNT(parameters); i++) {
        if (!parameters[i].value) continue;
        pn_url_parameter(url, parameters[i].key, parameters[i].value);
        pn_text_format(signed_query, "\n%s:%s", parameters[i].key, parameters[i].value);
    }
}

/* strftime() would name the day and the month in the locale's language. */
static const char *http_date(pn_arena *arena) {
    time_t now = time(NULL);
    struct tm t;
    gmtime_r(&now, &t);
    return pn_arena_format(arena, "%.3s, %02d %.3s %d %02d:%02d:%02d GMT",
                           &"SunMonTueWedThuFriSat"[3 * t.tm_wday], t.tm_mday,
                           &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * t.tm_mon], t.tm_year + 1900,
                           t.tm_hour, t.tm_min, t.tm_sec);
}

static pennon_status sign(pn_storage_call *call, const char *account, const char *key,
                          const char *signed_query, pennon_error *error) {
    uint8_t *secret = pn_arena_alloc(&call->arena, strlen(key), 1);
    if (!secret) return pn_out_of_memory(error);
    size_t secret_size = 0;
    if (!pn_base64_decode(key, secret, &secret_size))
        return pn_invalid(error, "azure_storage_account_key is not base64");

    const pn_http_range *range = &call->request.range;
    const char *path = pn_url_path(call->request.url);
    pn_text text = {0};
    pn_text_add(&text, "GET\n\n\n\n\n\n\n\n\n\n\n"); /* ten standard headers that we do not send */
    if (range->size)
        pn_text_format(&text, "bytes=%" PRIu64 "-%" PRIu64, range->offset,
                       range->offset + range->size - 1);
    for (size_t i = 0; i < call->request.header_count; i++)
        pn_text_format(&text, "\n%s:%s", call->headers[i].key, call->headers[i].value);
    pn_text_format(&text, "\n/%s%.*s%s", account, (int)strcspn(path, "?"), path, signed_query);
    const char *statement = pn_text_keep(&text, &call->arena);
    if (!statement) return pn_out_of_memory(error);

    pn_digest digest;
    PN_TRY(pn_hmac_sha256((pn_bytes){secret, secret_size}, statement, &digest, error));
    const char *signature = pn_base64_encode(&call->arena, pn_digest_bytes(&digest), false);
    if (!signature) return pn_out_of_memory(error);
    return pn_call_header(call, "authorization",
                          pn_arena_format(&call->arena, "SharedKey %s:%s", account, signature),
                          error);
}

static pennon_status ask_directory(pn_fetch *fetch) {
    const char *const *values = fetch->settings->values;
    const char *tenant = values[PN_SET_TENANT], *host = values[PN_SET_TOKEN_ENDPOINT];
    if (!values[PN_SET_CLIENT_ID] || !tenant || !pn_is_plain_name(tenant, "-."))
        return pn_invalid(fetch->error, "a client needs azure_client_id and azure_tenant_id");
    char *assertion = NULL;
    if (!values[PN_SET_CLIENT_SECRET])
        PN_TRY(pn_fetch_file(fetch, values[PN_SET_IDENTITY_FILE], &assertion));
    pn_text url = {0}, form = {0};
    pn_add_endpoint(&url, host ? host : AUTHORITY_HOST, "https");
    pn_text_format(&url, "/%s/oauth2/v2.0/token", tenant);
    pn_url_parameter(&form, "grant_type", "client_credentials");
    pn_url_parameter(&form, "scope", RESOURCE "/.default");
    pn_url_parameter(&form, "client_id", values[PN_SET_CLIENT_ID]);
    pn_url_parameter(&form, "client_secret", values[PN_SET_CLIENT_SECRET]);
    pn_url_parameter(&form, "client_assertion", assertion);
    if (assertion)
        pn_url_parameter(&form, "client_assertion_type",
                         "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    return pn_fetch_post(fetch, &url, &form);
}

static pennon_status ask_instance(pn_fetch *fetch) {
    const char *const *values = fetch->settings->values;
    PN_TRY(pn_fetch_may_use_ambient(fetch));
    pn_text url = {0};
    pn_text_add(&url,
                values[PN_SET_METADATA_ENDPOINT] ? values[PN_SET_METADATA_ENDPOINT] : IDENTITY_URL);
    pn_text_add(&url, "?api-version=2018-02-01");
    pn_url_parameter(&url, "resource", RESOURCE);
    pn_url_parameter(&url, "client_id", values[PN_SET_CLIENT_ID]);
    pennon_status status = pn_fetch_nearby(fetch, "GET", &url, (pennon_option){"metadata", "true"});
    return pn_error_add_context(fetch->error, status,
                                "there are none in the options or the environment (a public "
                                "container needs skip_signature); the managed identity service");
}

static pennon_status find_credentials(pn_fetch *fetch) {
    const char *const *values = fetch->settings->values;
    bool is_client = values[PN_SET_CLIENT_SECRET] || values[PN_SET_IDENTITY_FILE];
    PN_TRY(is_client ? ask_directory(fetch) : ask_instance(fetch));
    return pn_fetch_keep_token(fetch);
}

static pennon_status authorise(pn_storage_call *call, const char *account, const char *signed_query,
                               pennon_error *error) {
    const char *const *values = call->settings->values;
    if (values[PN_SET_TOKEN]) return pn_call_bearer(call, values[PN_SET_TOKEN], error);
    if (values[PN_SET_KEY]) return sign(call, account, values[PN_SET_KEY], signed_query, error);
    if (pn_settings_flag(call->settings, PN_SET_EMULATOR))
        return sign(call, account, EMULATOR_KEY, signed_query, error);
    PN_TRY(pn_call_fetch(call, find_credentials, error));
    return pn_call_bearer(call, call->fetched->values[PN_SET_TOKEN], error);
}

static pennon_status prepare(pn_storage_call *call, pennon_error *error) {
    place at;
    PN_TRY(find_place(call, &at, error));
    bool is_anonymous = pn_settings_flag(call->settings, PN_SET_ANONYMOUS);
    const char *sas = is_anonymous ? NULL : call->settings->values[PN_SET_SAS];
    pn_text url = {0}, query = {0};
    add_account(&url, call, &at);
    pn_text_format(&url, "/%s", at.container);
    if (call->page_size) {
        add_listing(&url, &query, call);
    } else {
        pn_text_add(&url, "/");
        pn_url_encode(&url, call->key, "/");
    }
    if (sas) {
        pn_text_add(&url, call->page_size ? "&" : "?");
        pn_url_encode(&url, sas + (sas[0] == '?'), "%&=");
    }
    const char *signed_query = pn_text_keep(&query, &call->arena);
    call->request.url = pn_text_keep(&url, &call->arena);
    if (!call->request.url || !signed_query) return pn_out_of_memory(error);
    PN_TRY(pn_call_header(call, "x-ms-date", http_date(&call->arena), error));
    PN_TRY(pn_call_header(call, "x-ms-version", API_VERSION, error));
    return is_anonymous || sas ? PENNON_OK : authorise(call, at.account, signed_query, error);
}

static pennon_status read_page(pn_storage_call *call, pn_listing_page *page, pennon_error *error) {
    const pn_xml *root = NULL;
    PN_TRY(pn_xml_parse((const char *)call->reply.body.data, &call->arena, &root, error));
    if (strcmp(root->name, "EnumerationResults") != 0)
        return pn_fail(error, PENNON_STORAGE, "the reply is not a listing of blobs");
    const char *marker = pn_xml_text(root, "NextMarker");
    page->next_token = marker && marker[0] ? marker : NULL;
    const pn_xml *blobs = pn_xml_child(root, "Blobs");
    for (const pn_xml *entry = blobs ? blobs->first_child : NULL; entry; entry = entry->next) {
        const char *key = pn_xml_text(entry, "Name");
        if (key) PN_TRY(page->visit(page->user, key, error));
    }
    return PENNON_OK;
}

const pn_service pn_azure_service = {PN_AZURE, prepare, NULL, read_page};
