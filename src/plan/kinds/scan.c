/* A scan: the rows that pass a filter, in table order. */
#include "arrow/layouts.h"
#include "exec/operators/operator.h"
#include "plan/blob_columns.h"
#include "plan/descriptor.h"
#include "plan/explain.h"
#include "plan/kind.h"
#include "plan/kinds/search.h"
#include "plan/kinds/sort.h"
#include "plan/plan.h"
#include "plan/request.h"
#include "table/deletions.h"

static pennon_status read_options(pn_query *query, const pennon_scan_options *options,
                                  pennon_error *error) {
    if (options->limit && !options->has_limit)
        return pn_invalid(error, "limit is set, but has_limit is not");
    if (options->order_by_count) {
        PN_TRY(pn_sort_read_options(query, options, error));
    } else {
        *(pn_slice *)query->own =
            (pn_slice){pn_capped(options->offset),
                       options->has_limit ? pn_capped(options->limit) : PN_NO_LIMIT};
    }
    query->request.no_index = options->no_index != 0;
    PN_TRY(pn_request_read_columns(query, PN_ALL_COLUMN_OPTIONS(options), error));
    PN_TRY(pn_request_read_filter(options->filter, options->filter_expr, query->pin.schema,
                                  &query->request.filter, error));
    return pn_query_bind(query, error);
}

pennon_status pennon_plan_scan(pennon_dataset *dataset, const pennon_scan_options *options,
                               pennon_plan **out, pennon_error *error) {
    *out = NULL;
    pennon_scan_options wanted;
    pn_query *query;
    PN_TRY(pn_options_read(options, &wanted, sizeof wanted, error));
    const bool is_search = wanted.full_text_query || wanted.text_query_json;
    if (is_search && wanted.order_by_count)
        return pn_unsupported(error, PENNON_REASON_OPTION,
                              "a text search is in the order of its scores, and takes no order_by");
    if (is_search) return pn_plan_scan_as_search(dataset, &wanted, out, error);
    PN_TRY(pn_query_create(dataset, wanted.order_by_count ? &pn_sort_kind : &pn_scan_kind, &query,
                           error));
    return pn_plan_adopt(query, read_options(query, &wanted, error), out, error);
}

static pennon_status bind(pn_query *query, pennon_error *error) {
    return pn_query_bind_columns(query, NULL, 0, error);
}

/* No index is asked about rows that nobody wants. */
static const pn_filter *filter_of(const pn_query *query) {
    return ((const pn_slice *)query->own)->limit ? query->filter : NULL;
}

/* Without a filter, the offset and the limit say which rows are needed. */
static pennon_status split(const pn_query *query, const pn_split_rule *rule, pn_splits *out,
                           pennon_error *error) {
    const pn_slice *own = query->own;
    const pn_snapshot *snapshot = pn_query_snapshot(query);
    pn_table_cut rows = {.columns = &query->projection.stored.type, .filter = query->filter};
    out->offset = own->offset;
    if (own->limit == 0) return PENNON_OK;
    if (query->filter) return pn_cut_table(query, rule, &rows, out, error);
    out->offset = 0;
    if (own->offset >= snapshot->live_rows) return PENNON_OK;
    rows.has_end = own->limit != PN_NO_LIMIT;
    rows.end = own->offset + own->limit;
    if (own->offset)
        PN_TRY(pn_locate_positions(snapshot, &own->offset, 1, NULL, &rows.start, error));
    if (own->offset && rule->whole_fragments) {
        out->offset = own->offset - rows.start.fragment->live_before;
        rows.start.row = 0;
    }
    return pn_cut_table(query, rule, &rows, out, error);
}

static pennon_status scan_of(pn_plan_part *part, pn_run *run, pn_scan *out, pennon_error *error) {
    const pn_query *query = part->query;
    const pn_slice *own = query->own;
    const uint64_t offset = part->splits ? part->splits->offset : own->offset;
    PN_TRY(pn_plan_part_scan(part, run, pn_query_reads(query), filter_of(query), out, error));
    out->batch_rows = run->batch_rows;
    out->limit = own->limit;
    if (part->is_whole) {
        out->offset = offset;
    } else if (own->limit != PN_NO_LIMIT && own->limit) {
        out->limit += offset; /* the final step can use no more of one split */
    }
    return PENNON_OK;
}

static pennon_status lay_out(const void *user, pn_array *batch, pennon_error *error) {
    const pn_plan_part *part = user;
    return pn_lay_out_ahead(part->layouts, &part->query->schema.type, batch, error);
}

