/* Writes the layout that mini_block.c draws. Every chunk but the last holds a power of two of
 * values, and at least two. */
#include "encoding/bitpack.h"
#include "file/v2_1/page_write.h"

enum { TABLE, CHUNKS = PN_CHUNKS_BUFFER };

/* What the word of the chunk table can state. */
enum { MOST_CHUNK_BYTES_2_1 = 32 << 10, MOST_CHUNK_BYTES_2_2 = INT32_MAX };

typedef struct chunker {
    pn_page_work *work;
    const pn_value_plan *plan;
    pn_encoding rep, def;
    size_t word_size, most_bytes, buffer_count;
    pn_buffer *row_index; /* with lists */
} chunker;

typedef struct chunk {
    pn_rows slots, entries;
} chunk;

/* The entries up to that of the chunk's last slot; the last chunk also has those that follow. The
 * search stops once they are too many. */
static size_t count_entries(const chunker *page, const chunk *at) {
    const pn_levels *levels = page->work->levels;
    if (pn_rows_end(at->slots) == page->plan->from->length)
        return levels->count - at->entries.first;
    if (!levels->rep.length || !levels->def.length) return at->slots.count;
    const uint16_t *def = (const uint16_t *)levels->def.values.data + at->entries.first;
    const uint16_t visible = page->work->layers.layer[0].visible;
    size_t count = 0;
    for (size_t missing = at->slots.count; missing && count <= PN_MOST_CHUNK_LEVELS;) {
        uint32_t hidden = 0;
        for (size_t i = 0; i < missing; i++) hidden += def[count + i] > visible;
        count += missing;
        missing = hidden;
    }
    return count;
}

static pennon_status put_levels(const chunker *page, const pn_encoding *encoding,
                                const pn_array *levels, pn_rows entries, size_t *header,
                                pennon_error *error) {
    if (!levels->length) return PENNON_OK;
    pn_buffer *out = &page->work->out->buffers[CHUNKS];
    const size_t start = out->size;
    PN_TRY(pn_encode_block(page->work->encoder, encoding, levels, entries, out, error));
    pn_store_uint(out->data + *header, out->size - start, sizeof(uint16_t));
    *header += sizeof(uint16_t);
    return pn_chunk_pad(out, error);
}

static pennon_status put_chunk(const chunker *page, const chunk *at, pennon_error *error) {
    const pn_levels *levels = page->work->levels;
    pn_buffer *out = &page->work->out->buffers[CHUNKS];
    const size_t level_parts = (levels->rep.length != 0) + (levels->def.length != 0);
    const size_t header_size =
        (1 + level_parts) * sizeof(uint16_t) + page->buffer_count * page->word_size;
    size_t header = out->size, sizes[PN_MOST_CHUNK_BUFFERS];
    PN_TRY(pn_buffer_append_zeros(out, pn_round_up(header_size, 8), error));
    pn_store_uint(out->data + header, level_parts ? at->entries.count : 0, sizeof(uint16_t));
    header += sizeof(uint16_t);
    PN_TRY(put_levels(page, &page->rep, &levels->rep, at->entries, &header, error));
    PN_TRY(put_levels(page, &page->def, &levels->def, at->entries, &header, error));
    PN_TRY(pn_encode_chunk(page->work->encoder, page->plan->encoding, page->plan->from, at->slots,
                           out, sizes, error));
    for (size_t i = 0; i < page->buffer_count; i++)
        pn_uint_put(out->data + header, page->word_size, i, sizes[i]);
    return PENNON_OK;
}

/* Puts as many of at->slots as fit a chunk, and narrows it to those; to none if no chunk can. */
static pennon_status put_fitting_chunk(const chunker *page, chunk *at, pennon_error *error) {
    pn_buffer *out = &page->work->out->buffers[CHUNKS];
    for (const size_t start = out->size;; out->size = start) {
        at->entries.count = count_entries(page, at);
        if (at->entries.count <= PN_MOST_CHUNK_LEVELS) {
            PN_TRY(put_chunk(page, at, error));
            if (out->size - start <= page->most_bytes) return PENNON_OK;
        }
        if (at->slots.count <= 2) break;
        at->slots.count = (size_t)1 << (pn_bits_needed(at->slots.count - 1) - 1);
    }
    at->slots.count = 0;
    return PENNON_OK;
}

static pennon_status index_chunk(const chunker *page, pn_rows entries, pennon_error *error) {
    const pn_levels *levels = page->work->levels;
    const uint16_t *rep = (const uint16_t *)levels->rep.values.data + entries.first;
    const uint16_t starts_row = page->work->layers.max_rep;
    uint16_t later_starts = 0;
    for (size_t i = 1; i < entries.count; i++) later_starts += rep[i] == starts_row;
    const bool ends_row = pn_rows_end(entries) == levels->count || rep[entries.count] == starts_row;
    size_t last_start = entries.count - 1;
    while (!ends_row && last_start && rep[last_start] != starts_row) last_start--;
    const uint64_t ended_and_left[] = {later_starts + ends_row,
                                       ends_row ? 0 : entries.count - last_start};
    return pn_buffer_append(page->row_index, ended_and_left, sizeof ended_and_left, error);
}

