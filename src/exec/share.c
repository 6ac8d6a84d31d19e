#include "exec/share.h"

#include <stdlib.h>

#include "exec/final_step.h"
#include "exec/nearest.h"
#include "exec/take.h"
#include "table/deletions.h"
#include "table/row_ids.h"

static pennon_status cover_table(pn_share *share, pennon_error *error) {
    const pn_snapshot *snapshot = share->query->dataset->snapshot;
    share->ranges = PN_NEW(&share->arena, pn_range, snapshot->fragment_count);
    if (!share->ranges) return pn_out_of_memory(error);
    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        const pn_fragment *fragment = &snapshot->fragments[i];
        if (fragment->rows) share->ranges[share->count++] = (pn_range){fragment, 0, fragment->rows};
    }
    return PENNON_OK;
}

static pennon_status add_piece(pn_share *share, pn_split_range piece, pennon_error *error) {
    const pn_snapshot *snapshot = share->query->dataset->snapshot;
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
    pn_range *last = share->count ? &share->ranges[share->count - 1] : NULL;
    bool is_same = last && last->fragment == fragment;
    if ((last && last->fragment > fragment) || (is_same && piece.first < last->first + last->count))
        return pn_invalid(error,
                          "the plan's row ranges overlap or leave table order at fragment %" PRIu64,
                          piece.fragment);
    if (is_same && piece.first == last->first + last->count) {
        last->count += piece.count;
    } else if (piece.count) {
        share->ranges[share->count++] = (pn_range){fragment, piece.first, piece.count};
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

static pennon_status cover_pieces(pn_share *share, const pn_split_range *pieces, size_t count,
                                  pennon_error *error) {
    if (share->query->request.index_name && count) {
        pn_split_range *sorted = PN_NEW(&share->arena, pn_split_range, count);
        if (!sorted) return pn_out_of_memory(error);
        pieces = memcpy(sorted, pieces, count * sizeof *sorted);
        qsort_r(sorted, count, sizeof *sorted, compare_pieces, share->query->dataset->snapshot);
    }
    share->ranges = PN_NEW(&share->arena, pn_range, count);
    if (!share->ranges) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) PN_TRY(add_piece(share, pieces[i], error));
    return PENNON_OK;
}

pennon_status pn_share_init(pn_share *share, const pn_query *query, const pn_splits *splits,
                            size_t split, pennon_error *error) {
    const pn_request *request = &query->request;
    *share = (pn_share){.query = query,
                        .is_whole = split == PN_ALL_SPLITS,
                        .offset = splits ? splits->offset : request->offset,
                        .limit = request->limit};
    bool is_take = request->kind == PN_TAKE;
    pn_split part = {.count = is_take ? request->row_count : splits ? splits->piece_count : 0};
    if (splits && !share->is_whole) {
        part = splits->splits[split];
        /* The final step can use no more of one split than this. */
        if (share->limit != PN_NO_LIMIT) share->limit += share->offset;
        share->offset = 0;
    }
    if (is_take) {
        share->rows = request->rows + part.first;
        share->count = part.count;
        return PENNON_OK;
    }
    return splits ? cover_pieces(share, splits->pieces + part.first, part.count, error)
                  : cover_table(share, error);
}

/* Keeps of each range the stretches that hold shortlisted rows. Without `out`, only counts them. */
static size_t list_stretches(const pn_share *share, const pn_shortlist *shortlist, pn_range *out) {
    enum { GAP = 4096 }; /* passing over fewer rows costs less than starting another range */
    size_t count = 0;
    for (size_t i = 0; i < share->count; i++) {
        const pn_marks *marks = pn_shortlist_marks(shortlist, share->ranges[i].fragment);
        for (pn_range rest = share->ranges[i]; rest.count;) {
            pn_range stretch = pn_marks_next_stretch(marks, &rest, GAP);
            if (stretch.count && out) out[count] = stretch;
            count += stretch.count != 0;
        }
    }
    return count;
}

/* Gives the run a shortlist if the scalar indexes yield one, and narrows the ranges to it. */
static pennon_status consult_indexes(pn_share *share, pn_run *run, pennon_error *error) {
    if (share->count == 0 || !pn_query_wants_shortlist(share->query)) return PENNON_OK;
    pn_workspace work;
    pn_run_workspace(run, &work);
    const pn_shortlist_request request = {share->query->dataset->snapshot, share->query->filter,
                                          share->ranges, share->count, .work = &work};
    pennon_status status = pn_shortlist_create(&request, &run->shortlist, error);
    pn_run_collect(run, &work);
    pn_workspace_release(&work);
    if (!run->shortlist) return status;
    pn_range *ranges = PN_NEW(&share->arena, pn_range, list_stretches(share, run->shortlist, NULL));
    if (!ranges) return pn_out_of_memory(error);
    share->count = list_stretches(share, run->shortlist, ranges);
    share->ranges = ranges;
    return PENNON_OK;
}

static pn_scan scan_of(const pn_share *share) {
    const pn_query *query = share->query;
    return (pn_scan){.snapshot = query->dataset->snapshot,
                     .projection = &query->projection,
                     .filter = query->filter,
                     .range_count = share->count,
                     .ranges = share->ranges,
                     .offset = share->offset,
                     .limit = share->limit,
                     .batch_rows = query->request.batch_rows,
                     .refiner = share->refiner};
}

static pennon_status take_of(pn_share *share, pn_run *run, pn_take *out, pennon_error *error) {
    const pn_query *query = share->query;
    const pn_snapshot *snapshot = query->dataset->snapshot;
    pn_address *rows = PN_NEW(&share->arena, pn_address, share->count);
    if (!rows) return pn_out_of_memory(error);
    *out = (pn_take){.snapshot = snapshot,
                     .projection = &query->projection,
                     .row_count = share->count,
                     .rows = rows,
                     .batch_rows = query->request.batch_rows};
    pn_traffic traffic = {0};
    pennon_status status =
        query->request.by_row_id
            ? pn_locate_row_ids(snapshot, share->rows, share->count, &traffic, rows, error)
            : pn_locate_positions(snapshot, share->rows, share->count, &traffic, rows, error);
    run->bytes_read += traffic.bytes;
    run->requests += traffic.requests;
    return status;
}

pennon_status pn_share_start(pn_share *share, pn_run *run, pn_producer **out, pennon_error *error) {
    const pn_query *query = share->query;
    *out = NULL;
    PN_TRY(consult_indexes(share, run, error));
    if (query->request.kind == PN_SCAN) {
        const pn_scan scan = scan_of(share);
        return pn_scan_start(run, &scan, out, error);
    }
    if (query->request.kind == PN_TAKE) {
        pn_take take;
        PN_TRY(take_of(share, run, &take, error));
        return pn_take_start(run, &take, out, error);
    }
    PN_TRY(pn_nearest_start(run, query, share->ranges, share->count, out, error));
    return share->is_whole ? pn_conclude_add(run, query, out, error) : PENNON_OK;
}

static pennon_status count_hits(pn_share *share, pn_run *run, uint64_t *out, pennon_error *error) {
    pn_producer *producer;
    pennon_status status = pn_share_start(share, run, &producer, error);
    for (size_t length = 1; status == PENNON_OK && length; *out += length) {
        pn_array batch = {0};
        status = producer->next(producer, &batch, error);
        length = batch.length;
        pn_array_release(&batch);
    }
    if (producer) producer->close(producer);
    return status;
}

pennon_status pn_share_count(pn_share *share, pn_run *run, uint64_t *out, pennon_error *error) {
    *out = 0;
    if (share->query->request.kind == PN_NEAREST) return count_hits(share, run, out, error);
    if (share->query->request.kind == PN_SCAN) {
        PN_TRY(consult_indexes(share, run, error));
        const pn_scan scan = scan_of(share);
        return pn_scan_count(run, &scan, out, error);
    }
    pn_take take;
    PN_TRY(take_of(share, run, &take, error));
    *out = take.row_count;
    return PENNON_OK;
}
