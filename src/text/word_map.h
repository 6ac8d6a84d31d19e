/* A hash table from words to numbers. A word of up to seven bytes is its own key, so most are found
 * in one slot, without a look at their text. */
#ifndef PN_TEXT_WORD_MAP_H
#define PN_TEXT_WORD_MAP_H

#include "base/buffer.h"

typedef struct pn_word_slot {
    uint64_t key; /* 0 while it is free */
    uint32_t number;
    uint32_t place; /* in `texts`, of a u32 size and then the bytes */
} pn_word_slot;

/* Starts as {0}, and does not move. */
typedef struct pn_word_map {
    size_t count;
    unsigned shift; /* leaves of a hash the number of a slot */
    pn_buffer slots, texts;
} pn_word_map;

/* NULL if it lacks the word. `readable` bytes from the word's start on may be read. */
const pn_word_slot *pn_word_map_find(const pn_word_map *map, pn_bytes word, size_t readable);

/* For a word that it lacks. `place` may be NULL. */
PN_STATUS pn_word_map_add(pn_word_map *map, pn_bytes word, uint32_t number, uint32_t *place,
                          pennon_error *error);

static inline pn_bytes pn_word_map_text(const pn_word_map *map, uint32_t place) {
    const uint8_t *entry = map->texts.data + place;
    return (pn_bytes){entry + sizeof(uint32_t), pn_load(entry, sizeof(uint32_t))};
}

static inline size_t pn_word_map_bytes(const pn_word_map *map) {
    return map->slots.size + map->texts.size;
}

/* Leaves the map empty and usable. */
void pn_word_map_release(pn_word_map *map);

#endif
