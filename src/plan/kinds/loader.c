/* A loader: one rank's batches of an epoch. Its plan is never handed out, so the kind has neither
 * splits nor JSON, and is not listed in kind.c. */
#include "pennon/loader.h"

#include <stdlib.h>

#include "exec/operators/operator.h"
#include "exec/scan/epoch.h"
#include "exec/scan/permutation.h"
#include "plan/blob_columns.h"
#include "plan/kind.h"
#include "plan/plan.h"
#include "plan/request.h"
#include "table/row_ids.h"

struct pennon_loader {
    pennon_plan *plan;
};

typedef struct share {
    pn_epoch epoch;
    bool drops_last;
} share;

static pennon_status bind(pn_query *query, pennon_error *error) {
    return pn_query_bind_columns(query, NULL, 0, error);
}

static pennon_status start(pn_plan_part *part, pn_run *run, pn_producer **out,
                           pennon_error *error) {
    const pn_query *query = part->query;
    const share *own = query->own;
    PN_TRY(pn_epoch_start(run, pn_query_snapshot(query), pn_query_reads(query), &own->epoch, out,
                          error));
    PN_TRY(pn_query_load_blobs(query, run, out, error));
    PN_TRY(pn_rebatch_add(run, own->epoch.batch_rows, own->drops_last, out, error));
    return pn_read_ahead_add(run, out, error);
}

static const pn_kind loader_kind = {
    .name = "loader",
    .own_size = sizeof(share),
    .bind = bind,
    .start = start,
    .members = (const char *const[]){"blobs", NULL},
};

static pennon_status mark_positions(void *bitmap, const pn_array *batch, pennon_error *error) {
    (void)error;
    for (size_t i = 0; i < batch->length; i++)
        pn_bit_put(bitmap, pn_uint_at(batch->children->values.data, sizeof(uint64_t), i), true);
    return PENNON_OK;
}

static pennon_status mark_matches(pn_plan_part *part, pn_run *run, uint8_t *bitmap,
                                  pennon_error *error) {
    const pn_field offsets = {
        .name = "",
        .type = {.id = PN_STRUCT, .child_count = 1, .children = pn_meta_column("_rowoffset")}};
    const pn_projection projection = {.stored = offsets, .output = offsets};
    pn_scan scan;
    pn_producer *matches;
    PN_TRY(pn_run_begin(run, pn_query_snapshot(part->query), error));
    PN_TRY(pn_plan_part_scan(part, run, &projection, part->query->filter, &scan, error));
    PN_TRY(pn_scan_start(run, &scan, &matches, error));
    return pn_producer_drain(run, matches, mark_positions, bitmap, error);
}

static pennon_status run_filter(const pn_query *query, const pennon_loader_options *options,
                                uint8_t *bitmap, pennon_error *error) {
    pn_run run;
    pn_run_init(&run, pn_query_snapshot(query)->context,
                &(pennon_execute_options){.poll = options->poll, .poll_user = options->poll_user});
    const pn_cancel_scope *former = pn_cancel_scope_swap(&run.cancel_scope);
    pn_plan_part part;
    pennon_status status = pn_plan_part_init(&part, query, NULL, PN_ALL_SPLITS, error);
    if (status == PENNON_OK) status = mark_matches(&part, &run, bitmap, error);
    pn_run_end(&run);
    pn_cancel_scope_swap(former);
    pn_arena_release(&part.arena);
    return status;
}

static pennon_status choose_rows(pn_query *query, const pennon_loader_options *options,
                                 pn_subset *out, pennon_error *error) {
    *out = (pn_subset){.count = pn_query_snapshot(query)->live_rows};
    if (!query->filter || out->count == 0) return PENNON_OK;
    const size_t strides = pn_div_up(out->count, PN_SUBSET_STRIDE);
    uint8_t *bitmap = PN_NEW(&query->arena, uint8_t, strides * (PN_SUBSET_STRIDE / 8) + PN_SLACK);
    uint64_t *ranks = PN_NEW(&query->arena, uint64_t, strides);
    if (!bitmap || !ranks) return pn_out_of_memory(error);
    PN_TRY(run_filter(query, options, bitmap, error));
    *out = (pn_subset){0, bitmap, ranks};
    for (size_t i = 0; i < strides; i++) {
        ranks[i] = out->count;
        out->count += pn_bitmap_count(bitmap, i * PN_SUBSET_STRIDE, PN_SUBSET_STRIDE);
    }
    return PENNON_OK;
}

