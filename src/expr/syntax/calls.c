/* Parsing calls, with the keywords that SQL puts among the arguments of some, and CASE. */
#include "expr/functions/function.h"
#include "expr/syntax/parser.h"

pennon_status pn_parse_cast_type(pn_parser *p, pn_op op, pennon_expr **tree) {
    if (op == PN_OP_CAST && (pn_lexer_take(&p->in, "jsonb") || pn_lexer_take(&p->in, "json")))
        return pn_parser_wrap(p, "jsonb", tree);
    pn_sql_type type;
    PN_TRY(pn_lexer_take_type(&p->in, &type));
    return pn_parser_rewrap(p, &(pennon_expr){.op = op, .type = type}, tree);
}

static pennon_status parse_cast(pn_parser *p, pn_op op, pennon_expr **tree) {
    PN_TRY(pn_parse(p, PN_LEVEL_OR, tree));
    PN_TRY(pn_lexer_expect(&p->in, "as"));
    PN_TRY(pn_parse_cast_type(p, op, tree));
    return pn_lexer_expect(&p->in, ")");
}

static void swap_first_two(pn_expr_list *list) {
    pennon_expr *first = list->items[0];
    list->items[0] = list->items[1];
    list->items[1] = first;
}

/* Each of these reads the arguments, and may change the function that they are for. */
typedef pennon_status form_parser(pn_parser *p, pn_expr_list *list, const char **function);

static pennon_status take_argument_after(pn_parser *p, const char *keyword, pn_expr_list *list) {
    bool follows = pn_lexer_take(&p->in, keyword) || pn_lexer_take(&p->in, ",");
    return follows ? pn_parse_into(p, PN_LEVEL_OR, list) : PENNON_OK;
}

/* EXTRACT(YEAR FROM t) */
static pennon_status parse_extract(pn_parser *p, pn_expr_list *list, const char **function) {
    *function = "date_part";
    PN_TRY(p->in.token.kind == PN_TOKEN_WORD
               ? pn_parser_add(p, PN_OP_STRING, pn_lexer_next(&p->in).text, list)
               : pn_parse_into(p, PN_LEVEL_OR, list));
    return take_argument_after(p, "from", list);
}

/* SUBSTRING(s FROM 2 FOR 3) */
static pennon_status parse_substring(pn_parser *p, pn_expr_list *list, const char **function) {
    *function = "substr";
    PN_TRY(pn_parse_into(p, PN_LEVEL_OR, list));
    if (pn_token_is(p->in.token, "for"))
        PN_TRY(pn_parser_add(p, PN_OP_NUMBER, pn_bytes_of("1"), list));
    PN_TRY(take_argument_after(p, "from", list));
    return take_argument_after(p, "for", list);
}

/* OVERLAY(s PLACING t FROM 2 FOR 3) */
static pennon_status parse_overlay(pn_parser *p, pn_expr_list *list, const char **function) {
    *function = "overlay";
    PN_TRY(pn_parse_into(p, PN_LEVEL_OR, list));
    PN_TRY(take_argument_after(p, "placing", list));
    PN_TRY(take_argument_after(p, "from", list));
    return take_argument_after(p, "for", list);
}

/* POSITION(t IN s) */
static pennon_status parse_position(pn_parser *p, pn_expr_list *list, const char **function) {
    *function = "strpos";
    PN_TRY(pn_parse_into(p, PN_LEVEL_JOIN, list));
    bool is_reversed = pn_token_is(p->in.token, "in");
    PN_TRY(take_argument_after(p, "in", list));
    if (is_reversed) swap_first_two(list);
    return PENNON_OK;
}

/* TRIM(LEADING 'x' FROM s) */
static pennon_status parse_trim(pn_parser *p, pn_expr_list *list, const char **function) {
    *function = pn_lexer_take(&p->in, "leading")    ? "ltrim"
                : pn_lexer_take(&p->in, "trailing") ? "rtrim"
                                                    : "btrim";
    (void)pn_lexer_take(&p->in, "both");
    (void)pn_lexer_take(&p->in, "from");
    PN_TRY(pn_parse_into(p, PN_LEVEL_OR, list));
    bool is_reversed = pn_token_is(p->in.token, "from");
    PN_TRY(take_argument_after(p, "from", list));
    if (is_reversed) swap_first_two(list);
    return PENNON_OK;
}

static form_parser *find_form(pn_sql_token name) {
    static const struct {
        const char *name;
        form_parser *parse;
    } forms[] = {{"extract", parse_extract},   {"substring", parse_substring},
                 {"substr", parse_substring},  {"overlay", parse_overlay},
                 {"position", parse_position}, {"trim", parse_trim}};
    for (size_t i = 0; i < PN_COUNT(forms); i++) {
        if (pn_token_is(name, forms[i].name)) return forms[i].parse;
    }
    return NULL;
}

