/*   [profile work]              in the file of credentials, just [work]
 *   region = eu-west-1          # a comment
 *   services = mine
 *   [services mine]
 *   s3 =                        indented lines belong to a key without a value
 *     endpoint_url = https://... */
#include "storage/cloud/aws/profile.h"

#include "storage/small_file.h"

/* A section's header is one without a key. Later ones come first. */
typedef struct pn_profile_entry {
    const char *kind, *name;
    const char *parent, *key, *value;
    const struct pn_profile_entry *next;
} pn_profile_entry;

static char *trim(char *text) {
    text += strspn(text, " \t");
    for (size_t size = strlen(text); size && strchr(" \t\r", text[size - 1]);) text[--size] = '\0';
    return text;
}

static void cut_comment(char *line) {
    for (char *at = line; (at = strpbrk(at, "#;")); at++) {
        if (at == line || at[-1] == ' ' || at[-1] == '\t') {
            *at = '\0';
            return;
        }
    }
}

static pn_profile_entry read_header(char *line) {
    line[strcspn(line, "]")] = '\0';
    line = trim(line + 1);
    size_t size = strcspn(line, " \t");
    char *name = line + size, after = *name;
    *name = '\0';
    if (after && pn_is_among(line, "profile sso-session services"))
        return (pn_profile_entry){.kind = line, .name = trim(name + 1), .parent = ""};
    *name = after;
    return (pn_profile_entry){.kind = "profile", .name = line, .parent = ""};
}

static void read_assignment(char *line, bool is_indented, pn_profile_entry *entry) {
    if (!is_indented) {
        entry->parent = "";
    } else if (entry->key && !entry->parent[0] && !entry->value[0]) {
        entry->parent = entry->key;
    }
    entry->key = trim(strsep(&line, "="));
    entry->value = trim(line);
}

static bool read_entries(char *text, pn_arena *arena, const pn_profile_entry **entries) {
    pn_profile_entry entry = {0};
    for (char *line; (line = strsep(&text, "\n"));) {
        cut_comment(line);
        char *start = trim(line);
        if (start[0] == '[') {
            entry = read_header(start);
        } else if (entry.kind && strchr(start, '=')) {
            read_assignment(start, start != line, &entry);
        } else {
            continue;
        }
        pn_profile_entry *added = PN_NEW(arena, pn_profile_entry, 1);
        if (!added) return false;
        entry.next = *entries;
        *added = entry;
        *entries = added;
    }
    return true;
}

enum { FILE_COUNT = 2 };

static void name_files(const pn_settings *settings, const char *files[FILE_COUNT]) {
    const char *const *values = settings->values;
    files[0] = values[PN_SET_CONFIG_FILE] ? values[PN_SET_CONFIG_FILE] : "~/.aws/config";
    files[1] =
        values[PN_SET_CREDENTIALS_FILE] ? values[PN_SET_CREDENTIALS_FILE] : "~/.aws/credentials";
}

pennon_status pn_profile_read(const pn_settings *settings, pn_arena *arena, pn_section *out,
                              pennon_error *error) {
    const char *files[FILE_COUNT], *name = settings->values[PN_SET_PROFILE];
    name_files(settings, files);
    *out = (pn_section){.kind = "profile", .name = name ? name : "default"};
    for (size_t i = 0; i < FILE_COUNT; i++) {
        char *text = NULL;
        pennon_status status = pn_small_file_read(arena, files[i], &text);
        if (status == PENNON_OUT_OF_MEMORY ||
            (status == PENNON_OK && !read_entries(text, arena, &out->entries)))
            return pn_out_of_memory(error);
    }
    return PENNON_OK;
}

/* Any entry of the section if `key` is NULL. */
static const pn_profile_entry *find_entry(pn_section section, const char *parent, const char *key) {
    for (const pn_profile_entry *at = section.name ? section.entries : NULL; at; at = at->next) {
        if (strcmp(at->kind, section.kind) != 0 || strcmp(at->name, section.name) != 0) continue;
        if (!key || (at->key && pn_is_among(at->key, key) && strcmp(at->parent, parent) == 0))
            return at;
    }
    return NULL;
}

static const char *get_below(pn_section section, const char *parent, const char *key) {
    const pn_profile_entry *entry = find_entry(section, parent, key);
    return entry && entry->value[0] ? entry->value : NULL;
}

bool pn_section_exists(pn_section section) { return find_entry(section, "", NULL) != NULL; }

const char *pn_section_get(pn_section section, const char *key) {
    return get_below(section, "", key);
}

static pennon_status fill_in(pn_settings *settings, pn_setting setting, const char *value,
                             pennon_error *error) {
    if (!value || settings->origins[setting] != PN_UNSET) return PENNON_OK;
    settings->origins[setting] = PN_FROM_MACHINE;
    return pn_settings_keep(settings, setting, value, error);
}

/* The default profile does not lead a program's own keys, or a catalog's, to another server. */
static bool endpoints_apply(const pn_settings *settings, pn_section profile) {
    const char *ignores = pn_section_get(profile, "ignore_configured_endpoint_urls");
    if (pn_settings_flag(settings, PN_SET_IGNORES_PROFILE_ENDPOINT) ||
        (ignores && pn_value_is_true(ignores)))
        return false;
    return settings->values[PN_SET_PROFILE] || settings->origins[PN_SET_KEY] <= PN_FROM_MACHINE;
}

static pennon_status apply(pn_settings *settings, pn_section profile, pennon_error *error) {
    static const struct {
        pn_setting setting;
        const char *service;
    } endpoints[] = {{PN_SET_ENDPOINT, "s3"},
                     {PN_SET_TOKEN_ENDPOINT, "sts"},
                     {PN_SET_SSO_ENDPOINT, "sso"},
                     {PN_SET_OIDC_ENDPOINT, "sso_oidc"}};
    static const struct {
        pn_setting setting;
        const char *key;
    } others[] = {{PN_SET_REGION, "region"},
                  {PN_SET_METADATA_ENDPOINT, "ec2_metadata_service_endpoint"},
                  {PN_SET_METADATA_MODE, "ec2_metadata_service_endpoint_mode"},
                  {PN_SET_METADATA_V1_DISABLED, "ec2_metadata_v1_disabled"}};
    for (size_t i = 0; i < PN_COUNT(others); i++)
        PN_TRY(fill_in(settings, others[i].setting, pn_section_get(profile, others[i].key), error));
    pn_section services =
        pn_section_beside(profile, "services", pn_section_get(profile, "services"));
    for (size_t i = 0; i < PN_COUNT(endpoints) && endpoints_apply(settings, profile); i++) {
        const char *own = get_below(services, endpoints[i].service, "endpoint_url");
        PN_TRY(fill_in(settings, endpoints[i].setting,
                       own ? own : pn_section_get(profile, "endpoint_url"), error));
    }
    return PENNON_OK;
}

pennon_status pn_profile_complete(pn_settings *settings, pennon_error *error) {
    pn_arena arena = {0};
    pn_section profile;
    pennon_status status = pn_profile_read(settings, &arena, &profile, error);
    if (status == PENNON_OK) status = apply(settings, profile, error);
    pn_arena_release(&arena);
    PN_TRY(status);
    const char *files[FILE_COUNT + 1] = {[FILE_COUNT] = settings->values[PN_SET_IDENTITY_FILE]};
    name_files(settings, files);
    return pn_settings_identify(settings, PN_S3, files, PN_COUNT(files), error);
}
