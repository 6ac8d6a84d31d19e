/* SQL to a tree, by precedence climbing. A function that is given `*tree` replaces it by a larger
 * tree; whoever owns that pointer closes it, after a failure too. */
#include "expr/calendar.h"
#include "expr/syntax/lexer.h"
#include "expr/syntax/precedence.h"

/* A level of a printed tree takes two: its operand, and the brackets around that. */
enum { MAX_RECURSION = 2 * PN_MAX_EXPR_DEPTH };

typedef struct parser {
    pn_lexer in;
    size_t depth;
    pn_text unquoted; /* scratch */
} parser;

static pennon_status parse(parser *p, pn_level level, pennon_expr **tree);

static pennon_status refuse(parser *p, const char *what, const char *instead) {
    return pn_lexer_at(&p->in, p->in.token,
                       pn_unsupported(p->in.error, PENNON_REASON_FILTER,
                                      "%s is not supported in a filter; %s", what, instead));
}

static pennon_status parse_into(parser *p, pn_level level, pn_expr_list *list) {
    pennon_expr *item = NULL;
    pennon_status status = parse(p, level, &item);
    if (status == PENNON_OK) return pn_expr_list_add(list, item, p->in.error);
    pennon_expr_close(item);
    return status;
}

/* Makes *tree the list's next item. */
static pennon_status move_into(parser *p, pennon_expr **tree, pn_expr_list *list) {
    pennon_expr *item = *tree;
    *tree = NULL;
    return pn_expr_list_add(list, item, p->in.error);
}

/* As pn_expr_list_finish(); a call that cannot be made is reported at `start`. */
static pennon_status finish(parser *p, pn_token start, pn_expr_list *list, pennon_status status,
                            pn_op op, pennon_expr **tree) {
    pennon_status made = pn_expr_list_finish(list, status, op, tree, p->in.error);
    return status == PENNON_OK ? pn_lexer_at(&p->in, start, made) : status;
}

static pennon_status wrap(parser *p, pn_op op, pennon_expr **tree) {
    pn_expr_list list = {0};
    return finish(p, p->in.token, &list, move_into(p, tree, &list), op, tree);
}

static pennon_status wrap_in_cast(parser *p, pn_op op, pn_sql_type type, pennon_expr **tree) {
    pennon_expr *value = *tree;
    pennon_status status = pn_expr_cast(op, value, type, tree, p->in.error);
    pennon_expr_close(value);
    return pn_lexer_at(&p->in, p->in.token, status);
}

/* Takes a word or a quoted token as a leaf, or as a field of *tree. */
static pennon_status take_text(parser *p, pn_op op, pennon_expr **tree) {
    pn_token token = pn_lexer_next(&p->in);
    p->unquoted.size = 0;
    pn_token_unquote(token, &p->unquoted);
    if (p->unquoted.failed) return pn_out_of_memory(p->in.error);
    pn_bytes text = {(const uint8_t *)p->unquoted.data, p->unquoted.size};
    pennon_expr *parent = *tree;
    pennon_status status = op == PN_OP_FIELD ? pn_expr_field(parent, text, tree, p->in.error)
                                             : pn_expr_leaf(op, text, tree, p->in.error);
    pennon_expr_close(parent);
    if (status == PENNON_OK) (*tree)->in_double_quotes = token.text.data[0] == '"';
    return pn_lexer_at(&p->in, token, status);
}

static pennon_status take_number(parser *p, const char *sign, pennon_expr **tree) {
    pn_token token = pn_lexer_next(&p->in);
    p->unquoted.size = 0;
    pn_text_add(&p->unquoted, sign);
    pn_text_add_bytes(&p->unquoted, token.text.data, token.text.size);
    if (p->unquoted.failed) return pn_out_of_memory(p->in.error);
    return pn_lexer_at(
        &p->in, token,
        pn_expr_leaf(PN_OP_NUMBER, pn_bytes_of(p->unquoted.data), tree, p->in.error));
}

static pennon_status take_hex(parser *p, pennon_expr **tree) {
    pn_token token = pn_lexer_next(&p->in);
    bool quoted = token.text.data[1] == '\'';
    pn_bytes hex = {token.text.data + 2, token.text.size - 2 - quoted};
    return pn_lexer_at(&p->in, token, pn_expr_from_hex(hex, tree, p->in.error));
}

