#include "write/maintenance/inventory.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "base/uuid.h"
#include "base/wire/protobuf.h"
#include "format/flags.h"
#include "format/fragment.h"
#include "format/index.h"
#include "storage/location.h"
#include "storage/write.h"
#include "table/mem_wal.h"
#include "table/versions.h"

static const char *const FOLDERS[] = {
    [PN_ROLE_MANIFEST] = "_versions",        [PN_ROLE_DATA] = "data",
    [PN_ROLE_DELETIONS] = "_deletions",      [PN_ROLE_INDEX] = "_indices",
    [PN_ROLE_TRANSACTION] = "_transactions",
};

/* The others may name files from inside other files, or in fields that we do not know. */
enum {
    UNDERSTOOD_FLAGS =
        PN_FLAGS_COPIED & ~(PN_FLAG_MANAGED_BLOBS | PN_FLAG_REUSE_TRANSITIONS | PN_FLAG_CLUSTERING)
};

static pennon_status refuse(const char *feature, pennon_error *error) {
    return pn_unsupported(
        error, PENNON_REASON_FEATURE_FLAG,
        "the table has %s, and Pennon " PENNON_VERSION " does not clean up such a table", feature);
}

static bool cut_suffix(pn_bytes *name, const char *suffix) {
    const size_t size = strlen(suffix);
    if (name->size <= size || memcmp(name->data + name->size - size, suffix, size) != 0)
        return false;
    name->size -= size;
    return true;
}

static bool is_uuid(pn_bytes name) {
    char text[PN_UUID_SIZE] = "";
    uint8_t bytes[PN_UUID_BYTES];
    if (name.size != sizeof text - 1) return false;
    memcpy(text, name.data, name.size);
    return pn_uuid_parse(text, bytes);
}

/* Completes a file that has the role of its folder, from its path in that. False if it is unknown.
 */
static bool recognise(const char *path, pn_listed_file *file) {
    file->name = (pn_bytes){(const uint8_t *)path, strcspn(path, "/")};
    const char *inner = path[file->name.size] ? path + file->name.size + 1 : NULL;
    if (inner && file->role == PN_ROLE_INDEX) return is_uuid(file->name);
    if (inner && (file->role != PN_ROLE_DATA || strchr(inner, '/'))) return false;
    if (inner) {
        pn_bytes blob = pn_bytes_of(inner);
        if (cut_suffix(&blob, ".blob")) return true;
    } else if (file->role == PN_ROLE_MANIFEST && cut_suffix(&file->name, ".manifest")) {
        file->version = pn_version_of_name(path);
        return true;
    } else if ((file->role == PN_ROLE_DATA && cut_suffix(&file->name, ".lance")) ||
               (file->role == PN_ROLE_TRANSACTION && cut_suffix(&file->name, ".txn")) ||
               (file->role == PN_ROLE_DELETIONS &&
                (cut_suffix(&file->name, ".arrow") || cut_suffix(&file->name, ".bin")))) {
        return true;
    }
    file->role = PN_ROLE_TEMPORARY;
    return pn_without_prefix(inner ? inner : path, ".tmp");
}

typedef struct folder {
    pn_inventory *inventory;
    pn_file_role role;
} folder;

static pennon_status add_file(void *user, const pn_file_info *info, pennon_error *error) {
    const folder *in = user;
    if (in->role == PN_ROLE_MANIFEST && strstr(info->path, ".manifest-"))
        return refuse("a staged manifest, so a catalog or another store manages its versions",
                      error);
    pn_listed_file file = {.role = in->role, .size = info->size, .modified_ns = info->modified_ns};
    file.path = pn_arena_format(&in->inventory->arena, "%s/%s", FOLDERS[in->role], info->path);
    if (!file.path) return pn_out_of_memory(error);
    if (!pn_is_utf8(pn_bytes_of(file.path)) || !pn_path_stays_below(pn_bytes_of(file.path)) ||
        !recognise(file.path + strlen(FOLDERS[in->role]) + 1, &file))
        return PENNON_OK;
    in->inventory->manifest_count += file.role == PN_ROLE_MANIFEST;
    return pn_buffer_append(&in->inventory->list, &file, sizeof file, error);
}

