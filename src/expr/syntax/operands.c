/* Parsing names and literals, and the signs and suffixes around them. */
#include "expr/syntax/parser.h"
#include "expr/time/calendar.h"

/* Makes what the parser's scratch text holds a leaf, or a field of *tree. */
static pennon_status make_leaf(pn_parser *p, pn_sql_token token, pn_op op, pennon_expr **tree) {
    if (p->unquoted.failed) return pn_out_of_memory(p->in.error);
    pn_bytes text = {(const uint8_t *)p->unquoted.data, p->unquoted.size};
    pennon_expr *parent = *tree;
    pennon_status status = op == PN_OP_FIELD    ? pn_expr_field(parent, text, tree, p->in.error)
                           : op == PN_OP_BINARY ? pn_expr_from_hex(text, tree, p->in.error)
                                                : pn_expr_leaf(op, text, tree, p->in.error);
    pennon_expr_close(parent);
    if (status == PENNON_OK) (*tree)->in_double_quotes = token.text.data[0] == '"';
    return pn_lexer_at(&p->in, token, status);
}

/* Takes a word or a quoted token. */
static pennon_status take_text(pn_parser *p, pn_op op, pennon_expr **tree) {
    pn_sql_token token = pn_lexer_next(&p->in);
    p->unquoted.size = 0;
    pn_token_unquote(token, &p->unquoted);
    return make_leaf(p, token, op, tree);
}

/* 1L is 1. */
static pennon_status take_number(pn_parser *p, const char *sign, pennon_expr **tree) {
    pn_sql_token token = pn_lexer_next(&p->in);
    const pn_bytes text = token.text;
    p->unquoted.size = 0;
    pn_text_add(&p->unquoted, sign);
    pn_text_add_bytes(&p->unquoted, text.data, text.size - (text.data[text.size - 1] == 'L'));
    return make_leaf(p, token, PN_OP_NUMBER, tree);
}

/* X'f' is X'0f'. */
static pennon_status take_hex(pn_parser *p, pennon_expr **tree) {
    pn_sql_token token = pn_lexer_next(&p->in);
    size_t digits = token.text.size - 2 - (token.text.data[1] == '\'');
    p->unquoted.size = 0;
    pn_text_add(&p->unquoted, digits % 2 ? "0" : "");
    pn_text_add_bytes(&p->unquoted, token.text.data + 2, digits);
    return make_leaf(p, token, PN_OP_BINARY, tree);
}

static pennon_status parse_typed_literal(pn_parser *p, pennon_expr **tree) {
    bool has_precision = pn_token_is(pn_token_after(p->in.token), "(");
    pn_sql_type type;
    PN_TRY(pn_lexer_take_type(&p->in, &type));
    if (!pn_token_is_text(p->in.token))
        return pn_lexer_expected(&p->in, "a value in single quotes");
    PN_TRY(take_text(p, PN_OP_STRING, tree));
    const char *point = strpbrk(pn_expr_text(*tree), ".,");
    if (type.scale == 6 && !has_precision && point && strspn(point + 1, "0123456789") > 6)
        type.scale = PN_NANO_DIGITS; /* the default unit would drop digits */
    return pn_parser_rewrap(p, &(pennon_expr){.op = PN_OP_CAST, .type = type}, tree);
}

/* INTERVAL '7 days', INTERVAL '7' DAY or INTERVAL -7 DAY. */
static pennon_status parse_interval(pn_parser *p, pennon_expr **tree) {
    p->unquoted.size = 0;
    if (pn_lexer_take(&p->in, "-")) pn_text_add(&p->unquoted, "-");
    pn_sql_token amount = pn_lexer_next(&p->in);
    if (amount.kind == PN_TOKEN_NUMBER) amount.kind = PN_TOKEN_WORD;
    pn_token_unquote(amount, &p->unquoted);
    pn_time_part unit;
    if (p->in.token.kind == PN_TOKEN_WORD && pn_time_part_find(p->in.token.text, &unit)) {
        pn_text_add(&p->unquoted, " ");
        pn_token_unquote(pn_lexer_next(&p->in), &p->unquoted);
    }
    PN_TRY(make_leaf(p, amount, PN_OP_STRING, tree));
    return pn_parser_wrap(p, "interval", tree);
}

