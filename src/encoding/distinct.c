#include "encoding/distinct.h"

#include "base/cpu.h"
#include "base/hash.h"

enum { SHORT = 24, FIRST_SLOTS = 64 };

/* Three words cover a short value, so comparing those takes no branch on its size. They are zero
 * where it has no bytes left for them. Of a longer value they are its two ends and its hash. */
typedef struct slot {
    uint64_t words[3];
    uint32_t size;
    uint32_t position; /* plus 1; 0 in a free slot */
} slot;

/* For a value of at most `longest` bytes. It may read into the slack after it. */
PN_INLINE slot key_of(pn_bytes value, size_t longest, uint64_t seed) {
    static const uint64_t masks[] = {0,          0xff,         0xffff,         0xffffff,
                                     0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
                                     UINT64_MAX};
    const size_t head = longest > 8 ? pn_min(value.size, 8) : value.size, last = value.size - head;
    slot key = {.words = {pn_load(value.data, 8) & masks[head]}, .size = (uint32_t)value.size};
    if (longest > 8)
        key.words[1] = pn_load(value.data + pn_min(last, 8), 8) & -(uint64_t)(value.size > 8);
    if (longest > 16) key.words[2] = pn_load(value.data + last, 8) & -(uint64_t)(value.size > 16);
    if (longest > SHORT && value.size > SHORT) key.words[1] = pn_hash(value.data, value.size, seed);
    return key;
}

/* Multiply-shift hashing: the high bits are good, for multipliers that the input cannot know. */
PN_INLINE size_t place_of(const slot *key, const uint64_t *seeds, size_t count) {
    const uint64_t sum = key->words[0] * seeds[0] + key->words[1] * seeds[1] +
                         (key->words[2] + key->size) * seeds[2];
    return (sum ^ sum >> 32) * seeds[0] >> (64 - __builtin_ctzll(count));
}

PN_INLINE bool have_same_words(const slot *a, const slot *b, size_t longest) {
    uint64_t difference = (a->size ^ b->size) | (a->words[0] ^ b->words[0]);
    if (longest > 8) difference |= a->words[1] ^ b->words[1];
    if (longest > 16) difference |= a->words[2] ^ b->words[2];
    return !difference;
}

static size_t slot_count(const pn_distinct *set) { return set->slots.size / sizeof(slot); }

/* The value's slot, or the free one where it belongs. */
static slot *find(const pn_distinct *set, const slot *key, pn_bytes value) {
    const size_t count = slot_count(set);
    for (size_t at = place_of(key, set->seeds, count);; at++) {
        slot *here = (slot *)set->slots.data + (at & (count - 1));
        if (!here->position) return here;
        if (have_same_words(here, key, SIZE_MAX) &&
            (value.size <= SHORT ||
             pn_bytes_equal(value, pn_array_value(&set->values, here->position - 1))))
            return here;
    }
}

static pennon_status resize(pn_distinct *set, size_t count, pennon_error *error) {
    pn_buffer larger = {.memory = set->slots.memory};
    PN_TRY(pn_buffer_append_zeros(&larger, count * sizeof(slot), error));
    const slot *from = (const slot *)set->slots.data;
    slot *to = (slot *)larger.data;
    for (size_t i = 0; i < slot_count(set); i++) {
        if (!from[i].position) continue;
        size_t at = place_of(&from[i], set->seeds, count);
        while (to[at & (count - 1)].position) at++;
        to[at & (count - 1)] = from[i];
    }
    pn_buffer_release(&set->slots);
    set->slots = larger;
    return PENNON_OK;
}

/* A small table is kept nearly empty, since each collision is a mispredicted branch. */
static pennon_status insert(pn_distinct *set, slot *free_slot, slot key, pn_bytes value,
                            pennon_error *error) {
    enum { SMALL = 4096 };
    PN_TRY(pn_array_append_value(&set->values, value.data, value.size, error));
    set->longest = pn_max(set->longest, value.size);
    key.position = (uint32_t)set->values.length;
    *free_slot = key;
    const size_t count = slot_count(set);
    if (set->values.length * (count < SMALL ? 16 : 2) <= count) return PENNON_OK;
    return resize(set, count * (count < SMALL ? 4 : 2), error);
}

