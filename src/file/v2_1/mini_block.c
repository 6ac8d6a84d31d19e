/* Mini-block pages: small values, compressed in chunks of a few KiB that are each read whole.
 *
 *   buffer 0   chunk table: a word per chunk, u16 or from 2.2 on u32. The chunk takes
 *              ((word >> 4) + 1) * 8 bytes and holds 1 << (word & 15) values; the last, the rest
 *   buffer 1   the chunks
 *   then       the dictionary, if there is one
 *   then       with lists, two u64s per chunk: the rows that end in it, and the entries left over
 *
 *   chunk      u16 count of levels; u16 size of the repetition levels and of the definition levels,
 *              if the page has them; the size of each buffer of values, as wide as a table word.
 *              Then those parts. The header and each part are padded to 8 bytes.
 *
 * With lists a row can start in one chunk and go on through many. */
#include "arrow/select.h"
#include "base/wire/protobuf.h"
#include "encoding/bitpack.h"
#include "encoding/rle.h"
#include "file/ranged.h"
#include "file/v2_1/page.h"

typedef struct chunk {
    uint64_t offset;
    uint64_t first_row; /* the first that starts in it, or after it */
    uint32_t values;
    bool has_lead; /* it begins with the rest of an earlier row */
} chunk;

typedef struct mini_block {
    pn_page_layout layout;
    const pn_encoding *rep, *def, *values;
    size_t code_width; /* with a dictionary */
    size_t buffer_count;
    size_t word_size;
    size_t chunk_count;
    chunk *chunks; /* with one more, where they end */
} mini_block;

/* A chunk, and what is wanted of it. */
typedef struct visit {
    const chunk *chunk;
    pn_rows rows; /* of those that start in it */
    bool with_lead;
} visit;

typedef struct chunk_parts {
    size_t level_count;
    pn_bytes rep, def, buffers[PN_MOST_CHUNK_BUFFERS];
} chunk_parts;

typedef pennon_status (*visitor)(pn_workspace *work, const mini_block *page, const visit *at,
                                 const chunk_parts *parts, pn_array *to, pennon_error *error);

static pennon_status fetch_buffer(const pn_file_reader *reader, const mini_block *page,
                                  size_t index, pn_bytes *out, pennon_error *error) {
    const pn_page *stored = page->layout.page;
    if (index >= stored->buffer_count) return pn_corrupt(error, "a mini-block page lacks a buffer");
    pn_extent buffer = stored->buffers[index];
    PN_TRY(pn_fetch_part(reader, buffer, 0, buffer.size, &reader->work->stored, error));
    *out = pn_buffer_bytes(&reader->work->stored);
    return PENNON_OK;
}

/* Every buffer but the chunks, in one round of requests. */
static pennon_status prefetch_metadata(const pn_file_reader *reader, const pn_page *page,
                                       pennon_error *error) {
    pn_read ranges[3];
    size_t count = 0;
    for (size_t i = 0; i < page->buffer_count && count < PN_COUNT(ranges); i++) {
        if (i != 1)
            ranges[count++] = (pn_read){page->buffers[i].offset, page->buffers[i].size, NULL};
    }
    return pn_object_prefetch(reader->object, ranges, count, error);
}

static pennon_status parse_chunk_table(mini_block *page, pn_bytes table, uint64_t value_count,
                                       pennon_error *error) {
    page->chunk_count = table.size / page->word_size;
    page->chunks = PN_NEW(&page->layout.base.arena, chunk, page->chunk_count + 1);
    if (!page->chunks) return pn_out_of_memory(error);
    uint64_t offset = 0, first = 0;
    size_t i = 0;
    for (; i < page->chunk_count; i++) {
        uint64_t word = pn_uint_at(table.data, page->word_size, i);
        uint64_t values = i + 1 < page->chunk_count ? 1U << (word & 15) : value_count - first;
        if (values > value_count - first || values > INT32_MAX) break;
        page->chunks[i] = (chunk){.offset = offset, .first_row = first, .values = (uint32_t)values};
        offset += ((word >> 4) + 1) * 8;
        first += values;
    }
    page->chunks[page->chunk_count] = (chunk){.offset = offset, .first_row = first};
    if (i == 0 || i < page->chunk_count)
        return pn_corrupt(error, "a chunk table does not add up to its page's values");
    return PENNON_OK;
}

