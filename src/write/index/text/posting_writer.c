/* Besides what index/text/format.h draws, Lance wants a term's impacts, from which it bounds scores
 * under any statistics. There is an entry for each block, and then one for each group of blocks:
 *
 *   varint last document | varint n | n steps from (0, 0) to a pair of frequency and length code
 *
 * A step is a varint v, which adds (v >> 1) + 1 to the frequency. It adds 1 to the code, or if v is
 * odd, the byte that follows. */
#include "write/index/text/posting_writer.h"

#include "index/text/format.h"
#include "text/bm25.h"
#include "write/index/text/varint.h"

enum { POSTING, MAX_SCORE, LENGTH, IMPACTS, POSITIONS, POSITION_OFFSETS, POSITION_LISTS, COLUMNS };
enum {
    BLOCK = PN_TEXT_BLOCK,
    WIDE_BLOCK = PN_TEXT_WIDE_BLOCK,
    GROUP_BLOCKS = 32,
    LENGTH_CODES = 256,
    BATCH_BYTES = 1 << 20,
    BATCH_TERMS = 4096
};

typedef struct impact {
    uint32_t frequency, length_code;
} impact;

/* The postings that no other outdoes in both ways. They ascend in both. */
typedef struct frontier {
    size_t count;
    impact impacts[LENGTH_CODES];
} frontier;

struct pn_posting_writer {
    pn_index_writer *file;
    pn_posting_layout layout;
    pn_partition_documents documents;
    float average_length;
    pn_array columns[COLUMNS];

    /* Of the term. */
    uint32_t length, added;
    float idf, max_score;
    pn_buffer positions;
    frontier group;         /* of its latest blocks */
    pn_array group_impacts; /* of its earlier groups, which follow those of all blocks */

    /* Of the block. */
    uint32_t ids[WIDE_BLOCK], frequencies[WIDE_BLOCK], gaps[BLOCK];
    size_t count, gap_count;
    uint32_t positions_start;
};

/* With a constant number of lanes, compilers make each step one operation on vectors. */
PN_INLINE uint8_t *pack_lanes(uint8_t *to, const uint32_t *values, size_t lanes) {
    const size_t count = lanes * PN_TEXT_VALUES_PER_LANE;
    uint32_t all = 0;
    for (size_t i = 0; i < count; i++) all |= values[i];
    const unsigned width = all ? 32 - (unsigned)__builtin_clz(all) : 0;
    *to++ = (uint8_t)width;
    uint64_t pending[WIDE_BLOCK / PN_TEXT_VALUES_PER_LANE] = {0};
    for (size_t row = 0, bits = 0; row < count; row += lanes) {
        for (size_t i = 0; i < lanes; i++) pending[i] |= (uint64_t)values[row + i] << bits;
        bits += width;
        if (bits < 32) continue;
        bits -= 32;
        for (size_t i = 0; i < lanes; i++, to += sizeof(uint32_t)) {
            pn_store_uint(to, pending[i], sizeof(uint32_t));
            pending[i] >>= 32;
        }
    }
    return to;
}

static uint8_t *put_packed(uint8_t *to, const uint32_t *values, size_t count) {
    return count == BLOCK ? pack_lanes(to, values, BLOCK / PN_TEXT_VALUES_PER_LANE)
                          : pack_lanes(to, values, WIDE_BLOCK / PN_TEXT_VALUES_PER_LANE);
}

static uint8_t *put_plain(uint8_t *to, const uint32_t *values, size_t count, bool as_varints) {
    if (!as_varints)
        return (uint8_t *)memcpy(to, values, count * sizeof *values) + count * sizeof *values;
    for (size_t i = 0; i < count; i++) to = pn_put_varint32(to, values[i]);
    return to;
}

static void find_gaps(uint32_t *values, size_t count) {
    for (size_t i = count - 1; i; i--) values[i] -= values[i - 1];
}

/* It changes the values. */
static uint8_t *put_ascending(uint8_t *to, uint32_t *values, size_t count) {
    find_gaps(values, count);
    to = put_plain(to, values, 1, false);
    values[0] = 0;
    return put_packed(to, values, count);
}

/* With no patches. Their count goes between the width and the bits. */
static uint8_t *put_patched(uint8_t *to, const uint32_t *values) {
    uint8_t *end = put_packed(to + 1, values, WIDE_BLOCK);
    to[0] = to[1];
    to[1] = 0;
    return end;
}