/* x -> x + 1 */
static pennon_status parse_lambda(pn_parser *p, pennon_expr **tree) {
    bool in_brackets = pn_lexer_take(&p->in, "(");
    if (p->in.token.kind != PN_TOKEN_WORD)
        return pn_lexer_expected(&p->in, "a lambda such as x -> x > 0");
    const pn_parameter_name parameter = {pn_lexer_next(&p->in).text, p->parameters};
    if (in_brackets && pn_token_is(p->in.token, ","))
        return pn_lexer_refuse(&p->in, "a lambda of two parameters", "it is given the item alone");
    if (in_brackets) PN_TRY(pn_lexer_expect(&p->in, ")"));
    PN_TRY(pn_lexer_expect(&p->in, "->"));
    p->parameters = &parameter;
    pennon_status status = pn_parse(p, PN_LEVEL_OR, tree);
    p->parameters = parameter.outer;
    PN_TRY(status);
    return pn_parser_rewrap(p, &(pennon_expr){.op = PN_OP_LAMBDA, .text = parameter.name}, tree);
}

/* *tree is borrowed for the lambda. */
static pennon_status parse_list_and_lambda(pn_parser *p, pn_expr_list *list, pennon_expr **tree) {
    PN_TRY(pn_parse_into(p, PN_LEVEL_OR, list));
    PN_TRY(pn_lexer_expect(&p->in, ","));
    PN_TRY(parse_lambda(p, tree));
    PN_TRY(pn_parser_move(p, tree, list));
    return pn_lexer_expect(&p->in, ")");
}

/* Lance takes them before the argument of any function. Each may also be a column. */
static bool at_distinct_or_all(const pn_lexer *in) {
    const pn_sql_token next = pn_token_after(in->token);
    if (!pn_token_is(in->token, "distinct") && !pn_token_is(in->token, "all")) return false;
    if (next.kind == PN_TOKEN_SYMBOL) return false;
    return pn_token_is(pn_token_after(next), ")") || pn_token_is(pn_token_after(next), ",");
}

pennon_status pn_parse_call(pn_parser *p, pennon_expr **tree) {
    pn_sql_token name = pn_lexer_next(&p->in);
    (void)pn_lexer_next(&p->in);
    if (pn_token_is(name, "cast")) return parse_cast(p, PN_OP_CAST, tree);
    if (pn_token_is(name, "try_cast") || pn_token_is(name, "safe_cast"))
        return parse_cast(p, PN_OP_TRY_CAST, tree);
    pn_expr_list list = {0};
    form_parser *parse_form = find_form(name);
    if (parse_form) {
        const char *chosen = NULL;
        pennon_status status = parse_form(p, &list, &chosen);
        if (status == PENNON_OK) status = pn_lexer_expect(&p->in, ")");
        return pn_parser_call(p, name, &list, status, chosen, tree);
    }
    const pn_function *function;
    PN_TRY(pn_lexer_at(&p->in, name, pn_function_find(name.text, &function, p->in.error)));
    if (pn_function_op(function) < PN_OP_COALESCE) {
        p->in.token = name;
        return pn_lexer_expected(&p->in, "a value");
    }
    if (at_distinct_or_all(&p->in))
        return pn_lexer_refuse(&p->in, "DISTINCT or ALL", "leave it out");
    pennon_status status = pn_takes_lambda(function) ? parse_list_and_lambda(p, &list, tree)
                                                     : pn_parse_items(p, ")", &list);
    pennon_expr_close(*tree);
    return pn_parser_apply(p, name, &list, status, function, tree);
}

/* With a subject, WHEN x stands for WHEN subject = x. */
static pennon_status parse_when(pn_parser *p, const pennon_expr *subject, pn_expr_list *list) {
    if (!subject) return pn_parse_into(p, PN_LEVEL_OR, list);
    pn_sql_token start = p->in.token;
    pn_expr_list sides = {0};
    pennon_expr *test;
    pennon_status status = pn_expr_list_add(&sides, pn_expr_retain(subject), p->in.error);
    if (status == PENNON_OK) status = pn_parse_into(p, PN_LEVEL_OR, &sides);
    PN_TRY(pn_parser_call(p, start, &sides, status, "=", &test));
    return pn_expr_list_add(list, test, p->in.error);
}

static pennon_status parse_branches(pn_parser *p, pennon_expr **subject, pn_expr_list *list) {
    if (!pn_token_is(p->in.token, "when")) PN_TRY(pn_parse(p, PN_LEVEL_OR, subject));
    PN_TRY(pn_lexer_expect(&p->in, "when"));
    do {
        PN_TRY(parse_when(p, *subject, list));
        PN_TRY(pn_lexer_expect(&p->in, "then"));
        PN_TRY(pn_parse_into(p, PN_LEVEL_OR, list));
    } while (pn_lexer_take(&p->in, "when"));
    if (pn_lexer_take(&p->in, "else")) PN_TRY(pn_parse_into(p, PN_LEVEL_OR, list));
    return pn_lexer_expect(&p->in, "end");
}

pennon_status pn_parse_case(pn_parser *p, pennon_expr **tree) {
    pn_sql_token start = pn_lexer_next(&p->in);
    pn_expr_list list = {0};
    pennon_expr *subject = NULL;
    pennon_status status = parse_branches(p, &subject, &list);
    pennon_expr_close(subject);
    return pn_parser_call(p, start, &list, status, "case", tree);
}
