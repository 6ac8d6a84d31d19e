#include "expr/syntax/tree.h"

#include "base/utf8.h"
#include "expr/number.h"

enum { MANY = UINT8_MAX };

static const struct {
    const char *name;
    uint8_t least; /* arguments */
    uint8_t most;
} OPS[PN_OP_COUNT] = {
    [PN_OP_NULL] = {"null", 0, 0},
    [PN_OP_TRUE] = {"true", 0, 0},
    [PN_OP_FALSE] = {"false", 0, 0},
    [PN_OP_NUMBER] = {"number", 0, 0},
    [PN_OP_STRING] = {"string", 0, 0},
    [PN_OP_BINARY] = {"binary", 0, 0},
    [PN_OP_COLUMN] = {"column", 0, 0},
    [PN_OP_FIELD] = {"field", 1, 1},
    [PN_OP_CAST] = {"cast", 1, 1},
    [PN_OP_TRY_CAST] = {"try_cast", 1, 1},
    [PN_OP_OR] = {"or", 1, MANY},
    [PN_OP_AND] = {"and", 1, MANY},
    [PN_OP_NOT] = {"not", 1, 1},
    [PN_OP_IS_NULL] = {"is_null", 1, 1},
    [PN_OP_IS_TRUE] = {"is_true", 1, 1},
    [PN_OP_IS_FALSE] = {"is_false", 1, 1},
    [PN_OP_IS_DISTINCT] = {"is_distinct_from", 2, 2},
    [PN_OP_EQUAL] = {"=", 2, 2},
    [PN_OP_NOT_EQUAL] = {"!=", 2, 2},
    [PN_OP_LESS] = {"<", 2, 2},
    [PN_OP_LESS_EQUAL] = {"<=", 2, 2},
    [PN_OP_GREATER] = {">", 2, 2},
    [PN_OP_GREATER_EQUAL] = {">=", 2, 2},
    [PN_OP_BETWEEN] = {"between", 3, 3},
    [PN_OP_IN] = {"in", 2, MANY},
    [PN_OP_LIKE] = {"like", 2, 2},
    [PN_OP_ILIKE] = {"ilike", 2, 2},
    [PN_OP_JOIN] = {"||", 2, 2},
    [PN_OP_ADD] = {"+", 2, 2},
    [PN_OP_SUBTRACT] = {"-", 2, 2},
    [PN_OP_MULTIPLY] = {"*", 2, 2},
    [PN_OP_DIVIDE] = {"/", 2, 2},
    [PN_OP_REMAINDER] = {"%", 2, 2},
    [PN_OP_NEGATE] = {"negate", 1, 1},
    [PN_OP_CASE] = {"case", 2, MANY},
    [PN_OP_COALESCE] = {"coalesce", 1, MANY},
    [PN_OP_NULLIF] = {"nullif", 2, 2},
    [PN_OP_GREATEST] = {"greatest", 1, MANY},
    [PN_OP_REGEXP_LIKE] = {"regexp_like", 2, 3},
    [PN_OP_REGEXP_MATCH] = {"regexp_match", 2, 3},
    [PN_OP_STARTS_WITH] = {"starts_with", 2, 2},
    [PN_OP_ENDS_WITH] = {"ends_with", 2, 2},
    [PN_OP_CONTAINS] = {"contains", 2, 2},
    [PN_OP_LOWER] = {"lower", 1, 1},
    [PN_OP_UPPER] = {"upper", 1, 1},
    [PN_OP_LENGTH] = {"length", 1, 1},
    [PN_OP_OCTET_LENGTH] = {"octet_length", 1, 1},
    [PN_OP_BTRIM] = {"btrim", 1, 2},
    [PN_OP_LEFT] = {"left", 2, 2},
    [PN_OP_STRPOS] = {"strpos", 2, 2},
    [PN_OP_CONCAT] = {"concat", 1, MANY},
    [PN_OP_REPLACE] = {"replace", 3, 3},
    [PN_OP_SPLIT_PART] = {"split_part", 3, 3},
    [PN_OP_MD5] = {"md5", 1, 1},
    [PN_OP_ABS] = {"abs", 1, 1},
    [PN_OP_ROUND] = {"round", 1, 2},
    [PN_OP_SQRT] = {"sqrt", 1, 1},
    [PN_OP_POWER] = {"power", 2, 2},
    [PN_OP_ISNAN] = {"isnan", 1, 1},
    [PN_OP_ISZERO] = {"iszero", 1, 1},
    [PN_OP_NANVL] = {"nanvl", 2, 2},
    [PN_OP_NOW] = {"now", 0, 0},
    [PN_OP_CURRENT_DATE] = {"current_date", 0, 0},
    [PN_OP_DATE_PART] = {"date_part", 2, 2},
    [PN_OP_DATE_TRUNC] = {"date_trunc", 2, 2},
    [PN_OP_TO_TIMESTAMP] = {"to_timestamp", 1, 1},
    [PN_OP_TO_DATE] = {"to_date", 1, 1},
    [PN_OP_MAKE_ARRAY] = {"make_array", 0, MANY},
    [PN_OP_ARRAY_ELEMENT] = {"array_element", 2, 2},
    [PN_OP_ARRAY_HAS] = {"array_has", 2, 2},
    [PN_OP_ARRAY_HAS_ANY] = {"array_has_any", 2, 2},
    [PN_OP_ARRAY_HAS_ALL] = {"array_has_all", 2, 2},
    [PN_OP_ARRAY_LENGTH] = {"array_length", 1, 2},
    [PN_OP_EMPTY] = {"empty", 1, 1},
};

