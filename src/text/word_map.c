#include "text/word_map.h"

#include "base/hash.h"

enum { FIRST_SLOT_BITS = 4, KEY_BYTES = sizeof(uint64_t) };

/* The map's address varies from run to run, so no text is slow in all of them. */
static uint64_t seed_of(const pn_word_map *map) { return (uintptr_t)map; }

/* The top byte is one more than the size of a short word, and above that for a hash. */
PN_INLINE uint64_t key_of(const pn_word_map *map, pn_bytes word, size_t readable) {
    if (word.size >= KEY_BYTES) return pn_hash(word.data, word.size, seed_of(map)) | 1ULL << 63;
    uint64_t key = 0;
    if (readable >= KEY_BYTES) {
        key = pn_load(word.data, KEY_BYTES) & ~(UINT64_MAX << 8 * word.size);
    } else {
        pn_copy(&key, word.data, word.size);
    }
    return key | (word.size + 1) << 56;
}

PN_INLINE size_t first_slot(const pn_word_map *map, uint64_t key) {
    const pn_uint128 product = (pn_uint128)(key ^ seed_of(map)) * 0x9e3779b97f4a7c15;
    return ((uint64_t)product ^ (uint64_t)(product >> 64) << 32) >> map->shift;
}

const pn_word_slot *pn_word_map_find(const pn_word_map *map, pn_bytes word, size_t readable) {
    if (map->count == 0) return NULL;
    const pn_word_slot *slots = (const pn_word_slot *)map->slots.data;
    const uint64_t key = key_of(map, word, readable);
    for (size_t at = first_slot(map, key); slots[at].key;
         at = (at + 1) & UINT64_MAX >> map->shift) {
        if (slots[at].key == key &&
            (word.size < KEY_BYTES || pn_bytes_equal(pn_word_map_text(map, slots[at].place), word)))
            return &slots[at];
    }
    return NULL;
}

static void put_slot(pn_word_map *map, pn_word_slot slot) {
    pn_word_slot *slots = (pn_word_slot *)map->slots.data;
    size_t at = first_slot(map, slot.key);
    while (slots[at].key) at = (at + 1) & UINT64_MAX >> map->shift;
    slots[at] = slot;
}

static pennon_status grow(pn_word_map *map, pennon_error *error) {
    const unsigned shift = map->slots.size ? map->shift - 1 : 64 - FIRST_SLOT_BITS;
    pn_buffer larger = {0}, former = map->slots;
    PN_TRY(pn_buffer_append_zeros(&larger, sizeof(pn_word_slot) << (64 - shift), error));
    map->slots = larger;
    map->shift = shift;
    const pn_word_slot *slots = (const pn_word_slot *)former.data;
    for (size_t i = 0; i < former.size / sizeof *slots; i++) {
        if (slots[i].key) put_slot(map, slots[i]);
    }
    pn_buffer_release(&former);
    return PENNON_OK;
}

pennon_status pn_word_map_add(pn_word_map *map, pn_bytes word, uint32_t number, uint32_t *place,
                              pennon_error *error) {
    const uint32_t size = (uint32_t)word.size, start = (uint32_t)map->texts.size;
    if (!pn_within(map->texts.size, sizeof size + word.size, UINT32_MAX))
        return pn_unsupported(error, PENNON_REASON_ROW_SIZE,
                              "a text has more than 4 GiB of distinct words");
    if (map->count * 3 >= map->slots.size / sizeof(pn_word_slot) * 2) PN_TRY(grow(map, error));
    PN_TRY(pn_buffer_append(&map->texts, &size, sizeof size, error));
    PN_TRY(pn_buffer_append(&map->texts, word.data, word.size, error));
    put_slot(map, (pn_word_slot){key_of(map, word, word.size), number, start});
    map->count++;
    if (place) *place = start;
    return PENNON_OK;
}

void pn_word_map_release(pn_word_map *map) {
    pn_buffer_release(&map->slots);
    pn_buffer_release(&map->texts);
    map->count = 0;
}
