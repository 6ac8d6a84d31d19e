/* A tree to SQL. Other readers parse it too, so it has brackets wherever dialects differ. */
#include "expr/syntax/lexer.h"
#include "expr/syntax/precedence.h"

static void print_quoted(pn_bytes text, char quote, pn_text *out) {
    const uint8_t *at = text.data, *end = at + text.size, *found;
    pn_text_add_bytes(out, &quote, 1);
    for (; (found = memchr(at, quote, (size_t)(end - at))) != NULL; at = found + 1) {
        pn_text_add_bytes(out, at, (size_t)(found - at) + 1);
        pn_text_add_bytes(out, &quote, 1);
    }
    pn_text_add_bytes(out, at, (size_t)(end - at));
    pn_text_add_bytes(out, &quote, 1);
}

void pn_hex_print(pn_bytes bytes, pn_text *out) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++)
        pn_text_add_bytes(out, (char[]){digits[bytes.data[i] >> 4], digits[bytes.data[i] & 15]}, 2);
}

/* Operators that have a spelling with NOT inside. */
static bool absorbs_not(pn_op op) {
    return pn_op_level(op) == PN_LEVEL_IS || (op >= PN_OP_BETWEEN && op <= PN_OP_ILIKE);
}

/* Such as a << b. */
static bool is_bit_operation(const pennon_expr *expr) {
    return expr->op == PN_OP_FUNCTION && !pn_is_bare_word(pn_bytes_of(pn_expr_name(expr)));
}

static bool is_typed_literal(const pennon_expr *expr) {
    const char *name = pn_expr_name(expr);
    return (strcmp(name, "interval") == 0 || strcmp(name, "jsonb") == 0) &&
           expr->args[0]->op == PN_OP_STRING;
}

static pn_precedence level_of(const pennon_expr *expr) {
    if (is_bit_operation(expr)) return PN_LEVEL_BIT_OR;
    if (expr->op == PN_OP_NUMBER && expr->text.data[0] == '-') return PN_LEVEL_NEGATE;
    bool absorbed = expr->op == PN_OP_NOT && absorbs_not(expr->args[0]->op);
    return pn_op_level(absorbed ? expr->args[0]->op : expr->op);
}

static void print_bracketed(const pennon_expr *expr, bool brackets, pn_text *out) {
    if (brackets) pn_text_add(out, "(");
    pn_expr_print(expr, out);
    if (brackets) pn_text_add(out, ")");
}

static void print_operand(const pennon_expr *expr, pn_precedence least, pn_text *out) {
    print_bracketed(expr, level_of(expr) < least, out);
}

static void print_list(const pennon_expr *expr, size_t first, const char *separator,
                       pn_precedence least, pn_text *out) {
    for (size_t i = first; i < expr->count; i++) {
        if (i > first) pn_text_add(out, separator);
        print_operand(expr->args[i], least, out);
    }
}

static void print_test(const pennon_expr *expr, bool negated, pn_text *out) {
    static const char *const words[] = {
        [PN_OP_IS_NULL] = "NULL",     [PN_OP_IS_TRUE] = "TRUE",
        [PN_OP_IS_FALSE] = "FALSE",   [PN_OP_IS_DISTINCT] = "DISTINCT FROM ",
        [PN_OP_BETWEEN] = "BETWEEN ", [PN_OP_IN] = "IN (",
        [PN_OP_LIKE] = "LIKE ",       [PN_OP_ILIKE] = "ILIKE "};
    bool is_list = expr->op == PN_OP_IN;
    print_operand(expr->args[0], PN_LEVEL_JOIN, out);
    pn_text_format(out, " %s%s%s", pn_op_level(expr->op) == PN_LEVEL_IS ? "IS " : "",
                   negated ? "NOT " : "", words[expr->op]);
    print_list(expr, 1, is_list ? ", " : " AND ", is_list ? PN_LEVEL_OR : PN_LEVEL_JOIN, out);
    if (is_list) pn_text_add(out, ")");
}

static void print_infix(const pennon_expr *expr, pn_text *out) {
    pn_precedence level = pn_op_level(expr->op), right = level + 1;
    if (expr->op == PN_OP_JOIN || is_bit_operation(expr))
        right = PN_LEVEL_NEGATE; /* their rank against + is not agreed */
    bool chains =
        level != PN_LEVEL_COMPARE && level != PN_LEVEL_ATOM && level_of(expr->args[0]) == level;
    print_operand(expr->args[0], chains ? level : right, out);
    pn_text_format(out, " %s ", pn_expr_name(expr));
    print_operand(expr->args[1], right, out);
}

