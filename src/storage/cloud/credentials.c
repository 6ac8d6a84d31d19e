#include "storage/cloud/credentials.h"

#include <stdlib.h>

#include "storage/small_file.h"

enum {
    MOST_BYTES = 1 << 20,
    RENEWAL_MARGIN_MS = 5 * 60 * 1000,
    PROGRAM_TIMEOUT_MS = 5 * 60 * 1000, /* somebody may have to sign in */
    NEARBY_CONNECT_MS = 1000,
    NEARBY_RETRIES = 2,
    USUAL_LIFE_SECONDS = 3600,
    LONGEST_LIFE_SECONDS = 86400,
};
#define LARGEST_COUNT INT64_C(9000000000000000)

typedef struct search {
    const pn_storage_call *call;
    pn_find_fn find;
} search;

static pennon_status renew(void *user, pn_settings **out, pennon_error *error) {
    const search *s = user;
    pn_fetch fetch = {.call = s->call,
                      .settings = s->call->settings,
                      .out = pn_settings_create(),
                      .error = error};
    pennon_status status = fetch.out ? s->find(&fetch) : pn_out_of_memory(error);
    json_decref(fetch.json);
    pn_http_reply_release(&fetch.reply);
    pn_arena_release(&fetch.arena);
    if (status == PENNON_OK) {
        *out = fetch.out;
        return PENNON_OK;
    }
    pn_settings_release(fetch.out);
    /* To callers, these two would mean that the table's file is missing or damaged. */
    if (status == PENNON_NOT_FOUND || status == PENNON_CORRUPT) status = PENNON_STORAGE;
    if (error) error->status = status;
    return pn_error_add_context(error, status, "getting credentials");
}

pennon_status pn_credentials_get(const pn_storage_call *call, const char *identity, pn_find_fn find,
                                 pn_grant **grant, pn_settings **out, pennon_error *error) {
    *grant = identity ? pn_grant_find(call->access->context, identity) : NULL;
    if (!*grant) return pn_out_of_memory(error);
    return pn_lease_get(&(*grant)->lease, renew, &(search){call, find}, out, error);
}

pennon_status pn_fetch_may_use_ambient(const pn_fetch *fetch) {
    if (fetch->settings->may_use_ambient) return PENNON_OK;
    return pn_fail(
        fetch->error, PENNON_STORAGE,
        "this machine's own are not used, because use_ambient_credentials is false or "
        "because only a plan names the endpoint or their source, or only a write job or a "
        "catalog; give credentials, or that option, in the storage options");
}

pennon_status pn_fetch_file(pn_fetch *fetch, const char *path, char **out) {
    PN_TRY(pn_fetch_may_use_ambient(fetch));
    pennon_status status =
        path ? pn_small_file_read(&fetch->arena, path, out) : PENNON_OUT_OF_MEMORY;
    if (status == PENNON_OK) return PENNON_OK;
    if (status == PENNON_OUT_OF_MEMORY) return pn_out_of_memory(fetch->error);
    return pn_fail(fetch->error, status, "a file of credentials %s",
                   status == PENNON_NOT_FOUND ? "does not exist" : "cannot be read");
}

pennon_status pn_fetch_run(pn_fetch *fetch, pn_program program) {
    PN_TRY(pn_fetch_may_use_ambient(fetch));
    if (!program.timeout_ms) program.timeout_ms = PROGRAM_TIMEOUT_MS;
    pn_text output = {0};
    pennon_status status = pn_program_run(&program, &output, fetch->error);
    if (status == PENNON_OK) status = pn_fetch_parse(fetch, pn_text_view(&output));
    pn_text_release(&output);
    return status;
}

pn_http_request pn_fetch_request(pn_fetch *fetch, const char *method, const char *url) {
    return (pn_http_request){.policy = &fetch->settings->policy,
                             .method = method,
                             .url = url,
                             .headers.arena = &fetch->arena,
                             .reply_limit = MOST_BYTES,
                             .may_pass = pn_code_may_pass};
}

pn_http_request pn_fetch_request_to(pn_fetch *fetch, const char *method, pn_text *url) {
    return pn_fetch_request(fetch, method, pn_text_keep(url, &fetch->arena));
}

static void set_body(pn_http_request *request, const char *type, pn_text *text) {
    const char *body = pn_text_keep(text, request->headers.arena);
    pn_headers_set(&request->headers, "content-type", body ? type : NULL);
    request->body = pn_bytes_of(body ? body : "");
}

void pn_request_set_form(pn_http_request *request, pn_text *form) {
    set_body(request, "application/x-www-form-urlencoded", form);
}

void pn_request_set_json(pn_http_request *request, json_t *json) {
    pn_text text = {.failed = !json};
    if (json) pn_json_print(json, &text);
    json_decref(json);
    set_body(request, "application/json", &text);
}

