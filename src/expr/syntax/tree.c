#include "expr/syntax/tree.h"

#include "base/utf8.h"
#include "expr/functions/function.h"
#include "expr/syntax/lexer.h"

/* The binder checks the operands' types, so only their number is given here. */
#define OPERATOR(id, ...) [id] = {__VA_ARGS__, .op = id}
static const pn_function OPERATORS[PN_OP_CASE + 1] = {
    OPERATOR(PN_OP_NULL, "null"),
    OPERATOR(PN_OP_TRUE, "true"),
    OPERATOR(PN_OP_FALSE, "false"),
    OPERATOR(PN_OP_NUMBER, "number"),
    OPERATOR(PN_OP_STRING, "string"),
    OPERATOR(PN_OP_BINARY, "binary"),
    OPERATOR(PN_OP_COLUMN, "column"),
    OPERATOR(PN_OP_PARAMETER, "parameter"),
    OPERATOR(PN_OP_FIELD, "field"),
    OPERATOR(PN_OP_LAMBDA, "lambda"),
    OPERATOR(PN_OP_CAST, "cast"),
    OPERATOR(PN_OP_TRY_CAST, "try_cast"),
    OPERATOR(PN_OP_OR, "or", "a*"),
    OPERATOR(PN_OP_AND, "and", "a*"),
    OPERATOR(PN_OP_NOT, "not", "a"),
    OPERATOR(PN_OP_IS_NULL, "is_null", "a"),
    OPERATOR(PN_OP_IS_TRUE, "is_true", "a"),
    OPERATOR(PN_OP_IS_FALSE, "is_false", "a"),
    OPERATOR(PN_OP_IS_DISTINCT, "is_distinct_from", "aa"),
    OPERATOR(PN_OP_EQUAL, "=", "aa", .aliases = "=="),
    OPERATOR(PN_OP_NOT_EQUAL, "!=", "aa", .aliases = "<>"),
    OPERATOR(PN_OP_LESS, "<", "aa"),
    OPERATOR(PN_OP_LESS_EQUAL, "<=", "aa"),
    OPERATOR(PN_OP_GREATER, ">", "aa"),
    OPERATOR(PN_OP_GREATER_EQUAL, ">=", "aa"),
    OPERATOR(PN_OP_BETWEEN, "between", "aaa"),
    OPERATOR(PN_OP_IN, "in", "a*"),
    OPERATOR(PN_OP_LIKE, "like", "aa"),
    OPERATOR(PN_OP_ILIKE, "ilike", "aa"),
    OPERATOR(PN_OP_JOIN, "||", "aa"),
    OPERATOR(PN_OP_ADD, "+", "aa"),
    OPERATOR(PN_OP_SUBTRACT, "-", "aa"),
    OPERATOR(PN_OP_MULTIPLY, "*", "aa"),
    OPERATOR(PN_OP_DIVIDE, "/", "aa"),
    OPERATOR(PN_OP_REMAINDER, "%", "aa"),
    OPERATOR(PN_OP_NEGATE, "negate", "a"),
    OPERATOR(PN_OP_CASE, "case", "aa*"),
};

const pn_function *pn_function_of(pn_op op) {
    return op <= PN_OP_CASE ? &OPERATORS[op] : pn_function_with_op(op);
}

const char *pn_op_name(pn_op op) { return pn_function_of(op)->name; }

const char *pn_expr_name(const pennon_expr *expr) {
    return expr->function ? expr->function->name : pn_op_name(expr->op);
}

bool pn_is_word(pn_bytes text, const char *word) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        if (!word[i] || (c >= 'A' && c <= 'Z' ? c | 0x20 : c) != word[i]) return false;
    }
    return !word[text.size];
}

pennon_status pn_function_find(pn_bytes name, const pn_function **out, pennon_error *error) {
    for (*out = &OPERATORS[PN_OP_OR]; *out <= &OPERATORS[PN_OP_CASE]; ++*out) {
        if (pn_function_is_called(*out, name)) return PENNON_OK;
    }
    *out = pn_function_called(name);
    if (*out) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_FILTER,
                          "the function '%.*s' is not supported; docs/filters.md lists those that "
                          "are",
                          (int)pn_min(name.size, 100), name.data);
}

pennon_expr *pn_expr_retain(const pennon_expr *expr) {
    pennon_expr *shared = (pennon_expr *)expr;
    if (shared) pn_refs_add(&shared->refs);
    return shared;
}

