/*   INVERTED   part_N_docs.lance      _rowid, _num_tokens: a row for each document
 *              part_N_invert.lance    refers to documents by their places there, and
 *              part_N_tokens.lance    to its rows; both are pruned, or copied if no document goes
 *              metadata.lance         is copied, so a partition stays even if it is left empty
 *   NGRAM      ngram_postings.lance   tokens, posting_list: a 64-bit Roaring bitmap of rows' names
 */
#include "write/index/text_remap.h"

#include <stdio.h>
#include <stdlib.h>

#include "arrow/select.h"
#include "base/wire/roaring.h"
#include "file/container_format.h"
#include "format/index.h"
#include "format/message.h"
#include "index/file.h"
#include "storage/location.h"
#include "storage/write.h"
#include "table/files.h"
#include "write/index/text/prune.h"

enum { COPIED_BYTES = 8 << 20, MOST_COLUMNS = 8 };

typedef struct remapper {
    const struct text_kind *kind;
    const pn_snapshot *table; /* before the compaction */
    const pn_segment *segment;
    pn_index_build build;
    pn_workspace work;
    size_t files_of_names;
    pn_buffer names;
    pn_buffer picks; /* the rows of a batch that stay */

    /* Of an INVERTED segment, and then of one partition; see pn_pruning. */
    pn_text_outline outline;
    pn_buffer numbers, lengths;
    uint64_t tokens;
} remapper;

/* The files with rows' names start with two known columns. Where each item of a list is a document,
 * more columns say which item. */
typedef struct text_kind {
    const char *type;
    uint64_t newest, newest_with_ids; /* of its versions */
    const char *prefix, *suffix;      /* of those files' names */
    const char *names[2];
    pn_type_id types[2];
    size_t batch_rows;
    /* Renames the rows of a batch, and adds to `picks`. */
    pennon_status (*rename)(remapper *self, pn_array *columns, pennon_error *error);
    bool has_partitions;
} text_kind;

static pennon_status rename_all(remapper *self, uint64_t *names, size_t count,
                                pennon_error *error) {
    PN_TRY(pn_cancel_scope_check(error));
    return pn_old_segments_rename(&self->build, self->build.old, self->segment, names, count,
                                  error);
}