static pennon_status read_options(pn_query *query, const pennon_loader_options *options,
                                  pennon_error *error) {
    const uint64_t world_size = pn_max(options->world_size, 1);
    if (options->batch_size == 0) return pn_invalid(error, "a loader needs a batch_size");
    if (options->rank >= world_size)
        return pn_invalid(error,
                          "rank must be below world_size, which is %" PRIu64 ", not %" PRIu64,
                          world_size, options->rank);
    PN_TRY(pn_request_read_columns(query, PN_ALL_COLUMN_OPTIONS(options), error));
    PN_TRY(pn_request_read_filter(options->filter, options->filter_expr, query->pin.schema,
                                  &query->request.filter, error));
    PN_TRY(pn_query_bind(query, error));
    pn_subset rows;
    PN_TRY(choose_rows(query, options, &rows, error));
    *(share *)query->own = (share){{.rows = rows,
                                    .shuffles = options->shuffle != 0,
                                    .seed = pn_random_branch(options->seed, options->epoch),
                                    .first = rows.count / world_size * options->rank,
                                    .count = rows.count / world_size,
                                    .batch_rows = query->request.batch_rows},
                                   options->drop_last != 0};
    return PENNON_OK;
}

pennon_status pennon_loader_open(pennon_dataset *dataset, const pennon_loader_options *options,
                                 pennon_loader **out, pennon_error *error) {
    *out = NULL;
    pennon_error unwanted; /* readers look at the reason of a failure */
    if (!error) error = &unwanted;
    pennon_loader_options wanted;
    pn_query *query;
    pennon_plan *plan;
    PN_TRY(pn_options_read(options, &wanted, sizeof wanted, error));
    PN_TRY(pn_query_create(dataset, &loader_kind, &query, error));
    PN_TRY(pn_plan_adopt(query, read_options(query, &wanted, error), &plan, error));
    *out = pn_malloc(sizeof **out);
    if (!*out) {
        pennon_plan_close(plan);
        return pn_out_of_memory(error);
    }
    (*out)->plan = plan;
    return PENNON_OK;
}

void pennon_loader_close(pennon_loader *loader) {
    if (loader) pennon_plan_close(loader->plan);
    pn_free(loader);
}

uint64_t pennon_loader_batch_count(const pennon_loader *loader) {
    const share *own = loader->plan->query->own;
    const uint64_t rows = own->epoch.count, size = own->epoch.batch_rows;
    return rows / size + (rows % size && !own->drops_last);
}

pennon_status pennon_loader_execute(pennon_loader *loader, const pennon_execute_options *options,
                                    pennon_stream **out, pennon_error *error) {
    *out = NULL;
    pennon_execute_options wanted;
    PN_TRY(pn_options_read(options, &wanted, sizeof wanted, error));
    if (wanted.has_split || wanted.batch_size)
        return pn_invalid(error, "a loader has no splits, and keeps its batch_size");
    return pennon_plan_execute(loader->plan, options, out, error);
}

static int compare_positions(const void *a, const void *b) {
    const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

pennon_status pennon_dataset_sample(const pennon_dataset *dataset, uint64_t seed,
                                    uint64_t *positions, size_t count, pennon_error *error) {
    const uint64_t rows = dataset->snapshot->live_rows;
    if (count > rows)
        return pn_invalid(error, "a sample of %zu rows is more than the version's %" PRIu64, count,
                          rows);
    seed = pn_random_next(&seed);
    for (size_t i = 0; i < count; i++) positions[i] = pn_permute(seed, rows, i);
    if (count) qsort(positions, count, sizeof *positions, compare_positions);
    return PENNON_OK;
}