static void print_cast(const pennon_expr *expr, pn_text *out) {
    const pennon_expr *value = expr->args[0];
    bool is_literal = expr->op == PN_OP_CAST && value->op == PN_OP_STRING &&
                      expr->type.id >= PN_DECIMAL128 && expr->type.id <= PN_DURATION;
    if (!is_literal) {
        pn_text_add(out, expr->op == PN_OP_CAST ? "CAST(" : "TRY_CAST(");
        pn_expr_print(value, out);
        pn_text_add(out, " AS ");
    }
    pn_sql_type_print(expr->type, out);
    pn_text_add(out, is_literal ? " " : ")");
    if (is_literal) pn_expr_print(value, out);
}

static void print_case(const pennon_expr *expr, pn_text *out) {
    pn_text_add(out, "CASE");
    for (size_t i = 0; i < expr->count; i++) {
        pn_text_add(out, i % 2 ? " THEN " : i + 1 < expr->count ? " WHEN " : " ELSE ");
        pn_expr_print(expr->args[i], out);
    }
    pn_text_add(out, " END");
}

static void print_field(const pennon_expr *expr, pn_text *out) {
    const pennon_expr *root = expr;
    while (root->op == PN_OP_FIELD) root = root->args[0];
    bool is_path = root->op == PN_OP_COLUMN;
    print_operand(expr->args[0], PN_LEVEL_ATOM, out);
    pn_text_add(out, is_path ? "." : "[");
    print_quoted(expr->text, is_path ? '`' : '\'', out);
    if (!is_path) pn_text_add(out, "]");
}

static void print_call(const pennon_expr *expr, pn_text *out) {
    bool is_subscript = expr->op == PN_OP_ARRAY_ELEMENT;
    bool is_square = is_subscript || expr->op == PN_OP_MAKE_ARRAY;
    if (is_subscript) print_operand(expr->args[0], PN_LEVEL_ATOM, out);
    if (!is_square) pn_text_add(out, pn_expr_name(expr));
    pn_text_add(out, is_square ? "[" : "(");
    print_list(expr, is_subscript, ", ", PN_LEVEL_OR, out);
    pn_text_add(out, is_square ? "]" : ")");
}

static void print_operation(const pennon_expr *expr, pn_text *out) {
    if (absorbs_not(expr->op)) {
        print_test(expr, false, out);
    } else if (expr->op == PN_OP_NOT && absorbs_not(expr->args[0]->op)) {
        print_test(expr->args[0], true, out);
    } else if (expr->op == PN_OP_NOT) {
        pn_text_add(out, "NOT ");
        print_operand(expr->args[0], PN_LEVEL_ATOM, out);
    } else if (expr->op == PN_OP_NEGATE) {
        const pennon_expr *value = expr->args[0];
        while (value->op == PN_OP_FIELD || value->op == PN_OP_ARRAY_ELEMENT) value = value->args[0];
        pn_text_add(out, "-"); /* which would become part of a number that followed it */
        print_bracketed(expr->args[0],
                        value->op == PN_OP_NUMBER || level_of(expr->args[0]) < PN_LEVEL_ATOM, out);
    } else if (expr->op < PN_OP_NEGATE || is_bit_operation(expr)) {
        print_infix(expr, out);
    } else if (is_typed_literal(expr)) {
        pn_text_format(out, "%s ", pn_expr_name(expr));
        pn_expr_print(expr->args[0], out);
    } else {
        print_call(expr, out);
    }
}

void pn_expr_print(const pennon_expr *expr, pn_text *out) {
    switch (expr->op) {
    case PN_OP_NULL: pn_text_add(out, "NULL"); break;
    case PN_OP_TRUE:
    case PN_OP_FALSE: pn_text_add(out, pn_op_name(expr->op)); break;
    case PN_OP_PARAMETER:
    case PN_OP_NUMBER: pn_text_add(out, pn_expr_text(expr)); break;
    case PN_OP_STRING: print_quoted(expr->text, '\'', out); break;
    case PN_OP_BINARY:
        pn_text_add(out, "X'");
        pn_hex_print(expr->text, out);
        pn_text_add(out, "'");
        break;
    case PN_OP_COLUMN: print_quoted(expr->text, '`', out); break;
    case PN_OP_FIELD: print_field(expr, out); break;
    case PN_OP_LAMBDA:
        pn_text_format(out, "%s -> ", pn_expr_text(expr));
        pn_expr_print(expr->args[0], out);
        break;
    case PN_OP_CAST:
    case PN_OP_TRY_CAST: print_cast(expr, out); break;
    case PN_OP_OR: print_list(expr, 0, " OR ", PN_LEVEL_NOT, out); break;
    case PN_OP_AND: print_list(expr, 0, " AND ", PN_LEVEL_NOT, out); break;
    case PN_OP_CASE: print_case(expr, out); break;
    default: print_operation(expr, out);
    }
}

pennon_status pennon_expr_to_sql(const pennon_expr *expr, char **out, pennon_error *error) {
    *out = NULL;
    if (!expr) return pn_invalid(error, "the expression is NULL");
    pn_text text = {0};
    pn_expr_print(expr, &text);
    return pn_text_finish(&text, out, error);
}
