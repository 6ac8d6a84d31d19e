#include "index/text/partition.h"

#include <stdio.h>
#include <stdlib.h>

#include "arrow/select.h"
#include "base/digits.h"
#include "base/hash.h"
#include "runtime/cancel_scope.h"

enum { NAME_SIZE = 48, LOCATED_AT_ONCE = 1 << 18, LOADED_PER_READ = 64 };

typedef struct pn_loaded_column {
    pn_cached cached;
    pn_arena arena;
    pn_buffer values; /* as they are stored; the tokens and the documents point into them */
    pn_token_set tokens;
    pn_documents documents;
} loaded_column;

/* Files */

void pn_partition_pause(pn_partition_reader *reader) {
    pn_array_release(&reader->column);
    for (size_t i = 0; i < PN_COUNT(reader->files); i++) {
        if (reader->files[i].outline) pn_index_file_close(&reader->files[i]);
    }
}

void pn_partition_reader_close(pn_partition_reader *reader) {
    pn_partition_pause(reader);
    for (size_t i = 0; i < PN_PARTITION_COLUMNS; i++)
        pn_cached_release((pn_cached *)reader->loaded[i]);
}

pennon_status pn_partition_open_file(pn_partition_reader *self, pn_partition_file which,
                                     pennon_error *error) {
    pn_index_file *file = &self->files[which];
    if (file->schema) return PENNON_OK;
    char name[NAME_SIZE];
    (void)snprintf(name, sizeof name,
                   which == PN_DOCS_FILE     ? PN_TEXT_DOCS_FILE
                   : which == PN_TOKENS_FILE ? PN_TEXT_TOKENS_FILE
                                             : PN_TEXT_INVERT_FILE,
                   self->partition->number);
    PN_TRY(pn_cancel_scope_check(error));
    PN_TRY(pn_index_file_open(self->source->snapshot, self->source->segment, name, self->work, file,
                              error));
    if (file->rows <= pn_min(UINT32_MAX, pn_index_file_most_bytes(file))) return PENNON_OK;
    return pn_corrupt(error, "%s claims %" PRIu64 " rows", name, file->rows);
}

static pennon_status bad_column(const char *name, pennon_error *error) {
    return pn_corrupt(error, "its column '%s' is missing or of the wrong type", name);
}

static pennon_status find_column(pn_partition_reader *self, pn_partition_file which,
                                 const char *name, const pn_field **out, pennon_error *error) {
    PN_TRY(pn_partition_open_file(self, which, error));
    *out = pn_index_file_column(&self->files[which], name);
    return *out ? PENNON_OK : bad_column(name, error);
}

/* *out is the bytes in `depth` levels of lists, and lasts until the next read. */
static pennon_status read_bytes(pn_partition_reader *self, pn_partition_file which,
                                const char *name, pn_rows rows, size_t depth, pn_array **out,
                                pennon_error *error) {
    const pn_field *field;
    PN_TRY(find_column(self, which, name, &field, error));
    pn_array_release(&self->column);
    PN_TRY(pn_index_file_read(&self->files[which], field, rows, &self->column, error));
    for (*out = &self->column; depth && (*out)->layout == PN_LAYOUT_LIST; depth--)
        *out = (*out)->children;
    return depth == 0 && (*out)->layout == PN_LAYOUT_BYTES ? PENNON_OK : bad_column(name, error);
}

/* Into self->column. */
static pennon_status read_numbers(pn_partition_reader *self, pn_partition_file which,
                                  const char *name, pn_type_id type, pn_rows rows,
                                  pennon_error *error) {
    const pn_field *field;
    PN_TRY(find_column(self, which, name, &field, error));
    if (field->type.id != type) return bad_column(name, error);
    pn_array_release(&self->column);
    return pn_index_file_read(&self->files[which], field, rows, &self->column, error);
}

static void take_values(pn_array *from, loaded_column *out) {
    out->values = from->values;
    from->values = (pn_buffer){0};
}

/* Parts of columns, into self->column */

