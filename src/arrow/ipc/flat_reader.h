/* Reads FlatBuffers from untrusted bytes.
 *
 * A table starts with an i32 distance back to its vtable: u16 size of the vtable, u16 size of the
 * table, then a u16 position for each slot, 0 for a default. A slot for a table or a vector holds a
 * u32 distance forward; a vector starts with a u32 count.
 *
 * Positions count from the start of the bytes. As with a cursor, a read outside them yields zero
 * and is remembered. */
#ifndef PN_ARROW_IPC_FLAT_READER_H
#define PN_ARROW_IPC_FLAT_READER_H

#include "base/common.h"

typedef struct pn_flat_reader {
    pn_bytes bytes;
    bool overrun;
} pn_flat_reader;

static inline uint64_t pn_flat_load(pn_flat_reader *in, uint64_t at, size_t width) {
    if (pn_within(at, width, in->bytes.size)) return pn_load(in->bytes.data + at, width);
    in->overrun = true;
    return 0;
}

static inline uint64_t pn_flat_follow(pn_flat_reader *in, uint64_t at) {
    return at + pn_flat_load(in, at, 4);
}

/* Where a slot's value is, or 0. */
static inline uint64_t pn_flat_find(pn_flat_reader *in, uint64_t table, unsigned slot) {
    uint64_t vtable = table - (uint64_t)(int64_t)(int32_t)pn_flat_load(in, table, 4);
    uint64_t entry = 4 + 2 * (uint64_t)slot;
    uint64_t at = entry < pn_flat_load(in, vtable, 2) ? pn_flat_load(in, vtable + entry, 2) : 0;
    return at ? table + at : 0;
}

static inline uint64_t pn_flat_get_or(pn_flat_reader *in, uint64_t table, unsigned slot,
                                      size_t width, uint64_t otherwise) {
    uint64_t at = pn_flat_find(in, table, slot);
    return at ? pn_flat_load(in, at, width) : otherwise;
}

static inline uint64_t pn_flat_get(pn_flat_reader *in, uint64_t table, unsigned slot,
                                   size_t width) {
    return pn_flat_get_or(in, table, slot, width, 0);
}

/* A table or a vector that must be there. */
static inline uint64_t pn_flat_child(pn_flat_reader *in, uint64_t table, unsigned slot) {
    uint64_t at = pn_flat_find(in, table, slot);
    if (!at) in->overrun = true;
    return pn_flat_follow(in, at);
}

typedef struct pn_flat_vector {
    uint64_t first; /* the position of the items, which are all within the bytes */
    size_t count;
} pn_flat_vector;

/* Empty if it is left out. A string is a vector of bytes. */
static inline pn_flat_vector pn_flat_items(pn_flat_reader *in, uint64_t table, unsigned slot,
                                           size_t item_size) {
    if (!pn_flat_find(in, table, slot)) return (pn_flat_vector){0};
    uint64_t at = pn_flat_child(in, table, slot), count = pn_flat_load(in, at, 4);
    in->overrun |= !pn_within(at + 4, count * item_size, in->bytes.size);
    return in->overrun ? (pn_flat_vector){0} : (pn_flat_vector){at + 4, count};
}

#endif
