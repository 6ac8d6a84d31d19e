/* What the parts of the parser share: operators.c climbs the levels of precedence, operands.c reads
 * names and literals, and calls.c reads what has brackets or keywords around it.
 *
 * A function that is given `*tree` replaces it by a larger tree; whoever owns that pointer closes
 * it, after a failure too. */
#ifndef PN_EXPR_SYNTAX_PARSER_H
#define PN_EXPR_SYNTAX_PARSER_H

#include "expr/syntax/lexer.h"
#include "expr/syntax/precedence.h"

/* The parameters of the lambdas around the present place, from the innermost. */
typedef struct pn_parameter_name {
    pn_bytes name;
    const struct pn_parameter_name *outer;
} pn_parameter_name;

typedef struct pn_parser {
    pn_lexer in;
    size_t depth;
    pn_text unquoted; /* scratch */
    const pn_parameter_name *parameters;
} pn_parser;

/* An expression whose operators bind at least as tightly as `level`. *tree starts as NULL. */
PN_STATUS pn_parse(pn_parser *p, pn_precedence level, pennon_expr **tree);
PN_STATUS pn_parse_into(pn_parser *p, pn_precedence level, pn_expr_list *list);
/* Items between commas, and the closing bracket. */
PN_STATUS pn_parse_items(pn_parser *p, const char *close, pn_expr_list *list);
PN_STATUS pn_parse_operand(pn_parser *p, pennon_expr **tree);
PN_STATUS pn_parse_call(pn_parser *p, pennon_expr **tree);
PN_STATUS pn_parse_case(pn_parser *p, pennon_expr **tree);
/* Reads a type, and casts *tree to it. */
PN_STATUS pn_parse_cast_type(pn_parser *p, pn_op op, pennon_expr **tree);

/* These add an item: *tree, which becomes NULL, or a new leaf. */
PN_STATUS pn_parser_move(pn_parser *p, pennon_expr **tree, pn_expr_list *list);
PN_STATUS pn_parser_add(pn_parser *p, pn_op op, pn_bytes text, pn_expr_list *list);
/* As pn_expr_list_apply(); a call that cannot be made is reported at `start`. */
PN_STATUS pn_parser_apply(pn_parser *p, pn_sql_token start, pn_expr_list *list,
                          pennon_status status, const pn_function *function, pennon_expr **tree);
/* The same by a function's name. */
PN_STATUS pn_parser_call(pn_parser *p, pn_sql_token start, pn_expr_list *list, pennon_status status,
                         const char *name, pennon_expr **tree);
/* Applies a function of one argument. */
PN_STATUS pn_parser_wrap(pn_parser *p, const char *name, pennon_expr **tree);
/* Puts a field, a lambda or a cast like `model` around *tree. */
PN_STATUS pn_parser_rewrap(pn_parser *p, const pennon_expr *model, pennon_expr **tree);

#endif