static int compare_names(const pn_listed_file *file, pn_file_role role, pn_bytes name) {
    if (file->role != role) return file->role < role ? -1 : 1;
    const size_t shared = pn_min(file->name.size, name.size);
    const int order = shared ? memcmp(file->name.data, name.data, shared) : 0;
    return order ? order : (file->name.size > name.size) - (file->name.size < name.size);
}

static int compare_files(const void *a, const void *b) {
    const pn_listed_file *left = a, *right = b;
    if (left->role == right->role && left->version != right->version)
        return left->version < right->version ? -1 : 1;
    const int order = compare_names(left, right->role, right->name);
    return order ? order : strcmp(left->path, right->path);
}

pennon_status pn_inventory_take(const pn_branch *branch, pn_inventory *out, pennon_error *error) {
    for (size_t role = 0; role < PN_COUNT(FOLDERS); role++) {
        const char *directory;
        folder in = {out, (pn_file_role)role};
        PN_TRY(pn_location_join(&out->arena, branch->directory, pn_bytes_of(FOLDERS[role]),
                                &directory, error));
        PN_TRY(pn_store_walk(branch->store, directory, add_file, &in, error));
    }
    out->files = (pn_listed_file *)out->list.data;
    out->count = out->list.size / sizeof *out->files;
    if (out->count) qsort(out->files, out->count, sizeof *out->files, compare_files);
    return PENNON_OK;
}

void pn_inventory_release(pn_inventory *inventory) {
    pn_buffer_release(&inventory->list);
    pn_arena_release(&inventory->arena);
}

