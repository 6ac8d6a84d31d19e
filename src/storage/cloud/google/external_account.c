/* Workload identity federation. The key's credential_source says where a subject token, which
 * another provider has issued, is found:
 *
 *   file, or url with headers    as text, or as a member of JSON, as `format` says
 *   executable                   a program prints it, or has left it in output_file
 *   environment_id "aws1"        it is a signed request that Google sends on to AWS's STS */
#include <stdlib.h>

#include "storage/cloud/aws/aws.h"
#include "storage/cloud/google/google.h"

#define STS_URL "https://sts.googleapis.com/v1/token"
#define ALLOWANCE "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES"

enum { PROGRAM_TIMEOUT_MS = 30000 };

typedef struct federation {
    pn_fetch *fetch;
    const json_t *key, *source;
    const char *audience, *token_type;
    const char *subject; /* in the fetch's arena */
} federation;

static pennon_status keep_subject(federation *self, const char *token) {
    if (!token || !token[0])
        return pn_fail(self->fetch->error, PENNON_STORAGE, "it gives no subject token");
    self->subject = pn_arena_strdup(&self->fetch->arena, token);
    return self->subject ? PENNON_OK : pn_out_of_memory(self->fetch->error);
}

static pennon_status read_subject(federation *self, const char *text) {
    const json_t *format = json_object_get(self->source, "format");
    const char *type = pn_text_member(format, "type");
    const char *field = pn_text_member(format, "subject_token_field_name");
    if (!type || strcmp(type, "json") != 0) return keep_subject(self, text);
    PN_TRY(pn_fetch_parse(self->fetch, text));
    return keep_subject(self, field ? pn_fetch_member(self->fetch, field) : NULL);
}

/* Plain HTTP is for the metadata services of other clouds. */
static pennon_status ask(pn_fetch *fetch, pn_http_request request) {
    return request.url && pn_without_prefix(request.url, "http://")
               ? pn_fetch_nearby(fetch, request, 0)
               : pn_fetch_send(fetch, request);
}

static pennon_status ask_url(federation *self, const char *url) {
    pn_http_request request = pn_fetch_request(self->fetch, NULL, url);
    json_t *headers = json_object_get(self->source, "headers");
    for (void *at = json_object_iter(headers); at; at = json_object_iter_next(headers, at))
        pn_headers_set_optional(&request.headers, json_object_iter_key(at),
                                json_string_value(json_object_iter_value(at)));
    PN_TRY(ask(self->fetch, request));
    return read_subject(self, pn_fetch_body(self->fetch));
}

/* Of a program's answer, which has been parsed. NULL unless it is a success that still holds. */
static const char *answered_token(const pn_fetch *fetch, bool needs_expiry) {
    int64_t expiry = pn_count_member(fetch->json, "expiration_time");
    if (!json_is_true(json_object_get(fetch->json, "success")) ||
        pn_count_member(fetch->json, "version") != 1 ||
        (expiry ? expiry <= pn_now_ms() / 1000 : needs_expiry))
        return NULL;
    const char *token = pn_fetch_member(fetch, "id_token");
    return token ? token : pn_fetch_member(fetch, "saml_response");
}

static pennon_status run_program(federation *self, const json_t *executable, const char *command) {
    pn_arena *arena = &self->fetch->arena;
    const char *url = pn_text_member(self->key, "service_account_impersonation_url");
    const char *account = url ? strrchr(url, '/') : NULL;
    const char *file = pn_text_member(executable, "output_file");
    const char *variables[6] = {
        "GOOGLE_EXTERNAL_ACCOUNT_INTERACTIVE=0",
        pn_arena_format(arena, "GOOGLE_EXTERNAL_ACCOUNT_AUDIENCE=%s", self->audience),
        pn_arena_format(arena, "GOOGLE_EXTERNAL_ACCOUNT_TOKEN_TYPE=%s", self->token_type)};
    size_t count = 3;
    if (account)
        variables[count++] =
            pn_arena_format(arena, "GOOGLE_EXTERNAL_ACCOUNT_IMPERSONATED_EMAIL=%.*s",
                            (int)strcspn(account + 1, ":"), account + 1);
    if (file)
        variables[count++] = pn_arena_format(arena, "GOOGLE_EXTERNAL_ACCOUNT_OUTPUT_FILE=%s", file);
    for (size_t i = 0; i < count; i++) {
        if (!variables[i]) return pn_out_of_memory(self->fetch->error);
    }
    int64_t timeout_ms = pn_count_member(executable, "timeout_millis");
    return pn_fetch_run(self->fetch, (pn_program){command, variables,
                                                  timeout_ms ? timeout_ms : PROGRAM_TIMEOUT_MS});
}

