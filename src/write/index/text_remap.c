/*   INVERTED   part_N_docs.lance      _rowid, _num_tokens: a row for each document
 *              the other files        refer to documents by their places there, and are copied
 *   NGRAM      ngram_postings.lance   tokens, posting_list: a 64-bit Roaring bitmap of addresses
 *
 * A document cannot be taken out, so that of a dropped row keeps its old address. The entry goes on
 * listing the old fragment, and Lance then masks it, as it does for any fragment that is gone. */
#include "write/index/text_remap.h"

#include <stdlib.h>

#include "base/wire/roaring.h"
#include "file/container_format.h"
#include "format/index.h"
#include "format/message.h"
#include "index/file.h"
#include "storage/location.h"
#include "storage/write.h"
#include "table/files.h"
#include "write/index/file_writer.h"

enum { COPIED_BYTES = 8 << 20, MOST_LISTED_FRAGMENTS = 1 << 26 };

typedef struct remapper {
    const struct text_kind *kind;
    const pn_snapshot *table; /* before the compaction */
    const pn_segment *segment;
    pn_index_build build;
    pn_workspace work;
    size_t address_files;
    pn_buffer names;
} remapper;

/* The files with addresses have two columns. */
typedef struct text_kind {
    const char *type;
    uint64_t newest, newest_with_ids; /* of its versions */
    const char *prefix, *suffix;      /* of those files' names */
    const char *names[2];
    pn_type_id types[2];
    const char *key; /* the only one of their metadata, or NULL */
    size_t batch_rows;
    pennon_status (*rename)(remapper *self, pn_array *columns, pennon_error *error);
    bool keeps_dropped_rows;
} text_kind;

static pennon_status rename_all(remapper *self, uint64_t *names, size_t count,
                                pennon_error *error) {
    PN_TRY(pn_cancel_scope_check(error));
    return pn_old_segments_rename(&self->build, self->build.old, self->segment, names, count,
                                  error);
}

static pennon_status rename_documents(remapper *self, pn_array *columns, pennon_error *error) {
    uint64_t *stored = (uint64_t *)columns->values.data;
    self->names.size = 0;
    PN_TRY(pn_buffer_append(&self->names, stored, columns->length * sizeof *stored, error));
    uint64_t *names = (uint64_t *)self->names.data;
    PN_TRY(rename_all(self, names, columns->length, error));
    for (size_t i = 0; i < columns->length; i++) {
        if (names[i] != PN_NO_ROW) stored[i] = names[i];
    }
    return PENNON_OK;
}

static pennon_status malformed_posting(pennon_error *error) {
    return pn_corrupt(error, "a posting list is malformed");
}

static pennon_status add_block(void *user, uint64_t first, const uint8_t *bits,
                               pennon_error *error) {
    remapper *self = user;
    pn_buffer *list = &self->names;
    PN_TRY(pn_buffer_reserve(list, PN_ROARING_BLOCK * sizeof(uint64_t), error));
    uint64_t *names = (uint64_t *)pn_buffer_end(list);
    size_t count = 0, kept = 0;
    for (size_t row = pn_bitmap_find(bits, 0, PN_ROARING_BLOCK, true); row < PN_ROARING_BLOCK;
         row = pn_bitmap_find(bits, row + 1, PN_ROARING_BLOCK, true))
        names[count++] = first + row;
    PN_TRY(rename_all(self, names, count, error));
    for (size_t i = 0; i < count; i++) {
        if (names[i] != PN_NO_ROW) names[kept++] = names[i];
    }
    list->size += kept * sizeof *names;
    return list->size / sizeof *names > self->table->live_rows ? malformed_posting(error)
                                                               : PENNON_OK;
}

