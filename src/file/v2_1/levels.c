/* Levels are compared 64 at a time into bit masks, from which offsets and validity follow by
 * counting and packing bits; nothing branches on a single level. */
#include "file/v2_1/levels.h"

#include "arrow/select.h"
#include "base/wire/protobuf.h"
#include "encoding/kernels.h"

pn_layers pn_layers_number(pn_layer *layer, size_t count) {
    uint16_t handed_out = 0, depth = 0;
    for (size_t i = 0; i < count; i++) {
        depth += layer[i].is_list;
        layer[i].depth = depth;
        layer[i].below = handed_out;
        handed_out += layer[i].has_nulls + layer[i].has_empties;
    }
    uint16_t visible = UINT16_MAX;
    for (size_t i = count; i-- > 0;) {
        layer[i].visible = visible;
        if (layer[i].is_list) visible = layer[i].below;
    }
    return (pn_layers){count, layer, depth};
}

pennon_status pn_layers_parse(pn_bytes message, uint64_t number, pn_arena *arena, pn_layers *out,
                              pennon_error *error) {
    size_t most = pn_proto_count_varints(message, number), count = 0;
    if (most > PN_MAX_TYPE_DEPTH + 1) return pn_corrupt(error, "a page has %zu layers", most);
    pn_layer *layer = PN_NEW(arena, pn_layer, most);
    if (!layer) return pn_out_of_memory(error);
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        for (pn_cursor kinds = pn_cursor_over(field.varints);
             field.number == number && kinds.left;) {
            uint64_t kind = pn_cursor_varint(&kinds);
            if (kind < PN_VALID_ITEM || kind > PN_NULLABLE_EMPTYABLE_LIST)
                return pn_corrupt(error, "a page has a layer of kind %" PRIu64, kind);
            layer[count++] = (pn_layer){
                .is_list = kind != PN_VALID_ITEM && kind != PN_NULLABLE_ITEM,
                .has_nulls = kind == PN_NULLABLE_ITEM || kind == PN_NULLABLE_LIST ||
                             kind == PN_NULLABLE_EMPTYABLE_LIST,
                .has_empties = kind == PN_EMPTYABLE_LIST || kind == PN_NULLABLE_EMPTYABLE_LIST,
            };
        }
    }
    if (count == 0 || layer[0].is_list) return pn_corrupt(error, "a page has no leaf layer");
    *out = pn_layers_number(layer, count);
    return PENNON_OK;
}

static pn_layer_kind kind_of(const pn_layer *layer) {
    if (!layer->is_list) return layer->has_nulls ? PN_NULLABLE_ITEM : PN_VALID_ITEM;
    if (layer->has_empties)
        return layer->has_nulls ? PN_NULLABLE_EMPTYABLE_LIST : PN_EMPTYABLE_LIST;
    return layer->has_nulls ? PN_NULLABLE_LIST : PN_VALID_LIST;
}

void pn_layers_put(pn_proto_writer *out, uint32_t number, const pn_layers *layers) {
    const size_t kinds = pn_proto_begin(out, number);
    for (size_t i = 0; i < layers->count; i++) pn_proto_put_varint(out, kind_of(&layers->layer[i]));
    pn_proto_end(out, kinds);
}

enum { KEPT_MASKS = 6 };

/* Bitmaps over the entries of some levels, in work->masks. */
typedef struct masks {
    const pn_decode_kernels *kernels;
    const pn_levels *levels;
    size_t words;
    uint64_t *slots, *other, *spare, *packed;
    /* Neighbouring layers ask about the same definition levels, so the lowest are compared once. */
    uint64_t *kept;
    bool is_kept[KEPT_MASKS];
} masks;

static pennon_status make_masks(pn_workspace *work, const pn_levels *levels, masks *out,
                                pennon_error *error) {
    if (levels->count > INT32_MAX) return pn_batch_full(error);
    size_t words = pn_div_up(levels->count, 64), room = words + 2;
    PN_TRY(pn_buffer_reset(&work->masks, (4 + KEPT_MASKS) * room * sizeof(uint64_t), error));
    uint64_t *bits = (uint64_t *)work->masks.data;
    *out = (masks){.kernels = pn_decoders(),
                   .levels = levels,
                   .words = words,
                   .slots = bits,
                   .other = bits + room,
                   .spare = bits + 2 * room,
                   .packed = bits + 3 * room,
                   .kept = bits + 4 * room};
    return PENNON_OK;
}

