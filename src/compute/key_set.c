/* An open-addressed table of hashes. The hash of a single word is a permutation of it, so there the
 * hashes alone decide; other tuples are compared column by column. */
#include "compute/key_set.h"

#include "base/cpu.h"
#include "base/hash.h"
#include "compute/keys.h"

/* While it fits a core's cache the table is kept sparse, so that most misses end at once. */
enum { FEWEST_SLOTS = 64, MOST_SPARSE_SLOTS = 32 << 10, SPARSE = 16, DENSE = 2 };
enum { FILTER_BITS_PER_SLOT = 16 };

/* Words that lie this close together get an exact filter, which sorted keys read in order. */
enum { MOST_SPAN_PER_SLOT = 256 };

typedef struct slot {
    uint64_t hash;
    uint32_t successor; /* of the tuple's number, so that 0 is a free slot */
} slot;

static size_t slot_count(const pn_key_set *set) { return set->slots.size / sizeof(slot); }

static bool holds_words(const pn_array *column) { return column->layout == PN_LAYOUT_FIXED; }

static bool hashes_decide(const pn_array *tuples) {
    return tuples->child_count == 0 || (tuples->child_count == 1 && holds_words(tuples->children));
}

/* The finalizer of SplitMix64. */
static uint64_t mix(uint64_t word) {
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

pennon_status pn_key_set_init(pn_key_set *set, const pn_field *stored, size_t column_count,
                              pn_memory *memory, pennon_error *error) {
    /* The seed keeps a table from being written so that its keys collide. No result depends on it.
     */
    *set = (pn_key_set){.slots.memory = memory,
                        .filter.memory = memory,
                        .seed = mix(pn_clock_ns()) ^ (uintptr_t)set};
    pn_field *fields = pn_calloc(column_count, sizeof *fields);
    if (!fields) return pn_out_of_memory(error);
    for (size_t c = 0; c < column_count; c++)
        fields[c].type.id = pn_key_is_word(&stored[c].type) ? PN_UINT64 : PN_LARGE_BINARY;
    const pn_type tuple = {.id = PN_STRUCT, .child_count = column_count, .children = fields};
    pennon_status status = pn_array_init(&set->tuples, &tuple, memory, error);
    pn_free(fields);
    PN_TRY(status);
    return pn_buffer_append_zeros(&set->slots, FEWEST_SLOTS * sizeof(slot), error);
}

void pn_key_set_release(pn_key_set *set) {
    pn_array_release(&set->tuples);
    pn_buffer_release(&set->slots);
    pn_buffer_release(&set->filter);
}

static void hash_column(const pn_array *column, bool as_words, pn_rows rows, uint64_t *hashes) {
    if (as_words) {
        const uint64_t *words = (const uint64_t *)column->values.data + rows.first;
        for (size_t i = 0; i < rows.count; i++) hashes[i] = mix(hashes[i] ^ words[i]);
        return;
    }
    for (size_t i = 0; i < rows.count; i++) {
        pn_bytes value = pn_array_value(column, rows.first + i);
        hashes[i] = pn_hash(value.data, value.size, hashes[i]);
    }
}

/* Also sets numbers[i] to PN_NO_KEY if row i has a null, and to 0 otherwise. */
static void hash_rows(const pn_key_set *set, const pn_array *keys, pn_rows rows, uint64_t *hashes,
                      uint32_t *numbers) {
    assert(!rows.picks && rows.count <= PN_KEY_BLOCK);
    memset(numbers, 0, rows.count * sizeof *numbers);
    for (size_t i = 0; i < rows.count; i++) hashes[i] = set->seed;
    for (size_t c = 0; c < set->tuples.child_count; c++) {
        hash_column(&keys[c], holds_words(&set->tuples.children[c]), rows, hashes);
        for (size_t i = 0; pn_array_has_nulls(&keys[c]) && i < rows.count; i++) {
            if (!pn_bit(keys[c].validity.data, rows.first + i)) numbers[i] = PN_NO_KEY;
        }
    }
}

static void prefetch_slots(const pn_key_set *set, const uint64_t *hashes, size_t count) {
    const size_t mask = slot_count(set) - 1;
    for (size_t i = 0; mask >= MOST_SPARSE_SLOTS && i < count; i++)
        __builtin_prefetch((const slot *)set->slots.data + (hashes[i] & mask));
}

static bool is_tuple(const pn_array *tuples, size_t number, const pn_array *keys, size_t row) {
    for (size_t c = 0; c < tuples->child_count; c++) {
        if (!pn_bytes_equal(pn_array_value(&tuples->children[c], number),
                            pn_array_value(&keys[c], row)))
            return false;
    }
    return true;
}

/* The slot that has the row's tuple, or the free one where it belongs. */
PN_INLINE slot *slot_for(const pn_key_set *set, const pn_array *keys, size_t row, uint64_t hash) {
    const size_t mask = slot_count(set) - 1;
    for (size_t at = hash;; at++) {
        slot *next = (slot *)set->slots.data + (at & mask);
        if (!next->successor) return next;
        if (next->hash == hash &&
            (hashes_decide(&set->tuples) || is_tuple(&set->tuples, next->successor - 1, keys, row)))
            return next;
    }
}

void pn_key_set_find(const pn_key_set *set, const pn_array *keys, pn_rows rows, uint32_t *numbers) {
    uint64_t hashes[PN_KEY_BLOCK];
    hash_rows(set, keys, rows, hashes, numbers);
    prefetch_slots(set, hashes, rows.count);
    for (size_t i = 0; i < rows.count; i++)
        numbers[i] |= slot_for(set, keys, rows.first + i, hashes[i])->successor - 1;
}

static pennon_status make_room(pn_key_set *set, size_t more, pennon_error *error) {
    size_t needed = set->count + more, count = slot_count(set);
    if (needed >= PN_NO_KEY)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "a join takes fewer than 2^32 keys");
    while (count < needed * (count < MOST_SPARSE_SLOTS ? SPARSE : DENSE)) count *= 2;
    if (count == slot_count(set)) return PENNON_OK;

    pn_buffer larger = {.memory = set->slots.memory};
    PN_TRY(pn_buffer_append_zeros(&larger, count * sizeof(slot), error));
    slot *slots = (slot *)larger.data;
    const slot *former = (const slot *)set->slots.data;
    for (size_t i = 0; i < slot_count(set); i++) {
        if (!former[i].successor) continue;
        size_t at = former[i].hash & (count - 1);
        while (slots[at].successor) at = (at + 1) & (count - 1);
        slots[at] = former[i];
    }
    pn_buffer_release(&set->slots);
    set->slots = larger;
    return PENNON_OK;
}

