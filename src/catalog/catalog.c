/* Making a catalog from its options. */
#include "catalog/catalog.h"

#include <strings.h>

#include "storage/http/url.h"
#include "storage/location.h"

static const pn_catalog_kind *const KINDS[] = {&pn_directory_catalog, &pn_rest_catalog,
                                               &pn_polaris_catalog};
enum { DIR = 1 << 0, REST = 1 << 1, POLARIS = 1 << 2, SERVED = REST | POLARIS };

static const struct {
    const char *key;
    unsigned kinds;
    bool is_required;
} PROPERTIES[PN_CATALOG_PROPERTY_COUNT] = {
    [PN_CATALOG_ROOT] = {"root", DIR, true},
    [PN_CATALOG_MANIFEST_ENABLED] = {"manifest_enabled", DIR, false},
    [PN_CATALOG_LISTING_ENABLED] = {"dir_listing_enabled", DIR, false},
    [PN_CATALOG_COMMIT_RETRIES] = {"commit_retries", DIR, false},
    [PN_CATALOG_URI] = {"uri", SERVED, true},
    [PN_CATALOG_DELIMITER] = {"delimiter", REST, false},
    [PN_CATALOG_WAREHOUSE] = {"warehouse", POLARIS, true},
    [PN_CATALOG_REALM] = {"realm", POLARIS, false},
    [PN_CATALOG_TOKEN_URI] = {"oauth2_server_uri", SERVED, false},
    [PN_CATALOG_SCOPE] = {"scope", SERVED, false},
    [PN_CATALOG_CERTIFICATE] = {"tls.cert_file", SERVED, false},
    [PN_CATALOG_CERTIFICATE_KEY] = {"tls.key_file", SERVED, false},
    [PN_CATALOG_AUTHORITY] = {"tls.ssl_ca_cert", SERVED, false},
    [PN_CATALOG_CHECKS_HOST_NAME] = {"tls.assert_hostname", SERVED, false},
    [PN_CATALOG_TOKEN] = {"token", SERVED, false},
    [PN_CATALOG_API_KEY] = {"api_key", REST, false},
    [PN_CATALOG_CREDENTIAL] = {"credential", SERVED, false},
};

static pn_property find_property(const char *key) {
    pn_property found = 0;
    while (found < PN_CATALOG_PROPERTY_COUNT && strcmp(key, PROPERTIES[found].key) != 0) found++;
    return found;
}

/* Lance's, for its own metrics and indexes, or for a server in front of a directory. A directory's
 * tracked versions are ordinary ones, and certificates are read anew for each connection. */
static bool has_no_effect(const char *key, unsigned kind) {
    return pn_is_among(key, "ops_metrics_enabled") ||
           (kind & SERVED && pn_is_among(key, "tls.reload_interval_seconds")) ||
           (kind & DIR &&
            pn_is_among(key, "inline_optimization_enabled table_version_tracking_enabled "
                             "dir_listing_to_manifest_migration_enabled vend_input_storage_options "
                             "vend_input_storage_options_refresh_interval_millis"));
}

bool pn_catalog_key_is_public(const char *key) {
    return find_property(key) < PN_CATALOG_CERTIFICATE || has_no_effect(key, DIR | SERVED);
}

static const char *header_name(const char *key) {
    const char *name = pn_without_prefix(key, PN_HEADER_PREFIX);
    return name ? name : pn_without_prefix(key, "header.");
}

static const char *storage_name(const char *key) {
    return pn_without_prefix(key, PN_STORAGE_PREFIX);
}

/* The key itself, if it is a storage option that shapes any connection. */
static const char *connection_name(const char *key) {
    pn_setting setting =
        pn_option_scope(key).size ? PN_SET_NOTHING : pn_option_setting(PN_WEB, key);
    return setting >= PN_SET_ALLOW_HTTP && setting <= PN_SET_MAX_RETRIES ? key : NULL;
}

static pennon_status refuse_key(const pennon_catalog *catalog, unsigned kind, const char *key,
                                pennon_error *error) {
    pn_text known = {0};
    for (size_t i = 0; i < PN_COUNT(PROPERTIES); i++) {
        if (PROPERTIES[i].kinds & kind) pn_text_format(&known, "%s, ", PROPERTIES[i].key);
    }
    if (kind & SERVED) pn_text_add(&known, "allow_http, ca_file, " PN_HEADER_PREFIX "NAME, ");
    pennon_status status = pn_unsupported(
        error, PENNON_REASON_OPTION,
        "a %s catalog has no option '%.100s'; its options include: %s" PN_STORAGE_PREFIX "KEY",
        catalog->kind->name, key, pn_text_view(&known));
    pn_text_release(&known);
    return status;
}

