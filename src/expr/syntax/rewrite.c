/* Making trees from others. */
#include "expr/syntax/tree.h"
#include "table/column_path.h"

pennon_status pn_expr_of_column(const pn_field *schema, const char *name, pennon_expr **out,
                                pennon_error *error) {
    pn_column_path path;
    const char *names[PN_COUNT(path.fields)];
    PN_TRY(pn_column_find(schema, name, 0, &path, error));
    for (size_t i = 0; i < path.depth; i++) names[i] = path.fields[i]->name;
    return pennon_expr_column(names, path.depth, out, error);
}

pennon_status pn_expr_and(const pennon_expr *a, const pennon_expr *b, pennon_expr **out,
                          pennon_error *error) {
    if (a && b) return pn_expr_call(PN_OP_AND, (const pennon_expr *[]){a, b}, 2, out, error);
    *out = pn_expr_retain(a ? a : b);
    return PENNON_OK;
}

pennon_status pn_expr_replace_columns(const pennon_expr *expr, pn_column_fn replace, void *user,
                                      pennon_expr **out, pennon_error *error) {
    if (expr->op == PN_OP_COLUMN) return replace(user, pn_expr_text(expr), out, error);
    if (expr->count == 0) {
        *out = pn_expr_retain(expr);
        return PENNON_OK;
    }
    pn_expr_list args = {0};
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && i < expr->count; i++) {
        pennon_expr *arg;
        status = pn_expr_replace_columns(expr->args[i], replace, user, &arg, error);
        if (status == PENNON_OK) status = pn_expr_list_add(&args, arg, error);
    }
    if (expr->op >= PN_OP_OR || status != PENNON_OK)
        return pn_expr_list_apply(&args, status, expr->function, out, error);
    status = pn_expr_rewrap(expr, args.items[0], out, error);
    pennon_expr_close(args.items[0]);
    pn_free(args.items);
    return status;
}