static pennon_status ask_program(federation *self, const json_t *executable) {
    pn_fetch *fetch = self->fetch;
    const char *allowance = getenv(ALLOWANCE), *command = pn_text_member(executable, "command");
    if (!allowance || strcmp(allowance, "1") != 0)
        return pn_invalid(fetch->error,
                          "it names a program, which is run only with " ALLOWANCE "=1");
    if (!command) return pn_invalid(fetch->error, "its executable has no command");
    const char *file = pn_text_member(executable, "output_file");
    char *left = NULL;
    pennon_status status = file ? pn_fetch_file(fetch, file, &left) : PENNON_NOT_FOUND;
    if (status == PENNON_OK) status = pn_fetch_parse(fetch, left);
    if (status == PENNON_OUT_OF_MEMORY) return status;
    if (status == PENNON_OK && answered_token(fetch, true))
        return keep_subject(self, answered_token(fetch, true));
    PN_TRY(run_program(self, executable, command));
    return keep_subject(self, answered_token(fetch, false));
}

typedef struct aws_instance {
    federation *of;
    const char *session; /* of IMDSv2 */
} aws_instance;

/* *out is the first line of the answer. */
static pennon_status ask_aws_for(aws_instance *self, const char *method, const char *member,
                                 const char *name, char **out) {
    pn_fetch *fetch = self->of->fetch;
    const char *start = pn_text_member(self->of->source, member);
    if (!start) return pn_invalid(fetch->error, "it has no %s", member);
    pn_text url = {0};
    pn_text_format(&url, "%s%s", start, name[0] ? "/" : "");
    pn_url_encode(&url, name, "+=,@");
    pn_http_request request = pn_fetch_request_to(fetch, method, &url);
    if (method) pn_headers_set(&request.headers, "x-aws-ec2-metadata-token-ttl-seconds", "300");
    pn_headers_set_optional(&request.headers, "x-aws-ec2-metadata-token", self->session);
    PN_TRY(ask(fetch, request));
    *out =
        pn_arena_copy(&fetch->arena, pn_fetch_body(fetch), strcspn(pn_fetch_body(fetch), "\r\n"));
    return *out ? PENNON_OK : pn_out_of_memory(fetch->error);
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

/* Puts the key in the fetch's result, for the time being. */
static pennon_status find_aws_key(federation *of, const char **region) {
    aws_instance self = {.of = of};
    char *answer = NULL;
    bool has_key = variable("AWS_ACCESS_KEY_ID") && variable("AWS_SECRET_ACCESS_KEY");
    *region = variable("AWS_REGION") ? variable("AWS_REGION") : variable("AWS_DEFAULT_REGION");
    if ((!has_key || !*region) && pn_text_member(of->source, "imdsv2_session_token_url")) {
        PN_TRY(ask_aws_for(&self, "PUT", "imdsv2_session_token_url", "", &answer));
        self.session = answer;
    }
    if (!*region) {
        PN_TRY(ask_aws_for(&self, NULL, "region_url", "", &answer));
        if (answer[0]) answer[strlen(answer) - 1] = '\0'; /* a zone is a region and a letter */
        *region = answer;
    }
    if (!pn_is_aws_region(*region)) return pn_invalid(of->fetch->error, "AWS names no region");
    if (has_key) return pn_aws_keep_environments_key(of->fetch);
    PN_TRY(ask_aws_for(&self, NULL, "url", "", &answer));
    PN_TRY(ask_aws_for(&self, NULL, "url", answer, &answer));
    return pn_aws_keep_json_key(of->fetch);
}

static pennon_status encode_request(federation *self, const pn_http_request *request) {
    json_t *headers = json_array();
    for (size_t i = 0; i < request->headers.count; i++) {
        pennon_option header = request->headers.items[i];
        const char *name = strcmp(header.key, "authorization") == 0 ? "Authorization" : header.key;
        headers = pn_json_add(headers, json_pack("{ss ss}", "key", name, "value", header.value));
    }
    json_t *json = json_pack("{ss ss}", "url", request->url, "method", request->method);
    char *text;
    PN_TRY(pn_json_finish(pn_json_put(json, "headers", headers), &text, self->fetch->error));
    pn_text encoded = {0};
    pn_url_encode(&encoded, text, "");
    pn_free(text);
    return pn_text_store(&encoded, &self->fetch->arena, &self->subject, self->fetch->error);
}

static pennon_status ask_aws(federation *self) {
    pn_fetch *fetch = self->fetch;
    const char *pattern = pn_text_member(self->source, "regional_cred_verification_url");
    if (!pattern) return pn_invalid(fetch->error, "it has no regional_cred_verification_url");
    pn_aws_signer signer = {.key = fetch->out, .service = "sts"};
    PN_TRY(find_aws_key(self, &signer.region));
    const char *gap = strstr(pattern, "{region}");
    const char *url = gap ? pn_arena_format(&fetch->arena, "%.*s%s%s", (int)(gap - pattern),
                                            pattern, signer.region, gap + strlen("{region}"))
                          : pattern;
    pn_http_request request = pn_fetch_request(fetch, "POST", url);
    pn_headers_set(&request.headers, "x-goog-cloud-target-resource", self->audience);
    PN_TRY(pn_aws_sign(&signer, &request, fetch->error));
    return encode_request(self, &request);
}

static pennon_status find_subject(federation *self) {
    const char *environment = pn_text_member(self->source, "environment_id");
    const char *file = pn_text_member(self->source, "file"),
               *url = pn_text_member(self->source, "url");
    const json_t *executable = pn_json_member(self->source, "executable");
    if (environment && strcmp(environment, "aws1") == 0) return ask_aws(self);
    if (environment || (!file && !url && !executable))
        return pn_unsupported(self->fetch->error, PENNON_REASON_OPTION,
                              "it is none of file, url, executable and aws1");
    if (!file) return url ? ask_url(self, url) : ask_program(self, executable);
    char *text = NULL;
    PN_TRY(pn_fetch_file(self->fetch, file, &text));
    return read_subject(self, text);
}

static pennon_status exchange(const federation *self) {
    const char *url = pn_text_member(self->key, "token_url");
    const char *project = pn_text_member(self->key, "workforce_pool_user_project");
    pn_http_request request = pn_fetch_request(self->fetch, "POST", url ? url : STS_URL);
    pn_google_add_client(&request, self->key);
    pn_text form = {0};
    pn_url_parameter(&form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    pn_url_parameter(&form, "requested_token_type",
                     "urn:ietf:params:oauth:token-type:access_token");
    pn_url_parameter(&form, "audience", self->audience);
    pn_url_parameter(&form, "scope", PN_GOOGLE_SCOPE);
    pn_url_parameter(&form, "subject_token_type", self->token_type);
    pn_url_parameter(&form, "subject_token", self->subject);
    if (project && !request.headers.count) {
        char *options = NULL;
        form.failed |=
            pn_json_finish(json_pack("{ss}", "userProject", project), &options, NULL) != PENNON_OK;
        pn_url_parameter(&form, "options", options);
        pn_free(options);
    }
    pn_request_set_form(&request, &form);
    PN_TRY(pn_fetch_json(self->fetch, request));
    return pn_fetch_keep_token(self->fetch, "access_token");
}

/* Whatever its source, the subject token is this machine's. */
pennon_status pn_google_use_external_account(pn_fetch *fetch, const json_t *key) {
    PN_TRY(pn_fetch_may_use_ambient(fetch));
    federation self = {.fetch = fetch,
                       .key = key,
                       .source = json_object_get(key, "credential_source"),
                       .audience = pn_text_member(key, "audience"),
                       .token_type = pn_text_member(key, "subject_token_type")};
    if (!self.audience || !self.token_type)
        return pn_invalid(fetch->error,
                          "the external account lacks audience or subject_token_type");
    pennon_status status = find_subject(&self);
    PN_TRY(pn_error_add_context(fetch->error, status, "the external account's credential_source"));
    return exchange(&self);
}
