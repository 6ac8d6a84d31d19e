/* A sort: the rows that pass a filter, in the order of some columns. A split outputs its own first
 * rows in that order, with the columns that the result and the order need. The final step merges
 * them. */
#include "plan/kinds/sort.h"

#include <ctype.h>
#include <strings.h>

#include "exec/operators/operator.h"
#include "exec/sort/sort.h"
#include "plan/descriptor.h"
#include "plan/explain.h"
#include "plan/kind.h"
#include "plan/request.h"
#include "plan/shortcut.h"
#include "table/column_path.h"
#include "table/row_ids.h"

typedef struct sort {
    pn_order order; /* never bound */
    pn_slice slice;
} sort;

typedef struct bound_sort {
    pn_projection keys;
    pn_order of_keys, of_outputs; /* located in those, and in a split's output */
} bound_sort;

/* From a caller's options */

static void trim_end(const char *text, size_t *size) {
    while (*size && isspace((unsigned char)text[*size - 1])) --*size;
}

/* Takes a word off the end of the text, unless it is all of that. */
static bool take_word(const char *text, size_t *size, const char *word) {
    const size_t length = strlen(word);
    if (*size <= length || strncasecmp(text + *size - length, word, length) != 0 ||
        !isspace((unsigned char)text[*size - length - 1]))
        return false;
    *size -= length;
    trim_end(text, size);
    return true;
}

static pennon_status parse_term(pn_arena *arena, const char *text, size_t size,
                                pn_order_column *out, pennon_error *error) {
    for (; size && isspace((unsigned char)*text); size--) text++;
    trim_end(text, &size);
    size_t shorter = size;
    const bool is_first = take_word(text, &shorter, "first");
    if ((is_first || take_word(text, &shorter, "last")) && take_word(text, &shorter, "nulls")) {
        out->nulls_first = is_first;
        size = shorter;
    }
    out->is_descending = take_word(text, &size, "desc");
    if (!out->is_descending) take_word(text, &size, "asc");
    if (size == 0) return pn_invalid(error, "order_by lacks a column's name, as in 'price desc'");
    out->name = pn_arena_copy(arena, text, size);
    return out->name ? PENNON_OK : pn_out_of_memory(error);
}

/* Up to the next comma outside backticks. */
static size_t term_size(const char *text) {
    size_t size = 0;
    for (bool is_quoted = false; text[size] && (is_quoted || text[size] != ','); size++)
        is_quoted ^= text[size] == '`';
    return size;
}

static pennon_status parse_terms(pn_arena *arena, const char *given, pn_buffer *columns,
                                 pennon_error *error) {
    const char *text;
    PN_TRY(pn_request_copy_name(arena, given, &text, error));
    do {
        const size_t size = term_size(text);
        pn_order_column column = {0};
        PN_TRY(parse_term(arena, text, size, &column, error));
        PN_TRY(pn_buffer_append(columns, &column, sizeof column, error));
        text += size;
    } while (*text++);
    return PENNON_OK;
}

static pennon_status copy_order(pn_arena *arena, pn_order order, pn_order *out,
                                pennon_error *error) {
    *out = (pn_order){order.count, PN_NEW(arena, pn_order_column, order.count)};
    if (!out->columns) return pn_out_of_memory(error);
    pn_copy(out->columns, order.columns, order.count * sizeof *order.columns);
    return PENNON_OK;
}

pennon_status pn_sort_read_options(pn_query *query, const pennon_scan_options *options,
                                   pennon_error *error) {
    if (!options->order_by) return pn_invalid(error, "order_by_count is set, but order_by is NULL");
    sort *own = query->own;
    own->slice.offset = pn_capped(options->offset);
    own->slice.limit = options->has_limit ? pn_capped(options->limit) : PN_NO_LIMIT;
    pn_buffer columns = {0};
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && i < options->order_by_count; i++)
        status = parse_terms(&query->arena, options->order_by[i], &columns, error);
    const pn_order parsed = {columns.size / sizeof(pn_order_column), (void *)columns.data};
    if (status == PENNON_OK) status = copy_order(&query->arena, parsed, &own->order, error);
    pn_buffer_release(&columns);
    return status;
}

