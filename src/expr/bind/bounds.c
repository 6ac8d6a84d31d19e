/* A test against constants becomes the spans of the column's values that pass it. They are made
 * from the ranges that the test itself runs, so both read a literal alike. */
#include "expr/bind/bounds.h"

#include <math.h>
#include <stdlib.h>

#include "expr/bind/bind.h"
#include "expr/bind/range.h"

/* A null is no bound. */
typedef struct span {
    pn_value low, high;
    bool without_low, without_high;
    bool is_prefix; /* it goes on through all that start with `high` */
} span;

struct pn_bounds_test {
    pn_term_kind kind;
    pn_outcomes fixed; /* of PN_TERM_CONSTANT, which also stands for all that bounds do not tell */
    size_t count;      /* of either array */
    pn_bounds_test *args;
    span *spans;   /* of PN_TERM_TEST, ascending */
    bool is_loose; /* values within them may still fail */
};

static void add_span(pn_bounds_test *test, pn_value low, pn_value high) {
    test->spans[test->count++] = (span){.low = low, .high = high};
}

static void add_range(pn_bounds_test *test, const pn_value_range *range, const pn_type *type) {
    if (pn_is_float(type->id)) {
        if (range->real_low <= range->real_high)
            add_span(test, pn_value_float(range->real_low), pn_value_float(range->real_high));
        if (range->with_nan) add_span(test, pn_value_float(NAN), pn_value_float(NAN));
    } else if (pn_wide_compare(range->low, range->high) <= 0) {
        add_span(test, pn_value_number(pn_number_from_ticks(range->low, type)),
                 pn_value_number(pn_number_from_ticks(range->high, type)));
    }
}

static int compare_spans(const void *a, const void *b) {
    return pn_value_compare(&((const span *)a)->low, &((const span *)b)->low);
}

static void add_members(pn_bounds_test *test, const pn_term *term) {
    const pn_type *type = &term->args[0]->type;
    for (size_t i = 0; i < term->member_count; i++) {
        const pn_value *member = &term->members[i]->value;
        if (member->kind == PN_VALUE_BYTES) {
            add_span(test, *member, *member);
        } else if (pn_is_float(type->id)) {
            pn_value real = pn_value_float(pn_value_to_double(member));
            add_span(test, real, real);
        } else {
            pn_value_range range = pn_range_of(PN_OP_EQUAL, type, member);
            add_range(test, &range, type);
        }
    }
    qsort(test->spans, test->count, sizeof *test->spans, compare_spans);
}

static void add_pattern(pn_bounds_test *test, const pn_term *term) {
    pn_bytes literal;
    pn_op op = pn_pattern_outline(term, &literal, &test->is_loose);
    bool from = op != PN_OP_LESS && op != PN_OP_LESS_EQUAL;
    bool up_to = op != PN_OP_GREATER && op != PN_OP_GREATER_EQUAL;
    test->spans[test->count++] =
        (span){from ? pn_value_bytes(literal) : pn_value_null(),
               up_to ? pn_value_bytes(literal) : pn_value_null(), op == PN_OP_GREATER,
               op == PN_OP_LESS, op == PN_OP_STARTS_WITH};
}

static pennon_status outline_test(const pn_term *term, pn_arena *arena, pn_bounds_test *out,
                                  pennon_error *error) {
    *out = (pn_bounds_test){PN_TERM_TEST, .spans = PN_NEW(arena, span, term->member_count + 2)};
    if (!out->spans) return pn_out_of_memory(error);
    if (term->kind == PN_TERM_COLUMN) {
        add_span(out, pn_value_bool(true), pn_value_bool(true));
    } else if (term->op == PN_OP_IN) {
        add_members(out, term);
    } else if (term->args[0]->type.id >= PN_FIXED_BINARY) {
        add_pattern(out, term);
    } else {
        add_range(out, term->data, &term->args[0]->type);
    }
    return PENNON_OK;
}

