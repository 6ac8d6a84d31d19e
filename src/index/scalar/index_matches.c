/* A filter is taken apart until each part is about one indexed column, and the parts' rows are
 * combined. NOT is carried down to the parts and never applied to a set of rows, so a row for which
 * a part is null is in neither it nor its negation. */
#include "index/scalar/index_matches.h"

#include "index/scalar/report.h"

/* A filter with more parts than this has the rest left to the scan. */
enum { MOST_QUESTIONS = 256 };

typedef struct matcher {
    const pn_snapshot *snapshot;
    const pn_filter *filter;
    const pn_index_list *list;
    pennon_error *error;
    pn_index_lookup lookup;
    size_t questions;
} matcher;

static int32_t field_of(const matcher *s, const pn_term *column) {
    const pn_field *field = &s->filter->columns[column->path->position];
    for (size_t i = 1; i < column->path_length; i++)
        field = &field->type.children[column->path[i].position];
    return field->id;
}

/* Whether `term` reads no column but *column, which starts as NULL. */
static bool reads_only(const matcher *s, const pn_term *term, const pn_term **column) {
    if (term->kind == PN_TERM_COLUMN && !*column) *column = term;
    if (term->kind == PN_TERM_COLUMN) return field_of(s, term) == field_of(s, *column);
    for (size_t i = 0; i < term->count; i++) {
        if (!reads_only(s, term->args[i], column)) return false;
    }
    return true;
}

static bool is_flat(const pn_type *type) { return type->id != PN_NULL && type->id < PN_LIST; }

static bool is_label_test(const pn_term *term) {
    return term->kind == PN_TERM_CALL && term->op >= PN_OP_ARRAY_HAS &&
           term->op <= PN_OP_ARRAY_HAS_ALL && term->args[0]->kind == PN_TERM_COLUMN &&
           pn_term_is_constant(term->args[1]) && is_flat(&term->args[0]->type.children->type);
}

/* Makes the term a question if an index may answer it as a whole. Its labels are still to come. */
static bool as_question(const matcher *s, const pn_term *term, bool negated, pn_question *out) {
    const pn_term *column = NULL;
    if (!reads_only(s, term, &column) || !column) return false;
    bool labels = is_label_test(term) && !negated;
    if (!labels && !is_flat(&column->type)) return false;
    *out = (pn_question){field_of(s, column), labels ? &column->type.children->type : &column->type,
                         term, .negated = negated};
    for (size_t i = 0; i < s->list->count; i++) {
        if (pn_index_serves(&s->list->indexes[i], out, labels)) return true;
    }
    return false;
}

/* Whether the rows sought are those of all the operands, or those of any. */
static bool needs_all(const pn_term *term, bool negated) {
    return term->kind == PN_TERM_NOT || term->kind == (negated ? PN_TERM_OR : PN_TERM_AND) ||
           (term->kind == PN_TERM_IS_TRUE && !negated);
}

static bool needs_any(const pn_term *term, bool negated) {
    return term->kind == (negated ? PN_TERM_AND : PN_TERM_OR);
}

static bool can_narrow(const matcher *s, const pn_term *term, bool negated) {
    pn_question question;
    if (as_question(s, term, negated, &question)) return true;
    bool one_is_enough = needs_all(term, negated);
    if (!one_is_enough && !needs_any(term, negated)) return false;
    for (size_t i = 0; i < term->count; i++) {
        if (can_narrow(s, term->args[i], negated != (term->kind == PN_TERM_NOT)) == one_is_enough)
            return one_is_enough;
    }
    return !one_is_enough;
}

static pennon_status leave_to_scan(const matcher *s, pn_remainder *rows) {
    memset(rows->is_loose, true, s->snapshot->fragment_count);
    return PENNON_OK;
}

static pennon_status ask(matcher *s, pn_question *question, pn_remainder *rows) {
    return s->questions++ < MOST_QUESTIONS ? pn_index_lookup_ask(&s->lookup, question, rows)
                                           : leave_to_scan(s, rows);
}