static pennon_status read_holders(pn_partition_reader *self, pn_rows tokens, pennon_error *error) {
    PN_TRY(read_numbers(self, PN_INVERT_FILE, PN_TEXT_LENGTH, PN_UINT32, tokens, error));
    const uint32_t *holders = (const uint32_t *)self->column.values.data;
    uint32_t most = 0;
    for (size_t i = 0; i < tokens.count; i++) most = holders[i] > most ? holders[i] : most;
    if (most <= self->partition->document_count) return PENNON_OK;
    return pn_corrupt(error, "a token is in more documents than there are");
}

static pennon_status read_lengths(pn_partition_reader *self, pn_rows documents,
                                  pennon_error *error) {
    return read_numbers(self, PN_DOCS_FILE, PN_TEXT_NUM_TOKENS, PN_UINT32, documents, error);
}

static pennon_status read_row_names(pn_partition_reader *self, pn_rows documents,
                                    pennon_error *error) {
    return read_numbers(self, PN_DOCS_FILE, PN_TEXT_ROW_ID, PN_UINT64, documents, error);
}

/* `places` may be `stored`. */
static pennon_status locate(pn_partition_reader *self, const uint64_t *stored, size_t count,
                            uint64_t *places, pennon_error *error) {
    const pn_text_segment *source = self->source;
    pn_address *rows = pn_calloc(pn_min(count, LOCATED_AT_ONCE), sizeof *rows);
    pennon_status status = rows ? PENNON_OK : pn_out_of_memory(error);
    for (size_t done = 0; status == PENNON_OK && done < count; done += LOCATED_AT_ONCE) {
        const size_t step = pn_min(count - done, LOCATED_AT_ONCE);
        status = pn_segment_locate(source->snapshot, source->list, source->segment, stored + done,
                                   step, &self->work->traffic, rows, error);
        for (size_t i = 0; status == PENNON_OK && i < step; i++)
            places[done + i] = pn_place_of(source->snapshot, rows[i]);
    }
    pn_free(rows);
    return status;
}

/* Whole columns */

static int compare_terms(const void *a, const void *b) {
    return pn_compare_tokens(((const pn_text_term *)a)->token, ((const pn_text_term *)b)->token);
}

static pennon_status load_token_list(pn_partition_reader *self, loaded_column *out,
                                     pennon_error *error) {
    PN_TRY(pn_partition_open_file(self, PN_TOKENS_FILE, error));
    const size_t count = self->files[PN_TOKENS_FILE].rows;
    pn_text_term *terms = PN_NEW(&out->arena, pn_text_term, count);
    if (!terms) return pn_out_of_memory(error);
    PN_TRY(read_numbers(self, PN_TOKENS_FILE, PN_TEXT_TOKEN_ID, PN_UINT32, pn_rows_range(0, count),
                        error));
    for (size_t i = 0; i < count; i++)
        terms[i].number = ((const uint32_t *)self->column.values.data)[i];
    pn_array *tokens;
    PN_TRY(read_bytes(self, PN_TOKENS_FILE, PN_TEXT_TOKEN, pn_rows_range(0, count), 0, &tokens,
                      error));
    PN_TRY(pn_buffer_reserve(&tokens->values, 0, error));
    for (size_t i = 0; i < count; i++) terms[i].token = pn_array_value(tokens, i);
    take_values(tokens, out);
    qsort(terms, count, sizeof *terms, compare_terms);
    out->tokens = (pn_token_set){self->partition->token_count, .listed = {count, count, terms}};
    return PENNON_OK;
}

static pennon_status load_tokens(pn_partition_reader *self, loaded_column *out,
                                 pennon_error *error) {
    if (!self->source->outline->has_fst) return load_token_list(self, out, error);
    pn_array *fst;
    PN_TRY(
        read_bytes(self, PN_TOKENS_FILE, PN_TEXT_FST_BYTES, pn_rows_range(0, 1), 0, &fst, error));
    take_values(fst, out);
    return pn_token_set_of_fst(pn_buffer_bytes(&out->values), self->partition->token_count,
                               &out->tokens, error);
}

