/* From a location and a pin to a snapshot. */
#include "table/snapshot.h"

#include "storage/location.h"
#include "table/dataset.h"
#include "table/mem_wal.h"
#include "table/refs.h"
#include "table/schema.h"
#include "table/versions.h"

static pennon_status check_pin(const pennon_open_options *options, pennon_error *error) {
    if ((options->version != 0) + (options->tag != NULL) + (options->has_as_of != 0) > 1)
        return pn_invalid(error, "give at most one of version, tag and as_of");
    if (options->version > INT64_MAX)
        return pn_invalid(error, "versions are below 2^63; a detached version cannot be opened");
    if (options->tag && options->branch)
        return pn_invalid(error, "a tag names its own branch; give the tag or the branch");
    return PENNON_OK;
}

static pn_table table_of(pn_snapshot *snapshot) {
    return (pn_table){snapshot->store, &snapshot->arena, snapshot->uri};
}

/* Sets the snapshot's branch and directory, and its version if the pin names one. */
static pennon_status resolve_names(pn_snapshot *snapshot, const pennon_open_options *options,
                                   pennon_error *error) {
    pn_table table = table_of(snapshot);
    pn_ref pin = {.version = options->version};
    if (options->tag) {
        PN_TRY(pn_ref_read(&table, PN_TAG, options->tag, &pin, error));
    } else if (options->branch && strcmp(options->branch, "main") != 0) {
        pn_ref parent;
        PN_TRY(pn_ref_read(&table, PN_BRANCH, options->branch, &parent, error));
        pin.branch = pn_arena_strdup(&snapshot->arena, options->branch);
        if (!pin.branch) return pn_out_of_memory(error);
    }
    snapshot->branch = pin.branch;
    snapshot->version = pin.version;
    return pn_branch_directory(&table, pin.branch, &snapshot->directory, error);
}

/* Names the table around the directory, or the tables in it, or else those beside it. */
static pennon_status explain_missing_table(pn_snapshot *snapshot, pennon_error *error) {
    pn_table table = table_of(snapshot);
    const char *uri = snapshot->uri;
    const char *places[] = {uri,
                            pn_arena_copy(table.arena, uri, (size_t)(strrchr(uri, '/') - uri))};
    pn_text hint = {0};
    const char *inside = strstr(uri, ".lance/");
    if (inside && !pn_location_is_remote(uri))
        pn_text_format(&hint, "; did you mean %.*s.lance?", (int)(inside - uri), uri);
    for (size_t i = 0; i < PN_COUNT(places) && places[i] && !hint.size; i++) {
        pn_names tables;
        if (pn_names_list(&table, places[i], ".lance", &tables, NULL) != PENNON_OK) continue;
        if (tables.count) pn_text_format(&hint, "; %s holds: ", pn_location_name(places[i]).text);
        pn_names_print(tables, ".lance", &hint);
    }
    if (strncmp(uri, "http", 4) == 0)
        pn_text_add(&hint, "; if the server has no index pages, name a version or a tag");
    int64_t changed_ns = 0;
    bool exists = pn_store_changed(table.store, uri, &changed_ns, NULL) == PENNON_OK;
    pennon_status status = pn_not_found(
        error, "there is no Lance table at %s: %s%s", pn_location_name(uri).text,
        exists ? "it has no manifest in _versions/" : "no such directory", pn_text_view(&hint));
    pn_text_release(&hint);
    return status;
}

static pennon_status explain_missing_version(pn_snapshot *snapshot, const char *tag,
                                             pennon_error *error) {
    pn_history history = pn_history_of(snapshot, &snapshot->arena);
    pn_version_list list;
    PN_TRY(pn_history_list(&history, &list, error));
    pn_text text = {0};
    if (snapshot->branch) pn_text_format(&text, "branch '%s' of ", snapshot->branch);
    pn_text_format(&text, "%s has no version %" PRIu64, pn_location_name(snapshot->uri).text,
                   snapshot->version);
    if (tag) pn_text_format(&text, ", which the tag '%s' names", tag);
    pn_text_add(&text, list.count ? "; its versions are: " : "; its versions are: (none)");
    pn_version_list_print(list, &text);
    pennon_status status = pn_not_found(error, "%s", pn_text_view(&text));
    pn_text_release(&text);
    return status;
}