/* The place of the first file of that name, if there is one. */
static size_t place_of(const pn_inventory *self, pn_file_role role, pn_bytes name) {
    size_t low = self->manifest_count, high = self->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (compare_names(&self->files[middle], role, name) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void mark(pn_inventory *self, pn_file_role role, pn_bytes path, bool has_base,
                 pn_file_use use) {
    const uint8_t *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    if ((has_base || slash) && use != PN_FILE_NEEDED) return;
    const size_t skipped = slash ? (size_t)(slash - path.data) + 1 : 0;
    const pn_bytes name = {slash ? slash + 1 : path.data, path.size - skipped};
    for (size_t at = place_of(self, role, name);
         at < self->count && compare_names(&self->files[at], role, name) == 0; at++) {
        if (self->files[at].use < use) self->files[at].use = use;
    }
}

static pennon_status malformed(pennon_error *error) {
    return pn_corrupt(error, "the manifest is malformed");
}

static pennon_status mark_data_file(pn_inventory *self, pn_bytes message, pn_file_use use,
                                    pennon_error *error) {
    pn_proto_field at[PN_DATA_FILE_BASE + 1];
    if (!pn_proto_fields(message, at, PN_COUNT(at))) return malformed(error);
    pn_bytes path = at[PN_DATA_FILE_PATH].bytes;
    if (path.size == 0) return malformed(error);
    const bool is_plain = cut_suffix(&path, ".lance");
    mark(self, PN_ROLE_DATA, path, at[PN_DATA_FILE_BASE].number || !is_plain, use);
    return PENNON_OK;
}

static pennon_status mark_deletions(pn_inventory *self, uint64_t fragment_id, pn_bytes message,
                                    pn_file_use use, pennon_error *error) {
    pn_proto_field at[PN_DELETIONS_BASE + 1];
    if (!pn_proto_fields(message, at, PN_COUNT(at))) return malformed(error);
    if (at[PN_DELETIONS_KIND].value > 1) return refuse("deletion files of an unknown kind", error);
    char name[64];
    (void)snprintf(name, sizeof name, "%" PRIu64 "-%" PRIu64 "-%" PRIu64, fragment_id,
                   at[PN_DELETIONS_READ_VERSION].value, at[PN_DELETIONS_ID].value);
    mark(self, PN_ROLE_DELETIONS, pn_bytes_of(name), at[PN_DELETIONS_BASE].number, use);
    return PENNON_OK;
}

static pennon_status mark_fragment(pn_inventory *self, pn_bytes message, pn_file_use use,
                                   pennon_error *error) {
    uint64_t id = 0;
    pn_proto_field deletions = {0};
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        switch (field.number) {
        case PN_FRAGMENT_ID: id = field.value; break;
        case PN_FRAGMENT_FILES: PN_TRY(mark_data_file(self, field.bytes, use, error)); break;
        case PN_FRAGMENT_DELETIONS: deletions = field; break;
        case PN_FRAGMENT_ROW_IDS_FILE:
        case PN_FRAGMENT_UPDATED_AT_FILE:
        case PN_FRAGMENT_CREATED_AT_FILE: return refuse("external row id files", error);
        case PN_FRAGMENT_OVERLAYS: return refuse("overlay files", error);
        default: break;
        }
    }
    if (in.overrun) return malformed(error);
    return deletions.number ? mark_deletions(self, id, deletions.bytes, use, error) : PENNON_OK;
}

static pennon_status mark_indexes(pn_inventory *self, const pn_manifest *manifest, pn_file_use use,
                                  pennon_error *error) {
    pn_bytes section;
    if (!pn_manifest_section(manifest->file, manifest->index_section, &section))
        return malformed(error);
    pn_cursor in = pn_cursor_over(section);
    for (pn_proto_field field, at[PN_INDEX_ENTRY_BASE + 1]; pn_proto_next(&in, &field);) {
        if (field.number != PN_INDEX_SECTION_ENTRIES) continue;
        if (!pn_proto_fields(field.bytes, at, PN_COUNT(at))) return malformed(error);
        if (pn_bytes_equal(at[PN_INDEX_ENTRY_NAME].bytes, pn_bytes_of(PN_MEM_WAL_INDEX)))
            return refuse("a MemWAL", error);
        const pn_bytes uuid = pn_proto_bytes(at[PN_INDEX_ENTRY_UUID].bytes, PN_INDEX_UUID_BYTES);
        if (uuid.size != PN_UUID_BYTES) return malformed(error);
        mark(self, PN_ROLE_INDEX, pn_bytes_of(pn_uuid_print(uuid.data).text),
             at[PN_INDEX_ENTRY_BASE].number, use);
    }
    return in.overrun ? malformed(error) : PENNON_OK;
}

pennon_status pn_inventory_mark(pn_inventory *self, const pn_manifest *manifest, pn_file_use use,
                                pennon_error *error) {
    PN_TRY(pn_flags_check_writable(manifest->reader_flags | manifest->writer_flags,
                                   UNDERSTOOD_FLAGS, "clean up", error));
    pn_cursor in = pn_cursor_over(manifest->message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == PN_MANIFEST_FRAGMENTS)
            PN_TRY(mark_fragment(self, field.bytes, use, error));
    }
    pn_bytes transaction = manifest->transaction_file;
    if (cut_suffix(&transaction, ".txn")) mark(self, PN_ROLE_TRANSACTION, transaction, false, use);
    return manifest->has_indexes ? mark_indexes(self, manifest, use, error) : PENNON_OK;
}

bool pn_inventory_names_transaction(const pn_inventory *self, const char *file) {
    pn_bytes name = pn_bytes_of(file);
    if (!cut_suffix(&name, ".txn")) return false;
    const size_t at = place_of(self, PN_ROLE_TRANSACTION, name);
    return at < self->count && compare_names(&self->files[at], PN_ROLE_TRANSACTION, name) == 0 &&
           self->files[at].use != PN_FILE_UNNAMED;
}
