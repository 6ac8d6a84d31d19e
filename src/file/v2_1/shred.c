/* The rows start as one entry each. Each layer on the way down to the leaf then marks the entries
 * that are null or empty in it, and a list replaces each of the others by its items. */
#include "file/v2_1/shred.h"

#include "arrow/select.h"
#include "encoding/plain.h"

#define NO_SLOT UINT32_MAX

/* A dictionary up to this size is kept whole and in order, as categories should be. Of a larger
 * one, each page has only the entries that it uses. */
enum { WHOLE_DICTIONARY = 256 << 10 };

typedef struct entry {
    uint32_t slot; /* in the current layer, counted from the first of the rows at hand */
    uint16_t rep, def;
} entry;

pennon_status pn_page_draft_init(pn_page_draft *draft, const pn_leaf *leaf, pn_memory *memory,
                                 pennon_error *error) {
    const pn_array no_levels = pn_array_of_width(sizeof(uint16_t), memory);
    *draft = (pn_page_draft){.leaf = leaf, .levels = {.rep = no_levels, .def = no_levels}};
    const pn_type *type = &leaf->field->type;
    if (type->id != PN_DICTIONARY) return pn_array_init(&draft->values, type, memory, error);
    draft->values = pn_array_of_width(sizeof(uint32_t), memory);
    pn_array model;
    pennon_status status = pn_array_init(&model, &type->children->type, memory, error);
    if (status == PENNON_OK) status = pn_distinct_init(&draft->dictionary, &model, memory, error);
    pn_array_release(&model);
    if (status != PENNON_OK || type->children->type.id != PN_BOOL) return status;
    const uint8_t false_and_true = 2;
    return pn_array_append_bits(&draft->dictionary.values, &false_and_true, pn_rows_range(0, 2),
                                error);
}

void pn_page_draft_release(pn_page_draft *draft) {
    pn_array_release(&draft->levels.rep);
    pn_array_release(&draft->levels.def);
    pn_array_release(&draft->values);
    pn_distinct_release(&draft->dictionary);
    *draft = (pn_page_draft){0};
}

size_t pn_page_draft_bytes(const pn_page_draft *draft) {
    return draft->levels.rep.values.size + draft->levels.def.values.size +
           pn_array_bytes(&draft->values) + pn_array_bytes(&draft->dictionary.values) +
           draft->dictionary.slots.size;
}

void pn_shredder_init(pn_shredder *shredder, pn_memory *memory) {
    const pn_buffer empty = {.memory = memory};
    *shredder = (pn_shredder){empty, empty, empty, empty};
}

void pn_shredder_release(pn_shredder *shredder) {
    pn_buffer_release(&shredder->entries);
    pn_buffer_release(&shredder->next_entries);
    pn_buffer_release(&shredder->picks);
    pn_buffer_release(&shredder->codes);
}

/* The rows of an array's children that lie under a range of its own. */
static pn_rows rows_below(const pn_array *array, pn_rows rows) {
    if (array->layout == PN_LAYOUT_FIXED_LIST)
        return pn_rows_range(rows.first * array->width, rows.count * array->width);
    if (array->layout != PN_LAYOUT_LIST) return rows;
    const uint64_t first = pn_array_offset(array, rows.first);
    return pn_rows_range(first, pn_array_offset(array, rows.first + rows.count) - first);
}

static bool is_kept_whole(const pn_array *dictionary) {
    return pn_array_bytes(dictionary) <= WHOLE_DICTIONARY;
}

static uint64_t value_bytes(const pn_array *array, pn_rows rows) {
    uint64_t bytes = 0;
    switch (array->layout) {
    case PN_LAYOUT_FIXED: return rows.count * array->width;
    case PN_LAYOUT_BYTES:
        return rows.count * array->width + pn_array_offset(array, rows.first + rows.count) -
               pn_array_offset(array, rows.first);
    case PN_LAYOUT_DICTIONARY: {
        const pn_array *entries = &array->dictionary->values;
        if (!is_kept_whole(entries)) bytes = pn_array_bytes(entries) / pn_max(entries->length, 1);
        return rows.count * (sizeof(uint32_t) + bytes);
    }
    case PN_LAYOUT_BITS: return pn_bitmap_size(rows.count);
    default:
        for (size_t i = 0; i < array->child_count; i++)
            bytes += value_bytes(&array->children[i], rows_below(array, rows));
        return bytes;
    }
}