static void add_impact(frontier *self, impact added) {
    impact *impacts = self->impacts;
    size_t end = 0;
    while (end < self->count && impacts[end].frequency < added.frequency) end++;
    if (end < self->count && impacts[end].length_code <= added.length_code) return;
    size_t first = end;
    while (first && impacts[first - 1].length_code >= added.length_code) first--;
    end += end < self->count && impacts[end].frequency == added.frequency;
    memmove(impacts + first + 1, impacts + end, (self->count - end) * sizeof *impacts);
    impacts[first] = added;
    self->count = self->count - (end - first) + 1;
}

static pennon_status write_impacts(const frontier *self, uint32_t last_id, pn_array *out,
                                   pennon_error *error) {
    uint8_t entry[(2 + LENGTH_CODES) * (PN_VARINT32_BYTES + 1)];
    uint8_t *to = pn_put_varint32(pn_put_varint32(entry, last_id), (uint32_t)self->count);
    impact last = {0};
    for (size_t i = 0; i < self->count; last = self->impacts[i++]) {
        const uint32_t step = self->impacts[i].length_code - last.length_code;
        to = pn_put_varint32(to,
                             (self->impacts[i].frequency - last.frequency - 1) << 1 | (step != 1));
        if (step != 1) *to++ = (uint8_t)step;
    }
    return pn_array_append_value(out, entry, (size_t)(to - entry), error);
}

static bool is_wide(const pn_posting_writer *self) {
    return self->layout.format.block_size == WIDE_BLOCK;
}

/* Returns the block's best score. */
static float weigh_block(const pn_posting_writer *self, frontier *out) {
    float best = 0;
    out->count = 0;
    for (size_t i = 0; i < self->count; i++) {
        const uint32_t length = self->documents.lengths[self->ids[i]];
        const float weight = pn_bm25_weight(self->frequencies[i], length, self->average_length);
        best = weight > best ? weight : best;
        add_impact(out, (impact){self->frequencies[i], pn_length_code(length)});
    }
    return self->idf * best;
}

static pennon_status write_block(pn_posting_writer *self, float score, pennon_error *error) {
    uint8_t block[sizeof score + (size_t)2 * WIDE_BLOCK * PN_VARINT32_BYTES];
    uint8_t *to = is_wide(self) ? block : block + sizeof score;
    const size_t count = self->count;
    memcpy(block, &score, sizeof score);
    if (count == self->layout.format.block_size) {
        to = put_ascending(to, self->ids, count);
        to = is_wide(self) ? put_patched(to, self->frequencies)
                           : put_packed(to, self->frequencies, count);
    } else {
        const bool as_varints = self->layout.format.has_varint_tails;
        if (as_varints) find_gaps(self->ids, count);
        to = put_plain(put_plain(to, self->ids, count, as_varints), self->frequencies, count,
                       as_varints);
    }
    return pn_array_append_value(self->columns[POSTING].children, block, (size_t)(to - block),
                                 error);
}

static bool has_column(const pn_posting_writer *self, size_t column) {
    const pn_posting_layout *layout = &self->layout;
    if (column < POSITIONS) return column != IMPACTS || layout->has_impacts;
    return layout->has_positions &&
           layout->format.has_position_stream == (column != POSITION_LISTS);
}

static pennon_status write_gaps(pn_posting_writer *self, pennon_error *error) {
    PN_TRY(pn_buffer_reserve(&self->positions, (size_t)BLOCK * PN_VARINT32_BYTES, error));
    uint8_t *to = pn_buffer_end(&self->positions);
    const uint8_t *end = self->gap_count == BLOCK && self->layout.format.packs_positions
                             ? put_packed(to, self->gaps, BLOCK)
                             : put_plain(to, self->gaps, self->gap_count, true);
    self->positions.size = (size_t)(end - self->positions.data);
    self->gap_count = 0;
    return PENNON_OK;
}

