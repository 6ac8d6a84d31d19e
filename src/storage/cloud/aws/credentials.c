/* Where AWS credentials come from, in this order: a key, a profile, a web identity, a container's
 * role, an instance's role. Any of them can then be traded for another role's. */
#include <stdlib.h>

#include "storage/cloud/aws/profile.h"

enum { LONGEST_CHAIN = 16 };

typedef struct role {
    const char *arn, *session, *external_id, *seconds; /* all but the first may be NULL */
} role;

pennon_status pn_aws_keep_key(pn_fetch *fetch, const char *id, const char *key, const char *token,
                              const char *expiry) {
    if (!id || !id[0] || !key || !key[0])
        return pn_fail(fetch->error, PENNON_STORAGE, "the access key or its id is missing");
    PN_TRY(pn_fetch_expires_at(fetch, expiry));
    PN_TRY(pn_fetch_keep(fetch, PN_SET_KEY_ID, id));
    PN_TRY(pn_fetch_keep(fetch, PN_SET_KEY, key));
    return pn_fetch_keep(fetch, PN_SET_TOKEN, token);
}

static pennon_status keep_parsed_key(pn_fetch *fetch, const char *token_member) {
    return pn_aws_keep_key(
        fetch, pn_fetch_member(fetch, "AccessKeyId"), pn_fetch_member(fetch, "SecretAccessKey"),
        pn_fetch_member(fetch, token_member), pn_fetch_member(fetch, "Expiration"));
}

pennon_status pn_aws_keep_json_key(pn_fetch *fetch) {
    PN_TRY(pn_fetch_parse(fetch, pn_fetch_body(fetch)));
    return keep_parsed_key(fetch, "Token");
}

pennon_status pn_aws_keep_xml_key(pn_fetch *fetch, const pn_xml *parent) {
    const pn_xml *key = pn_xml_child(parent, "Credentials");
    return pn_aws_keep_key(fetch, pn_xml_text(key, "AccessKeyId"),
                           pn_xml_text(key, "SecretAccessKey"), pn_xml_text(key, "SessionToken"),
                           pn_xml_text(key, "Expiration"));
}

pennon_status pn_aws_keep_environments_key(pn_fetch *fetch) {
    PN_TRY(pn_fetch_may_use_ambient(fetch));
    return pn_aws_keep_key(fetch, getenv("AWS_ACCESS_KEY_ID"), getenv("AWS_SECRET_ACCESS_KEY"),
                           getenv("AWS_SESSION_TOKEN"), NULL);
}

/* With a web identity, or else with the key that has been found so far. */
static pennon_status assume(pn_fetch *fetch, role wanted, const char *identity) {
    const char *const *values = fetch->settings->values;
    const char *region = values[PN_SET_REGION] ? values[PN_SET_REGION] : "us-east-1";
    pn_text url = {0}, form = {0};
    if (values[PN_SET_TOKEN_ENDPOINT]) {
        pn_add_endpoint(&url, values[PN_SET_TOKEN_ENDPOINT], "https");
    } else {
        pn_add_aws_host(&url, "https://sts", region);
    }
    pn_url_parameter(&form, "Action", identity ? "AssumeRoleWithWebIdentity" : "AssumeRole");
    pn_url_parameter(&form, "Version", "2011-06-15");
    pn_url_parameter(&form, "RoleArn", wanted.arn);
    pn_url_parameter(&form, "RoleSessionName", wanted.session ? wanted.session : "pennon");
    pn_url_parameter(&form, "DurationSeconds", wanted.seconds);
    pn_url_parameter(&form, identity ? "WebIdentityToken" : "ExternalId",
                     identity ? identity : wanted.external_id);
    pn_http_request request = pn_fetch_request_to(fetch, "POST", &url);
    pn_request_set_form(&request, &form);
    const pn_aws_signer signer = {.key = fetch->out, .region = region, .service = "sts"};
    if (!identity) PN_TRY(pn_aws_sign(&signer, &request, fetch->error));
    PN_TRY(pn_fetch_send(fetch, request));
    const pn_xml *root = NULL;
    PN_TRY(pn_xml_parse(pn_fetch_body(fetch), &fetch->arena, &root, fetch->error));
    return pn_aws_keep_xml_key(
        fetch,
        pn_xml_child(root, identity ? "AssumeRoleWithWebIdentityResult" : "AssumeRoleResult"));
}

