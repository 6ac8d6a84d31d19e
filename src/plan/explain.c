#include "plan/explain.h"

#include "index/scalar/index_matches.h"
#include "storage/location.h"

enum { MOST_LISTED = 12 };

void pn_explain_line(pn_text *out, const char *label) { pn_text_format(out, "\n  %-11s ", label); }

/* Each of the lines has a line end. */
static void explain_lines(const char *label, const char *lines, pn_text *out) {
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1, label = "") {
        pn_explain_line(out, label);
        pn_text_add_bytes(out, lines, (size_t)(end - lines));
    }
}

static const char *plural(uint64_t count) { return count == 1 ? "" : "s"; }

static void add_size(pn_text *out, uint64_t bytes) {
    static const char *const UNITS[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 10 << 10 && unit + 1 < PN_COUNT(UNITS); unit++) bytes >>= 10;
    pn_text_format(out, "%" PRIu64 " %s", bytes, UNITS[unit]);
}

static void explain_pin(const char *title, const pn_query *query, pn_text *out) {
    const pn_pin *pin = &query->pin;
    pn_text_format(out, "%s of ", title);
    pn_text_add(out, pn_location_name(pin->uri).text);
    if (pin->catalog) {
        pn_explain_line(out, "catalog");
        pn_text_format(out, "table '%s' of %s:%s", pn_id_print(pin->table_id).text,
                       pin->catalog->kind->name, pennon_catalog_location(pin->catalog));
    }
    pn_explain_line(out, "pin");
    pn_text_format(out, "version %" PRIu64 "%s%s, manifest %016" PRIx64, pin->version,
                   pin->branch ? " of branch " : "", pin->branch ? pin->branch : "", pin->digest);
}

static void explain_columns(const pn_projection *projection, pn_text *out) {
    const pn_type *output = &projection->output.type;
    pn_explain_line(out, "columns");
    if (output->child_count == 0) pn_text_add(out, "none");
    for (size_t i = 0; i < output->child_count; i++)
        pn_text_format(out, "%s%s", i ? ", " : "", output->children[i].name);
}

void pn_explain_source(const char *title, const pn_query *query, pn_text *out) {
    explain_pin(title, query, out);
    explain_columns(&query->projection, out);
}

static pennon_status explain_filter(const char *label, const pennon_expr *filter, pn_text *out,
                                    pennon_error *error) {
    if (!filter) return PENNON_OK;
    char *sql;
    PN_TRY(pennon_expr_to_sql(filter, &sql, error));
    pn_explain_line(out, label);
    pn_text_add(out, sql);
    pn_free(sql);
    return PENNON_OK;
}

static void explain_search(const pn_query *query, pn_text *out) {
    const pn_request *request = &query->request;
    pn_text column = {0};
    pn_query_print_vectors(query, &column);
    out->failed |= column.failed;
    pn_explain_line(out, "search");
    pn_text_format(out, "%s, the %" PRIu64 " nearest in %s by %s, for %zu quer%s of %zu numbers",
                   request->index_name ? "indexed" : "exact", request->k, pn_text_view(&column),
                   pn_metric_name(query->metric), request->query_count,
                   request->query_count == 1 ? "y" : "ies", request->dimension);
    pn_text_release(&column);
    const pn_distance_range *range = &request->range;
    if (range->has_lower || range->has_upper) pn_explain_line(out, "distance");
    if (range->has_lower)
        pn_text_format(out, "from %g%s", range->lower, range->has_upper ? ", " : "");
    if (range->has_upper) pn_text_format(out, "below %g", range->upper);
}

static void explain_number(const char *name, uint64_t number, pn_text *out) {
    if (number) pn_text_format(out, "%s %" PRIu64, name, number);
    if (!number) pn_text_format(out, "%s as needed", name);
}

static void explain_vector_index(const pn_query *query, pn_text *out) {
    const pn_request *request = &query->request;
    pn_text_format(out, "%s (%s)", request->index_name, request->index_type);
    if (query->dataset)
        pn_text_format(out, " for %" PRIu64 " of %" PRIu64 " rows",
                       pn_vector_choice_rows(&query->index), query->dataset->snapshot->live_rows);
    pn_explain_line(out, "tuning");
    explain_number("nprobes", request->tuning.nprobes, out);
    if (strstr(request->index_type, "HNSW")) explain_number(", ef", request->tuning.ef, out);
    if (request->tuning.keeps_estimates) pn_text_add(out, ", no rescoring");
    if (!request->tuning.keeps_estimates)
        explain_number(", refine_factor", request->tuning.refine_factor, out);
}

