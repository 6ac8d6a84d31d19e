#include "index/text/segment.h"

#include "base/wire/json.h"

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

pennon_status pn_text_outline_read_format(const pn_field *schema, pn_text_outline *out,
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
    out->is_ours = file->reader.file->checksums != NULL;
    if (!pn_text_segment_is_read(segment)) return PENNON_OK;
    PN_TRY(pn_text_outline_read_format(file->schema, out, error));
    return read_partitions(file->schema, out, error);
}

static void destroy_outline(pn_cached *item) {
    pn_arena_release(&((pn_text_outline *)item)->arena);
    pn_free(item);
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
    *out = pn_cache_or_release(snapshot->cache, key, &self->cached, status);
    return status;
}

void *pn_cache_or_release(pn_cache *cache, pn_cache_key key, pn_cached *item,
                          pennon_status status) {
    if (status == PENNON_OK) {
        pn_cache_add(cache, key, item);
        return item;
    }
    pn_cached_release(item);
    return NULL;
}
