/* Lambdas. The body of one runs on the items of all rows at once, as if they were the rows. What it
 * takes from outside becomes an argument of the transform, which repeats it for each item. */
#include "expr/bind/bind.h"

static pennon_status make_parameter(pn_binder *b, const pn_type *type, const pn_type *result_type,
                                    size_t position, pn_term **out) {
    if (type->id == PN_NULL) return pn_term_constant(b, *type, pn_value_null(), out);
    PN_TRY(pn_term_start(b, PN_TERM_PARAMETER, *type, NULL, 0, out));
    (*out)->result_type = result_type;
    (*out)->position = position;
    return pn_term_finish(b, *out);
}

pennon_status pn_bind_item(pn_binder *b, const pn_term *list, pn_term **out) {
    if (list->type.id == PN_NULL) return make_parameter(b, &list->type, NULL, 0, out);
    return make_parameter(b, &list->type.children->type, pn_item_result_type(list), 0, out);
}

/* Brings *term from the scope `owner`, or from outside all if that is NULL, into `scope`. */
static pennon_status capture(pn_binder *b, pn_scope *scope, const pn_scope *owner, pn_term **term) {
    if (scope == owner || pn_term_is_constant(*term)) return PENNON_OK;
    PN_TRY(capture(b, scope->outer, owner, term));
    const size_t position = scope->args.size / sizeof *term;
    PN_TRY(pn_buffer_append(&scope->args, (const void *)term, sizeof *term, b->error));
    return make_parameter(b, &(*term)->type, (*term)->result_type, position, term);
}

pennon_status pn_capture_column(pn_binder *b, pn_term **column) {
    return capture(b, b->scope, NULL, column);
}

pennon_status pn_bind_parameter(pn_binder *b, const char *name, pn_term **out) {
    for (const pn_scope *scope = b->scope; scope; scope = scope->outer) {
        if (strcmp(scope->name, name) != 0) continue;
        *out = scope->item;
        return capture(b, b->scope, scope, out);
    }
    return pn_invalid(b->error, "no lambda has the parameter '%.100s'", name);
}

pennon_status pn_bind_transform(pn_binder *b, pn_term *const *args, size_t count,
                                const pn_term *body, pn_term **out) {
    pn_type type, result_type;
    PN_TRY(pn_list_type(b, &body->type, &type));
    PN_TRY(pn_list_type(b, pn_result_type(body), &result_type));
    if (pn_result_type(args[0])->id == PN_LARGE_LIST) result_type.id = PN_LARGE_LIST;
    if (pn_term_holds(args[0], PN_VALUE_NULL))
        return pn_term_constant(b, type, pn_value_null(), out);
    PN_TRY(pn_term_start(b, PN_TERM_TRANSFORM, type, args, count, out));
    (*out)->body = body;
    PN_TRY(pn_term_set_result_type(b, *out, result_type));
    return pn_term_finish(b, *out);
}

pennon_status pn_bind_lambda(pn_binder *b, const pennon_expr *lambda, bool is_condition,
                             pn_term *list, pn_term **out) {
    if (!pn_is_list(list->type.id) && list->type.id != PN_NULL)
        return pn_invalid(b->error, "a lambda, ANY or ALL needs a list, not %s",
                          pn_type_name(&list->type).text);
    pn_scope scope = {b->scope, .name = pn_expr_text(lambda)};
    PN_TRY(pn_bind_item(b, list, &scope.item));
    PN_TRY(pn_buffer_append(&scope.args, (const void *)&list, sizeof list, b->error));
    pn_term *body;
    b->scope = &scope;
    pennon_status status =
        (is_condition ? pn_bind_condition : pn_bind_value)(b, lambda->args[0], &body);
    b->scope = scope.outer;
    if (status == PENNON_OK)
        status = pn_bind_transform(b, (pn_term **)scope.args.data, scope.args.size / sizeof list,
                                   body, out);
    pn_buffer_release(&scope.args);
    return status;
}
