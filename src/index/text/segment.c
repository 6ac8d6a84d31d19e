#include "index/text/segment.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "index/vector/places.h"
#include "runtime/cancel_scope.h"

enum { NAME_SIZE = 48, LOCATED_AT_ONCE = 1 << 18 };

/* The outline */

static bool has_value(const pn_field *schema, const char *key, const char *value) {
    return pn_bytes_equal(pn_field_metadata(schema, key), pn_bytes_of(value));
}

/* Whether the key has the value `yes`, rather than `no` or none. */
static pennon_status read_choice(const pn_field *schema, const char *key, const char *yes,
                                 const char *no, bool *out, pennon_error *error) {
    const pn_bytes value = pn_field_metadata(schema, key);
    *out = has_value(schema, key, yes);
    if (*out || !value.size || has_value(schema, key, no)) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_ENCODING, "its %s is '%.*s', which is not read", key,
                          (int)pn_min(value.size, 64), (const char *)value.data);
}

static pennon_status read_format(const pn_field *schema, pn_text_outline *out,
                                 pennon_error *error) {
    pn_posting_format *format = &out->format;
    bool is_wide;
    PN_TRY(read_choice(schema, PN_TEXT_BLOCK_SIZE_KEY, "256", "128", &is_wide, error));
    format->block_size = is_wide ? PN_TEXT_WIDE_BLOCK : PN_TEXT_BLOCK;
    PN_TRY(read_choice(schema, PN_TEXT_TAIL_CODEC_KEY, PN_TEXT_TAIL_VARINTS, PN_TEXT_TAIL_FIXED,
                       &format->has_varint_tails, error));
    PN_TRY(read_choice(schema, PN_TEXT_POSITIONS_LAYOUT_KEY, PN_TEXT_POSITIONS_SHARED, "",
                       &format->has_position_stream, error));
    PN_TRY(read_choice(schema, PN_TEXT_POSITIONS_CODEC_KEY, PN_TEXT_POSITIONS_PACKED,
                       PN_TEXT_POSITIONS_VARINTS, &format->packs_positions, error));
    return read_choice(schema, PN_TEXT_TOKEN_SET_KEY, PN_TEXT_TOKEN_SET_FST, "arrow", &out->has_fst,
                       error);
}

static pennon_status read_partitions(const pn_field *schema, pn_text_outline *out,
                                     pennon_error *error) {
    json_t *list;
    PN_TRY(pn_json_try(pn_field_metadata(schema, PN_TEXT_PARTITIONS_KEY), &list, error));
    out->partition_count = json_array_size(list);
    uint64_t *numbers = PN_NEW(&out->arena, uint64_t, out->partition_count);
    bool is_sound = json_is_array(list);
    for (size_t i = 0; numbers && i < out->partition_count; i++) {
        is_sound &= json_is_integer(json_array_get(list, i));
        numbers[i] = (uint64_t)json_integer_value(json_array_get(list, i));
    }
    json_decref(list);
    out->partitions = numbers;
    if (!numbers) return pn_out_of_memory(error);
    return is_sound ? PENNON_OK : pn_corrupt(error, "its list of partitions is malformed");
}

static pennon_status read_outline(const pn_snapshot *snapshot, const pn_segment *segment,
                                  pn_workspace *work, pn_index_file *file, pn_text_outline *out,
                                  pennon_error *error) {
    pennon_status status =
        pn_index_file_open(snapshot, segment, PN_TEXT_METADATA_FILE, work, file, error);
    if (status == PENNON_NOT_FOUND && segment->obstacle) {
        pn_index_file_close(file);
        status =
            pn_index_file_open(snapshot, segment, PN_TEXT_LEGACY_TOKENS_FILE, work, file, error);
    }
    PN_TRY(status);
    PN_TRY(pn_analyzer_settings_read(&out->arena, file->schema, segment->details, &out->settings,
                                     error));
    if (!pn_text_segment_is_read(segment)) return PENNON_OK;
    PN_TRY(read_format(file->schema, out, error));
    return read_partitions(file->schema, out, error);
}

static void destroy_outline(pn_cached *item) {
    pn_arena_release(&((pn_text_outline *)item)->arena);
    pn_free(item);
}