static pennon_status outline(const pn_term *term, pn_arena *arena, pn_bounds_test *out,
                             pennon_error *error) {
    bool is_on_column = term->count && term->args[0]->kind == PN_TERM_COLUMN;
    if (term->kind == PN_TERM_COLUMN || (term->kind == PN_TERM_TEST && is_on_column))
        return outline_test(term, arena, out, error);
    *out = (pn_bounds_test){.kind = PN_TERM_CONSTANT, .fixed = {PN_TRUTH_FALSE, PN_TRUTH_TRUE}};
    if (term->kind == PN_TERM_IS_NULL && is_on_column) out->fixed.most = PN_TRUTH_FALSE;
    if (pn_term_holds(term, PN_VALUE_NULL))
        out->fixed = (pn_outcomes){PN_TRUTH_UNKNOWN, PN_TRUTH_UNKNOWN};
    if (term->kind != PN_TERM_AND && term->kind != PN_TERM_OR && term->kind != PN_TERM_NOT &&
        term->kind != PN_TERM_IS_TRUE)
        return PENNON_OK;
    out->kind = term->kind;
    out->args = PN_NEW(arena, pn_bounds_test, term->count);
    if (!out->args) return pn_out_of_memory(error);
    for (; out->count < term->count; out->count++)
        PN_TRY(outline(term->args[out->count], arena, &out->args[out->count], error));
    return PENNON_OK;
}

pennon_status pn_bounds_test_create(const pn_term *condition, bool negated, pn_arena *arena,
                                    const pn_bounds_test **out, pennon_error *error) {
    pn_bounds_test *pair = PN_NEW(arena, pn_bounds_test, 2);
    if (!pair) return pn_out_of_memory(error);
    pair[1] = (pn_bounds_test){PN_TERM_NOT, .count = 1, .args = pair};
    *out = &pair[negated];
    return outline(condition, arena, pair, error);
}

size_t pn_bounds_test_span_count(const pn_bounds_test *test) { return test->count; }

const pn_value *pn_bounds_test_only_value(const pn_bounds_test *test, size_t index) {
    const span *of = &test->spans[index];
    const bool is_closed = of->low.kind != PN_VALUE_NULL && of->high.kind != PN_VALUE_NULL;
    return is_closed && !of->is_prefix && pn_value_compare(&of->low, &of->high) == 0 ? &of->low
                                                                                     : NULL;
}

/* Whether a value, or with a null some value, can lie before or after the span. */
static bool is_before(const pn_value *value, const span *of) {
    if (of->low.kind == PN_VALUE_NULL) return false;
    return value->kind == PN_VALUE_NULL || pn_value_compare(value, &of->low) < of->without_low;
}

static bool is_after(const pn_value *value, const span *of) {
    if (of->high.kind == PN_VALUE_NULL) return false;
    if (value->kind == PN_VALUE_NULL) return true;
    pn_value start = *value;
    if (of->is_prefix) start.bytes.size = pn_min(start.bytes.size, of->high.bytes.size);
    return pn_value_compare(&of->high, &start) < of->without_high;
}

static pn_outcomes run_spans(const pn_bounds_test *test, const pn_value *low,
                             const pn_value *high) {
    size_t first = 0;
    for (size_t end = low->kind == PN_VALUE_NULL ? 0 : test->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (is_after(low, &test->spans[middle])) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    const span *nearest = &test->spans[first];
    if (first == test->count || (high->kind != PN_VALUE_NULL && is_before(high, nearest)))
        return (pn_outcomes){PN_TRUTH_FALSE, PN_TRUTH_FALSE};
    bool all_pass = !test->is_loose && !is_before(low, nearest) && !is_after(high, nearest);
    return (pn_outcomes){all_pass ? PN_TRUTH_TRUE : PN_TRUTH_FALSE, PN_TRUTH_TRUE};
}

static pn_truth connect(pn_term_kind kind, pn_truth a, pn_truth b) {
    return (kind == PN_TERM_AND) == (a < b) ? a : b;
}

static pn_truth opposite(pn_truth truth) { return (pn_truth)(PN_TRUTH_TRUE - truth); }
static pn_truth if_true(pn_truth truth) {
    return truth == PN_TRUTH_TRUE ? PN_TRUTH_TRUE : PN_TRUTH_FALSE;
}

pn_outcomes pn_bounds_test_run(const pn_bounds_test *test, const pn_value *low,
                               const pn_value *high) {
    if (test->kind == PN_TERM_CONSTANT) return test->fixed;
    if (test->kind == PN_TERM_TEST) return run_spans(test, low, high);
    pn_outcomes all = pn_bounds_test_run(test->args, low, high);
    if (test->kind == PN_TERM_NOT) return (pn_outcomes){opposite(all.most), opposite(all.least)};
    if (test->kind == PN_TERM_IS_TRUE) return (pn_outcomes){if_true(all.least), if_true(all.most)};
    for (size_t i = 1; i < test->count; i++) {
        pn_outcomes next = pn_bounds_test_run(&test->args[i], low, high);
        all.least = connect(test->kind, all.least, next.least);
        all.most = connect(test->kind, all.most, next.most);
    }
    return all;
}