/* Binding */

static pennon_status bind_order(pn_query *query, pn_order *out, pennon_error *error) {
    PN_TRY(copy_order(&query->arena, ((const sort *)query->own)->order, out, error));
    for (size_t i = 0; i < out->count; i++) {
        pn_order_column *column = &out->columns[i];
        const pennon_status status =
            pn_order_column_bind(column, &query->arena, query->pin.schema, error);
        PN_TRY(pn_error_add_context(error, status, "order_by"));
        PN_TRY(pn_order_column_check(column, error));
    }
    return PENNON_OK;
}

/* Only a selection that lists its columns can have others read beside them. */
static pennon_status list_selection(pn_query *query, pennon_error *error) {
    const pn_type *table = &query->pin.schema->type;
    const char **names = PN_NEW(&query->arena, const char *, table->child_count);
    if (!names) return pn_out_of_memory(error);
    for (size_t i = 0; i < table->child_count; i++) {
        pn_text name = {0};
        pn_column_print(table->children[i].name, &name);
        PN_TRY(pn_text_store(&name, &query->arena, &names[i], error));
    }
    query->request.selection.columns = names;
    query->request.selection.column_count = table->child_count;
    return PENNON_OK;
}

static pennon_status bind(pn_query *query, pennon_error *error) {
    bound_sort *bound = query->state;
    PN_TRY(bind_order(query, &bound->of_keys, error));
    PN_TRY(pn_order_project(bound->of_keys, &query->arena, query->pin.schema,
                            pn_meta_column("_rowaddr"), &bound->keys, error));
    const size_t count = bound->of_keys.count;
    const char **names = PN_NEW(&query->arena, const char *, count);
    if (!names) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) names[i] = bound->of_keys.columns[i].name;
    if (!query->request.selection.columns) PN_TRY(list_selection(query, error));
    PN_TRY(pn_query_bind_columns(query, names, count, error));
    query->split_schema = &query->projection.stored;
    PN_TRY(bind_order(query, &bound->of_outputs, error));
    for (size_t i = 0; i < count; i++)
        PN_TRY(pn_order_column_locate(&bound->of_outputs.columns[i], &query->split_schema->type,
                                      error));
    return PENNON_OK;
}

/* Running */

/* How many of the first rows the offset and the limit reach. */
static uint64_t reach_of(const sort *own) {
    return own->slice.limit == PN_NO_LIMIT || own->slice.limit == 0
               ? own->slice.limit
               : own->slice.offset + own->slice.limit;
}

static pennon_status split(const pn_query *query, const pn_split_rule *rule, pn_splits *out,
                           pennon_error *error) {
    const sort *own = query->own;
    const bound_sort *bound = query->state;
    const pn_projection *read = own->slice.limit == PN_NO_LIMIT ? &query->projection : &bound->keys;
    const pn_table_cut rows = {&read->stored.type, .filter = query->filter};
    return own->slice.limit ? pn_cut_table(query, rule, &rows, out, error) : PENNON_OK;
}

typedef struct key_reader {
    pn_run *run;
    pn_order order;
    uint64_t wanted;
    pn_sorter *sorter;
} key_reader;

static pennon_status read_keys(void *user, const pn_scan *scan, bool *is_enough,
                               pennon_error *error) {
    key_reader *self = user;
    uint64_t found;
    pn_sorter_close(self->sorter);
    PN_TRY(pn_sort_keys(self->run, scan, self->order, self->wanted, &self->sorter, &found, error));
    *is_enough = found == self->wanted;
    return PENNON_OK;
}

