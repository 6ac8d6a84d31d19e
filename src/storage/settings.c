#include "storage/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum { DEFAULT_REFRESH_OFFSET_MS = 60000, NAME_SIZE = 64 };

typedef enum option_kind {
    TEXT,
    FLAG,
    NUMBER,
    DURATION,
    ROUTE,     /* text that decides who receives requests, or which file is sent */
    ROUTE_FLAG /* likewise, a flag */
} option_kind;

/* Each name also goes with a prefix of its cloud. The environment is searched for the name in upper
 * case, but only with such a prefix, and then for `variables`. The first name found counts. */
typedef struct known_option {
    pn_cloud cloud; /* PN_WEB: every one */
    pn_setting setting;
    option_kind kind;
    const char *names;
    const char *variables;
} known_option;

static const char *const prefixes[PN_CLOUD_COUNT] = {
    [PN_WEB] = "",
    [PN_S3] = "aws_",
    [PN_GCS] = "google_ google_storage_",
    [PN_AZURE] = "azure_storage_ azure_",
};

static const known_option known[] = {
    {PN_WEB, PN_SET_ALLOW_HTTP, FLAG, "allow_http", "AWS_ALLOW_HTTP"},
    {PN_WEB, PN_SET_ALLOW_INVALID_CERTIFICATES, ROUTE_FLAG, "allow_invalid_certificates", ""},
    {PN_WEB, PN_SET_CA_FILE, ROUTE, "ca_file ca_bundle", "SSL_CERT_FILE"},
    {PN_WEB, PN_SET_PROXY_URL, ROUTE, "proxy_url", ""},
    {PN_WEB, PN_SET_PROXY_EXCLUDES, TEXT, "proxy_excludes", ""},
    {PN_WEB, PN_SET_USER_AGENT, TEXT, "user_agent", ""},
    {PN_WEB, PN_SET_CONNECT_TIMEOUT, DURATION, "connect_timeout", ""},
    {PN_WEB, PN_SET_REQUEST_TIMEOUT, DURATION, "request_timeout timeout read_timeout", ""},
    {PN_WEB, PN_SET_RETRY_TIMEOUT, DURATION, "client_retry_timeout",
     "OBJECT_STORE_CLIENT_RETRY_TIMEOUT"},
    {PN_WEB, PN_SET_MAX_RETRIES, NUMBER, "client_max_retries", "OBJECT_STORE_CLIENT_MAX_RETRIES"},
    {PN_WEB, PN_SET_EXPIRES_AT, NUMBER, "expires_at_millis", ""},
    {PN_WEB, PN_SET_REFRESH_OFFSET, NUMBER, "refresh_offset_millis", ""},
    {PN_WEB, PN_SET_AMBIENT, FLAG, "use_ambient_credentials", ""},
    {PN_WEB, PN_SET_ANONYMOUS, FLAG, "skip_signature anonymous", ""},
    {PN_WEB, PN_SET_NOTHING, TEXT,
     "download_retry_count use_opendal default_content_type http1_only pool_idle_timeout "
     "pool_max_idle_per_host randomize_addresses server_side_encryption sse_kms_key_id "
     "sse_bucket_key_enabled unsigned_payload checksum_algorithm conditional_put "
     "copy_if_not_exists disable_tagging",
     ""},

    {PN_S3, PN_SET_ENDPOINT, ROUTE, "endpoint_url_s3 endpoint endpoint_url", ""},
    {PN_S3, PN_SET_REGION, TEXT, "region default_region", ""},
    {PN_S3, PN_SET_VIRTUAL_HOST, FLAG, "virtual_hosted_style_request", ""},
    {PN_S3, PN_SET_REQUESTER_PAYS, FLAG, "request_payer", ""},
    {PN_S3, PN_SET_S3_EXPRESS, FLAG, "s3_express", ""},
    {PN_S3, PN_SET_KEY_ID, TEXT, "access_key_id", ""},
    {PN_S3, PN_SET_KEY, TEXT, "secret_access_key", ""},
    {PN_S3, PN_SET_TOKEN, TEXT, "session_token token", ""},
    {PN_S3, PN_SET_PROFILE, TEXT, "profile", ""},
    {PN_S3, PN_SET_IDENTITY_FILE, ROUTE, "web_identity_token_file", ""},
    {PN_S3, PN_SET_ROLE, TEXT, "role_arn", ""},
    {PN_S3, PN_SET_ROLE_SESSION, TEXT, "role_session_name", ""},
    {PN_S3, PN_SET_TOKEN_ENDPOINT, ROUTE, "endpoint_url_sts sts_endpoint", ""},
    {PN_S3, PN_SET_CONTAINER_PATH, ROUTE, "container_credentials_relative_uri", ""},
    {PN_S3, PN_SET_CONTAINER_URL, ROUTE, "container_credentials_full_uri", ""},
    {PN_S3, PN_SET_CONTAINER_TOKEN, TEXT, "container_authorization_token", ""},
    {PN_S3, PN_SET_CONTAINER_TOKEN_FILE, ROUTE, "container_authorization_token_file", ""},
    {PN_S3, PN_SET_METADATA_ENDPOINT, ROUTE, "metadata_endpoint ec2_metadata_service_endpoint", ""},
    {PN_S3, PN_SET_METADATA_DISABLED, FLAG, "ec2_metadata_disabled", ""},

    {PN_GCS, PN_SET_ENDPOINT, ROUTE, "base_url endpoint", "STORAGE_EMULATOR_HOST"},
    {PN_GCS, PN_SET_KEY, ROUTE, "service_account_key", ""}, /* it names its own endpoints */
    {PN_GCS, PN_SET_KEY_FILE, ROUTE, "service_account service_account_path", ""},
    {PN_GCS, PN_SET_DEFAULT_KEY_FILE, TEXT, "application_credentials", ""},
    {PN_GCS, PN_SET_TOKEN, TEXT, "token bearer_token", ""},
    {PN_GCS, PN_SET_METADATA_ENDPOINT, ROUTE, "metadata_endpoint", "GCE_METADATA_HOST"},

    {PN_AZURE, PN_SET_ENDPOINT, ROUTE, "endpoint", ""},
    {PN_AZURE, PN_SET_ACCOUNT, ROUTE, "account_name", ""},
    {PN_AZURE, PN_SET_EMULATOR, ROUTE_FLAG, "use_emulator", ""},
    {PN_AZURE, PN_SET_KEY, TEXT, "account_key access_key master_key", ""},
    {PN_AZURE, PN_SET_SAS, TEXT, "sas_token sas_key", ""},
    {PN_AZURE, PN_SET_TOKEN, TEXT, "token bearer_token", ""},
    {PN_AZURE, PN_SET_CLIENT_ID, TEXT, "client_id", ""},
    {PN_AZURE, PN_SET_CLIENT_SECRET, TEXT, "client_secret", ""},
    {PN_AZURE, PN_SET_IDENTITY_FILE, ROUTE, "federated_token_file", ""},
    {PN_AZURE, PN_SET_TENANT, TEXT, "tenant_id authority_id", ""},
    {PN_AZURE, PN_SET_TOKEN_ENDPOINT, ROUTE, "authority_host", ""},
    {PN_AZURE, PN_SET_METADATA_ENDPOINT, ROUTE, "msi_endpoint identity_endpoint", ""},
};

