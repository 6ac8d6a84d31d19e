/* Azure Blob Storage, which also serves the accounts of Data Lake Storage.
 *
 *   az://container/key                                   the account is an option
 *   abfss://container@account.dfs.core.windows.net/key */
#include <stdio.h>
#include <strings.h>

#include "base/wire/base64.h"
#include "storage/cloud/azure/credentials.h"
#include "storage/cloud/crypto.h"

#define API_VERSION "2023-11-03"
#define FABRIC_DOMAIN "fabric.microsoft.com"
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
                                          "blob.core.usgovcloudapi.net", ("blob." FABRIC_DOMAIN)};
    for (size_t i = 0; i < PN_COUNT(domains); i++) {
        if (strcasecmp(rest, domains[i]) == 0 ||
            (strncasecmp(rest, "dfs", 3) == 0 && strcasecmp(rest + 3, domains[i] + 4) == 0))
            return domains[i];
    }
    /* The private link of a workspace in Fabric, such as z28.dfs.fabric.microsoft.com. */
    const char *service = strchr(rest, '.');
    bool is_link = rest[0] == 'z' && service && pn_is_plain_name(rest, ".") &&
                   pn_is_among(service + 1, "dfs." FABRIC_DOMAIN " blob." FABRIC_DOMAIN
                                            " onelake." FABRIC_DOMAIN);
    return is_link ? rest : NULL;
}

static bool is_shared(const pn_settings *settings, pn_setting setting) {
    return settings->values[setting] && settings->origins[setting] != PN_FROM_SCOPE;
}

/* An endpoint, a key, a SAS and a given token are for one account: the one that the options name,
 * or else the table's, unless they are one base path's own. An identity may read from any. */
static pennon_status check_account(const pn_storage_call *call, const char *account,
                                   pennon_error *error) {
    const pn_settings *settings = call->settings;
    const char *const *values = settings->values;
    const char *home = call->access->home;
    bool is_own = values[PN_SET_ACCOUNT]
                      ? strcmp(values[PN_SET_ACCOUNT], account) == 0
                      : !home || pn_bytes_equal(pn_url_host(home), pn_url_host(call->location));
    if (is_own || !(is_shared(settings, PN_SET_ENDPOINT) || is_shared(settings, PN_SET_KEY) ||
                    is_shared(settings, PN_SET_SAS) || is_shared(settings, PN_SET_TOKEN)))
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
                   .domain = pn_settings_flag(call->settings, PN_SET_FABRIC)
                                 ? "blob." FABRIC_DOMAIN
                                 : "blob.core.windows.net"};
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
        const char *emulator = call->settings->values[PN_SET_EMULATOR_URL];
        pn_add_endpoint(url, emulator ? emulator : EMULATOR_HOST, "http");
        pn_text_format(url, "/%s", at->account);
    } else {
        pn_text_format(url, "https://%s.%s", at->account, at->domain);
    }
}

/* The URL, and its query as a signature covers it. Parameters are added in the order of their
 * names.
 */
typedef struct target {
    pn_text url, signed_query;
    bool has_query;
} target;

static void add_parameter(target *self, const char *name, const char *value) {
    if (!value) return;
    if (!self->has_query) pn_text_add(&self->url, "?");
    self->has_query = true;
    pn_url_parameter(&self->url, name, value);
    pn_text_format(&self->signed_query, "\n%s:%s", name, value);
}

static void add_listing(target *self, const pn_storage_call *call) {
    char page_size[24];
    (void)snprintf(page_size, sizeof page_size, "%zu", call->page_size);
    add_parameter(self, "comp", "list");
    add_parameter(self, "delimiter", call->is_recursive ? NULL : "/");
    add_parameter(self, "marker", call->page_token);
    add_parameter(self, "maxresults", page_size);
    add_parameter(self, "prefix", call->key[0] ? call->key : NULL);
    add_parameter(self, "restype", "container");
}

typedef struct block_id {
    char text[48];
} block_id;

/* The ids of a blob's blocks are base64 of one length. Any 40 hexadecimal digits are that. */
static block_id block_id_of(const char *upload_id, size_t part_number) {
    block_id id = {""};
    size_t size = 0;
    for (; *upload_id && size < 32; upload_id++) {
        if (*upload_id != '-') id.text[size++] = *upload_id;
    }
    (void)snprintf(id.text + size, sizeof id.text - size, "%08x", (unsigned)part_number);
    return id;
}