/* array_has_all() asks for its labels one after the other, and takes no notice of nulls. */
static pennon_status ask_for_labels(matcher *s, pn_question *question, pn_remainder *rows) {
    const pn_term *term = question->condition;
    if (term->op != PN_OP_ARRAY_HAS_ALL) {
        question->labels = pn_wanted_values(term, &question->label_count);
        return ask(s, question, rows);
    }
    const pn_value *wanted = &term->args[1]->value;
    question->label_count = 1;
    bool has_asked = false;
    for (size_t i = 0; i < wanted->items.count; i++) {
        question->labels = &wanted->items.values[i];
        if (question->labels->kind == PN_VALUE_NULL) continue;
        PN_TRY(ask(s, question, rows));
        has_asked = true;
    }
    return has_asked ? PENNON_OK : leave_to_scan(s, rows);
}

static void release_row_sets(const pn_snapshot *snapshot, pn_row_set *sets) {
    for (size_t place = 0; sets && place < snapshot->fragment_count; place++)
        pn_row_set_reset(&sets[place], PN_NO_ROWS);
    pn_free(sets);
}

static pennon_status narrow(matcher *s, const pn_term *term, bool negated, pn_remainder *rows);

/* Each alternative starts from whole fragments. Looseness gathers in rows->is_loose as it does for
 * AND, since one loose alternative makes the union so. */
static pennon_status unite(matcher *s, const pn_term *term, bool negated, pn_row_set *all,
                           pn_row_set *one, pn_remainder *rows) {
    const size_t count = s->snapshot->fragment_count;
    for (size_t i = 0; i < term->count; i++) {
        for (size_t place = 0; place < count; place++) {
            if (rows->sets[place].extent != PN_NO_ROWS) one[place].extent = PN_ALL_ROWS;
        }
        PN_TRY(narrow(s, term->args[i], negated, &(pn_remainder){one, rows->is_loose}));
        for (size_t place = 0; place < count; place++)
            pn_row_set_unite(&all[place], &one[place], s->snapshot->fragments[place].rows);
    }
    for (size_t place = 0; place < count; place++)
        pn_row_set_intersect(&rows->sets[place], &all[place], s->snapshot->fragments[place].rows);
    return PENNON_OK;
}

static pennon_status narrow_to_any(matcher *s, const pn_term *term, bool negated,
                                   pn_remainder *rows) {
    if (s->questions + term->count > MOST_QUESTIONS) return leave_to_scan(s, rows);
    pn_row_set *all = pn_calloc(s->snapshot->fragment_count, sizeof *all);
    pn_row_set *one = pn_calloc(s->snapshot->fragment_count, sizeof *one);
    pennon_status status =
        all && one ? unite(s, term, negated, all, one, rows) : pn_out_of_memory(s->error);
    release_row_sets(s->snapshot, all);
    release_row_sets(s->snapshot, one);
    return status;
}

/* Keeps the rows for which `term` may be true, or with `negated` false. */
static pennon_status narrow(matcher *s, const pn_term *term, bool negated, pn_remainder *rows) {
    pn_question question;
    if (as_question(s, term, negated, &question))
        return (is_label_test(term) ? ask_for_labels : ask)(s, &question, rows);
    if (!can_narrow(s, term, negated)) return leave_to_scan(s, rows);
    if (needs_any(term, negated)) return narrow_to_any(s, term, negated, rows);
    for (size_t i = 0; i < term->count; i++)
        PN_TRY(narrow(s, term->args[i], negated != (term->kind == PN_TERM_NOT), rows));
    return PENNON_OK;
}

/* A step that can fail is left to the scan, whose errors must not depend on the indexes. */
static const pn_term *indexed_condition(const matcher *s, size_t step) {
    const pn_term *condition = ((const pn_bound_filter *)s->filter)->conditions[step];
    return !condition->can_fail && can_narrow(s, condition, false) ? condition : NULL;
}

