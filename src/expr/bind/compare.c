/* Binding comparisons and IN: against constants they become tests, otherwise calls. */
#include "expr/bind/bind.h"
#include "expr/eval/lanes.h"

static pennon_status compare_row(pn_call *call) {
    int order = pn_value_compare(&call->args[0], &call->args[1]);
    call->result = pn_value_bool(pn_order_passes(call->term->op, order));
    return PENNON_OK;
}

static pn_op mirrored(pn_op op) {
    switch (op) {
    case PN_OP_LESS: return PN_OP_GREATER;
    case PN_OP_LESS_EQUAL: return PN_OP_GREATER_EQUAL;
    case PN_OP_GREATER: return PN_OP_LESS;
    case PN_OP_GREATER_EQUAL: return PN_OP_LESS_EQUAL;
    default: return op;
    }
}

/* Whether `subject` against `other` is a job for a test. */
static bool is_testable(const pn_term *subject, const pn_term *other) {
    pn_family family = pn_term_family(subject);
    return !pn_term_is_constant(subject) && pn_term_is_constant(other) &&
           other->value.kind != PN_VALUE_NULL && family > PN_FAMILY_BOOL && family < PN_FAMILY_LIST;
}

static pennon_status bind_test(pn_binder *b, pn_op op, pn_term *subject, pn_term *bound,
                               pn_term **out) {
    if (op == PN_OP_NOT_EQUAL || op == PN_OP_IS_DISTINCT) {
        PN_TRY(bind_test(b, PN_OP_EQUAL, subject, bound, out));
        if (op == PN_OP_IS_DISTINCT) PN_TRY(pn_bind_is(b, PN_TERM_IS_TRUE, *out, out));
        return pn_bind_not(b, *out, out);
    }
    *out = NULL;
    PN_TRY(pn_bind_year_comparison(b, op, subject, bound, out));
    if (*out) return PENNON_OK;
    bool is_bytes = bound->value.kind == PN_VALUE_BYTES;
    PN_TRY((is_bytes ? pn_bind_bytes_comparison : pn_bind_range)(b, op, subject, bound, out));
    if (op == PN_OP_EQUAL) (*out)->equals = bound;
    return PENNON_OK;
}

/* The two have met. */
static pennon_status compare(pn_binder *b, pn_op op, pn_term *left, pn_term *right, pn_term **out) {
    if (pn_term_is_constant(left) && !pn_term_is_constant(right))
        return compare(b, mirrored(op), right, left, out);
    if (is_testable(left, right)) return bind_test(b, op, left, right, out);
    if ((op == PN_OP_EQUAL || op == PN_OP_NOT_EQUAL) && left->type.id == PN_BOOL &&
        pn_term_holds(right, PN_VALUE_BOOL)) {
        *out = left;
        return right->value.truth == (op == PN_OP_EQUAL) ? PENNON_OK : pn_bind_not(b, left, out);
    }
    PN_TRY(pn_term_start(b, PN_TERM_CALL, PN_TYPE(PN_BOOL), (pn_term *[]){left, right}, 2, out));
    (*out)->op = op;
    (*out)->row = compare_row;
    (*out)->takes_nulls = op == PN_OP_IS_DISTINCT;
    if (op != PN_OP_IS_DISTINCT) (*out)->kernel = pn_comparison_kernel(*out);
    return pn_term_finish(b, *out);
}

static pennon_status meet(pn_binder *b, pn_term **left, pn_term **right) {
    if (pn_text_meets_integers(*left, *right)) return pn_bind_text_as_number(b, *left, left);
    if (pn_text_meets_integers(*right, *left)) return pn_bind_text_as_number(b, *right, right);
    return pn_meet(b, left, right);
}

pennon_status pn_bind_comparison(pn_binder *b, pn_op op, pn_term *left, pn_term *right,
                                 pn_term **out) {
    PN_TRY(meet(b, &left, &right));
    return compare(b, op, left, right, out);
}

/* The constants form a set, and each other item is one more alternative. */
pennon_status pn_bind_in(pn_binder *b, pn_term *subject, pn_term **items, size_t count,
                         pn_term **out) {
    pn_term **alternatives = PN_NEW(b->arena, pn_term *, count);
    if (!alternatives) return pn_out_of_memory(b->error);
    size_t member_count = 0, alternative_count = 0;
    for (size_t i = 0; i < count; i++) {
        pn_term *left = subject, *item = items[i];
        PN_TRY(meet(b, &left, &item));
        if (left == subject && is_testable(subject, item)) {
            items[member_count++] = item;
        } else {
            PN_TRY(compare(b, PN_OP_EQUAL, left, item, &alternatives[alternative_count++]));
        }
    }
    pn_term **last = &alternatives[alternative_count];
    if (member_count == 1) PN_TRY(bind_test(b, PN_OP_EQUAL, subject, items[0], last));
    if (member_count > 1)
        PN_TRY(pn_bind_set(b, subject, (const pn_term *const *)items, member_count, last));
    return pn_bind_connective(b, PN_TERM_OR, alternatives, alternative_count + (member_count > 0),
                              out);
}
