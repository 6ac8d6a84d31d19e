#include "storage/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "storage/small_file.h"

enum { DEFAULT_REFRESH_OFFSET_MS = 60000 };

/* These say what a request is, so nobody else may. */
#define OWN_HEADERS                                                         \
    "content-length content-md5 transfer-encoding expect range x-ms-range " \
    "if-none-match x-goog-if-generation-match x-amz-date x-amz-content-sha256 x-ms-date"

typedef struct layer {
    pn_origin origin;
    const char *values[PN_SETTING_COUNT]; /* may be empty */
    pn_headers headers;
    bool has_credentials;
} layer;

static void set_value(layer *self, pn_setting setting, const char *value) {
    bool gives_credentials = pn_setting_gives_credentials(setting);
    if (gives_credentials && !value[0]) return;
    self->values[setting] = value;
    self->has_credentials |= gives_credentials;
}

static pennon_status set_header(layer *self, pennon_option option, pennon_error *error) {
    size_t start = pn_option_scope(option.key).size + strlen(PN_HEADER_PREFIX);
    char *name = pn_arena_strdup(self->headers.arena, option.key + start);
    if (!name) return pn_out_of_memory(error);
    for (char *at = name; *at; at++) *at = (char)tolower((uint8_t)*at);
    if (pn_is_among(name, OWN_HEADERS))
        return pn_invalid(error, "the header %s cannot be set by an option", name);
    pn_headers_set(&self->headers, name, pn_arena_strdup(self->headers.arena, option.value));
    return self->headers.failed ? pn_out_of_memory(error) : PENNON_OK;
}

static bool is_in_scope(const char *key, const char *scope) {
    return scope && pn_option_scope(key).size == strlen(scope) &&
           strncasecmp(key, scope, strlen(scope)) == 0;
}

/* Takes those of a scope that have all of `traits`. */
static pennon_status read_options(pn_cloud cloud, pn_option_list options, const char *scope,
                                  unsigned traits, layer *out, pennon_error *error) {
    unsigned ranks[PN_SETTING_COUNT] = {0};
    out->origin = scope && scope[0] ? PN_FROM_SCOPE : PN_FROM_OPTIONS;
    for (size_t i = 0; i < options.count; i++) {
        pennon_option given = options.items[i];
        unsigned rank = 0;
        const pn_known_option *option =
            is_in_scope(given.key, scope) ? pn_option_find(cloud, given.key, &rank) : NULL;
        if (!option || (option->traits & traits) != traits) continue;
        PN_TRY(pn_option_check(option, given.value, error));
        pn_setting setting = option->setting;
        if (setting == PN_SET_HEADER) {
            PN_TRY(set_header(out, given, error));
        } else if (setting != PN_SET_NOTHING && (!ranks[setting] || rank <= ranks[setting])) {
            set_value(out, setting, given.value);
            if (out->values[setting]) ranks[setting] = rank;
        }
    }
    return PENNON_OK;
}

static pennon_status read_environment(pn_cloud cloud, bool with_secrets, layer *out,
                                      pennon_error *error) {
    out->origin = PN_FROM_MACHINE;
    for (const pn_known_option *option = pn_known_options; option->names; option++) {
        bool is_secret = option->setting >= PN_SET_KEY_ID || option->traits & PN_SECRET;
        if ((option->cloud != PN_WEB && option->cloud != cloud) ||
            option->setting == PN_SET_NOTHING || (is_secret && !with_secrets))
            continue;
        const char *value = pn_option_from_environment(option, cloud);
        if (!value) continue;
        pennon_status status = pn_option_check(option, value, error);
        PN_TRY(pn_error_add_context(error, status, "in the environment"));
        set_value(out, option->setting, value);
    }
    return PENNON_OK;
}

static pennon_status check_keys(pn_option_list options, pennon_error *error) {
    for (size_t i = 0; i < options.count; i++) {
        const char *key = options.items[i].key;
        if (!pn_option_find(PN_S3, key, NULL) && !pn_option_find(PN_GCS, key, NULL) &&
            !pn_option_find(PN_AZURE, key, NULL))
            return pn_unsupported(error, PENNON_REASON_OPTION,
                                  "the storage option '%.100s' is not known", key);
    }
    return PENNON_OK;
}

