/* The rows start as one entry each. Each layer on the way down marks the entries that are null or
 * empty in it, and a list replaces each of the others by its items. Below the innermost list a slot
 * is an entry, so those layers are done in bulk, and that list then copies their levels. */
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

void pn_shredder_init(pn_shredder *shredder, pn_memory *memory) {
    const pn_buffer empty = {.memory = memory};
    *shredder = (pn_shredder){empty, empty, empty, empty, false};
}

void pn_shredder_release(pn_shredder *shredder) {
    pn_buffer_release(&shredder->entries);
    pn_buffer_release(&shredder->next_entries);
    pn_buffer_release(&shredder->slot_levels);
    pn_buffer_release(&shredder->picks);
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
                           down.most_entries - pn_min(down.slots.count, down.most_entries),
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
    if (draft->source == keys->dictionary || needed + reachable(keys) <= key_count(keys) ||
        entries->layout == PN_LAYOUT_BITS)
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

static void mark_null_entries(const pn_buffer *buffer, const pn_array *array, uint64_t first,
                              uint16_t level) {
    entry *entries = entries_of(buffer);
    const uint8_t *validity = array->validity.data;
    for (size_t i = 0, count = count_of(buffer); i < count; i++) {
        const bool is_open = entries[i].def == 0;
        const bool is_null = !pn_bit(validity, first + (entries[i].slot & -(uint32_t)is_open));
        entries[i].def |= level & -(unsigned)(is_open & is_null);
    }
}

/* Sets the level of the null slots, four at a time. */
static void mark_null_slots(uint16_t *restrict levels, const uint8_t *restrict validity,
                            pn_rows slots, uint16_t level) {
    const uint64_t each = 0x0001000100010001, spread = 0x0000200040008001;
    for (size_t i = 0; i < slots.count; i += 4) {
        const size_t bit = slots.first + i;
        const uint64_t nulls = ~pn_load(validity + bit / 8, 2) >> bit % 8 & 15;
        const uint64_t mask = (nulls * spread & each) * UINT16_MAX;
        pn_store_uint(levels + i, (pn_load(levels + i, 8) & ~mask) | (level * each & mask), 8);
    }
}

/* Gives each slot the level of the outermost null from `array`, which is `layer`, to the leaf. */
static void find_slot_levels(const pn_leaf *leaf, size_t layer, const pn_array *array,
                             pn_rows slots, uint16_t *levels) {
    const uint16_t level = leaf->layers.layer[layer].below + 1;
    if (layer > 0)
        find_slot_levels(leaf, layer - 1, &array->children[leaf->positions[layer - 1]], slots,
                         levels);
    if (layer == 0) memset(levels, 0, slots.count * sizeof *levels);
    for (size_t i = 0; array->layout == PN_LAYOUT_NULL && i < slots.count; i++) levels[i] = level;
    if (pn_array_has_nulls(array)) mark_null_slots(levels, array->validity.data, slots, level);
    const pn_array *values = array->dictionary ? &array->dictionary->values : NULL;
    for (size_t i = 0; values && may_be_null(values) && i < slots.count; i++) {
        if (!levels[i] && !pn_array_is_valid(values, key_at(array, slots.first + i)))
            levels[i] = level;
    }
}

/* A list or fixed-size list, with the range of its rows that the entries' slots count from. */
typedef struct lists {
    const pn_array *array;
    pn_rows rows;
    const pn_layer *layer;
} lists;

/* The items of an entry, counted from the first of all. One that is null or empty has none. */
PN_INLINE pn_rows items_of(const uint8_t *offsets, size_t width, entry list) {
    const size_t is_open = list.def == 0, slot = list.slot & -is_open;
    const uint64_t start = pn_uint_at(offsets, width, slot);
    return pn_rows_range(start - pn_uint_at(offsets, width, 0),
                         pn_uint_at(offsets, width, slot + is_open) - start);
}

static const uint8_t *offsets_of(const lists *at) {
    return at->array->offsets.data + at->rows.first * at->array->width;
}

static entry *expand_lists(const pn_buffer *from, const lists *at, entry *out) {
    const uint16_t goes_on = at->layer->depth - 1, empty = at->layer->below + 2;
    for (size_t i = 0; i < count_of(from); i++) {
        const entry list = entries_of(from)[i];
        const pn_rows items = items_of(offsets_of(at), at->array->width, list);
        if (items.count == 0) *out++ = (entry){NO_SLOT, list.rep, list.def ? list.def : empty};
        for (size_t item = 0; item < items.count; item++)
            *out++ = (entry){(uint32_t)(items.first + item), item ? goes_on : list.rep, 0};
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

/* Into shredder->next_entries. */
static pennon_status expand(pn_shredder *shredder, const lists *at, pennon_error *error) {
    const pn_buffer *from = &shredder->entries;
    pn_buffer *to = &shredder->next_entries;
    const size_t most = at->layer->is_list ? count_of(from) + rows_below(at->array, at->rows).count
                                           : count_of(from) * at->array->width;
    PN_TRY(pn_buffer_reset(to, most * sizeof(entry), error));
    const entry *end = at->layer->is_list
                           ? expand_lists(from, at, entries_of(to))
                           : expand_fixed_lists(from, at->array->width, entries_of(to));
    to->size = (size_t)((const uint8_t *)end - to->data);
    return PENNON_OK;
}

/* Fills shredder->entries with those of the innermost list, which is the layer `last`. */
static pennon_status find_entries(pn_shredder *shredder, const pn_leaf *leaf, size_t last,
                                  lists *at, pennon_error *error) {
    PN_TRY(pn_buffer_reset(&shredder->entries, at->rows.count * sizeof(entry), error));
    entry *entries = entries_of(&shredder->entries);
    const uint16_t starts_row = leaf->layers.max_rep;
    for (size_t i = 0, count = at->rows.count; i < count; i++)
        entries[i] = (entry){(uint32_t)i, starts_row, 0};
    for (size_t i = leaf->layers.count - 1;; i--) {
        *at = (lists){&at->array->children[leaf->positions[i]], rows_below(at->array, at->rows),
                      &leaf->layers.layer[i]};
        if (at->rows.count && pn_array_has_nulls(at->array))
            mark_null_entries(&shredder->entries, at->array, at->rows.first, at->layer->below + 1);
        if (i == last) return PENNON_OK;
        if (at->array->layout == PN_LAYOUT_STRUCT) continue;
        PN_TRY(expand(shredder, at, error));
        const pn_buffer spare = shredder->entries;
        shredder->entries = shredder->next_entries;
        shredder->next_entries = spare;
    }
}

/* Where levels are being appended. */
typedef struct level_writer {
    uint16_t *rep, *def; /* `rep` is NULL without lists */
    size_t count, slots;
} level_writer;

/* Most lists are short, so fixed moves into the slack beat a loop, and masks beat branches. */
PN_INLINE void put_lists(const pn_buffer *from, const lists *at, size_t width,
                         const uint16_t *slot_levels, level_writer *out) {
    enum { AT_ONCE = 16 };
    const entry *entries = entries_of(from);
    const uint8_t *offsets = offsets_of(at);
    const uint16_t empty = at->layer->below + 2;
    uint16_t *restrict rep = out->rep, *restrict def = out->def;
    size_t count = 0, slots = 0;
    for (size_t i = 0, end = count_of(from); i < end; i++) {
        const entry list = entries[i];
        const pn_rows items = items_of(offsets, width, list);
        size_t done = 0;
        do {
            memset(rep + count + done, 0, AT_ONCE * sizeof *rep);
            memcpy(def + count + done, slot_levels + items.first + done, AT_ONCE * sizeof *def);
            done += AT_ONCE;
        } while (done < items.count);
        const size_t has_none = items.count == 0,
                     own = list.def | (empty & -(size_t)(list.def == 0));
        rep[count] = list.rep;
        def[count] = (uint16_t)((own & -has_none) | (slot_levels[items.first] & ~-has_none));
        count += items.count + has_none;
        slots += items.count;
    }
    out->count = count;
    out->slots = slots;
}

static void put_entries(const pn_buffer *from, const uint16_t *slot_levels, level_writer *out) {
    for (out->count = 0; out->count < count_of(from); out->count++) {
        const entry next = entries_of(from)[out->count];
        if (out->rep) out->rep[out->count] = next.rep;
        out->def[out->count] = next.def ? next.def : slot_levels[next.slot];
        out->slots += next.slot != NO_SLOT;
    }
}

/* Narrows `slots` to those of shredder->next_entries, where null lists hide the others. */
static pennon_status pick_slots(pn_shredder *shredder, pn_rows *slots, pennon_error *error) {
    const pn_buffer *from = &shredder->next_entries;
    PN_TRY(pn_buffer_reset(&shredder->picks, count_of(from) * sizeof(uint32_t), error));
    uint32_t *picks = (uint32_t *)shredder->picks.data;
    *slots = (pn_rows){slots->first, 0, picks};
    for (size_t i = 0; i < count_of(from); i++) {
        if (entries_of(from)[i].slot != NO_SLOT) picks[slots->count++] = entries_of(from)[i].slot;
    }
    return PENNON_OK;
}

/* The innermost layer that is a list of any kind, or the number of layers. */
static size_t innermost_list(const pn_leaf *leaf, const pn_array *array) {
    size_t found = leaf->layers.count;
    for (size_t i = leaf->layers.count - 1; i > 0; i--) {
        array = &array->children[leaf->positions[i]];
        if (array->layout != PN_LAYOUT_STRUCT) found = i;
    }
    return found;
}

/* Leaves the level of each slot below the innermost list in shredder->slot_levels. */
static pennon_status put_levels(pn_shredder *shredder, const pn_leaf *leaf, lists at,
                                pn_rows *slots, level_writer *out, pennon_error *error) {
    const size_t last = innermost_list(leaf, at.array);
    PN_TRY(pn_buffer_reset(&shredder->slot_levels, slots->count * sizeof(uint16_t), error));
    uint16_t *slot_levels = (uint16_t *)shredder->slot_levels.data;
    if (last < leaf->layers.count) PN_TRY(find_entries(shredder, leaf, last, &at, error));
    find_slot_levels(leaf, last - 1, &at.array->children[leaf->positions[last - 1]], *slots,
                     slot_levels);
    if (!at.layer) {
        memcpy(out->def, slot_levels, slots->count * sizeof *slot_levels);
        out->count = slots->count;
        return PENNON_OK;
    }
    if (out->rep && at.layer->is_list) {
        if (at.array->width == 4) put_lists(&shredder->entries, &at, 4, slot_levels, out);
        if (at.array->width == 8) put_lists(&shredder->entries, &at, 8, slot_levels, out);
        if (out->slots == slots->count) return PENNON_OK;
    }
    PN_TRY(expand(shredder, &at, error));
    if (!at.layer->is_list) put_entries(&shredder->next_entries, slot_levels, out);
    return pick_slots(shredder, slots, error);
}

static pennon_status append_zeros(pn_array *to, size_t count, pennon_error *error) {
    PN_TRY(pn_buffer_append_zeros(&to->values, count * to->width, error));
    return pn_array_grow(to, count, error);
}

static pennon_status append_levels(pn_shredder *shredder, const pn_array *batch, pn_rows rows,
                                   descent *down, pn_page_draft *to, pennon_error *error) {
    pn_levels *levels = &to->levels;
    const size_t room = down->most_entries * sizeof(uint16_t);
    PN_TRY(append_zeros(&levels->def, levels->count - levels->def.length, error));
    PN_TRY(pn_array_reserve_values(&levels->def, room, error));
    level_writer out = {.def = (uint16_t *)pn_buffer_end(&levels->def.values)};
    if (to->leaf->layers.max_rep) {
        PN_TRY(pn_array_reserve_values(&levels->rep, room, error));
        out.rep = (uint16_t *)pn_buffer_end(&levels->rep.values);
    }
    PN_TRY(put_levels(shredder, to->leaf, (lists){batch, rows, NULL}, &down->slots, &out, error));
    levels->count += out.count;
    if (out.rep) PN_TRY(pn_plain_grow(&levels->rep, out.count, error));
    return pn_plain_grow(&levels->def, out.count, error);
}

static pennon_status code_of(pn_page_draft *draft, const pn_array *entries, size_t key,
                             uint32_t *code, pennon_error *error) {
    if (entries->layout != PN_LAYOUT_BITS)
        return pn_distinct_add(&draft->dictionary, entries, pn_rows_range(key, 1), SIZE_MAX, code,
                               error);
    *code = pn_bit(entries->values.data, key);
    return PENNON_OK;
}

/* Makes the dictionary of `keys` the draft's source. */
static pennon_status add_dictionary(const pn_array *keys, pn_page_draft *to, pennon_error *error) {
    const pn_array *entries = &keys->dictionary->values;
    pn_dictionary_release(to->source);
    to->source = pn_dictionary_retain(keys->dictionary);
    PN_TRY(pn_buffer_reset(&to->source_codes, reachable(keys) * sizeof(uint32_t), error));
    for (size_t key = 0; key < reachable(keys); key++) {
        if (pn_array_is_valid(entries, key))
            PN_TRY(code_of(to, entries, key, (uint32_t *)to->source_codes.data + key, error));
    }
    return PENNON_OK;
}

/* Adds only the entries that some slots have, in the dictionary's order. Each slot comes as its key
 * plus 1, or as 0 if it is null, and leaves as its code. */
static pennon_status add_used_entries(const pn_array *keys, uint32_t *slots, size_t count,
                                      pn_page_draft *to, pennon_error *error) {
    to->source_codes.size = 0;
    PN_TRY(pn_buffer_append_zeros(&to->source_codes, (reachable(keys) + 1) * sizeof *slots, error));
    uint32_t *codes = (uint32_t *)to->source_codes.data;
    for (size_t i = 0; i < count; i++) codes[slots[i]] = slots[i];
    for (size_t key = 0; key < reachable(keys); key++) {
        if (codes[key + 1])
            PN_TRY(code_of(to, &keys->dictionary->values, key, &codes[key + 1], error));
    }
    for (size_t i = 0; i < count; i++) slots[i] = codes[slots[i]];
    return PENNON_OK;
}

/* The slots' entries start at `first_entry`. Nulls get the code 0. */
static pennon_status append_codes(const pn_array *keys, pn_rows slots, size_t first_entry,
                                  bool prunes, pn_page_draft *to, pennon_error *error) {
    const pn_array *values = &keys->dictionary->values;
    const bool is_whole = is_kept_whole(values);
    if (is_whole && !prunes && to->source != keys->dictionary)
        PN_TRY(add_dictionary(keys, to, error));
    PN_TRY(append_zeros(&to->values, slots.count, error));
    uint32_t *out = (uint32_t *)pn_buffer_end(&to->values.values) - slots.count;
    const uint32_t *codes = (const uint32_t *)to->source_codes.data;
    const uint16_t *def =
        to->levels.def.length ? (const uint16_t *)to->levels.def.values.data : NULL;
    const uint16_t visible = to->leaf->layers.layer[0].visible;
    for (size_t i = 0, at = first_entry; i < slots.count; i++, at++) {
        while (def && def[at] > visible) at++;
        if (def && def[at]) continue;
        const uint64_t key = key_at(keys, pn_rows_at(slots, i));
        if (is_whole) out[i] = prunes ? (uint32_t)key + 1 : codes[key];
        if (!is_whole) PN_TRY(code_of(to, values, key, &out[i], error));
    }
    return is_whole && prunes ? add_used_entries(keys, out, slots.count, to, error) : PENNON_OK;
}

pennon_status pn_shred(pn_shredder *shredder, const pn_array *batch, pn_rows rows,
                       pn_page_draft *to, pennon_error *error) {
    descent down = descend(to->leaf, batch, rows);
    const size_t first_entry = to->levels.count;
    if (down.most_entries > INT32_MAX - first_entry)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "a row has over %d items", INT32_MAX);
    to->rows += down.rows;
    if (down.has_levels) {
        PN_TRY(append_levels(shredder, batch, rows, &down, to, error));
    } else {
        if (to->levels.def.length) PN_TRY(append_zeros(&to->levels.def, down.rows, error));
        to->levels.count += down.rows;
    }
    if (down.leaf->dictionary)
        return append_codes(down.leaf, down.slots, first_entry, shredder->prunes_dictionaries, to,
                            error);
    return pn_array_append(&to->values, down.leaf, down.slots, error);
}
