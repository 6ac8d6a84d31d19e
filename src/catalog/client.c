#include "catalog/client.h"

#include <stdio.h>

#include "base/wire/json.h"
#include "catalog/oauth.h"
#include "storage/http/url.h"

#define PAGE_SIZE "1000"

enum { SHORTEST_SECRET = 4 };
/* A server that hides some entries may send pages with nothing new, but not for ever. */
enum { MOST_BARREN_PAGES = 100, MOST_PAGES = 20000, MOST_LISTED_BYTES = 64 << 20 };

typedef struct exchange {
    const pn_api_call *call;
    pn_arena arena;
    pn_settings *token; /* from OAuth */
    pn_http_reply reply;
} exchange;

static pennon_status make_headers(exchange *self, pn_headers *headers, pennon_error *error) {
    pennon_catalog *catalog = self->call->catalog;
    const char *const *properties = catalog->properties;
    for (size_t i = 0; i < catalog->headers.count; i++)
        pn_headers_set(headers, catalog->headers.items[i].key, catalog->headers.items[i].value);
    pn_headers_set_optional(headers, "Polaris-Realm", properties[PN_CATALOG_REALM]);
    pn_headers_set_optional(headers, "x-api-key", properties[PN_CATALOG_API_KEY]);
    if (headers->failed) return pn_out_of_memory(error);
    if (properties[PN_CATALOG_CREDENTIAL])
        PN_TRY(pn_oauth_token(catalog, (pn_option_list){headers->items, headers->count},
                              &self->token, error));
    const char *token =
        self->token ? self->token->values[PN_SET_TOKEN] : properties[PN_CATALOG_TOKEN];
    if (token) pn_headers_set_bearer(headers, token);
    if (self->call->body) pn_headers_set(headers, "Content-Type", "application/json");
    pn_headers_set_optional(headers, self->call->header.key, self->call->header.value);
    return PENNON_OK;
}

static pennon_status send_once(exchange *self, pennon_error *error) {
    const pn_api_call *call = self->call;
    pn_http_request request = {
        .policy = &call->catalog->connection->policy,
        .method = call->deletes ? "DELETE"
                  : call->body  ? "POST"
                                : NULL,
        .url = pn_arena_format(&self->arena, "%s%s", pennon_catalog_location(call->catalog),
                               call->target),
        .body = call->body ? pn_bytes_of(call->body) : (pn_bytes){0},
        .headers.arena = &self->arena,
    };
    PN_TRY(make_headers(self, &request.headers, error));
    return pn_http_send(&request, &self->reply, error);
}

/* A token can be withdrawn before its time. Iceberg's protocol has the status 419 for that. */
static pennon_status send_signed_in(exchange *self, pennon_error *error) {
    PN_TRY(send_once(self, error));
    if (!self->token || (self->reply.status != 401 && self->reply.status != 419)) return PENNON_OK;
    pn_lease_revoke(&self->call->catalog->token, self->token);
    pn_settings_release(self->token);
    self->token = NULL;
    return send_once(self, error);
}

/* What follows a scheme or a client's id is the secret part. */
static bool quotes(const char *message, const char *secret) {
    if (!secret) return false;
    const char *part = strpbrk(secret, " :");
    return strstr(message, part && strlen(part) > SHORTEST_SECRET ? part + 1 : secret) != NULL;
}

static bool quotes_a_secret(const exchange *self, const char *message) {
    const pennon_catalog *catalog = self->call->catalog;
    bool found = self->token && quotes(message, self->token->values[PN_SET_TOKEN]);
    for (pn_property i = PN_CATALOG_TOKEN; i < PN_CATALOG_PROPERTY_COUNT; i++)
        found |= quotes(message, catalog->properties[i]);
    for (size_t i = 0; i < catalog->headers.count; i++)
        found |= quotes(message, catalog->headers.items[i].value);
    return found;
}

static const char *advice_for(int status) {
    if (status == 401 || status == 419) return "; check the catalog's token or credential";
    if (status / 100 == 3) return "; redirects are not followed, so give the catalog's final URI";
    return "";
}

/* Lance has {"error": "..."}, and Polaris {"error": {"message": "..."}}. */
static pennon_status report_failure(const exchange *self, const json_t *json, pennon_error *error) {
    const json_t *failure = json_object_get(json, "error");
    const char *message =
        json_string_value(json_is_object(failure) ? json_object_get(failure, "message") : failure);
    if (!message || quotes_a_secret(self, message)) message = "";
    int status = self->reply.status;
    return pn_fail(error, status == 404 ? PENNON_NOT_FOUND : PENNON_STORAGE,
                   "the catalog at %s answered with HTTP %d%s%.*s%s",
                   pennon_catalog_location(self->call->catalog), status, message[0] ? ": " : "",
                   (int)pn_min(strcspn(message, "\r\n"), 300), message, advice_for(status));
}

/* The parser's own message is not used, since it quotes the reply. */
static pennon_status read_reply(const exchange *self, json_t **out, pennon_error *error) {
    if (!out && pn_http_succeeded(&self->reply)) return PENNON_OK;
    json_t *json;
    PN_TRY(pn_json_try(pn_buffer_bytes(&self->reply.body), &json, error));
    pennon_status status = PENNON_OK;
    if (!pn_http_succeeded(&self->reply)) {
        status = report_failure(self, json, error);
    } else if (!json_is_object(json)) {
        status = pn_bad_reply(error, "it is not a JSON object");
    } else {
        *out = json_incref(json);
    }
    json_decref(json);
    return status;
}