static pennon_status rename_documents(remapper *self, pn_array *columns, pennon_error *error) {
    uint64_t *names = (uint64_t *)columns[0].values.data;
    const uint32_t *lengths = (const uint32_t *)columns[1].values.data;
    PN_TRY(rename_all(self, names, columns->length, error));
    for (uint32_t i = 0; i < columns->length; i++) {
        const uint32_t number =
            names[i] == PN_NO_ROW ? PN_PRUNED : (uint32_t)(self->lengths.size / sizeof *lengths);
        PN_TRY(pn_buffer_append(&self->numbers, &number, sizeof number, error));
        if (number == PN_PRUNED) continue;
        PN_TRY(pn_buffer_append(&self->picks, &i, sizeof i, error));
        PN_TRY(pn_buffer_append(&self->lengths, &lengths[i], sizeof *lengths, error));
        self->tokens += lengths[i];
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

/* Leaves its new names, ascending, in self->names. Only a reuse index can disorder them. */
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
    for (uint32_t i = 0; i < stored.length && status == PENNON_OK; i++) {
        status = read_posting(self, pn_array_value(&stored, i), error);
        if (status == PENNON_OK) status = write_posting(&self->names, &rows, &posting, error);
        if (status == PENNON_OK)
            status = pn_array_append_value(&columns[1], posting.data, posting.size, error);
        if (status == PENNON_OK && self->names.size)
            status = pn_buffer_append(&self->picks, &i, sizeof i, error);
    }
    pn_buffer_release(&rows);
    pn_buffer_release(&posting);
    pn_array_release(&stored);
    return status;
}

static const text_kind KINDS[] = {
    {.type = "INVERTED",
     .newest = 3,
     .newest_with_ids = 3,
     .prefix = "part_",
     .suffix = "_docs.lance",
     .names = {"_rowid", "_num_tokens"},
     .types = {PN_UINT64, PN_UINT32},
     .batch_rows = 1 << 16,
     .rename = rename_documents,
     .has_partitions = true},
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

static bool is_named(const text_kind *kind, const char *name, const char *suffix) {
    const char *rest = pn_without_prefix(name, kind->prefix);
    return rest && strcmp(rest + strspn(rest, "0123456789"), suffix) == 0;
}

static pennon_status unknown_layout(pennon_error *error) {
    return pn_unsupported(error, PENNON_REASON_ENCODING,
                          "its files have a layout that Pennon does not rewrite");
}

static bool is_known_layout(const text_kind *kind, const pn_field *schema) {
    bool is_known =
        schema->type.child_count >= PN_COUNT(kind->names) &&
        schema->type.child_count <= (kind->has_partitions ? MOST_COLUMNS : PN_COUNT(kind->names));
    for (size_t i = 0; is_known && i < PN_COUNT(kind->names); i++)
        is_known = strcmp(schema->type.children[i].name, kind->names[i]) == 0 &&
                   schema->type.children[i].type.id == kind->types[i];
    for (size_t i = 0; is_known && i < schema->metadata_count; i++) {
        const pn_bytes key = schema->metadata[i].key;
        is_known =
            pn_bytes_equal(key, pn_bytes_of(PN_CHECKSUMS_KEY)) ||
            (kind->has_partitions && pn_bytes_equal(key, pn_bytes_of(PN_TEXT_TOTAL_TOKENS_KEY)));
    }
    return is_known;
}

static pennon_status open_file(remapper *self, const char *name, pn_index_file *out,
                               pennon_error *error) {
    self->files_of_names++;
    PN_TRY(pn_index_file_open(self->table, self->segment, name, &self->work, out, error));
    return is_known_layout(self->kind, out->schema) ? PENNON_OK : unknown_layout(error);
}

typedef pennon_status (*partition_fn)(remapper *self, pn_partition_reader *old,
                                      pennon_error *error);

/* Calls `visit` for the partition that has this file of documents, if the kind has partitions. */
static pennon_status with_partition(remapper *self, const char *name, partition_fn visit,
                                    pennon_error *error) {
    if (!self->kind->has_partitions) return PENNON_OK;
    const pn_text_segment source = {self->table, .segment = self->segment,
                                    .outline = &self->outline};
    pn_text_partition partition = {.number = strtoull(name + strlen(self->kind->prefix), NULL, 10)};
    pn_partition_reader reader = {&source, &partition, .work = &self->work};
    const pennon_status status = visit(self, &reader, error);
    pn_partition_reader_close(&reader);
    return status;
}

static pennon_status check_partition(remapper *self, pn_partition_reader *old,
                                     pennon_error *error) {
    (void)self;
    return pn_partition_check_prunable(old, error);
}

static pennon_status check_file(void *user, const pn_file_info *info, pennon_error *error) {
    remapper *self = user;
    const text_kind *kind = self->kind;
    if (!is_named(kind, info->path, kind->suffix)) return PENNON_OK;
    pn_index_file file;
    const pennon_status status = open_file(self, info->path, &file, error);
    pn_index_file_close(&file);
    return status == PENNON_OK ? with_partition(self, info->path, check_partition, error) : status;
}

/* The first releases wrote no such file, and no partitions. */
static pennon_status read_format(remapper *self, pennon_error *error) {
    pn_index_file file;
    pennon_status status = pn_index_file_open(self->table, self->segment, PN_TEXT_METADATA_FILE,
                                              &self->work, &file, error);
    if (status == PENNON_OK)
        status = pn_text_outline_read_format(file.schema, &self->outline, error);
    pn_index_file_close(&file);
    return status == PENNON_NOT_FOUND ? unknown_layout(error) : status;
}

static pennon_status walk_files(remapper *self, pn_file_fn visit, pennon_error *error) {
    const bool has_partitions = self->kind->has_partitions;
    pn_workspace_init(&self->work, self->table->context->memory);
    pennon_status status = has_partitions ? read_format(self, error) : PENNON_OK;
    if (status == PENNON_OK)
        status = pn_store_walk(self->table->store, self->segment->directory, visit, self, error);
    pn_workspace_release(&self->work);
    return status == PENNON_OK && !has_partitions && !self->files_of_names ? unknown_layout(error)
                                                                           : status;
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
    const pn_type *schema = &file->schema->type;
    pn_array columns[MOST_COLUMNS] = {{0}};
    pennon_status status = PENNON_OK;
    for (size_t i = 0; i < schema->child_count && status == PENNON_OK; i++)
        status = pn_index_file_read(file, &schema->children[i], rows, &columns[i], error);
    self->picks.size = 0;
    if (status == PENNON_OK) status = self->kind->rename(self, columns, error);
    const pn_rows kept = {0, self->picks.size / sizeof(uint32_t),
                          (const uint32_t *)self->picks.data};
    for (size_t i = 0; i < schema->child_count && status == PENNON_OK && kept.count; i++)
        status = pn_array_keep(&columns[i], kept, error);
    if (status == PENNON_OK && kept.count) status = pn_index_writer_append(writer, columns, error);
    for (size_t i = 0; i < schema->child_count; i++) pn_array_release(&columns[i]);
    return status;
}

static pennon_status copy_table(remapper *self, pn_index_file *file, pn_index_writer *writer,
                                pennon_error *error) {
    const text_kind *kind = self->kind;
    self->numbers.size = self->lengths.size = self->tokens = 0;
    for (uint64_t row = 0; row < file->rows; row += kind->batch_rows)
        PN_TRY(copy_rows(self, file, pn_rows_range(row, pn_min(file->rows - row, kind->batch_rows)),
                         writer, error));
    if (pn_field_metadata(file->schema, PN_TEXT_TOTAL_TOKENS_KEY).data) {
        char tokens[24];
        (void)snprintf(tokens, sizeof tokens, "%" PRIu64, self->tokens);
        pn_index_writer_add_metadata(writer, PN_TEXT_TOTAL_TOKENS_KEY, tokens);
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

static pennon_status copy_file(remapper *self, const char *path, pennon_error *error) {
    pn_index_build *build = &self->build;
    const pn_bytes name = pn_bytes_of(path);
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

/* After its documents. */
static pennon_status remap_partition(remapper *self, pn_partition_reader *old,
                                     pennon_error *error) {
    const pn_pruning pruning = {self->numbers.size / sizeof(uint32_t),
                                (const uint32_t *)self->numbers.data,
                                {self->lengths.size / sizeof(uint32_t), self->tokens,
                                 (const uint32_t *)self->lengths.data}};
    if (pruning.kept.count < pruning.count)
        return pn_partition_prune(&self->build, old, &pruning, error);
    const uint64_t number = old->partition->number;
    const char *postings = pn_arena_format(&self->build.arena, PN_TEXT_INVERT_FILE, number);
    const char *tokens = pn_arena_format(&self->build.arena, PN_TEXT_TOKENS_FILE, number);
    if (!postings || !tokens) return pn_out_of_memory(error);
    PN_TRY(copy_file(self, postings, error));
    return copy_file(self, tokens, error);
}

static pennon_status remap_file(void *user, const pn_file_info *info, pennon_error *error) {
    remapper *self = user;
    const text_kind *kind = self->kind;
    if (is_named(kind, info->path, kind->suffix)) {
        PN_TRY(rewrite_file(self, info->path, error));
        return with_partition(self, info->path, remap_partition, error);
    }
    const bool follows_documents =
        kind->has_partitions && (is_named(kind, info->path, "_invert.lance") ||
                                 is_named(kind, info->path, "_tokens.lance"));
    return follows_documents ? PENNON_OK : copy_file(self, info->path, error);
}

static pennon_status write_entry(remapper *self, pn_new_segment *out, pennon_error *error) {
    const pn_snapshot *after = self->build.table;
    pn_buffer *ids = &self->names;
    ids->size = 0;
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
                     .build = {.table = compacted->after,
                               .stores_ids = segment->stores_ids,
                               .old = &old,
                               .covered = covered}};
    self.build.directory = pn_arena_format(&self.build.arena, "%s/_indices/%s",
                                           self.table->directory, pn_uuid_print(out->uuid).text);
    pennon_status status =
        self.build.directory ? walk_files(&self, remap_file, error) : pn_out_of_memory(error);
    if (status == PENNON_OK) status = write_entry(&self, out, error);
    pn_buffer *buffers[] = {&self.names, &self.picks, &self.numbers, &self.lengths,
                            &self.build.files.bytes};
    for (size_t i = 0; i < PN_COUNT(buffers); i++) pn_buffer_release(buffers[i]);
    pn_arena_release(&self.build.arena);
    return pn_error_add_context(error, status, "remapping the index '%s'", index->name);
}
