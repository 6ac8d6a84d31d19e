#include "table/fragment.h"

#include "arrow/select.h"
#include "runtime/parallel.h"
#include "table/files.h"
#include "table/json_column.h"
#include "table/merge.h"
#include "table/row_ids.h"
#include "table/selector.h"

typedef struct open_file {
    pn_file_reader reader; /* its file is NULL until it is opened */
    size_t charged;        /* the file's size when the cache last heard of it */
    /* Within pn_fragment_open(). */
    bool is_wanted;
    int32_t *columns; /* has room for PN_FEW_COLUMNS; NULL if more are wanted */
    size_t column_count;
} open_file;

struct pn_fragment_reader {
    const pn_snapshot *snapshot;
    pn_workspace *work;
    const pn_fragment *fragment;
    pn_buffer files; /* an open_file for each of the fragment's */
    pn_arena arena;  /* the selectors of one read */
};

/* Reads parse more of a file's metadata. */
static void charge(const pn_fragment_reader *reader, open_file *file) {
    pn_cached *cached = &file->reader.file->cached;
    if (file->charged == cached->size) return;
    file->charged = cached->size;
    pn_cache_update(reader->snapshot->cache, cached);
}

static void close_files(pn_fragment_reader *reader) {
    open_file *files = (open_file *)reader->files.data;
    for (size_t i = 0; i < reader->files.size / sizeof *files; i++) {
        if (files[i].reader.file) charge(reader, &files[i]);
        pn_object_close(files[i].reader.object);
        pn_cached_release((pn_cached *)files[i].reader.file);
    }
    reader->files.size = 0;
    reader->fragment = NULL;
}

pennon_status pn_fragment_reader_create(const pn_snapshot *snapshot, pn_workspace *work,
                                        pn_fragment_reader **out, pennon_error *error) {
    *out = pn_malloc(sizeof **out);
    if (!*out) return pn_out_of_memory(error);
    **out = (pn_fragment_reader){.snapshot = snapshot, .work = work, .files.memory = work->memory};
    return PENNON_OK;
}

void pn_fragment_reader_close(pn_fragment_reader *reader) {
    if (!reader) return;
    close_files(reader);
    pn_buffer_release(&reader->files);
    pn_arena_release(&reader->arena);
    pn_free(reader);
}

static pennon_status move_to(pn_fragment_reader *reader, const pn_fragment *fragment,
                             pennon_error *error) {
    pn_arena_release(&reader->arena);
    if (reader->fragment == fragment) return PENNON_OK;
    close_files(reader);
    PN_TRY(pn_buffer_append_zeros(&reader->files, fragment->file_count * sizeof(open_file), error));
    reader->fragment = fragment;
    return PENNON_OK;
}

/* The manifest's format decides which columns a field has, and the file's how they are read. 2.1
 * and 2.2 agree on the former. */
static pennon_status check_against_manifest(const pn_file *file, const pn_fragment *fragment,
                                            size_t index, pennon_error *error) {
    const pn_data_file *data = &fragment->files[index];
    pn_format listed;
    PN_TRY(pn_format_of(data->major, data->minor, &listed, error));
    if (pn_min(file->format, PN_FORMAT_2_1) != pn_min(listed, PN_FORMAT_2_1))
        return pn_corrupt(error, "it is in format %s, but the manifest says %s",
                          pn_format_name(file->format), pn_format_name(listed));
    if (file->rows == fragment->rows) return PENNON_OK;
    return pn_corrupt(error, "it has %" PRIu64 " rows, but the manifest says %" PRIu64, file->rows,
                      fragment->rows);
}

static pn_cache_key key_of(const pn_snapshot *snapshot, const pn_data_file *file) {
    return (pn_cache_key){pn_file_identity(snapshot, file->location, file->size, &file->identity),
                          .kind = PN_CACHE_FILE};
}

size_t pn_fragment_metadata_bytes(const pn_snapshot *snapshot, size_t leaves) {
    enum { FILE_BYTES = 512, COLUMN_BYTES = 128, PARSED_COLUMN_BYTES = 640 }; /* with one page */
    return FILE_BYTES + snapshot->field_count * COLUMN_BYTES + leaves * PARSED_COLUMN_BYTES;
}

/* What the chunk tables of some leaves add, in a fragment of the table's average size. */
static size_t chunk_table_bytes(const pn_snapshot *snapshot, size_t leaves) {
    enum { SAMPLES = 16, STORED_PER_PARSED_BYTE = 128 };
    const size_t step = pn_div_up(snapshot->fragment_count, SAMPLES);
    uint64_t stored = 0, sampled = 0;
    for (size_t i = 0; i < snapshot->fragment_count; i += step, sampled++) {
        for (size_t f = 0; f < snapshot->fragments[i].file_count; f++)
            stored += pn_min(snapshot->fragments[i].files[f].size, UINT32_MAX);
    }
    const uint64_t of_a_leaf = stored / pn_max(sampled, 1) / pn_max(snapshot->field_count, 1);
    return pn_times(of_a_leaf, leaves) / STORED_PER_PARSED_BYTE;
}

