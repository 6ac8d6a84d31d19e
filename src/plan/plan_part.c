#include "plan/plan_part.h"

#include <stdlib.h>

#include "exec/final_step.h"
#include "exec/scan/take.h"
#include "exec/search/nearest.h"
#include "table/deletions.h"
#include "table/row_ids.h"

static pennon_status cover_table(pn_plan_part *part, pennon_error *error) {
    const pn_snapshot *snapshot = part->query->dataset->snapshot;
    part->ranges = PN_NEW(&part->arena, pn_range, snapshot->fragment_count);
    if (!part->ranges) return pn_out_of_memory(error);
    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        const pn_fragment *fragment = &snapshot->fragments[i];
        if (fragment->rows) part->ranges[part->count++] = (pn_range){fragment, 0, fragment->rows};
    }
    return PENNON_OK;
}

static pennon_status add_piece(pn_plan_part *part, pn_split_range piece, pennon_error *error) {
    const pn_snapshot *snapshot = part->query->dataset->snapshot;
    const pn_fragment *fragment = pn_snapshot_fragment(snapshot, piece.fragment);
    if (!fragment)
        return pn_invalid(
            error, "the plan names fragment %" PRIu64 ", which version %" PRIu64 " does not have",
            piece.fragment, snapshot->version);
    if (!pn_within(piece.first, piece.count, fragment->rows))
        return pn_invalid(error,
                          "the plan names %" PRIu64 " rows from row %" PRIu64
                          " of fragment %" PRIu64 ", which has %" PRIu64,
                          piece.count, piece.first, piece.fragment, fragment->rows);
    pn_range *last = part->count ? &part->ranges[part->count - 1] : NULL;
    bool is_same = last && last->fragment == fragment;
    if ((last && last->fragment > fragment) || (is_same && piece.first < last->first + last->count))
        return pn_invalid(error,
                          "the plan's row ranges overlap or leave table order at fragment %" PRIu64,
                          piece.fragment);
    if (is_same && piece.first == last->first + last->count) {
        last->count += piece.count;
    } else if (piece.count) {
        part->ranges[part->count++] = (pn_range){fragment, piece.first, piece.count};
    }
    return PENNON_OK;
}

/* The segments of an index may take turns in the table, and a split holds all of one's fragments.
 */
static int compare_pieces(const void *a, const void *b, void *snapshot) {
    const pn_split_range *left = a, *right = b;
    uintptr_t ours = (uintptr_t)pn_snapshot_fragment(snapshot, left->fragment);
    uintptr_t theirs = (uintptr_t)pn_snapshot_fragment(snapshot, right->fragment);
    if (ours != theirs) return ours < theirs ? -1 : 1;
    return (left->first > right->first) - (left->first < right->first);
}

static pennon_status cover_pieces(pn_plan_part *part, const pn_split_range *pieces, size_t count,
                                  pennon_error *error) {
    if (part->query->request.index_name && count) {
        pn_split_range *sorted = PN_NEW(&part->arena, pn_split_range, count);
        if (!sorted) return pn_out_of_memory(error);
        pieces = memcpy(sorted, pieces, count * sizeof *sorted);
        qsort_r(sorted, count, sizeof *sorted, compare_pieces, part->query->dataset->snapshot);
    }
    part->ranges = PN_NEW(&part->arena, pn_range, count);
    if (!part->ranges) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) PN_TRY(add_piece(part, pieces[i], error));
    return PENNON_OK;
}

pennon_status pn_plan_part_init(pn_plan_part *part, const pn_query *query, const pn_splits *splits,
                                size_t split, pennon_error *error) {
    const pn_request *request = &query->request;
    *part = (pn_plan_part){.query = query,
                           .is_whole = split == PN_ALL_SPLITS,
                           .offset = splits ? splits->offset : request->offset,
                           .limit = request->limit};
    bool is_take = request->kind == PN_TAKE;
    pn_split own = {.count = is_take ? request->row_count : splits ? splits->piece_count : 0};
    if (splits && !part->is_whole) {
        own = splits->splits[split];
        /* The final step can use no more of one split than this. */
        if (part->limit != PN_NO_LIMIT) part->limit += part->offset;
        part->offset = 0;
    }
    if (is_take) {
        part->rows = request->rows + own.first;
        part->count = own.count;
        return PENNON_OK;
    }
    return splits ? cover_pieces(part, splits->pieces + own.first, own.count, error)
                  : cover_table(part, error);
}

