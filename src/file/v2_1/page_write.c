#include "file/v2_1/page_write.h"

#include "encoding/bitpack.h"
#include "encoding/fsst_write.h"

enum { MOST_LEVELS = 2 * (PN_MAX_TYPE_DEPTH + 1) + 1 };

static uint16_t *levels_of(const pn_array *levels) { return (uint16_t *)levels->values.data; }

/* Also notes the levels that do not occur, but that other readers need to see declared:
 * - They make a leaf null wherever its page has no value, and then want the struct right above it
 *   null too. So a struct has nulls if one around it has.
 * - Some miscount the levels around a list that has none of its own. */
static void add_expected_levels(const pn_layers *full, bool *occurs) {
    bool is_in_null = false;
    for (size_t i = full->count; i-- > 1;) {
        bool *null = &occurs[full->layer[i].below + 1];
        if (full->layer[i].is_list) null[1] |= !*null;
        is_in_null = !full->layer[i].is_list && (*null |= is_in_null);
    }
}

/* Gives the page layers with only the levels that it needs, and renumbers its levels. */
static pennon_status narrow_layers(pn_page_work *work, const pn_layers *full, pennon_error *error) {
    uint16_t *def = levels_of(&work->levels->def), renumbered[MOST_LEVELS] = {0}, highest = 0;
    const size_t count = work->levels->def.length;
    bool occurs[MOST_LEVELS] = {0}, is_renumbered = false;
    for (size_t i = 0; i < count; i++) occurs[def[i]] = true;
    if (pn_has_no_fields(work->values)) {
        if (occurs[1]) return pn_invalid(error, "a struct without fields cannot be null");
        occurs[1] = true; /* as in any page without values */
    }
    if (memchr(occurs + 1, true, sizeof occurs - 1)) add_expected_levels(full, occurs);
    for (size_t level = 1; level <= pn_layers_max_def(full); level++) {
        if (occurs[level]) renumbered[level] = ++highest;
        is_renumbered |= occurs[level] && highest != level;
    }
    for (size_t i = 0; is_renumbered && i < count; i++) def[i] = renumbered[def[i]];
    if (highest == 0) pn_array_clear(&work->levels->def);

    pn_layer *layers = PN_NEW(&work->arena, pn_layer, full->count);
    if (!layers) return pn_out_of_memory(error);
    for (size_t i = 0; i < full->count; i++) {
        const pn_layer *layer = &full->layer[i];
        layers[i] = (pn_layer){.is_list = layer->is_list,
                               .has_nulls = occurs[layer->below + 1],
                               .has_empties = layer->is_list && occurs[layer->below + 2]};
    }
    work->layers = pn_layers_number(layers, full->count);
    return PENNON_OK;
}

/* Lists the null slots in `buffer`. */
static pennon_status find_nulls(const pn_page_work *work, pn_buffer *buffer, pn_rows *out,
                                pennon_error *error) {
    const size_t count = work->levels->def.length, visible = work->layers.layer[0].visible;
    const uint16_t *def = levels_of(&work->levels->def);
    *out = (pn_rows){0};
    if (count == 0 || visible == 0) return PENNON_OK;
    PN_TRY(pn_buffer_reset(buffer, count * sizeof(uint32_t), error));
    uint32_t *nulls = (uint32_t *)buffer->data, slot = 0;
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        nulls[found] = slot;
        found += (size_t)def[i] - 1 < visible;
        slot += def[i] <= visible;
    }
    *out = (pn_rows){0, found, nulls};
    return PENNON_OK;
}

/* A null takes the value before it, which suits every encoding. */
PN_INLINE void repeat_words(uint8_t *values, size_t width, pn_rows nulls) {
    size_t first_valid = 0;
    while (first_valid < nulls.count && nulls.picks[first_valid] == first_valid) first_valid++;
    for (size_t i = 0; i < nulls.count; i++) {
        const size_t from = i < first_valid ? first_valid : nulls.picks[i] - 1;
        memcpy(values + nulls.picks[i] * width, values + from * width, width);
    }
}

static void repeat_values(pn_array *array, pn_rows nulls) {
    switch (array->width) {
    case 4: repeat_words(array->values.data, 4, nulls); break;
    case 8: repeat_words(array->values.data, 8, nulls); break;
    default: repeat_words(array->values.data, array->width, nulls);
    }
}

