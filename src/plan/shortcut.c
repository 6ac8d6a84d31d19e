#include "plan/shortcut.h"

#include "expr/expr.h"
#include "index/file.h"
#include "index/scalar/quantile.h"

enum {
    SPARING = 4, /* a shortcut leaves at most one row in this many */
    MARGIN = 16, /* rows, beyond twice as many as are wanted */
    WIDENING = 32,
    MOST_GUESSES = 3
};

static uint64_t count_rows(const pn_plan_part *part, const pn_index_matches *matches) {
    const pn_snapshot *snapshot = pn_query_snapshot(part->query);
    uint64_t rows = 0;
    for (size_t i = 0; !part->ranges && i < snapshot->fragment_count; i++)
        rows += snapshot->fragments[i].rows;
    for (size_t i = 0; part->ranges && i < part->range_count; i++) {
        const pn_range range = part->ranges[i];
        const pn_row_set *set = matches ? pn_index_matches_rows(matches, range.fragment) : NULL;
        rows +=
            set && set->bits ? pn_bitmap_count(set->bits, range.first, range.count) : range.count;
    }
    return rows;
}

typedef enum outcome { NOT_TAKEN, TOO_FEW, ENOUGH } outcome;

static pennon_status read_filtered(const pn_shortcut *self, const pn_filter *filter, outcome *out,
                                   pennon_error *error) {
    pn_run *run = self->run;
    pn_plan_part few = *self->part;
    few.arena = (pn_arena){0};
    pn_scan scan;
    pennon_status status = pn_plan_part_scan(&few, run, self->projection, filter, &scan, error);
    if (status == PENNON_OK && run->index_matches &&
        count_rows(&few, run->index_matches) <= count_rows(self->part, NULL) / SPARING) {
        bool is_enough = false;
        status = self->read(self->user, &scan, &is_enough, error);
        *out = is_enough ? ENOUGH : TOO_FEW;
    }
    pn_index_matches_close(run->index_matches);
    run->index_matches = NULL;
    pn_arena_release(&few.arena);
    return status;
}

/* The column's value is not after `last`, or it is null where that comes first; without `last`, it
 * is null. */
static pennon_status make_condition(const pn_order_column *by, const pennon_expr *last,
                                    pennon_expr **out, pennon_error *error) {
    pennon_expr *column, *is_null = NULL, *is_within = NULL;
    PN_TRY(pennon_expr_column(by->names, by->depth, &column, error));
    pennon_status status = PENNON_OK;
    if (last)
        status =
            pennon_expr_call(by->is_descending ? ">=" : "<=", (const pennon_expr *[]){column, last},
                             2, &is_within, error);
    if (status == PENNON_OK && (!last || by->nulls_first))
        status = pennon_expr_call("is_null", (const pennon_expr *[]){column}, 1, &is_null, error);
    if (status == PENNON_OK && is_within && is_null) {
        status = pennon_expr_call("or", (const pennon_expr *[]){is_within, is_null}, 2, out, error);
    } else if (status == PENNON_OK) {
        *out = pn_expr_retain(is_within ? is_within : is_null);
    }
    pennon_expr_close(column);
    pennon_expr_close(is_null);
    pennon_expr_close(is_within);
    return status;
}

static pennon_status take(const pn_shortcut *self, const pennon_expr *last, outcome *out,
                          pennon_error *error) {
    const pn_query *query = self->part->query;
    pennon_expr *condition = NULL, *resolved = NULL, *both = NULL;
    pn_filter *filter = NULL;
    *out = NOT_TAKEN;
    pennon_status status = make_condition(self->column, last, &condition, error);
    if (status == PENNON_OK)
        status = pn_expr_resolve(condition, query->pin.schema, &resolved, error);
    if (status == PENNON_OK) status = pn_expr_and(query->request.filter, resolved, &both, error);
    if (status == PENNON_OK)
        status = pn_filter_bind_to_table(both, query->pin.schema, &filter, error);
    if (status == PENNON_OK) {
        status = read_filtered(self, filter, out, error);
    } else if (status == PENNON_INVALID_ARGUMENT || status == PENNON_UNSUPPORTED) {
        status = PENNON_OK; /* such as a filter that can grow no more */
    }
    pn_filter_close(filter);
    pennon_expr_close(condition);
    pennon_expr_close(resolved);
    pennon_expr_close(both);
    return status;
}