static pennon_status parse_row_index(mini_block *page, pn_bytes index, uint64_t depth,
                                     pennon_error *error) {
    size_t stride = pn_times(depth + 1, 8);
    if (depth == 0 || depth > UINT16_MAX || index.size / stride != page->chunk_count)
        return pn_corrupt(error, "a page's repetition index does not match its chunks");
    uint64_t ended = 0;
    bool open = false;
    for (size_t i = 0; i <= page->chunk_count; i++) {
        page->chunks[i].has_lead = open && i < page->chunk_count;
        page->chunks[i].first_row = ended + open;
        if (i == page->chunk_count) break;
        uint64_t ends = pn_load(index.data + i * stride, 8);
        open = pn_load(index.data + i * stride + 8, 8) != 0;
        if (ends > INT32_MAX || (ends == 0 && !open))
            return pn_corrupt(error, "a page's repetition index is malformed");
        ended += ends;
    }
    return PENNON_OK;
}

static size_t code_width_of(const pn_encoding *codes) {
    return (codes->kind == PN_ENCODING_GENERAL ? codes->inner : codes)->bits / 8;
}

static pennon_status load_dictionary(const pn_file_reader *reader, mini_block *page,
                                     pn_bytes message, uint64_t size, const pn_array *model,
                                     pennon_error *error) {
    pn_parsed *base = &page->layout.base;
    page->code_width = code_width_of(page->values);
    if (size > INT32_MAX || page->code_width > 8 || __builtin_popcountll(page->code_width) != 1)
        return pn_corrupt(error, "a page's dictionary has an impossible size or code");
    const pn_encoding *encoding;
    pn_bytes block;
    PN_TRY(pn_encoding_parse(message, &base->arena, &encoding, error));
    PN_TRY(fetch_buffer(reader, page, 2, &block, error));
    PN_TRY(pn_dictionary_create(model, &base->dictionary, error));
    pn_array *values = &base->dictionary->values;
    PN_TRY(pn_decode_block(&reader->work->decoder, encoding, block, size, pn_rows_range(0, size),
                           values, error));
    return pn_array_check_text(values, 0, error);
}

static pennon_status parse(const pn_file_reader *reader, pn_bytes message, const pn_array *model,
                           pn_page_layout *layout, pennon_error *error) {
    mini_block *page = (mini_block *)layout;
    pn_arena *arena = &layout->base.arena;
    pn_proto_field at[PN_MINI_BLOCK_IS_LARGE + 1];
    if (!pn_proto_fields(message, at, PN_COUNT(at)) ||
        at[PN_MINI_BLOCK_BUFFERS].value > PN_MOST_CHUNK_BUFFERS)
        return pn_corrupt(error, "a mini-block layout is malformed");
    page->buffer_count = at[PN_MINI_BLOCK_BUFFERS].value;
    page->word_size = at[PN_MINI_BLOCK_IS_LARGE].value ? 4 : 2;
    PN_TRY(pn_layers_parse(message, PN_MINI_BLOCK_LAYERS, arena, &layout->layers, error));
    if (at[PN_MINI_BLOCK_REP].number)
        PN_TRY(pn_encoding_parse(at[PN_MINI_BLOCK_REP].bytes, arena, &page->rep, error));
    if (at[PN_MINI_BLOCK_DEF].number)
        PN_TRY(pn_encoding_parse(at[PN_MINI_BLOCK_DEF].bytes, arena, &page->def, error));
    PN_TRY(pn_encoding_parse(at[PN_MINI_BLOCK_VALUES].bytes, arena, &page->values, error));
    if (!page->rep != !layout->layers.max_rep || layout->page->buffer_count < 2)
        return pn_corrupt(error, "a mini-block page lacks a part");

    pn_bytes bytes;
    PN_TRY(prefetch_metadata(reader, layout->page, error));
    PN_TRY(fetch_buffer(reader, page, 0, &bytes, error));
    layout->slots = at[PN_MINI_BLOCK_SLOTS].value;
    PN_TRY(parse_chunk_table(page, bytes, layout->slots, error));
    if (page->rep) {
        PN_TRY(
            fetch_buffer(reader, page, at[PN_MINI_BLOCK_DICTIONARY].number ? 3 : 2, &bytes, error));
        PN_TRY(parse_row_index(page, bytes, at[PN_MINI_BLOCK_INDEX_DEPTH].value, error));
    }
    if (page->chunks[page->chunk_count].first_row != layout->page->rows)
        return pn_corrupt(error, "a page's chunks do not add up to its rows");
    if (!at[PN_MINI_BLOCK_DICTIONARY].number) return PENNON_OK;
    return load_dictionary(reader, page, at[PN_MINI_BLOCK_DICTIONARY].bytes,
                           at[PN_MINI_BLOCK_DICTIONARY_SIZE].value, model, error);
}

