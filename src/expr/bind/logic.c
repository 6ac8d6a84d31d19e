/* Binding the terms that steer evaluation: NOT, IS, AND, OR, CASE and COALESCE. */
#include "expr/bind/bind.h"

static pennon_status make(pn_binder *b, pn_term_kind kind, pn_term *const *args, size_t count,
                          pn_term **out) {
    PN_TRY(pn_term_start(b, kind, PN_TYPE(PN_BOOL), args, count, out));
    return pn_term_finish(b, *out);
}

static pennon_status make_truth(pn_binder *b, bool truth, pn_term **out) {
    return pn_term_constant(b, PN_TYPE(PN_BOOL), pn_value_bool(truth), out);
}

pennon_status pn_bind_not(pn_binder *b, pn_term *operand, pn_term **out) {
    if (pn_term_holds(operand, PN_VALUE_BOOL)) return make_truth(b, !operand->value.truth, out);
    if (operand->kind != PN_TERM_NOT && !pn_term_is_constant(operand))
        return make(b, PN_TERM_NOT, &operand, 1, out);
    *out = operand->kind == PN_TERM_NOT ? operand->args[0] : operand;
    return PENNON_OK;
}

pennon_status pn_bind_is(pn_binder *b, pn_term_kind kind, pn_term *operand, pn_term **out) {
    if (!pn_term_is_constant(operand)) return make(b, kind, &operand, 1, out);
    bool is_null = operand->value.kind == PN_VALUE_NULL;
    return make_truth(b, kind == PN_TERM_IS_NULL ? is_null : !is_null && operand->value.truth, out);
}

typedef struct operand_list {
    pn_term **terms;
    size_t count;
} operand_list;

/* The operands that can fail, or the others, with those of the same connective spliced in. */
static void gather(pn_term_kind kind, pn_term *const *operands, size_t count, bool failing,
                   operand_list *list) {
    for (size_t i = 0; i < count; i++) {
        pn_term *term = operands[i];
        if (term->kind == kind) {
            gather(kind, term->args, term->count, failing, list);
        } else if (term->can_fail == failing && !pn_term_holds(term, PN_VALUE_BOOL)) {
            list->terms[list->count++] = term;
        }
    }
}

/* x >= 1 AND x < 5 is one pass over x. */
static pennon_status merge_ranges(pn_binder *b, operand_list *list) {
    enum { LOOK_BACK = 32 };
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        bool merged = false;
        for (size_t j = kept - pn_min(kept, LOOK_BACK); j < kept && !merged; j++)
            PN_TRY(pn_merge_ranges(b, &list->terms[j], list->terms[i], &merged));
        if (!merged) list->terms[kept++] = list->terms[i];
    }
    list->count = kept;
    return PENNON_OK;
}

/* x = 1 OR x = 2 OR ... is a set. */
static pennon_status merge_equalities(pn_binder *b, operand_list *list) {
    const pn_term **items = PN_NEW(b->arena, const pn_term *, list->count);
    if (!items) return pn_out_of_memory(b->error);
    size_t kept = 0;
    for (size_t i = 0, run; i < list->count; i += pn_max(run, 1)) {
        pn_term *first = list->terms[i];
        for (run = 0; i + run < list->count; run++) {
            const pn_term *next = list->terms[i + run];
            if (!next->equals || !pn_term_same_column(first->args[0], next->args[0])) break;
            items[run] = next->equals;
        }
        if (run > 1) PN_TRY(pn_bind_set(b, first->args[0], items, run, &first));
        list->terms[kept++] = first;
    }
    list->count = kept;
    return PENNON_OK;
}

pennon_status pn_bind_connective(pn_binder *b, pn_term_kind kind, pn_term *const *operands,
                                 size_t count, pn_term **out) {
    bool decisive = kind == PN_TERM_OR;
    size_t room = 0;
    for (size_t i = 0; i < count; i++) {
        if (pn_term_holds(operands[i], PN_VALUE_BOOL) && operands[i]->value.truth == decisive)
            return make_truth(b, decisive, out);
        room += operands[i]->kind == kind ? operands[i]->count : 1;
    }
    operand_list list = {PN_NEW(b->arena, pn_term *, room), 0};
    if (!list.terms) return pn_out_of_memory(b->error);
    /* Those that can fail come last and in their written order, so any other may guard them. */
    gather(kind, operands, count, false, &list);
    PN_TRY(kind == PN_TERM_AND ? merge_ranges(b, &list) : merge_equalities(b, &list));
    gather(kind, operands, count, true, &list);

    if (list.count == 0) return make_truth(b, !decisive, out);
    if (list.count > 1) return make(b, kind, list.terms, list.count, out);
    *out = list.terms[0];
    return PENNON_OK;
}

static bool is_result(pn_term_kind kind, size_t i, size_t count) {
    return kind == PN_TERM_COALESCE || i % 2 == 1 || i + 1 == count;
}

pennon_status pn_bind_choice(pn_binder *b, pn_term_kind kind, pn_term **args, size_t count,
                             pn_term **out) {
    operand_list results = {PN_NEW(b->arena, pn_term *, count), 0};
    if (!results.terms) return pn_out_of_memory(b->error);
    for (size_t i = 0; i < count; i++) {
        if (is_result(kind, i, count)) results.terms[results.count++] = args[i];
    }
    pn_term *term;
    PN_TRY(pn_term_start(b, kind, PN_TYPE(PN_NULL), args, count, &term));
    PN_TRY(pn_unify_into(b, results.terms, results.count, term));
    if (term->type.id == PN_NULL) return pn_term_constant(b, term->type, pn_value_null(), out);
    for (size_t i = 0, next = 0; i < count; i++) {
        if (is_result(kind, i, count)) term->args[i] = results.terms[next++];
    }
    *out = term;
    return pn_term_finish(b, term);
}