static const struct {
    const char *name;
    pn_op op;
} ALIASES[] = {
    {"==", PN_OP_EQUAL},
    {"<>", PN_OP_NOT_EQUAL},
    {"ifnull", PN_OP_COALESCE},
    {"char_length", PN_OP_LENGTH},
    {"array_contains", PN_OP_ARRAY_HAS},
    {"list_contains", PN_OP_ARRAY_HAS},
};

const char *pn_op_name(pn_op op) { return OPS[op].name; }

bool pn_is_word(pn_bytes text, const char *word) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        if (!word[i] || (c >= 'A' && c <= 'Z' ? c | 0x20 : c) != word[i]) return false;
    }
    return !word[text.size];
}

pennon_status pn_op_find(pn_bytes name, pn_op *out, pennon_error *error) {
    for (*out = PN_OP_OR; *out < PN_OP_COUNT; ++*out) {
        if (pn_is_word(name, OPS[*out].name)) return PENNON_OK;
    }
    for (size_t i = 0; i < PN_COUNT(ALIASES); i++) {
        *out = ALIASES[i].op;
        if (pn_is_word(name, ALIASES[i].name)) return PENNON_OK;
    }
    pn_text known = {0};
    for (pn_op op = PN_OP_COALESCE; op < PN_OP_COUNT; op++)
        pn_text_format(&known, "%s%s", op == PN_OP_COALESCE ? "" : ", ", OPS[op].name);
    (void)pn_unsupported(error, PENNON_REASON_FILTER,
                         "the function '%.*s' is not supported; the functions are: %s",
                         (int)pn_min(name.size, 100), name.data, pn_text_view(&known));
    pn_text_release(&known);
    return PENNON_UNSUPPORTED;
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

pennon_status pn_expr_field(const pennon_expr *parent, pn_bytes name, pennon_expr **out,
                            pennon_error *error) {
    *out = NULL;
    PN_TRY(check_text(PN_OP_FIELD, name, error));
    return new_node(PN_OP_FIELD, name, &parent, 1, out, error);
}

pennon_status pn_expr_cast(pn_op op, const pennon_expr *value, pn_sql_type type, pennon_expr **out,
                           pennon_error *error) {
    PN_TRY(new_node(op, (pn_bytes){0}, &value, 1, out, error));
    (*out)->type = type;
    return PENNON_OK;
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

static pennon_status check_count(pn_op op, size_t count, pennon_error *error) {
    unsigned least = OPS[op].least, most = OPS[op].most;
    if (count >= least && (count <= most || most == MANY)) return PENNON_OK;
    if ((op == PN_OP_TO_DATE || op == PN_OP_TO_TIMESTAMP) && count > 1)
        return pn_unsupported(error, PENNON_REASON_FILTER,
                              "%s with a format is not supported; it reads ISO 8601 text",
                              OPS[op].name);
    unsigned bound = count < least ? least : most;
    const char *limit = least == most ? "" : count < least ? "at least " : "at most ";
    return pn_invalid(error, "'%s' takes %s%u argument%s, not %zu", OPS[op].name, limit, bound,
                      bound == 1 ? "" : "s", count);
}

pennon_status pn_expr_call(pn_op op, const pennon_expr *const *args, size_t count,
                           pennon_expr **out, pennon_error *error) {
    *out = NULL;
    PN_TRY(check_count(op, count, error));
    if (count == 1 && (op == PN_OP_AND || op == PN_OP_OR)) {
        *out = pn_expr_retain(args[0]);
        return PENNON_OK;
    }
    if (count == 2 && op == PN_OP_ARRAY_ELEMENT && args[1]->op == PN_OP_STRING)
        return pn_expr_field(args[0], args[1]->text, out, error);
    return new_node(op, (pn_bytes){0}, args, count, out, error);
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
    *out = NULL;
    if (status == PENNON_OK)
        status = pn_expr_call(op, (const pennon_expr *const *)list->items, list->count, out, error);
    for (size_t i = 0; i < list->count; i++) pennon_expr_close(list->items[i]);
    pn_free((void *)list->items);
    *list = (pn_expr_list){0};
    return status;
}

static int hex_digit(uint8_t c) {
    if (c >= '0' && c <= '9') return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

pennon_status pn_expr_from_hex(pn_bytes hex, pennon_expr **out, pennon_error *error) {
    *out = NULL;
    bool valid = hex.size % 2 == 0;
    for (size_t i = 0; valid && i < hex.size; i++) valid = hex_digit(hex.data[i]) >= 0;
    if (!valid) return pn_invalid(error, "bytes are written as pairs of hexadecimal digits");
    PN_TRY(new_node(PN_OP_BINARY, (pn_bytes){hex.data, hex.size / 2}, NULL, 0, out, error));
    uint8_t *bytes = (uint8_t *)(*out)->text.data;
    for (size_t i = 0; i < hex.size / 2; i++)
        bytes[i] = (uint8_t)(hex_digit(hex.data[2 * i]) * 16 + hex_digit(hex.data[2 * i + 1]));
    return PENNON_OK;
}