/* Takes the next word from a list with spaces between them. */
static bool next_word(const char **list, pn_bytes *word) {
    *word = (pn_bytes){(const uint8_t *)*list, strcspn(*list, " ")};
    *list += word->size + ((*list)[word->size] == ' ');
    return word->size != 0;
}

static bool starts_with(const char *text, pn_bytes word) {
    return strncasecmp(text, (const char *)word.data, word.size) == 0;
}

static bool is_among(const char *text, const char *list) {
    for (pn_bytes word; next_word(&list, &word);) {
        if (starts_with(text, word) && !text[word.size]) return true;
    }
    return false;
}

static bool is_named(const known_option *option, pn_cloud cloud, const char *key) {
    if (option->cloud != PN_WEB && option->cloud != cloud) return false;
    const char *list = prefixes[cloud];
    for (pn_bytes prefix; next_word(&list, &prefix);) {
        if (starts_with(key, prefix) && is_among(key + prefix.size, option->names)) return true;
    }
    return is_among(key, option->names);
}

static const known_option *find_option(pn_cloud cloud, const char *key) {
    for (size_t i = 0; i < PN_COUNT(known); i++) {
        if (is_named(&known[i], cloud, key)) return &known[i];
    }
    return NULL;
}

pn_setting pn_option_setting(pn_cloud cloud, const char *key) {
    const known_option *option = find_option(cloud, key);
    return option ? option->setting : PN_SET_NOTHING;
}