/* `interval` may also be a column, from which a number is subtracted. */
static bool starts_interval(pn_sql_token amount) {
    if (!pn_token_is(amount, "-"))
        return pn_token_is_text(amount) || amount.kind == PN_TOKEN_NUMBER;
    amount = pn_token_after(amount);
    pn_time_part unit;
    return amount.kind == PN_TOKEN_NUMBER && pn_time_part_find(pn_token_after(amount).text, &unit);
}

/* `select` may also be a column, but then no value follows it. */
static bool starts_subquery(pn_sql_token token, pn_sql_token next) {
    static const char *const operators[] = {"and", "or",   "not",   "is",     "in",
                                            "as",  "like", "ilike", "between"};
    if (!pn_token_is(token, "select")) return false;
    if (pn_token_is(next, "*")) return pn_token_is(pn_token_after(next), "from");
    for (size_t i = 0; i < PN_COUNT(operators); i++) {
        if (pn_token_is(next, operators[i])) return false;
    }
    return next.kind != PN_TOKEN_END && next.kind != PN_TOKEN_SYMBOL;
}

static pennon_status parse_list(pn_parser *p, pennon_expr **tree) {
    pn_sql_token start = pn_lexer_next(&p->in);
    pn_expr_list list = {0};
    return pn_parser_apply(p, start, &list, pn_parse_items(p, "]", &list),
                           pn_function_of(PN_OP_MAKE_ARRAY), tree);
}

static pennon_status parse_name(pn_parser *p, pennon_expr **tree) {
    static const char *const clocks[] = {"current_date", "current_time", "current_timestamp"};
    const pn_sql_token word = p->in.token;
    for (size_t i = 0; i < PN_COUNT(clocks); i++) {
        if (pn_lexer_take(&p->in, clocks[i]))
            return pn_parser_call(p, word, &(pn_expr_list){0}, PENNON_OK, clocks[i], tree);
    }
    const pn_parameter_name *parameter = p->parameters;
    while (parameter && !pn_bytes_equal(parameter->name, word.text)) parameter = parameter->outer;
    return take_text(p, parameter ? PN_OP_PARAMETER : PN_OP_COLUMN, tree);
}

static pennon_status parse_word(pn_parser *p, pennon_expr **tree) {
    pn_sql_token word = p->in.token, next = pn_token_after(word);
    for (pn_op op = PN_OP_NULL; op <= PN_OP_FALSE; op++) {
        if (pn_lexer_take(&p->in, pn_op_name(op)))
            return pn_expr_leaf(op, (pn_bytes){0}, tree, p->in.error);
    }
    if (pn_token_is(word, "case")) return pn_parse_case(p, tree);
    if (pn_token_is(word, "and") || pn_token_is(word, "or"))
        return pn_lexer_expected(&p->in, "a value");
    if (pn_lexer_at_typed_literal(&p->in)) return parse_typed_literal(p, tree);
    if (pn_token_is(next, "(")) return pn_parse_call(p, tree);
    if (pn_token_is(next, "[") && pn_lexer_take(&p->in, "array")) return parse_list(p, tree);
    if (starts_interval(next) && pn_lexer_take(&p->in, "interval")) return parse_interval(p, tree);
    if (pn_token_is_text(next) && pn_lexer_take(&p->in, "jsonb")) {
        PN_TRY(take_text(p, PN_OP_STRING, tree));
        return pn_parser_wrap(p, "jsonb", tree);
    }
    if (starts_subquery(word, next))
        return pn_lexer_refuse(&p->in, "a subquery", "run it first, and list its values");
    return parse_name(p, tree);
}

static pennon_status parse_atom(pn_parser *p, pennon_expr **tree) {
    switch (p->in.token.kind) {
    case PN_TOKEN_WORD: return parse_word(p, tree);
    case PN_TOKEN_NAME:
        if (pn_token_is(pn_token_after(p->in.token), "("))
            return pn_lexer_refuse(&p->in, "a function's name in quotes", "leave them out");
        return take_text(p, PN_OP_COLUMN, tree);
    case PN_TOKEN_STRING: return take_text(p, PN_OP_STRING, tree);
    case PN_TOKEN_NUMBER: return take_number(p, "", tree);
    case PN_TOKEN_HEX: return take_hex(p, tree);
    default: break;
    }
    if (pn_token_is(p->in.token, "[")) return parse_list(p, tree);
    if (!pn_lexer_take(&p->in, "(")) return pn_lexer_expected(&p->in, "a value");
    PN_TRY(pn_parse(p, PN_LEVEL_OR, tree));
    if (pn_token_is(p->in.token, ","))
        return pn_lexer_refuse(&p->in, "a tuple", "compare its parts one by one, joined by AND");
    return pn_lexer_expect(&p->in, ")");
}