static void lay_over(pn_settings *below, pn_headers *headers, const layer *above) {
    const char *account = above->values[PN_SET_ACCOUNT], *had = below->values[PN_SET_ACCOUNT];
    if (account && had && strcmp(account, had) != 0) /* these belong to one account */
        below->values[PN_SET_KEY] = below->values[PN_SET_SAS] = NULL;
    for (int i = 0; i < PN_SETTING_COUNT; i++) {
        const char *value = above->values[i];
        if (!value && !(above->has_credentials && (i >= PN_SET_KEY_ID || i == PN_SET_EXPIRES_AT)))
            continue;
        below->values[i] = value && value[0] ? value : NULL;
        below->origins[i] = value ? above->origin : PN_UNSET;
    }
    for (size_t i = 0; i < above->headers.count; i++)
        pn_headers_set(headers, above->headers.items[i].key, above->headers.items[i].value);
}

enum { MACHINE, GIVEN, FOR_BUCKET, VENDED, FOR_BASE, VENDED_FOR_BASE, LAYER_COUNT };

static pennon_status read_layers(const pn_setting_sources *from, layer *out, pennon_error *error) {
    pn_cloud cloud = from->cloud;
    PN_TRY(check_keys(from->given, error));
    PN_TRY(read_options(cloud, from->given, "", 0, &out[GIVEN], error));
    PN_TRY(read_options(cloud, from->given, from->bucket, 0, &out[FOR_BUCKET], error));
    PN_TRY(read_options(cloud, from->given, from->base, 0, &out[FOR_BASE], error));
    PN_TRY(read_options(cloud, from->vended, "", PN_VENDED, &out[VENDED], error));
    return read_options(cloud, from->vended, from->base, PN_VENDED, &out[VENDED_FOR_BASE], error);
}

/* Whether a catalog, and no option of the user's, chooses who receives requests. */
static bool vendor_diverts(const pn_setting_sources *from, const layer *layers) {
    for (size_t i = 0; i < from->vended.count; i++) {
        pennon_option option = from->vended.items[i];
        pn_setting setting = pn_option_setting(from->cloud, option.key);
        bool counts = layers[VENDED].values[setting] == option.value ||
                      layers[VENDED_FOR_BASE].values[setting] == option.value;
        if (counts && pn_option_diverts(from->cloud, option) && !layers[GIVEN].values[setting] &&
            !layers[FOR_BUCKET].values[setting] && !layers[FOR_BASE].values[setting])
            return true;
    }
    return false;
}

/* A refusal stands, whatever a narrower scope says. */
static bool forbids_ambient(const layer *layers) {
    for (int i = GIVEN; i < LAYER_COUNT; i++) {
        const char *value = layers[i].values[PN_SET_AMBIENT];
        if (value && value[0] && !pn_value_is_true(value)) return true;
    }
    return false;
}

static pennon_status merge(pn_settings *settings, const pn_setting_sources *from,
                           pennon_error *error) {
    static const int with_credentials[] = {MACHINE, GIVEN,    FOR_BUCKET,
                                           VENDED,  FOR_BASE, VENDED_FOR_BASE};
    static const int as_defaults[] = {MACHINE, VENDED,     VENDED_FOR_BASE,
                                      GIVEN,   FOR_BUCKET, FOR_BASE};
    pn_headers headers = {.arena = &settings->arena};
    layer layers[LAYER_COUNT];
    for (int i = 0; i < LAYER_COUNT; i++) layers[i] = (layer){.headers = headers};
    PN_TRY(read_layers(from, layers, error));
    settings->is_vended = layers[VENDED_FOR_BASE].has_credentials ||
                          (layers[VENDED].has_credentials && !layers[FOR_BASE].has_credentials);
    if (!settings->is_vended)
        layers[VENDED].headers.count = layers[VENDED_FOR_BASE].headers.count = 0;
    settings->may_use_ambient =
        !settings->is_vended && !forbids_ambient(layers) && !vendor_diverts(from, layers);
    PN_TRY(read_environment(from->cloud, settings->may_use_ambient, &layers[MACHINE], error));
    const int *order = settings->is_vended ? with_credentials : as_defaults;
    for (int i = 0; i < LAYER_COUNT; i++) lay_over(settings, &headers, &layers[order[i]]);
    for (int i = 0; i < PN_SETTING_COUNT; i++)
        PN_TRY(pn_settings_keep(settings, (pn_setting)i, settings->values[i], error));
    size_t count = 0;
    for (size_t i = 0; i < headers.count; i++) {
        if (headers.items[i].value[0]) headers.items[count++] = headers.items[i];
    }
    settings->headers = (pn_option_list){headers.items, count};
    return headers.failed ? pn_out_of_memory(error) : PENNON_OK;
}

