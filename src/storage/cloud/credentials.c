#include "storage/cloud/credentials.h"

#include <stdlib.h>

#include "storage/location.h"

enum {
    MOST_BYTES = 1 << 20,
    RENEWAL_MARGIN_MS = 5 * 60 * 1000,
    NEARBY_CONNECT_MS = 1000,
    NEARBY_RETRIES = 2,
    USUAL_LIFE_SECONDS = 3600,
    LONGEST_LIFE_SECONDS = 86400,
};

typedef struct search {
    const pn_storage_call *call;
    pennon_status (*find)(pn_fetch *fetch);
} search;

static pennon_status renew(void *user, pn_settings **out, pennon_error *error) {
    const search *s = user;
    pn_fetch fetch = {.settings = s->call->settings, .out = pn_settings_create(), .error = error};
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

pennon_status pn_call_fetch(pn_storage_call *call, pennon_status (*find)(pn_fetch *fetch),
                            pennon_error *error) {
    return pn_lease_get(&call->access->credentials[call->service->cloud], renew,
                        &(search){call, find}, &call->fetched, error);
}

pennon_status pn_fetch_may_use_ambient(const pn_fetch *fetch) {
    if (fetch->settings->may_use_ambient) return PENNON_OK;
    return pn_fail(fetch->error, PENNON_STORAGE,
                   "this machine's own are not used, because use_ambient_credentials is false or "
                   "because only a plan names the endpoint; give credentials, or the endpoint, in "
                   "the storage options");
}

/* The path stays out of messages: a key itself is easily given in place of its file. */
pennon_status pn_fetch_file(pn_fetch *fetch, const char *path, char **out) {
    PN_TRY(pn_fetch_may_use_ambient(fetch));
    pn_object *file = NULL;
    pennon_status status = pn_location_absolute(&fetch->arena, path, &path, NULL);
    if (status == PENNON_OK && path[0] != '/') status = PENNON_STORAGE;
    if (status == PENNON_OK) status = pn_store_open(NULL, path, 0, NULL, &file, NULL);
    size_t size = file ? pn_object_size(file) : 0;
    if (status == PENNON_OK && size > MOST_BYTES) status = PENNON_STORAGE;
    if (status == PENNON_OK) {
        *out = pn_arena_alloc(&fetch->arena, size + 1, 1);
        status = *out ? pn_object_read_ranges(file, &(pn_read){0, size, *out}, 1, NULL)
                      : PENNON_OUT_OF_MEMORY;
    }
    pn_object_close(file);
    if (status == PENNON_OUT_OF_MEMORY) return pn_out_of_memory(fetch->error);
    if (status != PENNON_OK)
        return pn_fail(fetch->error, status, "a file of credentials %s",
                       status == PENNON_NOT_FOUND ? "does not exist" : "cannot be read");
    while (size && strchr(" \t\r\n", (*out)[size - 1])) (*out)[--size] = '\0';
    return PENNON_OK;
}

/* Of a refusal only the code is shown, since the prose beside it can quote the request. */
static const char *refusal_code(pn_fetch *fetch) {
    const pn_xml *root = NULL;
    const char *code = NULL;
    if (pn_xml_parse(pn_fetch_body(fetch), &fetch->arena, &root, NULL) == PENNON_OK) {
        code = pn_xml_text(pn_xml_child(root, "Error"), "Code");
    } else if (pn_fetch_parse(fetch, pn_fetch_body(fetch)) == PENNON_OK) {
        code = pn_fetch_member(fetch, "error");
    }
    return pn_is_error_code(code) ? code : "no reason given";
}

static pennon_status send_to(pn_fetch *fetch, pn_text *url, pn_http_request *request) {
    request->url = pn_text_keep(url, &fetch->arena);
    if (!request->url) return pn_out_of_memory(fetch->error);
    request->reply_limit = MOST_BYTES;
    PN_TRY(pn_http_send(request, &fetch->reply, fetch->error));
    if (pn_http_succeeded(&fetch->reply)) return PENNON_OK;
    pn_bytes host = pn_url_host(request->url);
    const char *code = refusal_code(fetch);
    return pn_fail(fetch->error, PENNON_STORAGE, "%.*s answered with status %d (%s)",
                   (int)pn_min(host.size, 200), (const char *)host.data, fetch->reply.status, code);
}

pennon_status pn_fetch_post(pn_fetch *fetch, pn_text *url, pn_text *form) {
    static const pennon_option type = {"content-type", "application/x-www-form-urlencoded"};
    const char *body = pn_text_keep(form, &fetch->arena);
    url->failed |= !body;
    return send_to(fetch, url,
                   &(pn_http_request){.policy = &fetch->settings->policy,
                                      .method = "POST",
                                      .headers = &type,
                                      .header_count = 1,
                                      .body = pn_bytes_of(body ? body : "")});
}

pennon_status pn_fetch_nearby(pn_fetch *fetch, const char *method, pn_text *url,
                              pennon_option header) {
    pn_http_policy policy = fetch->settings->policy;
    policy.allow_http = true;
    policy.proxy_url = "";
    policy.connect_timeout_ms = NEARBY_CONNECT_MS;
    policy.max_retries = pn_min(policy.max_retries, NEARBY_RETRIES);
    return send_to(fetch, url,
                   &(pn_http_request){.policy = &policy,
                                      .method = method,
                                      .headers = &header,
                                      .header_count = header.value != NULL});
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

const char *pn_fetch_member(const pn_fetch *fetch, const char *key) {
    return json_string_value(json_object_get(fetch->json, key));
}

pennon_status pn_fetch_keep(pn_fetch *fetch, pn_setting setting, const char *value) {
    if (!value || !value[0]) return PENNON_OK;
    fetch->out->values[setting] = pn_arena_strdup(&fetch->out->arena, value);
    return fetch->out->values[setting] ? PENNON_OK : pn_out_of_memory(fetch->error);
}

void pn_fetch_expires(pn_fetch *fetch, int64_t expires_ms) {
    pn_settings_expire(fetch->out, expires_ms, RENEWAL_MARGIN_MS);
}

pennon_status pn_fetch_keep_token(pn_fetch *fetch) {
    PN_TRY(pn_fetch_parse(fetch, pn_fetch_body(fetch)));
    PN_TRY(pn_fetch_keep(fetch, PN_SET_TOKEN, pn_fetch_member(fetch, "access_token")));
    if (!fetch->out->values[PN_SET_TOKEN])
        return pn_fail(fetch->error, PENNON_STORAGE, "the reply has no access_token");
    const json_t *life = json_object_get(fetch->json, "expires_in"); /* Azure may quote it */
    int64_t seconds = json_is_string(life) ? strtoll(json_string_value(life), NULL, 10)
                                           : json_integer_value(life);
    if (seconds <= 0) seconds = USUAL_LIFE_SECONDS;
    pn_fetch_expires(fetch, pn_now_ms() + (int64_t)pn_min(seconds, LONGEST_LIFE_SECONDS) * 1000);
    return PENNON_OK;
}
