#include "encoding/distinct.h"

#include "base/cpu.h"
#include "base/hash.h"

enum { SHORT = 24, FIRST_SLOTS = 64 };

/* Three words cover a short value, so comparing those takes no branch on its size. Of a longer one
 * they are its two ends and its hash. */
typedef struct slot {
    uint64_t words[3];
    uint32_t size;
    uint32_t position; /* plus 1; 0 in a free slot */
} slot;

/* It may read into the slack after the value. */
PN_INLINE slot key_of(pn_bytes value, uint64_t seed) {
    static const uint64_t masks[] = {0,          0xff,         0xffff,         0xffffff,
                                     0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
                                     UINT64_MAX};
    const size_t head = pn_min(value.size, 8), last = value.size - head;
    const uint64_t mask = masks[head];
    const uint64_t middle = value.size > SHORT ? pn_hash(value.data, value.size, seed)
                                               : pn_load(value.data + last / 2, 8) & mask;
    return (slot){{pn_load(value.data, 8) & mask, middle, pn_load(value.data + last, 8) & mask},
                  (uint32_t)value.size,
                  0};
}

PN_INLINE uint64_t fold(uint64_t a, uint64_t b) {
    const pn_uint128 product = (pn_uint128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

PN_INLINE size_t hash_of(const slot *key, uint64_t seed) {
    const uint64_t ends = fold(key->words[0] ^ seed, key->words[2] ^ seed * 3);
    return fold(ends + key->size, key->words[1] ^ seed * 5) >> 16;
}

static size_t slot_count(const pn_distinct *set) { return set->slots.size / sizeof(slot); }

/* The value's slot, or the free one where it belongs. */
PN_INLINE slot *find(const pn_distinct *set, const slot *key, pn_bytes value) {
    slot *slots = (slot *)set->slots.data;
    const size_t mask = slot_count(set) - 1;
    for (size_t at = hash_of(key, set->seed);; at++) {
        slot *here = &slots[at & mask];
        const uint64_t difference = (here->words[0] ^ key->words[0]) |
                                    (here->words[1] ^ key->words[1]) |
                                    (here->words[2] ^ key->words[2]) | (here->size ^ key->size);
        if (!here->position) return here;
        if (!difference &&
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
        size_t at = hash_of(&from[i], set->seed);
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
    *set = (pn_distinct){.slots.memory = memory, .seed = pn_hash(&now, sizeof now, 0)};
    PN_TRY(pn_array_init_like(&set->values, model, memory, error));
    return resize(set, FIRST_SLOTS, error);
}

void pn_distinct_release(pn_distinct *set) {
    pn_array_release(&set->values);
    pn_buffer_release(&set->slots);
}

static const uint8_t *bytes_of(const pn_array *array) {
    static const uint8_t slack[PN_SLACK];
    return array->values.data ? array->values.data : slack;
}

PN_INLINE pn_bytes value_at(const uint8_t *bytes, const uint8_t *offsets, size_t width,
                            size_t row) {
    if (!offsets) return (pn_bytes){bytes + row * width, width};
    const uint64_t start = pn_uint_at(offsets, width, row);
    return (pn_bytes){bytes + start, pn_uint_at(offsets, width, row + 1) - start};
}

PN_INLINE pennon_status add(pn_distinct *set, const uint8_t *bytes, const uint8_t *offsets,
                            size_t width, pn_rows rows, size_t most, uint32_t *restrict codes,
                            pennon_error *error) {
    for (size_t i = 0; i < rows.count; i++) {
        const pn_bytes value = value_at(bytes, offsets, width, pn_rows_at(rows, i));
        const slot key = key_of(value, set->seed);
        slot *found = find(set, &key, value);
        codes[i] = found->position - 1;
        if (found->position) continue;
        codes[i] = (uint32_t)set->values.length;
        PN_TRY(insert(set, found, key, value, error));
        if (set->values.length > most) break;
    }
    return PENNON_OK;
}

pennon_status pn_distinct_add(pn_distinct *set, const pn_array *from, pn_rows rows, size_t most,
                              uint32_t *codes, pennon_error *error) {
    const uint8_t *bytes = bytes_of(from), *offsets = from->offsets.data;
    if (from->layout == PN_LAYOUT_BYTES)
        return from->width == 4 ? add(set, bytes, offsets, 4, rows, most, codes, error)
                                : add(set, bytes, offsets, 8, rows, most, codes, error);
    switch (from->width) {
    case 8: return add(set, bytes, NULL, 8, rows, most, codes, error);
    case 16: return add(set, bytes, NULL, 16, rows, most, codes, error);
    default: return add(set, bytes, NULL, from->width, rows, most, codes, error);
    }
}

bool pn_distinct_has(const pn_distinct *set, const pn_array *from, size_t row) {
    const pn_bytes value = value_at(bytes_of(from), from->offsets.data, from->width, row);
    const slot key = key_of(value, set->seed);
    return find(set, &key, value)->position != 0;
}
