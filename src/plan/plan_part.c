#include "plan/plan_part.h"

#include <stdlib.h>

#include "plan/kind.h"

static pennon_status cover_table(pn_plan_part *part, pennon_error *error) {
    const pn_snapshot *snapshot = part->query->dataset->snapshot;
    part->ranges = PN_NEW(&part->arena, pn_range, snapshot->fragment_count);
    if (!part->ranges) return pn_out_of_memory(error);
    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        const pn_fragment *fragment = &snapshot->fragments[i];
        if (fragment->rows)
            part->ranges[part->range_count++] = (pn_range){fragment, 0, fragment->rows};
    }
    return PENNON_OK;
}

static pennon_status add_range(pn_plan_part *part, pennon_row_range named, pennon_error *error) {
    const pn_snapshot *snapshot = part->query->dataset->snapshot;
    const pn_fragment *fragment = pn_snapshot_fragment(snapshot, named.fragment);
    if (!fragment)
        return pn_invalid(
            error, "the plan names fragment %" PRIu64 ", which version %" PRIu64 " does not have",
            named.fragment, snapshot->version);
    if (!pn_within(named.first, named.count, fragment->rows))
        return pn_invalid(error,
                          "the plan names %" PRIu64 " rows from row %" PRIu64
                          " of fragment %" PRIu64 ", which has %" PRIu64,
                          named.count, named.first, named.fragment, fragment->rows);
    pn_range *last = part->range_count ? &part->ranges[part->range_count - 1] : NULL;
    bool is_same = last && last->fragment == fragment;
    if ((last && last->fragment > fragment) || (is_same && named.first < last->first + last->count))
        return pn_invalid(error,
                          "the plan's row ranges overlap or leave table order at fragment %" PRIu64,
                          named.fragment);
    if (is_same && named.first == last->first + last->count) {
        last->count += named.count;
    } else if (named.count) {
        part->ranges[part->range_count++] = (pn_range){fragment, named.first, named.count};
    }
    return PENNON_OK;
}

/* The segments of an index may take turns in the table, and a split holds all of one's fragments.
 */
static int compare_ranges(const void *a, const void *b, void *snapshot) {
    const pennon_row_range *left = a, *right = b;
    uintptr_t ours = (uintptr_t)pn_snapshot_fragment(snapshot, left->fragment);
    uintptr_t theirs = (uintptr_t)pn_snapshot_fragment(snapshot, right->fragment);
    if (ours != theirs) return ours < theirs ? -1 : 1;
    return (left->first > right->first) - (left->first < right->first);
}

static pennon_status cover_ranges(pn_plan_part *part, const pennon_row_range *named, size_t count,
                                  pennon_error *error) {
    if (part->query->searched_index && count) {
        pennon_row_range *sorted = PN_NEW(&part->arena, pennon_row_range, count);
        if (!sorted) return pn_out_of_memory(error);
        named = memcpy(sorted, named, count * sizeof *sorted);
        qsort_r(sorted, count, sizeof *sorted, compare_ranges, part->query->dataset->snapshot);
    }
    part->ranges = PN_NEW(&part->arena, pn_range, count);
    if (!part->ranges) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) PN_TRY(add_range(part, named[i], error));
    return PENNON_OK;
}

pennon_status pn_plan_part_init(pn_plan_part *part, const pn_query *query, const pn_splits *splits,
                                size_t split, pennon_error *error) {
    *part = (pn_plan_part){.query = query, .splits = splits, .is_whole = split == PN_ALL_SPLITS};
    const pn_split *own = part->is_whole ? NULL : &splits->splits[split];
    if (query->kind->list_length) {
        part->run = own ? pn_rows_range(own->first, own->count)
                        : pn_rows_range(0, query->kind->list_length(query));
        return PENNON_OK;
    }
    if (own) return cover_ranges(part, splits->ranges + own->first, own->count, error);
    return splits ? cover_ranges(part, splits->ranges, splits->range_count, error) : PENNON_OK;
}

/* Keeps of each range the stretches that hold rows that the indexes match. Without `out`, only
 * counts them. */
static size_t list_stretches(const pn_plan_part *part, const pn_index_matches *matches,
                             pn_range *out) {
    enum { GAP = 4096 }; /* passing over fewer rows costs less than starting another range */
    size_t count = 0;
    for (size_t i = 0; i < part->range_count; i++) {
        const pn_row_set *set = pn_index_matches_rows(matches, part->ranges[i].fragment);
        for (pn_range rest = part->ranges[i]; rest.count;) {
            pn_range stretch = pn_row_set_next_stretch(set, &rest, GAP);
            if (stretch.count && out) out[count] = stretch;
            count += stretch.count != 0;
        }
    }
    return count;
}

static pennon_status consult_indexes(pn_plan_part *part, pn_run *run, const pn_filter *filter,
                                     pennon_error *error) {
    pn_workspace work;
    pn_run_workspace(run, &work);
    const pn_index_matches_request request = {pn_query_snapshot(part->query), filter, part->ranges,
                                              part->range_count, .work = &work};
    pennon_status status = pn_index_matches_create(&request, &run->index_matches, error);
    pn_run_collect(run, &work);
    pn_workspace_release(&work);
    if (!run->index_matches) return status;
    pn_range *ranges =
        PN_NEW(&part->arena, pn_range, list_stretches(part, run->index_matches, NULL));
    if (!ranges) return pn_out_of_memory(error);
    part->range_count = list_stretches(part, run->index_matches, ranges);
    part->ranges = ranges;
    return PENNON_OK;
}

pennon_status pn_plan_part_scan(pn_plan_part *part, pn_run *run, const pn_projection *projection,
                                const pn_filter *filter, pn_scan *out, pennon_error *error) {
    if (!part->ranges) PN_TRY(cover_table(part, error));
    if (part->range_count && pn_query_uses_scalar_indexes(part->query, filter))
        PN_TRY(consult_indexes(part, run, filter, error));
    *out = (pn_scan){.snapshot = pn_query_snapshot(part->query),
                     .projection = projection,
                     .filter = filter,
                     .range_count = part->range_count,
                     .ranges = part->ranges,
                     .limit = PN_NO_LIMIT};
    return PENNON_OK;
}

static pennon_status count_batch(void *total, const pn_array *batch, pennon_error *error) {
    (void)error;
    *(uint64_t *)total += batch->length;
    return PENNON_OK;
}

pennon_status pn_plan_part_count(pn_plan_part *part, pn_run *run, uint64_t *out,
                                 pennon_error *error) {
    const pn_kind *kind = part->query->kind;
    *out = 0;
    if (kind->count) return kind->count(part, run, out, error);
    pn_producer *rows = NULL;
    pennon_status status = kind->start(part, run, &rows, error);
    if (status == PENNON_OK) return pn_producer_drain(run, rows, count_batch, out, error);
    if (rows) rows->close(rows);
    return status;
}
