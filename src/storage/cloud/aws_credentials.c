/* Where AWS credentials come from when no key is given, in this order: a web identity, the shared
 * profile files, a container's role, an instance's role. */
#include <stdlib.h>
#include <time.h>

#include "storage/cloud/credentials.h"

#define CONTAINER_HOST "http://169.254.170.2"
#define INSTANCE_HOST "http://169.254.169.254"

enum { KEY_ID, KEY, TOKEN, REGION, ROLE, IDENTITY_FILE, PROCESS, SSO, OLD_SSO, ENTRY_COUNT };

static const char *const entry_names[ENTRY_COUNT] = {
    "aws_access_key_id", "aws_secret_access_key",   "aws_session_token",  "region",
    "role_arn",          "web_identity_token_file", "credential_process", "sso_session",
    "sso_start_url"};

typedef struct profile {
    const char *name;
    bool exists;
    const char *entries[ENTRY_COUNT];
} profile;

static char *trim(char *text) {
    text += strspn(text, " \t");
    for (size_t size = strlen(text); size && strchr(" \t\r", text[size - 1]);) text[--size] = '\0';
    return text;
}

static bool opens_profile(char *line, const char *name) {
    line[strcspn(line, "]")] = '\0';
    line = trim(line + 1);
    return strcmp(strncmp(line, "profile ", 8) == 0 ? trim(line + 8) : line, name) == 0;
}

static void read_entries(char *text, profile *out) {
    bool is_inside = false;
    for (char *line; (line = strsep(&text, "\n"));) {
        char *key = trim(line), *equals = strchr(key, '=');
        if (key[0] == '[') {
            is_inside = opens_profile(key, out->name);
            out->exists |= is_inside;
        } else if (is_inside && equals) {
            *equals = '\0';
            key = trim(key);
            for (int i = 0; i < ENTRY_COUNT; i++) {
                if (strcmp(key, entry_names[i]) == 0) out->entries[i] = trim(equals + 1);
            }
        }
    }
}

static pennon_status read_profile_file(pn_fetch *fetch, const char *variable, const char *usual,
                                       profile *out) {
    const char *path = getenv(variable);
    char *text = NULL;
    pennon_status status = pn_fetch_file(fetch, path && path[0] ? path : usual, &text);
    if (status == PENNON_OK) read_entries(text, out);
    return status == PENNON_NOT_FOUND ? PENNON_OK : status;
}

static pennon_status keep_key(pn_fetch *fetch, const char *id, const char *key, const char *token,
                              const char *expiry) {
    if (!id || !id[0] || !key || !key[0])
        return pn_fail(fetch->error, PENNON_STORAGE, "the access key or its id is missing");
    struct tm parts = {0};
    if (expiry && !strptime(expiry, "%Y-%m-%dT%H:%M:%S", &parts))
        return pn_fail(fetch->error, PENNON_STORAGE, "their expiry is not a time");
    if (expiry) pn_fetch_expires(fetch, (int64_t)timegm(&parts) * 1000);
    PN_TRY(pn_fetch_keep(fetch, PN_SET_KEY_ID, id));
    PN_TRY(pn_fetch_keep(fetch, PN_SET_KEY, key));
    return pn_fetch_keep(fetch, PN_SET_TOKEN, token);
}

static pennon_status keep_json_key(pn_fetch *fetch) {
    PN_TRY(pn_fetch_parse(fetch, pn_fetch_body(fetch)));
    return keep_key(fetch, pn_fetch_member(fetch, "AccessKeyId"),
                    pn_fetch_member(fetch, "SecretAccessKey"), pn_fetch_member(fetch, "Token"),
                    pn_fetch_member(fetch, "Expiration"));
}

static pennon_status assume_role(pn_fetch *fetch, const char *role, const char *identity_file) {
    const char *const *values = fetch->settings->values;
    if (!role) return pn_invalid(fetch->error, "a web identity needs aws_role_arn");
    char *identity = NULL;
    PN_TRY(pn_fetch_file(fetch, identity_file, &identity));
    pn_text url = {0}, form = {0};
    if (values[PN_SET_TOKEN_ENDPOINT]) {
        pn_add_endpoint(&url, values[PN_SET_TOKEN_ENDPOINT], "https");
    } else {
        pn_add_aws_host(&url, "https://sts",
                        values[PN_SET_REGION] ? values[PN_SET_REGION] : "us-east-1");
    }
    pn_text_add(&form, "Action=AssumeRoleWithWebIdentity&Version=2011-06-15");
    pn_url_parameter(&form, "RoleArn", role);
    pn_url_parameter(&form, "RoleSessionName",
                     values[PN_SET_ROLE_SESSION] ? values[PN_SET_ROLE_SESSION] : "pennon");
    pn_url_parameter(&form, "WebIdentityToken", identity);
    PN_TRY(pn_fetch_post(fetch, &url, &form));
    const pn_xml *root = NULL;
    PN_TRY(pn_xml_parse(pn_fetch_body(fetch), &fetch->arena, &root, fetch->error));
    const pn_xml *key =
        pn_xml_child(pn_xml_child(root, "AssumeRoleWithWebIdentityResult"), "Credentials");
    return keep_key(fetch, pn_xml_text(key, "AccessKeyId"), pn_xml_text(key, "SecretAccessKey"),
                    pn_xml_text(key, "SessionToken"), pn_xml_text(key, "Expiration"));
}

