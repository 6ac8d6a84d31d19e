/* Parsing the operators between operands, by precedence climbing. */
#include "expr/syntax/parser.h"

/* A level of a printed tree takes two: its operand, and the brackets around that. */
enum { MAX_RECURSION = 2 * PN_MAX_EXPR_DEPTH };

typedef struct infix infix;

/* Reads what follows the operator's first word. `list` holds the left operand. */
typedef pennon_status rest_parser(pn_parser *p, const infix *op, pn_expr_list *list);

struct infix {
    const char *word;
    pn_precedence level;
    const char *function;    /* NULL: the word names it */
    rest_parser *parse_rest; /* NULL: one operand */
    bool is_negated;
};

static pennon_status parse_right(pn_parser *p, const infix *op, pn_expr_list *list) {
    return pn_parse_into(p, op->level + 1, list);
}

/* A whole chain becomes one node, so its length is not bounded by the depth. */
static pennon_status parse_chain(pn_parser *p, const infix *op, pn_expr_list *list) {
    do {
        PN_TRY(parse_right(p, op, list));
    } while (pn_lexer_take(&p->in, op->word));
    return PENNON_OK;
}

static pennon_status parse_bounds(pn_parser *p, const infix *op, pn_expr_list *list) {
    PN_TRY(parse_right(p, op, list));
    PN_TRY(pn_lexer_expect(&p->in, "and"));
    return parse_right(p, op, list);
}

static pennon_status parse_in_list(pn_parser *p, const infix *op, pn_expr_list *list) {
    (void)op;
    PN_TRY(pn_lexer_expect(&p->in, "("));
    return pn_parse_items(p, ")", list);
}

static pennon_status parse_pattern(pn_parser *p, const infix *op, pn_expr_list *list) {
    PN_TRY(parse_right(p, op, list));
    if (!pn_lexer_take(&p->in, "escape")) return PENNON_OK;
    if (!pn_token_is_text(p->in.token)) return pn_lexer_expected(&p->in, "'\\'");
    if (!pn_bytes_equal(p->in.token.text, pn_bytes_of("'\\'")))
        return pn_lexer_refuse(&p->in, "an escape other than the backslash",
                               "write \\% and \\_ in the pattern");
    (void)pn_lexer_next(&p->in);
    return PENNON_OK;
}

static pennon_status parse_caseless(pn_parser *p, const infix *op, pn_expr_list *list) {
    PN_TRY(parse_right(p, op, list));
    return pn_parser_add(p, PN_OP_STRING, pn_bytes_of("i"), list);
}

static pennon_status parse_mirrored(pn_parser *p, const infix *op, pn_expr_list *list) {
    PN_TRY(parse_right(p, op, list));
    pennon_expr *left = list->items[0];
    list->items[0] = list->items[1];
    list->items[1] = left;
    return PENNON_OK;
}

static const infix OPERATORS[] = {
    {"or", PN_LEVEL_OR, .parse_rest = parse_chain},
    {"and", PN_LEVEL_AND, .parse_rest = parse_chain},
    {"is", .level = PN_LEVEL_IS},
    {"=", .level = PN_LEVEL_COMPARE},
    {"==", .level = PN_LEVEL_COMPARE},
    {"!=", .level = PN_LEVEL_COMPARE},
    {"<>", .level = PN_LEVEL_COMPARE},
    {"<", .level = PN_LEVEL_COMPARE},
    {"<=", .level = PN_LEVEL_COMPARE},
    {">", .level = PN_LEVEL_COMPARE},
    {">=", .level = PN_LEVEL_COMPARE},
    {"<=>", PN_LEVEL_COMPARE, "is_distinct_from", .is_negated = true},
    {"between", PN_LEVEL_COMPARE, .parse_rest = parse_bounds},
    {"in", PN_LEVEL_COMPARE, .parse_rest = parse_in_list},
    {"like", PN_LEVEL_COMPARE, .parse_rest = parse_pattern},
    {"ilike", PN_LEVEL_COMPARE, .parse_rest = parse_pattern},
    {"~~", PN_LEVEL_COMPARE, .function = "like"},
    {"~~*", PN_LEVEL_COMPARE, .function = "ilike"},
    {"!~~", PN_LEVEL_COMPARE, "like", .is_negated = true},
    {"!~~*", PN_LEVEL_COMPARE, "ilike", .is_negated = true},
    {"~", PN_LEVEL_COMPARE, .function = "regexp_like"},
    {"~*", PN_LEVEL_COMPARE, "regexp_like", .parse_rest = parse_caseless},
    {"!~", PN_LEVEL_COMPARE, "regexp_like", .is_negated = true},
    {"!~*", PN_LEVEL_COMPARE, "regexp_like", parse_caseless, .is_negated = true},
    {"@>", PN_LEVEL_COMPARE, .function = "array_has_all"},
    {"<@", PN_LEVEL_COMPARE, "array_has_all", .parse_rest = parse_mirrored},
    {"||", .level = PN_LEVEL_JOIN},
    {"|", .level = PN_LEVEL_BIT_OR},
    {"<<", .level = PN_LEVEL_SHIFT},
    {">>", .level = PN_LEVEL_SHIFT},
    {"&", .level = PN_LEVEL_BIT_AND},
    {"+", .level = PN_LEVEL_ADD},
    {"-", .level = PN_LEVEL_ADD},
    {"*", .level = PN_LEVEL_MULTIPLY},
    {"/", .level = PN_LEVEL_MULTIPLY},
    {"%", .level = PN_LEVEL_MULTIPLY},
};