/* The chunk in which `row` starts, which is `from` or a later one. Most pages have chunks of one
 * size, and then a guess saves the cache misses of a search. */
static const chunk *find_chunk(const mini_block *page, const chunk *from, uint64_t row) {
    if (row < from[1].first_row) return from;
    const chunk *guess =
        page->chunks + pn_min(row / pn_max(page->chunks[1].first_row, 1), page->chunk_count - 1);
    if (guess > from && guess->first_row <= row && row < guess[1].first_row) return guess;
    for (size_t count = (size_t)(page->chunks + page->chunk_count - from); count > 1;) {
        size_t half = count / 2;
        from = from[half].first_row <= row ? from + half : from;
        count -= half;
    }
    return from;
}

/* Removes the rows that start in a chunk. They are no more than it has, which shortens the search.
 */
static pn_rows cut_rows(pn_rows *rest, const chunk *at) {
    pn_rows head = pn_rows_slice(*rest, 0, pn_min(rest->count, at[1].first_row - at->first_row));
    if (head.picks && head.count && pn_rows_end(head) - pn_rows_at(head, 0) == head.count)
        head = pn_rows_range(pn_rows_at(head, 0), head.count);
    const pn_rows here = pn_rows_cut(&head, at[1].first_row);
    *rest = pn_rows_slice(*rest, here.count, rest->count - here.count);
    return here;
}

static pennon_status plan_visits(const mini_block *page, pn_rows rows, pn_buffer *visits,
                                 pennon_error *error) {
    visits->size = 0;
    const chunk *at = page->chunks;
    for (bool with_lead = false; rows.count || with_lead; at++) {
        if (!with_lead) at = find_chunk(page, at, pn_rows_at(rows, 0));
        pn_rows here = cut_rows(&rows, at);
        PN_TRY(pn_buffer_reserve(visits, sizeof(visit), error));
        *(visit *)pn_buffer_end(visits) =
            (visit){at, {here.first - at->first_row, here.count, here.picks}, with_lead};
        visits->size += sizeof(visit);
        bool wants_last = here.count ? pn_rows_end(here) == at[1].first_row
                                     : with_lead && at[1].first_row == at->first_row;
        with_lead = wants_last && at[1].has_lead;
    }
    return PENNON_OK;
}

static pn_bytes padded_part(pn_cursor *in, size_t size) {
    pn_bytes part = pn_cursor_bytes(in, size);
    pn_cursor_bytes(in, pn_min(-size % 8, in->left));
    return part;
}

static bool split_chunk(const mini_block *page, pn_bytes bytes, chunk_parts *parts) {
    size_t header_size = 2 + (page->rep ? 2 : 0) + (page->def ? 2 : 0);
    pn_cursor in = pn_cursor_over(bytes);
    pn_cursor header =
        pn_cursor_over(padded_part(&in, header_size + page->buffer_count * page->word_size));
    parts->level_count = pn_cursor_u16le(&header);
    parts->rep = padded_part(&in, page->rep ? pn_cursor_u16le(&header) : 0);
    parts->def = padded_part(&in, page->def ? pn_cursor_u16le(&header) : 0);
    for (size_t i = 0; i < page->buffer_count; i++)
        parts->buffers[i] = padded_part(&in, page->word_size == 4 ? pn_cursor_u32le(&header)
                                                                  : pn_cursor_u16le(&header));
    return !in.overrun;
}