static pennon_status parse_typed_literal(parser *p, pennon_expr **tree) {
    bool has_precision = pn_token_is(pn_token_after(p->in.token), "(");
    pn_sql_type type;
    PN_TRY(pn_lexer_take_type(&p->in, &type));
    if (pn_token_is(p->in.token, "with"))
        return refuse(p, "WITH TIME ZONE",
                      "put the offset in the text, as in '2025-03-01T12:00:00+01:00'");
    if (p->in.token.kind != PN_TOKEN_STRING)
        return pn_lexer_expected(&p->in, "a value in single quotes");
    PN_TRY(take_text(p, PN_OP_STRING, tree));
    const char *point = strchr(pn_expr_text(*tree), '.');
    if (type.scale && !has_precision && point && strspn(point + 1, "0123456789") > 6)
        type.scale = PN_NANO_DIGITS; /* the default unit would drop digits */
    return wrap_in_cast(p, PN_OP_CAST, type, tree);
}

/* Items between commas, and the closing bracket. */
static pennon_status parse_items(parser *p, const char *close, pn_expr_list *list) {
    if (pn_lexer_take(&p->in, close)) return PENNON_OK;
    do {
        PN_TRY(parse_into(p, PN_LEVEL_OR, list));
    } while (pn_lexer_take(&p->in, ","));
    return pn_lexer_expect(&p->in, close);
}

static pennon_status parse_cast(parser *p, pn_op op, pennon_expr **tree) {
    pn_sql_type type;
    PN_TRY(parse(p, PN_LEVEL_OR, tree));
    PN_TRY(pn_lexer_expect(&p->in, "as"));
    PN_TRY(pn_lexer_take_type(&p->in, &type));
    PN_TRY(pn_lexer_expect(&p->in, ")"));
    return wrap_in_cast(p, op, type, tree);
}

static pennon_status parse_call(parser *p, pennon_expr **tree) {
    pn_token name = pn_lexer_next(&p->in);
    (void)pn_lexer_next(&p->in);
    if (pn_token_is(name, "cast")) return parse_cast(p, PN_OP_CAST, tree);
    if (pn_token_is(name, "try_cast")) return parse_cast(p, PN_OP_TRY_CAST, tree);
    pn_op op;
    PN_TRY(pn_lexer_at(&p->in, name, pn_op_find(name.text, &op, p->in.error)));
    if (op < PN_OP_COALESCE) {
        p->in.token = name;
        return pn_lexer_expected(&p->in, "a value");
    }
    pn_expr_list list = {0};
    return finish(p, name, &list, parse_items(p, ")", &list), op, tree);
}

/* With a subject, WHEN x stands for WHEN subject = x. */
static pennon_status parse_when(parser *p, const pennon_expr *subject, pn_expr_list *list) {
    if (!subject) return parse_into(p, PN_LEVEL_OR, list);
    pn_token start = p->in.token;
    pn_expr_list sides = {0};
    pennon_expr *test;
    pennon_status status = pn_expr_list_add(&sides, pn_expr_retain(subject), p->in.error);
    if (status == PENNON_OK) status = parse_into(p, PN_LEVEL_OR, &sides);
    PN_TRY(finish(p, start, &sides, status, PN_OP_EQUAL, &test));
    return pn_expr_list_add(list, test, p->in.error);
}

static pennon_status parse_branches(parser *p, pennon_expr **subject, pn_expr_list *list) {
    if (!pn_token_is(p->in.token, "when")) PN_TRY(parse(p, PN_LEVEL_OR, subject));
    PN_TRY(pn_lexer_expect(&p->in, "when"));
    do {
        PN_TRY(parse_when(p, *subject, list));
        PN_TRY(pn_lexer_expect(&p->in, "then"));
        PN_TRY(parse_into(p, PN_LEVEL_OR, list));
    } while (pn_lexer_take(&p->in, "when"));
    if (pn_lexer_take(&p->in, "else")) PN_TRY(parse_into(p, PN_LEVEL_OR, list));
    return pn_lexer_expect(&p->in, "end");
}