static void add_target(target *self, const pn_storage_call *call, const place *at) {
    add_account(&self->url, call, at);
    pn_text_format(&self->url, "/%s", at->container);
    if (call->operation == PN_CALL_LIST) {
        add_listing(self, call);
        return;
    }
    pn_text_add(&self->url, "/");
    pn_url_encode(&self->url, call->key, "/");
    if (call->operation == PN_CALL_JOIN_PARTS) add_parameter(self, "comp", "blocklist");
    if (call->operation != PN_CALL_PUT_PART) return;
    add_parameter(self, "blockid", block_id_of(call->upload_id, call->part_number).text);
    add_parameter(self, "comp", "block");
}

static void add_sas(target *self, const char *sas) {
    pn_text_add(&self->url, self->has_query ? "&" : "?");
    pn_url_encode(&self->url, sas + (sas[0] == '?'), "%&=");
}

static void add_signed_headers(pn_text *text, const pn_http_request *request) {
    static const char *const standard[] = {"content-encoding",  "content-language",
                                           "content-length",    "content-md5",
                                           "content-type",      "date",
                                           "if-modified-since", "if-match",
                                           "if-none-match",     "if-unmodified-since"};
    for (size_t i = 0; i < PN_COUNT(standard); i++) {
        const char *value = pn_headers_get(&request->headers, standard[i]);
        if (strcmp(standard[i], "content-length") == 0 && request->body.size)
            pn_text_format(text, "%zu", request->body.size);
        pn_text_format(text, "%s\n", value ? value : "");
    }
    const pn_http_range *range = &request->range;
    if (range->size)
        pn_text_format(text, "bytes=%" PRIu64 "-%" PRIu64, range->offset,
                       range->offset + range->size - 1);
    for (size_t i = 0; i < request->headers.count; i++) {
        pennon_option header = request->headers.items[i];
        if (pn_without_prefix(header.key, "x-ms-"))
            pn_text_format(text, "\n%s:%s", header.key, header.value);
    }
}

static pennon_status sign(pn_storage_call *call, const char *account, const char *key,
                          const char *signed_query, pennon_error *error) {
    uint8_t *secret = pn_arena_alloc(&call->arena, strlen(key), 1);
    if (!secret) return pn_out_of_memory(error);
    size_t secret_size = 0;
    if (!pn_base64_decode(key, secret, &secret_size))
        return pn_invalid(error, "azure_storage_account_key is not base64");

    pn_http_request *request = &call->request;
    const char *path = pn_url_path(request->url), *statement;
    pn_text text = {0};
    pn_text_format(&text, "%s\n", request->method ? request->method : "GET");
    add_signed_headers(&text, request);
    pn_text_format(&text, "\n/%s%.*s%s", account, (int)strcspn(path, "?"), path, signed_query);
    PN_TRY(pn_text_store(&text, &call->arena, &statement, error));

    pn_digest digest;
    PN_TRY(pn_hmac_sha256((pn_bytes){secret, secret_size}, statement, &digest, error));
    const char *signature = pn_base64_encode(&call->arena, pn_digest_bytes(&digest), false);
    if (!signature) return pn_out_of_memory(error);
    pn_headers_set(&request->headers, "authorization",
                   pn_arena_format(&call->arena, "SharedKey %s:%s", account, signature));
    return PENNON_OK;
}

static pennon_status authorise(pn_storage_call *call, pn_azure_source source, const char *account,
                               const char *signed_query, pennon_error *error) {
    const char *const *values = call->settings->values;
    if (source == PN_AZURE_SAS) return PENNON_OK;
    if (source == PN_AZURE_KEY)
        return sign(call, account, values[PN_SET_KEY] ? values[PN_SET_KEY] : EMULATOR_KEY,
                    signed_query, error);
    if (source != PN_AZURE_TOKEN) {
        PN_TRY(pn_call_fetch(call, pn_find_azure_credentials, error));
        values = call->fetched->values;
    }
    pn_headers_set_bearer(&call->request.headers, values[PN_SET_TOKEN]);
    return PENNON_OK;
}

static pennon_status add_customer_key(pn_storage_call *call, pennon_error *error) {
    pn_bytes key;
    pn_digest digest;
    PN_TRY(pn_call_customer_key(call, &key, error));
    PN_TRY(pn_digest_of(PN_SHA256, key, &digest, error));
    pn_headers *headers = &call->request.headers;
    pn_headers_set(headers, "x-ms-encryption-algorithm", "AES256");
    pn_headers_set(headers, "x-ms-encryption-key", call->settings->values[PN_SET_CUSTOMER_KEY]);
    pn_headers_set(headers, "x-ms-encryption-key-sha256",
                   pn_base64_encode(&call->arena, pn_digest_bytes(&digest), false));
    return PENNON_OK;
}

