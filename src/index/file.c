#include "index/file.h"

#include "base/hash.h"
#include "base/wire/protobuf.h"
#include "file/container.h"
#include "file/container_format.h"
#include "file/v2_1/lone_value.h"
#include "storage/location.h"
#include "table/files.h"
#include "table/schema.h"
#include "table/selector.h"

typedef struct pn_index_outline {
    pn_cached cached;
    pn_arena arena;
    const char *location;
    pn_file *file;
    pn_field schema;
    pn_selector columns; /* its children select the schema's */
} outline;

static void destroy(pn_cached *item) {
    outline *self = (outline *)item;
    pn_cached_release((pn_cached *)self->file);
    pn_arena_release(&self->arena);
    pn_free(self);
}

/* Columns are numbered depth first. From format 2.1 on only leaves have one. */
static pennon_status select_children(outline *self, const pn_field *parent, int32_t *next_column,
                                     pn_selector *out, pennon_error *error) {
    pn_selector *children = PN_NEW(&self->arena, pn_selector, parent->type.child_count);
    if (!children) return pn_out_of_memory(error);
    out->children = children;
    out->child_count = parent->type.child_count;
    for (size_t i = 0; i < out->child_count; i++) {
        const pn_field *field = &parent->type.children[i];
        bool is_leaf = !pn_has_stored_children(field);
        bool has_column = is_leaf || self->file->format == PN_FORMAT_2_0;
        children[i] =
            (pn_selector){.field = field, .column = has_column ? (*next_column)++ : PN_NO_COLUMN};
        if (!is_leaf) PN_TRY(select_children(self, field, next_column, &children[i], error));
    }
    return PENNON_OK;
}

static pennon_status read_schema(outline *self, pn_bytes descriptor, pennon_error *error) {
    pn_proto_field at[PN_DESCRIPTOR_SCHEMA + 1];
    if (!pn_proto_fields(descriptor, at, PN_COUNT(at)))
        return pn_corrupt(error, "its schema is malformed");
    pn_bytes message = at[PN_DESCRIPTOR_SCHEMA].bytes;
    message.data = (const uint8_t *)pn_arena_copy(&self->arena, message.data, message.size);
    if (!message.data) return pn_out_of_memory(error);
    PN_TRY(pn_schema_of_file(&self->arena, message, &self->schema, error));
    PN_TRY(pn_schema_check_readable(&self->schema, error));
    int32_t columns = 0;
    PN_TRY(select_children(self, &self->schema, &columns, &self->columns, error));
    if ((uint32_t)columns == pn_container_column_count(self->file)) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_ENCODING, "its columns are laid out in an old way");
}

static pennon_status read_outline(outline *self, pn_object *object, pennon_error *error) {
    PN_TRY(pn_file_open(object, &self->file, error));
    if (self->file->format == PN_FORMAT_0_1)
        return pn_unsupported(error, PENNON_REASON_FILE_VERSION, "it is of format 0.1");
    pn_buffer descriptor = {0};
    pennon_status status = pn_container_read_buffer(self->file, object, 0, &descriptor, error);
    if (status == PENNON_OK) status = read_schema(self, pn_buffer_bytes(&descriptor), error);
    pn_buffer_release(&descriptor);
    return status;
}

static size_t weigh(const outline *self) { return self->arena.size + self->file->cached.size; }

