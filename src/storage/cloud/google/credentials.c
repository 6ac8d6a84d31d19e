/* Where Google's tokens come from: a key, in the options or in a file, or else the instance's
 * service account. */
#include <stdlib.h>

#include "base/wire/base64.h"
#include "storage/cloud/crypto.h"
#include "storage/cloud/google/google.h"
#include "storage/small_file.h"

#define TOKEN_URL "https://oauth2.googleapis.com/token"
#define METADATA_HOST "metadata.google.internal"

enum { TOKEN_LIFE_SECONDS = 3600 };

/* Takes `json`. NULL if memory ran out. */
static const char *token_part(pn_fetch *fetch, json_t *json) {
    char *text = NULL;
    if (pn_json_finish(json, &text, NULL) != PENNON_OK) return NULL;
    const char *part = pn_base64_encode(&fetch->arena, pn_bytes_of(text), true);
    pn_free(text);
    return part;
}

/* Google accepts a token that a service account has signed itself, which saves a request. */
static pennon_status sign_token(pn_fetch *fetch, const json_t *key) {
    const char *email = pn_text_member(key, "client_email");
    const char *private_key = pn_text_member(key, "private_key");
    if (!email || !private_key)
        return pn_invalid(fetch->error, "the service account lacks client_email or private_key");
    json_int_t now = pn_now_ms() / 1000, end = now + TOKEN_LIFE_SECONDS;
    const char *header = token_part(fetch, json_pack("{ss ss ss*}", "alg", "RS256", "typ", "JWT",
                                                     "kid", pn_text_member(key, "private_key_id")));
    const char *claims =
        token_part(fetch, json_pack("{ss ss ss sI sI}", "iss", email, "sub", email, "scope",
                                    PN_GOOGLE_SCOPE, "iat", now, "exp", end));
    const char *body =
        header && claims ? pn_arena_format(&fetch->arena, "%s.%s", header, claims) : NULL;
    if (!body) return pn_out_of_memory(fetch->error);
    pn_bytes signature;
    PN_TRY(pn_rsa_sign(private_key, body, &fetch->arena, &signature, fetch->error));
    const char *tail = pn_base64_encode(&fetch->arena, signature, true);
    const char *token = tail ? pn_arena_format(&fetch->arena, "%s.%s", body, tail) : NULL;
    pn_fetch_expires(fetch, end * 1000);
    return token ? pn_fetch_keep(fetch, PN_SET_TOKEN, token) : pn_out_of_memory(fetch->error);
}

void pn_google_add_client(pn_http_request *request, const json_t *key) {
    const char *id = pn_text_member(key, "client_id"),
               *secret = pn_text_member(key, "client_secret");
    if (id && secret)
        pn_headers_set_basic(&request->headers,
                             pn_arena_format(request->headers.arena, "%s:%s", id, secret));
}

/* A workforce's user is known to another service, which takes the client in a header. */
static pennon_status refresh_user(pn_fetch *fetch, const json_t *key, bool is_external) {
    const char *url = pn_text_member(key, is_external ? "token_url" : "token_uri");
    pn_http_request request = pn_fetch_request(fetch, "POST", url ? url : TOKEN_URL);
    pn_text form = {0};
    pn_url_parameter(&form, "grant_type", "refresh_token");
    pn_url_parameter(&form, "refresh_token", pn_text_member(key, "refresh_token"));
    if (is_external) {
        pn_google_add_client(&request, key);
    } else {
        pn_url_parameter(&form, "client_id", pn_text_member(key, "client_id"));
        pn_url_parameter(&form, "client_secret", pn_text_member(key, "client_secret"));
    }
    pn_request_set_form(&request, &form);
    PN_TRY(pn_fetch_json(fetch, request));
    return pn_fetch_keep_token(fetch, "access_token");
}

/* Trades the token that has been found for a service account's, if the key names one. */
static pennon_status impersonate(pn_fetch *fetch, const json_t *key) {
    const char *url = pn_text_member(key, "service_account_impersonation_url");
    if (!url) return PENNON_OK;
    int64_t seconds = pn_count_member(json_object_get(key, "service_account_impersonation"),
                                      "token_lifetime_seconds");
    const char *life = pn_arena_format(&fetch->arena, "%" PRId64 "s",
                                       seconds ? seconds : (int64_t)TOKEN_LIFE_SECONDS);
    pn_http_request request = pn_fetch_request(fetch, "POST", url);
    pn_headers_set_bearer(&request.headers, fetch->out->values[PN_SET_TOKEN]);
    pn_request_set_json(&request, json_pack("{s[s] ss sO*}", "scope", PN_GOOGLE_SCOPE, "lifetime",
                                            life, "delegates", json_object_get(key, "delegates")));
    PN_TRY(pn_fetch_json(fetch, request));
    PN_TRY(pn_fetch_keep_token(fetch, "accessToken"));
    const char *expiry = pn_fetch_member(fetch, "expireTime");
    return expiry ? pn_fetch_expires_at(fetch, expiry) : PENNON_OK;
}

