#include "index/scalar/row_set.h"

void pn_row_set_reset(pn_row_set *set, pn_row_set_extent extent) {
    if (set->bits) pn_free(set->bits);
    *set = (pn_row_set){.extent = extent};
}

pennon_status pn_row_set_spell_out(pn_row_set *set, uint64_t rows, pennon_error *error) {
    if (set->extent == PN_SOME_ROWS) return PENNON_OK;
    set->bits = pn_calloc(pn_bitmap_size(rows), 1);
    if (!set->bits) return pn_out_of_memory(error);
    if (set->extent == PN_ALL_ROWS) pn_bitmap_fill(set->bits, 0, rows, true);
    set->extent = PN_SOME_ROWS;
    return PENNON_OK;
}

/* `neutral` is the extent that leaves the other operand as it is. */
static void combine(pn_row_set *set, pn_row_set *other, uint64_t rows, pn_row_set_extent neutral) {
    if (set->extent == PN_SOME_ROWS && other->extent == PN_SOME_ROWS) {
        (neutral == PN_ALL_ROWS ? pn_bitmap_and : pn_bitmap_or)(set->bits, other->bits, rows);
    } else if (set->extent == neutral ||
               (set->extent == PN_SOME_ROWS && other->extent != neutral)) {
        const pn_row_set ours = *set;
        *set = *other;
        *other = ours;
    }
    pn_row_set_reset(other, PN_NO_ROWS);
}

void pn_row_set_intersect(pn_row_set *set, pn_row_set *other, uint64_t rows) {
    combine(set, other, rows, PN_ALL_ROWS);
}

void pn_row_set_unite(pn_row_set *set, pn_row_set *other, uint64_t rows) {
    combine(set, other, rows, PN_NO_ROWS);
}

pn_range pn_row_set_next_stretch(const pn_row_set *set, pn_range *rest, uint64_t gap) {
    const uint64_t limit = rest->first + rest->count;
    uint64_t first = set->extent == PN_NO_ROWS ? limit : rest->first, end = limit;
    if (set->extent == PN_SOME_ROWS) {
        first = pn_bitmap_find(set->bits, first, limit, true);
        for (end = pn_min(first + 1, limit); end < limit;) {
            uint64_t further = pn_min(end + gap, limit);
            if (pn_bitmap_find(set->bits, end, further, true) == further) break;
            end = further;
        }
    }
    *rest = (pn_range){rest->fragment, end, limit - end};
    return (pn_range){rest->fragment, first, end - first};
}

pn_range pn_row_set_hull(const pn_row_set *set, const pn_fragment *fragment) {
    uint64_t first = 0, end = set->extent == PN_NO_ROWS ? 0 : fragment->rows;
    if (set->extent == PN_SOME_ROWS) {
        first = pn_bitmap_find(set->bits, 0, end, true);
        while (end - first > 64 && pn_bitmap_count(set->bits, end - 64, 64) == 0) end -= 64;
        while (end > first && !pn_bit(set->bits, end - 1)) end--;
    }
    return (pn_range){fragment, first, end - first};
}