static bool may_be_null(const pn_array *array) {
    return pn_array_has_nulls(array) || array->layout == PN_LAYOUT_NULL ||
           pn_has_no_fields(array) ||
           (array->dictionary && may_be_null(&array->dictionary->values));
}

/* What lies under a range of a batch's rows, on the way down to a leaf. */
typedef struct descent {
    const pn_array *leaf;
    pn_rows slots;
    uint64_t rows, most_entries;
    bool has_levels;
} descent;

static descent descend(const pn_leaf *leaf, const pn_array *batch, pn_rows rows) {
    descent down = {batch, rows, rows.count, rows.count, leaf->layers.max_rep != 0};
    for (size_t layer = leaf->layers.count; layer-- > 0;) {
        const pn_array *above = down.leaf;
        down.leaf = &above->children[leaf->positions[layer]];
        down.slots = rows_below(above, down.slots);
        if (above->layout == PN_LAYOUT_LIST) down.most_entries += down.slots.count;
        if (above->layout == PN_LAYOUT_FIXED_LIST) {
            down.rows = pn_times(down.rows, above->width);
            down.most_entries = pn_min(pn_times(down.most_entries, above->width), UINT32_MAX);
        }
        down.has_levels |= may_be_null(down.leaf);
    }
    return down;
}

pn_shred_size pn_shred_measure(const pn_leaf *leaf, const pn_array *batch, pn_rows rows) {
    const descent down = descend(leaf, batch, rows);
    const size_t level_bytes = sizeof(uint16_t) * (down.has_levels + (leaf->layers.max_rep != 0));
    return (pn_shred_size){down.most_entries,
                           value_bytes(down.leaf, down.slots) + down.most_entries * level_bytes};
}

static uint64_t key_count(const pn_array *keys) {
    return (uint64_t)1 << pn_min(keys->width * 8 - keys->has_signed_keys, 32);
}

/* The entries of its dictionary that an array's keys can name. */
static size_t reachable(const pn_array *keys) {
    return pn_min(keys->dictionary->values.length, key_count(keys));
}

bool pn_shred_has_keys_for(const pn_page_draft *draft, const pn_array *batch) {
    if (draft->leaf->field->type.id != PN_DICTIONARY) return true;
    const pn_array *keys = descend(draft->leaf, batch, pn_rows_range(0, 0)).leaf;
    size_t needed = draft->dictionary.values.length;
    const pn_array *entries = &keys->dictionary->values;
    if (needed + reachable(keys) <= key_count(keys) || entries->layout == PN_LAYOUT_BITS)
        return true;
    for (size_t i = 0; i < reachable(keys); i++)
        needed += pn_array_is_valid(entries, i) && !pn_distinct_has(&draft->dictionary, entries, i);
    return needed <= key_count(keys);
}

static entry *entries_of(const pn_buffer *buffer) { return (entry *)buffer->data; }
static size_t count_of(const pn_buffer *buffer) { return buffer->size / sizeof(entry); }

static uint64_t key_at(const pn_array *keys, size_t row) {
    return pn_uint_at(keys->values.data, keys->width, row);
}

static void mark_nulls(const pn_buffer *buffer, const pn_array *array, uint64_t first,
                       uint16_t level) {
    entry *entries = entries_of(buffer);
    const size_t count = count_of(buffer);
    const uint8_t *validity = array->validity.data;
    for (size_t i = 0; pn_array_has_nulls(array) && i < count; i++) {
        const bool is_open = entries[i].def == 0;
        const bool is_null = !pn_bit(validity, first + (entries[i].slot & -(uint32_t)is_open));
        entries[i].def |= level & -(unsigned)(is_open & is_null);
    }
    for (size_t i = 0; array->layout == PN_LAYOUT_NULL && i < count; i++) {
        if (!entries[i].def) entries[i].def = level;
    }
    const pn_array *values = array->dictionary ? &array->dictionary->values : NULL;
    for (size_t i = 0; values && may_be_null(values) && i < count; i++) {
        if (!entries[i].def && !pn_array_is_valid(values, key_at(array, first + entries[i].slot)))
            entries[i].def = level;
    }
}

/* Most lists are short, and a fixed number of stores into the slack beats a loop. */
PN_INLINE entry *put_items(entry *out, uint32_t first, size_t count, uint16_t rep) {
    enum { AT_ONCE = PN_SLACK / sizeof(entry) };
    uint64_t next = first | (uint64_t)rep << 32;
    size_t done = 0;
    do {
        for (size_t i = 0; i < AT_ONCE; i++)
            pn_store_uint(out + done + i, next + done + i, sizeof(entry));
        done += AT_ONCE;
    } while (done < count);
    return out + count;
}