/* Caches the item if `status` is good, and otherwise ends it. */
static void *keep(pn_cache *cache, pn_cache_key key, pn_cached *item, pennon_status status) {
    if (status == PENNON_OK) {
        pn_cache_add(cache, key, item);
        return item;
    }
    pn_cached_release(item);
    return NULL;
}

pennon_status pn_text_outline_load(const pn_snapshot *snapshot, const pn_segment *segment,
                                   pn_workspace *work, pn_text_outline **out, pennon_error *error) {
    const pn_cache_key key = {pn_segment_identity(snapshot, segment), PN_CACHE_TEXT_OUTLINE,
                              segment->reading, pn_text_segment_is_read(segment)};
    *out = (pn_text_outline *)pn_cache_find(snapshot->cache, key);
    if (*out) return PENNON_OK;
    pn_text_outline *self = pn_calloc(1, sizeof *self);
    if (!self) return pn_out_of_memory(error);
    pn_index_file file;
    pennon_status status = read_outline(snapshot, segment, work, &file, self, error);
    pn_index_file_close(&file);
    pn_cached_init(&self->cached, sizeof *self + self->arena.size, destroy_outline);
    *out = keep(snapshot->cache, key, &self->cached, status);
    return status;
}

/* The files of a partition */

typedef struct loader {
    const pn_text_segment *source;
    pn_workspace *work;
    pn_index_file file;
    pn_array column; /* the last one read */
    pn_arena *arena;
} loader;

static void release_loader(loader *self) {
    pn_array_release(&self->column);
    pn_index_file_close(&self->file);
}