pennon_status pn_index_file_open(const pn_snapshot *snapshot, const pn_segment *segment,
                                 const char *name, pn_workspace *work, pn_index_file *out,
                                 pennon_error *error) {
    const pn_cache_key key = {pn_segment_identity(snapshot, segment), PN_CACHE_INDEX_FILE, 0,
                              pn_hash(name, strlen(name), 0)};
    *out = (pn_index_file){.cache = snapshot->cache, .reader.work = work};
    outline *self = out->outline = (outline *)pn_cache_find(out->cache, key);
    if (!self) {
        self = out->outline = pn_calloc(1, sizeof *self);
        if (!self) return pn_out_of_memory(error);
        pn_cached_init(&self->cached, 0, destroy);
        PN_TRY(pn_location_join(&self->arena, segment->directory, pn_bytes_of(name),
                                &self->location, error));
    }
    PN_TRY(pn_snapshot_open_file(snapshot, self->location, pn_segment_file_size(segment, name),
                                 &work->traffic, &out->reader.object, error));
    if (!self->file) {
        pennon_status status = read_outline(self, out->reader.object, error);
        PN_TRY(pn_error_add_context(error, status, "opening %s",
                                    pn_location_name(self->location).text));
        self->cached.size = weigh(self);
        pn_cache_add(out->cache, key, &self->cached);
    }
    pn_file_check_reads(self->file, out->reader.object);
    out->reader.file = self->file;
    out->schema = &self->schema;
    out->rows = self->file->rows;
    return PENNON_OK;
}

void pn_index_file_close(pn_index_file *file) {
    outline *self = file->outline;
    if (file->schema && self->cached.size != weigh(self)) { /* reads have parsed more of it */
        self->cached.size = weigh(self);
        pn_cache_update(file->cache, &self->cached);
    }
    pn_object_close(file->reader.object);
    pn_cached_release((pn_cached *)self);
    *file = (pn_index_file){0};
}

const pn_field *pn_index_file_column(const pn_index_file *file, const char *name) {
    const pn_type *columns = &file->schema->type;
    for (size_t i = 0; i < columns->child_count; i++) {
        if (strcmp(columns->children[i].name, name) == 0) return &columns->children[i];
    }
    return NULL;
}

static const pn_selector *selector_of(const pn_index_file *file, const pn_field *column) {
    return &file->outline->columns.children[column - file->schema->type.children];
}

static pennon_status read_rows(pn_index_file *file, const pn_field *column, pn_rows rows,
                               pn_array *out, pennon_error *error) {
    if (out->layout == PN_LAYOUT_NULL && out->length == 0)
        PN_TRY(pn_array_init(out, &column->type, NULL, error));
    if (rows.count == 0) return PENNON_OK;
    if (pn_rows_at(rows, 0) >= file->rows || pn_rows_at(rows, rows.count - 1) >= file->rows)
        return pn_corrupt(error, "it has only %" PRIu64 " rows", file->rows);
    return pn_file_read(&file->reader, selector_of(file, column), rows, out, error);
}

pennon_status pn_index_file_read(pn_index_file *file, const pn_field *column, pn_rows rows,
                                 pn_array *out, pennon_error *error) {
    pennon_status status = read_rows(file, column, rows, out, error);
    return pn_error_add_context(error, status, "reading column '%s' of %s", column->name,
                                pn_location_name(file->outline->location).text);
}

pennon_status pn_index_file_find_value(pn_index_file *file, const pn_field *column, pn_extent *out,
                                       pennon_error *error) {
    return pn_find_lone_value(&file->reader, selector_of(file, column), out, error);
}

pennon_status pn_index_file_prefetch(pn_index_file *file, const pn_rows *ranges, size_t count,
                                     pennon_error *error) {
    if (!pn_object_can_prefetch(file->reader.object)) return PENNON_OK;
    const pn_selector *columns = &file->outline->columns;
    pn_buffer *reads = &file->reader.work->visits;
    reads->size = 0;
    for (const pn_rows *rows = ranges; rows < ranges + count; rows++) {
        for (size_t i = 0; i < columns->child_count; i++)
            PN_TRY(
                pn_file_list_ranges(&file->reader, &columns->children[i], *rows, 0, reads, error));
    }
    return pn_object_prefetch(file->reader.object, (const pn_read *)reads->data,
                              reads->size / sizeof(pn_read), error);
}

pennon_status pn_index_file_buffer(pn_index_file *file, uint64_t number, pn_buffer *into,
                                   pennon_error *error) {
    pennon_status status =
        pn_container_read_buffer(file->reader.file, file->reader.object, number, into, error);
    return pn_error_add_context(error, status, "reading %s",
                                pn_location_name(file->outline->location).text);
}
