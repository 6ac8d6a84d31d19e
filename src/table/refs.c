/*   _refs/tags/NAME.json       {"branch": null or a name, "version": 7}
 *   _refs/branches/NAME.json   {"parentBranch": null or a name, "parentVersion": 7}
 *   tree/NAME/                 the branch's own files
 *
 * In the first two NAME is percent-encoded, slashes included. */
#include "table/refs.h"

#include <stdlib.h>

#include "base/utf8.h"
#include "base/wire/json.h"
#include "storage/location.h"

enum { MOST_NAMES_PRINTED = 30 };

static const struct {
    const char *noun, *plural, *branch_key, *version_key;
} KINDS[] = {
    [PN_TAG] = {"tag", "tags", "branch", "version"},
    [PN_BRANCH] = {"branch", "branches", "parentBranch", "parentVersion"},
};

typedef struct collector {
    pn_arena *arena;
    pn_bytes suffix;
    pn_buffer names;
} collector;

static pennon_status collect_name(void *user, const char *name, pennon_error *error) {
    collector *found = user;
    size_t size = strlen(name), suffix_size = found->suffix.size;
    if (size <= suffix_size ||
        memcmp(name + size - suffix_size, found->suffix.data, suffix_size) != 0)
        return PENNON_OK;
    char *stem = pn_arena_copy(found->arena, name, size - suffix_size);
    if (!stem) return pn_out_of_memory(error);
    pn_percent_decode(stem);
    if (!pn_is_utf8(pn_bytes_of(stem))) return PENNON_OK;
    return pn_buffer_append(&found->names, &stem, sizeof stem, error);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void pn_names_sort(pn_names names) {
    qsort(names.names, names.count, sizeof(char *), compare_names);
}

pennon_status pn_names_list(const pn_table *table, const char *directory, const char *suffix,
                            pn_names *out, pennon_error *error) {
    collector found = {.arena = table->arena, .suffix = pn_bytes_of(suffix)};
    pennon_status status = pn_store_list(table->store, directory, collect_name, &found, error);
    out->count = found.names.size / sizeof(char *);
    out->names = (const char **)pn_arena_copy(table->arena, found.names.data, found.names.size);
    pn_buffer_release(&found.names);
    PN_TRY(status);
    if (!out->names) return pn_out_of_memory(error);
    pn_names_sort(*out);
    return PENNON_OK;
}

void pn_names_print(pn_names names, const char *suffix, pn_text *out) {
    for (size_t i = 0; i < pn_min(names.count, MOST_NAMES_PRINTED); i++)
        pn_text_format(out, "%s%s%s", i ? ", " : "", names.names[i], suffix);
    if (names.count > MOST_NAMES_PRINTED)
        pn_text_format(out, " and %zu more", names.count - MOST_NAMES_PRINTED);
}

pennon_status pn_ref_names(const pn_table *table, pn_ref_kind kind, pn_names *out,
                           pennon_error *error) {
    char *directory = pn_arena_format(table->arena, "%s/_refs/%s", table->uri, KINDS[kind].plural);
    if (!directory) return pn_out_of_memory(error);
    return pn_names_list(table, directory, ".json", out, error);
}

static pennon_status explain_miss(const pn_table *table, pn_ref_kind kind, const char *name,
                                  pennon_error *error) {
    pn_names names;
    PN_TRY(pn_ref_names(table, kind, &names, error));
    pn_text known = {0};
    if (kind == PN_BRANCH) pn_text_add(&known, names.count ? "main, " : "main");
    pn_names_print(names, "", &known);
    pennon_status status = pn_not_found(
        error, "%s has no %s '%.200s'; its %s are: %s", pn_location_name(table->uri).text,
        KINDS[kind].noun, name, KINDS[kind].plural, known.size ? pn_text_view(&known) : "(none)");
    pn_text_release(&known);
    return status;
}

/* No name can lead out of the directory, since its slashes are encoded. */
static pennon_status locate(const pn_table *table, pn_ref_kind kind, const char *name,
                            bool only_slashes, const char **out, pennon_error *error) {
    pn_text location = {0};
    bool is_uri =
        pn_location_is_remote(table->uri); /* which is decoded once more when it is used */
    pn_text_format(&location, "%s/_refs/%s/", table->uri, KINDS[kind].plural);
    for (const uint8_t *at = (const uint8_t *)name; *at; at++) {
        if (strchr("/\\%", *at) || (*at >= 0x80 && !only_slashes)) {
            pn_text_format(&location, "%s%02X", is_uri ? "%25" : "%", *at);
        } else if (is_uri && (*at == '?' || *at == '#')) {
            pn_text_format(&location, "%%%02X", *at);
        } else {
            pn_text_add_bytes(&location, at, 1);
        }
    }
    pn_text_add(&location, ".json");
    return pn_text_store(&location, table->arena, out, error);
}

/* Writers differ in whether they encode what is not ASCII. */
pennon_status pn_ref_locate(const pn_table *table, pn_ref_kind kind, const char *name,
                            const char **out, pennon_error *error) {
    PN_TRY(locate(table, kind, name, false, out, error));
    if (pn_is_ascii(pn_bytes_of(name))) return PENNON_OK;
    int64_t changed_ns;
    pennon_status status = pn_store_changed(table->store, *out, &changed_ns, error);
    return status == PENNON_NOT_FOUND ? locate(table, kind, name, true, out, error) : status;
}

static pennon_status parse_ref(pn_arena *arena, pn_ref_kind kind, pn_bytes text, pn_ref *out,
                               pennon_error *error) {
    json_t *root;
    PN_TRY(pn_json_try(text, &root, error));
    const json_t *branch = json_object_get(root, KINDS[kind].branch_key);
    json_int_t version = json_integer_value(json_object_get(root, KINDS[kind].version_key));
    const char *name = json_string_value(branch);
    pennon_status status = PENNON_OK;
    *out = (pn_ref){.version = (uint64_t)version};
    if (version < 1 || (branch && !name && !json_is_null(branch))) {
        status = pn_corrupt(error, "the file does not describe a %s", KINDS[kind].noun);
    } else if (name && strcmp(name, "main") != 0) {
        out->branch = pn_arena_strdup(arena, name);
        if (!out->branch) status = pn_out_of_memory(error);
    }
    json_decref(root);
    return status;
}

pennon_status pn_ref_read(const pn_table *table, pn_ref_kind kind, const char *name, pn_ref *out,
                          pennon_error *error) {
    const char *location = NULL;
    PN_TRY(pn_ref_locate(table, kind, name, &location, error));
    pn_buffer file = {0};
    pennon_status status = pn_store_read_all(table->store, location, NULL, &file, error);
    if (status == PENNON_OK) {
        status = parse_ref(table->arena, kind, pn_buffer_bytes(&file), out, error);
        status = pn_error_add_context(error, status, "%s", pn_location_name(location).text);
    }
    pn_buffer_release(&file);
    return status == PENNON_NOT_FOUND ? explain_miss(table, kind, name, error) : status;
}

pennon_status pn_branch_directory(const pn_table *table, const char *branch, const char **out,
                                  pennon_error *error) {
    *out = table->uri;
    if (!branch) return PENNON_OK;
    PN_TRY(pn_location_join(table->arena, table->uri, pn_bytes_of("tree"), out, error));
    return pn_location_join(table->arena, *out, pn_bytes_of(branch), out, error);
}