pennon_status pn_distinct_init(pn_distinct *set, const pn_array *model, pn_memory *memory,
                               pennon_error *error) {
    /* No input can aim at collisions without knowing the seed, and no result depends on it. */
    const uint64_t now = pn_clock_ns();
    *set = (pn_distinct){.slots.memory = memory};
    for (size_t i = 0; i < PN_COUNT(set->seeds); i++)
        set->seeds[i] = pn_hash(&now, sizeof now, i) | 1;
    PN_TRY(pn_array_init_like(&set->values, model, memory, error));
    return resize(set, FIRST_SLOTS, error);
}

void pn_distinct_release(pn_distinct *set) {
    pn_array_release(&set->values);
    pn_buffer_release(&set->slots);
}

PN_INLINE pn_bytes value_at(const uint8_t *bytes, const uint8_t *offsets, size_t width,
                            size_t row) {
    if (!offsets) return (pn_bytes){bytes + row * width, width};
    const uint64_t start = pn_uint_at(offsets, width, row);
    return (pn_bytes){bytes + start, pn_uint_at(offsets, width, row + 1) - start};
}

/* Codes rows for as long as they are known and within `longest`, and returns how many. Calling
 * nothing, it keeps its state in registers. */
PN_INLINE size_t code_known_as(const pn_distinct *set, const uint8_t *bytes, const uint8_t *offsets,
                               size_t width, size_t longest, pn_rows rows,
                               uint32_t *restrict codes) {
    const slot *slots = (const slot *)set->slots.data;
    const size_t count = slot_count(set);
    const uint64_t seeds[] = {set->seeds[0], set->seeds[1], set->seeds[2]};
    for (size_t i = 0; i < rows.count; i++) {
        const pn_bytes value = value_at(bytes, offsets, width, rows.first + i);
        if (value.size > longest) return i;
        const slot key = key_of(value, longest, 0);
        size_t at = place_of(&key, seeds, count);
        while (!have_same_words(&slots[at], &key, longest) && slots[at].position)
            at = (at + 1) & (count - 1);
        if (!slots[at].position) return i;
        codes[i] = slots[at].position - 1;
    }
    return rows.count;
}

static size_t code_known(const pn_distinct *set, const pn_array *from, pn_rows rows,
                         uint32_t *codes) {
    const uint8_t *bytes = from->values.data, *offsets = from->offsets.data;
    const size_t width = from->width;
    if (offsets && width == 8) return code_known_as(set, bytes, offsets, 8, SHORT, rows, codes);
    if (offsets && set->longest <= 8) return code_known_as(set, bytes, offsets, 4, 8, rows, codes);
    if (offsets) return code_known_as(set, bytes, offsets, 4, SHORT, rows, codes);
    if (width <= 8) return code_known_as(set, bytes, NULL, width, 8, rows, codes);
    if (width == 16) return code_known_as(set, bytes, NULL, 16, 16, rows, codes);
    return code_known_as(set, bytes, NULL, width, SHORT, rows, codes);
}

pennon_status pn_distinct_add(pn_distinct *set, const pn_array *from, pn_rows rows, size_t most,
                              uint32_t *codes, pennon_error *error) {
    for (size_t i = 0; set->values.length <= most; i++) {
        i += code_known(set, from, pn_rows_slice(rows, i, rows.count - i), codes + i);
        if (i == rows.count) break;
        const pn_bytes value = pn_array_value(from, rows.first + i);
        const slot key = key_of(value, SIZE_MAX, set->seeds[0]);
        slot *found = find(set, &key, value);
        codes[i] = found->position ? found->position - 1 : (uint32_t)set->values.length;
        if (!found->position) PN_TRY(insert(set, found, key, value, error));
    }
    return PENNON_OK;
}

bool pn_distinct_has(const pn_distinct *set, const pn_array *from, size_t row) {
    const pn_bytes value = pn_array_value(from, row);
    const slot key = key_of(value, SIZE_MAX, set->seeds[0]);
    return find(set, &key, value)->position != 0;
}