/* The operator that starts with `token`, or NULL. */
static const infix *find_operator(pn_sql_token token) {
    bool after_not = pn_token_is(token, "not");
    if (after_not) token = pn_token_after(token);
    for (const infix *op = OPERATORS; op < OPERATORS + PN_COUNT(OPERATORS); op++) {
        if (!pn_token_is(token, op->word)) continue;
        bool takes_not = token.kind == PN_TOKEN_WORD && op->level == PN_LEVEL_COMPARE;
        return after_not && !takes_not ? NULL : op;
    }
    return NULL;
}

/* Other dialects' operators are refused by name, so that they are not taken for typing errors. */
static pennon_status refuse_foreign_operator(const pn_parser *p) {
    static const char REGEX[] = "use regexp_like(text, pattern)";
    static const char *const foreign[][3] = {
        {"xor", "XOR", "use (a) <> (b), or bit_xor(a, b) for bits"},
        {"rlike", "RLIKE", REGEX},
        {"regexp", "REGEXP", REGEX},
        {"similar", "SIMILAR TO", REGEX},
        {"collate", "COLLATE", "text is compared by code points"},
        {"&&", "&&", "use AND, or array_has_any(a, b) for lists"},
        {"^", "^", "use power(x, y) for a power, or bit_xor(a, b) for bits"},
        {"->", "->", "write a struct's field as a.b, and use json_get() on JSON"}};
    pn_sql_token token = p->in.token;
    if (pn_token_is(token, "not")) {
        token = pn_token_after(token);
        if (pn_token_is(token, "null"))
            return pn_lexer_refuse(&p->in, "NOT NULL", "write IS NOT NULL");
    }
    for (size_t i = 0; i < PN_COUNT(foreign); i++) {
        if (pn_token_is(token, foreign[i][0]))
            return pn_lexer_refuse(&p->in, foreign[i][1], foreign[i][2]);
    }
    return PENNON_OK;
}

static pennon_status parse_operation(pn_parser *p, pn_sql_token start, const infix *op,
                                     pennon_expr **tree) {
    pn_expr_list list = {0};
    pennon_status status = pn_parser_move(p, tree, &list);
    if (status == PENNON_OK) status = (op->parse_rest ? op->parse_rest : parse_right)(p, op, &list);
    return pn_parser_call(p, start, &list, status, op->function ? op->function : op->word, tree);
}

static pennon_status parse_is(pn_parser *p, pn_sql_token start, pennon_expr **tree) {
    static const infix distinct = {"is_distinct_from", .level = PN_LEVEL_IS};
    if (pn_lexer_take(&p->in, "null") || pn_lexer_take(&p->in, "unknown"))
        return pn_parser_wrap(p, "is_null", tree);
    if (pn_lexer_take(&p->in, "true")) return pn_parser_wrap(p, "is_true", tree);
    if (pn_lexer_take(&p->in, "false")) return pn_parser_wrap(p, "is_false", tree);
    if (!pn_lexer_take(&p->in, "distinct"))
        return pn_lexer_expected(&p->in, "NULL, TRUE, FALSE or DISTINCT FROM");
    PN_TRY(pn_lexer_expect(&p->in, "from"));
    return parse_operation(p, start, &distinct, tree);
}

