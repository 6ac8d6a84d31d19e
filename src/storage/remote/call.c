#include "storage/remote/call.h"

#include <strings.h>

#include "base/wire/base64.h"
#include "storage/cloud/crypto.h"
#include "storage/location.h"

enum { LAST_EFFORT_MS = 2000, LAST_EFFORT_RETRIES = 2, CUSTOMER_KEY_BYTES = 32 };

static const struct scheme {
    const char *name;
    const pn_service *service;
    const char *advice; /* for one of Lance's that we lack */
} SCHEMES[] = {
    {"s3", &pn_s3_service, NULL},
    {"s3a", &pn_s3_service, NULL},
    {"gs", &pn_gcs_service, NULL},
    {"az", &pn_azure_service, NULL},
    {"abfs", &pn_azure_service, NULL},
    {"abfss", &pn_azure_service, NULL},
    {"http", &pn_web_service, NULL},
    {"https", &pn_web_service, NULL},
    {"s3+ddb", NULL,
     "DynamoDB decides such a table's commits, so a direct one could be lost; once no writer uses "
     "DynamoDB, s3:// is safe"},
    {"oss", NULL, "use s3:// with its endpoint and enable_virtual_host_style"},
    {"cos", NULL, "use s3:// with its endpoint and enable_virtual_host_style"},
    {"tos", NULL, "use s3:// with its endpoint and enable_virtual_host_style"},
};

static const struct scheme *scheme_of(const char *location) {
    size_t size = pn_location_scheme(location).size;
    for (size_t i = 0; i < PN_COUNT(SCHEMES); i++) {
        if (strlen(SCHEMES[i].name) == size && strncasecmp(location, SCHEMES[i].name, size) == 0)
            return &SCHEMES[i];
    }
    return NULL;
}

const pn_service *pn_service_for(const char *location) {
    const struct scheme *scheme = scheme_of(location);
    return scheme ? scheme->service : NULL;
}

pennon_status pn_service_check(const char *location, pennon_error *error) {
    const struct scheme *scheme = scheme_of(location);
    if (scheme && scheme->service) return PENNON_OK;
    return pn_unsupported(
        error, PENNON_REASON_STORAGE_SCHEME, "%.*s:// storage is not supported; %s",
        (int)pn_min(pn_location_scheme(location).size, 40), location,
        scheme ? scheme->advice : "local paths, file, s3, gs, az, abfss, http and https are");
}

pn_storage_call pn_call_for(pn_store *store, const char *location, pn_call_kind operation) {
    return (pn_storage_call){.service = pn_service_for(location),
                             .access = pn_store_access(store),
                             .location = location,
                             .operation = operation};
}

static void forget_credentials(pn_storage_call *call) {
    pn_settings_release(call->settings);
    pn_settings_release(call->fetched);
    pn_grant_release(call->grant);
    call->settings = call->fetched = NULL;
    call->grant = NULL;
}

void pn_call_release(pn_storage_call *call) {
    forget_credentials(call);
    pn_http_reply_release(&call->reply);
    pn_arena_release(&call->arena);
}

static pennon_status split_location(pn_storage_call *call, pennon_error *error) {
    const char *start = strstr(call->location, "://") + 3, *path = pn_url_path(call->location);
    call->authority = pn_arena_copy(&call->arena, start, (size_t)(path - start));
    path += path[0] == '/';
    int size = (int)pn_min(strcspn(path, "?#"), INT32_MAX);
    char *key = pn_arena_format(&call->arena, "%.*s%s", size, path,
                                call->operation == PN_CALL_LIST && size ? "/" : "");
    if (!call->authority || !key) return pn_out_of_memory(error);
    pn_percent_decode(key);
    call->key = key;
    /* Some servers resolve "..", which would leave the bucket. */
    if (key[0] && !pn_path_stays_below(pn_bytes_of(key)))
        return pn_invalid(error, "a remote path may not hold '..' or start with two slashes");
    /* Without a key, the request would create or delete the bucket. */
    if (!key[0] && call->operation > PN_CALL_LIST) return pn_invalid(error, "it names no file");
    return PENNON_OK;
}