static void mark_at_most(const masks *m, const pn_array *levels, uint16_t bound, uint64_t *out) {
    if (levels->length && bound != UINT16_MAX) {
        m->kernels->at_most((const uint16_t *)levels->values.data, m->levels->count, bound, out);
        return;
    }
    memset(out, 0xff, m->words * sizeof *out);
    if (m->levels->count % 64) out[m->words - 1] = UINT64_MAX >> (64 - m->levels->count % 64);
}

/* The entries with a definition level up to `bound`. */
static void mark_defined(masks *m, uint16_t bound, uint64_t *out) {
    if (bound >= KEPT_MASKS) {
        mark_at_most(m, &m->levels->def, bound, out);
        return;
    }
    uint64_t *kept = m->kept + bound * m->words;
    if (!m->is_kept[bound]) mark_at_most(m, &m->levels->def, bound, kept);
    m->is_kept[bound] = true;
    memcpy(out, kept, m->words * sizeof *out);
}

/* The entries with a repetition level of at least `depth` and a definition level up to `visible`.
 */
static void mark_slots(masks *m, uint16_t depth, uint16_t visible, uint64_t *out) {
    mark_defined(m, visible, out);
    if (depth == 0) return;
    mark_at_most(m, &m->levels->rep, depth - 1, m->spare);
    for (size_t w = 0, words = m->words; w < words; w++) out[w] &= ~m->spare[w];
}

static size_t count_rows_in(const masks *m, const uint64_t *marks) {
    return pn_bitmap_count((const uint8_t *)marks, 0, m->words * 64);
}

/* A bit for each of the layer's slots, which m->slots marks; NULL if none can be null. */
static const uint8_t *validity_of(masks *m, const pn_layers *layers, const pn_layer *layer) {
    if (!layer->has_nulls || m->levels->def.length == 0) return NULL;
    mark_defined(m, layer->below, m->other);
    if (layer->has_empties) {
        const uint16_t empty = layer->below + 2;
        mark_defined(m, empty - 1, m->spare);
        mark_defined(m, empty < pn_layers_max_def(layers) ? empty : UINT16_MAX, m->packed);
        for (size_t w = 0, words = m->words; w < words; w++)
            m->other[w] |= m->packed[w] & ~m->spare[w];
    }
    if (layer->depth == 0 && layer->visible == UINT16_MAX) return (const uint8_t *)m->other;
    m->kernels->extract(m->other, m->slots, m->words, m->packed);
    return (const uint8_t *)m->packed;
}

pennon_status pn_levels_slots(pn_workspace *work, const pn_layers *layers, const pn_levels *levels,
                              size_t *out, pennon_error *error) {
    *out = levels->count;
    if (layers->max_rep == 0 || levels->def.length == 0) return PENNON_OK;
    masks m;
    PN_TRY(make_masks(work, levels, &m, error));
    mark_slots(&m, 0, layers->layer[0].visible, m.slots);
    *out = count_rows_in(&m, m.slots);
    return PENNON_OK;
}

pennon_status pn_levels_validity(pn_workspace *work, const pn_layers *layers, const uint8_t **out,
                                 pennon_error *error) {
    *out = NULL;
    if (work->levels.def.length == 0) return PENNON_OK;
    masks m;
    PN_TRY(make_masks(work, &work->levels, &m, error));
    mark_slots(&m, 0, layers->layer[0].visible, m.slots);
    *out = validity_of(&m, layers, &layers->layer[0]);
    return PENNON_OK;
}

static pennon_status levels_disagree(pennon_error *error) {
    return pn_corrupt(error, "a page's levels disagree with its values or its rows");
}