/* Empty and null lists have levels but no values, so a chunk can hold any number of them, and some
 * writers let the u16 count wrap. The levels themselves tell the truth: runs by their lengths, and
 * packed bits by their size, since a last partial block is far smaller than one wrap's blocks. */
static size_t true_level_count(const mini_block *page, const chunk_parts *parts) {
    enum { WRAP = 1 << 16 };
    const size_t stated = parts->level_count;
    const uint64_t bits = page->rep->packed_bits;
    if (page->rep->kind == PN_ENCODING_OUT_OF_LINE_BITPACKING && bits && bits <= 16) {
        if (parts->rep.size < WRAP / 8) return stated;
        size_t known = stated / PN_BLOCK_VALUES * bits * PN_LANE_BYTES;
        return stated + (parts->rep.size - pn_min(known, parts->rep.size)) * 8 / bits / WRAP * WRAP;
    }
    bool by_rep = page->rep->kind == PN_ENCODING_RLE;
    pn_runs runs;
    if ((!by_rep && !(page->def && page->def->kind == PN_ENCODING_RLE)) ||
        pn_runs_of_block(by_rep ? parts->rep : parts->def, 2, &runs, NULL) != PENNON_OK)
        return stated;
    return runs.total % WRAP == stated ? runs.total : stated;
}

/* Appends all of a chunk's `count` levels. */
static pennon_status decode_levels(pn_workspace *work, const mini_block *page,
                                   const chunk_parts *parts, size_t count, pn_levels *to,
                                   pennon_error *error) {
    if (page->rep)
        PN_TRY(pn_decode_levels(&work->decoder, page->rep, parts->rep, count, &to->rep, error));
    if (page->def)
        PN_TRY(pn_decode_levels(&work->decoder, page->def, parts->def, count, &to->def, error));
    to->count += count;
    return PENNON_OK;
}

/* Appends the levels of a visit, and finds its slots. */
static pennon_status visit_levels(pn_workspace *work, const mini_block *page, const visit *at,
                                  const chunk_parts *parts, pn_rows *slots, pennon_error *error) {
    const chunk *here = at->chunk;
    *slots = at->rows;
    if (!page->rep && at->rows.count == here->values)
        return decode_levels(work, page, parts, here->values, &work->levels, error);
    if (!page->rep) {
        work->levels.count += at->rows.count;
        if (!page->def) return PENNON_OK;
        return pn_decode_block(&work->decoder, page->def, parts->def, here->values, at->rows,
                               &work->levels.def, error);
    }

    size_t count = true_level_count(page, parts), row_count = here[1].first_row - here->first_row;
    if (at->rows.count == row_count && at->with_lead == here->has_lead) {
        *slots = pn_rows_range(0, here->values);
        return decode_levels(work, page, parts, count, &work->levels, error);
    }
    pn_levels *all = &work->chunk_levels;
    pn_levels_clear(all);
    PN_TRY(decode_levels(work, page, parts, count, all, error));
    PN_TRY(pn_levels_select(work, &page->layout.layers, all, row_count, at->with_lead, at->rows,
                            slots, error));
    if (slots->count && pn_rows_end(*slots) > here->values)
        return pn_corrupt(error, "a chunk has fewer values than its levels ask for");
    return PENNON_OK;
}

static pennon_status visit_values(pn_workspace *work, const mini_block *page, const visit *at,
                                  const chunk_parts *parts, pn_array *to, pennon_error *error) {
    pn_rows slots;
    PN_TRY(visit_levels(work, page, at, parts, &slots, error));
    const pn_chunk_values values = {at->chunk->values, page->buffer_count, parts->buffers};
    return pn_decode_chunk(&work->decoder, page->values, values, slots, to, error);
}

