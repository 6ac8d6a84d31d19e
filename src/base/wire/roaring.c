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