static pennon_status parse_case(parser *p, pennon_expr **tree) {
    pn_token start = pn_lexer_next(&p->in);
    pn_expr_list list = {0};
    pennon_expr *subject = NULL;
    pennon_status status = parse_branches(p, &subject, &list);
    pennon_expr_close(subject);
    return finish(p, start, &list, status, PN_OP_CASE, tree);
}

/* `select` may also be a column, but then no value follows it. */
static bool starts_subquery(pn_token token, pn_token next) {
    static const char *const operators[] = {"and", "or",   "not",   "is",     "in",
                                            "as",  "like", "ilike", "between"};
    if (!pn_token_is(token, "select")) return false;
    if (pn_token_is(next, "*")) return pn_token_is(pn_token_after(next), "from");
    for (size_t i = 0; i < PN_COUNT(operators); i++) {
        if (pn_token_is(next, operators[i])) return false;
    }
    return next.kind != PN_TOKEN_END && next.kind != PN_TOKEN_SYMBOL;
}

static pennon_status parse_word(parser *p, pennon_expr **tree) {
    pn_token word = p->in.token, next = pn_token_after(word);
    for (pn_op op = PN_OP_NULL; op <= PN_OP_FALSE; op++) {
        if (pn_lexer_take(&p->in, pn_op_name(op)))
            return pn_expr_leaf(op, (pn_bytes){0}, tree, p->in.error);
    }
    if (pn_token_is(word, "case")) return parse_case(p, tree);
    if (pn_token_is(word, "and") || pn_token_is(word, "or"))
        return pn_lexer_expected(&p->in, "a value");
    if (pn_lexer_at_typed_literal(&p->in) ||
        (pn_token_is(word, "timestamp") && pn_token_is(next, "with")))
        return parse_typed_literal(p, tree);
    if (pn_token_is(next, "(")) return parse_call(p, tree);
    if (pn_lexer_take(&p->in, "current_date"))
        return pn_expr_call(PN_OP_CURRENT_DATE, NULL, 0, tree, p->in.error);
    if (pn_token_is(word, "interval") &&
        (next.kind == PN_TOKEN_STRING || next.kind == PN_TOKEN_NUMBER))
        return refuse(p, "INTERVAL", "write the time itself, as in '2025-03-01'");
    if (starts_subquery(word, next))
        return refuse(p, "a subquery", "run it first, and list its values");
    return take_text(p, PN_OP_COLUMN, tree);
}

static pennon_status parse_atom(parser *p, pennon_expr **tree) {
    pn_token start = p->in.token;
    switch (start.kind) {
    case PN_TOKEN_WORD: return parse_word(p, tree);
    case PN_TOKEN_NAME: return take_text(p, PN_OP_COLUMN, tree);
    case PN_TOKEN_STRING: return take_text(p, PN_OP_STRING, tree);
    case PN_TOKEN_NUMBER: return take_number(p, "", tree);
    case PN_TOKEN_HEX: return take_hex(p, tree);
    default: break;
    }
    if (pn_lexer_take(&p->in, "[")) {
        pn_expr_list list = {0};
        return finish(p, start, &list, parse_items(p, "]", &list), PN_OP_MAKE_ARRAY, tree);
    }
    if (!pn_lexer_take(&p->in, "(")) return pn_lexer_expected(&p->in, "a value");
    PN_TRY(parse(p, PN_LEVEL_OR, tree));
    if (pn_token_is(p->in.token, ","))
        return refuse(p, "a tuple", "compare its parts one by one, joined by AND");
    return pn_lexer_expect(&p->in, ")");
}

/* Makes op(*tree, the next operand). */
static pennon_status parse_right(parser *p, pn_token start, pn_op op, pn_level level,
                                 pennon_expr **tree) {
    pn_expr_list list = {0};
    pennon_status status = move_into(p, tree, &list);
    if (status == PENNON_OK) status = parse_into(p, level, &list);
    /* A whole chain becomes one node, so its length is not bounded by the depth. */
    while (status == PENNON_OK && op <= PN_OP_AND && pn_lexer_take(&p->in, pn_op_name(op)))
        status = parse_into(p, level, &list);
    return finish(p, start, &list, status, op, tree);
}