static pennon_status visit_runs(pn_workspace *work, const mini_block *page, const visit *at,
                                const chunk_parts *parts, pn_array *to, pennon_error *error) {
    pn_rows rows;
    pn_runs runs;
    uint64_t before = work->levels.count;
    PN_TRY(visit_levels(work, page, at, parts, &rows, error));
    PN_TRY(pn_runs_of_chunk(parts->buffers[0], parts->buffers[1], to->width, &runs, error));
    if (runs.total < pn_rows_end(rows)) return pn_corrupt(error, "a chunk has too few runs");
    for (size_t run = 0, end = 0; end < pn_rows_end(rows); run++) {
        end += runs.lengths[run];
        if (end <= rows.first) continue;
        uint32_t run_end = (uint32_t)(before + pn_min(end - rows.first, rows.count));
        PN_TRY(pn_array_append_value(to, runs.values + run * runs.width, runs.width, error));
        PN_TRY(pn_array_append_value(&work->codes, &run_end, sizeof run_end, error));
    }
    return PENNON_OK;
}

/* How many of the first visits are best read together. */
static size_t joined_visits(const visit *visits, size_t count, size_t gap) {
    size_t joined = 1;
    for (; joined < count; joined++) {
        const chunk *next = visits[joined].chunk;
        if (next->offset - visits[joined - 1].chunk[1].offset > gap ||
            next[1].offset - visits[0].chunk->offset > pn_most_joined(gap))
            break;
    }
    return joined;
}

/* So that chunks far apart take one round of requests, not one each. */
static pennon_status prefetch_visits(const pn_file_reader *reader, const mini_block *page,
                                     const visit *visits, size_t count, pennon_error *error) {
    const pn_extent chunks = page->layout.page->buffers[1];
    if (!pn_object_can_prefetch(reader->object) ||
        page->chunks[page->chunk_count].offset > chunks.size)
        return PENNON_OK;
    PN_TRY(pn_buffer_reset(&reader->work->stored, count * sizeof(pn_read), error));
    pn_read *ranges = (pn_read *)reader->work->stored.data;
    for (size_t i = 0; i < count; i++) {
        const chunk *here = visits[i].chunk;
        ranges[i] = (pn_read){chunks.offset + here->offset, here[1].offset - here->offset, NULL};
    }
    return pn_object_prefetch(reader->object, ranges, count, error);
}

/* Makes room for the rest of the visits, judging by what one added, so that no buffer is copied as
 * it grows. Strings also get room for the offsets that pn_page_make_room() expects of later pages.
 */
static pennon_status reserve_rest(pn_array *to, size_t added_rows, size_t added_bytes,
                                  size_t visits, pennon_error *error) {
    if (to->layout != PN_LAYOUT_FIXED && to->layout != PN_LAYOUT_BYTES) return PENNON_OK;
    /* The last visit may be to a small part of its chunk. */
    const size_t room = to->values.capacity - to->values.size;
    if (visits > 1 && added_bytes && pn_times(added_bytes, visits - 1) <= room) return PENNON_OK;
    if (to->layout == PN_LAYOUT_BYTES) {
        const size_t added_offsets = pn_max(added_rows, 1) * to->width;
        PN_TRY(pn_buffer_reserve(&to->offsets, pn_min(pn_times(added_offsets, visits), to->limit),
                                 error));
        const size_t expected = (to->offsets.capacity - to->offsets.size) / added_offsets;
        visits = pn_max(visits + visits / 8 + 8,
                        pn_min(expected, PN_MOST_GUESSED_BYTES / pn_max(added_bytes, 1)));
    }
    return pn_buffer_reserve(&to->values, pn_min(pn_times(added_bytes, visits), to->limit), error);
}

/* Without lists a row is one slot, so the room for its value or its offset is known ahead. */
static pennon_status reserve_rows(pn_array *to, size_t rows, pennon_error *error) {
    if (to->layout != PN_LAYOUT_FIXED && to->layout != PN_LAYOUT_BYTES) return PENNON_OK;
    return pn_buffer_reserve(to->layout == PN_LAYOUT_FIXED ? &to->values : &to->offsets,
                             pn_min(pn_times(rows, to->width), to->limit), error);
}

