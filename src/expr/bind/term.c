/* Making terms, and folding constants. */
#include "expr/functions/function.h"

enum { ROW_COST = 40, KERNEL_COST = 4, MOST_SLOTS = 2048 };

/* Folded text can grow with every level of a filter. */
#define MOST_BOUND_BYTES ((size_t)1 << 30)

const char *pn_term_name(const pn_term *call) {
    return call->function ? call->function->name : pn_op_name(call->op);
}

static pennon_status check_room(const pn_binder *b, uint64_t bytes) {
    if (pn_within(b->arena->size, bytes, MOST_BOUND_BYTES)) return PENNON_OK;
    return pn_unsupported(b->error, PENNON_REASON_LIMIT, "the filter needs more than 1 GiB");
}

pennon_status pn_binder_alloc(pn_binder *b, size_t count, size_t size, void *out) {
    PN_TRY(check_room(b, pn_times(count, size)));
    void *block = pn_arena_alloc(b->arena, count, size);
    memcpy(out, (const void *)&block, sizeof block);
    return block ? PENNON_OK : pn_out_of_memory(b->error);
}

pennon_status pn_term_start(pn_binder *b, pn_term_kind kind, pn_type type, pn_term *const *args,
                            size_t count, pn_term **out) {
    pn_term *term;
    PN_TRY(pn_binder_alloc(b, 1, sizeof *term + count * sizeof *args, (void *)&term));
    term->kind = kind;
    term->type = type;
    term->count = count;
    term->args = (pn_term **)(term + 1);
    pn_copy((void *)term->args, (const void *)args, count * sizeof *args);
    *out = term;
    return PENNON_OK;
}

/* Copies all that the value borrows into the arena. */
static pennon_status keep_value(pn_binder *b, pn_value *value) {
    if (value->kind == PN_VALUE_BYTES) {
        uint8_t *bytes;
        PN_TRY(PN_BINDER_NEW(b, value->bytes.size + PN_CONSTANT_SLACK, &bytes));
        pn_copy(bytes, value->bytes.data, value->bytes.size);
        value->bytes.data = bytes;
    } else if (value->kind >= PN_VALUE_LIST) {
        pn_value *items;
        PN_TRY(PN_BINDER_NEW(b, value->items.count, &items));
        for (size_t i = 0; i < value->items.count; i++) {
            items[i] = pn_value_item(value, i);
            PN_TRY(keep_value(b, &items[i]));
        }
        *value = (pn_value){.kind = value->kind, .items = {value->items.count, .values = items}};
    }
    return PENNON_OK;
}

static pennon_status become_constant(pn_binder *b, pn_term *term, pn_value value) {
    PN_TRY(keep_value(b, &value));
    *term = (pn_term){.type = term->type,
                      .result_type = term->result_type,
                      .size = 1,
                      .slots = 1,
                      .value = value};
    return PENNON_OK;
}

pennon_status pn_term_constant(pn_binder *b, pn_type type, pn_value value, pn_term **out) {
    PN_TRY(pn_term_start(b, PN_TERM_CONSTANT, type, NULL, 0, out));
    return become_constant(b, *out, value);
}

static pennon_status fold(pn_binder *b, pn_term *term) {
    pn_array built;
    pn_value value;
    pennon_status status = pn_array_init(&built, &term->type, NULL, b->error);
    pn_array_set_limit(&built, PN_LONGEST_TEXT);
    if (status == PENNON_OK) status = pn_call_once(term, &b->scratch, &built, &value, b->error);
    if (status == PENNON_OK) status = become_constant(b, term, value);
    pn_array_release(&built);
    if (status == PENNON_OK) return PENNON_OK;
    term->can_fail = true;
    term->kernel = NULL;
    return status == PENNON_INVALID_ARGUMENT && b->branch_depth ? PENNON_OK : status;
}

static size_t own_cost(const pn_term *term) {
    if (term->kind == PN_TERM_CALL) return term->kernel ? KERNEL_COST : ROW_COST;
    return term->kind >= PN_TERM_CASE && term->kind <= PN_TERM_TRANSFORM ? ROW_COST : 0;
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
    if (term->body) { /* it runs while the arguments are held */
        term->slots += term->count + term->body->slots;
        term->can_fail |= term->body->can_fail;
        term->size += term->body->size;
        term->cost += term->body->cost;
    }
    if (term->size > (size_t)2 * PN_MAX_EXPR_NODES || term->slots > MOST_SLOTS)
        return pn_unsupported(b->error, PENNON_REASON_LIMIT, "the filter is too large to run");
    if (!is_call) return PENNON_OK;
    if (term->type.id == PN_NULL || (has_null && !term->takes_nulls))
        return become_constant(b, term, pn_value_null());
    return varying || (term->function && term->function->is_volatile) ? PENNON_OK : fold(b, term);
}

pennon_status pn_term_set_result_type(pn_binder *b, pn_term *term, pn_type type) {
    pn_type *kept;
    PN_TRY(PN_BINDER_NEW(b, 1, &kept));
    *kept = type;
    term->result_type = kept;
    return PENNON_OK;
}

pennon_status pn_term_with_result_type(pn_binder *b, pn_term **term, pn_type type) {
    pn_term *copy;
    PN_TRY(PN_BINDER_NEW(b, 1, &copy));
    *copy = **term;
    *term = copy;
    return pn_term_set_result_type(b, copy, type);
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
