/* format.h draws the blocks and the positions. */
#include "index/text/postings.h"

#include "base/cursor.h"
#include "text/bm25.h"

static void destroy(pn_cached *item) {
    pn_postings *self = (pn_postings *)item;
    pn_buffer_release(&self->documents);
    pn_buffer_release(&self->frequencies);
    pn_buffer_release(&self->positions);
    pn_buffer_release(&self->weights);
    pn_buffer_release(&self->bounds);
    pn_buffer_release(&self->windows);
    pn_buffer_release(&self->starts);
    pn_free(self);
}

pn_postings *pn_postings_create(void) {
    pn_postings *self = pn_calloc(1, sizeof *self);
    if (self) pn_cached_init(&self->cached, 0, destroy);
    return self;
}

static pennon_status malformed(const char *what, pennon_error *error) {
    return pn_corrupt(error, "the %s of a token are malformed", what);
}

/* With a constant number of lanes, compilers make each step one operation on vectors. */
PN_INLINE void unpack_lanes(const uint8_t *packed, unsigned width, size_t lanes, uint32_t *out) {
    const uint32_t mask = UINT32_MAX >> (32 - width);
    for (unsigned bit = 0; bit < width * PN_TEXT_VALUES_PER_LANE; bit += width, out += lanes) {
        const unsigned shift = bit % 32;
        const size_t size = lanes * sizeof *out;
        uint32_t low[PN_TEXT_WIDE_BLOCK / PN_TEXT_VALUES_PER_LANE], high[PN_COUNT(low)];
        memcpy(low, packed + bit / 32 * size, size);
        memcpy(high, packed + (bit + width - 1) / 32 * size, size);
        for (size_t i = 0; i < lanes; i++)
            out[i] = (low[i] >> shift | high[i] << (31 - shift) << 1) & mask;
    }
}

/* A block of `count` values. A width above 32 is an overrun. */
static void unpack(pn_cursor *in, size_t width, size_t count, uint32_t *out) {
    const pn_bytes packed = pn_cursor_bytes(in, width > 32 ? UINT64_MAX : width * count / 8);
    if (packed.size == 0) {
        memset(out, 0, count * sizeof *out);
    } else if (count == PN_TEXT_BLOCK) {
        unpack_lanes(packed.data, (unsigned)width, PN_TEXT_BLOCK / PN_TEXT_VALUES_PER_LANE, out);
    } else {
        unpack_lanes(packed.data, (unsigned)width, PN_TEXT_WIDE_BLOCK / PN_TEXT_VALUES_PER_LANE,
                     out);
    }
}

static void add_up(uint32_t *gaps, size_t count, uint32_t sum) {
    for (size_t i = 0; i < count; i++) gaps[i] = sum += gaps[i];
}

static void unpack_ascending(pn_cursor *in, size_t count, uint32_t *out) {
    const uint32_t first = pn_cursor_u32le(in);
    unpack(in, pn_cursor_u8(in), count, out);
    add_up(out, count, first);
}

static void unpack_patched(pn_cursor *in, uint32_t out[PN_TEXT_WIDE_BLOCK]) {
    const size_t width = pn_cursor_u8(in), patches = pn_cursor_u8(in);
    unpack(in, width, PN_TEXT_WIDE_BLOCK, out);
    for (size_t i = 0; i < patches && !in->overrun; i++) {
        const uint8_t index = pn_cursor_u8(in);
        out[index] |= (uint32_t)(pn_cursor_varint(in) << width);
    }
}

static void read_plain(pn_cursor *in, bool as_varints, size_t count, uint32_t *out) {
    for (size_t i = 0; i < count; i++)
        out[i] = as_varints ? (uint32_t)pn_cursor_varint(in) : pn_cursor_u32le(in);
}

static void read_block(pn_cursor *in, const pn_posting_format *format, size_t count,
                       uint32_t *documents, uint32_t *frequencies) {
    const bool is_wide = format->block_size == PN_TEXT_WIDE_BLOCK;
    if (!is_wide) pn_cursor_bytes(in, sizeof(float));
    if (count < format->block_size) {
        read_plain(in, format->has_varint_tails, count, documents);
        if (format->has_varint_tails) add_up(documents, count, 0);
        read_plain(in, format->has_varint_tails, count, frequencies);
        return;
    }
    unpack_ascending(in, count, documents);
    if (is_wide) {
        unpack_patched(in, frequencies);
    } else {
        unpack(in, pn_cursor_u8(in), count, frequencies);
    }
}

pennon_status pn_postings_decode(pn_postings *postings, const pn_posting_format *format,
                                 const pn_array *blocks, size_t count, size_t document_count,
                                 pennon_error *error) {
    if (blocks->length != pn_div_up(count, format->block_size))
        return malformed("documents", error);
    PN_TRY(pn_buffer_reset(&postings->documents, count * sizeof(uint32_t), error));
    PN_TRY(pn_buffer_reset(&postings->frequencies, count * sizeof(uint32_t), error));
    uint32_t *documents = (uint32_t *)postings->documents.data;
    uint32_t *frequencies = (uint32_t *)postings->frequencies.data;
    for (size_t block = 0, done = 0; done < count; block++, done += format->block_size) {
        pn_cursor in = pn_cursor_over(pn_array_value(blocks, block));
        read_block(&in, format, pn_min(count - done, format->block_size), documents + done,
                   frequencies + done);
        if (in.overrun) return malformed("documents", error);
    }
    uint32_t faults = count && documents[count - 1] >= document_count;
    for (size_t i = 1; i < count; i++) faults |= documents[i - 1] >= documents[i];
    postings->count = count;
    return faults ? malformed("documents", error) : PENNON_OK;
}

