/* Turning codes into the values that they stand for.
 *
 * Few and short strings, the usual content of a dictionary, are also kept padded to one size with
 * their length in the last byte. A row then takes one move, and no pass to measure it first. */
#include "arrow/select.h"
#include "arrow/small_tables.h"

enum { LARGEST_ENTRY = 32, MOST_PADDED_ENTRIES = 8192 };

static size_t entry_size(const pn_dictionary *dictionary) {
    return dictionary->longest < 8 ? 8 : dictionary->longest < 16 ? 16 : LARGEST_ENTRY;
}

void pn_dictionary_prepare(pn_dictionary *dictionary) {
    const pn_array *values = &dictionary->values;
    if (values->layout != PN_LAYOUT_BYTES || values->length > MOST_PADDED_ENTRIES) return;
    for (size_t i = 0; i < values->length; i++)
        dictionary->longest = pn_max(dictionary->longest, pn_array_value(values, i).size);
    if (dictionary->longest >= LARGEST_ENTRY) return;

    const size_t size = entry_size(dictionary);
    dictionary->padded = pn_calloc(values->length, size);
    for (size_t i = 0; dictionary->padded && i < values->length; i++) {
        pn_bytes value = pn_array_value(values, i);
        memcpy(dictionary->padded + i * size, value.data, value.size);
        dictionary->padded[i * size + size - 1] = (uint8_t)value.size;
    }
}

static const pn_small_table_kernels *small_tables(void) {
    return pn_small_table_kernels_for(pn_cpu_isa());
}

PN_INLINE size_t write_ends(const uint8_t *lengths, size_t size, const uint32_t *codes,
                            size_t count, size_t end, uint8_t *ends, size_t width) {
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        end += lengths[codes[i] * size];
        pn_uint_put(ends, width, i, end);
    }
    return end;
}

/* A group's places are loaded before its first store, as for FSST symbols. */
PN_INLINE void write_entries(const uint8_t *entries, size_t size, const uint32_t *codes,
                             size_t count, const uint8_t *starts, size_t width, uint8_t *bytes) {
    enum { GROUP = 8 };
    size_t at = 0;
    for (; count - at >= GROUP; at += GROUP) {
        size_t places[GROUP];
        for (size_t i = 0; i < GROUP; i++) places[i] = pn_uint_at(starts, width, at + i);
#pragma GCC unroll 8
        for (size_t i = 0; i < GROUP; i++)
            memcpy(bytes + places[i], entries + codes[at + i] * size, size);
    }
    for (; at < count; at++)
        memcpy(bytes + pn_uint_at(starts, width, at), entries + codes[at] * size, size);
}

/* Stores bound the time, so the very few entries of a small table are written in pairs. */
enum { LARGEST_PAIR = 48 };

typedef struct pairs {
    _Alignas(64) uint8_t bytes[PN_SMALL_TABLE * PN_SMALL_TABLE][2 * LARGEST_ENTRY];
    size_t size; /* to which each is padded; 0 if there are none */
} pairs;

static void make_pairs(pairs *out, const pn_dictionary *dictionary, size_t rows) {
    const pn_array *values = &dictionary->values;
    const bool pays =
        rows / 16 >= values->length * values->length && 2 * dictionary->longest <= LARGEST_PAIR;
    out->size = pays ? pn_div_up(2 * dictionary->longest, 16) * 16 : 0;
    for (size_t i = 0; pays && i < values->length; i++) {
        const pn_bytes first = pn_array_value(values, i);
        for (size_t j = 0; j < values->length; j++) {
            uint8_t *pair = out->bytes[i + j * PN_SMALL_TABLE];
            memcpy(pair, first.data, LARGEST_ENTRY);
            memcpy(pair + first.size, pn_array_value(values, j).data, LARGEST_ENTRY);
        }
    }
}

PN_INLINE size_t write_pairs_of(const pairs *from, size_t size, const uint32_t *codes, size_t count,
                                const uint32_t *starts, uint8_t *bytes) {
    enum { GROUP = 8 };
    size_t at = 0;
    for (; (count - at) / 2 >= GROUP; at += 2 * GROUP) {
        size_t places[GROUP];
        for (size_t i = 0; i < GROUP; i++) places[i] = starts[at + 2 * i];
#pragma GCC unroll 8
        for (size_t i = 0; i < GROUP; i++) {
            const uint64_t two = pn_load(codes + at + 2 * i, 8);
            memcpy(bytes + places[i], from->bytes[(uint8_t)(two | two >> 28)], size);
        }
    }
    return at;
}

/* Returns how many of the first codes it has written. */
static size_t write_pairs(const pairs *from, const uint32_t *codes, size_t count,
                          const uint32_t *starts, uint8_t *bytes) {
    switch (from->size) {
    case 16: return write_pairs_of(from, 16, codes, count, starts, bytes);
    case 32: return write_pairs_of(from, 32, codes, count, starts, bytes);
    case LARGEST_PAIR: return write_pairs_of(from, LARGEST_PAIR, codes, count, starts, bytes);
    default: return 0;
    }
}

