#include "table/manifest.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/wire/protobuf.h"
#include "format/flags.h"
#include "storage/location.h"
#include "table/fragment_list.h"
#include "table/schema.h"

pennon_status pn_manifest_of(const pn_snapshot *snapshot, pn_manifest *out, pennon_error *error) {
    PN_TRY(pn_manifest_parse(pn_buffer_bytes(&snapshot->manifest), out, error));
    out->location = snapshot->manifest_location;
    return PENNON_OK;
}

/* A branch refers to its table, or to the branch that it came from, by the path that its writer
 * opened. If that was relative, the writer's directory is unknown, but the table is this one. */
static const char *base_in_own_table(pn_snapshot *snapshot, const char *path) {
    if (!snapshot->branch || path[0] == '/' || pn_location_scheme(path).size) return path;
    const char *tree = strstr(path, "/tree/");
    size_t size = tree ? (size_t)(tree - path) : strlen(path);
    while (size > 0 && path[size - 1] == '/') size--;
    const char *slash = memrchr(path, '/', size), *table_name = strrchr(snapshot->uri, '/') + 1;
    const char *name = slash ? slash + 1 : path;
    pn_bytes base_name = {(const uint8_t *)name, (size_t)(path + size - name)};
    if (!pn_bytes_equal(base_name, pn_bytes_of(table_name))) return path;
    return pn_arena_format(&snapshot->arena, "%s%s", snapshot->uri, path + size);
}

static pennon_status read_base(pn_snapshot *snapshot, pn_bytes message, pn_base *out,
                               pennon_error *error) {
    pn_bytes stored = {0};
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == PN_BASE_ID) out->id = (uint32_t)field.value;
        if (field.number == PN_BASE_IS_TABLE) out->is_table = field.value != 0;
        if (field.number == PN_BASE_LOCATION) stored = field.bytes;
    }
    if (in.overrun || stored.size == 0 || memchr(stored.data, 0, stored.size))
        return pn_corrupt(error, "a base path is malformed");
    const char *path = pn_arena_copy(&snapshot->arena, stored.data, stored.size);
    if (path && out->is_table) path = base_in_own_table(snapshot, path);
    if (!path) return pn_out_of_memory(error);
    PN_TRY(pn_location_absolute(&snapshot->arena, path, &out->location, error));
    if (pn_location_is_remote(snapshot->uri) && !pn_location_is_remote(out->location))
        return pn_corrupt(error, "a remote table's base path may not name a local directory");
    return pn_store_name_base(snapshot->store, out->id, out->location, error);
}

static int compare_bases(const void *a, const void *b) {
    uint32_t left = ((const pn_base *)a)->id, right = ((const pn_base *)b)->id;
    return (left > right) - (left < right);
}

static pennon_status read_bases(const pn_manifest *manifest, pn_snapshot *snapshot,
                                pennon_error *error) {
    if (manifest->base_count == 0) return PENNON_OK;
    pn_base *bases = PN_NEW(&snapshot->arena, pn_base, manifest->base_count);
    if (!bases) return pn_out_of_memory(error);
    snapshot->bases = bases;
    pn_cursor in = pn_cursor_over(manifest->message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == PN_MANIFEST_BASES)
            PN_TRY(read_base(snapshot, field.bytes, &bases[snapshot->base_count++], error));
    }
    qsort(bases, snapshot->base_count, sizeof *bases, compare_bases);
    for (size_t i = 1; i < snapshot->base_count; i++) {
        if (bases[i].id == bases[i - 1].id)
            return pn_corrupt(error, "two base paths have the id %" PRIu32, bases[i].id);
    }
    return PENNON_OK;
}

const pn_base *pn_snapshot_base(const pn_snapshot *snapshot, uint64_t id) {
    if (snapshot->base_count == 0 || id > UINT32_MAX) return NULL;
    return bsearch(&(pn_base){.id = (uint32_t)id}, snapshot->bases, snapshot->base_count,
                   sizeof(pn_base), compare_bases);
}

static const char *name_writer(pn_arena *arena, pn_bytes library, pn_bytes release) {
    if (library.size == 0 || release.size == 0) return "";
    char *name = pn_arena_alloc(arena, library.size + release.size + 2, 1);
    if (!name) return NULL;
    memcpy(name, library.data, library.size);
    name[library.size] = ' ';
    memcpy(name + library.size + 1, release.data, release.size);
    return name;
}

static pennon_status describe_rows(const pn_manifest *manifest, pn_snapshot *snapshot,
                                   pennon_error *error) {
    PN_TRY(pn_flags_check_readable(manifest->reader_flags, error));
    snapshot->has_stable_row_ids = manifest->reader_flags & PN_FLAG_STABLE_ROW_IDS;
    snapshot->writer =
        name_writer(&snapshot->arena, manifest->writer_library, manifest->writer_release);
    if (!snapshot->writer) return pn_out_of_memory(error);
    PN_TRY(read_bases(manifest, snapshot, error));
    return pn_fragment_list_parse(snapshot, manifest, error);
}

pennon_status pn_manifest_describe(const pn_manifest *manifest, pn_snapshot *snapshot,
                                   pennon_error *error) {
    snapshot->manifest_location = manifest->location;
    snapshot->digest = pn_hash(snapshot->manifest.data, snapshot->manifest.size, 0);
    snapshot->identity =
        pn_hash(snapshot->directory, strlen(snapshot->directory), snapshot->digest);
    snapshot->committed_ns = manifest->committed_ns;
    snapshot->has_indexes = manifest->has_indexes;
    snapshot->index_section = manifest->index_section;
    PN_TRY(describe_rows(manifest, snapshot, error));
    return pn_schema_parse(snapshot, manifest->message, error);
}

bool pn_manifest_index_section(const pn_snapshot *snapshot, pn_bytes *out) {
    return snapshot->has_indexes &&
           pn_manifest_section(pn_buffer_bytes(&snapshot->manifest), snapshot->index_section, out);
}

pennon_status pn_manifest_count_rows(const pn_manifest *manifest, const pn_snapshot *sibling,
                                     uint64_t *out, pennon_error *error) {
    pn_snapshot partial = {.store = sibling->store,
                           .uri = sibling->uri,
                           .branch = sibling->branch,
                           .directory = sibling->directory};
    pennon_status status = describe_rows(manifest, &partial, error);
    *out = partial.live_rows;
    pn_arena_release(&partial.arena);
    return status;
}
