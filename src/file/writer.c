#include "file/writer.h"

#include "file/page_queue.h"
#include "file/v2_1/shred.h"
#include "runtime/cancel_scope.h"
#include "runtime/context.h"

/* A page's size before it is encoded, which only a single row exceeds. */
enum { PAGE_BYTES = 4 << 20, PAGE_ENTRIES = 1 << 20 };

/* Rows are shredded in slices of a fraction of a page, whose scratch memory stays in cache. */
enum { SLICE_BYTES = PAGE_BYTES / 8, SLICE_ENTRIES = 32 << 10 };

/* The drafts of all columns together, which are half full on average. It is no more than a
 * quarter of the usual budget, so that pages end at the same rows on every machine. */
enum { MOST_DRAFT_BYTES = 20 << 20 };

/* A draft is given the room of a page once it has an eighth of that, or this. The thousands of
 * smaller pages of a wide table just grow, which takes half the memory. */
enum { GROWN_DRAFT_BYTES = 64 << 10 };

/* Scans are cut at multiples of this many rows. Pages that end there keep the chunks of later ones
 * from straddling the cuts, and so from being decoded twice. */
enum { ALIGNED_ROWS = 1024 };

/* A chunk can have to span three runs of null or empty lists, and holds only so many levels. Where
 * no other layout will do, a longer run ends the page. */
enum { MOST_GAPS = PN_MOST_CHUNK_LEVELS / 4 };

/* The metadata of all pages is held until the file ends. */
enum { MOST_METADATA_BYTES = 24 << 20 };

struct pn_file_writer {
    pn_memory *memory;
    pn_upload *upload;
    pn_bytes schema_message;
    pn_container_writer *container;
    pn_page_queue *queue;
    pn_shredder shredder;
    pn_arena arena;
    size_t column_count;
    pn_page_draft *drafts;
    size_t *page_bytes; /* what each column's next page is expected to take */
    int32_t *field_ids;
    size_t draft_bytes, most_draft_bytes, metadata_bytes;
    size_t next_turned; /* a column */
    uint64_t rows;
};

pennon_status pn_file_check_schema(const pn_field *schema, pn_format format, pennon_error *error) {
    pn_arena arena = {0};
    const pn_leaf *leaves;
    size_t count;
    const pennon_status status = pn_leaves_list(schema, format, &arena, &leaves, &count, error);
    pn_arena_release(&arena);
    return status;
}

static pennon_status start_columns(pn_file_writer *writer, const pn_file_options *options,
                                   pennon_error *error) {
    const pn_leaf *leaves;
    size_t count;
    PN_TRY(
        pn_leaves_list(options->schema, options->format, &writer->arena, &leaves, &count, error));
    writer->drafts = PN_NEW(&writer->arena, pn_page_draft, count);
    writer->field_ids = PN_NEW(&writer->arena, int32_t, count);
    writer->page_bytes = PN_NEW(&writer->arena, size_t, count);
    if (!writer->drafts || !writer->page_bytes || !writer->field_ids)
        return pn_out_of_memory(error);
    writer->column_count = count;
    for (size_t i = 0; i < count; i++) {
        writer->field_ids[i] = leaves[i].field->id;
        writer->page_bytes[i] = 2 * writer->most_draft_bytes / count;
        PN_TRY(pn_page_draft_init(&writer->drafts[i], &leaves[i], writer->memory, error));
    }
    return PENNON_OK;
}

static pennon_status start(pn_file_writer *writer, pennon_context *context,
                           const pn_file_options *options, pennon_error *error) {
    PN_TRY(start_columns(writer, options, error));
    PN_TRY(pn_container_writer_create(writer->upload, options->format,
                                      (uint32_t)writer->column_count, &writer->container, error));
    return pn_page_queue_create(context, writer->container,
                                (pn_page_options){options->format, options->is_small},
                                &writer->queue, error);
}

pennon_status pn_file_writer_open(pennon_context *context, pn_upload *upload,
                                  const pn_file_options *options, pn_file_writer **out,
                                  pennon_error *error) {
    pn_file_writer *writer = *out = pn_malloc(sizeof *writer);
    if (!writer) return pn_out_of_memory(error);
    *writer =
        (pn_file_writer){.memory = context->memory,
                         .upload = upload,
                         .schema_message = options->schema_message,
                         .most_draft_bytes = pn_min(context->memory_bytes / 4, MOST_DRAFT_BYTES)};
    pn_memory_begin_churn(writer->memory);
    pn_shredder_init(&writer->shredder, writer->memory);
    writer->shredder.prunes_dictionaries = options->prunes_dictionaries;
    const pennon_status status = start(writer, context, options, error);
    if (status == PENNON_OK) return PENNON_OK;
    pn_file_writer_close(writer);
    *out = NULL;
    return status;
}