PN_INLINE size_t copy_padded(const pn_dictionary *dictionary, size_t size, pn_rows codes,
                             const pn_array *to, size_t width) {
    enum { BLOCK = 256 };
    const uint8_t *entries = dictionary->padded, *lengths = entries + size - 1;
    /* Its sums have 32 bits, and must not wrap before the caller has checked them. */
    const bool is_small = dictionary->values.length <= PN_SMALL_TABLE && width == 4 &&
                          to->values.size + codes.count * size <= UINT32_MAX;
    uint8_t table[PN_SMALL_TABLE] = {0};
    for (size_t i = 0; is_small && i < dictionary->values.length; i++) table[i] = lengths[i * size];
    pairs paired;
    if (is_small) make_pairs(&paired, dictionary, codes.count);
    size_t end = to->values.size;
    for (size_t at = 0; at < codes.count; at += BLOCK) {
        const size_t count = pn_min(codes.count - at, BLOCK);
        const uint32_t *some = codes.picks + at;
        uint8_t *ends = pn_buffer_end(&to->offsets) + at * width;
        if (is_small) small_tables()->add_up(table, some, count, (uint32_t)end, (uint32_t *)ends);
        end = is_small ? pn_uint_at(ends, 4, count - 1)
                       : write_ends(lengths, size, some, count, end, ends, width);
        const uint8_t *starts = ends - width;
        const size_t done =
            is_small ? write_pairs(&paired, some, count, (const uint32_t *)starts, to->values.data)
                     : 0;
        write_entries(entries, size, some + done, count - done, starts + done * width, width,
                      to->values.data);
    }
    return end;
}

/* As flags and other codes have. Sizes for which pn_gather() has no loop are left out. */
static bool has_one_size(const pn_dictionary *dictionary) {
    const pn_array *values = &dictionary->values;
    return __builtin_popcountll(dictionary->longest) == 1 &&
           values->values.size == values->length * dictionary->longest;
}

static size_t copy_alike(const pn_dictionary *dictionary, pn_rows codes, const pn_array *to) {
    const size_t size = dictionary->longest, start = to->values.size;
    const uint8_t *entries = dictionary->values.values.data;
    if (size == 1 && dictionary->values.length <= PN_SMALL_TABLE) {
        small_tables()->look_up(entries, codes.picks, codes.count, pn_buffer_end(&to->values));
    } else {
        pn_gather(pn_buffer_end(&to->values), entries, size, codes);
    }
    uint8_t *ends = pn_buffer_end(&to->offsets);
    if (to->width == 4) {
        uint32_t end = (uint32_t)start;
        for (size_t i = 0; i < codes.count; i++) ((uint32_t *)ends)[i] = end += (uint32_t)size;
    } else {
        for (size_t i = 0; i < codes.count; i++) pn_uint_put(ends, 8, i, start + (i + 1) * size);
    }
    return start + codes.count * size;
}

static pennon_status append_padded(pn_array *to, const pn_dictionary *dictionary, pn_rows codes,
                                   pennon_error *error) {
    PN_TRY(pn_array_reserve_offsets(to, codes.count, error));
    PN_TRY(pn_buffer_reserve(&to->values, codes.count * dictionary->longest, error));
    const size_t size = entry_size(dictionary);
    /* Each page has its own, which is not in cache, and comes much faster in order than by codes.
     */
    if (codes.count >= dictionary->values.length) {
        for (size_t at = 0; at < dictionary->values.length * size; at += 64)
            __builtin_prefetch(dictionary->padded + at);
    }
    const size_t end = has_one_size(dictionary) ? copy_alike(dictionary, codes, to)
                       : to->width != 4         ? copy_padded(dictionary, size, codes, to, 8)
                       : size == 8              ? copy_padded(dictionary, 8, codes, to, 4)
                       : size == 16             ? copy_padded(dictionary, 16, codes, to, 4)
                                    : copy_padded(dictionary, LARGEST_ENTRY, codes, to, 4);
    if (end > to->limit) return pn_batch_full(error);
    to->values.size = end;
    to->offsets.size += codes.count * to->width;
    return pn_array_grow(to, codes.count, error);
}

pennon_status pn_array_expand(pn_array *to, const pn_dictionary *dictionary, const uint32_t *codes,
                              size_t count, bool may_be_null, pennon_error *error) {
    const pn_array *values = &dictionary->values;
    const pn_rows entries = {0, count, codes};
    if (values->layout != PN_LAYOUT_BYTES) return pn_array_append(to, values, entries, error);
    PN_TRY(dictionary->padded
               ? append_padded(to, dictionary, entries, error)
               : pn_array_append_strings(to, pn_array_strings(values), entries, error));
    if (!may_be_null || !pn_array_has_nulls(values)) return PENNON_OK;
    return pn_array_mark_nulls(to, values->validity.data, entries, error);
}