/* Replaces the message of a PENNON_NOT_FOUND by one about the outermost thing that is missing. */
static pennon_status explain_miss(pn_snapshot *snapshot, const char *tag, bool is_listed,
                                  pennon_error *error) {
    pn_history main = {snapshot->store, &snapshot->arena, snapshot->uri, snapshot->registry, NULL};
    pn_version_list list;
    PN_TRY(pn_history_list(&main, &list, error));
    if (list.count == 0 && is_listed)
        return pn_not_found(error,
                            "it is declared, but has no data yet: there is no Lance table at %s",
                            pn_location_name(snapshot->uri).text);
    if (list.count == 0) return explain_missing_table(snapshot, error);
    if (snapshot->version) return explain_missing_version(snapshot, tag, error);
    if (snapshot->directory)
        pn_error_prefix(error, "%s", pn_location_name(snapshot->directory).text);
    return PENNON_NOT_FOUND;
}

static pennon_status find_manifest(pn_snapshot *snapshot, const pennon_open_options *options,
                                   pn_manifest *out, pennon_error *error) {
    PN_TRY(resolve_names(snapshot, options, error));
    pn_history history = pn_history_of(snapshot, &snapshot->arena);
    if (snapshot->version)
        return pn_history_read(&history, snapshot->version, &snapshot->manifest, out, error);
    if (options->has_as_of)
        return pn_history_read_as_of(&history, options->as_of_ns, &snapshot->manifest, out, error);
    return pn_history_read_latest(&history, &snapshot->manifest, out, error);
}

/* Other tools give TABLE/tree/BRANCH as the location of a branch. */
static pennon_status recognise_branch(pn_snapshot *snapshot, pn_bytes branch, pennon_error *error) {
    const size_t infix = strlen("/tree/"), size = strlen(snapshot->uri);
    if (snapshot->branch || branch.size == 0 || size <= infix + branch.size) return PENNON_OK;
    const char *name = snapshot->uri + size - branch.size;
    if (memcmp(name, branch.data, branch.size) != 0 || memcmp(name - infix, "/tree/", infix) != 0)
        return PENNON_OK;
    snapshot->branch = name;
    snapshot->uri = pn_arena_copy(&snapshot->arena, snapshot->uri, size - branch.size - infix);
    return snapshot->uri ? PENNON_OK : pn_out_of_memory(error);
}

/* `snapshot` is NULL if memory ran out. Takes the vendor in any case. */
static pennon_status create_store(pn_snapshot *snapshot, const pennon_open_options *options,
                                  const pn_listed *listed, pennon_error *error) {
    pennon_status status =
        snapshot ? pn_store_create(options->context, options->storage_options,
                                   options->storage_option_count, &snapshot->store, error)
                 : pn_out_of_memory(error);
    if (!listed) return status;
    if (status != PENNON_OK) {
        if (listed->vendor.release) listed->vendor.release(listed->vendor.user);
        return status;
    }
    snapshot->registry = listed->registry;
    return pn_store_vend(snapshot->store, listed->vended, listed->vended_count, listed->vendor,
                         error);
}

static pennon_status describe(pn_snapshot *snapshot, const pn_manifest *manifest, bool is_latest,
                              pennon_error *error) {
    snapshot->version = manifest->version;
    PN_TRY(recognise_branch(snapshot, manifest->branch, error));
    pennon_status status = pn_manifest_describe(manifest, snapshot, error);
    if (status == PENNON_OK && is_latest) status = pn_mem_wal_check_merged(snapshot, error);
    return pn_error_add_context(error, status, "version %" PRIu64 " of %s", snapshot->version,
                                pn_location_name(snapshot->directory).text);
}

/* Hands the snapshot over, or ends it. */
static pennon_status conclude(pn_snapshot *snapshot, pennon_status status, pn_snapshot **out) {
    *out = status == PENNON_OK ? snapshot : NULL;
    if (status != PENNON_OK) pn_snapshot_release(snapshot);
    return status;
}

