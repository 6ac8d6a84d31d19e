/* Members are grouped into containers by their high 16 bits, the key.
 *
 *   without runs   u32 12346, u32 containers
 *   with runs      u16 12347, u16 containers - 1, a bit for each container that holds runs
 *   then           u16 key, u16 members - 1 for each container, by ascending key
 *                  u32 position of each container, unless there are runs and under 4 containers
 *                  the containers:
 *     runs         u16 count, then u16 first member, u16 members - 1 for each run
 *     array        up to 4,096 members: a u16 each, ascending
 *     bitmap       more members: 65,536 bits */
#include "base/wire/roaring.h"

#include "base/bitmap.h"

enum { PLAIN_COOKIE = 12346, RUN_COOKIE = 12347, FEWEST_WITH_POSITIONS = 4 };
enum { LARGEST_ARRAY = 4096 };

/* The part of the caller's bitmap that one container fills. */
typedef struct window {
    uint8_t *bitmap;
    size_t bits;
} window;

/* Each reader returns how many members it set. It stops at one that is out of order or outside the
 * window, so that the count comes out wrong. */
static size_t read_runs(pn_cursor *in, window to) {
    size_t members = 0, floor = 0;
    for (size_t runs = pn_cursor_u16le(in); runs > 0; runs--) {
        size_t first = pn_cursor_u16le(in);
        size_t count = pn_cursor_u16le(in) + (size_t)1;
        if (first < floor || !pn_within(first, count, to.bits)) return 0;
        pn_bitmap_fill(to.bitmap, first, count, true);
        floor = first + count;
        members += count;
    }
    return members;
}

static size_t read_array(pn_cursor *in, size_t members, window to) {
    for (size_t i = 0, floor = 0; i < members; i++) {
        size_t member = pn_cursor_u16le(in);
        if (member < floor || member >= to.bits) return 0;
        pn_bit_put(to.bitmap, member, true);
        floor = member + 1;
    }
    return members;
}

static size_t read_bitmap(pn_cursor *in, window to) {
    pn_bytes stored = pn_cursor_bytes(in, PN_ROARING_BLOCK / 8);
    if (in->overrun) return 0;
    pn_bitmap_copy(to.bitmap, 0, stored.data, 0, to.bits);
    return pn_bitmap_count(stored.data, 0, to.bits);
}

static size_t read_container(pn_cursor *in, bool has_runs, size_t members, window to) {
    if (has_runs) return read_runs(in, to);
    return members <= LARGEST_ARRAY ? read_array(in, members, to) : read_bitmap(in, to);
}

/* With `visit`, `bitmap` is one block, which each container fills in turn. */
static pennon_status read_all(pn_cursor *in, uint8_t *bitmap, uint64_t bits, pn_roaring_fn visit,
                              void *user, pennon_error *error) {
    uint32_t cookie = pn_cursor_u32le(in);
    bool has_runs = (cookie & 0xffff) == RUN_COOKIE;
    if (!has_runs && cookie != PLAIN_COOKIE) return pn_corrupt(error, "not a Roaring bitmap");
    size_t count = has_runs ? (cookie >> 16) + 1 : pn_cursor_u32le(in);
    pn_bytes run_flags = pn_cursor_bytes(in, has_runs ? pn_bitmap_size(count) : 0);
    pn_cursor headers = pn_cursor_over(pn_cursor_bytes(in, count * 4));
    if (!has_runs || count >= FEWEST_WITH_POSITIONS) pn_cursor_bytes(in, count * 4);

    uint64_t floor = 0;
    for (size_t i = 0; i < count && !in->overrun; i++) {
        uint64_t first = (uint64_t)pn_cursor_u16le(&headers) * PN_ROARING_BLOCK;
        size_t members = pn_cursor_u16le(&headers) + (size_t)1, found = 0;
        if (visit) memset(bitmap, 0, PN_ROARING_BLOCK / 8);
        if (first >= floor && first < bits) {
            window to = {bitmap + (visit ? 0 : first / 8), pn_min(bits - first, PN_ROARING_BLOCK)};
            found = read_container(in, has_runs && pn_bit(run_flags.data, i), members, to);
        }
        if (in->overrun) break;
        if (found != members)
            return pn_corrupt(error,
                              "container %zu of a Roaring bitmap does not hold %zu ascending "
                              "numbers below %" PRIu64,
                              i, members, bits);
        if (visit) PN_TRY(visit(user, (uint32_t)first, bitmap, error));
        floor = first + PN_ROARING_BLOCK;
    }
    return in->overrun ? pn_corrupt(error, "a Roaring bitmap is cut short") : PENNON_OK;
}