/* A bound of a slice, which is `absent` if `end` comes at once. */
static pennon_status parse_bound(pn_parser *p, const char *end, const char *absent,
                                 pn_expr_list *list) {
    if (pn_token_is(p->in.token, end))
        return pn_parser_add(p, PN_OP_NUMBER, pn_bytes_of(absent), list);
    return pn_parse_into(p, PN_LEVEL_OR, list);
}

/* [i], [from:to] or [from:to:step], after the opening bracket. */
static pennon_status parse_subscripts(pn_parser *p, pn_expr_list *list) {
    PN_TRY(parse_bound(p, ":", "1", list));
    if (pn_lexer_take(&p->in, ":")) PN_TRY(parse_bound(p, "]", "-1", list));
    if (pn_lexer_take(&p->in, ":")) PN_TRY(pn_parse_into(p, PN_LEVEL_OR, list));
    return pn_lexer_expect(&p->in, "]");
}

static pennon_status parse_zone(pn_parser *p, pn_expr_list *list) {
    PN_TRY(pn_lexer_expect(&p->in, "time"));
    PN_TRY(pn_lexer_expect(&p->in, "zone"));
    if (!pn_token_is_text(p->in.token))
        return pn_lexer_expected(&p->in, "a zone such as 'Asia/Tokyo'");
    pennon_expr *zone = NULL;
    PN_TRY(take_text(p, PN_OP_STRING, &zone));
    return pn_expr_list_add(list, zone, p->in.error);
}

static pennon_status parse_suffixes(pn_parser *p, pennon_expr **tree) {
    for (;;) {
        pn_sql_token start = p->in.token;
        if (pn_lexer_take(&p->in, ".")) {
            const pn_token_kind kind = p->in.token.kind;
            if (kind != PN_TOKEN_WORD && kind != PN_TOKEN_NAME && kind != PN_TOKEN_STRING)
                return pn_lexer_expected(&p->in, "the name of a field");
            PN_TRY(take_text(p, PN_OP_FIELD, tree));
        } else if (pn_lexer_take(&p->in, "::")) {
            PN_TRY(pn_parse_cast_type(p, PN_OP_CAST, tree));
        } else if (pn_lexer_take(&p->in, "[") || pn_lexer_take(&p->in, "at")) {
            bool is_zone = start.kind == PN_TOKEN_WORD;
            pn_expr_list list = {0};
            pennon_status status = pn_parser_move(p, tree, &list);
            if (status == PENNON_OK) status = (is_zone ? parse_zone : parse_subscripts)(p, &list);
            const char *name = list.count == 2 ? "array_element" : "array_slice";
            PN_TRY(pn_parser_call(p, start, &list, status, is_zone ? "at_time_zone" : name, tree));
        } else {
            return PENNON_OK;
        }
    }
}

pennon_status pn_parse_operand(pn_parser *p, pennon_expr **tree) {
    if (pn_lexer_take(&p->in, "not")) {
        PN_TRY(pn_parse(p, PN_LEVEL_NOT, tree));
        return pn_parser_wrap(p, "not", tree);
    }
    if (pn_lexer_take(&p->in, "+")) return pn_parse(p, PN_LEVEL_NEGATE, tree);
    bool is_tilde = pn_lexer_take(&p->in, "~"); /* which in Lance is NOT, too */
    if (!is_tilde && !pn_lexer_take(&p->in, "-")) {
        PN_TRY(parse_atom(p, tree));
    } else if (!is_tilde && p->in.token.kind == PN_TOKEN_NUMBER) {
        PN_TRY(take_number(p, "-", tree));
    } else {
        PN_TRY(pn_parse(p, PN_LEVEL_NEGATE, tree));
        return pn_parser_wrap(p, is_tilde ? "not" : "negate", tree);
    }
    return parse_suffixes(p, tree);
}
