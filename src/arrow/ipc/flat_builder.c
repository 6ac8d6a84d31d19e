/*   vtable   u16 its own size, u16 the table's size, then a u16 for each field: its place in the
 *            table, or 0
 *   table    i32 the distance back to its vtable, then the fields, each aligned to its width
 *   vector   u32 the number of items, then the items; a string is followed by a NUL */
#include "arrow/ipc/flat_builder.h"

/* Adds `size` zeros whose byte `skew` is aligned, and returns where they start. */
static size_t add_zeros(pn_flat_builder *builder, size_t size, size_t alignment, size_t skew) {
    size_t at = pn_round_up(builder->bytes.size + skew, alignment) - skew;
    size_t more = at + size - builder->bytes.size;
    if (!builder->failed && pn_buffer_append_zeros(&builder->bytes, more, NULL) != PENNON_OK)
        builder->failed = true;
    return at;
}

static void set_bytes(pn_flat_builder *builder, size_t at, pn_bytes bytes) {
    if (!builder->failed) pn_copy(builder->bytes.data + at, bytes.data, bytes.size);
}

static void set(pn_flat_builder *builder, size_t at, uint64_t value, size_t width) {
    if (!builder->failed) pn_store_uint(builder->bytes.data + at, value, width);
}

void pn_flat_start(pn_flat_builder *builder) {
    builder->bytes.size = 0;
    builder->failed = false;
    add_zeros(builder, PN_FLAT_LINK_SIZE, 1, 0);
}

void pn_flat_add_table(pn_flat_builder *builder, size_t link, pn_flat_slot *slots, size_t count) {
    size_t vtable_size = 4 + 2 * count;
    size_t vtable = add_zeros(builder, vtable_size, 2, 0);
    size_t table = add_zeros(builder, 4, 4, 0);
    set(builder, link, table - link, PN_FLAT_LINK_SIZE);
    set(builder, table, table - vtable, 4);
    for (size_t i = 0; i < count; i++) {
        if (slots[i].width == 0) continue;
        slots[i].at = add_zeros(builder, slots[i].width, slots[i].width, 0);
        set(builder, slots[i].at, slots[i].value, slots[i].width);
        set(builder, vtable + 4 + 2 * i, slots[i].at - table, 2);
    }
    set(builder, vtable, vtable_size, 2);
    set(builder, vtable + 2, builder->bytes.size - table, 2);
}

/* Returns where the items go. */
static size_t add_vector(pn_flat_builder *builder, size_t link, size_t count, size_t size,
                         size_t alignment) {
    size_t vector = add_zeros(builder, 4 + size, alignment, 4);
    set(builder, link, vector - link, PN_FLAT_LINK_SIZE);
    set(builder, vector, count, 4);
    return vector + 4;
}

void pn_flat_add_string(pn_flat_builder *builder, size_t link, pn_bytes text) {
    set_bytes(builder, add_vector(builder, link, text.size, text.size + 1, 4), text);
}

void pn_flat_add_structs(pn_flat_builder *builder, size_t link, pn_bytes structs, size_t count) {
    set_bytes(builder, add_vector(builder, link, count, structs.size, 8), structs);
}

size_t pn_flat_add_links(pn_flat_builder *builder, size_t link, size_t count) {
    return add_vector(builder, link, count, count * PN_FLAT_LINK_SIZE, 4);
}

pennon_status pn_flat_finish(pn_flat_builder *builder, pn_bytes *out, pennon_error *error) {
    add_zeros(builder, 0, 8, 0);
    if (builder->failed) return pn_out_of_memory(error);
    if (builder->bytes.size > INT32_MAX)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "Arrow IPC metadata is over 2 GiB");
    *out = pn_buffer_bytes(&builder->bytes);
    return PENNON_OK;
}

void pn_flat_release(pn_flat_builder *builder) { pn_buffer_release(&builder->bytes); }
