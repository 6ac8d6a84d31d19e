#include "plan/explain.h"

#include "index/scalar/index_matches.h"
#include "plan/computed_columns.h"
#include "plan/kind.h"
#include "storage/location.h"

enum { MOST_LISTED = 12 };

void pn_explain_line(pn_text *out, const char *label) { pn_text_format(out, "\n  %-11s ", label); }

void pn_explain_lines(const char *label, const char *lines, pn_text *out) {
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1, label = "") {
        pn_explain_line(out, label);
        pn_text_add_bytes(out, lines, (size_t)(end - lines));
    }
}

static void add_size(pn_text *out, uint64_t bytes) {
    static const char *const UNITS[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 10 << 10 && unit + 1 < PN_COUNT(UNITS); unit++) bytes >>= 10;
    pn_text_format(out, "%" PRIu64 " %s", bytes, UNITS[unit]);
}

static void explain_pin(const pn_query *query, pn_text *out) {
    const pn_pin *pin = &query->pin;
    pn_text_format(out, "%s of ", pn_kind_title(query->kind));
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

pennon_status pn_explain_filter(const char *label, const pennon_expr *filter, pn_text *out,
                                pennon_error *error) {
    if (!filter) return PENNON_OK;
    char *sql;
    PN_TRY(pennon_expr_to_sql(filter, &sql, error));
    pn_explain_line(out, label);
    pn_text_add(out, sql);
    pn_free(sql);
    return PENNON_OK;
}

pennon_status pn_explain_indexes(const pn_query *query, const pn_filter *filter,
                                 const char *searched, pn_text *out, pennon_error *error) {
    pn_text lines = {0};
    pn_index_matches *matches = NULL;
    pennon_status status = PENNON_OK;
    if (pn_query_uses_scalar_indexes(query, filter)) {
        const pn_index_matches_request request = {pn_query_snapshot(query), filter,
                                                  .report = &lines};
        status = pn_index_matches_create(&request, &matches, error);
    } else if (query->request.no_index) {
        pn_text_add(&lines, "turned off\n");
    } else if (filter && !query->dataset) {
        pn_text_add(&lines, "those for the filter are chosen when the plan runs\n");
    }
    if (searched || !lines.size) pn_text_format(&lines, "%s\n", searched ? searched : "none");
    pn_explain_lines("indexes", pn_text_view(&lines), out);
    out->failed |= lines.failed;
    pn_text_release(&lines);
    pn_index_matches_close(matches);
    return status;
}

static void explain_split(const pn_splits *splits, const pn_split *split, pn_text *out) {
    if (*split->segment) {
        pn_text_format(out, "segment %s, %zu fragment%s, ", split->segment, split->count,
                       pn_plural(split->count));
        return;
    }
    const pennon_row_range *first = &splits->ranges[split->first], *last = first + split->count - 1;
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
        if (!query->kind->list_length && split->count) explain_split(splits, split, out);
        pn_text_format(out, "about %" PRIu64 " row%s and ", split->rows, pn_plural(split->rows));
        add_size(out, split->bytes);
    }
    if (splits->count > MOST_LISTED)
        pn_text_format(out, "\n    and %zu more", splits->count - MOST_LISTED);
}

pennon_status pn_explain(const pn_query *query, const pn_splits *splits, char **out,
                         pennon_error *error) {
    const pn_kind *kind = query->kind;
    pn_text text = {0};
    explain_pin(query, &text);
    explain_columns(&query->projection, &text);
    if (query->request.loads_blobs) pn_explain_lines("blobs", "as bytes\n", &text);
    pennon_status status = pn_values_explain(query, &text, error);
    if (status == PENNON_OK) status = kind->explain(query, &text, error);
    explain_splits(query, splits, &text);
    pn_explain_line(&text, "final step");
    if (kind->finish) {
        kind->explain_final_step(query, splits, &text);
    } else {
        pn_text_add(&text, "concatenate");
    }
    if (status == PENNON_OK) status = pn_text_finish(&text, out, error);
    pn_text_release(&text);
    return status;
}