pennon_status pn_roaring_read(pn_bytes stored, uint8_t *bitmap, uint64_t bits,
                              pennon_error *error) {
    pn_cursor in = pn_cursor_over(stored);
    return read_all(&in, bitmap, bits, NULL, NULL, error);
}

pennon_status pn_roaring_walk(pn_cursor *in, pn_roaring_fn visit, void *user, pennon_error *error) {
    uint8_t block[PN_ROARING_BLOCK / 8] = {0};
    return read_all(in, block, (uint64_t)1 << 32, visit, user, error);
}

typedef struct member_list {
    pn_buffer *members;
    size_t room;
} member_list;

static pennon_status list_block(void *user, uint32_t first, const uint8_t *bits,
                                pennon_error *error) {
    member_list *list = user;
    const size_t count = pn_bitmap_count(bits, 0, PN_ROARING_BLOCK);
    if (count > list->room) return pn_corrupt(error, "a Roaring bitmap has too many members");
    list->room -= count;
    PN_TRY(pn_buffer_reserve(list->members, count * sizeof(uint32_t), error));
    uint32_t *members = (uint32_t *)pn_buffer_end(list->members);
    pn_bitmap_positions(bits, PN_ROARING_BLOCK, members);
    for (size_t i = 0; i < count; i++) members[i] += first;
    list->members->size += count * sizeof(uint32_t);
    return PENNON_OK;
}

pennon_status pn_roaring_read_list(pn_bytes stored, size_t most, pn_buffer *members,
                                   pennon_error *error) {
    pn_cursor in = pn_cursor_over(stored);
    return pn_roaring_walk(&in, list_block, &(member_list){members, most}, error);
}

/* The headers come before the containers, so both are gathered first. */
typedef struct roaring_writer {
    pn_buffer headers, containers;
    bool has_runs;
} roaring_writer;

typedef struct container_header {
    uint16_t key, last; /* members - 1 */
    uint32_t position;  /* among the containers */
    bool has_runs;
} container_header;

static uint8_t *put_uint(uint8_t *to, uint64_t value, size_t width) {
    pn_store_uint(to, value, width);
    return to + width;
}

/* Each of the three takes the low 16 bits of the members. */
static void write_runs(const uint32_t *members, size_t count, size_t runs, uint8_t *to) {
    to = put_uint(to, runs, 2);
    for (size_t first = 0, i = 1; i <= count; i++) {
        if (i < count && members[i] == members[i - 1] + 1) continue;
        to = put_uint(put_uint(to, members[first], 2), i - first - 1, 2);
        first = i;
    }
}

static void write_array(const uint32_t *members, size_t count, uint8_t *to) {
    for (size_t i = 0; i < count; i++) to = put_uint(to, members[i], 2);
}

static void write_bitmap(const uint32_t *members, size_t count, uint8_t *to) {
    memset(to, 0, PN_ROARING_BLOCK / 8);
    for (size_t i = 0; i < count; i++) pn_bit_put(to, (uint16_t)members[i], true);
}

static pennon_status add_container(roaring_writer *self, uint64_t key, const uint32_t *members,
                                   size_t count, pennon_error *error) {
    size_t runs = 1;
    for (size_t i = 1; i < count; i++) runs += members[i] != members[i - 1] + 1;
    const size_t run_size = 2 + runs * 4, plain_size = pn_min(count, LARGEST_ARRAY) * 2;
    const container_header header = {(uint16_t)key, (uint16_t)(count - 1),
                                     (uint32_t)self->containers.size, run_size < plain_size};
    PN_TRY(pn_buffer_append(&self->headers, &header, sizeof header, error));
    PN_TRY(
        pn_buffer_resize(&self->containers, header.position + pn_min(run_size, plain_size), error));
    uint8_t *to = self->containers.data + header.position;
    self->has_runs |= header.has_runs;
    if (header.has_runs) {
        write_runs(members, count, runs, to);
    } else {
        (count <= LARGEST_ARRAY ? write_array : write_bitmap)(members, count, to);
    }
    return PENNON_OK;
}