static entry *expand_lists(const pn_buffer *from, const pn_array *lists, pn_rows rows,
                           const pn_layer *layer, entry *out) {
    const uint8_t *offsets = lists->offsets.data + rows.first * lists->width;
    const size_t width = lists->width, count = count_of(from);
    const uint64_t origin = pn_uint_at(offsets, width, 0);
    const uint16_t rep = layer->depth - 1, empty = layer->below + 2;
    const entry *entries = entries_of(from);
    for (size_t i = 0; i < count; i++) {
        const entry list = entries[i];
        const size_t is_open = list.def == 0, slot = list.slot & -is_open;
        const uint64_t start = pn_uint_at(offsets, width, slot);
        const size_t items = pn_uint_at(offsets, width, slot + is_open) - start,
                     has_none = items == 0;
        entry *head = out;
        out = put_items(out, (uint32_t)(start - origin), items, rep) + has_none;
        *head = (entry){(uint32_t)(start - origin) | (NO_SLOT & -(uint32_t)has_none), list.rep,
                        (uint16_t)(list.def | (empty & -(is_open & has_none)))};
    }
    return out;
}

/* Every entry is repeated for each item, also one that starts a row or has no slot. */
static entry *expand_fixed_lists(const pn_buffer *from, uint32_t width, entry *out) {
    for (size_t i = 0; i < count_of(from); i++) {
        const entry list = entries_of(from)[i];
        for (uint32_t item = 0; item < width; item++)
            *out++ = (entry){list.slot == NO_SLOT ? NO_SLOT : list.slot * width + item, list.rep,
                             list.def};
    }
    return out;
}

static pennon_status expand(pn_shredder *shredder, const pn_array *lists, pn_rows rows,
                            const pn_layer *layer, pennon_error *error) {
    pn_buffer *from = &shredder->entries, *to = &shredder->next_entries;
    const size_t most = layer->is_list ? count_of(from) + rows_below(lists, rows).count
                                       : count_of(from) * lists->width;
    PN_TRY(pn_buffer_reset(to, most * sizeof(entry), error));
    const entry *end = layer->is_list ? expand_lists(from, lists, rows, layer, entries_of(to))
                                      : expand_fixed_lists(from, lists->width, entries_of(to));
    to->size = (size_t)((const uint8_t *)end - to->data);
    const pn_buffer spare = *from;
    *from = *to;
    *to = spare;
    return PENNON_OK;
}

static pennon_status find_entries(pn_shredder *shredder, const pn_leaf *leaf, const pn_array *array,
                                  pn_rows rows, pennon_error *error) {
    PN_TRY(pn_buffer_reset(&shredder->entries, rows.count * sizeof(entry), error));
    entry *entries = entries_of(&shredder->entries);
    const uint16_t starts_row = leaf->layers.max_rep;
    for (size_t i = 0; i < rows.count; i++) entries[i] = (entry){(uint32_t)i, starts_row, 0};
    for (size_t i = leaf->layers.count; i-- > 0;) {
        const pn_layer *layer = &leaf->layers.layer[i];
        array = &array->children[leaf->positions[i]];
        if (rows.count) mark_nulls(&shredder->entries, array, rows.first, layer->below + 1);
        if (i == 0 || array->layout == PN_LAYOUT_STRUCT) continue;
        PN_TRY(expand(shredder, array, rows, layer, error));
        rows = rows_below(array, rows);
    }
    return PENNON_OK;
}

static pennon_status append_zeros(pn_array *to, size_t count, pennon_error *error) {
    PN_TRY(pn_buffer_append_zeros(&to->values, count * to->width, error));
    return pn_array_grow(to, count, error);
}

static pennon_status append_levels(const pn_buffer *from, pn_page_draft *to, pennon_error *error) {
    const entry *entries = entries_of(from);
    const size_t count = count_of(from);
    pn_levels *levels = &to->levels;
    PN_TRY(append_zeros(&levels->def, levels->count - levels->def.length, error));
    PN_TRY(pn_array_reserve_values(&levels->def, count * sizeof(uint16_t), error));
    uint16_t *def = (uint16_t *)pn_buffer_end(&levels->def.values);
    for (size_t i = 0; i < count; i++) def[i] = entries[i].def;
    PN_TRY(pn_plain_grow(&levels->def, count, error));
    levels->count += count;
    if (!to->leaf->layers.max_rep) return PENNON_OK;
    PN_TRY(pn_array_reserve_values(&levels->rep, count * sizeof(uint16_t), error));
    uint16_t *rep = (uint16_t *)pn_buffer_end(&levels->rep.values);
    for (size_t i = 0; i < count; i++) rep[i] = entries[i].rep;
    return pn_plain_grow(&levels->rep, count, error);
}