static pennon_status load_holders(pn_partition_reader *self, loaded_column *out,
                                  pennon_error *error) {
    PN_TRY(read_holders(self, pn_rows_range(0, self->partition->token_count), error));
    take_values(&self->column, out);
    return PENNON_OK;
}

static pennon_status load_lengths(pn_partition_reader *self, loaded_column *out,
                                  pennon_error *error) {
    PN_TRY(read_lengths(self, pn_rows_range(0, self->partition->document_count), error));
    take_values(&self->column, out);
    return PENNON_OK;
}

static pennon_status load_rows(pn_partition_reader *self, loaded_column *out, pennon_error *error) {
    const size_t count = self->partition->document_count;
    PN_TRY(read_row_names(self, pn_rows_range(0, count), error));
    take_values(&self->column, out);
    const bool has_ids = self->source->segment->stores_ids;
    uint64_t *stored = (uint64_t *)out->values.data;
    uint64_t *places = has_ids ? PN_NEW(&out->arena, uint64_t, count) : stored;
    if (has_ids && !places) return pn_out_of_memory(error);
    out->documents = (pn_documents){count, places, .row_ids = has_ids ? stored : NULL};
    PN_TRY(locate(self, stored, count, places, error));
    return pn_documents_find_runs(&out->documents, self->source->snapshot, &out->arena, error);
}

static const struct {
    pennon_status (*load)(pn_partition_reader *self, loaded_column *out, pennon_error *error);
    unsigned most_reads_in_place; /* of a token, of a list's lengths or of a row */
} COLUMNS[] = {[PN_PARTITION_TOKENS] = {load_tokens, 64},
               [PN_PARTITION_HOLDERS] = {load_holders, 64},
               [PN_PARTITION_LENGTHS] = {load_lengths, 12},
               [PN_PARTITION_ROWS] = {load_rows, 512}};

static void destroy_column(pn_cached *item) {
    loaded_column *self = (loaded_column *)item;
    pn_buffer_release(&self->values);
    pn_arena_release(&self->arena);
    pn_free(self);
}

/* Only the rows depend on the table's version. */
static pn_cache_key key_of(const pn_partition_reader *self, pn_partition_column which) {
    const uint64_t basis = which == PN_PARTITION_ROWS ? self->source->snapshot->identity : 0;
    return (pn_cache_key){self->partition->identity, PN_CACHE_TEXT_CONTENTS, basis,
                          self->source->segment->number * (basis != 0) << 8 | which};
}

bool pn_partition_is_loaded(pn_partition_reader *self, pn_partition_column which) {
    if (!self->loaded[which])
        self->loaded[which] = (loaded_column *)pn_cache_find(self->source->snapshot->index_cache,
                                                             key_of(self, which));
    return self->loaded[which];
}

pennon_status pn_partition_load_column(pn_partition_reader *self, pn_partition_column which,
                                       pennon_error *error) {
    if (pn_partition_is_loaded(self, which)) return PENNON_OK;
    loaded_column *column = pn_calloc(1, sizeof *column);
    if (!column) return pn_out_of_memory(error);
    const pennon_status status = COLUMNS[which].load(self, column, error);
    pn_cached_init(&column->cached, sizeof *column + column->arena.size + column->values.capacity,
                   destroy_column);
    self->loaded[which] = pn_cache_or_release(self->source->snapshot->index_cache,
                                              key_of(self, which), &column->cached, status);
    return status;
}

/* If it leaves the column unloaded, the caller reads in place. A column that the cache has not kept
 * must earn its next load in full, or every search would load it. */
static pennon_status load_if_due(pn_partition_reader *self, pn_partition_column which,
                                 pennon_error *error) {
    if (pn_partition_is_loaded(self, which)) return PENNON_OK;
    if (self->partition->reads_in_place[which]++ < COLUMNS[which].most_reads_in_place)
        return PENNON_OK;
    self->partition->reads_in_place[which] =
        -(int64_t)(self->partition->document_count / LOADED_PER_READ);
    return pn_partition_load_column(self, which, error);
}

/* Describing */

