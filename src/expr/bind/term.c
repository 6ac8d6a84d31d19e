/* Making terms, and folding constants. */
#include "expr/bind/bind.h"

enum { ROW_COST = 40, KERNEL_COST = 4, MOST_SLOTS = 2048 };

/* Folded text can grow with every level of a filter. */
#define MOST_BOUND_BYTES ((size_t)1 << 30)

pennon_status pn_term_start(pn_binder *b, pn_term_kind kind, pn_type type, pn_term *const *args,
                            size_t count, pn_term **out) {
    if (b->arena->size > MOST_BOUND_BYTES)
        return pn_unsupported(b->error, PENNON_REASON_LIMIT, "the filter needs more than 1 GiB");
    pn_term *term = pn_arena_alloc(b->arena, 1, sizeof *term + count * sizeof *args);
    if (!term) return pn_out_of_memory(b->error);
    term->kind = kind;
    term->type = type;
    term->count = count;
    term->args = (pn_term **)(term + 1);
    pn_copy((void *)term->args, (const void *)args, count * sizeof *args);
    *out = term;
    return PENNON_OK;
}

/* The items of a list are constants, or a call's arguments, and so are in the arena already. */
static pennon_status become_constant(pn_binder *b, pn_term *term, pn_value value) {
    if (value.kind == PN_VALUE_BYTES) {
        value.bytes.data = (uint8_t *)pn_arena_copy(b->arena, value.bytes.data, value.bytes.size);
        if (!value.bytes.data) return pn_out_of_memory(b->error);
    }
    *term = (pn_term){.type = term->type, .size = 1, .slots = 1, .value = value};
    return PENNON_OK;
}

pennon_status pn_term_constant(pn_binder *b, pn_type type, pn_value value, pn_term **out) {
    PN_TRY(pn_term_start(b, PN_TERM_CONSTANT, type, NULL, 0, out));
    return become_constant(b, *out, value);
}

static pennon_status fold(pn_binder *b, pn_term *term) {
    pn_value *args = PN_NEW(b->arena, pn_value, term->count);
    if (!args) return pn_out_of_memory(b->error);
    for (size_t i = 0; i < term->count; i++) args[i] = term->args[i]->value;
    b->scratch.text.size = 0;
    pn_call call = {term, args, &b->scratch, b->error, pn_value_null()};
    pennon_status status = term->function(&call);
    if (status == PENNON_OK) return become_constant(b, term, call.result);
    term->can_fail = true;
    term->kernel = NULL;
    return status == PENNON_INVALID_ARGUMENT && b->branch_depth ? PENNON_OK : status;
}

static size_t own_cost(const pn_term *term) {
    if (term->kind == PN_TERM_CALL) return term->kernel ? KERNEL_COST : ROW_COST;
    return term->kind == PN_TERM_CASE || term->kind == PN_TERM_COALESCE ? ROW_COST : 0;
}

pennon_status pn_term_finish(pn_binder *b, pn_term *term) {
    bool is_call = term->kind == PN_TERM_CALL, has_null = false;
    size_t varying = 0;
    term->size = term->slots = 1;
    term->cost += own_cost(term);
    for (size_t i = 0; i < term->count; i++) {
        const pn_term *arg = term->args[i];
        /* A call holds all its arguments at once; other terms take one after the other. */
        term->slots = pn_max(term->slots, 1 + (is_call ? varying : 0) + arg->slots);
        term->can_fail |= arg->can_fail;
        term->size += arg->size;
        term->cost += arg->cost;
        varying += !pn_term_is_constant(arg);
        has_null |= pn_term_holds(arg, PN_VALUE_NULL);
    }
    if (term->size > (size_t)2 * PN_MAX_EXPR_NODES || term->slots > MOST_SLOTS)
        return pn_unsupported(b->error, PENNON_REASON_LIMIT, "the filter is too large to run");
    if (!is_call) return PENNON_OK;
    if (term->type.id == PN_NULL || (has_null && !term->takes_nulls))
        return become_constant(b, term, pn_value_null());
    return varying ? PENNON_OK : fold(b, term);
}

pennon_status pn_term_test(pn_binder *b, pn_term *subject, pn_test *test, const void *data,
                           size_t cost, pn_term **out) {
    PN_TRY(pn_term_start(b, PN_TERM_TEST, PN_TYPE(PN_BOOL), &subject, 1, out));
    (*out)->test = test;
    (*out)->data = data;
    (*out)->cost = cost;
    return pn_term_finish(b, *out);
}

bool pn_term_same_column(const pn_term *a, const pn_term *b) {
    return a->kind == PN_TERM_COLUMN && b->kind == PN_TERM_COLUMN &&
           a->path[a->path_length - 1].field == b->path[b->path_length - 1].field;
}