static pennon_status end_block(pn_posting_writer *self, pennon_error *error) {
    const uint32_t last_id = self->ids[self->count - 1];
    frontier own;
    const float score = weigh_block(self, &own);
    self->max_score = score > self->max_score ? score : self->max_score;
    PN_TRY(write_block(self, score, error));
    self->count = 0;
    PN_TRY(write_impacts(&own, last_id, self->columns[IMPACTS].children, error));
    for (size_t i = 0; i < own.count; i++) add_impact(&self->group, own.impacts[i]);
    if (self->added == self->length ||
        self->added % (self->layout.format.block_size * GROUP_BLOCKS) == 0) {
        PN_TRY(write_impacts(&self->group, last_id, &self->group_impacts, error));
        self->group.count = 0;
    }
    if (!has_column(self, POSITIONS)) return PENNON_OK;
    PN_TRY(write_gaps(self, error));
    PN_TRY(pn_array_append_value(self->columns[POSITION_OFFSETS].children, &self->positions_start,
                                 sizeof self->positions_start, error));
    self->positions_start = (uint32_t)self->positions.size;
    return PENNON_OK;
}

/* Makes a row of the items that have been added since the last. */
static pennon_status end_list(pn_array *list, pennon_error *error) {
    PN_TRY(pn_array_reserve_offsets(list, 1, error));
    pn_uint_put(pn_buffer_end(&list->offsets), list->width, 0, list->children->length);
    list->offsets.size += list->width;
    return pn_array_grow(list, 1, error);
}

static pennon_status write_batch(pn_posting_writer *self, pennon_error *error) {
    pn_array written[COLUMNS];
    for (size_t i = 0, count = 0; i < COLUMNS; i++) {
        if (has_column(self, i)) written[count++] = self->columns[i];
    }
    if (self->columns->length) PN_TRY(pn_index_writer_append(self->file, written, error));
    for (size_t i = 0; i < COLUMNS; i++) pn_array_clear(&self->columns[i]);
    return PENNON_OK;
}

static pennon_status end_term(pn_posting_writer *self, pennon_error *error) {
    pn_array *columns = self->columns;
    for (size_t i = 0; i < self->group_impacts.length; i++) {
        const pn_bytes entry = pn_array_value(&self->group_impacts, i);
        PN_TRY(pn_array_append_value(columns[IMPACTS].children, entry.data, entry.size, error));
    }
    PN_TRY(end_list(&columns[POSTING], error));
    PN_TRY(end_list(&columns[IMPACTS], error));
    PN_TRY(pn_array_append_value(&columns[MAX_SCORE], &self->max_score, sizeof(float), error));
    PN_TRY(pn_array_append_value(&columns[LENGTH], &self->length, sizeof self->length, error));
    if (has_column(self, POSITION_LISTS)) PN_TRY(end_list(&columns[POSITION_LISTS], error));
    if (has_column(self, POSITIONS)) {
        PN_TRY(pn_array_append_value(&columns[POSITIONS], self->positions.data,
                                     self->positions.size, error));
        PN_TRY(end_list(&columns[POSITION_OFFSETS], error));
    }
    const size_t bytes = columns[POSTING].children->values.size + columns[POSITIONS].values.size +
                         columns[POSITION_LISTS].children->children->values.size;
    return bytes < BATCH_BYTES && columns->length < BATCH_TERMS ? PENNON_OK
                                                                : write_batch(self, error);
}

void pn_posting_writer_start_term(pn_posting_writer *self, uint32_t documents) {
    self->length = documents;
    self->idf = pn_bm25_idf(self->documents.count, documents);
    self->max_score = 0;
    self->positions.size = self->positions_start = self->added = 0;
    pn_array_clear(&self->group_impacts);
}

/* A document's positions in format 1: a value for their count, for each group, and for the rest. */
static pennon_status add_position_list(pn_posting_writer *self, const uint8_t **gaps,
                                       uint32_t frequency, pennon_error *error) {
    pn_array *list = self->columns[POSITION_LISTS].children;
    PN_TRY(pn_array_append_value(list->children, &frequency, sizeof frequency, error));
    for (uint32_t position = 0, count; frequency; frequency -= count) {
        uint8_t group[(BLOCK + 2) * sizeof(uint32_t)];
        count = (uint32_t)pn_min(frequency, BLOCK);
        for (uint32_t i = 0; i < count; i++) self->gaps[i] = position += pn_take_varint32(gaps);
        const uint8_t *end = count == BLOCK ? put_ascending(group, self->gaps, BLOCK)
                                            : put_plain(group, self->gaps, count, false);
        PN_TRY(pn_array_append_value(list->children, group, (size_t)(end - group), error));
    }
    return end_list(list, error);
}