/* Keeps of each range the stretches that hold shortlisted rows. Without `out`, only counts them. */
static size_t list_stretches(const pn_plan_part *part, const pn_index_matches *matches,
                             pn_range *out) {
    enum { GAP = 4096 }; /* passing over fewer rows costs less than starting another range */
    size_t count = 0;
    for (size_t i = 0; i < part->count; i++) {
        const pn_row_set *set = pn_index_matches_rows(matches, part->ranges[i].fragment);
        for (pn_range rest = part->ranges[i]; rest.count;) {
            pn_range stretch = pn_row_set_next_stretch(set, &rest, GAP);
            if (stretch.count && out) out[count] = stretch;
            count += stretch.count != 0;
        }
    }
    return count;
}

/* Gives the run a matches if the scalar indexes yield one, and narrows the ranges to it. */
static pennon_status consult_indexes(pn_plan_part *part, pn_run *run, pennon_error *error) {
    if (part->count == 0 || !pn_query_uses_scalar_indexes(part->query)) return PENNON_OK;
    pn_workspace work;
    pn_run_workspace(run, &work);
    const pn_index_matches_request request = {part->query->dataset->snapshot, part->query->filter,
                                              part->ranges, part->count, .work = &work};
    pennon_status status = pn_index_matches_create(&request, &run->index_matches, error);
    pn_run_collect(run, &work);
    pn_workspace_release(&work);
    if (!run->index_matches) return status;
    pn_range *ranges =
        PN_NEW(&part->arena, pn_range, list_stretches(part, run->index_matches, NULL));
    if (!ranges) return pn_out_of_memory(error);
    part->count = list_stretches(part, run->index_matches, ranges);
    part->ranges = ranges;
    return PENNON_OK;
}

static pn_scan scan_of(const pn_plan_part *part) {
    const pn_query *query = part->query;
    return (pn_scan){.snapshot = query->dataset->snapshot,
                     .projection = &query->projection,
                     .filter = query->filter,
                     .range_count = part->count,
                     .ranges = part->ranges,
                     .offset = part->offset,
                     .limit = part->limit,
                     .batch_rows = query->request.batch_rows,
                     .refiner = part->refiner};
}

static pennon_status take_of(pn_plan_part *part, pn_run *run, pn_take *out, pennon_error *error) {
    const pn_query *query = part->query;
    const pn_snapshot *snapshot = query->dataset->snapshot;
    pn_address *rows = PN_NEW(&part->arena, pn_address, part->count);
    if (!rows) return pn_out_of_memory(error);
    *out = (pn_take){.snapshot = snapshot,
                     .projection = &query->projection,
                     .row_count = part->count,
                     .rows = rows,
                     .batch_rows = query->request.batch_rows};
    pn_traffic traffic = {0};
    pennon_status status =
        query->request.by_row_id
            ? pn_locate_row_ids(snapshot, part->rows, part->count, &traffic, rows, error)
            : pn_locate_positions(snapshot, part->rows, part->count, &traffic, rows, error);
    run->bytes_read += traffic.bytes;
    run->requests += traffic.requests;
    return status;
}

pennon_status pn_plan_part_start(pn_plan_part *part, pn_run *run, pn_producer **out,
                                 pennon_error *error) {
    const pn_query *query = part->query;
    *out = NULL;
    PN_TRY(consult_indexes(part, run, error));
    if (query->request.kind == PN_SCAN) {
        const pn_scan scan = scan_of(part);
        return pn_scan_start(run, &scan, out, error);
    }
    if (query->request.kind == PN_TAKE) {
        pn_take take;
        PN_TRY(take_of(part, run, &take, error));
        return pn_take_start(run, &take, out, error);
    }
    PN_TRY(pn_nearest_start(run, query, part->ranges, part->count, out, error));
    return part->is_whole ? pn_conclude_add(run, query, out, error) : PENNON_OK;
}

static pennon_status count_hits(pn_plan_part *part, pn_run *run, uint64_t *out,
                                pennon_error *error) {
    pn_producer *producer;
    pennon_status status = pn_plan_part_start(part, run, &producer, error);
    for (size_t length = 1; status == PENNON_OK && length; *out += length) {
        pn_array batch = {0};
        status = producer->next(producer, &batch, error);
        length = batch.length;
        pn_array_release(&batch);
    }
    if (producer) producer->close(producer);
    return status;
}

pennon_status pn_plan_part_count(pn_plan_part *part, pn_run *run, uint64_t *out,
                                 pennon_error *error) {
    *out = 0;
    if (part->query->request.kind == PN_NEAREST) return count_hits(part, run, out, error);
    if (part->query->request.kind == PN_SCAN) {
        PN_TRY(consult_indexes(part, run, error));
        const pn_scan scan = scan_of(part);
        return pn_scan_count(run, &scan, out, error);
    }
    pn_take take;
    PN_TRY(take_of(part, run, &take, error));
    *out = take.row_count;
    return PENNON_OK;
}