static pennon_status put_chunks(const chunker *page, bool *all_fit, pennon_error *error) {
    pn_buffer *buffers = page->work->out->buffers;
    const size_t count = page->plan->from->length;
    PN_TRY(pn_buffer_reserve(
        &buffers[CHUNKS], page->plan->size + page->plan->size / 8 + page->work->levels->def.length,
        error));
    for (chunk at = {0}; at.slots.first < count;) {
        const size_t start = buffers[CHUNKS].size;
        at.slots.count = pn_plan_chunk_length(page->plan, at.slots.first);
        PN_TRY(put_fitting_chunk(page, &at, error));
        if (at.slots.count == 0) return PENNON_OK;
        if (page->row_index) PN_TRY(index_chunk(page, at.entries, error));
        at.slots.first += at.slots.count;
        at.entries.first += at.entries.count;
        const uint64_t log2 = at.slots.first < count ? pn_bits_needed(at.slots.count) - 1 : 0;
        const uint64_t word = ((buffers[CHUNKS].size - start) / 8 - 1) << 4 | log2;
        PN_TRY(pn_buffer_append(&buffers[TABLE], &word, page->word_size, error));
    }
    *all_fit = true;
    return PENNON_OK;
}

static pennon_status put_dictionary(pn_page_work *work, const pn_array *entries, pn_buffer *out,
                                    pennon_error *error) {
    enum { LEAST_COMPRESSED = 1 << 10 };
    const pn_encoding *plain = pn_encoding_plain(&work->arena, entries);
    if (!plain) return pn_out_of_memory(error);
    const pn_encoding zstd = {.kind = PN_ENCODING_GENERAL, .codec = PN_CODEC_ZSTD, .inner = plain};
    const size_t size = pn_array_bytes(entries);
    const bool compress = work->options.is_small && work->options.format >= PN_FORMAT_2_2 &&
                          size >= LEAST_COMPRESSED && size <= PN_MOST_DEFLATED / 2;
    const pn_encoding *encoding = compress ? &zstd : plain;
    pn_encoding_put(&work->out->layout, PN_MINI_BLOCK_DICTIONARY, encoding);
    pn_proto_put_uint(&work->out->layout, PN_MINI_BLOCK_DICTIONARY_SIZE, entries->length);
    return pn_encode_block(work->encoder, encoding, entries, pn_rows_range(0, entries->length), out,
                           error);
}

static pennon_status put_layout(const chunker *page, pennon_error *error) {
    pn_page_work *work = page->work;
    const pn_value_plan *plan = page->plan;
    pn_proto_writer *out = &work->out->layout;
    const size_t layout = pn_proto_begin(out, PN_PAGE_MINI_BLOCK);
    if (work->levels->rep.length) pn_encoding_put(out, PN_MINI_BLOCK_REP, &page->rep);
    if (work->levels->def.length) pn_encoding_put(out, PN_MINI_BLOCK_DEF, &page->def);
    pn_encoding_put(out, PN_MINI_BLOCK_VALUES, plan->encoding);
    if (plan->dictionary)
        PN_TRY(put_dictionary(work, plan->dictionary, &work->out->buffers[CHUNKS + 1], error));
    pn_layers_put(out, PN_MINI_BLOCK_LAYERS, &work->layers);
    pn_proto_put_uint(out, PN_MINI_BLOCK_BUFFERS, page->buffer_count);
    pn_proto_put_nonzero(out, PN_MINI_BLOCK_INDEX_DEPTH, page->row_index != NULL);
    pn_proto_put_uint(out, PN_MINI_BLOCK_SLOTS, plan->from->length);
    pn_proto_put_nonzero(out, PN_MINI_BLOCK_IS_LARGE, page->word_size == 4);
    pn_proto_end(out, layout);
    return PENNON_OK;
}

pennon_status pn_mini_block_write(pn_page_work *work, const pn_value_plan *plan, bool *was_written,
                                  pennon_error *error) {
    pn_encoded_page *out = work->out;
    const bool is_large = work->options.format >= PN_FORMAT_2_2, has_lists = work->layers.max_rep;
    const size_t buffer_count = CHUNKS + 1 + (plan->dictionary != NULL) + has_lists;
    const chunker page = {
        .work = work,
        .plan = plan,
        .rep = pn_level_encoding(work, &work->levels->rep, work->layers.max_rep),
        .def = pn_level_encoding(work, &work->levels->def, pn_layers_max_def(&work->layers)),
        .word_size = is_large ? 4 : 2,
        .most_bytes = is_large ? MOST_CHUNK_BYTES_2_2 : MOST_CHUNK_BYTES_2_1,
        .buffer_count = pn_chunk_buffer_count(plan->encoding),
        .row_index = has_lists ? &out->buffers[buffer_count - 1] : NULL,
    };
    *was_written = false;
    PN_TRY(put_chunks(&page, was_written, error));
    if (!*was_written) {
        for (size_t i = 0; i < buffer_count; i++) pn_buffer_release(&out->buffers[i]);
        return PENNON_OK;
    }
    out->is_mini_block = true;
    out->buffer_count = buffer_count;
    return put_layout(&page, error);
}