/* Narrows `slots` to those that an entry has: all, unless a null list hides some. */
static pennon_status pick_slots(pn_shredder *shredder, pn_rows *slots, pennon_error *error) {
    const entry *entries = entries_of(&shredder->entries);
    const size_t count = count_of(&shredder->entries);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) found += entries[i].slot != NO_SLOT;
    if (found == slots->count) return PENNON_OK;
    PN_TRY(pn_buffer_reset(&shredder->picks, found * sizeof(uint32_t), error));
    uint32_t *picks = (uint32_t *)shredder->picks.data;
    *slots = (pn_rows){slots->first, found, picks};
    for (size_t i = 0; i < count; i++) {
        *picks = entries[i].slot;
        picks += entries[i].slot != NO_SLOT;
    }
    return PENNON_OK;
}

static pennon_status code_of(pn_page_draft *draft, const pn_array *entries, size_t key,
                             uint32_t *code, pennon_error *error) {
    if (entries->layout != PN_LAYOUT_BITS)
        return pn_distinct_add(&draft->dictionary, entries, pn_rows_range(key, 1), SIZE_MAX, code,
                               error);
    *code = pn_bit(entries->values.data, key);
    return PENNON_OK;
}

/* Fills shredder->codes with the code of each key. */
static pennon_status add_dictionary(pn_shredder *shredder, const pn_array *keys, pn_page_draft *to,
                                    pennon_error *error) {
    const pn_array *entries = &keys->dictionary->values;
    PN_TRY(pn_buffer_reset(&shredder->codes, reachable(keys) * sizeof(uint32_t), error));
    for (size_t key = 0; key < reachable(keys); key++) {
        if (pn_array_is_valid(entries, key))
            PN_TRY(code_of(to, entries, key, (uint32_t *)shredder->codes.data + key, error));
    }
    return PENNON_OK;
}

static pennon_status append_codes(pn_shredder *shredder, const pn_array *keys, pn_rows slots,
                                  pn_page_draft *to, pennon_error *error) {
    const pn_array *values = &keys->dictionary->values;
    const bool is_whole = is_kept_whole(values);
    if (is_whole) PN_TRY(add_dictionary(shredder, keys, to, error));
    PN_TRY(append_zeros(&to->values, slots.count, error));
    uint32_t *out = (uint32_t *)pn_buffer_end(&to->values.values) - slots.count;
    const uint32_t *codes = (const uint32_t *)shredder->codes.data;
    const entry *entries = entries_of(&shredder->entries);
    for (size_t i = 0; i < count_of(&shredder->entries); i++) {
        if (entries[i].slot == NO_SLOT) continue;
        uint32_t *code = out++;
        if (entries[i].def) continue;
        const uint64_t key = key_at(keys, slots.first + entries[i].slot);
        if (is_whole) *code = codes[key];
        if (!is_whole) PN_TRY(code_of(to, values, key, code, error));
    }
    return PENNON_OK;
}

pennon_status pn_shred(pn_shredder *shredder, const pn_array *batch, pn_rows rows,
                       pn_page_draft *to, pennon_error *error) {
    descent down = descend(to->leaf, batch, rows);
    if (down.most_entries > INT32_MAX - to->levels.count)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "a row has over %d items", INT32_MAX);
    to->rows += down.rows;
    if (down.has_levels || down.leaf->dictionary)
        PN_TRY(find_entries(shredder, to->leaf, batch, rows, error));
    if (down.has_levels) {
        PN_TRY(append_levels(&shredder->entries, to, error));
    } else {
        if (to->levels.def.length) PN_TRY(append_zeros(&to->levels.def, down.rows, error));
        to->levels.count += down.rows;
    }
    if (to->leaf->layers.max_rep) PN_TRY(pick_slots(shredder, &down.slots, error));
    if (down.leaf->dictionary) return append_codes(shredder, down.leaf, down.slots, to, error);
    return pn_array_append(&to->values, down.leaf, down.slots, error);
}
