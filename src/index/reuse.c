/*   details    1 content, or 2 its place (1 file, 2 offset, 3 size)
 *   content    1 rounds, oldest first; 2 moves of later kinds
 *   round      1 the version that it was planned on, 3 rewrites
 *   rewrite    1 the old addresses of the rows that were kept, 2 old fragments, 3 new fragments
 *   fragment   1 id, 2 rows
 *
 * The addresses are a u64 count, then for each old fragment its u32 id and a Roaring bitmap of
 * rows. The n-th of them became the n-th row of the new fragments. */
#include "index/reuse.h"

#include <stdlib.h>

#include "base/bitmap.h"
#include "base/sort.h"
#include "base/wire/protobuf.h"
#include "base/wire/roaring.h"
#include "storage/location.h"
#include "table/files.h"

enum { KEPT_ROWS = 1, OLD_FRAGMENTS, NEW_FRAGMENTS };

/* Neighbouring rows that stayed neighbours. */
typedef struct move {
    uint64_t from, to, count;
} move;

typedef struct rewrite {
    pn_buffer *moves;
    pn_cursor rest;      /* of the message, with the new fragments not yet filled */
    uint64_t next, room; /* in the new fragment being filled */
} rewrite;

enum { DETAILS_INLINE = 1, DETAILS_FILE = 2 }; /* one of them has the content */
enum { FILE_PATH = 1, FILE_OFFSET = 2, FILE_SIZE = 3 };
enum { CONTENT_ROUNDS = 1 };
enum { ROUND_VERSION = 1, ROUND_REWRITES = 3 };
enum { FRAGMENT_ID = 1, FRAGMENT_ROWS = 2 };

static pennon_status malformed(pennon_error *error) {
    return pn_corrupt(error, "the fragment reuse index is malformed");
}

static bool read_fragment(pn_bytes message, uint32_t *id, uint64_t *rows) {
    pn_proto_field at[FRAGMENT_ROWS + 1];
    if (!pn_proto_fields(message, at, PN_COUNT(at))) return false;
    *id = (uint32_t)at[FRAGMENT_ID].value;
    *rows = at[FRAGMENT_ROWS].value;
    return at[FRAGMENT_ID].value <= UINT32_MAX && *rows <= UINT32_MAX;
}

static pennon_status add_moves(rewrite *state, uint64_t from, uint64_t count, pennon_error *error) {
    while (count) {
        for (pn_proto_field field; !state->room;) {
            uint32_t id = 0;
            if (!pn_proto_next(&state->rest, &field)) return malformed(error);
            if (field.number == NEW_FRAGMENTS && !read_fragment(field.bytes, &id, &state->room))
                return malformed(error);
            state->next = (uint64_t)id << 32;
        }
        const move some = {from, state->next, pn_min(count, state->room)};
        PN_TRY(pn_buffer_append(state->moves, &some, sizeof some, error));
        from += some.count;
        count -= some.count;
        state->next += some.count;
        state->room -= some.count;
    }
    return PENNON_OK;
}

static pennon_status add_kept_rows(void *user, uint64_t first, const uint8_t *bits,
                                   pennon_error *error) {
    rewrite *state = user;
    for (size_t start, end = 0; end < PN_ROARING_BLOCK;) {
        start = pn_bitmap_find(bits, end, PN_ROARING_BLOCK, true);
        end = pn_bitmap_find(bits, start, PN_ROARING_BLOCK, false);
        PN_TRY(add_moves(state, first + start, end - start, error));
    }
    return PENNON_OK;
}

static pennon_status add_fragments(pn_bytes message, uint64_t number, pn_reuse *out,
                                   pennon_error *error) {
    pn_cursor in = pn_cursor_over(message);
    pn_rewritten fragment = {.is_new = number == NEW_FRAGMENTS};
    size_t count = 0;
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number != number) continue;
        uint64_t rows, previous = fragment.id;
        if (!read_fragment(field.bytes, &fragment.id, &rows)) return malformed(error);
        fragment.is_first = !fragment.is_new && count == 0;
        /* The addresses are sorted, so they say nothing of rows read in another order. */
        if (count++ && !fragment.is_new && fragment.id <= previous) out->is_opaque = true;
        PN_TRY(pn_buffer_append(&out->fragments, &fragment, sizeof fragment, error));
        if (fragment.is_new)
            PN_TRY(pn_buffer_append(&out->made, &fragment.id, sizeof fragment.id, error));
    }
    return count || fragment.is_new ? PENNON_OK : malformed(error);
}