PN_PRINTF(3, 4)
static pennon_status open_file(loader *self, pennon_error *error, const char *format, ...) {
    char name[NAME_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    pn_index_file_close(&self->file);
    PN_TRY(pn_cancel_scope_check(error));
    PN_TRY(pn_index_file_open(self->source->snapshot, self->source->segment, name, self->work,
                              &self->file, error));
    if (self->file.rows <= pn_min(UINT32_MAX, pn_index_file_most_bytes(&self->file)))
        return PENNON_OK;
    return pn_corrupt(error, "%s claims %" PRIu64 " rows", name, self->file.rows);
}

static pennon_status bad_column(const char *name, pennon_error *error) {
    return pn_corrupt(error, "its column '%s' is missing or of the wrong type", name);
}

/* *out is the bytes in `depth` levels of lists, and lasts until the next read. */
static pennon_status read_bytes(loader *self, const char *name, pn_rows rows, size_t depth,
                                const pn_array **out, pennon_error *error) {
    const pn_field *field = pn_index_file_column(&self->file, name);
    if (!field) return bad_column(name, error);
    pn_array_release(&self->column);
    PN_TRY(pn_index_file_read(&self->file, field, rows, &self->column, error));
    for (*out = &self->column; depth && (*out)->layout == PN_LAYOUT_LIST; depth--)
        *out = (*out)->children;
    return depth == 0 && (*out)->layout == PN_LAYOUT_BYTES ? PENNON_OK : bad_column(name, error);
}

/* A whole column, into the arena. */
static pennon_status read_numbers(loader *self, const char *name, pn_type_id type, void **out,
                                  pennon_error *error) {
    const pn_field *field = pn_index_file_column(&self->file, name);
    if (!field || field->type.id != type) return bad_column(name, error);
    pn_array_release(&self->column);
    PN_TRY(pn_index_file_read(&self->file, field, pn_rows_range(0, self->file.rows), &self->column,
                              error));
    *out = pn_arena_copy(self->arena, self->column.values.data, self->column.values.size);
    return *out ? PENNON_OK : pn_out_of_memory(error);
}

/* The contents */

static pennon_status locate(loader *self, const uint64_t *stored, size_t count, uint64_t *places,
                            pennon_error *error) {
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

static pennon_status read_documents(loader *self, pn_text_partition *out, pn_text_contents *totals,
                                    pennon_error *error) {
    void *stored, *untyped_lengths;
    PN_TRY(open_file(self, error, PN_TEXT_DOCS_FILE, out->number));
    PN_TRY(read_numbers(self, PN_TEXT_ROW_ID, PN_UINT64, &stored, error));
    PN_TRY(read_numbers(self, PN_TEXT_NUM_TOKENS, PN_UINT32, &untyped_lengths, error));
    const size_t count = self->file.rows;
    const bool has_ids = self->source->segment->stores_ids;
    uint32_t *lengths = untyped_lengths;
    uint64_t *places = has_ids ? PN_NEW(self->arena, uint64_t, count) : stored;
    if (!places) return pn_out_of_memory(error);
    totals->documents += count;
    for (size_t i = 0; i < count; i++) totals->tokens += lengths[i];
    if (self->source->outline->format.block_size == PN_TEXT_WIDE_BLOCK)
        for (size_t i = 0; i < count; i++) lengths[i] = pn_length_rounded(lengths[i]);
    out->documents = (pn_documents){count, lengths, places, has_ids ? stored : NULL};
    return locate(self, stored, count, places, error);
}

static pennon_status read_holders(loader *self, pn_text_partition *out, pennon_error *error) {
    void *holders;
    PN_TRY(open_file(self, error, PN_TEXT_INVERT_FILE, out->number));
    PN_TRY(read_numbers(self, PN_TEXT_LENGTH, PN_UINT32, &holders, error));
    out->holders = holders;
    out->tokens.count = self->file.rows;
    for (size_t i = 0; i < out->tokens.count; i++) {
        if (out->holders[i] > out->documents.count)
            return pn_corrupt(error, "a token is in more documents than there are");
    }
    return PENNON_OK;
}

static int compare_terms(const void *a, const void *b) {
    return pn_compare_tokens(((const pn_text_term *)a)->token, ((const pn_text_term *)b)->token);
}

static pennon_status read_token_list(loader *self, pn_token_set *out, pennon_error *error) {
    const size_t count = self->file.rows;
    void *numbers;
    const pn_array *tokens;
    PN_TRY(read_numbers(self, PN_TEXT_TOKEN_ID, PN_UINT32, &numbers, error));
    PN_TRY(read_bytes(self, PN_TEXT_TOKEN, pn_rows_range(0, count), 0, &tokens, error));
    const char *bytes = pn_arena_copy(self->arena, tokens->values.data, tokens->values.size);
    pn_text_term *terms = PN_NEW(self->arena, pn_text_term, count);
    if (!bytes || !terms) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        terms[i].token = (pn_bytes){(const uint8_t *)bytes + pn_array_offset(tokens, i),
                                    pn_array_value(tokens, i).size};
        terms[i].number = ((const uint32_t *)numbers)[i];
    }
    qsort(terms, count, sizeof *terms, compare_terms);
    out->listed = (pn_vocabulary){count, count, terms};
    return PENNON_OK;
}

static pennon_status read_tokens(loader *self, pn_text_partition *out, pennon_error *error) {
    PN_TRY(open_file(self, error, PN_TEXT_TOKENS_FILE, out->number));
    if (!self->source->outline->has_fst) return read_token_list(self, &out->tokens, error);
    const pn_array *stored;
    PN_TRY(read_bytes(self, PN_TEXT_FST_BYTES, pn_rows_range(0, 1), 0, &stored, error));
    const pn_bytes fst = {
        (const uint8_t *)pn_arena_copy(self->arena, stored->values.data, stored->values.size),
        stored->values.size};
    if (!fst.data) return pn_out_of_memory(error);
    return pn_token_set_of_fst(fst, out->tokens.count, &out->tokens, error);
}

static pennon_status find_repeats(const pn_snapshot *snapshot, pn_arena *scratch,
                                  pn_text_contents *self, pennon_error *error) {
    uint8_t **seen = PN_NEW(scratch, uint8_t *, snapshot->fragment_count);
    if (!seen) return pn_out_of_memory(error);
    for (size_t p = 0; p < self->partition_count; p++) {
        const pn_documents *documents = &self->partitions[p].documents;
        for (size_t i = 0; i < documents->count; i++) {
            const uint64_t place = documents->places[i];
            if (place == PN_NO_PLACE) continue;
            uint8_t **bits = &seen[place >> 32];
            if (!*bits)
                *bits = PN_NEW(scratch, uint8_t,
                               pn_bitmap_size(pn_place_fragment(snapshot, place)->rows));
            if (!*bits) return pn_out_of_memory(error);
            self->repeats_rows |= pn_bit(*bits, (uint32_t)place);
            pn_bit_put(*bits, (uint32_t)place, true);
        }
    }
    return PENNON_OK;
}

static pennon_status read_contents(loader *self, pn_text_contents *out, pennon_error *error) {
    const pn_text_outline *outline = self->source->outline;
    pn_text_partition *all = PN_NEW(self->arena, pn_text_partition, outline->partition_count);
    if (!all) return pn_out_of_memory(error);
    out->partitions = all;
    out->partition_count = outline->partition_count;
    for (size_t i = 0; i < outline->partition_count; i++) {
        all[i].number = outline->partitions[i];
        PN_TRY(read_documents(self, &all[i], out, error));
        PN_TRY(read_holders(self, &all[i], error));
        PN_TRY(read_tokens(self, &all[i], error));
    }
    pn_arena scratch = {0};
    pennon_status status = find_repeats(self->source->snapshot, &scratch, out, error);
    pn_arena_release(&scratch);
    return status;
}

static void destroy_contents(pn_cached *item) {
    pn_arena_release(&((pn_text_contents *)item)->arena);
    pn_free(item);
}

pennon_status pn_text_contents_load(const pn_text_segment *source, pn_workspace *work,
                                    pn_text_contents **out, pennon_error *error) {
    const pn_snapshot *snapshot = source->snapshot;
    const pn_cache_key key = {pn_segment_identity(snapshot, source->segment),
                              PN_CACHE_TEXT_CONTENTS, snapshot->identity, source->segment->number};
    *out = (pn_text_contents *)pn_cache_find(snapshot->index_cache, key);
    if (*out) return PENNON_OK;
    pn_text_contents *self = pn_calloc(1, sizeof *self);
    if (!self) return pn_out_of_memory(error);
    loader in = {source, work, .arena = &self->arena};
    pennon_status status = read_contents(&in, self, error);
    release_loader(&in);
    pn_cached_init(&self->cached, sizeof *self + self->arena.size, destroy_contents);
    *out = keep(snapshot->index_cache, key, &self->cached, status);
    return status;
}

/* Postings */

static pennon_status read_postings(loader *self, const pn_postings_request *request,
                                   pn_postings *out, pennon_error *error) {
    const pn_posting_format *format = &self->source->outline->format;
    const pn_text_partition *partition = request->partition;
    const pn_rows row = pn_rows_range(request->token, 1);
    const pn_array *stored;
    PN_TRY(open_file(self, error, PN_TEXT_INVERT_FILE, partition->number));
    PN_TRY(read_bytes(self, PN_TEXT_POSTING, row, 1, &stored, error));
    PN_TRY(pn_postings_decode(out, format, stored, partition->holders[request->token],
                              partition->documents.count, error));
    if (request->with_positions) {
        PN_TRY(format->has_position_stream
                   ? read_bytes(self, PN_TEXT_POSITION_STREAM, row, 0, &stored, error)
                   : read_bytes(self, PN_TEXT_POSITION_LISTS, row, 2, &stored, error));
        PN_TRY(pn_postings_decode_positions(out, format, pn_buffer_bytes(&stored->values), error));
    }
    return pn_postings_weigh(out, partition->documents.lengths, request->average_length, error);
}

pennon_status pn_postings_load(const pn_text_segment *source, const pn_postings_request *request,
                               pn_workspace *work, pn_postings **out, pennon_error *error) {
    const uint64_t average = pn_load(&request->average_length, sizeof(float));
    const pn_cache_key key = {pn_segment_identity(source->snapshot, source->segment),
                              PN_CACHE_TEXT_POSTINGS, request->partition->number,
                              (average << 1 | request->with_positions) << 32 | request->token};
    *out = (pn_postings *)pn_cache_find(source->snapshot->index_cache, key);
    if (*out) return PENNON_OK;
    pn_postings *self = pn_postings_create();
    if (!self) return pn_out_of_memory(error);
    loader in = {source, .work = work};
    pennon_status status = read_postings(&in, request, self, error);
    release_loader(&in);
    *out = keep(source->snapshot->index_cache, key, &self->cached, status);
    return status;
}
