#include "catalog/oauth.h"

#include <stdlib.h>

#include "base/wire/json.h"
#include "storage/http/url.h"

enum { RENEWAL_MARGIN_MS = 60000, LONGEST_LIFE_S = 366 * 24 * 3600, LONGEST_REPLY = 1 << 20 };

typedef struct grant {
    const pennon_catalog *catalog;
    pn_option_list headers;
    pn_arena arena;
    pn_http_reply reply;
    json_t *json;
} grant;

static pennon_status send_request(grant *self, pennon_error *error) {
    const pennon_catalog *catalog = self->catalog;
    const char *const *properties = catalog->properties;
    const char *url = properties[PN_CATALOG_TOKEN_URI], *scope = properties[PN_CATALOG_SCOPE];
    if (!url)
        url = pn_arena_format(&self->arena, "%s%s", properties[PN_CATALOG_URI],
                              catalog->kind->token_path);
    pn_text form = {0};
    pn_url_parameter(&form, "grant_type", "client_credentials");
    pn_url_parameter(&form, "scope", scope ? scope : catalog->kind->scope);
    const char *body = pn_text_keep(&form, &self->arena);
    if (!url || !body) return pn_out_of_memory(error);
    pn_http_request request = {.policy = &catalog->connection->policy,
                               .method = "POST",
                               .url = url,
                               .headers.arena = &self->arena,
                               .body = pn_bytes_of(body),
                               .reply_limit = LONGEST_REPLY};
    size_t count = pn_url_same_origin(url, properties[PN_CATALOG_URI]) ? self->headers.count : 0;
    for (size_t i = 0; i < count; i++)
        pn_headers_set(&request.headers, self->headers.items[i].key, self->headers.items[i].value);
    pn_headers_set_basic(&request.headers, properties[PN_CATALOG_CREDENTIAL]);
    pn_headers_set(&request.headers, "Content-Type", "application/x-www-form-urlencoded");
    return pn_http_send(&request, &self->reply, error);
}

/* Only the standard's own words are repeated, since others may quote the credential. */
static pennon_status report_refusal(const grant *self, pennon_error *error) {
    static const char *const CODES[] = {"invalid_request",        "invalid_client",
                                        "invalid_grant",          "unauthorized_client",
                                        "unsupported_grant_type", "invalid_scope"};
    const char *code = json_string_value(json_object_get(self->json, "error")), *known = "";
    for (size_t i = 0; code && i < PN_COUNT(CODES); i++) {
        if (strcmp(code, CODES[i]) == 0) known = CODES[i];
    }
    return pn_fail(error, PENNON_STORAGE,
                   "the server answered with HTTP %d%s%s and no token; check the catalog options "
                   "credential, scope and oauth2_server_uri",
                   self->reply.status, known[0] ? " " : "", known);
}

static pennon_status read_token(grant *self, pn_settings **out, pennon_error *error) {
    PN_TRY(pn_json_try(pn_buffer_bytes(&self->reply.body), &self->json, error));
    const char *token = json_string_value(json_object_get(self->json, "access_token"));
    if (!pn_http_succeeded(&self->reply) || !token || !token[0]) return report_refusal(self, error);

    pn_settings *settings = pn_settings_create();
    if (settings) settings->values[PN_SET_TOKEN] = pn_arena_strdup(&settings->arena, token);
    if (!settings || !settings->values[PN_SET_TOKEN]) {
        pn_settings_release(settings);
        return pn_out_of_memory(error);
    }
    const json_t *life = json_object_get(self->json, "expires_in");
    double seconds = json_is_string(life) ? (double)strtoll(json_string_value(life), NULL, 10)
                                          : json_number_value(life);
    if (seconds > 0 && seconds < LONGEST_LIFE_S)
        pn_settings_expire(settings, pn_now_ms() + (int64_t)(seconds * 1000), RENEWAL_MARGIN_MS);
    *out = settings;
    return PENNON_OK;
}

static pennon_status renew(void *user, pn_settings **out, pennon_error *error) {
    grant *self = user;
    pennon_status status = send_request(self, error);
    if (status == PENNON_OK) status = read_token(self, out, error);
    json_decref(self->json);
    pn_http_reply_release(&self->reply);
    pn_arena_release(&self->arena);
    return pn_error_add_context(error, status, "signing in to the catalog");
}

pennon_status pn_oauth_token(pennon_catalog *catalog, pn_option_list headers, pn_settings **out,
                             pennon_error *error) {
    return pn_lease_get(&catalog->token, renew, &(grant){.catalog = catalog, .headers = headers},
                        out, error);
}
