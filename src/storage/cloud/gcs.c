/* Google Cloud Storage, through its XML API, with bearer tokens. */
#include <stdlib.h>

#include "base/wire/base64.h"
#include "storage/cloud/credentials.h"
#include "storage/cloud/crypto.h"

#define STORAGE_HOST "https://storage.googleapis.com"
#define TOKEN_URL "https://oauth2.googleapis.com/token"
#define METADATA_HOST "metadata.google.internal"
#define SCOPE "https://www.googleapis.com/auth/cloud-platform"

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
static pennon_status sign_token(pn_fetch *fetch) {
    const char *email = pn_fetch_member(fetch, "client_email");
    const char *key = pn_fetch_member(fetch, "private_key");
    if (!email || !key)
        return pn_invalid(fetch->error, "the service account lacks client_email or private_key");
    json_int_t now = pn_now_ms() / 1000, end = now + TOKEN_LIFE_SECONDS;
    const char *header =
        token_part(fetch, json_pack("{ss ss ss*}", "alg", "RS256", "typ", "JWT", "kid",
                                    pn_fetch_member(fetch, "private_key_id")));
    const char *claims = token_part(fetch, json_pack("{ss ss ss sI sI}", "iss", email, "sub", email,
                                                     "scope", SCOPE, "iat", now, "exp", end));
    const char *body =
        header && claims ? pn_arena_format(&fetch->arena, "%s.%s", header, claims) : NULL;
    if (!body) return pn_out_of_memory(fetch->error);
    pn_bytes signature;
    PN_TRY(pn_rsa_sign(key, body, &fetch->arena, &signature, fetch->error));
    const char *tail = pn_base64_encode(&fetch->arena, signature, true);
    const char *token = tail ? pn_arena_format(&fetch->arena, "%s.%s", body, tail) : NULL;
    pn_fetch_expires(fetch, end * 1000);
    return token ? pn_fetch_keep(fetch, PN_SET_TOKEN, token) : pn_out_of_memory(fetch->error);
}

static pennon_status refresh_user(pn_fetch *fetch) {
    static const char *const fields[] = {"client_id", "client_secret", "refresh_token"};
    const char *endpoint = pn_fetch_member(fetch, "token_uri");
    pn_text url = {0}, form = {0};
    pn_text_add(&url, endpoint ? endpoint : TOKEN_URL);
    pn_text_add(&form, "grant_type=refresh_token");
    for (size_t i = 0; i < PN_COUNT(fields); i++)
        pn_url_parameter(&form, fields[i], pn_fetch_member(fetch, fields[i]));
    PN_TRY(pn_fetch_post(fetch, &url, &form));
    return pn_fetch_keep_token(fetch);
}

/* gcs_base_url and disable_oauth are how Lance is pointed at an emulator. */
static pennon_status use_key(pn_fetch *fetch, const char *text) {
    PN_TRY(pn_fetch_parse(fetch, text));
    PN_TRY(pn_fetch_keep(fetch, PN_SET_ENDPOINT, pn_fetch_member(fetch, "gcs_base_url")));
    if (json_is_true(json_object_get(fetch->json, "disable_oauth"))) return PENNON_OK;
    const char *type = pn_fetch_member(fetch, "type");
    if (!type || strcmp(type, "service_account") == 0) return sign_token(fetch);
    if (strcmp(type, "authorized_user") == 0) return refresh_user(fetch);
    return pn_unsupported(fetch->error, PENNON_REASON_OPTION,
                          "only those of type service_account and authorized_user are supported; "
                          "for others, give google_storage_token");
}

static pennon_status ask_instance(pn_fetch *fetch) {
    const char *endpoint = fetch->settings->values[PN_SET_METADATA_ENDPOINT];
    pn_text url = {0};
    pn_add_endpoint(&url, endpoint ? endpoint : METADATA_HOST, "http");
    pn_text_add(&url, "/computeMetadata/v1/instance/service-accounts/default/token");
    pennon_status status =
        pn_fetch_nearby(fetch, "GET", &url, (pennon_option){"metadata-flavor", "Google"});
    PN_TRY(pn_error_add_context(fetch->error, status,
                                "there are none in the options, the environment or gcloud's files "
                                "(a public bucket needs skip_signature); the metadata service"));
    return pn_fetch_keep_token(fetch);
}

static pennon_status find_credentials(pn_fetch *fetch) {
    const char *const *values = fetch->settings->values;
    if (values[PN_SET_KEY]) return use_key(fetch, values[PN_SET_KEY]);
    const char *named = values[values[PN_SET_KEY_FILE] ? PN_SET_KEY_FILE : PN_SET_DEFAULT_KEY_FILE];
    const char *folder = getenv("CLOUDSDK_CONFIG");
    const char *usual = pn_arena_format(&fetch->arena, "%s/application_default_credentials.json",
                                        folder && folder[0] ? folder : "~/.config/gcloud");
    if (!usual) return pn_out_of_memory(fetch->error);
    char *text = NULL;
    pennon_status status = pn_fetch_file(fetch, named ? named : usual, &text);
    if (status == PENNON_NOT_FOUND && !named) return ask_instance(fetch);
    PN_TRY(status);
    return use_key(fetch, text);
}

static pennon_status prepare(pn_storage_call *call, pennon_error *error) {
    if (!pn_is_plain_name(call->authority, "-._"))
        return pn_invalid(error, "a bucket's name holds only letters, digits, '-', '.' and '_'");
    const char *endpoint = call->settings->values[PN_SET_ENDPOINT];
    const char *token = call->settings->values[PN_SET_TOKEN];
    if (pn_settings_flag(call->settings, PN_SET_ANONYMOUS)) {
        token = NULL;
    } else if (!token) {
        PN_TRY(pn_call_fetch(call, find_credentials, error));
        token = call->fetched->values[PN_SET_TOKEN];
        if (!endpoint) endpoint = call->fetched->values[PN_SET_ENDPOINT];
    }
    pn_text url = {0};
    pn_add_endpoint(&url, endpoint ? endpoint : STORAGE_HOST, "https");
    pn_text_format(&url, "/%s", call->authority);
    pn_s3_add_target(&url, call);
    call->request.url = pn_text_keep(&url, &call->arena);
    if (!call->request.url) return pn_out_of_memory(error);
    return token ? pn_call_bearer(call, token, error) : PENNON_OK;
}

const pn_service pn_gcs_service = {PN_GCS, prepare, NULL, pn_s3_read_page};