static pennon_status run_steps(matcher *s, const pn_index_matches_request *request,
                               pn_index_matches *out) {
    const size_t count = s->snapshot->fragment_count;
    out->sets = pn_calloc(count, sizeof *out->sets);
    out->settled = pn_calloc(count, sizeof *out->settled);
    pn_remainder rows = {out->sets, PN_NEW(&s->lookup.arena, bool, count)};
    if (!out->sets || !out->settled || !rows.is_loose) return pn_out_of_memory(s->error);
    for (size_t i = 0; i < (request->ranges ? request->range_count : count); i++) {
        size_t place =
            request->ranges ? (size_t)(request->ranges[i].fragment - s->snapshot->fragments) : i;
        out->sets[place].extent = PN_ALL_ROWS;
    }
    for (size_t step = 0; step < s->filter->step_count; step++) {
        const pn_term *condition = indexed_condition(s, step);
        if (!condition) continue;
        memset(rows.is_loose, false, count);
        PN_TRY(narrow(s, condition, false, &rows));
        for (size_t place = 0; step < 64 && place < count; place++)
            out->settled[place] |= (uint64_t)!rows.is_loose[place] << step;
    }
    out->always_settled = UINT64_MAX;
    for (size_t place = 0; place < count; place++) {
        if (out->sets[place].extent != PN_NO_ROWS) out->always_settled &= out->settled[place];
    }
    return PENNON_OK;
}

static pennon_status look_up_all(matcher *s, const pn_index_matches_request *request,
                                 pn_workspace *work, pn_index_matches **out) {
    size_t step = 0;
    while (step < s->filter->step_count && !indexed_condition(s, step)) step++;
    if (step == s->filter->step_count) return PENNON_OK;
    PN_TRY(pn_index_lookup_init(&s->lookup, s->snapshot, s->list, s->filter, work, s->error));
    *out = pn_malloc(sizeof **out);
    if (!*out) return pn_out_of_memory(s->error);
    **out = (pn_index_matches){.snapshot = s->snapshot, .filter = s->filter};
    return run_steps(s, request, *out);
}

pennon_status pn_index_matches_create(const pn_index_matches_request *request,
                                      pn_index_matches **out, pennon_error *error) {
    *out = NULL;
    if (!request->snapshot->has_indexes) return PENNON_OK;
    pennon_error trouble; /* the caller's stays as it is if an index is passed over */
    pn_workspace own, *work = request->work ? request->work : &own;
    pn_workspace_init(&own, request->snapshot->context->memory);
    pn_index_list *list;
    pennon_status status = pn_index_list_load(request->snapshot, &work->traffic, &list, &trouble);
    matcher s = {request->snapshot, request->filter, list, .error = &trouble};
    if (status == PENNON_OK) {
        status = look_up_all(&s, request, work, out);
        for (size_t i = 0; request->used && s.lookup.notes && i < list->count; i++)
            request->used[i] = s.lookup.notes[i].use == PN_INDEX_USED;
        if (request->report)
            pn_report_indexes(s.snapshot, list, s.lookup.notes, s.filter, request->report);
    } else if (pn_is_index_trouble(status)) {
        if (request->report) pn_text_format(request->report, "all skipped: %s\n", trouble.message);
        status = PENNON_OK;
    }
    if (status != PENNON_OK || !s.lookup.has_used_index) {
        pn_index_matches_close(*out);
        *out = NULL;
    }
    if (status != PENNON_OK && error) *error = trouble;
    pn_index_lookup_release(&s.lookup);
    pn_index_list_release(list);
    pn_workspace_release(&own);
    return status;
}

bool pn_index_matches_spares(const pn_index_matches *matches, size_t column) {
    for (size_t step = 0; step < matches->filter->step_count; step++) {
        const pn_filter_step *about = &matches->filter->steps[step];
        for (size_t i = 0; i < about->column_count; i++) {
            if (about->columns[i] == column && !pn_has_step(matches->always_settled, step))
                return false;
        }
    }
    return true;
}

void pn_index_matches_close(pn_index_matches *matches) {
    if (!matches) return;
    release_row_sets(matches->snapshot, matches->sets);
    pn_free(matches->settled);
    pn_free(matches);
}