static bool at_quantifier(const pn_parser *p, const infix *op) {
    const pn_sql_token word = p->in.token;
    return op->level == PN_LEVEL_COMPARE && !op->function && !op->parse_rest &&
           (pn_token_is(word, "any") || pn_token_is(word, "some") || pn_token_is(word, "all")) &&
           pn_token_is(pn_token_after(word), "(");
}

/* Makes *tree, a left operand, a lambda that compares it with an item. */
static pennon_status compare_with_item(pn_parser *p, const infix *op, bool negated,
                                       pennon_expr **tree) {
    const pn_bytes item = pn_bytes_of("_item");
    pn_expr_list sides = {0};
    pennon_status status = pn_parser_move(p, tree, &sides);
    if (status == PENNON_OK) status = pn_parser_add(p, PN_OP_PARAMETER, item, &sides);
    PN_TRY(pn_parser_call(p, p->in.token, &sides, status, op->word, tree));
    if (negated) PN_TRY(pn_parser_wrap(p, "not", tree));
    return pn_parser_rewrap(p, &(pennon_expr){.op = PN_OP_LAMBDA, .text = item}, tree);
}

/* x = ANY(l) is array_has(l, x), which an index can answer. Otherwise ANY is array_any_match(), and
 * ALL holds where no item fails. */
static pennon_status parse_quantifier(pn_parser *p, const infix *op, pennon_expr **tree) {
    const pn_sql_token start = pn_lexer_next(&p->in);
    const bool is_all = pn_token_is(start, "all"), is_member = !is_all && op->word[0] == '=';
    if (!is_member) PN_TRY(compare_with_item(p, op, is_all, tree));
    (void)pn_lexer_next(&p->in);
    pennon_expr *left = *tree;
    pn_expr_list list = {0};
    pennon_status status = pn_parse_into(p, PN_LEVEL_OR, &list);
    if (status == PENNON_OK) status = pn_lexer_expect(&p->in, ")");
    if (status == PENNON_OK) status = pn_expr_list_add(&list, pn_expr_retain(left), p->in.error);
    pennon_expr_close(left);
    PN_TRY(
        pn_parser_call(p, start, &list, status, is_member ? "array_has" : "array_any_match", tree));
    return is_all ? pn_parser_wrap(p, "not", tree) : PENNON_OK;
}

static pennon_status parse_operators(pn_parser *p, pn_precedence level, pennon_expr **tree) {
    for (;;) {
        pn_sql_token start = p->in.token;
        if (pn_token_is(start, ",") || pn_token_is(start, ")")) return PENNON_OK;
        const infix *op = find_operator(start);
        if (!op) return refuse_foreign_operator(p);
        if (op->level < level) return PENNON_OK;
        bool negated = pn_lexer_take(&p->in, "not") || op->is_negated;
        (void)pn_lexer_next(&p->in);
        if (op->level == PN_LEVEL_IS) {
            negated = pn_lexer_take(&p->in, "not");
            PN_TRY(parse_is(p, start, tree));
        } else {
            PN_TRY(at_quantifier(p, op) ? parse_quantifier(p, op, tree)
                                        : parse_operation(p, start, op, tree));
        }
        if (negated) PN_TRY(pn_parser_wrap(p, "not", tree));
    }
}

pennon_status pn_parse(pn_parser *p, pn_precedence level, pennon_expr **tree) {
    if (p->depth == MAX_RECURSION)
        return pn_lexer_at(&p->in, p->in.token,
                           pn_unsupported(p->in.error, PENNON_REASON_LIMIT,
                                          "the filter is nested more than %d deep",
                                          PN_MAX_EXPR_DEPTH));
    p->depth++;
    PN_TRY(pn_parse_operand(p, tree));
    PN_TRY(parse_operators(p, level, tree));
    p->depth--;
    return PENNON_OK;
}