static pennon_status read_rewrite(pn_bytes message, pn_reuse *out, pennon_error *error) {
    pn_proto_field at[KEPT_ROWS + 1];
    if (!pn_proto_fields(message, at, PN_COUNT(at))) return malformed(error);
    PN_TRY(add_fragments(message, OLD_FRAGMENTS, out, error));
    PN_TRY(add_fragments(message, NEW_FRAGMENTS, out, error));
    rewrite state = {.moves = &out->moves, .rest = pn_cursor_over(message)};
    pn_cursor kept = pn_cursor_over(at[KEPT_ROWS].bytes);
    PN_TRY(pn_roaring64_walk(&kept, add_kept_rows, &state, error));
    return state.room ? malformed(error) : PENNON_OK;
}

static int compare_moves(const void *a, const void *b) {
    uint64_t left = ((const move *)a)->from, right = ((const move *)b)->from;
    return (left > right) - (left < right);
}

static pennon_status read_content(pn_bytes content, pn_reuse *out, pennon_error *error) {
    pn_cursor rounds = pn_cursor_over(content);
    for (pn_proto_field round; pn_proto_next(&rounds, &round);) {
        if (round.number != CONTENT_ROUNDS) {
            out->is_opaque = true;
            continue;
        }
        out->rounds++;
        pn_cursor in = pn_cursor_over(round.bytes);
        for (pn_proto_field field; pn_proto_next(&in, &field);) {
            if (field.number == ROUND_VERSION)
                out->last_version = pn_max(out->last_version, field.value);
            if (field.number == ROUND_REWRITES) PN_TRY(read_rewrite(field.bytes, out, error));
        }
        if (in.overrun) return malformed(error);
    }
    if (out->moves.size)
        qsort(out->moves.data, out->moves.size / sizeof(move), sizeof(move), compare_moves);
    out->first_new_id = UINT32_MAX;
    if (out->made.size) {
        qsort(out->made.data, out->made.size / sizeof(uint32_t), sizeof(uint32_t), pn_compare_u32);
        out->first_new_id = *(const uint32_t *)out->made.data;
    }
    return rounds.overrun ? malformed(error) : PENNON_OK;
}

pennon_status pn_reuse_read(const pn_snapshot *snapshot, const char *directory, pn_bytes details,
                            pn_traffic *traffic, pn_reuse *out, pennon_error *error) {
    pn_proto_field at[DETAILS_FILE + 1], place[FILE_SIZE + 1];
    if (!pn_proto_fields(details, at, PN_COUNT(at)) ||
        !pn_proto_fields(at[DETAILS_FILE].bytes, place, PN_COUNT(place)))
        return malformed(error);
    if (!at[DETAILS_FILE].number) return read_content(at[DETAILS_INLINE].bytes, out, error);

    pn_arena scratch = {0};
    pn_buffer content = {0};
    pn_object *file = NULL;
    const char *location = NULL;
    pennon_status status =
        pn_location_join(&scratch, directory, place[FILE_PATH].bytes, &location, error);
    if (status == PENNON_OK)
        status = pn_snapshot_open_file(snapshot, location, 0, traffic, &file, error);
    if (status == PENNON_OK)
        status =
            pn_object_read(file, place[FILE_OFFSET].value, place[FILE_SIZE].value, &content, error);
    if (status == PENNON_OK) status = read_content(pn_buffer_bytes(&content), out, error);
    pn_object_close(file);
    pn_buffer_release(&content);
    pn_arena_release(&scratch);
    return status;
}

void pn_reuse_release(pn_reuse *reuse) {
    pn_buffer_release(&reuse->fragments);
    pn_buffer_release(&reuse->made);
    pn_buffer_release(&reuse->moves);
}

bool pn_reuse_has_made(const pn_reuse *reuse, uint32_t fragment_id) {
    return reuse->made.size &&
           bsearch(&fragment_id, reuse->made.data, reuse->made.size / sizeof(uint32_t),
                   sizeof(uint32_t), pn_compare_u32);
}

uint64_t pn_reuse_follow_moves(const pn_reuse *reuse, uint64_t address) {
    for (size_t round = 0; round < reuse->rounds; round++) {
        const move *found = (const move *)reuse->moves.data;
        for (size_t left = reuse->moves.size / sizeof *found; left > 1; left -= left / 2) {
            if (found[left / 2].from <= address) found += left / 2;
        }
        if (address - found->from >= found->count) break;
        address += found->to - found->from;
    }
    return address;
}