static pennon_status parse_suffixes(parser *p, pennon_expr **tree) {
    for (;;) {
        pn_token start = p->in.token;
        if (pn_lexer_take(&p->in, ".")) {
            if (p->in.token.kind != PN_TOKEN_WORD && p->in.token.kind != PN_TOKEN_NAME)
                return pn_lexer_expected(&p->in, "the name of a field");
            PN_TRY(take_text(p, PN_OP_FIELD, tree));
        } else if (pn_lexer_take(&p->in, "[")) {
            PN_TRY(parse_right(p, start, PN_OP_ARRAY_ELEMENT, PN_LEVEL_OR, tree));
            PN_TRY(pn_lexer_expect(&p->in, "]"));
        } else if (pn_lexer_take(&p->in, "::")) {
            pn_sql_type type;
            PN_TRY(pn_lexer_take_type(&p->in, &type));
            PN_TRY(wrap_in_cast(p, PN_OP_CAST, type, tree));
        } else {
            return PENNON_OK;
        }
    }
}

static pennon_status parse_operand(parser *p, pennon_expr **tree) {
    if (pn_lexer_take(&p->in, "not")) {
        PN_TRY(parse(p, PN_LEVEL_NOT, tree));
        return wrap(p, PN_OP_NOT, tree);
    }
    if (!pn_lexer_take(&p->in, "-")) {
        PN_TRY(parse_atom(p, tree));
    } else if (p->in.token.kind == PN_TOKEN_NUMBER) {
        PN_TRY(take_number(p, "-", tree));
    } else {
        PN_TRY(parse(p, PN_LEVEL_NEGATE, tree));
        return wrap(p, PN_OP_NEGATE, tree);
    }
    return parse_suffixes(p, tree);
}

static pennon_status parse_is(parser *p, pn_token start, pennon_expr **tree) {
    if (pn_lexer_take(&p->in, "null")) return wrap(p, PN_OP_IS_NULL, tree);
    if (pn_lexer_take(&p->in, "true")) return wrap(p, PN_OP_IS_TRUE, tree);
    if (pn_lexer_take(&p->in, "false")) return wrap(p, PN_OP_IS_FALSE, tree);
    if (!pn_lexer_take(&p->in, "distinct"))
        return pn_lexer_expected(&p->in, "NULL, TRUE, FALSE or DISTINCT FROM");
    PN_TRY(pn_lexer_expect(&p->in, "from"));
    return parse_right(p, start, PN_OP_IS_DISTINCT, PN_LEVEL_COMPARE, tree);
}

static pennon_status parse_bounds(parser *p, pn_expr_list *list) {
    PN_TRY(parse_into(p, PN_LEVEL_JOIN, list));
    PN_TRY(pn_lexer_expect(&p->in, "and"));
    return parse_into(p, PN_LEVEL_JOIN, list);
}

static pennon_status parse_in_list(parser *p, pn_expr_list *list) {
    PN_TRY(pn_lexer_expect(&p->in, "("));
    if (pn_token_is(p->in.token, ")")) return pn_lexer_expected(&p->in, "a value");
    return parse_items(p, ")", list);
}

static pennon_status parse_escape(parser *p) {
    if (!pn_lexer_take(&p->in, "escape")) return PENNON_OK;
    if (p->in.token.kind != PN_TOKEN_STRING) return pn_lexer_expected(&p->in, "'\\'");
    if (!pn_bytes_equal(p->in.token.text, pn_bytes_of("'\\'")))
        return refuse(p, "an escape other than the backslash", "write \\% and \\_ in the pattern");
    (void)pn_lexer_next(&p->in);
    return PENNON_OK;
}

/* What follows the first word of an operator. Every form of IS arrives as PN_OP_IS_NULL. */
static pennon_status parse_operation(parser *p, pn_token start, pn_op op, pennon_expr **tree) {
    if (op == PN_OP_IS_NULL) return parse_is(p, start, tree);
    if (op != PN_OP_BETWEEN && op != PN_OP_IN) {
        PN_TRY(parse_right(p, start, op, pn_op_level(op) + 1, tree));
        return op == PN_OP_LIKE || op == PN_OP_ILIKE ? parse_escape(p) : PENNON_OK;
    }
    pn_expr_list list = {0};
    pennon_status status = move_into(p, tree, &list);
    if (status == PENNON_OK)
        status = op == PN_OP_IN ? parse_in_list(p, &list) : parse_bounds(p, &list);
    return finish(p, start, &list, status, op, tree);
}

