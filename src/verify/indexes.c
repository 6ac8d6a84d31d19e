#include "verify/indexes.h"

#include "index/scalar/agreement.h"
#include "index/text/contents.h"
#include "index/vector/partition.h"

enum { ROWS_PER_READ = 4096, BYTES_PER_READ = 16 << 20, MOST_FILES = 2 };

static const char *const FILES[][MOST_FILES] = {
    [PN_INDEX_VECTOR] = {PN_GRAPH_FILE, PN_CODE_FILE},
    [PN_INDEX_BTREE] = {PN_BTREE_SUMMARY_FILE, PN_BTREE_PAGE_FILE},
    [PN_INDEX_BITMAP] = {PN_BITMAP_FILE},
    [PN_INDEX_LABEL_LIST] = {PN_BITMAP_FILE},
    [PN_INDEX_BLOOM_FILTER] = {PN_BLOOM_FILTER_FILE},
    [PN_INDEX_NGRAM] = {PN_NGRAM_FILE},
    [PN_INDEX_ZONEMAP] = {PN_ZONEMAP_FILE},
};

/* What we cannot read is no damage: reads pass over it. `name` is NULL for the directory itself. */
static pennon_status judge(const pn_index_audit *audit, const char *directory, const char *name,
                           pennon_status status, const pennon_error *finding, pennon_error *error) {
    if (status == PENNON_OK || status == PENNON_UNSUPPORTED) return PENNON_OK;
    if (status == PENNON_CANCELLED || status == PENNON_OUT_OF_MEMORY)
        return pn_fail(error, status, "%s", finding->message);
    pn_arena arena = {0};
    const char *location = name ? pn_arena_format(&arena, "%s/%s", directory, name) : directory;
    status = location ? audit->report(audit->user, location, finding->message, error)
                      : pn_out_of_memory(error);
    pn_arena_release(&arena);
    return status;
}

static pennon_status decode_rows(const pn_index_audit *audit, pn_index_file *file,
                                 const pn_field *column, pn_rows rows, pennon_error *error) {
    pn_array values;
    pennon_status status = pn_array_init(&values, &column->type, audit->work->memory, error);
    pn_array_set_limit(&values, rows.count > 1 ? BYTES_PER_READ : PN_MOST_ROW_BYTES);
    if (status == PENNON_OK) status = pn_index_file_read(file, column, rows, &values, error);
    pn_array_release(&values);
    return status == PENNON_OK ? audit->advance(audit->user, rows.count, error) : status;
}

static pennon_status decode_column(const pn_index_audit *audit, pn_index_file *file,
                                   const pn_field *column, pennon_error *error) {
    for (size_t done = 0, step = ROWS_PER_READ; done < file->rows; done += step) {
        step = pn_min(step, file->rows - done);
        pennon_status status;
        do status = decode_rows(audit, file, column, pn_rows_range(done, step), error);
        while (pn_retry_with_half(status, error, &step));
        PN_TRY(status);
    }
    return PENNON_OK;
}

static pennon_status decode_file(const pn_index_audit *audit, const pn_segment *segment,
                                 const char *name, pennon_error *error) {
    pn_index_file file;
    pennon_status status =
        pn_index_file_open(audit->snapshot, segment, name, audit->work, &file, error);
    if (status == PENNON_OK) status = pn_btree_check_layout(&file, error);
    for (size_t i = 0; status == PENNON_OK && i < file.schema->type.child_count; i++)
        status = decode_column(audit, &file, &file.schema->type.children[i], error);
    pn_index_file_close(&file);
    return status;
}

static pennon_status load_partitions(const pn_index_audit *audit, const pn_index_list *list,
                                     const pn_index *index, const pn_segment *segment,
                                     pennon_error *error) {
    pn_vector_model *model;
    const pn_field *column = pn_snapshot_field(audit->snapshot, index->field_ids[0]);
    PN_TRY(pn_vector_model_load(audit->snapshot, segment, column, audit->work, &model, error));
    const pn_vector_segment source = {audit->snapshot, list, segment, model};
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && !model->obstacle && i < model->partition_count; i++) {
        pn_placed_partition partition;
        status = pn_partition_load(&source, i, audit->work, &partition, error);
        pn_partition_release(&partition);
        if (status == PENNON_OK) status = audit->advance(audit->user, 0, error);
    }
    pn_vector_model_release(model);
    return status;
}