/* Chunk tables weigh more than they take: reading them again costs little beside their data. */
size_t pn_fragments_worth_caching(const pn_snapshot *snapshot, size_t count, size_t leaves) {
    const size_t each =
        pn_fragment_metadata_bytes(snapshot, leaves) + 4 * chunk_table_bytes(snapshot, leaves);
    const size_t fit = pn_cache_limit(snapshot->cache) / each;
    return count <= fit ? count : fit / 8;
}

void pn_fragment_forget(const pn_snapshot *snapshot, const pn_fragment *fragment) {
    for (size_t i = 0; i < fragment->file_count; i++)
        pn_cache_remove(snapshot->cache, key_of(snapshot, &fragment->files[i]));
}

/* Threads that open a file at once go on with the same copy, or each would come to parse and hold
 * all the columns. It takes the reference to `opened`. */
static pn_file *share_file(pn_cache *cache, pn_cache_key key, pn_file *opened) {
    pn_cache_add(cache, key, &opened->cached);
    pn_file *first = (pn_file *)pn_cache_find(cache, key);
    if (!first) return opened;
    pn_cached_release(&opened->cached);
    return first;
}

pennon_status pn_fragment_load_file(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                    size_t index, pn_object *object, pn_column_list wanted,
                                    pn_file **out, pennon_error *error) {
    pn_cache *cache = snapshot->cache;
    const pn_cache_key key = key_of(snapshot, &fragment->files[index]);
    pn_file *file = (pn_file *)pn_cache_find(cache, key);
    const bool is_new = !file;
    if (is_new) PN_TRY(pn_file_open_for(object, wanted, &file, error));
    pennon_status status = check_against_manifest(file, fragment, index, error);
    if (status != PENNON_OK) {
        pn_cached_release(&file->cached);
        return status;
    }
    if (is_new) file = share_file(cache, key, file);
    pn_file_check_reads(file, object);
    *out = file;
    return PENNON_OK;
}

static pennon_status open_at(pn_fragment_reader *reader, size_t index, open_file **out,
                             pennon_error *error) {
    const pn_data_file *data = &reader->fragment->files[index];
    pn_file_reader *file = &(*out = (open_file *)reader->files.data + index)->reader;
    if (file->file) return PENNON_OK;
    file->work = reader->work;
    if (!file->object)
        PN_TRY(pn_snapshot_open_file(reader->snapshot, data->location, data->size,
                                     &reader->work->traffic, &file->object, error));
    const pn_column_list wanted = {(*out)->columns, (*out)->columns ? (*out)->column_count : 0};
    pennon_status status = pn_fragment_load_file(reader->snapshot, reader->fragment, index,
                                                 file->object, wanted, &file->file, error);
    if (status == PENNON_OK) (*out)->charged = file->file->cached.size;
    return pn_error_add_context(error, status, "opening %s", data->location);
}

static pennon_status after_read(pn_fragment_reader *reader, size_t index, const pn_field *field,
                                pennon_status status, pennon_error *error) {
    enum { WORTH_CHARGING = 64 << 10 };
    open_file *file = (open_file *)reader->files.data + index;
    if (file->reader.file->cached.size - file->charged > WORTH_CHARGING) charge(reader, file);
    if (pn_is_miss(status, error)) return status;
    return pn_error_add_context(error, status, "reading column '%s' of %s", field->name,
                                reader->fragment->files[index].location);
}

static pennon_status read_source(pn_fragment_reader *reader, const pn_field_source *source,
                                 pn_rows rows, pn_array *out, pennon_error *error) {
    open_file *file;
    PN_TRY(open_at(reader, source->file, &file, error));
    const pn_selector *selector = &source->selector;
    pennon_status status = pn_selects_jsonb(selector, out)
                               ? pn_file_read_json(&file->reader, selector, rows, out, error)
                               : pn_file_read(&file->reader, selector, rows, out, error);
    return after_read(reader, source->file, selector->field, status, error);
}