static int64_t number_or(const char *text, int64_t otherwise) {
    return text ? strtoll(text, NULL, 10) : otherwise;
}

static void read_ms(const char *text, uint64_t *out) {
    if (text) *out = pn_value_ms(text);
}

/* libcurl takes authorities as a file or as text, but not both. */
static pennon_status join_authorities(pn_settings *settings, pennon_error *error) {
    pn_http_policy *policy = &settings->policy;
    if (!policy->ca_text || !policy->ca_file) return PENNON_OK;
    char *others = NULL;
    pennon_status status = pn_small_file_read(&settings->arena, policy->ca_file, &others);
    if (status == PENNON_OK) {
        policy->ca_text = pn_arena_format(&settings->arena, "%s\n%s", policy->ca_text, others);
        if (policy->ca_text) return PENNON_OK;
    } else if (status != PENNON_OUT_OF_MEMORY) {
        return pn_fail(error, PENNON_STORAGE, "the file of trusted certificates is unreadable");
    }
    return pn_out_of_memory(error);
}

static pennon_status interpret(pn_settings *settings, pennon_error *error) {
    const char *const *values = settings->values;
    pn_http_policy *policy = &settings->policy;
    policy->allow_http = pn_settings_flag(settings, PN_SET_ALLOW_HTTP) ||
                         pn_settings_flag(settings, PN_SET_EMULATOR);
    policy->allow_invalid_certificates =
        pn_settings_flag(settings, PN_SET_ALLOW_INVALID_CERTIFICATES);
    policy->distrusts_system = pn_settings_flag(settings, PN_SET_DISTRUSTS_SYSTEM);
    bool is_systems_file = settings->origins[PN_SET_CA_FILE] == PN_FROM_MACHINE;
    policy->ca_file = policy->distrusts_system && is_systems_file ? NULL : values[PN_SET_CA_FILE];
    policy->ca_text = values[PN_SET_CA_TEXT];
    policy->proxy_url = values[PN_SET_PROXY_URL];
    policy->proxy_excludes = values[PN_SET_PROXY_EXCLUDES];
    policy->user_agent = values[PN_SET_USER_AGENT];
    policy->max_retries = number_or(values[PN_SET_MAX_RETRIES], (int64_t)policy->max_retries);
    read_ms(values[PN_SET_CONNECT_TIMEOUT], &policy->connect_timeout_ms);
    read_ms(values[PN_SET_REQUEST_TIMEOUT], &policy->request_timeout_ms);
    read_ms(values[PN_SET_RETRY_TIMEOUT], &policy->retry_timeout_ms);
    if (settings->is_vended) /* others cannot be renewed, and the server will say when they end */
        pn_settings_expire(settings, number_or(values[PN_SET_EXPIRES_AT], 0),
                           number_or(values[PN_SET_REFRESH_OFFSET], DEFAULT_REFRESH_OFFSET_MS));
    return join_authorities(settings, error);
}

pennon_status pn_settings_read(const pn_setting_sources *sources, pn_settings **out,
                               pennon_error *error) {
    *out = NULL;
    pn_settings *settings = pn_settings_create();
    if (!settings) return pn_out_of_memory(error);
    pennon_status status = merge(settings, sources, error);
    if (status == PENNON_OK) status = interpret(settings, error);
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
    return settings->values[setting] && pn_value_is_true(settings->values[setting]);
}

bool pn_settings_say(const pn_settings *settings, pn_setting setting, const char *words) {
    return settings->values[setting] && pn_is_among(settings->values[setting], words);
}

pennon_status pn_settings_keep(pn_settings *settings, pn_setting setting, const char *value,
                               pennon_error *error) {
    if (!value || !value[0]) return PENNON_OK;
    settings->values[setting] = pn_arena_strdup(&settings->arena, value);
    return settings->values[setting] ? PENNON_OK : pn_out_of_memory(error);
}

void pn_settings_expire(pn_settings *settings, int64_t expires_ms, int64_t margin_ms) {
    int64_t half = (expires_ms - pn_now_ms()) / 2;
    settings->expires_ms = expires_ms;
    settings->renew_ms = expires_ms - (half < margin_ms ? half : margin_ms);
}