static pennon_status use_own_key(pn_fetch *fetch, const json_t *key) {
    const char *type = pn_text_member(key, "type");
    if (!type || strcmp(type, "service_account") == 0) return sign_token(fetch, key);
    if (strcmp(type, "authorized_user") == 0) return refresh_user(fetch, key, false);
    if (strcmp(type, "external_account_authorized_user") == 0)
        return refresh_user(fetch, key, true);
    if (strcmp(type, "external_account") == 0) return pn_google_use_external_account(fetch, key);
    return pn_unsupported(fetch->error, PENNON_REASON_OPTION,
                          "a key of the type '%s' is not supported; give google_storage_token",
                          pn_is_error_code(type) ? type : "?");
}

/* disable_oauth is how Lance is pointed at an emulator. */
static pennon_status use_key(pn_fetch *fetch, const char *text) {
    PN_TRY(pn_fetch_parse(fetch, text));
    if (json_is_true(json_object_get(fetch->json, "disable_oauth"))) return PENNON_OK;
    json_t *key = json_incref(fetch->json);
    const json_t *source = json_object_get(key, "source_credentials");
    pennon_status status = use_own_key(fetch, source ? source : key);
    if (status == PENNON_OK) status = impersonate(fetch, key);
    json_decref(key);
    return status;
}

static pennon_status ask_instance(pn_fetch *fetch) {
    const char *endpoint = fetch->settings->values[PN_SET_METADATA_ENDPOINT];
    pn_text url = {0};
    pn_add_endpoint(&url, endpoint ? endpoint : METADATA_HOST, "http");
    pn_text_add(&url, "/computeMetadata/v1/instance/service-accounts/default/token");
    pn_http_request request = pn_fetch_request_to(fetch, NULL, &url);
    pn_headers_set(&request.headers, "metadata-flavor", "Google");
    pennon_status status = pn_fetch_nearby(fetch, request, 0);
    PN_TRY(pn_error_add_context(fetch->error, status,
                                "there are none in the options, the environment or gcloud's files "
                                "(a public bucket needs skip_signature); the metadata service"));
    PN_TRY(pn_fetch_parse(fetch, pn_fetch_body(fetch)));
    return pn_fetch_keep_token(fetch, "access_token");
}

static const char *named_file(const pn_settings *settings) {
    const char *const *values = settings->values;
    return values[values[PN_SET_KEY_FILE] ? PN_SET_KEY_FILE : PN_SET_DEFAULT_KEY_FILE];
}

/* NULL if memory ran out. */
static const char *key_file(const pn_settings *settings, pn_arena *arena) {
    if (named_file(settings)) return named_file(settings);
    const char *folder = getenv("CLOUDSDK_CONFIG");
    return pn_arena_format(arena, "%s/application_default_credentials.json",
                           folder && folder[0] ? folder : "~/.config/gcloud");
}

pennon_status pn_find_google_credentials(pn_fetch *fetch) {
    const pn_settings *settings = fetch->settings;
    if (settings->values[PN_SET_KEY]) return use_key(fetch, settings->values[PN_SET_KEY]);
    char *text = NULL;
    pennon_status status = pn_fetch_file(fetch, key_file(settings, &fetch->arena), &text);
    if (status == PENNON_NOT_FOUND && !named_file(settings)) return ask_instance(fetch);
    PN_TRY(status);
    return use_key(fetch, text);
}

/* A key that cannot be read is reported when its token is wanted. */
static pennon_status take_endpoint(pn_settings *settings, const char *file, pennon_error *error) {
    char *in_file = NULL;
    const char *text = settings->values[PN_SET_KEY];
    if (!text && settings->may_use_ambient && named_file(settings) &&
        pn_small_file_read(&settings->arena, file, &in_file) == PENNON_OUT_OF_MEMORY)
        return pn_out_of_memory(error);
    if (!text && !in_file) return PENNON_OK;
    json_t *key = NULL;
    PN_TRY(pn_json_try(pn_bytes_of(text ? text : in_file), &key, error));
    pennon_status status =
        pn_settings_keep(settings, PN_SET_ENDPOINT, pn_text_member(key, "gcs_base_url"), error);
    json_decref(key);
    return status;
}

pennon_status pn_google_complete(pn_settings *settings, pennon_error *error) {
    const char *file = key_file(settings, &settings->arena);
    if (!file) return pn_out_of_memory(error);
    if (!settings->values[PN_SET_ENDPOINT] && !settings->values[PN_SET_TOKEN])
        PN_TRY(take_endpoint(settings, file, error));
    return pn_settings_identify(settings, PN_GCS, &file, 1, error);
}