void pn_file_writer_close(pn_file_writer *writer) {
    if (!writer) return;
    pn_page_queue_close(writer->queue);
    pn_container_writer_close(writer->container);
    for (size_t i = 0; i < writer->column_count; i++) pn_page_draft_release(&writer->drafts[i]);
    pn_shredder_release(&writer->shredder);
    pn_arena_release(&writer->arena);
    pn_memory_end_churn(writer->memory);
    pn_free(writer);
}

static size_t bytes_of_rows(const pn_page_draft *draft) {
    return draft->rows ? pn_page_draft_bytes(draft) : 0;
}

static pennon_status push_page(pn_file_writer *writer, size_t column, pennon_error *error) {
    pn_page_draft *draft = &writer->drafts[column];
    writer->draft_bytes -= bytes_of_rows(draft);
    writer->metadata_bytes += pn_page_metadata_bytes(draft);
    return pn_page_queue_push(writer->queue, (uint32_t)column, draft, error);
}

static pennon_status turn_page(pn_file_writer *writer, size_t column, pennon_error *error) {
    pn_page_draft *draft = &writer->drafts[column];
    const pn_leaf *leaf = draft->leaf;
    writer->page_bytes[column] = pn_page_draft_bytes(draft);
    PN_TRY(push_page(writer, column, error));
    return pn_page_draft_init(draft, leaf, writer->memory, error);
}

/* Makes room by ending pages of at least the average size. The columns take turns, so that pages
 * reach the threads in a steady flow. */
static pennon_status turn_large_pages(pn_file_writer *writer, size_t most_bytes,
                                      pennon_error *error) {
    while (writer->draft_bytes > most_bytes) {
        if (writer->next_turned == writer->column_count) writer->next_turned = 0;
        const size_t column = writer->next_turned++;
        if (bytes_of_rows(&writer->drafts[column]) * writer->column_count >= writer->draft_bytes)
            PN_TRY(turn_page(writer, column, error));
    }
    return PENNON_OK;
}

static size_t nearly(size_t limit) { return limit - limit / 8; }

/* Ends now the pages that would soon have to end at any row. */
static pennon_status turn_pages_early(pn_file_writer *writer, pennon_error *error) {
    for (size_t i = 0; i < writer->column_count; i++) {
        const pn_page_draft *draft = &writer->drafts[i];
        if (bytes_of_rows(draft) > nearly(PAGE_BYTES) || draft->levels.count > nearly(PAGE_ENTRIES))
            PN_TRY(turn_page(writer, i, error));
    }
    return turn_large_pages(writer, nearly(writer->most_draft_bytes), error);
}

static pn_rows next_slice(const pn_leaf *leaf, const pn_array *batch, pn_rows rows,
                          pn_shred_size *size) {
    for (rows.count = pn_min(rows.count, SLICE_ENTRIES);; rows.count /= 2) {
        *size = pn_shred_measure(leaf, batch, rows);
        const bool is_small = size->bytes <= SLICE_BYTES && size->entries <= SLICE_ENTRIES &&
                              (size->gaps <= MOST_GAPS / 2 || !pn_leaf_needs_chunks(leaf));
        if (is_small || rows.count == 1) return rows;
    }
}

static bool has_room(const pn_page_draft *draft, const pn_array *batch, pn_shred_size size) {
    if (size.gaps && pn_leaf_needs_chunks(draft->leaf) &&
        pn_page_draft_gaps(draft) + size.gaps > MOST_GAPS)
        return false;
    return pn_page_draft_bytes(draft) + size.bytes <= PAGE_BYTES &&
           draft->levels.count + size.entries <= PAGE_ENTRIES &&
           pn_shred_has_keys_for(draft, batch);
}