/* Reads test the hits of a segment with entries to spare. A failure to read the column is the
 * finding of its own file. */
static pennon_status compare_entries(const pn_index_audit *audit, const pn_index_list *list,
                                     const pn_index *index, const pn_segment *segment,
                                     pennon_error *error) {
    pn_agreement agreement;
    pennon_status status =
        pn_segment_compare(audit->snapshot, list, index, segment, audit->work, &agreement, error);
    if (status == PENNON_CANCELLED || status == PENNON_OUT_OF_MEMORY) return status;
    if (status != PENNON_OK || agreement != PN_LACKS_ENTRIES) return PENNON_OK;
    return pn_corrupt(error, PN_DISAGREEMENT);
}

static pennon_status load_partition(const pn_index_audit *audit, pn_partition_reader *reader,
                                    pennon_error *error) {
    const pn_postings_request request = {0, reader->source->outline->settings.with_position};
    for (size_t i = 0; i < PN_PARTITION_COLUMNS; i++)
        PN_TRY(pn_partition_load_column(reader, (pn_partition_column)i, error));
    for (size_t token = 0; token < reader->partition->token_count; token++) {
        pn_postings *postings;
        PN_TRY(pn_partition_read_postings(reader, token, request, &postings, error));
        pn_cached_release(&postings->cached);
        PN_TRY(audit->advance(audit->user, 0, error));
    }
    pn_partition_pause(reader);
    return PENNON_OK;
}

static pennon_status audit_text(const pn_index_audit *audit, const pn_index_list *list,
                                const pn_segment *segment, pennon_error *error) {
    pennon_error finding;
    pn_text_segment source = {audit->snapshot, list, .segment = segment};
    pn_segment_reader reader = {0};
    pennon_status status =
        pn_text_outline_load(audit->snapshot, segment, audit->work, &source.outline, &finding);
    if (status == PENNON_OK)
        status = pn_segment_reader_open(&source, audit->work, &reader, &finding);
    for (size_t i = 0; status == PENNON_OK && i < reader.count; i++)
        status = load_partition(audit, &reader.partitions[i], &finding);
    pn_segment_reader_close(&reader);
    pn_cached_release((pn_cached *)source.outline);
    return judge(audit, segment->directory, NULL, status, &finding, error);
}

/* After one bad file the next is not tried: a layout that we do not read may have other files. */
static pennon_status audit_segment(const pn_index_audit *audit, const pn_index_list *list,
                                   const pn_index *index, const pn_segment *segment,
                                   pennon_error *error) {
    pennon_error finding;
    if (segment->kind == PN_INDEX_INVERTED) return audit_text(audit, list, segment, error);
    const char *const *names = FILES[segment->kind];
    for (size_t i = 0; i < MOST_FILES && names[i]; i++) {
        pennon_status status = decode_file(audit, segment, names[i], &finding);
        if (status != PENNON_OK)
            return judge(audit, segment->directory, names[i], status, &finding, error);
    }
    pennon_status status = (segment->kind == PN_INDEX_VECTOR ? load_partitions : compare_entries)(
        audit, list, index, segment, &finding);
    return judge(audit, segment->directory, NULL, status, &finding, error);
}

pennon_status pn_index_audit_all(const pn_index_audit *audit, pennon_error *error) {
    pennon_error finding;
    pn_index_list *list = NULL;
    pennon_status status =
        pn_index_list_load(audit->snapshot, &audit->work->traffic, &list, &finding);
    status = judge(audit, audit->snapshot->manifest_location, NULL, status, &finding, error);
    for (size_t i = 0; list && i < list->count; i++) {
        const pn_index *index = &list->indexes[i];
        for (size_t s = 0; status == PENNON_OK && s < index->segment_count; s++) {
            const pn_segment *segment = &index->segments[s];
            if (!segment->obstacle && segment->covered_rows) /* an untrained one has no files */
                status = audit_segment(audit, list, index, segment, error);
        }
    }
    pn_index_list_release(list);
    return status;
}