static void empty_strings(pn_array *array, pn_rows nulls) {
    size_t hidden = 0;
    for (size_t i = 0; i < nulls.count; i++) hidden |= pn_array_value(array, nulls.picks[i]).size;
    if (!hidden) return;
    size_t size = 0;
    for (size_t row = 0, next_null = 0, start = 0; row < array->length; row++) {
        const size_t end = pn_array_offset(array, row + 1);
        const bool is_null = next_null < nulls.count && nulls.picks[next_null] == row;
        if (!is_null) memmove(array->values.data + size, array->values.data + start, end - start);
        size += is_null ? 0 : end - start;
        next_null += is_null;
        pn_uint_put(array->offsets.data, array->width, row + 1, size);
        start = end;
    }
    array->values.size = size;
}

/* Makes rows zeros, and valid at every level below their own. Strings in a packed struct stay as
 * they are, since a null row of those is not stored. */
static void zero_rows(pn_array *array, size_t first, size_t count) {
    if (array->layout == PN_LAYOUT_BITS) pn_bitmap_fill(array->values.data, first, count, false);
    if (array->layout == PN_LAYOUT_FIXED)
        memset(array->values.data + first * array->width, 0, count * array->width);
    const size_t items = array->layout == PN_LAYOUT_FIXED_LIST ? array->width : 1;
    for (size_t i = 0; i < array->child_count; i++) {
        pn_array *child = &array->children[i];
        if (pn_array_has_nulls(child))
            pn_bitmap_fill(child->validity.data, first * items, count * items, true);
        zero_rows(child, first * items, count * items);
    }
}

static void zero_null_items(pn_array *lists) {
    pn_array *items = lists->children;
    for (size_t at = 0; pn_array_has_nulls(items) && at < items->length;) {
        const size_t first = pn_bitmap_find(items->validity.data, at, items->length, false);
        at = pn_bitmap_find(items->validity.data, first, items->length, true);
        zero_rows(items, first, at - first);
    }
    if (items->layout == PN_LAYOUT_FIXED_LIST) zero_null_items(items);
}

static bool holds_nulls(const pn_array *array) {
    for (size_t i = 0; i < array->child_count; i++) {
        if (pn_array_null_count(&array->children[i]) || holds_nulls(&array->children[i]))
            return true;
    }
    return false;
}

/* What lay under a null must not reach the file. */
static pennon_status blank_nulls(pn_page_work *work, pennon_error *error) {
    pn_array *values = work->values;
    pn_rows nulls;
    PN_TRY(find_nulls(work, &work->encoder->scratch, &nulls, error));
    work->null_count = nulls.count;
    if (values->layout == PN_LAYOUT_FIXED && nulls.count < values->length) {
        repeat_values(values, nulls);
    } else if (values->layout == PN_LAYOUT_BYTES) {
        empty_strings(values, nulls);
    } else {
        for (size_t i = 0; i < nulls.count; i++) zero_rows(values, nulls.picks[i], 1);
    }
    if (values->layout == PN_LAYOUT_FIXED_LIST) zero_null_items(values);
    if (values->layout == PN_LAYOUT_STRUCT && holds_nulls(values))
        return pn_invalid(error, "a packed struct cannot hold a null field");
    return PENNON_OK;
}

pn_encoding pn_level_encoding(const pn_page_work *work, const pn_array *levels, uint16_t highest) {
    const pn_encoding packed = {.kind = PN_ENCODING_OUT_OF_LINE_BITPACKING,
                                .bits = 16,
                                .packed_bits = pn_bits_needed(highest)};
    if (work->options.format < PN_FORMAT_2_2) return packed;
    const uint16_t *level = levels_of(levels);
    uint32_t runs = (uint32_t)(levels->length / UINT8_MAX);
    for (size_t i = 1; i < levels->length; i++) runs += level[i] != level[i - 1];
    /* A run takes three bytes, and is worth it at half the size. */
    if (runs * 3ULL * 8 * 2 >= levels->length * packed.packed_bits) return packed;
    return (pn_encoding){.kind = PN_ENCODING_RLE, .bits = 16};
}

/* Older readers lose their way in the lists of such a page, so null items are stored if they can
 * be. */
static bool is_without_values(const pn_page_work *work) {
    const pn_array *values = work->values;
    if (values->length == 0 || values->layout == PN_LAYOUT_NULL || pn_has_no_fields(values))
        return true;
    return work->null_count == values->length &&
           (!work->layers.max_rep || (work->dictionary && work->dictionary->length == 0));
}