pennon_status pn_call_resolve(pn_storage_call *call, pennon_error *error) {
    if (!call->key) PN_TRY(split_location(call, error));
    forget_credentials(call);
    return pn_access_settings(call->access, call->location, &call->scope, &call->settings, error);
}

bool pn_is_error_code(const char *code) {
    return code && strlen(code) < sizeof(pn_error_code) && pn_is_plain_name(code, "_") &&
           !strpbrk(code, "0123456789");
}

/* The first <Code>, which is at another depth in each service's errors. */
pn_error_code pn_reply_code(const pn_http_reply *reply) {
    pn_error_code code = {""};
    const char *start = reply->body.size ? strstr((const char *)reply->body.data, "<Code>") : NULL;
    size_t size = start ? strcspn(start += strlen("<Code>"), "<") : 0;
    if (size && size < sizeof code.text) memcpy(code.text, start, size);
    return pn_is_error_code(code.text) ? code : (pn_error_code){""};
}

static bool names_passing_fault(const pn_http_reply *reply) {
    pn_error_code code = pn_reply_code(reply);
    return strcasestr(code.text, "throttl") ||
           pn_is_among(code.text, "SlowDown ServerBusy RequestLimitExceeded RequestTimeout "
                                  "RequestTimeoutException TooManyRequestsException InternalError "
                                  "PriorRequestNotComplete IDPCommunicationError "
                                  "ConditionalRequestConflict OperationAborted");
}

bool pn_code_may_pass(const pn_http_reply *reply) {
    return !pn_http_succeeded(reply) && names_passing_fault(reply);
}

/* S3 starts these two replies before it knows the outcome, so a 200 can hold an error. */
static bool may_fail_late(const pn_storage_call *call) {
    return call->operation == PN_CALL_JOIN_PARTS || call->operation == PN_CALL_DELETE_MANY;
}

static bool is_accepted(const pn_storage_call *call) {
    const pn_http_reply *reply = &call->reply;
    if (!pn_http_succeeded(reply)) return reply->status == 416 && call->request.range.size;
    return !may_fail_late(call) || !strstr((const char *)reply->body.data, "<Error");
}

/* Credentials can end before their time, or our clock can be wrong. */
static bool revoke_credentials(pn_storage_call *call) {
    int status = call->reply.status;
    if (status != 401 && status != 403 &&
        !(status == 400 && strstr(pn_reply_code(&call->reply).text, "Token")))
        return false;
    if (call->fetched) pn_lease_revoke(&call->grant->lease, call->fetched);
    if (call->settings->is_vended) pn_lease_revoke(&call->scope->settings, call->settings);
    return call->fetched || call->settings->is_vended;
}

static pennon_status explain_refusal(const pn_storage_call *call, pennon_error *error) {
    pn_error_code code = pn_reply_code(&call->reply);
    int status = call->reply.status;
    if (pn_is_among(code.text, "NoSuchBucket ContainerNotFound"))
        return pn_not_found(error, "there is no such %s",
                            code.text[0] == 'N' ? "bucket" : "container");
    if (status == 404 && call->operation <= PN_CALL_LIST)
        return pn_not_found(error, "no such file");
    if (status == 403 && call->operation == PN_CALL_LIST && call->service->cloud == PN_WEB)
        return pn_fail(error, PENNON_STORAGE,
                       "the server does not list this directory; name a version or a tag");
    pn_bytes host = pn_url_host(call->request.url);
    return pn_fail(error, PENNON_STORAGE, "%s%.*s answered with status %d%s%s",
                   status == 401 || status == 403 ? "access is denied: " : "",
                   (int)pn_min(host.size, 200), (const char *)host.data, status,
                   code.text[0] ? ", " : "", code.text);
}