pennon_status pn_posting_writer_add(pn_posting_writer *self, pn_bytes postings, uint32_t first,
                                    pennon_error *error) {
    const bool has_stream = has_column(self, POSITIONS),
               has_lists = has_column(self, POSITION_LISTS);
    uint32_t id = first;
    for (const uint8_t *at = postings.data; at < postings.data + postings.size;) {
        id += pn_take_varint32(&at);
        const uint32_t frequency = pn_take_varint32(&at);
        self->ids[self->count] = id;
        self->frequencies[self->count++] = frequency;
        if (has_lists) PN_TRY(add_position_list(self, &at, frequency, error));
        for (uint32_t i = 0; has_stream && i < frequency; i++) {
            self->gaps[self->gap_count++] = pn_take_varint32(&at);
            if (self->gap_count == BLOCK) PN_TRY(write_gaps(self, error));
        }
        if (++self->added == self->length || self->count == self->layout.format.block_size)
            PN_TRY(end_block(self, error));
    }
    return self->added == self->length ? end_term(self, error) : PENNON_OK;
}

void pn_describe_postings(pn_index_writer *file, bool has_positions) {
    pn_index_writer_add_metadata(file, PN_TEXT_FORMAT_VERSION_KEY, "2");
    pn_index_writer_add_metadata(file, PN_TEXT_BLOCK_SIZE_KEY, "128");
    pn_index_writer_add_metadata(file, PN_TEXT_TAIL_CODEC_KEY, PN_TEXT_TAIL_VARINTS);
    if (!has_positions) return;
    pn_index_writer_add_metadata(file, PN_TEXT_POSITIONS_LAYOUT_KEY, PN_TEXT_POSITIONS_SHARED);
    pn_index_writer_add_metadata(file, PN_TEXT_POSITIONS_CODEC_KEY, PN_TEXT_POSITIONS_PACKED);
}

pennon_status pn_posting_writer_open(pn_index_build *build, const char *name,
                                     pn_posting_layout layout, pn_partition_documents documents,
                                     pn_posting_writer **out, pennon_error *error) {
    const pn_field bytes = {.name = "item", .nullable = true, .type.id = PN_LARGE_BINARY};
    const pn_field offset = {.name = "item", .nullable = true, .type.id = PN_UINT32};
    const pn_type blocks = {.id = PN_LIST, .child_count = 1, .children = &bytes};
    const pn_type offsets = {.id = PN_LIST, .child_count = 1, .children = &offset};
    const pn_field list = {.name = "item", .nullable = true, .type = blocks};
    const pn_type lists = {.id = PN_LIST, .child_count = 1, .children = &list};
    pn_field fields[COLUMNS] = {{.name = PN_TEXT_POSTING, .type = blocks},
                                {.name = PN_TEXT_MAX_SCORE, .type.id = PN_FLOAT32},
                                {.name = PN_TEXT_LENGTH, .type.id = PN_UINT32},
                                {.name = PN_TEXT_IMPACTS, .type = blocks},
                                {.name = PN_TEXT_POSITION_STREAM, .type = bytes.type},
                                {.name = PN_TEXT_POSITION_OFFSETS, .type = offsets},
                                {.name = PN_TEXT_POSITION_LISTS, .type = lists}};
    pn_posting_writer *self = *out = pn_calloc(1, sizeof *self);
    if (!self) return pn_out_of_memory(error);
    self->layout = layout;
    self->documents = documents;
    self->average_length = pn_bm25_average_length(documents.count, documents.tokens);
    pn_memory *memory = build->table->context->memory;
    size_t count = 0;
    for (size_t i = 0; i < COLUMNS; i++) {
        PN_TRY(pn_array_init(&self->columns[i], &fields[i].type, memory, error));
        if (has_column(self, i)) fields[count++] = fields[i];
    }
    PN_TRY(pn_array_init(&self->group_impacts, &bytes.type, memory, error));
    return pn_index_writer_open(build, name, fields, count, &self->file, error);
}

pn_index_writer *pn_posting_writer_file(pn_posting_writer *self) { return self->file; }

pennon_status pn_posting_writer_finish(pn_posting_writer *self, pennon_error *error) {
    PN_TRY(write_batch(self, error));
    return pn_index_writer_finish(self->file, error);
}

void pn_posting_writer_close(pn_posting_writer *self) {
    if (!self) return;
    pn_index_writer_close(self->file);
    for (size_t i = 0; i < COLUMNS; i++) pn_array_release(&self->columns[i]);
    pn_array_release(&self->group_impacts);
    pn_buffer_release(&self->positions);
    pn_free(self);
}