pennon_status pn_options_copy(pn_arena *arena, pn_option_list given, pn_option_list *out,
                              pennon_error *error) {
    *out = (pn_option_list){0};
    if (given.count == 0) return PENNON_OK;
    if (!given.items) return pn_invalid(error, "the options are NULL, but their count is not 0");
    pennon_option *copies = PN_NEW(arena, pennon_option, given.count);
    if (!copies) return pn_out_of_memory(error);
    for (size_t i = 0; i < given.count; i++) {
        if (!given.items[i].key || !given.items[i].value)
            return pn_invalid(error, "option %zu lacks its key or its value", i);
        copies[i].key = pn_arena_strdup(arena, given.items[i].key);
        copies[i].value = pn_arena_strdup(arena, given.items[i].value);
        if (!copies[i].key || !copies[i].value) return pn_out_of_memory(error);
    }
    *out = (pn_option_list){copies, given.count};
    return PENNON_OK;
}

static const char *variable(pn_bytes prefix, pn_bytes word) {
    char name[NAME_SIZE] = "";
    assert(prefix.size + word.size < sizeof name);
    for (size_t i = 0; i < prefix.size + word.size; i++)
        name[i] = (char)toupper(i < prefix.size ? prefix.data[i] : word.data[i - prefix.size]);
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static const char *from_environment(const known_option *option, pn_cloud cloud) {
    const char *value = NULL, *names = option->names, *others = option->variables;
    for (pn_bytes name; !value && next_word(&names, &name);) {
        const char *list = prefixes[cloud];
        for (pn_bytes prefix; !value && next_word(&list, &prefix);) value = variable(prefix, name);
    }
    for (pn_bytes name; !value && next_word(&others, &name);) value = variable((pn_bytes){0}, name);
    return value;
}

static bool is_true(const char *text) { return is_among(text, "true 1 yes y on"); }

/* Such as "30s", "500 ms" or "2m"; a bare number is of seconds. */
static bool read_duration(const char *text, uint64_t *out_ms) {
    static const struct {
        const char *names;
        uint64_t ms;
    } units[] = {{"ms msec millis", 1},
                 {"s sec secs second seconds", 1000},
                 {"m min mins minute minutes", 60000},
                 {"h hr hour hours", 3600000}};
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 9) return false;
    const char *unit = text[digits] ? text + digits + strspn(text + digits, " ") : "s";
    for (size_t i = 0; i < PN_COUNT(units); i++) {
        if (!is_among(unit, units[i].names)) continue;
        *out_ms = strtoull(text, NULL, 10) * units[i].ms;
        return true;
    }
    return false;
}