static pennon_status sort_keys(pn_plan_part *part, key_reader *reader, pennon_error *error) {
    const pn_query *query = part->query;
    const pn_projection *keys = &((const bound_sort *)query->state)->keys;
    const pn_shortcut shortcut = {part, reader->run, reader->order.columns,
                                  keys, read_keys,   reader};
    bool is_done;
    PN_TRY(pn_shortcut_to_first(&shortcut, reader->wanted, &is_done, error));
    if (is_done) return PENNON_OK;
    pn_scan scan;
    PN_TRY(pn_plan_part_scan(part, reader->run, keys, reader->wanted ? query->filter : NULL, &scan,
                             error));
    return read_keys(reader, &scan, &is_done, error);
}

static pennon_status start(pn_plan_part *part, pn_run *run, pn_producer **out,
                           pennon_error *error) {
    const pn_query *query = part->query;
    const sort *own = query->own;
    pn_projection *as_stored = PN_NEW(&part->arena, pn_projection, 1);
    if (!as_stored) return pn_out_of_memory(error);
    as_stored->stored = as_stored->output = query->projection.stored;
    key_reader keys = {run, ((const bound_sort *)query->state)->of_keys, reach_of(own), NULL};
    const pennon_status status = sort_keys(part, &keys, error);
    if (status != PENNON_OK) {
        pn_sorter_close(keys.sorter);
        return status;
    }
    const pn_snapshot *snapshot = pn_query_snapshot(query);
    const pn_sorted_rows rows =
        part->is_whole ? (pn_sorted_rows){snapshot, &query->projection, keys.sorter,
                                          own->slice.offset, own->slice.limit}
                       : (pn_sorted_rows){snapshot, as_stored, keys.sorter, 0, keys.wanted};
    return pn_sorted_rows_start(run, &rows, out, error);
}

static pennon_status count(pn_plan_part *part, pn_run *run, uint64_t *out, pennon_error *error) {
    const sort *own = part->query->own;
    pn_scan scan;
    PN_TRY(pn_plan_part_scan(part, run, NULL, part->query->filter, &scan, error));
    scan.offset = part->is_whole ? own->slice.offset : 0;
    scan.limit = part->is_whole ? own->slice.limit : reach_of(own);
    return pn_scan_count(run, &scan, out, error);
}

static pennon_status finish(const pn_query *query, const pn_splits *splits, pn_run *run,
                            pn_producer **chain, pennon_error *error) {
    const sort *own = query->own;
    const bound_sort *bound = query->state;
    PN_TRY(pn_merge_add(run, &query->split_schema->type, bound->of_outputs, splits->count, chain,
                        error));
    PN_TRY(pn_slice_add(own->slice.offset, own->slice.limit, chain, error));
    return pn_filter_project_add(run, NULL, &query->projection, chain, error);
}

/* JSON */

static pennon_status write_json(const pn_query *query, json_t **plan, pennon_error *error) {
    (void)error;
    const sort *own = query->own;
    const pn_order order = ((const bound_sort *)query->state)->of_keys;
    json_t *columns = json_array();
    for (const pn_order_column *by = order.columns; by < order.columns + order.count; by++) {
        json_t *json = pn_json_put(json_object(), "column", json_string(by->name));
        json = pn_json_put(json, "descending", json_boolean(by->is_descending));
        json = pn_json_put(json, "nulls_first", json_boolean(by->nulls_first));
        columns = pn_json_add(columns, json);
    }
    *plan = pn_json_put(*plan, "offset", pn_count_json(own->slice.offset));
    *plan = pn_json_put(*plan, "limit", pn_limit_json(own->slice.limit));
    *plan = pn_json_put(*plan, "sort", pn_json_put(json_object(), "order_by", columns));
    return PENNON_OK;
}

