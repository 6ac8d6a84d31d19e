#include "expr/needles.h"

#include "expr/bind/bind.h"

/* What a condition is for every string without the needles, the empty one included. */
typedef enum outcome { DEPENDS, IS_FALSE, IS_TRUE } outcome;

static outcome collect(const pn_term *term, pn_needles *needles);

static outcome negated(outcome of) {
    return of == DEPENDS ? DEPENDS : of == IS_FALSE ? IS_TRUE : IS_FALSE;
}

static bool add(pn_needles *needles, pn_needle needle) {
    if (needle.text.size == 0 || needles->count == PN_MOST_NEEDLES) return false;
    needles->needle[needles->count++] = needle;
    return true;
}

static outcome collect_members(const pn_term *test, pn_needles *needles) {
    for (size_t i = 0; i < test->member_count; i++) {
        if (!pn_term_holds(test->members[i], PN_VALUE_BYTES) ||
            !add(needles, (pn_needle){test->members[i]->value.bytes, true, true, true}))
            return DEPENDS;
    }
    return IS_FALSE;
}

static outcome collect_literals(const pn_term *test, pn_needles *needles) {
    pn_needle needle = {.starts_group = true};
    if (!pn_is_pattern(test) || !pn_pattern_literal(test, 0, &needle.text)) return DEPENDS;
    needle.at_start = test->op == PN_OP_EQUAL || test->op == PN_OP_STARTS_WITH;
    needle.at_end = test->op == PN_OP_EQUAL || test->op == PN_OP_ENDS_WITH;
    if (!add(needles, needle)) return DEPENDS;
    needle = (pn_needle){0};
    for (size_t i = 1; pn_pattern_literal(test, i, &needle.text); i++) add(needles, needle);
    return IS_FALSE;
}

/* One argument with the `deciding` outcome is enough. Otherwise all must have the other. */
static outcome collect_connective(const pn_term *term, outcome deciding, pn_needles *needles) {
    const size_t first = needles->count;
    outcome all = negated(deciding);
    for (size_t i = 0; i < term->count; i++) {
        const size_t before = needles->count;
        const outcome one = collect(term->args[i], needles);
        if (one == deciding) {
            memmove(needles->needle + first, needles->needle + before,
                    (needles->count - before) * sizeof *needles->needle);
            needles->count -= before - first;
            return deciding;
        }
        if (one == DEPENDS) all = DEPENDS;
        if (all == DEPENDS) needles->count = first;
    }
    return all;
}

static outcome collect(const pn_term *term, pn_needles *needles) {
    const bool is_of_column = term->count && term->args[0]->kind == PN_TERM_COLUMN;
    switch (term->kind) {
    case PN_TERM_AND: return collect_connective(term, IS_FALSE, needles);
    case PN_TERM_OR: return collect_connective(term, IS_TRUE, needles);
    case PN_TERM_NOT: return negated(collect(term->args[0], needles));
    case PN_TERM_IS_NULL: return is_of_column ? IS_FALSE : DEPENDS;
    case PN_TERM_TEST:
        if (!is_of_column) return DEPENDS;
        return term->members ? collect_members(term, needles) : collect_literals(term, needles);
    default: return DEPENDS;
    }
}

bool pn_step_needles(const pn_filter *filter, size_t step, pn_needles *out) {
    const pn_filter_step *about = &filter->steps[step];
    if (about->column_count != 1 || about->can_fail) return false;
    const pn_field *column = &filter->columns[about->columns[0]];
    if (column->is_jsonb || !(pn_is_string(column->type.id) || pn_is_binary(column->type.id)))
        return false;
    out->count = 0;
    return collect(((const pn_bound_filter *)filter)->conditions[step], out) != DEPENDS;
}
