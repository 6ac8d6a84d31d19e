#include "exec/scan/span.h"

#include "base/bitmap.h"
#include "table/deletions.h"

pn_span pn_span_over(const pn_range *ranges, size_t count) {
    pn_span span = {.range = ranges};
    for (size_t i = 0; i < count; i++) span.rows += ranges[i].count;
    return span;
}

pn_range pn_span_next(pn_span *span, uint64_t most) {
    for (; span->skip == span->range->count; span->range++) span->skip = 0;
    uint64_t rows = pn_min(pn_min(most, span->rows), span->range->count - span->skip);
    pn_range first = {span->range->fragment, span->range->first + span->skip, rows};
    span->skip += rows;
    span->rows -= rows;
    return first;
}

pn_span pn_span_cut(pn_span *span, uint64_t rows) {
    pn_span head = {span->range, span->skip, pn_min(rows, span->rows)};
    for (uint64_t left = head.rows; left;) left -= pn_span_next(span, left).count;
    return head;
}

/* Shortens a range to at most `wanted` live rows, and tells how many it has. */
static pennon_status keep_live(const pn_snapshot *snapshot, pn_range *range, uint64_t wanted,
                               pn_traffic *traffic, uint64_t *live, pennon_error *error) {
    enum { STRIDE = 512 };
    const pn_fragment *fragment = range->fragment;
    if (fragment->deleted_rows == 0) {
        *live = range->count = pn_min(range->count, wanted);
        return PENNON_OK;
    }
    *live = fragment->rows - fragment->deleted_rows;
    if (range->count == fragment->rows && *live <= wanted) return PENNON_OK;

    pn_deletions *deletions;
    PN_TRY(pn_deletions_load(snapshot, fragment, traffic, &deletions, error));
    uint64_t rows = 0;
    for (*live = 0; rows < range->count && *live < wanted;) {
        uint64_t step = pn_min(pn_min(STRIDE, range->count - rows), wanted - *live);
        *live += pn_bitmap_count(deletions->live, range->first + rows, step);
        rows += step;
    }
    range->count = rows;
    pn_cached_release(&deletions->cached);
    return PENNON_OK;
}

pennon_status pn_span_cut_live(const pn_snapshot *snapshot, pn_span *span, uint64_t live,
                               pn_traffic *traffic, pn_span *out, uint64_t *found,
                               pennon_error *error) {
    uint64_t rows = 0;
    *found = 0;
    for (pn_span rest = *span; rest.rows && *found < live;) {
        pn_range range = pn_span_next(&rest, UINT64_MAX);
        uint64_t here;
        PN_TRY(keep_live(snapshot, &range, live - *found, traffic, &here, error));
        rows += range.count;
        *found += here;
    }
    *out = pn_span_cut(span, rows);
    return PENNON_OK;
}