pennon_status pn_partition_describe(pn_partition_reader *reader, pennon_error *error) {
    const pn_text_segment *source = reader->source;
    pn_text_partition *out = reader->partition;
    out->identity = pn_hash(&out->number, sizeof out->number,
                            pn_segment_identity(source->snapshot, source->segment));
    PN_TRY(pn_partition_open_file(reader, PN_DOCS_FILE, error));
    PN_TRY(pn_partition_open_file(reader, PN_INVERT_FILE, error));
    out->document_count = reader->files[PN_DOCS_FILE].rows;
    out->token_count = reader->files[PN_INVERT_FILE].rows;
    const pn_bytes total =
        pn_field_metadata(reader->files[PN_DOCS_FILE].schema, PN_TEXT_TOTAL_TOKENS_KEY);
    if (pn_parse_digits(total, 0, INT64_MAX, &out->total_length)) return PENNON_OK;
    PN_TRY(pn_partition_load_column(reader, PN_PARTITION_LENGTHS, error));
    const uint32_t *lengths = (const uint32_t *)reader->loaded[PN_PARTITION_LENGTHS]->values.data;
    out->total_length = 0;
    for (size_t i = 0; i < out->document_count; i++) out->total_length += lengths[i];
    return PENNON_OK;
}

/* Tokens */

pennon_status pn_partition_match_tokens(pn_partition_reader *reader, const pn_fuzzy *wanted,
                                        pn_token_fn visit, void *user, pennon_error *error) {
    PN_TRY(load_if_due(reader, PN_PARTITION_TOKENS, error));
    if (!reader->loaded[PN_PARTITION_TOKENS] && reader->source->outline->has_fst &&
        wanted->distance == 0) {
        pn_index_file *file = &reader->files[PN_TOKENS_FILE];
        pn_stored_fst fst = {&file->reader, .count = reader->partition->token_count};
        const pn_field *field;
        PN_TRY(find_column(reader, PN_TOKENS_FILE, PN_TEXT_FST_BYTES, &field, error));
        PN_TRY(pn_index_file_find_value(file, field, &fst.extent, error));
        if (fst.extent.size) return pn_stored_fst_find(&fst, wanted->token, visit, user, error);
    }
    PN_TRY(pn_partition_load_column(reader, PN_PARTITION_TOKENS, error));
    return pn_token_set_match(&reader->loaded[PN_PARTITION_TOKENS]->tokens, wanted, visit, user,
                              error);
}

pennon_status pn_partition_each_token(pn_partition_reader *reader, pn_token_fn visit, void *user,
                                      pennon_error *error) {
    PN_TRY(pn_partition_load_column(reader, PN_PARTITION_TOKENS, error));
    return pn_token_set_each(&reader->loaded[PN_PARTITION_TOKENS]->tokens, visit, user, error);
}

static pennon_status note_number(void *out, pn_bytes token, uint64_t number, pennon_error *error) {
    (void)token, (void)error;
    *(uint64_t *)out = number;
    return PENNON_OK;
}

pennon_status pn_partition_find_token(pn_partition_reader *reader, pn_bytes token, uint64_t *out,
                                      pennon_error *error) {
    *out = PN_NO_TOKEN;
    return pn_partition_match_tokens(reader, &(pn_fuzzy){.token = token}, note_number, out, error);
}

pennon_status pn_partition_count_holders(pn_partition_reader *reader, uint64_t token, uint32_t *out,
                                         pennon_error *error) {
    PN_TRY(load_if_due(reader, PN_PARTITION_HOLDERS, error));
    const loaded_column *all = reader->loaded[PN_PARTITION_HOLDERS];
    if (!all) PN_TRY(read_holders(reader, pn_rows_range(token, 1), error));
    *out = all ? ((const uint32_t *)all->values.data)[token]
               : *(const uint32_t *)reader->column.values.data;
    return PENNON_OK;
}

/* Postings */