/* The threads that read a batch give it the host's layouts too, unless it may still be cut. */
static void serve_layouts(const pn_plan_part *part, pn_scan *scan) {
    if (!part->layouts || part->query->described) return;
    if (!scan->projection->converts) scan->layouts = part->layouts;
    if (scan->batch_rows || (scan->filter && (scan->offset || scan->limit != PN_NO_LIMIT))) return;
    scan->refiner = (pn_refiner){lay_out, part};
    scan->is_summarised = true;
}

static pennon_status start(pn_plan_part *part, pn_run *run, pn_producer **out,
                           pennon_error *error) {
    pn_scan scan;
    PN_TRY(scan_of(part, run, &scan, error));
    serve_layouts(part, &scan);
    PN_TRY(pn_scan_start(run, &scan, out, error));
    return pn_query_load_blobs(part->query, run, out, error);
}

static pennon_status count(pn_plan_part *part, pn_run *run, uint64_t *out, pennon_error *error) {
    pn_scan scan;
    PN_TRY(scan_of(part, run, &scan, error));
    return pn_scan_count(run, &scan, out, error);
}

static pennon_status finish(const pn_query *query, const pn_splits *splits, pn_run *run,
                            pn_producer **chain, pennon_error *error) {
    (void)run;
    return pn_slice_add(splits->offset, ((const pn_slice *)query->own)->limit, chain, error);
}

static pennon_status write_json(const pn_query *query, json_t **plan, pennon_error *error) {
    (void)error;
    const pn_slice *own = query->own;
    *plan = pn_json_put(*plan, "offset", pn_count_json(own->offset));
    *plan = pn_json_put(*plan, "limit", pn_limit_json(own->limit));
    return PENNON_OK;
}

static void read_json(pn_json_reader *in, const json_t *plan, pn_query *query) {
    pn_slice *own = query->own;
    own->offset = pn_json_count_or(in, plan, "offset", 0);
    own->limit = pn_json_count_or(in, plan, "limit", PN_NO_LIMIT);
}

/* Splits can leave out rows before the offset only if there is no filter. */
static json_t *describe_final_step(const pn_query *query, const pn_splits *splits) {
    const pn_slice *own = query->own;
    return pn_slice_json(query->filter ? own->offset : pn_min(splits->offset, own->offset),
                         own->limit);
}

static pennon_status explain(const pn_query *query, pn_text *out, pennon_error *error) {
    const pn_slice *own = query->own;
    PN_TRY(pn_explain_filter("filter", query->request.filter, out, error));
    if (own->offset) {
        pn_explain_line(out, "offset");
        pn_text_format(out, "%" PRIu64, own->offset);
    }
    if (own->limit != PN_NO_LIMIT) {
        pn_explain_line(out, "limit");
        pn_text_format(out, "%" PRIu64, own->limit);
    }
    return pn_explain_indexes(query, filter_of(query), NULL, out, error);
}

static void explain_final_step(const pn_query *query, const pn_splits *splits, pn_text *out) {
    const pn_slice *own = query->own;
    pn_text_add(out, "concatenate");
    if (splits->offset) pn_text_format(out, ", skip %" PRIu64, splits->offset);
    if (own->limit != PN_NO_LIMIT) pn_text_format(out, ", keep %" PRIu64, own->limit);
}

static bool is_divisible(const pn_query *query) {
    const pn_slice *own = query->own;
    return own->offset == 0 && own->limit == PN_NO_LIMIT;
}

static pennon_expr **condition(pn_query *query) {
    return is_divisible(query) ? &query->request.filter : NULL;
}

static void limit(pn_query *query, uint64_t rows) {
    pn_slice *own = query->own;
    own->limit = pn_min(own->limit, rows);
}

static pn_slice *slice_of(const pn_query *query) { return query->own; }

const pn_kind pn_scan_kind = {
    .name = "scan",
    .own_size = sizeof(pn_slice),
    .bind = bind,
    .split = split,
    .start = start,
    .count = count,
    .finish = finish,
    .members = (const char *const[]){"filter", "use_index", "offset", "limit", "blobs", NULL},
    .write = write_json,
    .read = read_json,
    .describe_final_step = describe_final_step,
    .explain = explain,
    .explain_final_step = explain_final_step,
    .condition = condition,
    .limit = limit,
    .is_divisible = is_divisible,
    .slice = slice_of,
};