static void start_request(pn_storage_call *call) {
    static const char *const methods[] = {
        [PN_CALL_PUT] = "PUT",           [PN_CALL_DELETE] = "DELETE",
        [PN_CALL_DELETE_MANY] = "POST",  [PN_CALL_BEGIN_PARTS] = "POST",
        [PN_CALL_PUT_PART] = "PUT",      [PN_CALL_JOIN_PARTS] = "POST",
        [PN_CALL_ABORT_PARTS] = "DELETE"};
    pn_http_request *request = &call->request;
    request->method = methods[call->operation];
    request->may_pass = may_fail_late(call) ? names_passing_fault : pn_code_may_pass;
    request->headers = (pn_headers){.arena = &call->arena};
    const pn_settings *settings = call->settings;
    const char *type = settings->values[PN_SET_CONTENT_TYPE];
    if (call->operation == PN_CALL_PUT || call->operation == PN_CALL_BEGIN_PARTS)
        pn_headers_set(&request->headers, "content-type", type ? type : "application/octet-stream");
    /* A plan or a manifest can name any web server, and a header can hold a secret. */
    for (size_t i = 0; i < settings->headers.count && call->service->cloud != PN_WEB; i++)
        pn_headers_set(&request->headers, settings->headers.items[i].key,
                       settings->headers.items[i].value);
    if (call->claim) pn_headers_set(&request->headers, call->service->claim_header, call->claim);
}

static pennon_status send_once(pn_storage_call *call, pennon_error *error) {
    call->reply.status = 0;
    PN_TRY(pn_call_resolve(call, error));
    start_request(call);
    PN_TRY(call->service->prepare(call, error));
    pn_http_policy policy = call->settings->policy;
    if (call->is_last_effort) {
        policy.outlasts_cancellation = true;
        policy.attempt_timeout_ms = policy.retry_timeout_ms = LAST_EFFORT_MS;
        policy.max_retries = pn_min(policy.max_retries, LAST_EFFORT_RETRIES);
    }
    pn_http_request request = call->request;
    request.policy = &policy;
    pennon_status status = pn_http_send(&request, &call->reply, error);
    if (status != PENNON_OK) call->reply.status = 0;
    return status;
}

pennon_status pn_call_send(pn_storage_call *call, pennon_error *error) {
    const pn_service *service = call->service;
    for (bool has_learned = false, has_renewed = false;;) {
        PN_TRY(send_once(call, error));
        if (is_accepted(call)) return PENNON_OK;
        if (!has_learned && service->learn && service->learn(call)) {
            has_learned = true;
        } else if (!has_renewed && revoke_credentials(call)) {
            has_renewed = true;
        } else {
            return explain_refusal(call, error);
        }
    }
}

bool pn_is_plain_name(const char *name, const char *extra) {
    for (const char *at = name; *at; at++) {
        bool is_letter = (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
        if (!is_letter && (*at < '0' || *at > '9') && !strchr(extra, *at)) return false;
    }
    return name[0] && name[0] != '.';
}

void pn_add_endpoint(pn_text *out, const char *endpoint, const char *scheme) {
    size_t size = strlen(endpoint);
    while (size && endpoint[size - 1] == '/') size--;
    if (!pn_location_scheme(endpoint).size) pn_text_format(out, "%s://", scheme);
    pn_text_add_bytes(out, endpoint, size);
}

void pn_call_add_md5(pn_storage_call *call) {
    pn_digest digest;
    if (pn_digest_of(PN_MD5, call->request.body, &digest, NULL) == PENNON_OK)
        pn_headers_set(&call->request.headers, "content-md5",
                       pn_base64_encode(&call->arena, pn_digest_bytes(&digest), false));
}

pennon_status pn_call_customer_key(pn_storage_call *call, pn_bytes *out, pennon_error *error) {
    const char *text = call->settings->values[PN_SET_CUSTOMER_KEY];
    uint8_t *key = pn_arena_alloc(&call->arena, text ? strlen(text) : 0, 1);
    if (!key) return pn_out_of_memory(error);
    out->data = key;
    if (text && pn_base64_decode(text, key, &out->size) && out->size == CUSTOMER_KEY_BYTES)
        return PENNON_OK;
    return pn_invalid(error, "the storage option %s must be 32 bytes in base64",
                      call->service->cloud == PN_S3 ? "sse_customer_key_base64" : "encryption_key");
}
