/* Stretches of numbers in the compact forms in which a manifest holds row ids. They are used as
 * they are stored, so a table that has been updated all over takes no more memory than its manifest
 * does. */
#ifndef PN_TABLE_SEQUENCE_H
#define PN_TABLE_SEQUENCE_H

#include "base/alloc.h"
#include "base/error.h"
#include "base/rows.h"
#include "base/sort.h"

typedef enum pn_sequence_form {
    PN_SEQUENCE_CONSTANT, /* `lowest`, repeated */
    PN_SEQUENCE_RANGE,    /* from `lowest` to `highest` */
    PN_SEQUENCE_HOLES,    /* the same without the ascending `listed` */
    PN_SEQUENCE_BITMAP,   /* of those, the ones that have a bit in `bytes`, the low bit first */
    PN_SEQUENCE_SORTED,   /* `listed`, which ascend */
    PN_SEQUENCE_LIST,     /* `listed` */
} pn_sequence_form;

typedef struct pn_sequence {
    pn_sequence_form form;
    uint32_t count;
    uint64_t lowest, highest;
    /* Listed numbers are `base` plus an unsigned integer of `width` bytes. */
    uint64_t base;
    uint32_t width, listed;
    const uint8_t *bytes;
    /* BITMAP: how many numbers come before every 512th bit. LIST: its positions in the order of
     * their numbers, once pn_sequence_prepare() has been called. */
    const uint32_t *directory;
} pn_sequence;

/* Of a U64Segment message, into which it points. It may be empty. */
PN_STATUS pn_sequence_parse(pn_bytes message, pn_arena *arena, pn_sequence *out,
                            pennon_error *error);
/* Of fewer than 2^32 numbers, into which it points. */
pn_sequence pn_sequence_of(const uint64_t *numbers, size_t count);

/* The numbers at ascending positions. */
void pn_sequence_gather(const pn_sequence *sequence, pn_rows positions, uint64_t *out);

/* Makes it fit for the next call. */
PN_STATUS pn_sequence_prepare(pn_sequence *sequence, pn_arena *arena, pennon_error *error);

/* Calls `found` with the item and the position of each of the ascending keys, at least one, that it
 * holds. Its own positions count from `first_position`. */
typedef pennon_status (*pn_found_fn)(void *user, uint32_t item, uint32_t position,
                                     pennon_error *error);
PN_STATUS pn_sequence_find(const pn_sequence *sequence, uint32_t first_position,
                           const pn_keyed *keys, size_t count, pn_found_fn found, void *user,
                           pennon_error *error);

/* How many of the ascending keys are below `key`. */
size_t pn_keys_below(const pn_keyed *keys, size_t count, uint64_t key);

#endif