/* Asks the scalar indexes as a direct read would. */
static pennon_status explain_indexes(const pn_query *query, pn_text *out, pennon_error *error) {
    pn_text lines = {0};
    pn_index_matches *matches = NULL;
    pennon_status status = PENNON_OK;
    if (pn_query_uses_scalar_indexes(query)) {
        const pn_index_matches_request request = {query->dataset->snapshot, query->filter,
                                                  .report = &lines};
        status = pn_index_matches_create(&request, &matches, error);
    } else if (query->request.no_index) {
        pn_text_add(&lines, "turned off\n");
    } else if (query->filter && !query->dataset) {
        pn_text_add(&lines, "those for the filter are chosen when the plan runs\n");
    }
    const char *vector_index = query->request.index_name;
    if (!lines.size && !vector_index) pn_text_add(&lines, "none\n");
    explain_lines("indexes", pn_text_view(&lines), out);
    if (vector_index) {
        pn_explain_line(out, lines.size ? "" : "indexes");
        explain_vector_index(query, out);
    }
    explain_lines("skipped", pn_text_view(&query->index.skipped), out);
    out->failed |= lines.failed;
    pn_text_release(&lines);
    pn_index_matches_close(matches);
    return status;
}

pennon_status pn_explain_work(const pn_query *query, pn_text *out, pennon_error *error) {
    const pn_request *request = &query->request;
    if (request->kind == PN_TAKE) {
        pn_explain_line(out, "rows");
        pn_text_format(out, "%zu, by %s", request->row_count,
                       request->by_row_id ? "row id" : "position");
    }
    PN_TRY(explain_filter(request->kind == PN_SCAN ? "filter" : "prefilter", request->filter, out,
                          error));
    if (request->kind == PN_NEAREST) explain_search(query, out);
    PN_TRY(explain_filter("postfilter", request->postfilter, out, error));
    if (request->offset) pn_text_format(out, "\n  offset      %" PRIu64, request->offset);
    if (request->limit != PN_NO_LIMIT)
        pn_text_format(out, "\n  limit       %" PRIu64, request->limit);
    return explain_indexes(query, out, error);
}

static void explain_split(const pn_splits *splits, const pn_split *split, pn_text *out) {
    if (*split->segment) {
        pn_text_format(out, "segment %s, %zu fragment%s, ", split->segment, split->count,
                       plural(split->count));
        return;
    }
    const pn_split_range *first = &splits->pieces[split->first], *last = first + split->count - 1;
    pn_text_format(out,
                   "fragment %" PRIu64 " row %" PRIu64 " to fragment %" PRIu64 " row %" PRIu64 ", ",
                   first->fragment, first->first, last->fragment, last->first + last->count - 1);
}

static void explain_splits(const pn_query *query, const pn_splits *splits, pn_text *out) {
    pn_explain_line(out, "splits");
    pn_text_format(out, "%zu%s", splits->count,
                   splits->whole_fragments ? ", of whole fragments" : "");
    for (size_t i = 0; i < pn_min(splits->count, MOST_LISTED); i++) {
        const pn_split *split = &splits->splits[i];
        pn_text_format(out, "\n    %-9zu ", i);
        if (query->request.kind != PN_TAKE && split->count) explain_split(splits, split, out);
        pn_text_format(out, "about %" PRIu64 " row%s and ", split->rows, plural(split->rows));
        add_size(out, split->bytes);
    }
    if (splits->count > MOST_LISTED)
        pn_text_format(out, "\n    and %zu more", splits->count - MOST_LISTED);
}

static void explain_final_step(const pn_request *request, const pn_splits *splits, pn_text *out) {
    pn_explain_line(out, "final step");
    if (request->kind == PN_NEAREST) {
        pn_text_format(out, "merge the top %" PRIu64 "%s%s", request->k,
                       request->has_query_index ? " of each query" : "",
                       request->postfilter ? ", then the postfilter" : "");
        return;
    }
    pn_text_add(out, "concatenate");
    if (splits->offset) pn_text_format(out, ", skip %" PRIu64, splits->offset);
    if (request->limit != PN_NO_LIMIT) pn_text_format(out, ", keep %" PRIu64, request->limit);
}

pennon_status pn_explain(const pn_query *query, const pn_splits *splits, char **out,
                         pennon_error *error) {
    pn_text text = {0};
    pn_explain_source(pn_kind_name(query->request.kind), query, &text);
    pennon_status status = pn_explain_work(query, &text, error);
    explain_splits(query, splits, &text);
    explain_final_step(&query->request, splits, &text);
    if (status == PENNON_OK) status = pn_text_finish(&text, out, error);
    pn_text_release(&text);
    return status;
}