static pennon_status keep_tuple(pn_array *tuples, const pn_array *keys, size_t row,
                                pennon_error *error) {
    for (size_t c = 0; c < tuples->child_count; c++) {
        pn_bytes value = pn_array_value(&keys[c], row);
        PN_TRY(pn_array_append_value(&tuples->children[c], value.data, value.size, error));
    }
    return pn_array_grow(tuples, 1, error);
}

pennon_status pn_key_set_add(pn_key_set *set, const pn_array *keys, pn_rows rows, uint32_t *numbers,
                             pennon_error *error) {
    uint64_t hashes[PN_KEY_BLOCK];
    PN_TRY(make_room(set, rows.count, error));
    hash_rows(set, keys, rows, hashes, numbers);
    prefetch_slots(set, hashes, rows.count);
    for (size_t i = 0; i < rows.count; i++) {
        if (numbers[i] == PN_NO_KEY) continue;
        slot *found = slot_for(set, keys, rows.first + i, hashes[i]);
        if (!found->successor) {
            PN_TRY(keep_tuple(&set->tuples, keys, rows.first + i, error));
            *found = (slot){hashes[i], (uint32_t)++set->count};
        }
        numbers[i] = found->successor - 1;
    }
    return PENNON_OK;
}

/* A tuple's bit in the filter is chosen by a tag: a single word itself, and otherwise its hash. */
static bool is_own_tag(const pn_key_set *set) {
    return set->tuples.child_count == 1 && holds_words(set->tuples.children);
}

static unsigned filter_shift(const pn_key_set *set) {
    return 1 + (unsigned)__builtin_clzll(slot_count(set) * FILTER_BITS_PER_SLOT);
}

static uint64_t bit_of(uint64_t tag, unsigned shift) { return tag * 0x9e3779b97f4a7c15 >> shift; }

/* Leaves set->span 0 if the words are too far apart. */
static void find_span(pn_key_set *set) {
    const int64_t *words = (const int64_t *)set->tuples.children->values.data;
    int64_t lowest = words[0], highest = words[0];
    for (size_t i = 1; i < set->count; i++) {
        lowest = words[i] < lowest ? words[i] : lowest;
        highest = words[i] > highest ? words[i] : highest;
    }
    set->lowest = (uint64_t)lowest & ~(uint64_t)63;
    const uint64_t distance = (uint64_t)highest - set->lowest;
    if (distance < slot_count(set) * MOST_SPAN_PER_SLOT) set->span = distance + 1;
}

