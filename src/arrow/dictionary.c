/* Appending to a dictionary array whose rows come from several dictionaries: each page and each
 * fragment has its own, but a batch has one. Values keep the order in which they are first met. */
#include "arrow/select.h"
#include "base/hash.h"

#define ABSENT UINT32_MAX
enum { MOST_UNUSED_BYTES = 1 << 20 };

typedef struct merger {
    pn_dictionary *merged;
    uint32_t *slots; /* an open-addressed table of positions in `merged` */
    size_t slot_mask;
    uint32_t *keys; /* for each incoming entry, its position in `merged` */
} merger;

static uint64_t key_count(const pn_array *array) {
    return (uint64_t)1 << pn_min(array->width * 8 - array->has_signed_keys, 31);
}

static pn_bytes entry_bytes(const pn_array *values, size_t row) {
    if (!pn_array_is_valid(values, row)) return (pn_bytes){0};
    if (values->layout != PN_LAYOUT_BITS) return pn_array_value(values, row);
    return pn_bytes_of(pn_bit(values->values.data, row) ? "1" : "0");
}

static uint32_t *slot_for(const merger *merge, const pn_array *values, size_t row) {
    const pn_array *known = &merge->merged->values;
    pn_bytes bytes = entry_bytes(values, row);
    for (size_t at = pn_hash(bytes.data, bytes.size, 0);; at++) {
        uint32_t *slot = &merge->slots[at & merge->slot_mask];
        if (*slot == ABSENT) return slot;
        if (pn_array_is_valid(known, *slot) == pn_array_is_valid(values, row) &&
            pn_bytes_equal(entry_bytes(known, *slot), bytes))
            return slot;
    }
}

static pennon_status start_merge(merger *merge, const pn_array *held, size_t incoming,
                                 pennon_error *error) {
    if (held->layout > PN_LAYOUT_BYTES)
        return pn_unsupported(error, PENNON_REASON_TYPE, "dictionaries of nested values");
    size_t slot_count = 16;
    while (slot_count < 2 * (held->length + incoming)) slot_count *= 2;
    merge->slot_mask = slot_count - 1;
    merge->slots = pn_malloc(slot_count * sizeof *merge->slots);
    merge->keys = pn_malloc(incoming * sizeof *merge->keys);
    if (!merge->slots || !merge->keys) return pn_out_of_memory(error);
    memset(merge->slots, 0xff, slot_count * sizeof *merge->slots);
    memset(merge->keys, 0xff, incoming * sizeof *merge->keys);

    PN_TRY(pn_dictionary_create(held, &merge->merged, error));
    PN_TRY(pn_array_append(&merge->merged->values, held, pn_rows_range(0, held->length), error));
    for (size_t row = 0; row < held->length; row++) {
        uint32_t *slot = slot_for(merge, held, row);
        if (*slot == ABSENT) *slot = (uint32_t)row;
    }
    return PENNON_OK;
}

static pennon_status add_entries(merger *merge, const pn_array *incoming, pn_rows entries,
                                 pennon_error *error) {
    pn_array *merged = &merge->merged->values;
    for (size_t i = 0; i < entries.count; i++) {
        size_t entry = pn_rows_at(entries, i);
        if (merge->keys[entry] != ABSENT) continue;
        uint32_t *slot = slot_for(merge, incoming, entry);
        if (*slot == ABSENT) {
            *slot = (uint32_t)merged->length;
            PN_TRY(pn_array_append(merged, incoming, pn_rows_range(entry, 1), error));
        }
        merge->keys[entry] = *slot;
    }
    return PENNON_OK;
}

/* `keys` translates the codes, if it is given. */
static pennon_status append_translated(pn_array *to, const uint32_t *keys, const uint32_t *codes,
                                       size_t count, pennon_error *error) {
    PN_TRY(pn_array_reserve_values(to, count * to->width, error));
    uint8_t *out = pn_buffer_end(&to->values);
    for (size_t i = 0; i < count; i++)
        pn_uint_put(out, to->width, i, keys ? keys[codes[i]] : codes[i]);
    to->values.size += count * to->width;
    return pn_array_grow(to, count, error);
}

static pennon_status append_merged(merger *merge, pn_array *to, const pn_array *incoming,
                                   pn_rows used, pennon_error *error) {
    const pn_array *held = &to->dictionary->values;
    PN_TRY(start_merge(merge, held, incoming->length, error));
    /* Unused entries are kept, as categories are, unless the keys could run out, or a few rows from
     * many pages would gather the values of them all. */
    bool all_fit = held->length + incoming->length <= key_count(to) &&
                   pn_array_bytes(held) + pn_array_bytes(incoming) <= MOST_UNUSED_BYTES;
    PN_TRY(
        add_entries(merge, incoming, all_fit ? pn_rows_range(0, incoming->length) : used, error));
    if (merge->merged->values.length > key_count(to)) return pn_batch_full(error);

    pn_dictionary_release(to->dictionary);
    to->dictionary = pn_dictionary_retain(merge->merged);
    return append_translated(to, merge->keys, used.picks, used.count, error);
}

pennon_status pn_array_append_codes(pn_array *to, pn_dictionary *dictionary, const uint32_t *codes,
                                    size_t count, pennon_error *error) {
    if (count == 0) return PENNON_OK;
    bool fits = dictionary->values.length <= key_count(to);
    if (to->dictionary != dictionary && (to->length == 0 || to->dictionary->values.length == 0)) {
        pn_dictionary *first = fits ? pn_dictionary_retain(dictionary) : NULL;
        if (!first) PN_TRY(pn_dictionary_create(&dictionary->values, &first, error));
        pn_dictionary_release(to->dictionary);
        to->dictionary = first;
    }
    if (to->dictionary == dictionary) return append_translated(to, NULL, codes, count, error);

    merger merge = {0};
    pennon_status status =
        append_merged(&merge, to, &dictionary->values, (pn_rows){0, count, codes}, error);
    pn_dictionary_release(merge.merged);
    pn_free(merge.slots);
    pn_free(merge.keys);
    return status;
}