static uint64_t sum_of(const uint32_t *values, size_t count) {
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) sum += values[i];
    return sum;
}

static void read_position_stream(pn_cursor *in, const pn_posting_format *format,
                                 const uint32_t *frequencies, size_t count, uint32_t *out) {
    uint32_t *next = out;
    for (size_t done = 0; done < count; done += format->block_size) {
        uint64_t left = sum_of(frequencies + done, pn_min(count - done, format->block_size));
        for (; format->packs_positions && left >= PN_TEXT_BLOCK; left -= PN_TEXT_BLOCK) {
            unpack(in, pn_cursor_u8(in), PN_TEXT_BLOCK, next);
            next += PN_TEXT_BLOCK;
        }
        read_plain(in, true, left, next);
        next += left;
    }
    for (size_t i = 0; i < count; out += frequencies[i++]) add_up(out, frequencies[i], 0);
}

static void read_position_lists(pn_cursor *in, const uint32_t *frequencies, size_t count,
                                uint32_t *out) {
    for (size_t i = 0; i < count; i++) {
        size_t left = frequencies[i];
        if (pn_cursor_u32le(in) != left) in->overrun = true;
        for (; left >= PN_TEXT_BLOCK; left -= PN_TEXT_BLOCK, out += PN_TEXT_BLOCK)
            unpack_ascending(in, PN_TEXT_BLOCK, out);
        read_plain(in, false, left, out);
        out += left;
    }
}

pennon_status pn_postings_decode_positions(pn_postings *postings, const pn_posting_format *format,
                                           pn_bytes stored, pennon_error *error) {
    const uint32_t *frequencies = (const uint32_t *)postings->frequencies.data;
    const uint64_t total = sum_of(frequencies, postings->count);
    if (total / PN_TEXT_BLOCK > stored.size || total < postings->count)
        return malformed("positions", error);
    PN_TRY(pn_buffer_reset(&postings->positions, total * sizeof(uint32_t), error));
    uint32_t *positions = (uint32_t *)postings->positions.data;
    pn_cursor in = pn_cursor_over(stored);
    if (format->has_position_stream) {
        read_position_stream(&in, format, frequencies, postings->count, positions);
    } else {
        read_position_lists(&in, frequencies, postings->count, positions);
    }
    return in.overrun || in.left ? malformed("positions", error) : PENNON_OK;
}

static pennon_status find_starts(pn_postings *self, pennon_error *error) {
    PN_TRY(pn_buffer_reset(&self->starts, (self->count + 1) * sizeof(uint64_t), error));
    const uint32_t *frequencies = (const uint32_t *)self->frequencies.data;
    uint64_t *starts = (uint64_t *)self->starts.data;
    starts[0] = 0;
    for (size_t i = 0; i < self->count; i++) starts[i + 1] = starts[i] + frequencies[i];
    return PENNON_OK;
}

/* No weight is negative, so their bits compare as they do. */
static float largest_of(const float *weights, size_t count) {
    int32_t most = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, &weights[i], sizeof bits);
        most = bits > most ? bits : most;
    }
    float weight;
    memcpy(&weight, &most, sizeof weight);
    return weight;
}

static pennon_status find_bounds(pn_postings *self, pennon_error *error) {
    const uint32_t *documents = (const uint32_t *)self->documents.data;
    const float *weights = (const float *)self->weights.data;
    const size_t count = self->count;
    PN_TRY(pn_buffer_reset(&self->bounds, pn_div_up(count, PN_TEXT_BLOCK) * sizeof(float), error));
    for (size_t at = 0; at < count; at += PN_TEXT_BLOCK)
        ((float *)self->bounds.data)[at / PN_TEXT_BLOCK] =
            largest_of(weights + at, pn_min(count - at, PN_TEXT_BLOCK));
    for (size_t at = 0, some; at < count; at += some) {
        const uint32_t number = documents[at] / PN_TEXT_WINDOW;
        some = pn_documents_before(documents + at, pn_min(count - at, PN_TEXT_WINDOW),
                                   (number + 1ULL) * PN_TEXT_WINDOW);
        const pn_posting_window next = {number, (uint32_t)at, largest_of(weights + at, some)};
        PN_TRY(pn_buffer_append(&self->windows, &next, sizeof next, error));
    }
    return PENNON_OK;
}

pennon_status pn_postings_weigh(pn_postings *postings, pn_lengths_fn get_lengths, void *user,
                                float average_length, pennon_error *error) {
    enum { AT_ONCE = 2048 };
    if (postings->positions.size) PN_TRY(find_starts(postings, error));
    postings->weights = postings->frequencies;
    postings->frequencies = (pn_buffer){0};
    for (size_t done = 0; done < postings->count; done += AT_ONCE) {
        const size_t count = pn_min(postings->count - done, AT_ONCE);
        float *weights = (float *)postings->weights.data + done;
        uint32_t frequencies[AT_ONCE], lengths[AT_ONCE];
        memcpy(frequencies, weights, count * sizeof *frequencies);
        PN_TRY(get_lengths(user, (const uint32_t *)postings->documents.data + done, count, lengths,
                           error));
        for (size_t i = 0; i < count; i++)
            weights[i] = pn_bm25_weight(frequencies[i], lengths[i], average_length);
    }
    return find_bounds(postings, error);
}

size_t pn_postings_size(const pn_postings *postings) {
    return sizeof *postings + postings->documents.capacity + postings->frequencies.capacity +
           postings->positions.capacity + postings->weights.capacity + postings->bounds.capacity +
           postings->windows.capacity + postings->starts.capacity;
}
