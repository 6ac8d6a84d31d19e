#include "index/scalar/marks.h"

void pn_marks_reset(pn_marks *marks, pn_marking extent) {
    if (marks->bits) pn_free(marks->bits);
    *marks = (pn_marks){.extent = extent};
}

pennon_status pn_marks_spell_out(pn_marks *marks, uint64_t rows, pennon_error *error) {
    if (marks->extent == PN_SOME_ROWS) return PENNON_OK;
    marks->bits = pn_calloc(pn_bitmap_size(rows), 1);
    if (!marks->bits) return pn_out_of_memory(error);
    if (marks->extent == PN_ALL_ROWS) pn_bitmap_fill(marks->bits, 0, rows, true);
    marks->extent = PN_SOME_ROWS;
    return PENNON_OK;
}

/* `neutral` is the extent that leaves the other operand as it is. */
static void combine(pn_marks *marks, pn_marks *other, uint64_t rows, pn_marking neutral) {
    if (marks->extent == PN_SOME_ROWS && other->extent == PN_SOME_ROWS) {
        (neutral == PN_ALL_ROWS ? pn_bitmap_and : pn_bitmap_or)(marks->bits, other->bits, rows);
    } else if (marks->extent == neutral ||
               (marks->extent == PN_SOME_ROWS && other->extent != neutral)) {
        const pn_marks ours = *marks;
        *marks = *other;
        *other = ours;
    }
    pn_marks_reset(other, PN_NO_ROWS);
}

void pn_marks_intersect(pn_marks *marks, pn_marks *other, uint64_t rows) {
    combine(marks, other, rows, PN_ALL_ROWS);
}

void pn_marks_unite(pn_marks *marks, pn_marks *other, uint64_t rows) {
    combine(marks, other, rows, PN_NO_ROWS);
}

pn_range pn_marks_next_stretch(const pn_marks *marks, pn_range *rest, uint64_t gap) {
    const uint64_t limit = rest->first + rest->count;
    uint64_t first = marks->extent == PN_NO_ROWS ? limit : rest->first, end = limit;
    if (marks->extent == PN_SOME_ROWS) {
        first = pn_bitmap_find(marks->bits, first, limit, true);
        for (end = pn_min(first + 1, limit); end < limit;) {
            uint64_t further = pn_min(end + gap, limit);
            if (pn_bitmap_find(marks->bits, end, further, true) == further) break;
            end = further;
        }
    }
    *rest = (pn_range){rest->fragment, end, limit - end};
    return (pn_range){rest->fragment, first, end - first};
}

pn_range pn_marks_hull(const pn_marks *marks, const pn_fragment *fragment) {
    uint64_t first = 0, end = marks->extent == PN_NO_ROWS ? 0 : fragment->rows;
    if (marks->extent == PN_SOME_ROWS) {
        first = pn_bitmap_find(marks->bits, 0, end, true);
        while (end - first > 64 && pn_bitmap_count(marks->bits, end - 64, 64) == 0) end -= 64;
        while (end > first && !pn_bit(marks->bits, end - 1)) end--;
    }
    return (pn_range){fragment, first, end - first};
}