static pennon_status load(pn_snapshot *snapshot, const char *uri,
                          const pennon_open_options *options, bool is_listed, pennon_error *error) {
    PN_TRY(check_pin(options, error));
    PN_TRY(pn_context_acquire(options->context, &snapshot->context, error));
    snapshot->cache = snapshot->context->cache;
    snapshot->index_cache = snapshot->context->index_cache;
    PN_TRY(pn_location_absolute(&snapshot->arena, uri, &snapshot->uri, error));
    PN_TRY(pn_store_check(snapshot->store, snapshot->uri, error));

    pn_manifest manifest;
    pennon_status status = find_manifest(snapshot, options, &manifest, error);
    if (status == PENNON_NOT_FOUND) return explain_miss(snapshot, options->tag, is_listed, error);
    PN_TRY(status);
    return describe(snapshot, &manifest, !pn_is_pin(options), error);
}

pennon_status pn_snapshot_open_listed(const char *uri, const pennon_open_options *options,
                                      const pn_listed *listed, pn_snapshot **out,
                                      pennon_error *error) {
    pn_snapshot *snapshot = pn_calloc(1, sizeof *snapshot);
    if (snapshot) snapshot->refs = 1;
    pennon_status status = create_store(snapshot, options, listed, error);
    if (status == PENNON_OK) status = load(snapshot, uri, options, listed != NULL, error);
    return conclude(snapshot, status, out);
}

pennon_status pn_snapshot_open(const char *uri, const pennon_open_options *options,
                               pn_snapshot **out, pennon_error *error) {
    return pn_snapshot_open_listed(uri, options ? options : &(pennon_open_options){0}, NULL, out,
                                   error);
}