static pennon_status read_and_merge(pn_fragment_reader *reader, const pn_field *field,
                                    const pn_field_sources *sources, pn_rows rows, pn_array *parts,
                                    pn_array *out, pennon_error *error) {
    for (size_t i = 0; i < sources->count; i++) {
        PN_TRY(
            pn_array_init(&parts[i], &sources->source[i].held.type, reader->work->memory, error));
        pn_array_set_limit(&parts[i], out->limit);
        PN_TRY(read_source(reader, &sources->source[i], rows, &parts[i], error));
    }
    pn_array *merged = &parts[sources->count];
    PN_TRY(pn_array_init(merged, &field->type, reader->work->memory, error));
    PN_TRY(pn_merge_field_sources(field, sources, parts, &reader->arena, merged, error));
    return pn_array_append(out, merged, pn_rows_range(0, rows.count), error);
}

/* A column that was added later is null in earlier fragments, and so it must be nullable. */
static pennon_status append_absent(const pn_fragment_reader *reader, const pn_field *field,
                                   size_t count, pn_array *out, pennon_error *error) {
    const pn_field *column = pn_child_by_id(&reader->snapshot->schema, field->id, 0);
    if (!column || column->nullable) return pn_array_append_nulls(out, count, error);
    return pn_corrupt(error, "no data file holds the column '%s', which cannot be null",
                      column->name);
}

static pennon_status read_stored(pn_fragment_reader *reader, const pn_field *field, pn_rows rows,
                                 pn_array *out, pennon_error *error) {
    pn_field_sources sources;
    PN_TRY(pn_field_sources_find(reader->snapshot, reader->fragment, field, &reader->arena,
                                 &sources, error));
    if (sources.count == 0) return append_absent(reader, field, rows.count, out, error);
    reader->work->rows_decoded += rows.count;
    if (sources.is_whole) return read_source(reader, sources.source, rows, out, error);

    pn_array *parts = PN_NEW(&reader->arena, pn_array, sources.count + 1);
    if (!parts) return pn_out_of_memory(error);
    pennon_status status = read_and_merge(reader, field, &sources, rows, parts, out, error);
    for (size_t i = 0; i <= sources.count; i++) pn_array_release(&parts[i]);
    return status;
}

pennon_status pn_fragment_read(pn_fragment_reader *reader, const pn_fragment *fragment,
                               const pn_field *field, pn_rows rows, pn_array *out,
                               pennon_error *error) {
    if (rows.count == 0) return PENNON_OK;
    assert(pn_rows_end(rows) <= fragment->rows);
    if (pn_is_meta_column(field))
        return pn_meta_column_read(reader->snapshot, fragment, field->id, rows,
                                   &reader->work->traffic, out, error);
    PN_TRY(move_to(reader, fragment, error));
    return read_stored(reader, field, rows, out, error);
}

pennon_status pn_fragment_read_coded(pn_fragment_reader *reader, const pn_fragment *fragment,
                                     const pn_field *field, pn_rows rows, const pn_array *model,
                                     pn_coded *out, pennon_error *error) {
    *out = (pn_coded){0};
    if (field->type.child_count || model->layout == PN_LAYOUT_STRUCT || pn_is_meta_column(field))
        return PENNON_OK;
    pn_field_sources sources;
    open_file *file;
    PN_TRY(move_to(reader, fragment, error));
    PN_TRY(
        pn_field_sources_find(reader->snapshot, fragment, field, &reader->arena, &sources, error));
    if (!sources.is_whole || pn_selects_jsonb(&sources.source->selector, model)) return PENNON_OK;
    PN_TRY(open_at(reader, sources.source->file, &file, error));
    pennon_status status =
        pn_file_read_coded(&file->reader, &sources.source->selector, rows, model, out, error);
    if (out->values) reader->work->rows_decoded += rows.count;
    return after_read(reader, sources.source->file, field, status, error);
}

static open_file *files_of(const pn_fragment_reader *reader) {
    return (open_file *)reader->files.data;
}

/* A metadata column has none. */
static pennon_status open_sources(pn_fragment_reader *reader, const pn_fragment *fragment,
                                  const pn_field *field, pn_field_sources *out,
                                  pennon_error *error) {
    out->count = 0;
    out->source = &out->first;
    PN_TRY(move_to(reader, fragment, error));
    if (pn_is_meta_column(field)) return PENNON_OK;
    PN_TRY(pn_field_sources_find(reader->snapshot, fragment, field, &reader->arena, out, error));
    for (size_t i = 0; i < out->count; i++) {
        open_file *file;
        PN_TRY(open_at(reader, out->source[i].file, &file, error));
    }
    return PENNON_OK;
}

static pennon_status open_numbered(void *user, size_t item, pennon_error *error) {
    pn_fragment_reader *reader = user;
    open_file *file = &files_of(reader)[item];
    return file->is_wanted ? open_at(reader, item, &file, error) : PENNON_OK;
}