static pennon_status put_all(const roaring_writer *self, pn_buffer *out, pennon_error *error) {
    const container_header *headers = (const container_header *)self->headers.data;
    const size_t count = self->headers.size / sizeof *headers;
    const bool has_positions = !self->has_runs || count >= FEWEST_WITH_POSITIONS;
    const size_t lead = 4 + (self->has_runs ? pn_bitmap_size(count) : 4);
    const size_t size = lead + count * (has_positions ? 8 : 4);
    PN_TRY(pn_buffer_append_zeros(out, size, error));
    uint8_t *start = pn_buffer_end(out) - size, *to = start + lead;
    if (self->has_runs) {
        uint8_t *flags = put_uint(put_uint(start, RUN_COOKIE, 2), count - 1, 2);
        for (size_t i = 0; i < count; i++) pn_bit_put(flags, i, headers[i].has_runs);
    } else {
        put_uint(put_uint(start, PLAIN_COOKIE, 4), count, 4);
    }
    for (size_t i = 0; i < count; i++)
        to = put_uint(put_uint(to, headers[i].key, 2), headers[i].last, 2);
    for (size_t i = 0; has_positions && i < count; i++)
        to = put_uint(to, size + headers[i].position, 4);
    return pn_buffer_append(out, self->containers.data, self->containers.size, error);
}

static pennon_status finish(roaring_writer *self, pennon_status status, pn_buffer *out,
                            pennon_error *error) {
    if (status == PENNON_OK) status = put_all(self, out, error);
    pn_buffer_release(&self->headers);
    pn_buffer_release(&self->containers);
    return status;
}

pennon_status pn_roaring_write(const uint8_t *bitmap, uint64_t bits, pn_buffer *out,
                               pennon_error *error) {
    roaring_writer self = {0};
    pn_buffer scratch = {0};
    pennon_status status =
        pn_buffer_reset(&scratch, pn_min(bits, PN_ROARING_BLOCK) * sizeof(uint32_t), error);
    uint32_t *members = (uint32_t *)scratch.data;
    for (uint64_t first = 0; status == PENNON_OK && first < bits; first += PN_ROARING_BLOCK) {
        const size_t count = pn_bitmap_positions(bitmap + first / 8,
                                                 pn_min(bits - first, PN_ROARING_BLOCK), members);
        if (count) status = add_container(&self, first / PN_ROARING_BLOCK, members, count, error);
    }
    pn_buffer_release(&scratch);
    return finish(&self, status, out, error);
}

pennon_status pn_roaring_write_list(const uint32_t *members, size_t count, pn_buffer *out,
                                    pennon_error *error) {
    roaring_writer self = {0};
    pennon_status status = PENNON_OK;
    for (size_t first = 0, end = 0; status == PENNON_OK && first < count; first = end) {
        const uint32_t key = members[first] / PN_ROARING_BLOCK;
        while (end < count && members[end] / PN_ROARING_BLOCK == key) end++;
        status = add_container(&self, key, members + first, end - first, error);
    }
    return finish(&self, status, out, error);
}

typedef struct wide_visitor {
    pn_roaring64_fn visit;
    void *user;
    uint64_t upper_half;
} wide_visitor;

static pennon_status visit_wide(void *user, uint32_t first, const uint8_t *bits,
                                pennon_error *error) {
    const wide_visitor *wide = user;
    return wide->visit(wide->user, wide->upper_half | first, bits, error);
}

pennon_status pn_roaring64_walk(pn_cursor *in, pn_roaring64_fn visit, void *user,
                                pennon_error *error) {
    for (uint64_t left = pn_cursor_u64le(in); left && !in->overrun; left--) {
        wide_visitor wide = {visit, user, (uint64_t)pn_cursor_u32le(in) << 32};
        PN_TRY(pn_roaring_walk(in, visit_wide, &wide, error));
    }
    return in->overrun ? pn_corrupt(error, "a Roaring bitmap is cut short") : PENNON_OK;
}