static pennon_status add_headers(pn_storage_call *call, pennon_error *error) {
    const char *const *values = call->settings->values;
    pn_headers *headers = &call->request.headers;
    pn_call_kind operation = call->operation;
    pn_headers_set(headers, "x-ms-date", pn_http_date(&call->arena));
    if (!pn_headers_get(headers, "x-ms-version"))
        pn_headers_set(headers, "x-ms-version", API_VERSION);
    if (call->claim) pn_headers_set(headers, "if-none-match", "*");
    if (operation == PN_CALL_PUT) pn_headers_set(headers, "x-ms-blob-type", "BlockBlob");
    if (operation == PN_CALL_PUT || operation == PN_CALL_PUT_PART) pn_call_add_md5(call);
    if (operation == PN_CALL_JOIN_PARTS) {
        call->request.method = "PUT";
        pn_headers_set(headers, "content-type", "application/xml");
        pn_headers_set_optional(headers, "x-ms-blob-content-type", values[PN_SET_CONTENT_TYPE]);
    }
    bool has_content = operation != PN_CALL_LIST && operation != PN_CALL_DELETE;
    return has_content && values[PN_SET_CUSTOMER_KEY] ? add_customer_key(call, error) : PENNON_OK;
}

static pennon_status prepare(pn_storage_call *call, pennon_error *error) {
    place at;
    PN_TRY(find_place(call, &at, error));
    bool is_anonymous = pn_settings_flag(call->settings, PN_SET_ANONYMOUS);
    pn_azure_source source = PN_AZURE_TOKEN;
    if (!is_anonymous) PN_TRY(pn_azure_choose_source(call->settings, &source, error));
    target to = {0};
    add_target(&to, call, &at);
    if (source == PN_AZURE_SAS) add_sas(&to, call->settings->values[PN_SET_SAS]);
    const char *signed_query = pn_text_keep(&to.signed_query, &call->arena);
    call->request.url = pn_text_keep(&to.url, &call->arena);
    if (!call->request.url || !signed_query) return pn_out_of_memory(error);
    PN_TRY(add_headers(call, error));
    return is_anonymous ? PENNON_OK : authorise(call, source, at.account, signed_query, error);
}

static pennon_status complete(pn_settings *settings, pennon_error *error) {
    return pn_settings_identify(settings, PN_AZURE, &settings->values[PN_SET_IDENTITY_FILE], 1,
                                error);
}

/* With a hierarchical namespace, directories are listed as blobs. */
static pennon_status read_page(pn_storage_call *call, pn_listing_page *page, pennon_error *error) {
    const pn_xml *root = NULL;
    PN_TRY(pn_xml_parse((const char *)call->reply.body.data, &call->arena, &root, error));
    if (strcmp(root->name, "EnumerationResults") != 0)
        return pn_fail(error, PENNON_STORAGE, "the reply is not a listing of blobs");
    const char *marker = pn_xml_text(root, "NextMarker");
    page->next_token = marker && marker[0] ? marker : NULL;
    const pn_xml *blobs = pn_xml_child(root, "Blobs");
    for (const pn_xml *blob = blobs ? blobs->first_child : NULL; blob; blob = blob->next) {
        const pn_xml *facts = pn_xml_child(blob, "Properties");
        const char *type = pn_xml_text(facts, "ResourceType");
        pn_listed_key entry = {.key = pn_xml_text(blob, "Name"),
                               .size = pn_xml_text(facts, "Content-Length"),
                               .modified = pn_xml_text(facts, "Last-Modified")};
        if (!entry.key || !entry.key[0]) continue;
        entry.is_directory =
            entry.key[strlen(entry.key) - 1] == '/' || (type && strcmp(type, "directory") == 0);
        PN_TRY(page->visit(page->user, &entry, error));
    }
    return PENNON_OK;
}

static void list_parts(const pn_storage_call *call, const pn_part_receipt *parts, size_t count,
                       pn_text *body) {
    (void)parts;
    pn_text_add(body, "<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>");
    for (size_t number = 1; number <= count; number++)
        pn_xml_add(body, "Latest", block_id_of(call->upload_id, number).text);
    pn_text_add(body, "</BlockList>");
}

const pn_service pn_azure_service = {
    .cloud = PN_AZURE,
    .complete = complete,
    .prepare = prepare,
    .read_page = read_page,
    .claim_header = "x-ms-meta-pennon",
    .list_parts = list_parts,
};
