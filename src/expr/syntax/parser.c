/* SQL to a tree: the entry, and making the nodes. */
#include "expr/syntax/parser.h"

pennon_status pn_parse_into(pn_parser *p, pn_precedence level, pn_expr_list *list) {
    pennon_expr *item = NULL;
    pennon_status status = pn_parse(p, level, &item);
    if (status == PENNON_OK) return pn_expr_list_add(list, item, p->in.error);
    pennon_expr_close(item);
    return status;
}

pennon_status pn_parse_items(pn_parser *p, const char *close, pn_expr_list *list) {
    if (pn_lexer_take(&p->in, close)) return PENNON_OK;
    do {
        PN_TRY(pn_parse_into(p, PN_LEVEL_OR, list));
    } while (pn_lexer_take(&p->in, ","));
    return pn_lexer_expect(&p->in, close);
}

pennon_status pn_parser_move(pn_parser *p, pennon_expr **tree, pn_expr_list *list) {
    pennon_expr *item = *tree;
    *tree = NULL;
    return pn_expr_list_add(list, item, p->in.error);
}

pennon_status pn_parser_add(pn_parser *p, pn_op op, pn_bytes text, pn_expr_list *list) {
    pennon_expr *leaf;
    PN_TRY(pn_expr_leaf(op, text, &leaf, p->in.error));
    return pn_expr_list_add(list, leaf, p->in.error);
}

pennon_status pn_parser_apply(pn_parser *p, pn_sql_token start, pn_expr_list *list,
                              pennon_status status, const pn_function *function,
                              pennon_expr **tree) {
    pennon_status made = pn_expr_list_apply(list, status, function, tree, p->in.error);
    return status == PENNON_OK ? pn_lexer_at(&p->in, start, made) : status;
}

pennon_status pn_parser_call(pn_parser *p, pn_sql_token start, pn_expr_list *list,
                             pennon_status status, const char *name, pennon_expr **tree) {
    const pn_function *function = NULL;
    if (status == PENNON_OK) status = pn_function_find(pn_bytes_of(name), &function, p->in.error);
    return pn_parser_apply(p, start, list, status, function, tree);
}

pennon_status pn_parser_wrap(pn_parser *p, const char *name, pennon_expr **tree) {
    pn_expr_list list = {0};
    return pn_parser_call(p, p->in.token, &list, pn_parser_move(p, tree, &list), name, tree);
}

pennon_status pn_parser_rewrap(pn_parser *p, const pennon_expr *model, pennon_expr **tree) {
    pennon_expr *inner = *tree;
    pennon_status status = pn_expr_rewrap(model, inner, tree, p->in.error);
    pennon_expr_close(inner);
    return pn_lexer_at(&p->in, p->in.token, status);
}

pennon_status pennon_expr_parse(const char *sql, pennon_expr **out, pennon_error *error) {
    *out = NULL;
    pn_parser p = {.in = pn_lexer_start(sql ? sql : "", error)};
    if (p.in.token.kind == PN_TOKEN_END)
        return pn_invalid(error, "the filter is empty; leave it out to keep every row");
    pennon_expr *tree = NULL;
    pennon_status status = pn_parse(&p, PN_LEVEL_OR, &tree);
    if (status == PENNON_OK && p.in.token.kind != PN_TOKEN_END)
        status = pn_lexer_expected(&p.in, "an operator or the end of the filter");
    pn_text_release(&p.unquoted);
    if (status == PENNON_OK) {
        *out = tree;
    } else {
        pennon_expr_close(tree);
    }
    return status;
}