static pennon_status append_offsets(pn_workspace *work, masks *m, const pn_layer *layer,
                                    size_t lists, pn_array *to, pennon_error *error) {
    mark_slots(m, layer->depth - 1, layer->below, m->other);
    size_t lead = pn_bitmap_find((const uint8_t *)m->slots, 0, m->levels->count, true);
    if (pn_bitmap_count((const uint8_t *)m->other, 0, lead)) /* items before any list starts */
        return levels_disagree(error);
    uint64_t base = pn_array_offset(to, to->length);
    if (!pn_within(base, count_rows_in(m, m->other), pn_array_max_offset(to)))
        return pn_batch_full(error);
    PN_TRY(pn_array_reserve_offsets(to, lists, error));
    uint8_t *offsets = pn_buffer_end(&to->offsets) - to->width;
    to->offsets.size += lists * to->width;
    if (to->width == 4) {
        m->kernels->rank(m->slots, m->other, m->words, (uint32_t)base, (uint32_t *)offsets);
        return PENNON_OK;
    }
    PN_TRY(pn_buffer_reset(&work->picks, (lists + 1) * sizeof(uint32_t), error));
    uint32_t *ranks = (uint32_t *)work->picks.data;
    m->kernels->rank(m->slots, m->other, m->words, 0, ranks);
    for (size_t i = 0; i <= lists; i++) pn_uint_put(offsets, 8, i, base + ranks[i]);
    return PENNON_OK;
}

/* For the leaf `appended` is the number of its new slots; above it, SIZE_MAX. */
static pennon_status fill_layer(pn_workspace *work, masks *m, const pn_layers *layers,
                                const pn_layer *layer, pn_array *to, size_t appended,
                                pennon_error *error) {
    const pn_levels *levels = &work->levels;
    size_t slots = levels->count;
    if (levels->rep.length || levels->def.length) {
        if (!m->kernels) PN_TRY(make_masks(work, levels, m, error));
        mark_slots(m, layer->depth, layer->visible, m->slots);
        if (layer->depth || layer->visible != UINT16_MAX) slots = count_rows_in(m, m->slots);
    }
    if (appended != SIZE_MAX && appended != slots) return levels_disagree(error);
    if (layer->is_list) {
        if (levels->rep.length == 0) return levels_disagree(error);
        PN_TRY(append_offsets(work, m, layer, slots, to, error));
    }
    if (appended == SIZE_MAX) PN_TRY(pn_array_grow(to, slots, error));
    const uint8_t *validity = validity_of(m, layers, layer);
    return validity ? pn_mark_null_items(to, validity, pn_rows_range(0, slots), error) : PENNON_OK;
}

/* Keeps one entry for each `items` that start a slot at `depth`, which undoes their repetition. */
static void fold_fixed_list(pn_levels *levels, uint16_t depth, size_t items) {
    uint16_t *rep = levels->rep.length ? (uint16_t *)levels->rep.values.data : NULL;
    uint16_t *def = levels->def.length ? (uint16_t *)levels->def.values.data : NULL;
    size_t kept = 0, skip = 0;
    for (size_t i = 0; i < levels->count; i++) {
        if ((rep && rep[i] < depth) || skip-- > 0) continue;
        if (rep) rep[kept] = rep[i];
        if (def) def[kept] = def[i];
        kept++;
        skip = items - 1;
    }
    levels->count = kept;
}

pennon_status pn_unravel(pn_workspace *work, const pn_layers *layers, const pn_path *leaf,
                         size_t slots, pennon_error *error) {
    size_t depth = 0;
    masks m = {.levels = &work->levels}; /* made by the first layer that needs them */
    for (const pn_path *step = leaf; step; step = step->parent, depth++) {
        if (depth == layers->count ||
            layers->layer[depth].is_list != (step->array->layout == PN_LAYOUT_LIST))
            break;
        if (step != leaf && step->array->layout == PN_LAYOUT_FIXED_LIST) {
            fold_fixed_list(&work->levels, layers->layer[depth].depth, step->array->width);
            m = (masks){.levels = &work->levels};
        }
        if (!step->is_filled)
            PN_TRY(fill_layer(work, &m, layers, &layers->layer[depth], step->array,
                              step == leaf ? slots : SIZE_MAX, error));
        if (!step->parent && depth + 1 == layers->count) return PENNON_OK;
    }
    return pn_corrupt(error, "a page's layers do not fit the column's type");
}