static pennon_status explain_refusal(pn_fetch *fetch, const char *url) {
    pn_error_code in_xml = pn_reply_code(&fetch->reply);
    json_t *json = NULL;
    PN_TRY(pn_json_try(pn_buffer_bytes(&fetch->reply.body), &json, fetch->error));
    const char *code = pn_text_member(json, "error");
    if (!code) code = pn_text_member(json_object_get(json, "error"), "status");
    if (!pn_is_error_code(code)) code = in_xml.text[0] ? in_xml.text : "no reason given";
    pn_bytes host = pn_url_host(url);
    pennon_status status =
        pn_fail(fetch->error, PENNON_STORAGE, "%.*s answered with status %d (%s)",
                (int)pn_min(host.size, 200), (const char *)host.data, fetch->reply.status, code);
    json_decref(json);
    return status;
}

pennon_status pn_fetch_send(pn_fetch *fetch, pn_http_request request) {
    fetch->reply.status = 0;
    fetch->reply.is_in_doubt = false;
    PN_TRY(pn_http_send(&request, &fetch->reply, fetch->error));
    return pn_http_succeeded(&fetch->reply) ? PENNON_OK : explain_refusal(fetch, request.url);
}

pennon_status pn_fetch_json(pn_fetch *fetch, pn_http_request request) {
    PN_TRY(pn_fetch_send(fetch, request));
    return pn_fetch_parse(fetch, pn_fetch_body(fetch));
}

pennon_status pn_fetch_nearby(pn_fetch *fetch, pn_http_request request, uint64_t timeout_ms) {
    PN_TRY(pn_fetch_may_use_ambient(fetch));
    pn_http_policy policy = fetch->settings->policy;
    policy.allow_http = true;
    policy.proxy_url = "";
    policy.connect_timeout_ms = pn_max(NEARBY_CONNECT_MS, timeout_ms);
    policy.max_retries = pn_min(policy.max_retries, NEARBY_RETRIES);
    if (timeout_ms) policy.attempt_timeout_ms = policy.retry_timeout_ms = timeout_ms;
    request.policy = &policy;
    return pn_fetch_send(fetch, request);
}

/* The parser's own message would quote the text. */
pennon_status pn_fetch_parse(pn_fetch *fetch, const char *text) {
    json_t *json = NULL;
    pennon_status status = pn_json_parse(text, strlen(text), &json, NULL);
    if (status == PENNON_OUT_OF_MEMORY) return pn_out_of_memory(fetch->error);
    if (status != PENNON_OK)
        return pn_fail(fetch->error, PENNON_STORAGE, "they are not valid JSON");
    json_decref(fetch->json);
    fetch->json = json;
    return PENNON_OK;
}

const char *pn_text_member(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text && text[0] ? text : NULL;
}

int64_t pn_count_member(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    char *end = NULL;
    int64_t count = json_is_string(member) ? strtoll(json_string_value(member), &end, 10)
                                           : json_integer_value(member);
    return count > 0 && count < LARGEST_COUNT && (!end || !*end) ? count : 0;
}

pennon_status pn_fetch_keep(pn_fetch *fetch, pn_setting setting, const char *value) {
    fetch->out->values[setting] = NULL;
    return pn_settings_keep(fetch->out, setting, value, fetch->error);
}

void pn_fetch_expires(pn_fetch *fetch, int64_t expires_ms) {
    pn_settings_expire(fetch->out, expires_ms, RENEWAL_MARGIN_MS);
}

pennon_status pn_fetch_expires_at(pn_fetch *fetch, const char *date) {
    int64_t expires_ms = 0;
    if (date && !pn_date_parse(date, &expires_ms))
        return pn_fail(fetch->error, PENNON_STORAGE, "their expiry is not a time");
    pn_fetch_expires(fetch, expires_ms);
    return PENNON_OK;
}

pennon_status pn_fetch_keep_token(pn_fetch *fetch, const char *key) {
    PN_TRY(pn_fetch_keep(fetch, PN_SET_TOKEN, pn_fetch_member(fetch, key)));
    if (!fetch->out->values[PN_SET_TOKEN])
        return pn_fail(fetch->error, PENNON_STORAGE, "the reply has no %s", key);
    /* A cached token comes with the expires_in that it had when it was new. */
    int64_t now = pn_now_ms() / 1000, end = pn_count_member(fetch->json, "expires_on");
    int64_t life = pn_count_member(fetch->json, "expires_in");
    if (!end || (life && now + life < end)) end = now + (life ? life : USUAL_LIFE_SECONDS);
    pn_fetch_expires(fetch, (int64_t)pn_min(end, now + LONGEST_LIFE_SECONDS) * 1000);
    return PENNON_OK;
}