static void read_json(pn_json_reader *in, const json_t *plan, pn_query *query) {
    sort *own = query->own;
    own->slice.offset = pn_json_count_or(in, plan, "offset", 0);
    own->slice.limit = pn_json_count_or(in, plan, "limit", PN_NO_LIMIT);
    const json_t *json = pn_json_get(in, plan, "sort", JSON_OBJECT);
    PN_KNOW_ONLY(in, json, "order_by", "split_schema");
    const json_t *list = pn_json_get(in, json, "order_by", JSON_ARRAY);
    const size_t count = json_array_size(list);
    PN_REQUIRE(in, count, "'order_by' is empty");
    own->order = (pn_order){count, pn_json_room(in, count, sizeof(pn_order_column))};
    for (size_t i = 0; own->order.columns && i < count; i++) {
        const json_t *item = json_array_get(list, i);
        PN_KNOW_ONLY(in, item, "column", "descending", "nulls_first");
        pn_order_column *by = &own->order.columns[i];
        by->name = pn_json_get_text(in, item, "column");
        by->is_descending = pn_json_flag_or(in, item, "descending", false);
        by->nulls_first = pn_json_flag_or(in, item, "nulls_first", false);
    }
}

static json_t *describe_final_step(const pn_query *query, const pn_splits *splits) {
    (void)splits;
    const sort *own = query->own;
    return pn_json_put(pn_slice_json(own->slice.offset, own->slice.limit), "kind",
                       json_string("merge"));
}

/* Explaining */

static pennon_status explain(const pn_query *query, pn_text *out, pennon_error *error) {
    const sort *own = query->own;
    const pn_order order = ((const bound_sort *)query->state)->of_keys;
    PN_TRY(pn_explain_filter("filter", query->request.filter, out, error));
    pn_explain_line(out, "order");
    for (const pn_order_column *by = order.columns; by < order.columns + order.count; by++)
        pn_text_format(out, "%s%s%s%s", by == order.columns ? "" : ", ", by->name,
                       by->is_descending ? " desc" : "", by->nulls_first ? " nulls first" : "");
    if (own->slice.offset) {
        pn_explain_line(out, "offset");
        pn_text_format(out, "%" PRIu64, own->slice.offset);
    }
    if (own->slice.limit != PN_NO_LIMIT) {
        pn_explain_line(out, "limit");
        pn_text_format(out, "%" PRIu64, own->slice.limit);
    }
    const char *shortcut = NULL;
    if (own->slice.limit != PN_NO_LIMIT)
        PN_TRY(pn_shortcut_explain(query, order.columns, &shortcut, error));
    return pn_explain_indexes(query, query->filter, shortcut, out, error);
}

static void explain_final_step(const pn_query *query, const pn_splits *splits, pn_text *out) {
    (void)splits;
    const sort *own = query->own;
    pn_text_add(out, "merge");
    if (own->slice.offset) pn_text_format(out, ", skip %" PRIu64, own->slice.offset);
    if (own->slice.limit != PN_NO_LIMIT) pn_text_format(out, ", keep %" PRIu64, own->slice.limit);
}

static pennon_expr **condition(pn_query *query) {
    const sort *own = query->own;
    return own->slice.offset == 0 && own->slice.limit == PN_NO_LIMIT ? &query->request.filter
                                                                     : NULL;
}

static void limit(pn_query *query, uint64_t rows) {
    sort *own = query->own;
    own->slice.limit = pn_min(own->slice.limit, rows);
}

static pn_slice *slice_of(const pn_query *query) { return &((sort *)query->own)->slice; }

const pn_kind pn_sort_kind = {
    .name = "sort",
    .own_size = sizeof(sort),
    .state_size = sizeof(bound_sort),
    .bind = bind,
    .split = split,
    .start = start,
    .count = count,
    .finish = finish,
    .members = (const char *const[]){"filter", "use_index", "offset", "limit", "sort", NULL},
    .write = write_json,
    .read = read_json,
    .describe_final_step = describe_final_step,
    .explain = explain,
    .explain_final_step = explain_final_step,
    .condition = condition,
    .limit = limit,
    .slice = slice_of,
};