pennon_status pn_levels_append(pn_workspace *work, const pn_levels *from, pn_rows entries,
                               pennon_error *error) {
    if (from->rep.length)
        PN_TRY(pn_array_append_fixed(&work->levels.rep, from->rep.values.data, entries, error));
    if (from->def.length)
        PN_TRY(pn_array_append_fixed(&work->levels.def, from->def.values.data, entries, error));
    work->levels.count += entries.count;
    return PENNON_OK;
}

static pennon_status positions_of(const uint64_t *marks, size_t count, pn_buffer *buffer,
                                  pn_rows *out, pennon_error *error) {
    PN_TRY(pn_buffer_reset(buffer, (count + 1) * sizeof(uint32_t), error));
    uint32_t *positions = (uint32_t *)buffer->data;
    *out = (pn_rows){0, pn_bitmap_positions((const uint8_t *)marks, count, positions), positions};
    return PENNON_OK;
}

pennon_status pn_levels_row_starts(pn_workspace *work, const pn_layers *layers,
                                   const pn_levels *levels, pn_buffer *out, size_t *row_count,
                                   pennon_error *error) {
    masks m;
    pn_rows starts;
    PN_TRY(make_masks(work, levels, &m, error));
    mark_slots(&m, layers->max_rep, UINT16_MAX, m.slots);
    PN_TRY(positions_of(m.slots, levels->count, out, &starts, error));
    ((uint32_t *)out->data)[starts.count] = (uint32_t)levels->count;
    out->size = (starts.count + 1) * sizeof(uint32_t);
    *row_count = starts.count;
    return PENNON_OK;
}

/* The wanted entries are one stretch, so their slots are too. */
static pennon_status select_stretch(pn_workspace *work, const masks *m, size_t first, size_t end,
                                    pn_rows *slots, pennon_error *error) {
    const uint8_t *visible = (const uint8_t *)m->slots;
    *slots = pn_rows_range(pn_bitmap_count(visible, 0, first),
                           pn_bitmap_count(visible, first, end - first));
    return pn_levels_append(work, m->levels, pn_rows_range(first, end - first), error);
}

pennon_status pn_levels_select(pn_workspace *work, const pn_layers *layers, const pn_levels *chunk,
                               size_t row_count, bool with_lead, pn_rows rows, pn_rows *slots,
                               pennon_error *error) {
    size_t found;
    PN_TRY(pn_levels_row_starts(work, layers, chunk, &work->row_starts, &found, error));
    if (found != row_count) return levels_disagree(error);
    const uint32_t *starts = (const uint32_t *)work->row_starts.data;
    masks m;
    PN_TRY(make_masks(work, chunk, &m, error));
    mark_slots(&m, 0, layers->layer[0].visible, m.slots);
    if (rows.count == 0)
        return select_stretch(work, &m, 0, with_lead ? starts[0] : 0, slots, error);
    if (!rows.picks && (!with_lead || rows.first == 0))
        return select_stretch(work, &m, with_lead ? 0 : starts[rows.first],
                              starts[pn_rows_end(rows)], slots, error);

    uint8_t *wanted = memset(m.other, 0, m.words * sizeof *m.other);
    if (with_lead) pn_bitmap_fill(wanted, 0, starts[0], true);
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = pn_rows_at(rows, i);
        pn_bitmap_fill(wanted, starts[row], starts[row + 1] - starts[row], true);
    }
    pn_rows entries;
    PN_TRY(positions_of(m.other, chunk->count, &work->picks, &entries, error));
    PN_TRY(pn_levels_append(work, chunk, entries, error));
    size_t slot_count = m.kernels->extract(m.other, m.slots, m.words, m.packed);
    return positions_of(m.packed, slot_count, &work->picks, slots, error);
}