void pennon_expr_close(pennon_expr *expr) {
    if (!expr || !pn_refs_drop(&expr->refs)) return;
    for (size_t i = 0; i < expr->count; i++) pennon_expr_close((pennon_expr *)expr->args[i]);
    pn_free(expr);
}

static bool merges(pn_op op, const pennon_expr *arg) {
    return arg->op == op && (op == PN_OP_AND || op == PN_OP_OR);
}

/* A node, its arguments and its text are one block. */
static pennon_status new_node(pn_op op, pn_bytes text, const pennon_expr *const *args, size_t count,
                              pennon_expr **out, pennon_error *error) {
    *out = NULL;
    size_t room = 0, nodes = 1, depth = 1;
    for (size_t i = 0; i < count; i++) {
        bool merged = merges(op, args[i]);
        room += merged ? args[i]->count : 1;
        nodes += args[i]->node_count - merged;
        depth = pn_max(depth, args[i]->depth + !merged);
    }
    if (depth > PN_MAX_EXPR_DEPTH)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "the filter is nested more than %d deep",
                              PN_MAX_EXPR_DEPTH);
    if (nodes > PN_MAX_EXPR_NODES)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "the filter has more than %d parts",
                              PN_MAX_EXPR_NODES);

    pennon_expr *node = pn_calloc(1, sizeof *node + room * sizeof(void *) + text.size + 1);
    if (!node) return pn_out_of_memory(error);
    node->refs = 1;
    node->op = op;
    node->depth = (uint32_t)depth;
    node->node_count = nodes;
    node->text = (pn_bytes){(const uint8_t *)(node->args + room), text.size};
    pn_copy((void *)(node->args + room), text.data, text.size);
    for (size_t i = 0; i < count; i++) {
        bool merged = merges(op, args[i]);
        for (size_t j = 0; j < (merged ? args[i]->count : 1); j++)
            node->args[node->count++] = pn_expr_retain(merged ? args[i]->args[j] : args[i]);
    }
    *out = node;
    return PENNON_OK;
}

static pennon_status check_text(pn_op op, pn_bytes text, pennon_error *error) {
    if (op == PN_OP_NUMBER) {
        pn_number number;
        pn_number_form form = pn_number_parse(text, &number);
        if (form == PN_OVERLONG_FORM)
            return pn_unsupported(error, PENNON_REASON_LIMIT, "a number has more than %d digits",
                                  PN_MAX_DIGITS);
        if (form == PN_NOT_A_NUMBER || text.data[0] == '+')
            return pn_invalid(error, "'%.*s' is not a number", (int)pn_min(text.size, 100),
                              text.data);
    } else if (op == PN_OP_PARAMETER || op == PN_OP_LAMBDA) {
        if (!pn_is_utf8(text) || !pn_is_bare_word(text))
            return pn_invalid(error, "the name of a lambda's parameter must be a word");
    } else if (op != PN_OP_BINARY && text.size) {
        if (!pn_is_utf8(text) || memchr(text.data, 0, text.size))
            return pn_invalid(error, "text and names must be UTF-8 without NULs");
    }
    return PENNON_OK;
}

pennon_status pn_expr_leaf(pn_op op, pn_bytes text, pennon_expr **out, pennon_error *error) {
    *out = NULL;
    PN_TRY(check_text(op, text, error));
    return new_node(op, text, NULL, 0, out, error);
}

pennon_status pn_expr_rewrap(const pennon_expr *model, const pennon_expr *inner, pennon_expr **out,
                             pennon_error *error) {
    *out = NULL;
    PN_TRY(check_text(model->op, model->text, error));
    PN_TRY(new_node(model->op, model->text, &inner, 1, out, error));
    (*out)->type = model->type;
    return PENNON_OK;
}

pennon_status pn_expr_field(const pennon_expr *parent, pn_bytes name, pennon_expr **out,
                            pennon_error *error) {
    return pn_expr_rewrap(&(pennon_expr){.op = PN_OP_FIELD, .text = name}, parent, out, error);
}

pennon_status pn_expr_cast(pn_op op, const pennon_expr *value, pn_sql_type type, pennon_expr **out,
                           pennon_error *error) {
    return pn_expr_rewrap(&(pennon_expr){.op = op, .type = type}, value, out, error);
}

pennon_status pn_expr_typed(pn_sql_type type, const char *text, pennon_expr **out,
                            pennon_error *error) {
    *out = NULL;
    pennon_expr *string;
    PN_TRY(pn_expr_leaf(PN_OP_STRING, pn_bytes_of(text), &string, error));
    pennon_status status = pn_expr_cast(PN_OP_CAST, string, type, out, error);
    pennon_expr_close(string);
    return status;
}