/* The bit after the span stays clear, and stands for all other words. */
static pennon_status fill_span(pn_key_set *set, pennon_error *error) {
    PN_TRY(pn_buffer_append_zeros(&set->filter, (set->span / 64 + 1) * sizeof(uint64_t), error));
    const uint64_t *words = (const uint64_t *)set->tuples.children->values.data;
    for (size_t i = 0; i < set->count; i++)
        pn_bit_put(set->filter.data, words[i] - set->lowest, true);
    return PENNON_OK;
}

pennon_status pn_key_set_seal(pn_key_set *set, pennon_error *error) {
    if (is_own_tag(set) && set->count) find_span(set);
    if (set->span) return fill_span(set, error);
    PN_TRY(pn_buffer_append_zeros(&set->filter, slot_count(set) * FILTER_BITS_PER_SLOT / 8, error));
    const slot *slots = (const slot *)set->slots.data;
    for (size_t i = 0; i < slot_count(set); i++) {
        if (!slots[i].successor) continue;
        const uint64_t tag = is_own_tag(set) ? pn_uint_at(set->tuples.children->values.data,
                                                          sizeof tag, slots[i].successor - 1)
                                             : slots[i].hash;
        pn_bit_put(set->filter.data, bit_of(tag, filter_shift(set)), true);
    }
    return PENNON_OK;
}

static size_t pass_filter(const pn_key_set *set, const uint64_t *tags, size_t count,
                          uint32_t *places) {
    const uint64_t *words = (const uint64_t *)set->filter.data;
    const unsigned shift = filter_shift(set);
    size_t passed = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const uint64_t bit = bit_of(tags[i], shift);
        places[passed] = (uint32_t)i;
        passed += words[bit / 64] >> bit % 64 & 1;
    }
    return passed;
}

/* Neighbours in a table often have close keys. Then one word of the filter answers for a group. */
static size_t pass_span(const pn_key_set *set, const uint64_t *tags, size_t count,
                        uint32_t *places) {
    enum { GROUP = 16 };
    const uint64_t *words = (const uint64_t *)set->filter.data;
    const uint64_t lowest = set->lowest, span = set->span;
    size_t passed = 0;
    for (size_t first = 0; first < count; first += GROUP) {
        const size_t end = pn_min(first + GROUP, count);
        const uint64_t head = tags[first] - lowest;
        if (end - first == GROUP && ((tags[end - 1] - lowest) ^ head) < 64 &&
            words[pn_min(head, span) / 64] == 0) {
            uint64_t differing = 0;
            for (size_t i = 0; i < GROUP; i++) differing |= (tags[first + i] - lowest) ^ head;
            if (differing < 64) continue;
        }
        for (size_t i = first; i < end; i++) {
            const uint64_t bit = pn_min(tags[i] - lowest, span);
            places[passed] = (uint32_t)i;
            passed += words[bit / 64] >> bit % 64 & 1;
        }
    }
    return passed;
}

static bool has_null(const pn_array *keys, size_t count, size_t row) {
    for (size_t c = 0; c < count; c++) {
        if (!pn_array_is_valid(&keys[c], row)) return true;
    }
    return false;
}

size_t pn_key_set_select(const pn_key_set *set, const pn_array *keys, pn_rows rows,
                         uint32_t *places, uint32_t *numbers) {
    uint64_t hashes[PN_KEY_BLOCK];
    const bool are_words = is_own_tag(set);
    const uint64_t *tags = are_words ? (const uint64_t *)keys->values.data + rows.first : hashes;
    if (!are_words) hash_rows(set, keys, rows, hashes, numbers);
    const size_t passed = (set->span ? pass_span : pass_filter)(set, tags, rows.count, places);
    for (size_t i = 0; i < passed; i++)
        hashes[i] = are_words ? mix(set->seed ^ tags[places[i]]) : tags[places[i]];
    prefetch_slots(set, hashes, passed);
    size_t found = 0;
    for (size_t i = 0; i < passed; i++) {
        const size_t row = rows.first + places[i];
        if (has_null(keys, set->tuples.child_count, row)) continue;
        places[found] = places[i];
        numbers[found] = slot_for(set, keys, row, hashes[i])->successor - 1;
        found += numbers[found] != PN_NO_KEY;
    }
    return found;
}