/* Such a location is shown in messages and plans, and paths are added to it. */
static pennon_status check_plain(const char *key, const char *uri, pennon_error *error) {
    const char *authority = strstr(uri, "://") + strlen("://");
    size_t user_size = (size_t)((const char *)pn_url_host(uri).data - authority);
    bool names_container = strncasecmp(uri, "http", 4) != 0 && !memchr(authority, ':', user_size);
    if (!strpbrk(uri, "?#") && (user_size == 0 || names_container)) return PENNON_OK;
    return pn_invalid(error,
                      "the catalog's %s may hold no user, password or query; give credentials as "
                      "options",
                      key);
}

static pennon_status settle_value(pn_arena *arena, pn_property property, const char **value,
                                  pennon_error *error) {
    const char *key = PROPERTIES[property].key;
    switch (property) {
    case PN_CATALOG_URI:
    case PN_CATALOG_TOKEN_URI:
        if (strncasecmp(*value, "https://", 8) != 0 && strncasecmp(*value, "http://", 7) != 0)
            return pn_invalid(error, "the catalog's %s must start with https:// or http://", key);
        PN_TRY(check_plain(key, *value, error));
        return property == PN_CATALOG_URI ? pn_location_absolute(arena, *value, value, error)
                                          : PENNON_OK;
    case PN_CATALOG_ROOT:
        PN_TRY(pn_location_absolute(arena, *value, value, error));
        return pn_location_scheme(*value).size ? check_plain(key, *value, error) : PENNON_OK;
    case PN_CATALOG_MANIFEST_ENABLED:
    case PN_CATALOG_LISTING_ENABLED:
    case PN_CATALOG_CHECKS_HOST_NAME:
        if (pn_value_is_flag(*value)) return PENNON_OK;
        return pn_invalid(error, "the catalog option %s must be true or false", key);
    case PN_CATALOG_COMMIT_RETRIES:
        if (!(*value)[strspn(*value, "0123456789")]) return PENNON_OK;
        return pn_invalid(error, "the catalog option %s must be a whole number", key);
    case PN_CATALOG_CREDENTIAL:
        if (strchr(*value, ':')) return PENNON_OK;
        return pn_invalid(error, "the catalog option credential must be CLIENT_ID:CLIENT_SECRET");
    case PN_CATALOG_WAREHOUSE: return pn_id_check((pn_id){value, 1}, error);
    default: return PENNON_OK;
    }
}

static pennon_status read_option(pennon_catalog *catalog, unsigned kind, pennon_option *option,
                                 pennon_error *error) {
    pn_property property = find_property(option->key);
    if (property < PN_CATALOG_PROPERTY_COUNT && PROPERTIES[property].kinds & kind) {
        if (!option->value[0])
            return pn_invalid(error, "the catalog option %s is empty", option->key);
        PN_TRY(settle_value(&catalog->arena, property, &option->value, error));
        catalog->properties[property] = option->value;
        return PENNON_OK;
    }
    const char *key = option->key;
    if (storage_name(key) || has_no_effect(key, kind) ||
        (kind & SERVED && (header_name(key) || connection_name(key))))
        return PENNON_OK;
    if (pn_without_prefix(key, "dynamic_context_provider."))
        return pn_unsupported(error, PENNON_REASON_OPTION,
                              "dynamic_context_provider names a Python class, which is not run; "
                              "give its headers as " PN_HEADER_PREFIX "NAME");
    if (kind & DIR && pn_without_prefix(key, "credential_vendor.")) {
        if (strcmp(key, "credential_vendor.enabled") != 0 || !pn_value_is_true(option->value))
            return PENNON_OK;
        return pn_unsupported(error, PENNON_REASON_OPTION,
                              "credential_vendor.enabled is not supported, and without it tables "
                              "would be read with wider rights; give the role as a storage option");
    }
    return refuse_key(catalog, kind, key, error);
}

static pennon_status read_options(pennon_catalog *catalog, unsigned kind, pn_option_list given,
                                  pennon_error *error) {
    PN_TRY(pn_options_copy(&catalog->arena, given, &catalog->options, error));
    for (size_t i = 0; i < given.count; i++)
        PN_TRY(read_option(catalog, kind, (pennon_option *)&catalog->options.items[i], error));
    for (size_t i = 0; i < PN_COUNT(PROPERTIES); i++) {
        if (PROPERTIES[i].kinds & kind && PROPERTIES[i].is_required && !catalog->properties[i])
            return pn_invalid(error, "a %s catalog needs the option %s", catalog->kind->name,
                              PROPERTIES[i].key);
    }
    if (catalog->properties[PN_CATALOG_TOKEN] && catalog->properties[PN_CATALOG_CREDENTIAL])
        return pn_invalid(error, "give the catalog a token or a credential, not both");
    return PENNON_OK;
}