static pennon_status check_args(const pn_function *function, const pennon_expr *const *args,
                                size_t count, pennon_error *error) {
    const char *letters = function->parameters;
    size_t least = strcspn(letters, "|*"), most = strlen(letters) - (letters[least] == '|');
    if (count < least || (count > most && !strchr(letters, '*'))) {
        size_t bound = count < least ? least : most;
        const char *limit = !letters[least] ? "" : count < least ? "at least " : "at most ";
        return pn_invalid(error, "'%s' takes %s%zu argument%s, not %zu", function->name, limit,
                          bound, bound == 1 ? "" : "s", count);
    }
    for (size_t i = 0; i < count; i++) {
        bool is_lambda = args[i]->op == PN_OP_LAMBDA;
        if (is_lambda != (i == 1 && pn_takes_lambda(function)))
            return pn_invalid(error, "argument %zu of '%s' must %s a lambda such as x -> x > 0",
                              i + 1, function->name, is_lambda ? "not be" : "be");
    }
    return PENNON_OK;
}

pennon_status pn_expr_apply(const pn_function *function, const pennon_expr *const *args,
                            size_t count, pennon_expr **out, pennon_error *error) {
    const pn_op op = pn_function_op(function);
    *out = NULL;
    PN_TRY(check_args(function, args, count, error));
    if (count == 1 && (op == PN_OP_AND || op == PN_OP_OR)) {
        *out = pn_expr_retain(args[0]);
        return PENNON_OK;
    }
    if (count == 2 && op == PN_OP_ARRAY_ELEMENT && args[1]->op == PN_OP_STRING)
        return pn_expr_field(args[0], args[1]->text, out, error);
    PN_TRY(new_node(op, (pn_bytes){0}, args, count, out, error));
    (*out)->function = function;
    return PENNON_OK;
}

pennon_status pn_expr_call(pn_op op, const pennon_expr *const *args, size_t count,
                           pennon_expr **out, pennon_error *error) {
    return pn_expr_apply(pn_function_of(op), args, count, out, error);
}

pennon_status pn_expr_list_add(pn_expr_list *list, pennon_expr *item, pennon_error *error) {
    if (list->count == list->capacity) {
        size_t capacity = pn_max(list->capacity * 2, 4);
        void *items = pn_realloc((void *)list->items, capacity * sizeof(void *));
        if (!items) {
            pennon_expr_close(item);
            return pn_out_of_memory(error);
        }
        list->items = (pennon_expr **)items;
        list->capacity = capacity;
    }
    list->items[list->count++] = item;
    return PENNON_OK;
}

pennon_status pn_expr_list_finish(pn_expr_list *list, pennon_status status, pn_op op,
                                  pennon_expr **out, pennon_error *error) {
    return pn_expr_list_apply(list, status, pn_function_of(op), out, error);
}

pennon_status pn_expr_list_apply(pn_expr_list *list, pennon_status status,
                                 const pn_function *function, pennon_expr **out,
                                 pennon_error *error) {
    const pennon_expr *const *args = (const pennon_expr *const *)list->items;
    *out = NULL;
    if (status == PENNON_OK) status = pn_expr_apply(function, args, list->count, out, error);
    for (size_t i = 0; i < list->count; i++) pennon_expr_close(list->items[i]);
    pn_free((void *)list->items);
    *list = (pn_expr_list){0};
    return status;
}

pennon_status pn_expr_from_hex(pn_bytes hex, pennon_expr **out, pennon_error *error) {
    *out = NULL;
    bool valid = hex.size % 2 == 0;
    for (size_t i = 0; valid && i < hex.size; i++) valid = pn_hex_digit(hex.data[i]) >= 0;
    if (!valid) return pn_invalid(error, "bytes are written as pairs of hexadecimal digits");
    PN_TRY(new_node(PN_OP_BINARY, (pn_bytes){hex.data, hex.size / 2}, NULL, 0, out, error));
    uint8_t *bytes = (uint8_t *)(*out)->text.data;
    for (size_t i = 0; i < hex.size / 2; i++)
        bytes[i] =
            (uint8_t)(pn_hex_digit(hex.data[2 * i]) * 16 + pn_hex_digit(hex.data[2 * i + 1]));
    return PENNON_OK;
}