/* The operator that starts with `token`, or PN_OP_COUNT. */
static pn_op infix_operator(pn_token token) {
    if (pn_token_is(token, ",") || pn_token_is(token, ")")) return PN_OP_COUNT;
    if (pn_token_is(token, "or")) return PN_OP_OR;
    if (pn_token_is(token, "and")) return PN_OP_AND;
    if (pn_token_is(token, "is")) return PN_OP_IS_NULL;
    if (pn_token_is(token, "==")) return PN_OP_EQUAL;
    if (pn_token_is(token, "<>")) return PN_OP_NOT_EQUAL;
    bool negated = pn_token_is(token, "not");
    if (negated) token = pn_token_after(token);
    pn_op last = negated ? PN_OP_ILIKE : PN_OP_REMAINDER;
    for (pn_op op = negated ? PN_OP_BETWEEN : PN_OP_EQUAL; op <= last; op++) {
        if (pn_token_is(token, pn_op_name(op))) return op;
    }
    return PN_OP_COUNT;
}

/* Other dialects' operators are refused by name, so that they are not taken for typing errors. */
static pennon_status refuse_foreign_operator(parser *p) {
    static const char REGEX[] = "use regexp_like(text, pattern)";
    static const char BITS[] = "use AND, OR or arithmetic";
    static const char *const foreign[][3] = {{"xor", "XOR", "use (a) <> (b)"},
                                             {"rlike", "RLIKE", REGEX},
                                             {"regexp", "REGEXP", REGEX},
                                             {"similar", "SIMILAR TO", REGEX},
                                             {"<=>", "<=>", "use IS NOT DISTINCT FROM"},
                                             {"&&", "&&", "use AND"},
                                             {"&", "&", BITS},
                                             {"|", "|", BITS},
                                             {"^", "^", "use power(x, y) for a power"},
                                             {"<<", "<<", "multiply instead"},
                                             {">>", ">>", "divide instead"},
                                             {"~", "~", REGEX},
                                             {"!~", "!~", REGEX},
                                             {"->", "->", "write a struct's field as a.b"}};
    pn_token token = p->in.token;
    if (pn_token_is(token, "not")) token = pn_token_after(token);
    for (size_t i = 0; i < PN_COUNT(foreign); i++) {
        if (pn_token_is(token, foreign[i][0])) return refuse(p, foreign[i][1], foreign[i][2]);
    }
    return PENNON_OK;
}

static pennon_status parse_operators(parser *p, pn_level level, pennon_expr **tree) {
    for (;;) {
        pn_token start = p->in.token;
        pn_op op = infix_operator(start);
        if (op == PN_OP_COUNT) return refuse_foreign_operator(p);
        if (pn_op_level(op) < level) return PENNON_OK;
        bool negated = pn_lexer_take(&p->in, "not");
        (void)pn_lexer_next(&p->in);
        if (op == PN_OP_IS_NULL) negated = pn_lexer_take(&p->in, "not");
        PN_TRY(parse_operation(p, start, op, tree));
        if (negated) PN_TRY(wrap(p, PN_OP_NOT, tree));
    }
}

/* An expression whose operators bind at least as tightly as `level`. *tree starts as NULL. */
static pennon_status parse(parser *p, pn_level level, pennon_expr **tree) {
    if (p->depth == MAX_RECURSION)
        return pn_lexer_at(&p->in, p->in.token,
                           pn_unsupported(p->in.error, PENNON_REASON_LIMIT,
                                          "the filter is nested more than %d deep",
                                          PN_MAX_EXPR_DEPTH));
    p->depth++;
    PN_TRY(parse_operand(p, tree));
    PN_TRY(parse_operators(p, level, tree));
    p->depth--;
    return PENNON_OK;
}

pennon_status pennon_expr_parse(const char *sql, pennon_expr **out, pennon_error *error) {
    *out = NULL;
    parser p = {.in = pn_lexer_start(sql ? sql : "", error)};
    if (p.in.token.kind == PN_TOKEN_END)
        return pn_invalid(error, "the filter is empty; leave it out to keep every row");
    pennon_expr *tree = NULL;
    pennon_status status = parse(&p, PN_LEVEL_OR, &tree);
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