static pennon_status get_lengths(void *reader, const uint32_t *documents, size_t count,
                                 uint32_t *out, pennon_error *error) {
    pn_partition_reader *self = reader;
    const loaded_column *all = self->loaded[PN_PARTITION_LENGTHS];
    if (all) {
        for (size_t i = 0; i < count; i++)
            out[i] = ((const uint32_t *)all->values.data)[documents[i]];
    } else {
        PN_TRY(read_lengths(self, (pn_rows){0, count, documents}, error));
        memcpy(out, self->column.values.data, count * sizeof *out);
    }
    if (self->source->outline->format.block_size == PN_TEXT_WIDE_BLOCK)
        for (size_t i = 0; i < count; i++) out[i] = pn_length_rounded(out[i]);
    return PENNON_OK;
}

/* All the bytes of a row, in any depth of lists. */
static pn_bytes bytes_in_row(const pn_array *array, size_t row) {
    size_t first = row, end = row + 1;
    for (; first < end && array->offsets.data; array = array->children) {
        first = pn_array_offset(array, first);
        end = pn_array_offset(array, end);
        if (array->layout == PN_LAYOUT_BYTES && first < end)
            return (pn_bytes){array->values.data + first, end - first};
    }
    return pn_bytes_of("");
}

/* Into self->column. */
static pennon_status read_positions(pn_partition_reader *self, pn_rows tokens,
                                    pennon_error *error) {
    const bool is_stream = self->source->outline->format.has_position_stream;
    pn_array *stored;
    return read_bytes(self, PN_INVERT_FILE,
                      is_stream ? PN_TEXT_POSITION_STREAM : PN_TEXT_POSITION_LISTS, tokens,
                      is_stream ? 0 : 2, &stored, error);
}

static pennon_status decode_postings(pn_partition_reader *self, uint64_t token,
                                     pn_postings_request request, pn_postings *out,
                                     pennon_error *error) {
    const pn_posting_format *format = &self->source->outline->format;
    const pn_rows row = pn_rows_range(token, 1);
    uint32_t count;
    pn_array *stored;
    PN_TRY(pn_partition_count_holders(self, token, &count, error));
    PN_TRY(read_bytes(self, PN_INVERT_FILE, PN_TEXT_POSTING, row, 1, &stored, error));
    PN_TRY(pn_postings_decode(out, format, stored, count, self->partition->document_count, error));
    if (request.with_positions) {
        PN_TRY(read_positions(self, row, error));
        PN_TRY(pn_postings_decode_positions(out, format, bytes_in_row(&self->column, 0), error));
    }
    if (request.average_length == 0) return PENNON_OK;
    PN_TRY(load_if_due(self, PN_PARTITION_LENGTHS, error));
    return pn_postings_weigh(out, get_lengths, self, request.average_length, error);
}

pennon_status pn_partition_read_postings(pn_partition_reader *reader, uint64_t token,
                                         pn_postings_request request, pn_postings **out,
                                         pennon_error *error) {
    pn_cache *cache = reader->source->snapshot->index_cache;
    const uint64_t average = pn_load(&request.average_length, sizeof(float));
    const pn_cache_key key = {reader->partition->identity, PN_CACHE_TEXT_POSTINGS,
                              average << 1 | request.with_positions, token};
    *out = (pn_postings *)pn_cache_find(cache, key);
    if (*out) return PENNON_OK;
    pn_postings *postings = pn_postings_create();
    if (!postings) return pn_out_of_memory(error);
    const pennon_status status = decode_postings(reader, token, request, postings, error);
    postings->cached.size = pn_postings_size(postings);
    *out = pn_cache_or_release(cache, key, &postings->cached, status);
    return status;
}

pennon_status pn_partition_find_postings(pn_partition_reader *reader, pn_bytes token,
                                         pn_postings_request request, pn_postings **out,
                                         pennon_error *error) {
    uint64_t number;
    uint32_t holders = 0;
    *out = NULL;
    PN_TRY(pn_partition_find_token(reader, token, &number, error));
    if (number != PN_NO_TOKEN) PN_TRY(pn_partition_count_holders(reader, number, &holders, error));
    return holders ? pn_partition_read_postings(reader, number, request, out, error) : PENNON_OK;
}

/* All postings */

typedef struct sweep {
    bool with_positions;
    pn_postings_fn visit;
    void *user;
    const uint32_t *holders;
    pn_array lists;  /* of the tokens in hand; their positions are the reader's column */
    pn_array blocks; /* of one of them */
    pn_postings *postings;
} sweep;

