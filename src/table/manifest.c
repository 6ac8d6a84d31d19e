/* A manifest file:
 *
 *   sections that a scan does not need: the indexes, the transaction
 *   u32 size, then a Manifest message
 *   u64 position of that size, u16 major, u16 minor, "LANC"
 *
 *   Manifest   2 fragments, 3 version, 6 position of the indexes, 7 commit time (1 seconds,
 *              2 nanoseconds), 9 reader flags, 13 writer (1 library, 2 release), 18 bases,
 *              20 branch; for the rest see schema.c
 *   base       1 id, 3 is a table's root, 4 location */
#include "table/manifest.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/utf8.h"
#include "base/wire/protobuf.h"
#include "storage/location.h"
#include "table/fragment_list.h"
#include "table/schema.h"

enum { FOOTER_SIZE = 16, MANIFEST_BASES = 18, FLAG_STABLE_ROW_IDS = 1 << 1 };

/* The reader flags, by bit. Some that concern only writers or indexes ask nothing of a scan. */
static const struct {
    const char *name;
    bool is_read;
} FLAGS[] = {
    {"deletion files", true},
    {"stable row ids", true},
    {"files of format 2", true},
    {"table configuration", true},
    {"base paths", true},
    {"no transaction files", true},
    {"overlay files", false},
    {"covering indexes", true},
    {"mixed file versions", true},
    {"a fragment reuse index with stable row ids", true},
    {"a fragment reuse index with transitions", true},
    {"row lineage in hidden columns", true},
    {"a fragment tree", false},
    {"independent covering fields", true},
    {"managed blobs", true},
    {"field ids that are never reused", true},
    {"zone seeds in data files", true},
    {"clustering and fragment metadata", true},
    {"indexes of row addresses", true},
    {"deletions inside the manifest", true},
};

static pennon_status check_flags(uint64_t flags, pennon_error *error) {
    for (; flags; flags &= flags - 1) {
        unsigned bit = (unsigned)__builtin_ctzll(flags);
        if (bit < PN_COUNT(FLAGS) && FLAGS[bit].is_read) continue;
        return pn_unsupported(error, PENNON_REASON_FEATURE_FLAG,
                              "the table uses %s (reader feature flag %" PRIu64
                              ", bit %u), which Pennon " PENNON_VERSION " does not read",
                              bit < PN_COUNT(FLAGS) ? FLAGS[bit].name : "an unknown feature",
                              (uint64_t)1 << bit, bit);
    }
    return PENNON_OK;
}

/* Fields 1 and 2 of a small message. */
static bool read_pair(pn_bytes message, pn_proto_field pair[2]) {
    pair[0] = pair[1] = (pn_proto_field){0};
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number <= 2) pair[field.number - 1] = field;
    }
    return !in.overrun;
}

static bool read_time(pn_bytes message, int64_t *out_ns) {
    pn_proto_field pair[2];
    return read_pair(message, pair) &&
           !__builtin_mul_overflow((int64_t)pair[0].value, 1000000000, out_ns) &&
           !__builtin_add_overflow(*out_ns, (int64_t)pair[1].value, out_ns);
}

static bool read_writer(pn_bytes message, pn_manifest *out) {
    pn_proto_field pair[2];
    if (!read_pair(message, pair)) return false;
    out->writer_library = pair[0].bytes;
    out->writer_release = pair[1].bytes;
    return pn_is_utf8(out->writer_library) && pn_is_utf8(out->writer_release);
}

static pennon_status find_message(pn_bytes file, pn_bytes *out, pennon_error *error) {
    if (file.size < FOOTER_SIZE || memcmp(file.data + file.size - 4, "LANC", 4) != 0)
        return pn_corrupt(error, "not a manifest, or one that is cut short");
    pn_cursor in = pn_cursor_over((pn_bytes){file.data, file.size - FOOTER_SIZE});
    pn_cursor_bytes(&in, pn_load(file.data + file.size - FOOTER_SIZE, 8));
    *out = pn_cursor_bytes(&in, pn_cursor_u32le(&in));
    if (in.overrun || in.left) return pn_corrupt(error, "the manifest does not fill its place");
    return PENNON_OK;
}

pennon_status pn_manifest_parse(pn_bytes file, pn_manifest *out, pennon_error *error) {
    *out = (pn_manifest){0};
    PN_TRY(find_message(file, &out->message, error));
    bool is_sound = true;
    pn_cursor in = pn_cursor_over(out->message);
    for (pn_proto_field field; is_sound && pn_proto_next(&in, &field);) {
        switch (field.number) {
        case 2: out->fragment_count++; break;
        case 3: out->version = field.value; break;
        case 6:
            out->has_indexes = true;
            out->index_section = field.value;
            break;
        case 7: is_sound = read_time(field.bytes, &out->committed_ns); break;
        case 9: out->reader_flags = field.value; break;
        case 13: is_sound = read_writer(field.bytes, out); break;
        case MANIFEST_BASES: out->base_count++; break;
        case 20: out->branch = field.bytes; break;
        default: break;
        }
    }
    return is_sound && !in.overrun ? PENNON_OK : pn_corrupt(error, "the manifest is malformed");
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
        if (field.number == 1) out->id = (uint32_t)field.value;
        if (field.number == 3) out->is_table = field.value != 0;
        if (field.number == 4) stored = field.bytes;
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
        if (field.number == MANIFEST_BASES)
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
    PN_TRY(check_flags(manifest->reader_flags, error));
    snapshot->has_stable_row_ids = manifest->reader_flags & FLAG_STABLE_ROW_IDS;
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
    pn_cursor file = pn_cursor_over(pn_buffer_bytes(&snapshot->manifest));
    pn_cursor_bytes(&file, snapshot->index_section);
    *out = pn_cursor_bytes(&file, pn_cursor_u32le(&file));
    return snapshot->has_indexes && !file.overrun;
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