/* The options to which `name_of` gives a name. */
static pennon_status gather(pennon_catalog *catalog, const char *(*name_of)(const char *key),
                            pn_option_list *out, pennon_error *error) {
    pennon_option *items = PN_NEW(&catalog->arena, pennon_option, catalog->options.count);
    if (!items) return pn_out_of_memory(error);
    *out = (pn_option_list){.items = items};
    for (size_t i = 0; i < catalog->options.count; i++) {
        const char *key = name_of(catalog->options.items[i].key);
        if (key) items[out->count++] = (pennon_option){key, catalog->options.items[i].value};
    }
    return PENNON_OK;
}

/* As in Lance, half of a client's identity is none. */
static pennon_status apply_tls(const char *const *properties, pn_http_policy *policy,
                               pennon_error *error) {
    if (properties[PN_CATALOG_CERTIFICATE] && properties[PN_CATALOG_CERTIFICATE_KEY]) {
        policy->certificate_file = properties[PN_CATALOG_CERTIFICATE];
        policy->key_file = properties[PN_CATALOG_CERTIFICATE_KEY];
    }
    const char *checks_name = properties[PN_CATALOG_CHECKS_HOST_NAME];
    if (!checks_name || pn_value_is_true(checks_name)) return PENNON_OK;
    policy->allow_other_host_names = policy->distrusts_system = true;
    if (properties[PN_CATALOG_AUTHORITY]) return PENNON_OK;
    return pn_invalid(error, "tls.assert_hostname=false needs tls.ssl_ca_cert, or any site's "
                             "certificate would do");
}

/* Somebody is waiting for the answer, so we give up sooner than on storage. */
static pennon_status set_up_connection(pennon_catalog *catalog, pennon_error *error) {
    const char *authority = catalog->properties[PN_CATALOG_AUTHORITY];
    const pennon_option defaults[] = {{"client_max_retries", "5"}, {"ca_file", authority}};
    pn_setting_sources sources = {.cloud = PN_WEB};
    PN_TRY(gather(catalog, connection_name, &sources.given, error));
    PN_TRY(pn_options_layer(&catalog->arena, (pn_option_list){defaults, authority ? 2 : 1},
                            sources.given, &sources.given, error));
    PN_TRY(pn_settings_read(&sources, &catalog->connection, error));
    return apply_tls(catalog->properties, &catalog->connection->policy, error);
}

static pennon_status load(pennon_catalog *catalog, const char *kind, pn_option_list given,
                          pennon_error *error) {
    size_t index = 0;
    while (index < PN_COUNT(KINDS) && strcmp(kind, KINDS[index]->name) != 0) index++;
    if (index == PN_COUNT(KINDS))
        return pn_unsupported(
            error, PENNON_REASON_OPTION,
            "there is no kind of catalog '%.*s'; the kinds are: dir, rest, polaris",
            (int)pn_min(strcspn(kind, ":"), 40), kind);
    catalog->kind = KINDS[index];
    PN_TRY(read_options(catalog, 1U << index, given, error));
    PN_TRY(gather(catalog, storage_name, &catalog->storage, error));
    PN_TRY(gather(catalog, header_name, &catalog->headers, error));
    return set_up_connection(catalog, error);
}

pennon_status pennon_catalog_open(const char *kind, const pennon_option *options,
                                  uint64_t option_count, pennon_catalog **out,
                                  pennon_error *error) {
    *out = NULL;
    pennon_catalog *catalog = pn_calloc(1, sizeof *catalog);
    if (!catalog) return pn_out_of_memory(error);
    catalog->refs = 1;
    pennon_status status =
        load(catalog, kind ? kind : "", (pn_option_list){options, option_count}, error);
    if (status == PENNON_OK) {
        *out = catalog;
    } else {
        pennon_catalog_close(catalog);
    }
    return status;
}

void pennon_catalog_close(pennon_catalog *catalog) {
    if (!catalog || !pn_refs_drop(&catalog->refs)) return;
    pn_settings_release(catalog->token.current);
    pn_settings_release(catalog->connection);
    pn_arena_release(&catalog->arena);
    pn_free(catalog);
}

const char *pennon_catalog_location(const pennon_catalog *catalog) {
    const char *root = catalog->properties[PN_CATALOG_ROOT];
    return root ? root : catalog->properties[PN_CATALOG_URI];
}