static pennon_status sweep_tokens(pn_partition_reader *self, sweep *in, pn_rows tokens,
                                  pennon_error *error) {
    const pn_posting_format *format = &self->source->outline->format;
    pn_array *stored;
    PN_TRY(pn_cancel_scope_check(error));
    PN_TRY(read_bytes(self, PN_INVERT_FILE, PN_TEXT_POSTING, tokens, 1, &stored, error));
    if (!in->blocks.width) PN_TRY(pn_array_init_like(&in->blocks, stored, NULL, error));
    pn_array_release(&in->lists);
    in->lists = pn_array_move(&self->column);
    if (in->with_positions) PN_TRY(read_positions(self, tokens, error));
    for (size_t i = 0; i < tokens.count; i++) {
        const size_t first = pn_array_offset(&in->lists, i);
        const pn_rows own = pn_rows_range(first, pn_array_offset(&in->lists, i + 1) - first);
        pn_array_clear(&in->blocks);
        PN_TRY(pn_array_append(&in->blocks, in->lists.children, own, error));
        PN_TRY(pn_postings_decode(in->postings, format, &in->blocks, in->holders[tokens.first + i],
                                  self->partition->document_count, error));
        if (in->with_positions)
            PN_TRY(pn_postings_decode_positions(in->postings, format,
                                                bytes_in_row(&self->column, i), error));
        PN_TRY(in->visit(in->user, tokens.first + i, in->postings, error));
    }
    return PENNON_OK;
}

pennon_status pn_partition_each_postings(pn_partition_reader *reader, bool with_positions,
                                         pn_postings_fn visit, void *user, pennon_error *error) {
    enum { MOST_TOKENS = 1 << 16, MOST_POSTINGS = 1 << 21 };
    PN_TRY(pn_partition_load_column(reader, PN_PARTITION_HOLDERS, error));
    sweep in = {with_positions, visit, user,
                (const uint32_t *)reader->loaded[PN_PARTITION_HOLDERS]->values.data,
                .postings = pn_postings_create()};
    pennon_status status = in.postings ? PENNON_OK : pn_out_of_memory(error);
    const size_t count = reader->partition->token_count;
    for (size_t first = 0, end = 0; status == PENNON_OK && first < count; first = end) {
        for (size_t postings = 0;
             end < pn_min(count, first + MOST_TOKENS) && postings < MOST_POSTINGS;)
            postings += in.holders[end++];
        status = sweep_tokens(reader, &in, pn_rows_range(first, end - first), error);
    }
    pn_array_release(&in.lists);
    pn_array_release(&in.blocks);
    pn_cached_release((pn_cached *)in.postings);
    return status;
}

/* Rows */

pennon_status pn_partition_find_row(pn_partition_reader *reader, uint32_t document,
                                    pn_document_row *out, pennon_error *error) {
    const pn_snapshot *snapshot = reader->source->snapshot;
    PN_TRY(load_if_due(reader, PN_PARTITION_ROWS, error));
    if (reader->loaded[PN_PARTITION_ROWS]) {
        *out = pn_documents_row(&reader->loaded[PN_PARTITION_ROWS]->documents, snapshot, document);
        return PENNON_OK;
    }
    PN_TRY(read_row_names(reader, pn_rows_range(document, 1), error));
    const uint64_t *stored = (const uint64_t *)reader->column.values.data;
    uint64_t place;
    PN_TRY(locate(reader, stored, 1, &place, error));
    const pn_documents one = {1, &place,
                              .row_ids = reader->source->segment->stores_ids ? stored : NULL};
    *out = pn_documents_row(&one, snapshot, 0);
    return PENNON_OK;
}

pennon_status pn_partition_load_rows(pn_partition_reader *reader, const pn_documents **out,
                                     pennon_error *error) {
    PN_TRY(pn_partition_load_column(reader, PN_PARTITION_ROWS, error));
    *out = &reader->loaded[PN_PARTITION_ROWS]->documents;
    return PENNON_OK;
}