static int compare_names(const void *a, const void *b) {
    const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* Leaves its new addresses, ascending, in self->names. Only a reuse index can disorder them. */
static pennon_status read_posting(remapper *self, pn_bytes stored, pennon_error *error) {
    pn_cursor in = pn_cursor_over(stored);
    self->names.size = 0;
    PN_TRY(pn_roaring64_walk(&in, add_block, self, error));
    if (in.left) return malformed_posting(error);
    uint64_t *names = (uint64_t *)self->names.data;
    size_t count = self->names.size / sizeof *names, ordered = 1;
    while (ordered < count && names[ordered - 1] < names[ordered]) ordered++;
    if (ordered < count) qsort(names, count, sizeof *names, compare_names);
    return PENNON_OK;
}

static pennon_status write_posting(const pn_buffer *list, pn_buffer *rows, pn_buffer *out,
                                   pennon_error *error) {
    const uint64_t *names = (const uint64_t *)list->data;
    const size_t count = list->size / sizeof *names;
    uint64_t fragments = 0;
    PN_TRY(pn_buffer_reset(out, sizeof fragments, error));
    for (size_t at = 0; at < count; fragments++) {
        const uint32_t id = (uint32_t)(names[at] >> 32);
        for (rows->size = 0; at < count && names[at] >> 32 == id; at++) {
            const uint32_t row = (uint32_t)names[at];
            if (at == 0 || names[at] != names[at - 1])
                PN_TRY(pn_buffer_append(rows, &row, sizeof row, error));
        }
        PN_TRY(pn_buffer_append(out, &id, sizeof id, error));
        PN_TRY(pn_roaring_write_list((const uint32_t *)rows->data, rows->size / sizeof(uint32_t),
                                     out, error));
    }
    memcpy(out->data, &fragments, sizeof fragments);
    return PENNON_OK;
}

static pennon_status rename_postings(remapper *self, pn_array *columns, pennon_error *error) {
    pn_array stored = pn_array_move(&columns[1]);
    pn_buffer rows = {0}, posting = {0};
    pennon_status status = pn_array_init_like(&columns[1], &stored, NULL, error);
    for (size_t i = 0; i < stored.length && status == PENNON_OK; i++) {
        status = read_posting(self, pn_array_value(&stored, i), error);
        if (status == PENNON_OK) status = write_posting(&self->names, &rows, &posting, error);
        if (status == PENNON_OK)
            status = pn_array_append_value(&columns[1], posting.data, posting.size, error);
    }
    pn_buffer_release(&rows);
    pn_buffer_release(&posting);
    pn_array_release(&stored);
    return status;
}

static const text_kind KINDS[] = {
    {.type = "INVERTED",
     .newest = 2,
     .newest_with_ids = 2,
     .prefix = "part_",
     .suffix = "_docs.lance",
     .names = {"_rowid", "_num_tokens"},
     .types = {PN_UINT64, PN_UINT32},
     .key = "total_tokens",
     .batch_rows = 1 << 16,
     .rename = rename_documents,
     .keeps_dropped_rows = true},
    {.type = "NGRAM",
     .newest = 1,
     .prefix = "ngram_postings",
     .suffix = ".lance",
     .names = {"tokens", "posting_list"},
     .types = {PN_UINT32, PN_BINARY},
     .batch_rows = 64,
     .rename = rename_postings},
};

static const text_kind *kind_of(const pn_index *index) {
    for (size_t i = 0; i < PN_COUNT(KINDS); i++) {
        if (strcmp(index->type, KINDS[i].type) == 0) return &KINDS[i];
    }
    return NULL;
}

bool pn_is_text_index(const pn_index *index) { return kind_of(index) != NULL; }

bool pn_text_segment_stores_ids(const pn_snapshot *table, const pn_index *index,
                                const pn_segment *segment) {
    const text_kind *kind = kind_of(index);
    return kind && table->has_stable_row_ids && segment->version <= kind->newest_with_ids;
}

static bool has_addresses(const text_kind *kind, const char *name) {
    const char *rest = pn_without_prefix(name, kind->prefix);
    return rest && strcmp(rest + strspn(rest, "0123456789"), kind->suffix) == 0;
}

static pennon_status unknown_layout(pennon_error *error) {
    return pn_unsupported(error, PENNON_REASON_ENCODING,
                          "its files have a layout that Pennon does not rewrite");
}

static bool is_known_layout(const text_kind *kind, const pn_field *schema) {
    bool is_known = schema->type.child_count == PN_COUNT(kind->names);
    for (size_t i = 0; is_known && i < PN_COUNT(kind->names); i++)
        is_known = strcmp(schema->type.children[i].name, kind->names[i]) == 0 &&
                   schema->type.children[i].type.id == kind->types[i];
    for (size_t i = 0; is_known && i < schema->metadata_count; i++) {
        const pn_bytes key = schema->metadata[i].key;
        is_known = pn_bytes_equal(key, pn_bytes_of(PN_CHECKSUMS_KEY)) ||
                   (kind->key && pn_bytes_equal(key, pn_bytes_of(kind->key)));
    }
    return is_known;
}

static pennon_status open_file(remapper *self, const char *name, pn_index_file *out,
                               pennon_error *error) {
    self->address_files++;
    PN_TRY(pn_index_file_open(self->table, self->segment, name, &self->work, out, error));
    return is_known_layout(self->kind, out->schema) ? PENNON_OK : unknown_layout(error);
}

static pennon_status check_file(void *user, const pn_file_info *info, pennon_error *error) {
    remapper *self = user;
    if (!has_addresses(self->kind, info->path)) return PENNON_OK;
    pn_index_file file;
    const pennon_status status = open_file(self, info->path, &file, error);
    pn_index_file_close(&file);
    return status;
}

static pennon_status walk_files(remapper *self, pn_file_fn visit, pennon_error *error) {
    pn_workspace_init(&self->work, self->table->context->memory);
    const pennon_status status =
        pn_store_walk(self->table->store, self->segment->directory, visit, self, error);
    pn_workspace_release(&self->work);
    return status == PENNON_OK && self->address_files == 0 ? unknown_layout(error) : status;
}

pennon_status pn_text_segment_check(const pn_snapshot *table, const pn_index *index,
                                    const pn_segment *segment, pennon_error *error) {
    remapper self = {kind_of(index), table, .segment = segment};
    if (!self.kind || segment->version > self.kind->newest)
        return pn_unsupported(error, PENNON_REASON_ENCODING, "its version is too new");
    if (segment->doubts && segment->obstacle) /* a new entry would hide the doubt */
        return pn_unsupported(error, PENNON_REASON_ENCODING, "%s", segment->obstacle);
    return walk_files(&self, check_file, error);
}

static pennon_status copy_rows(remapper *self, pn_index_file *file, pn_rows rows,
                               pn_index_writer *writer, pennon_error *error) {
    pn_array columns[2] = {{0}};
    pennon_status status = PENNON_OK;
    for (size_t i = 0; i < PN_COUNT(columns) && status == PENNON_OK; i++)
        status =
            pn_index_file_read(file, &file->schema->type.children[i], rows, &columns[i], error);
    if (status == PENNON_OK) status = self->kind->rename(self, columns, error);
    if (status == PENNON_OK) status = pn_index_writer_append(writer, columns, error);
    for (size_t i = 0; i < PN_COUNT(columns); i++) pn_array_release(&columns[i]);
    return status;
}

static pennon_status copy_table(remapper *self, pn_index_file *file, pn_index_writer *writer,
                                pennon_error *error) {
    const text_kind *kind = self->kind;
    for (uint64_t row = 0; row < file->rows; row += kind->batch_rows)
        PN_TRY(copy_rows(self, file, pn_rows_range(row, pn_min(file->rows - row, kind->batch_rows)),
                         writer, error));
    const pn_bytes value = kind->key ? pn_field_metadata(file->schema, kind->key) : (pn_bytes){0};
    if (value.data) {
        const char *text = pn_arena_copy(&self->build.arena, value.data, value.size);
        if (!text) return pn_out_of_memory(error);
        pn_index_writer_add_metadata(writer, kind->key, text);
    }
    return pn_index_writer_finish(writer, error);
}

static pennon_status rewrite_file(remapper *self, const char *name, pennon_error *error) {
    pn_index_file file;
    pn_index_writer *writer = NULL;
    pennon_status status = open_file(self, name, &file, error);
    if (status == PENNON_OK)
        status = pn_index_writer_open(&self->build, name, file.schema->type.children,
                                      file.schema->type.child_count, &writer, error);
    if (status == PENNON_INVALID_ARGUMENT) /* the schema is the file's, not the caller's */
        status = error->status = PENNON_CORRUPT;
    if (status == PENNON_OK) status = copy_table(self, &file, writer, error);
    pn_index_writer_close(writer);
    pn_index_file_close(&file);
    return status;
}

static pennon_status copy_bytes(pn_object *from, pn_upload *to, pn_buffer *piece,
                                pennon_error *error) {
    const uint64_t size = pn_object_size(from);
    for (uint64_t at = 0; at < size; at += COPIED_BYTES) {
        PN_TRY(pn_cancel_scope_check(error));
        PN_TRY(pn_object_read(from, at, pn_min(size - at, COPIED_BYTES), piece, error));
        PN_TRY(pn_upload_append(to, pn_buffer_bytes(piece), error));
    }
    return pn_upload_finish(to, error);
}

static pennon_status copy_file(remapper *self, const pn_file_info *info, pennon_error *error) {
    pn_index_build *build = &self->build;
    const pn_bytes name = pn_bytes_of(info->path);
    const char *source, *destination;
    PN_TRY(pn_location_join(&build->arena, self->segment->directory, name, &source, error));
    PN_TRY(pn_location_join(&build->arena, build->directory, name, &destination, error));
    pn_object *from;
    pn_upload *to = NULL;
    PN_TRY(pn_store_open(self->table->store, source, 0, NULL, &from, error));
    const size_t listed = pn_proto_begin(&build->files, PN_INDEX_ENTRY_FILES);
    pn_proto_put_bytes(&build->files, PN_INDEX_FILE_NAME, name);
    pn_proto_put_uint(&build->files, PN_INDEX_FILE_SIZE, pn_object_size(from));
    pn_proto_end(&build->files, listed);
    pennon_status status = pn_upload_begin(self->table->store, destination, &to, error);
    if (status == PENNON_OK) status = copy_bytes(from, to, &self->names, error);
    pn_upload_close(to);
    pn_object_close(from);
    return status;
}

static pennon_status remap_file(void *user, const pn_file_info *info, pennon_error *error) {
    remapper *self = user;
    return has_addresses(self->kind, info->path) ? rewrite_file(self, info->path, error)
                                                 : copy_file(self, info, error);
}

/* The fragments that were gone before, and those that go now, whether or not it covered them. */
static pennon_status list_gone(const remapper *self, pn_buffer *ids, pennon_error *error) {
    const pn_snapshot *before = self->table;
    PN_TRY(pn_roaring_read_list(pn_proto_bytes(self->segment->entry, PN_INDEX_ENTRY_FRAGMENTS),
                                MOST_LISTED_FRAGMENTS, ids, error));
    uint32_t *listed = (uint32_t *)ids->data;
    size_t count = 0;
    for (size_t i = 0; i < ids->size / sizeof *listed; i++) {
        if (!pn_snapshot_fragment(before, listed[i])) listed[count++] = listed[i];
    }
    ids->size = count * sizeof *listed;
    for (size_t i = 0; i < before->fragment_count; i++) {
        if (!pn_snapshot_fragment(self->build.table, before->fragments[i].id))
            PN_TRY(pn_buffer_append(ids, &before->fragments[i].id, sizeof(uint32_t), error));
    }
    return PENNON_OK;
}

static pennon_status write_entry(remapper *self, pn_new_segment *out, pennon_error *error) {
    const pn_snapshot *after = self->build.table;
    pn_buffer *ids = &self->names;
    ids->size = 0;
    if (self->kind->keeps_dropped_rows) PN_TRY(list_gone(self, ids, error));
    for (size_t i = 0; i < after->fragment_count; i++) {
        if (pn_bit(self->build.covered, i))
            PN_TRY(pn_buffer_append(ids, &after->fragments[i].id, sizeof(uint32_t), error));
    }
    pn_proto_writer *entry = &out->entry;
    const size_t uuid = pn_proto_begin(entry, PN_INDEX_ENTRY_UUID);
    pn_proto_put_bytes(entry, PN_INDEX_UUID_BYTES, (pn_bytes){out->uuid, PN_UUID_BYTES});
    pn_proto_end(entry, uuid);
    pn_put_all_but(entry, self->segment->entry,
                   PN_BIT(PN_INDEX_ENTRY_UUID) | PN_BIT(PN_INDEX_ENTRY_READ_VERSION) |
                       PN_BIT(PN_INDEX_ENTRY_FRAGMENTS) | PN_BIT(PN_INDEX_ENTRY_BASE) |
                       PN_BIT(PN_INDEX_ENTRY_FILES));
    pn_proto_put_uint(entry, PN_INDEX_ENTRY_READ_VERSION, after->version);
    PN_TRY(
        pn_put_index_coverage(entry, (uint32_t *)ids->data, ids->size / sizeof(uint32_t), error));
    pn_proto_put_raw(entry, pn_buffer_bytes(&self->build.files.bytes));
    PN_TRY(pn_proto_check(&self->build.files, error));
    return pn_proto_check(entry, error);
}

pennon_status pn_text_segment_remap(const pn_compacted *compacted, const pn_index *index,
                                    const pn_segment *segment, const uint8_t *covered,
                                    pn_new_segment *out, pennon_error *error) {
    PN_TRY(pn_uuid_generate(out->uuid, error));
    const pn_old_segments old = {compacted->before, compacted->list,  segment, 1,
                                 &segment,          &compacted->moves};
    remapper self = {kind_of(index), compacted->before, segment,
                     .build = {.table = compacted->after, .old = &old, .covered = covered}};
    self.build.directory = pn_arena_format(&self.build.arena, "%s/_indices/%s",
                                           self.table->directory, pn_uuid_print(out->uuid).text);
    pennon_status status =
        self.build.directory ? walk_files(&self, remap_file, error) : pn_out_of_memory(error);
    if (status == PENNON_OK) status = write_entry(&self, out, error);
    pn_buffer_release(&self.names);
    pn_buffer_release(&self.build.files.bytes);
    pn_arena_release(&self.build.arena);
    return pn_error_add_context(error, status, "remapping the index '%s'", index->name);
}
