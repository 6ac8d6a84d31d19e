/* Builds one FlatBuffers message, from front to back.
 *
 * A link is a 32-bit distance to something further on. So a table is written with its links empty,
 * and each later object is given the position of the link that is to lead to it:
 *
 *   pn_flat_slot slots[] = {pn_flat_link(), pn_flat_scalar(1, true)};
 *   pn_flat_add_table(builder, PN_FLAT_ROOT, slots, 2);
 *   pn_flat_add_string(builder, slots[0].at, name);
 *
 * A failure sticks until pn_flat_finish() reports it. */
#ifndef PN_ARROW_IPC_FLAT_BUILDER_H
#define PN_ARROW_IPC_FLAT_BUILDER_H

#include "base/buffer.h"

enum { PN_FLAT_ROOT = 0, PN_FLAT_LINK_SIZE = 4 };

/* Starts as {0}, and may be used for one message after another. */
typedef struct pn_flat_builder {
    pn_buffer bytes;
    bool failed;
} pn_flat_builder;

/* A field of a table. {0} is one that is left out. */
typedef struct pn_flat_slot {
    size_t width;
    uint64_t value;
    size_t at; /* where pn_flat_add_table() put it */
} pn_flat_slot;

static inline pn_flat_slot pn_flat_scalar(size_t width, uint64_t value) {
    return (pn_flat_slot){.width = width, .value = value};
}
static inline pn_flat_slot pn_flat_link_if(bool is_present) {
    return pn_flat_scalar(is_present ? PN_FLAT_LINK_SIZE : 0, 0);
}
static inline pn_flat_slot pn_flat_link(void) { return pn_flat_link_if(true); }

void pn_flat_start(pn_flat_builder *builder);
void pn_flat_add_table(pn_flat_builder *builder, size_t link, pn_flat_slot *slots, size_t count);
void pn_flat_add_string(pn_flat_builder *builder, size_t link, pn_bytes text);
/* A vector of `count` structs that are aligned to 8 bytes. */
void pn_flat_add_structs(pn_flat_builder *builder, size_t link, pn_bytes structs, size_t count);
/* A vector of links. Returns the position of the first. */
size_t pn_flat_add_links(pn_flat_builder *builder, size_t link, size_t count);

/* *out is padded to a multiple of 8 bytes, and lasts until the next start. */
PN_STATUS pn_flat_finish(pn_flat_builder *builder, pn_bytes *out, pennon_error *error);
void pn_flat_release(pn_flat_builder *builder);

#endif