/* The message leaves the value out: it may be a secret under the wrong key. */
static pennon_status check_value(const known_option *option, const char *value,
                                 pennon_error *error) {
    const char *wanted = NULL;
    uint64_t ms = 0;
    if (option->kind == FLAG || option->kind == ROUTE_FLAG) {
        if (!is_true(value) && !is_among(value, "false 0 no n off")) wanted = "true or false";
    } else if (option->kind == NUMBER) {
        if (value[strspn(value, "0123456789")] || strlen(value) > 18) wanted = "a whole number";
    } else if (option->kind == DURATION && !read_duration(value, &ms)) {
        wanted = "a time such as 30s or 500ms";
    }
    if (!wanted) return PENNON_OK;
    return pn_invalid(error, "the storage option %.*s must be %s", (int)strcspn(option->names, " "),
                      option->names, wanted);
}

static bool is_known_anywhere(const char *key) {
    return find_option(PN_S3, key) || find_option(PN_GCS, key) || find_option(PN_AZURE, key);
}

typedef struct layer {
    const char *values[PN_SETTING_COUNT];
} layer;

static pennon_status read_options(pn_cloud cloud, pn_option_list options, bool is_strict,
                                  layer *out, pennon_error *error) {
    for (size_t i = 0; i < options.count; i++) {
        pennon_option given = options.items[i];
        const known_option *option = find_option(cloud, given.key);
        if (!option && is_strict && !is_known_anywhere(given.key))
            return pn_unsupported(error, PENNON_REASON_OPTION,
                                  "the storage option '%.100s' is not known", given.key);
        if (!option || !given.value[0]) continue;
        PN_TRY(check_value(option, given.value, error));
        out->values[option->setting] = given.value;
    }
    return PENNON_OK;
}

static pennon_status read_environment(pn_cloud cloud, bool with_credentials, layer *out,
                                      pennon_error *error) {
    for (const known_option *option = known; option < known + PN_COUNT(known); option++) {
        if ((option->cloud != PN_WEB && option->cloud != cloud) ||
            option->setting == PN_SET_NOTHING ||
            (option->setting >= PN_SET_KEY_ID && !with_credentials))
            continue;
        const char *value = from_environment(option, cloud);
        pennon_status status = value ? check_value(option, value, error) : PENNON_OK;
        PN_TRY(pn_error_add_context(error, status, "in the environment"));
        out->values[option->setting] = value;
    }
    return PENNON_OK;
}

static void lay_over(layer *below, const layer *above) {
    const char *account = above->values[PN_SET_ACCOUNT], *had = below->values[PN_SET_ACCOUNT];
    if (account && had && strcmp(account, had) != 0) /* these belong to one account */
        below->values[PN_SET_KEY] = below->values[PN_SET_SAS] = NULL;
    bool has_credentials = false;
    for (int i = PN_SET_KEY_ID; i < PN_SETTING_COUNT; i++) has_credentials |= !!above->values[i];
    for (int i = 0; i < PN_SETTING_COUNT; i++) {
        bool hides = has_credentials && (i >= PN_SET_KEY_ID || i == PN_SET_EXPIRES_AT);
        if (above->values[i] || hides) below->values[i] = above->values[i];
    }
}

static int64_t number_or(const char *text, int64_t otherwise) {
    return text ? strtoll(text, NULL, 10) : otherwise;
}

static void interpret(pn_settings *settings) {
    const char *const *values = settings->values;
    pn_http_policy *policy = &settings->policy;
    policy->allow_http = pn_settings_flag(settings, PN_SET_ALLOW_HTTP) ||
                         pn_settings_flag(settings, PN_SET_EMULATOR);
    policy->allow_invalid_certificates =
        pn_settings_flag(settings, PN_SET_ALLOW_INVALID_CERTIFICATES);
    policy->ca_file = values[PN_SET_CA_FILE];
    policy->proxy_url = values[PN_SET_PROXY_URL];
    policy->proxy_excludes = values[PN_SET_PROXY_EXCLUDES];
    policy->user_agent = values[PN_SET_USER_AGENT];
    policy->max_retries = number_or(values[PN_SET_MAX_RETRIES], (int64_t)policy->max_retries);
    if (values[PN_SET_CONNECT_TIMEOUT])
        read_duration(values[PN_SET_CONNECT_TIMEOUT], &policy->connect_timeout_ms);
    if (values[PN_SET_REQUEST_TIMEOUT])
        read_duration(values[PN_SET_REQUEST_TIMEOUT], &policy->request_timeout_ms);
    if (values[PN_SET_RETRY_TIMEOUT])
        read_duration(values[PN_SET_RETRY_TIMEOUT], &policy->retry_timeout_ms);
    pn_settings_expire(settings, number_or(values[PN_SET_EXPIRES_AT], 0),
                       number_or(values[PN_SET_REFRESH_OFFSET], DEFAULT_REFRESH_OFFSET_MS));
}