static pennon_status use_web_identity(pn_fetch *fetch, role wanted, const char *file) {
    if (!wanted.arn || !file)
        return pn_invalid(fetch->error,
                          "a web identity needs aws_role_arn and aws_web_identity_token_file");
    char *identity = NULL;
    PN_TRY(pn_fetch_file(fetch, file, &identity));
    return assume(fetch, wanted, identity);
}

static role role_of(pn_section profile) {
    return (role){pn_section_get(profile, "role_arn"), pn_section_get(profile, "role_session_name"),
                  pn_section_get(profile, "external_id"),
                  pn_section_get(profile, "duration_seconds")};
}

static bool has_key(pn_section profile) { return pn_section_get(profile, "aws_access_key_id"); }

static bool uses_sso(pn_section profile) {
    return pn_section_get(profile, "sso_account_id") || pn_section_get(profile, "sso_role_name");
}

static bool has_credentials(pn_section profile) {
    return has_key(profile) || uses_sso(profile) ||
           pn_section_get(profile,
                          "role_arn web_identity_token_file credential_process login_session");
}

static pennon_status use_key(pn_fetch *fetch, pn_section profile) {
    return pn_aws_keep_key(fetch, pn_section_get(profile, "aws_access_key_id"),
                           pn_section_get(profile, "aws_secret_access_key"),
                           pn_section_get(profile, "aws_session_token"), NULL);
}

static pennon_status use_process(pn_fetch *fetch, const char *command) {
    pennon_status status = pn_fetch_run(fetch, (pn_program){.command = command});
    if (status == PENNON_OK && pn_count_member(fetch->json, "Version") != 1)
        status = pn_fail(fetch->error, PENNON_STORAGE, "its output is not of Version 1");
    if (status == PENNON_OK) status = keep_parsed_key(fetch, "SessionToken");
    return pn_error_add_context(fetch->error, status, "its credential_process");
}

/* The profile's own credentials, before any role. */
static pennon_status use_own(pn_fetch *fetch, pn_section profile) {
    const char *command = pn_section_get(profile, "credential_process");
    if (uses_sso(profile)) return pn_profile_sign_on(fetch, profile);
    if (command) return use_process(fetch, command);
    if (has_key(profile) || !pn_section_get(profile, "login_session"))
        return use_key(fetch, profile);
    return pn_unsupported(fetch->error, PENNON_REASON_OPTION,
                          "login_session is not supported; make another profile whose "
                          "credential_process is `aws configure export-credentials` for this one");
}

static pennon_status use_named_source(pn_fetch *fetch, const char *source) {
    if (pn_is_among(source, "Environment")) return pn_aws_keep_environments_key(fetch);
    if (pn_is_among(source, "EcsContainer")) return pn_aws_ask_container(fetch);
    if (pn_is_among(source, "Ec2InstanceMetadata")) return pn_aws_ask_instance(fetch);
    return pn_invalid(fetch->error,
                      "credential_source must be Environment, EcsContainer or Ec2InstanceMetadata");
}

static pennon_status use_profile(pn_fetch *fetch, pn_section profile, int depth);

/* The credentials with which the profile's role is assumed. */
static pennon_status use_source(pn_fetch *fetch, pn_section profile, int depth) {
    const char *name = pn_section_get(profile, "source_profile");
    const char *named_source = pn_section_get(profile, "credential_source");
    if (!name == !named_source)
        return pn_invalid(fetch->error, "a role needs one of source_profile and credential_source");
    if (pn_section_get(profile, "mfa_serial"))
        return pn_unsupported(fetch->error, PENNON_REASON_OPTION,
                              "mfa_serial needs a code to be typed; `aws configure "
                              "export-credentials --format env` puts the keys in the environment");
    if (named_source) return use_named_source(fetch, named_source);
    pn_section source = pn_section_beside(profile, "profile", name);
    if (has_key(source)) return use_key(fetch, source);
    if (strcmp(name, profile.name) == 0) return use_own(fetch, profile);
    if (depth == LONGEST_CHAIN)
        return pn_invalid(fetch->error, "the chain of source_profile does not end");
    return use_profile(fetch, source, depth + 1);
}