/* The hosts to which AWS lets a container's token travel in the clear. */
static bool is_container_host(const char *url) {
    static const char *const hosts[] = {"127.0.0.1",     "localhost",      "[::1]",
                                        "169.254.170.2", "169.254.170.23", "[fd00:ec2::23]"};
    pn_bytes host = pn_url_host(url);
    for (size_t i = 0; i < PN_COUNT(hosts); i++) {
        size_t size = strlen(hosts[i]);
        if (host.size >= size && memcmp(host.data, hosts[i], size) == 0 &&
            (host.size == size || host.data[size] == ':'))
            return true;
    }
    return false;
}

static pennon_status ask_container(pn_fetch *fetch) {
    const char *const *values = fetch->settings->values;
    const char *path = values[PN_SET_CONTAINER_PATH], *whole = values[PN_SET_CONTAINER_URL];
    if (!path && strncmp(whole, "https://", 8) != 0 && !is_container_host(whole))
        return pn_invalid(fetch->error,
                          "aws_container_credentials_full_uri must use HTTPS, or name "
                          "this machine or the container's agent");
    char *token = NULL;
    if (values[PN_SET_CONTAINER_TOKEN_FILE])
        PN_TRY(pn_fetch_file(fetch, values[PN_SET_CONTAINER_TOKEN_FILE], &token));
    pn_text url = {0};
    if (path) pn_text_add(&url, CONTAINER_HOST "/");
    pn_text_add(&url, path ? path + strspn(path, "/") : whole);
    pennon_option header = {"authorization", token ? token : values[PN_SET_CONTAINER_TOKEN]};
    PN_TRY(pn_fetch_nearby(fetch, "GET", &url, header));
    return keep_json_key(fetch);
}

static pennon_status ask_instance_for(pn_fetch *fetch, const char *method, const char *path,
                                      const char *name, pennon_option header) {
    const char *endpoint = fetch->settings->values[PN_SET_METADATA_ENDPOINT];
    pn_text url = {0};
    pn_add_endpoint(&url, endpoint ? endpoint : INSTANCE_HOST, "http");
    pn_text_add(&url, path);
    pn_url_encode(&url, name, "+=,@");
    return pn_fetch_nearby(fetch, method, &url, header);
}

static pennon_status ask_instance(pn_fetch *fetch) {
    static const char roles[] = "/latest/meta-data/iam/security-credentials/";
    if (pn_settings_flag(fetch->settings, PN_SET_METADATA_DISABLED))
        return pn_fail(fetch->error, PENNON_STORAGE, "it is disabled");
    PN_TRY(ask_instance_for(fetch, "PUT", "/latest/api/token", "",
                            (pennon_option){"x-aws-ec2-metadata-token-ttl-seconds", "300"}));
    pennon_option session = {"x-aws-ec2-metadata-token",
                             pn_arena_strdup(&fetch->arena, pn_fetch_body(fetch))};
    if (!session.value) return pn_out_of_memory(fetch->error);
    PN_TRY(ask_instance_for(fetch, "GET", roles, "", session));
    const char *role =
        pn_arena_copy(&fetch->arena, pn_fetch_body(fetch), strcspn(pn_fetch_body(fetch), "\r\n"));
    if (!role) return pn_out_of_memory(fetch->error);
    PN_TRY(ask_instance_for(fetch, "GET", roles, role, session));
    return keep_json_key(fetch);
}

static pennon_status ask_machine(pn_fetch *fetch) {
    const char *const *values = fetch->settings->values;
    if (values[PN_SET_CONTAINER_PATH] || values[PN_SET_CONTAINER_URL]) return ask_container(fetch);
    pennon_status status = ask_instance(fetch);
    return pn_error_add_context(
        fetch->error, status,
        "there are none in the options, the environment or ~/.aws (a public "
        "bucket needs skip_signature); the instance's metadata service");
}

pennon_status pn_find_aws_credentials(pn_fetch *fetch) {
    const char *const *values = fetch->settings->values;
    PN_TRY(pn_fetch_may_use_ambient(fetch));
    if (values[PN_SET_IDENTITY_FILE])
        return assume_role(fetch, values[PN_SET_ROLE], values[PN_SET_IDENTITY_FILE]);

    profile found = {.name = values[PN_SET_PROFILE] ? values[PN_SET_PROFILE] : "default"};
    PN_TRY(read_profile_file(fetch, "AWS_CONFIG_FILE", "~/.aws/config", &found));
    PN_TRY(read_profile_file(fetch, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", &found));
    if (values[PN_SET_PROFILE] && !found.exists)
        return pn_invalid(fetch->error, "there is no AWS profile '%.100s'", found.name);
    const char *const *entries = found.entries;
    PN_TRY(pn_fetch_keep(fetch, PN_SET_REGION, entries[REGION]));
    if (entries[IDENTITY_FILE]) return assume_role(fetch, entries[ROLE], entries[IDENTITY_FILE]);
    if (entries[ROLE] ||
        (!entries[KEY_ID] && (entries[PROCESS] || entries[SSO] || entries[OLD_SSO])))
        return pn_unsupported(fetch->error, PENNON_REASON_OPTION,
                              "the AWS profile '%.100s' uses a role, single sign-on or a process, "
                              "which is not supported; `aws configure export-credentials --format "
                              "env` puts its keys in the environment",
                              found.name);
    if (entries[KEY_ID])
        return keep_key(fetch, entries[KEY_ID], entries[KEY], entries[TOKEN], NULL);
    return ask_machine(fetch);
}