static void note_columns(open_file *file, const pn_selector *selector) {
    if (selector->column != PN_NO_COLUMN) {
        if (file->column_count == PN_FEW_COLUMNS) file->columns = NULL;
        if (file->columns) file->columns[file->column_count++] = selector->column;
    }
    for (size_t i = 0; i < selector->child_count; i++) note_columns(file, &selector->children[i]);
}

/* It stops once all the files are wanted, and for many columns. */
static pennon_status note_wanted(pn_fragment_reader *reader, const pn_field *const *fields,
                                 size_t field_count, pennon_error *error) {
    const bool are_few = field_count <= PN_FEW_COLUMNS;
    size_t wanted = 0;
    for (size_t f = 0; f < field_count && (are_few || wanted < reader->fragment->file_count); f++) {
        pn_field_sources sources;
        if (pn_is_meta_column(fields[f])) continue;
        PN_TRY(pn_field_sources_find(reader->snapshot, reader->fragment, fields[f], &reader->arena,
                                     &sources, error));
        for (size_t i = 0; i < sources.count; i++) {
            open_file *file = &files_of(reader)[sources.source[i].file];
            if (are_few && !file->is_wanted)
                file->columns = PN_NEW(&reader->arena, int32_t, PN_FEW_COLUMNS);
            wanted += !file->is_wanted;
            file->is_wanted = true;
            note_columns(file, &sources.source[i].selector);
        }
    }
    return PENNON_OK;
}

pennon_status pn_fragment_open(pn_fragment_reader *reader, const pn_fragment *fragment,
                               const pn_field *const *fields, size_t field_count,
                               pennon_error *error) {
    PN_TRY(move_to(reader, fragment, error));
    pennon_status status = note_wanted(reader, fields, field_count, error);
    if (status == PENNON_OK)
        status = pn_parallel_for(reader->snapshot->context->waiting_pool, fragment->file_count,
                                 open_numbered, reader, error);
    for (size_t i = 0; i < fragment->file_count; i++) {
        open_file *file = &files_of(reader)[i];
        *file = (open_file){.reader = file->reader, .charged = file->charged};
    }
    return status;
}

pennon_status pn_fragment_measure(pn_fragment_reader *reader, const pn_fragment *fragment,
                                  const pn_field *field, uint64_t *bytes, pennon_error *error) {
    pn_field_sources sources;
    PN_TRY(open_sources(reader, fragment, field, &sources, error));
    pn_buffer *ranges = &reader->work->visits;
    ranges->size = *bytes = 0;
    for (const pn_field_source *source = sources.source; sources.count--; source++)
        PN_TRY(pn_file_list_ranges(&files_of(reader)[source->file].reader, &source->selector,
                                   pn_rows_range(0, fragment->rows), 0, ranges, error));
    for (size_t i = 0; i < ranges->size / sizeof(pn_read); i++)
        *bytes += ((const pn_read *)ranges->data)[i].size;
    return PENNON_OK;
}

pennon_status pn_fragment_find_page(pn_fragment_reader *reader, const pn_fragment *fragment,
                                    const pn_field *field, uint64_t row, pn_page_extent *out,
                                    pennon_error *error) {
    pn_field_sources sources;
    *out = (pn_page_extent){.end_row = fragment->rows};
    PN_TRY(open_sources(reader, fragment, field, &sources, error));
    if (sources.count == 0) return PENNON_OK;
    return pn_file_find_page(&files_of(reader)[sources.source->file].reader,
                             &sources.source->selector, row, out, error);
}

pennon_status pn_fragment_want(pn_fragment_reader *reader, pn_range range, uint64_t more,
                               const pn_field *field, pennon_error *error) {
    pn_field_sources sources;
    PN_TRY(open_sources(reader, range.fragment, field, &sources, error));
    for (const pn_field_source *source = sources.source; sources.count--; source++) {
        const pn_file_reader *file = &files_of(reader)[source->file].reader;
        if (pn_object_can_prefetch(file->object))
            PN_TRY(pn_file_list_ranges(file, &source->selector,
                                       pn_rows_range(range.first, range.count), more,
                                       pn_object_misses(file->object), error));
    }
    return PENNON_OK;
}

static pennon_status fetch_numbered(void *reader, size_t item, pennon_error *error) {
    pn_object *object = files_of(reader)[item].reader.object;
    return object && pn_object_misses(object)->size ? pn_object_fetch_misses(object, error)
                                                    : PENNON_OK;
}

pennon_status pn_fragment_fetch_misses(pn_fragment_reader *reader, pennon_error *error) {
    return pn_parallel_for(reader->snapshot->context->waiting_pool,
                           reader->files.size / sizeof(open_file), fetch_numbered, reader, error);
}