static pennon_status add_slice(pn_file_writer *writer, size_t column, const pn_array *batch,
                               pn_rows slice, pennon_error *error) {
    pn_page_draft *draft = &writer->drafts[column];
    const size_t before = bytes_of_rows(draft);
    const pennon_status status = pn_shred(&writer->shredder, batch, slice, draft, error);
    if (status != PENNON_OK)
        return pn_error_add_context(error, status, "column '%s'", draft->leaf->column_name);
    const size_t after = bytes_of_rows(draft);
    writer->draft_bytes += after - before;
    const size_t expected = writer->page_bytes[column],
                 grown = pn_min(expected / 8, GROWN_DRAFT_BYTES);
    if (expected < GROWN_DRAFT_BYTES || before >= grown || after < grown) return PENNON_OK;
    return pn_page_draft_reserve(draft, pn_min(expected + expected / 4, PAGE_BYTES), error);
}

static pennon_status append_column(pn_file_writer *writer, size_t column, const pn_array *batch,
                                   pn_rows rows, pennon_error *error) {
    pn_page_draft *draft = &writer->drafts[column];
    while (rows.count) {
        pn_shred_size size;
        const pn_rows slice = next_slice(draft->leaf, batch, rows, &size);
        if (draft->rows && !has_room(draft, batch, size)) PN_TRY(turn_page(writer, column, error));
        PN_TRY(add_slice(writer, column, batch, slice, error));
        PN_TRY(turn_large_pages(writer, writer->most_draft_bytes, error));
        rows = pn_rows_slice(rows, slice.count, rows.count - slice.count);
    }
    return PENNON_OK;
}

static pennon_status append_rows(pn_file_writer *writer, const pn_array *batch, pn_rows rows,
                                 pennon_error *error) {
    if (rows.count == 0) return PENNON_OK;
    if (writer->rows % ALIGNED_ROWS == 0) PN_TRY(turn_pages_early(writer, error));
    for (size_t i = 0; i < writer->column_count; i++)
        PN_TRY(append_column(writer, i, batch, rows, error));
    writer->rows += rows.count;
    return PENNON_OK;
}

pennon_status pn_file_writer_append(pn_file_writer *writer, const pn_array *batch, pn_rows rows,
                                    pennon_error *error) {
    assert(!rows.picks);
    PN_TRY(pn_cancel_scope_check(error));
    const size_t rest = pn_min((writer->rows + rows.count) % ALIGNED_ROWS, rows.count);
    PN_TRY(append_rows(writer, batch, pn_rows_slice(rows, 0, rows.count - rest), error));
    return append_rows(writer, batch, pn_rows_slice(rows, rows.count - rest, rest), error);
}

pennon_status pn_file_writer_put_blob(pn_file_writer *writer, pn_bytes blob, uint64_t *position,
                                      pennon_error *error) {
    pn_extent extent;
    PN_TRY(pn_page_queue_drain(writer->queue, error));
    PN_TRY(pn_container_write_buffer(writer->container, &blob, 1, &extent, error));
    *position = extent.offset;
    return PENNON_OK;
}

pennon_status pn_file_writer_add_global_buffer(pn_file_writer *writer, pn_bytes content,
                                               uint32_t *number, pennon_error *error) {
    PN_TRY(pn_page_queue_drain(writer->queue, error));
    return pn_container_add_global_buffer(writer->container, content, number, error);
}

void pn_file_writer_set_schema_message(pn_file_writer *writer, pn_bytes message) {
    writer->schema_message = message;
}

bool pn_file_writer_is_full(const pn_file_writer *writer, const pn_array *batch) {
    for (size_t i = 0; i < writer->column_count; i++) {
        const pn_page_draft *draft = &writer->drafts[i];
        const pn_type_id key = draft->leaf->field->type.key;
        if ((key == PN_INT8 || key == PN_UINT8) && !pn_shred_has_keys_for(draft, batch))
            return true;
    }
    return writer->metadata_bytes >= MOST_METADATA_BYTES;
}

pennon_status pn_file_writer_finish(pn_file_writer *writer, pn_written_file *out,
                                    pennon_error *error) {
    for (size_t i = 0; i < writer->column_count; i++) {
        if (writer->drafts[i].rows) PN_TRY(push_page(writer, i, error));
    }
    PN_TRY(pn_page_queue_drain(writer->queue, error));
    PN_TRY(pn_container_finish(writer->container, writer->schema_message, writer->rows, error));
    *out = (pn_written_file){pn_upload_size(writer->upload), writer->rows, writer->column_count,
                             writer->field_ids};
    return PENNON_OK;
}
