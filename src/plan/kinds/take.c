/* A take: rows by position or by row id, in the order in which they are listed. */
#include "exec/scan/take.h"

#include "plan/blob_columns.h"
#include "plan/descriptor.h"
#include "plan/explain.h"
#include "plan/kind.h"
#include "plan/plan.h"
#include "plan/request.h"
#include "table/deletions.h"
#include "table/row_ids.h"

typedef struct row_list {
    size_t count;
    const uint64_t *rows;
    bool by_row_id;
} row_list;

static pennon_status read_options(pn_query *query, const pennon_take_options *options,
                                  pennon_error *error) {
    if (!options->rows && options->row_count)
        return pn_invalid(error, "row_count is set, but rows is NULL");
    uint64_t *rows = PN_NEW(&query->arena, uint64_t, options->row_count);
    if (!rows) return pn_out_of_memory(error);
    pn_copy(rows, options->rows, options->row_count * sizeof *rows);
    *(row_list *)query->own = (row_list){options->row_count, rows, options->by_row_id != 0};
    PN_TRY(pn_request_read_columns(query, PN_ALL_COLUMN_OPTIONS(options), error));
    return pn_query_bind(query, error);
}

pennon_status pennon_plan_take(pennon_dataset *dataset, const pennon_take_options *options,
                               pennon_plan **out, pennon_error *error) {
    *out = NULL;
    pennon_take_options wanted;
    pn_query *query;
    PN_TRY(pn_options_read(options, &wanted, sizeof wanted, error));
    PN_TRY(pn_query_create(dataset, &pn_take_kind, &query, error));
    return pn_plan_adopt(query, read_options(query, &wanted, error), out, error);
}

/* Row ids are looked up when the take runs, since that may read files. */
static pennon_status bind(pn_query *query, pennon_error *error) {
    const row_list *own = query->own;
    for (size_t i = 0; query->dataset && !own->by_row_id && i < own->count; i++) {
        const pn_snapshot *snapshot = pn_query_snapshot(query);
        pn_address none;
        if (own->rows[i] >= snapshot->live_rows)
            return pn_locate_positions(snapshot, &own->rows[i], 1, NULL, &none, error);
    }
    return pn_query_bind_columns(query, NULL, 0, error);
}

static size_t list_length(const pn_query *query) { return ((const row_list *)query->own)->count; }

static pennon_status locate(pn_plan_part *part, pn_run *run, pn_address **out,
                            pennon_error *error) {
    const row_list *own = part->query->own;
    *out = PN_NEW(&part->arena, pn_address, part->run.count);
    if (!*out) return pn_out_of_memory(error);
    pn_traffic traffic = {0};
    pennon_status status = (own->by_row_id ? pn_locate_row_ids : pn_locate_positions)(
        pn_query_snapshot(part->query), own->rows + part->run.first, part->run.count, &traffic,
        *out, error);
    run->bytes_read += traffic.bytes;
    run->requests += traffic.requests;
    return status;
}

static pennon_status start(pn_plan_part *part, pn_run *run, pn_producer **out,
                           pennon_error *error) {
    pn_address *rows;
    PN_TRY(locate(part, run, &rows, error));
    const pn_take take = {.snapshot = pn_query_snapshot(part->query),
                          .projection = pn_query_reads(part->query),
                          .row_count = part->run.count,
                          .rows = rows,
                          .batch_rows = run->batch_rows};
    PN_TRY(pn_take_start(run, &take, out, error));
    return pn_query_load_blobs(part->query, run, out, error);
}

static pennon_status count(pn_plan_part *part, pn_run *run, uint64_t *out, pennon_error *error) {
    pn_address *rows;
    PN_TRY(locate(part, run, &rows, error));
    *out = part->run.count;
    return PENNON_OK;
}

static pennon_status write_json(const pn_query *query, json_t **plan, pennon_error *error) {
    const row_list *own = query->own;
    for (size_t i = 0; i < own->count; i++) {
        if (own->rows[i] > INT64_MAX)
            return pn_unsupported(error, PENNON_REASON_LIMIT,
                                  "a plan's JSON holds no row id of 2^63 or more");
    }
    json_t *rows = json_array();
    for (size_t i = 0; i < own->count; i++) rows = pn_json_add(rows, pn_count_json(own->rows[i]));
    json_t *json =
        pn_json_put(json_object(), "by", json_string(own->by_row_id ? "row_id" : "position"));
    *plan = pn_json_put(*plan, "take", pn_json_put(json, "rows", rows));
    return PENNON_OK;
}

static void read_json(pn_json_reader *in, const json_t *plan, pn_query *query) {
    row_list *own = query->own;
    const json_t *json = pn_json_get(in, plan, "take", JSON_OBJECT);
    PN_KNOW_ONLY(in, json, "by", "rows");
    const char *by = pn_json_get_text(in, json, "by");
    own->by_row_id = strcmp(by, "row_id") == 0;
    PN_REQUIRE(in, own->by_row_id || strcmp(by, "position") == 0,
               "'by' must be \"position\" or \"row_id\"");
    const json_t *list = pn_json_get(in, json, "rows", JSON_ARRAY);
    own->count = json_array_size(list);
    uint64_t *rows = pn_json_room(in, own->count, sizeof *rows);
    for (size_t i = 0; rows && i < own->count; i++)
        rows[i] = pn_json_as_count(in, json_array_get(list, i), "rows[]");
    own->rows = rows;
}

static pennon_status explain(const pn_query *query, pn_text *out, pennon_error *error) {
    const row_list *own = query->own;
    pn_explain_line(out, "rows");
    pn_text_format(out, "%zu, by %s", own->count, own->by_row_id ? "row id" : "position");
    return pn_explain_indexes(query, NULL, NULL, out, error);
}

static void limit(pn_query *query, uint64_t rows) {
    row_list *own = query->own;
    own->count = pn_min(own->count, rows);
}

const pn_kind pn_take_kind = {
    .name = "take",
    .own_size = sizeof(row_list),
    .bind = bind,
    .split = pn_cut_list,
    .list_length = list_length,
    .start = start,
    .count = count,
    .members = (const char *const[]){"take", "blobs", NULL},
    .write = write_json,
    .read = read_json,
    .explain = explain,
    .limit = limit,
};