static pennon_status write_layout(pn_page_work *work, pennon_error *error) {
    if (is_without_values(work) || pn_is_constant(work)) return pn_constant_write(work, error);
    pn_value_plan plan;
    bool was_written = false;
    PN_TRY(pn_plan_chunks(work, &plan, error));
    if (plan.encoding) PN_TRY(pn_mini_block_write(work, &plan, &was_written, error));
    if (was_written) return PENNON_OK;
    if (pn_leaf_needs_chunks(work->leaf))
        return pn_unsupported(error, PENNON_REASON_LIMIT,
                              "a row of %s is too large for the format, or has thousands of null "
                              "or empty lists in a run",
                              pn_type_name(&work->leaf->field->type).text);
    PN_TRY(pn_plan_each(work, &plan, error));
    return pn_full_zip_write(work, &plan, error);
}

/* The descriptions have no levels: a null has a size of 0, and its level in its position. */
static pennon_status write_blobs(pn_page_work *work, pennon_error *error) {
    enum { POSITION, SIZE };
    pn_array *parts = work->values->children;
    const uint16_t *def = levels_of(&work->levels->def);
    for (size_t row = 0; row < work->values->length; row++) {
        const uint64_t level = work->levels->def.length ? def[row] : 0;
        if (level) pn_uint_put(parts[SIZE].values.data, 8, row, 0);
        if (pn_uint_at(parts[SIZE].values.data, 8, row) == 0)
            pn_uint_put(parts[POSITION].values.data, 8, row, level << 16);
    }
    pn_proto_writer *layout = &work->out->layout;
    const size_t blob = pn_proto_begin(layout, PN_PAGE_BLOB);
    pn_layers_put(layout, PN_BLOB_PAGE_LAYERS, &work->layers);
    const size_t inner = pn_proto_begin(layout, PN_BLOB_PAGE_LAYOUT);
    static const pn_layer valid = {.visible = UINT16_MAX};
    work->layers = (pn_layers){1, &valid, 0};
    pn_array_clear(&work->levels->def);
    PN_TRY(write_layout(work, error));
    pn_proto_end(layout, inner);
    pn_proto_end(layout, blob);
    return PENNON_OK;
}

static pennon_status write_page(pn_page_work *work, pennon_error *error) {
    const pn_leaf *leaf = work->leaf;
    PN_TRY(narrow_layers(work, &leaf->layers, error));
    if (!leaf->is_blob) PN_TRY(blank_nulls(work, error));
    PN_TRY(leaf->is_blob ? write_blobs(work, error) : write_layout(work, error));
    return pn_proto_check(&work->out->layout, error);
}

pennon_status pn_page_encode(pn_encoder *encoder, pn_page_options options, pn_page_draft *draft,
                             pn_encoded_page *out, pennon_error *error) {
    const pn_leaf *leaf = draft->leaf;
    pn_page_work work = {.leaf = leaf,
                         .encoder = encoder,
                         .options = options,
                         .memory = encoder->scratch.memory,
                         .levels = &draft->levels,
                         .values = &draft->values,
                         .out = out};
    if (leaf->field->type.id == PN_DICTIONARY) work.dictionary = &draft->dictionary.values;
    *out = (pn_encoded_page){.rows = draft->rows};
    for (size_t i = 0; i < PN_MOST_PAGE_BUFFERS; i++) out->buffers[i].memory = work.memory;
    const pennon_status status = write_page(&work, error);
    pn_arena_release(&work.arena);
    pn_distinct_release(&work.distinct);
    pn_array_release(&work.codes);
    pn_array_release(&work.narrow_codes);
    pn_array_release(&work.compressed);
    pn_page_draft_release(draft);
    return pn_error_add_context(error, status, "column '%s'", leaf->column_name);
}

void pn_encoded_page_release(pn_encoded_page *page) {
    pn_buffer_release(&page->layout.bytes);
    for (size_t i = 0; i < PN_MOST_PAGE_BUFFERS; i++) pn_buffer_release(&page->buffers[i]);
    *page = (pn_encoded_page){0};
}

size_t pn_page_metadata_bytes(const pn_page_draft *draft) {
    enum { USUAL = 160 };
    return USUAL + (draft->values.layout == PN_LAYOUT_BYTES
                        ? pn_min(draft->values.values.size / 8, PN_FSST_TABLE_SIZE)
                        : 0);
}