static pennon_status visit_chunks(const pn_file_reader *reader, const mini_block *page,
                                  pn_rows rows, visitor decode, pn_array *to, pennon_error *error) {
    pn_workspace *work = reader->work;
    PN_TRY(plan_visits(page, rows, &work->visits, error));
    const visit *visits = (const visit *)work->visits.data;
    const size_t count = work->visits.size / sizeof *visits, gap = pn_object_gap(reader->object);
    PN_TRY(prefetch_visits(reader, page, visits, count, error));
    const bool is_row_a_slot = !page->rep && decode == visit_values;
    if (is_row_a_slot) PN_TRY(reserve_rows(to, rows.count, error));
    uint64_t start = 0;
    for (size_t i = 0, fetched = 0; i < count; i++) {
        const chunk *here = visits[i].chunk;
        if (i == fetched) {
            fetched += joined_visits(visits + i, count - i, gap);
            start = here->offset;
            PN_TRY(pn_fetch_part(reader, page->layout.page->buffers[1], start,
                                 visits[fetched - 1].chunk[1].offset - start, &work->stored,
                                 error));
        }
        chunk_parts parts;
        pn_bytes bytes = {work->stored.data + (here->offset - start),
                          here[1].offset - here->offset};
        if (!split_chunk(page, bytes, &parts)) return pn_corrupt(error, "a chunk is cut short");
        size_t length = to->length, size = to->values.size;
        PN_TRY(decode(work, page, &visits[i], &parts, to, error));
        /* The first visit is often to part of a chunk. */
        if (i == 1 && !(is_row_a_slot && to->layout == PN_LAYOUT_FIXED))
            PN_TRY(reserve_rest(to, to->length - length, to->values.size - size, count - 2, error));
    }
    return PENNON_OK;
}

static pennon_status read_resized_codes(const pn_file_reader *reader, const mini_block *page,
                                        pn_rows rows, pn_array *stored, pn_array *codes,
                                        pennon_error *error) {
    PN_TRY(visit_chunks(reader, page, rows, visit_values, stored, error));
    PN_TRY(pn_array_reserve_values(codes, stored->length * 4, error));
    uint32_t *out = (uint32_t *)pn_buffer_end(&codes->values);
    for (size_t i = 0; i < stored->length; i++)
        out[i] = (uint32_t)pn_min(pn_uint_at(stored->values.data, stored->width, i), UINT32_MAX);
    codes->values.size += stored->length * 4;
    return pn_array_grow(codes, stored->length, error);
}

static pennon_status read_rows(const pn_file_reader *reader, const pn_page_layout *layout,
                               pn_rows rows, pn_array *values, pennon_error *error) {
    const mini_block *page = (const mini_block *)layout;
    if (!layout->base.dictionary || page->code_width == 4)
        return visit_chunks(reader, page, rows, visit_values, values, error);
    pn_array stored = pn_array_of_width(page->code_width, reader->work->memory);
    pennon_status status = read_resized_codes(reader, page, rows, &stored, values, error);
    pn_array_release(&stored);
    return status;
}

pennon_status pn_mini_block_runs(const pn_file_reader *reader, const pn_page_layout *layout,
                                 pn_rows rows, const pn_array *model, bool *found,
                                 pennon_error *error) {
    enum { LONG_RUN = 32 }; /* shorter ones are faster to expand and compare in bulk */
    const mini_block *page = (const mini_block *)layout;
    *found = page->values->kind == PN_ENCODING_RLE && page->buffer_count == 2 && !rows.picks &&
             model->layout == PN_LAYOUT_FIXED && model->width == page->values->bits / 8 &&
             layout->page->buffers[1].size / (model->width + 1) < layout->page->rows / LONG_RUN;
    if (!*found) return PENNON_OK;
    pn_workspace *work = reader->work;
    pn_array_release(&work->run_values);
    work->run_values = pn_array_of_width(model->width, work->memory);
    return visit_chunks(reader, page, rows, visit_runs, &work->run_values, error);
}

const pn_page_reader pn_mini_block_reader = {sizeof(mini_block), parse, read_rows};