pennon_status pn_client_call(const pn_api_call *call, json_t **out, pennon_error *error) {
    if (out) *out = NULL;
    if (!call->target) return pn_out_of_memory(error);
    exchange self = {.call = call};
    pennon_status status = send_signed_in(&self, error);
    if (call->result)
        *call->result =
            (pn_api_result){status == PENNON_OK ? self.reply.status : 0, self.reply.is_in_doubt};
    if (status == PENNON_OK) status = read_reply(&self, out, error);
    pn_http_reply_release(&self.reply);
    pn_settings_release(self.token);
    pn_arena_release(&self.arena);
    return status;
}

pennon_status pn_client_change(pn_api_call call, json_t *body, json_t **out, pennon_error *error) {
    char *text = NULL;
    if (!call.deletes) PN_TRY(pn_json_finish(body, &text, error));
    call.body = text;
    pennon_status status = pn_client_call(&call, out, error);
    pn_free(text);
    return status;
}

pennon_status pn_client_change_once(pn_api_call call, json_t *body, int status, bool *was_moot,
                                    pennon_error *error) {
    pn_api_result result = {0};
    call.result = &result;
    pennon_status sent = pn_client_change(call, body, NULL, error);
    *was_moot = result.status == status && !result.is_in_doubt;
    return result.status == status ? PENNON_OK : sent;
}

typedef struct pager {
    const pn_api_call *call;
    const pn_paging *paging;
    json_t *page; /* the latest */
    size_t bytes; /* about what the set holds */
} pager;

static const char *next_token(const pager *self) {
    const char *token = json_string_value(json_object_get(self->page, self->paging->token_member));
    return token && token[0] ? token : NULL;
}

static pennon_status turn_page(pager *self, pennon_error *error) {
    pn_text target = {0};
    pn_text_format(&target, "%s%s", self->call->target, strchr(self->call->target, '?') ? "" : "?");
    pn_url_parameter(&target, self->paging->size_parameter, PAGE_SIZE);
    pn_url_parameter(&target, self->paging->token_parameter, next_token(self));
    json_decref(self->page);
    pn_api_call call = *self->call;
    call.target = target.failed ? NULL : target.data;
    pennon_status status = pn_client_call(&call, &self->page, error);
    pn_text_release(&target);
    return status;
}

static pennon_status add_item(pager *self, const json_t *item, json_t **set, pennon_error *error) {
    const json_t *version = json_object_get(item, "version");
    if (json_is_array(item)) item = json_array_get(item, json_array_size(item) - 1);
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%lld", (long long)json_integer_value(version));
    const char *name =
        json_string_value(json_is_object(item) ? json_object_get(item, "name") : item);
    if (json_integer_value(version) > 0 && !name) name = digits;
    if (!name) return pn_bad_reply(error, "an entry of a listing has no name");
    if (!json_object_get(*set, name)) self->bytes += strlen(name) + 64;
    return pn_set_add(set, name, error);
}

static pennon_status read_pages(pager *self, const char *member, json_t **set,
                                pennon_error *error) {
    size_t barren = 0;
    for (size_t pages = 0; pages < MOST_PAGES && barren < MOST_BARREN_PAGES; pages++) {
        PN_TRY(turn_page(self, error));
        const json_t *items = pn_json_member(self->page, member);
        if (items && !json_is_array(items)) return pn_bad_reply(error, "'%s' is no array", member);
        size_t had = self->bytes;
        for (size_t i = 0; i < json_array_size(items); i++)
            PN_TRY(add_item(self, json_array_get(items, i), set, error));
        if (!next_token(self)) return PENNON_OK;
        if (self->bytes > MOST_LISTED_BYTES) break;
        barren = self->bytes == had ? barren + 1 : 0;
    }
    return pn_fail(error, PENNON_STORAGE, "the listing of %s by the catalog at %s does not end",
                   member, pennon_catalog_location(self->call->catalog));
}

pennon_status pn_client_list(const pn_api_call *call, const pn_paging *paging, const char *member,
                             json_t **set, pennon_error *error) {
    if (!call->target) return pn_out_of_memory(error);
    pager self = {.call = call, .paging = paging};
    pennon_status status = read_pages(&self, member, set, error);
    json_decref(self.page);
    return status;
}

pennon_status pn_reply_text(const json_t *object, const char *key, pn_arena *arena,
                            const char **out, pennon_error *error) {
    const char *text = json_string_value(json_object_get(object, key));
    if (!text || !text[0]) return pn_bad_reply(error, "it has no '%s'", key);
    *out = pn_arena_strdup(arena, text);
    return *out ? PENNON_OK : pn_out_of_memory(error);
}

pennon_status pn_reply_options(json_t *object, pn_arena *arena, pn_option_list *out,
                               pennon_error *error) {
    pennon_option *items = PN_NEW(arena, pennon_option, json_object_size(object));
    if (!items) return pn_out_of_memory(error);
    size_t count = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *value = json_string_value(json_object_iter_value(at));
        if (value) items[count++] = (pennon_option){json_object_iter_key(at), value};
    }
    return pn_options_copy(arena, (pn_option_list){items, count}, out, error);
}