/* The caller ends *out, also after a failure. */
static pennon_status create_in(const pn_branch *branch, pn_snapshot **out, pennon_error *error) {
    pn_snapshot *snapshot = *out = pn_calloc(1, sizeof *snapshot);
    if (!snapshot) return pn_out_of_memory(error);
    snapshot->refs = 1;
    snapshot->store = pn_store_retain(branch->store);
    snapshot->registry = branch->registry;
    PN_TRY(pn_context_acquire(branch->context, &snapshot->context, error));
    snapshot->cache = snapshot->context->cache;
    snapshot->index_cache = snapshot->context->index_cache;
    snapshot->uri = pn_arena_strdup(&snapshot->arena, branch->uri);
    snapshot->directory = pn_arena_strdup(&snapshot->arena, branch->directory);
    if (branch->name) snapshot->branch = pn_arena_strdup(&snapshot->arena, branch->name);
    const bool has_names =
        snapshot->uri && snapshot->directory && (snapshot->branch || !branch->name);
    return has_names ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status read_version(pn_snapshot *snapshot, uint64_t version, pennon_error *error) {
    const pn_history history = pn_history_of(snapshot, &snapshot->arena);
    pn_manifest manifest;
    PN_TRY(version ? pn_history_read(&history, version, &snapshot->manifest, &manifest, error)
                   : pn_history_read_latest(&history, &snapshot->manifest, &manifest, error));
    return describe(snapshot, &manifest, version == 0, error);
}

pennon_status pn_snapshot_read(const pn_branch *branch, uint64_t version, pn_snapshot **out,
                               pennon_error *error) {
    pn_snapshot *snapshot;
    pennon_status status = create_in(branch, &snapshot, error);
    if (status == PENNON_OK) status = read_version(snapshot, version, error);
    return conclude(snapshot, status, out);
}

static pennon_status adopt(pn_snapshot *snapshot, const char *location, pn_buffer *file,
                           pennon_error *error) {
    snapshot->manifest = *file;
    *file = (pn_buffer){0};
    snapshot->manifest_location = pn_arena_strdup(&snapshot->arena, location);
    if (!snapshot->manifest_location) return pn_out_of_memory(error);
    pn_manifest manifest;
    PN_TRY(pn_manifest_of(snapshot, &manifest, error));
    return describe(snapshot, &manifest, false, error);
}

pennon_status pn_snapshot_adopt(const pn_branch *branch, const char *location, pn_buffer *file,
                                pn_snapshot **out, pennon_error *error) {
    pn_snapshot *snapshot;
    pennon_status status = create_in(branch, &snapshot, error);
    if (status == PENNON_OK) status = adopt(snapshot, location, file, error);
    pn_buffer_release(file);
    return conclude(snapshot, status, out);
}

pn_snapshot *pn_snapshot_retain(pn_snapshot *snapshot) {
    pn_refs_add(&snapshot->refs);
    return snapshot;
}

void pn_snapshot_release(pn_snapshot *snapshot) {
    if (!snapshot || !pn_refs_drop(&snapshot->refs)) return;
    for (size_t i = 0; snapshot->dictionaries && i < snapshot->field_count; i++)
        pn_dictionary_release(snapshot->dictionaries[i]);
    for (size_t i = 0; snapshot->has_stable_row_ids && i < snapshot->fragment_count; i++) {
        const pn_lineage_source *sources = snapshot->fragments[i].lineage;
        for (size_t kind = 0; sources && kind < PN_LINEAGE_KINDS; kind++)
            pn_cached_release(sources[kind].parsed);
    }
    pn_buffer_release(&snapshot->manifest);
    pn_arena_release(&snapshot->arena);
    if (snapshot->original) {
        pn_cache_destroy(snapshot->cache);
        pn_cache_destroy(snapshot->index_cache);
        pn_snapshot_release(snapshot->original);
    } else {
        pn_store_close(snapshot->store);
    }
    pennon_context_close(snapshot->context);
    pn_free(snapshot);
}

static pennon_status describe_again(pn_snapshot *snapshot, pennon_error *error) {
    enum { CACHE_BYTES = 16 << 20 };
    const pn_snapshot *original = snapshot->original;
    if (!snapshot->cache || !snapshot->index_cache) return pn_out_of_memory(error);
    pn_cache_set_limit(snapshot->cache, CACHE_BYTES);
    pn_cache_set_limit(snapshot->index_cache, CACHE_BYTES);
    PN_TRY(pn_context_acquire(original->context, &snapshot->context, error));
    PN_TRY(pn_buffer_append(&snapshot->manifest, original->manifest.data, original->manifest.size,
                            error));
    pn_manifest manifest;
    PN_TRY(pn_manifest_parse(pn_buffer_bytes(&snapshot->manifest), &manifest, error));
    manifest.location = original->manifest_location;
    return pn_manifest_describe(&manifest, snapshot, error);
}

pennon_status pn_snapshot_uncached(pn_snapshot *snapshot, pn_snapshot **out, pennon_error *error) {
    *out = pn_malloc(sizeof **out);
    if (!*out) return pn_out_of_memory(error);
    **out = (pn_snapshot){.refs = 1,
                          .cache = pn_cache_create(),
                          .index_cache = pn_cache_create(),
                          .original = pn_snapshot_retain(snapshot),
                          .store = snapshot->store,
                          .uri = snapshot->uri,
                          .branch = snapshot->branch,
                          .version = snapshot->version,
                          .directory = snapshot->directory};
    pennon_status status = describe_again(*out, error);
    if (status == PENNON_OK) return PENNON_OK;
    pn_snapshot_release(*out);
    *out = NULL;
    return status;
}

const pn_field **pn_snapshot_field_slot(const pn_snapshot *snapshot, int32_t id) {
    if (snapshot->field_count == 0) return NULL;
    const pn_field **field = snapshot->fields_by_id;
    if ((size_t)id < snapshot->field_count && field[id]->id == id) return &field[id];
    for (size_t count = snapshot->field_count; count > 1; count -= count / 2) {
        if (field[count / 2]->id <= id) field += count / 2;
    }
    return (*field)->id == id ? field : NULL;
}

const pn_field *pn_snapshot_field(const pn_snapshot *snapshot, int32_t id) {
    const pn_field **slot = pn_snapshot_field_slot(snapshot, id);
    return slot ? *slot : NULL;
}

pn_dictionary *pn_snapshot_dictionary(const pn_snapshot *snapshot, int32_t field_id) {
    const pn_field **slot =
        snapshot->dictionaries ? pn_snapshot_field_slot(snapshot, field_id) : NULL;
    return slot ? snapshot->dictionaries[slot - snapshot->fields_by_id] : NULL;
}

static const pn_fragment *nth_by_id(const pn_snapshot *snapshot, size_t n) {
    return snapshot->fragments_by_id ? snapshot->fragments_by_id[n] : &snapshot->fragments[n];
}

const pn_fragment *pn_snapshot_fragment(const pn_snapshot *snapshot, uint64_t id) {
    if (snapshot->fragment_count == 0) return NULL;
    size_t n = 0;
    for (size_t count = snapshot->fragment_count; count > 1; count -= count / 2) {
        if (nth_by_id(snapshot, n + count / 2)->id <= id) n += count / 2;
    }
    return nth_by_id(snapshot, n)->id == id ? nth_by_id(snapshot, n) : NULL;
}