static pennon_status use_profile(pn_fetch *fetch, pn_section profile, int depth) {
    if (!pn_section_exists(profile))
        return pn_invalid(fetch->error, "there is no AWS profile '%.100s'", profile.name);
    role wanted = role_of(profile);
    const char *identity_file = pn_section_get(profile, "web_identity_token_file");
    if (identity_file) return use_web_identity(fetch, wanted, identity_file);
    if (!wanted.arn) return use_own(fetch, profile);
    PN_TRY(use_source(fetch, profile, depth));
    return assume(fetch, wanted, NULL);
}

static pennon_status ask_machine(pn_fetch *fetch) {
    const pn_settings *settings = fetch->settings;
    const char *const *values = settings->values;
    bool wants_container = pn_settings_say(settings, PN_SET_SOURCE, "ecs");
    if (pn_settings_say(settings, PN_SET_SOURCE, "irsa") ||
        (values[PN_SET_IDENTITY_FILE] && !wants_container))
        return use_web_identity(
            fetch, (role){.arn = values[PN_SET_ROLE], .session = values[PN_SET_ROLE_SESSION]},
            values[PN_SET_IDENTITY_FILE]);
    if (wants_container || values[PN_SET_CONTAINER_PATH] || values[PN_SET_CONTAINER_URL])
        return pn_aws_ask_container(fetch);
    pennon_status status = pn_aws_ask_instance(fetch);
    return pn_error_add_context(
        fetch->error, status,
        "there are none in the options, the environment or ~/.aws (a public "
        "bucket needs skip_signature); the instance's metadata service");
}

static bool options_name_source(const pn_settings *settings) {
    const uint8_t *origins = settings->origins;
    return settings->values[PN_SET_SOURCE] || origins[PN_SET_IDENTITY_FILE] > PN_FROM_MACHINE ||
           origins[PN_SET_CONTAINER_PATH] > PN_FROM_MACHINE ||
           origins[PN_SET_CONTAINER_URL] > PN_FROM_MACHINE;
}

static pennon_status find_first(pn_fetch *fetch) {
    const pn_settings *settings = fetch->settings;
    const char *const *values = settings->values;
    if (values[PN_SET_KEY] && !pn_settings_say(settings, PN_SET_SOURCE, "ecs irsa"))
        return pn_aws_keep_key(fetch, values[PN_SET_KEY_ID], values[PN_SET_KEY],
                               values[PN_SET_TOKEN], NULL);
    if (pn_settings_say(settings, PN_SET_SOURCE, "token"))
        return pn_invalid(fetch->error, "aws_provider_scheme=token needs aws_access_key_id and "
                                        "aws_secret_access_key");
    PN_TRY(pn_fetch_may_use_ambient(fetch));
    if (options_name_source(settings)) return ask_machine(fetch);
    pn_section profile;
    PN_TRY(pn_profile_read(settings, &fetch->arena, &profile, fetch->error));
    if (!pn_section_exists(profile) && values[PN_SET_PROFILE])
        return use_profile(fetch, profile, 0);
    if (!has_credentials(profile)) return ask_machine(fetch);
    pennon_status status = use_profile(fetch, profile, 0);
    return pn_error_add_context(fetch->error, status, "the AWS profile '%.100s'", profile.name);
}

pennon_status pn_find_aws_credentials(pn_fetch *fetch) {
    const char *const *values = fetch->settings->values;
    PN_TRY(find_first(fetch));
    if (!values[PN_SET_FURTHER_ROLE]) return PENNON_OK;
    const role wanted = {values[PN_SET_FURTHER_ROLE], values[PN_SET_ROLE_SESSION],
                         values[PN_SET_EXTERNAL_ID], NULL};
    return assume(fetch, wanted, NULL);
}
