/* Single sign-on. `aws sso login` leaves a token in ~/.aws/sso/cache, in a file named by the SHA-1
 * of the session's name, or of the start URL. The token buys a role's key. */
#include "storage/cloud/aws/profile.h"
#include "storage/cloud/crypto.h"
#include "storage/location.h"

enum { REFRESH_MARGIN_MS = 5 * 60 * 1000 };

typedef struct sign_on {
    pn_fetch *fetch;
    const char *region, *path;
    json_t *cached;
} sign_on;

static void add_host(const sign_on *self, pn_setting setting, const char *start, pn_text *url) {
    const char *endpoint = self->fetch->settings->values[setting];
    if (endpoint) {
        pn_add_endpoint(url, endpoint, "https");
    } else {
        pn_add_aws_host(url, start, self->region);
    }
}

static int64_t ms_left(const sign_on *self) {
    int64_t expires_ms = 0;
    return pn_date_parse(pn_text_member(self->cached, "expiresAt"), &expires_ms)
               ? expires_ms - pn_now_ms()
               : 0;
}

/* A refresh may retire the old refresh token, so the other tools are given the new one. */
static pennon_status save_token(sign_on *self) {
    pn_fetch *fetch = self->fetch;
    const char *token = pn_fetch_member(fetch, "accessToken");
    const char *refresh = pn_fetch_member(fetch, "refreshToken");
    if (!token) return pn_fail(fetch->error, PENNON_STORAGE, "the reply has no accessToken");
    int64_t expires_ms = pn_now_ms() + 1000 * pn_count_member(fetch->json, "expiresIn");
    self->cached = pn_json_put(self->cached, "accessToken", json_string(token));
    self->cached = pn_json_put(self->cached, "expiresAt",
                               json_string(pn_date_print(expires_ms, "%Y-%m-%dT%H:%M:%SZ").text));
    if (refresh) self->cached = pn_json_put(self->cached, "refreshToken", json_string(refresh));
    char *text;
    PN_TRY(pn_json_finish(json_incref(self->cached), &text, fetch->error));
    pn_private_file_replace(self->path, text);
    pn_free(text);
    return PENNON_OK;
}

static pennon_status refresh_token(sign_on *self) {
    static const char *const fields[] = {"clientId", "clientSecret", "refreshToken"};
    json_t *body = pn_json_put(json_object(), "grantType", json_string("refresh_token"));
    for (size_t i = 0; i < PN_COUNT(fields); i++)
        body = pn_json_put(body, fields[i], pn_json_text(pn_text_member(self->cached, fields[i])));
    pn_text url = {0};
    add_host(self, PN_SET_OIDC_ENDPOINT, "https://oidc", &url);
    pn_text_add(&url, "/token");
    pn_http_request request = pn_fetch_request_to(self->fetch, "POST", &url);
    pn_request_set_json(&request, body);
    PN_TRY(pn_fetch_json(self->fetch, request));
    return save_token(self);
}

static pennon_status load_token(sign_on *self, const char *name) {
    pn_fetch *fetch = self->fetch;
    pn_digest digest;
    PN_TRY(pn_digest_of(PN_SHA1, pn_bytes_of(name), &digest, fetch->error));
    const char *path =
        pn_arena_format(&fetch->arena, "~/.aws/sso/cache/%s.json", pn_digest_hex(&digest).text);
    char *text = NULL;
    PN_TRY(pn_fetch_file(fetch, path, &text));
    PN_TRY(pn_location_absolute(&fetch->arena, path, &self->path, fetch->error));
    PN_TRY(pn_fetch_parse(fetch, text));
    self->cached = json_incref(fetch->json);
    if (ms_left(self) < REFRESH_MARGIN_MS && pn_text_member(self->cached, "refreshToken")) {
        pennon_status status = refresh_token(self);
        if (status != PENNON_OK && (status != PENNON_STORAGE || ms_left(self) <= 0)) return status;
    }
    if (ms_left(self) > 0 && pn_text_member(self->cached, "accessToken")) return PENNON_OK;
    return pn_fail(fetch->error, PENNON_STORAGE, "the session has ended");
}

static pennon_status ask_portal(sign_on *self, const char *account, const char *role) {
    pn_fetch *fetch = self->fetch;
    pn_text url = {0};
    add_host(self, PN_SET_SSO_ENDPOINT, "https://portal.sso", &url);
    pn_text_add(&url, "/federation/credentials?");
    pn_url_parameter(&url, "account_id", account);
    pn_url_parameter(&url, "role_name", role);
    pn_http_request request = pn_fetch_request_to(fetch, NULL, &url);
    pn_headers_set(&request.headers, "x-amz-sso_bearer_token",
                   pn_text_member(self->cached, "accessToken"));
    PN_TRY(pn_fetch_json(fetch, request));
    const json_t *key = json_object_get(fetch->json, "roleCredentials");
    PN_TRY(pn_aws_keep_key(fetch, pn_text_member(key, "accessKeyId"),
                           pn_text_member(key, "secretAccessKey"),
                           pn_text_member(key, "sessionToken"), NULL));
    pn_fetch_expires(fetch, pn_count_member(key, "expiration"));
    return PENNON_OK;
}

pennon_status pn_profile_sign_on(pn_fetch *fetch, pn_section profile) {
    const char *session = pn_section_get(profile, "sso_session");
    pn_section place = session ? pn_section_beside(profile, "sso-session", session) : profile;
    const char *start_url = pn_section_get(place, "sso_start_url");
    const char *account = pn_section_get(profile, "sso_account_id");
    const char *role = pn_section_get(profile, "sso_role_name");
    sign_on self = {.fetch = fetch, .region = pn_section_get(place, "sso_region")};
    if (!start_url || !account || !role || !pn_is_aws_region(self.region))
        return pn_invalid(fetch->error, "single sign-on needs sso_start_url, sso_region, "
                                        "sso_account_id and sso_role_name");
    pennon_status status = load_token(&self, session ? session : start_url);
    if (status == PENNON_OK) status = ask_portal(&self, account, role);
    json_decref(self.cached);
    return pn_error_add_context(fetch->error, status, "single sign-on (see `aws sso login`)");
}