static pennon_status fill(pn_settings *settings, pn_cloud cloud, pn_option_list given,
                          pn_option_list vended, pennon_error *error) {
    layer merged = {0}, user = {0}, catalog = {0};
    PN_TRY(read_options(cloud, given, true, &user, error));
    PN_TRY(read_options(cloud, vended, false, &catalog, error));
    const char *ambient = user.values[PN_SET_AMBIENT];
    settings->may_use_ambient = !ambient || is_true(ambient);
    PN_TRY(read_environment(cloud, settings->may_use_ambient, &merged, error));
    lay_over(&merged, &user);
    lay_over(&merged, &catalog);
    for (int i = 0; i < PN_SETTING_COUNT; i++) {
        if (!merged.values[i]) continue;
        settings->values[i] = pn_arena_strdup(&settings->arena, merged.values[i]);
        if (!settings->values[i]) return pn_out_of_memory(error);
    }
    interpret(settings);
    return PENNON_OK;
}

pennon_status pn_settings_read(pn_cloud cloud, pn_option_list given, pn_option_list vended,
                               pn_settings **out, pennon_error *error) {
    *out = NULL;
    pn_settings *settings = pn_settings_create();
    if (!settings) return pn_out_of_memory(error);
    pennon_status status = fill(settings, cloud, given, vended, error);
    if (status == PENNON_OK) {
        *out = settings;
    } else {
        pn_settings_release(settings);
    }
    return status;
}

pn_settings *pn_settings_create(void) {
    pn_settings *settings = pn_malloc(sizeof *settings);
    if (settings) *settings = (pn_settings){.refs = 1, .policy = PN_HTTP_DEFAULT_POLICY};
    return settings;
}

void pn_settings_release(pn_settings *settings) {
    if (!settings || !pn_refs_drop(&settings->refs)) return;
    pn_arena_release(&settings->arena);
    pn_free(settings);
}

bool pn_settings_flag(const pn_settings *settings, pn_setting setting) {
    return settings->values[setting] && is_true(settings->values[setting]);
}

void pn_settings_expire(pn_settings *settings, int64_t expires_ms, int64_t margin_ms) {
    int64_t half = (expires_ms - pn_now_ms()) / 2;
    settings->expires_ms = expires_ms;
    settings->renew_ms = expires_ms - (half < margin_ms ? half : margin_ms);
}

bool pn_option_is_of(pn_cloud cloud, const char *key) {
    const known_option *found = find_option(cloud, key);
    return found && found->cloud != PN_WEB;
}

static bool is_confirmed(const known_option *option, pn_cloud cloud, const char *value,
                         pn_option_list trusted) {
    for (size_t i = 0; i < trusted.count; i++) {
        if (is_named(option, cloud, trusted.items[i].key) && trusted.items[i].value[0]) return true;
    }
    const char *ambient = from_environment(option, cloud);
    return ambient && strcmp(ambient, value) == 0;
}

bool pn_option_diverts(pn_cloud cloud, pennon_option option, pn_option_list trusted) {
    const known_option *found = find_option(cloud, option.key);
    return found &&
           (found->kind == ROUTE || (found->kind == ROUTE_FLAG && is_true(option.value))) &&
           !is_confirmed(found, cloud, option.value, trusted);
}
