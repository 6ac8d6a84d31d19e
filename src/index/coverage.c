#include "index/coverage.h"

#include <stdlib.h>

#include "base/sort.h"
#include "base/wire/roaring.h"

pennon_status pn_coverage_init(pn_coverage *coverage, const pn_snapshot *snapshot,
                               const pn_reuse *reuse, pennon_error *error) {
    const pn_rewritten *rewritten = (const pn_rewritten *)reuse->fragments.data;
    size_t present = snapshot->fragment_count;
    size_t count = present + reuse->fragments.size / sizeof *rewritten;
    *coverage = (pn_coverage){snapshot, reuse, count, pn_calloc(count, sizeof(uint32_t)),
                              pn_calloc(count, sizeof(bool))};
    if (!coverage->ids || !coverage->is_covered) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        coverage->ids[i] = i < present ? snapshot->fragments[i].id : rewritten[i - present].id;
    qsort(coverage->ids, count, sizeof(uint32_t), pn_compare_u32);
    return PENNON_OK;
}

void pn_coverage_release(pn_coverage *coverage) {
    pn_free(coverage->ids);
    pn_free(coverage->is_covered);
}

/* The first place whose id is not below `id`. */
static size_t place_of(const pn_coverage *coverage, uint32_t id) {
    size_t low = 0, high = coverage->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (coverage->ids[middle] < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static pennon_status mark_members(void *user, uint32_t first, const uint8_t *bits,
                                  pennon_error *error) {
    (void)error;
    pn_coverage *coverage = user;
    for (size_t i = place_of(coverage, first);
         i < coverage->count && coverage->ids[i] - first < PN_ROARING_BLOCK; i++)
        coverage->is_covered[i] = pn_bit(bits, coverage->ids[i] - first);
    return PENNON_OK;
}

static void follow_rewrites(pn_coverage *coverage) {
    const pn_buffer *fragments = &coverage->reuse->fragments;
    bool all_old_covered = false;
    for (size_t i = 0; i < fragments->size / sizeof(pn_rewritten); i++) {
        pn_rewritten fragment = ((const pn_rewritten *)fragments->data)[i];
        bool *is_covered = &coverage->is_covered[place_of(coverage, fragment.id)];
        if (fragment.is_new) {
            *is_covered |= all_old_covered;
        } else {
            all_old_covered = (all_old_covered || fragment.is_first) && *is_covered;
        }
    }
}

pennon_status pn_coverage_read(pn_coverage *coverage, pn_bytes bitmap, pn_arena *arena,
                               pn_segment *segment, pennon_error *error) {
    const pn_snapshot *snapshot = coverage->snapshot;
    uint8_t *covered = PN_NEW(arena, uint8_t, pn_bitmap_size(snapshot->fragment_count));
    if (!covered) return pn_out_of_memory(error);
    segment->covered = covered;
    if (bitmap.size == 0) return PENNON_OK;
    memset(coverage->is_covered, 0, coverage->count * sizeof(bool));
    pn_cursor in = pn_cursor_over(bitmap);
    PN_TRY(pn_roaring_walk(&in, mark_members, coverage, error));
    follow_rewrites(coverage);
    for (size_t i = 0; i < snapshot->fragment_count; i++)
        pn_bit_put(covered, i, coverage->is_covered[place_of(coverage, snapshot->fragments[i].id)]);
    return PENNON_OK;
}

void pn_coverage_settle(const pn_coverage *coverage, pn_segment *segments, size_t count) {
    const pn_snapshot *snapshot = coverage->snapshot;
    for (size_t place = 0; place < snapshot->fragment_count; place++) {
        size_t claims = 0;
        for (size_t i = 0; i < count; i++) claims += pn_bit(segments[i].covered, place);
        for (size_t i = 0; i < count; i++) {
            if (claims > 1) pn_bit_put((uint8_t *)segments[i].covered, place, false);
            if (!pn_bit(segments[i].covered, place)) continue;
            segments[i].covered_rows += pn_fragment_live_rows(&snapshot->fragments[place]);
            segments[i].covered_physical_rows += snapshot->fragments[place].rows;
        }
    }
}