static pennon_status take_up_to(const pn_shortcut *self, const pn_index_list *list, uint64_t rank,
                                outcome *out, pennon_error *error) {
    const pn_field *field = &self->column->field;
    const pn_quantile wanted = {field->id, &field->type, self->column->is_descending, rank};
    pennon_expr *last = NULL;
    pn_workspace work;
    pn_run_workspace(self->run, &work);
    pennon_status status =
        pn_quantile_find(pn_query_snapshot(self->part->query), list, &wanted, &work, &last, error);
    pn_run_collect(self->run, &work);
    pn_workspace_release(&work);
    *out = NOT_TAKEN;
    if (status == PENNON_OK && last) status = take(self, last, out, error);
    pennon_expr_close(last);
    return status;
}

/* *out is NULL unless the column has an index that may be used. */
static pennon_status find_indexes(const pn_query *query, const pn_field *field, pn_traffic *traffic,
                                  pn_index_list **out, pennon_error *error) {
    *out = NULL;
    if (!query->dataset || query->request.no_index || field->is_jsonb ||
        !pn_has_sort_key(&field->type))
        return PENNON_OK;
    pn_index_list *list = NULL;
    const pennon_status status =
        pn_index_list_load(pn_query_snapshot(query), traffic, &list, error);
    if (list && pn_has_scalar_index(list, field->id)) *out = list;
    if (!*out) pn_index_list_release(list);
    return pn_is_index_trouble(status) ? PENNON_OK : status;
}

static pennon_status load_indexes(const pn_shortcut *self, pn_index_list **out,
                                  pennon_error *error) {
    pn_workspace counts = {0};
    const pennon_status status =
        find_indexes(self->part->query, &self->column->field, &counts.traffic, out, error);
    pn_run_collect(self->run, &counts);
    return status;
}

pennon_status pn_shortcut_to_first(const pn_shortcut *self, uint64_t wanted, bool *is_done,
                                   pennon_error *error) {
    const uint64_t all = pn_query_snapshot(self->part->query)->live_rows;
    const uint64_t own = count_rows(self->part, NULL);
    *is_done = false;
    if (wanted == 0 || wanted > own / SPARING) return PENNON_OK;
    pn_index_list *list;
    PN_TRY(load_indexes(self, &list, error));
    uint64_t rank = pn_times(2 * wanted + MARGIN, pn_max(all / own, 1));
    pennon_status status = PENNON_OK;
    outcome found = list ? TOO_FEW : NOT_TAKEN;
    for (size_t i = 0; status == PENNON_OK && found == TOO_FEW && i < MOST_GUESSES; i++) {
        if (rank > all / SPARING) break;
        status = take_up_to(self, list, rank, &found, error);
        rank = pn_times(rank, WIDENING);
    }
    pn_index_list_release(list);
    *is_done = found == ENOUGH;
    return status;
}

pennon_status pn_shortcut_to_nulls(const pn_shortcut *self, bool *is_done, pennon_error *error) {
    pn_index_list *list;
    outcome found = NOT_TAKEN;
    PN_TRY(load_indexes(self, &list, error));
    const pennon_status status = list ? take(self, NULL, &found, error) : PENNON_OK;
    pn_index_list_release(list);
    *is_done = found == ENOUGH;
    return status;
}

pennon_status pn_shortcut_explain(const pn_query *query, const pn_order_column *column,
                                  const char **line, pennon_error *error) {
    pn_index_list *list;
    PN_TRY(find_indexes(query, &column->field, &(pn_traffic){0}, &list, error));
    if (list) *line = "those of the order or the values are tried first, when the plan runs";
    pn_index_list_release(list);
    return PENNON_OK;
}
