/* The JSON form of a tree. Stored plans hold it, so what it means never changes. A node is
 *
 *   {"op": "<", "args": [{"op": "column", "value": "id"}, {"op": "number", "value": "1.5"}]}
 *
 * "value" is a name, a literal's text, bytes in hexadecimal, or the type of a cast. A member that
 * does not apply is left out. */
#include "expr/functions/function.h"

static bool has_value(pn_op op) { return op >= PN_OP_NUMBER && op <= PN_OP_TRY_CAST; }
static bool has_args(pn_op op) { return op >= PN_OP_FIELD; }

static json_t *value_to_json(const pennon_expr *expr) {
    if (expr->op != PN_OP_BINARY && expr->op <= PN_OP_LAMBDA)
        return json_string(pn_expr_text(expr));
    pn_text text = {0};
    if (expr->op == PN_OP_BINARY) {
        pn_hex_print(expr->text, &text);
    } else {
        pn_sql_type_print(expr->type, &text);
    }
    json_t *value = text.failed ? NULL : json_string(pn_text_view(&text));
    pn_text_release(&text);
    return value;
}

/* NULL when memory runs out. Jansson's setters fail on a NULL, and always take their value over. */
static json_t *node_to_json(const pennon_expr *expr) {
    json_t *node = json_object();
    int failed = json_object_set_new(node, "op", json_string(pn_expr_name(expr)));
    if (has_value(expr->op)) failed |= json_object_set_new(node, "value", value_to_json(expr));
    if (has_args(expr->op)) failed |= json_object_set_new(node, "args", json_array());
    json_t *args = json_object_get(node, "args");
    for (size_t i = 0; !failed && i < expr->count; i++)
        failed = json_array_append_new(args, node_to_json(expr->args[i]));
    if (!failed) return node;
    json_decref(node);
    return NULL;
}

pennon_status pn_expr_to_json(const pennon_expr *expr, json_t **out, pennon_error *error) {
    *out = node_to_json(expr);
    return *out ? PENNON_OK : pn_out_of_memory(error);
}

static pn_bytes string_of(const json_t *json) {
    return (pn_bytes){(const uint8_t *)json_string_value(json), json_string_length(json)};
}

static pennon_status read_op(const json_t *node, const pn_function **out, pennon_error *error) {
    pn_bytes name = string_of(json_object_get(node, "op"));
    if (!name.data)
        return pn_invalid(error, "a node of the filter is not an object with an \"op\"");
    pn_op op = PN_OP_NULL;
    while (op < PN_OP_OR && !pn_is_word(name, pn_op_name(op))) op++;
    *out = pn_function_of(op);
    if (op == PN_OP_OR) PN_TRY(pn_function_find(name, out, error));

    const json_t *args = json_object_get(node, "args");
    bool takes_one = has_args(op) && has_value(op);
    if (has_value(op) != json_is_string(json_object_get(node, "value")) ||
        has_args(op) != json_is_array(args) || (takes_one && json_array_size(args) != 1) ||
        json_object_size(node) != 1U + has_value(op) + has_args(op))
        return pn_invalid(error, "a \"%s\" node of the filter must have just \"op\"%s%s%s",
                          (*out)->name, has_value(op) ? ", a string \"value\"" : "",
                          has_args(op) ? ", a list \"args\"" : "", takes_one ? " of one node" : "");
    return PENNON_OK;
}

/* A field, a lambda or a cast. */
static pennon_status wrap(pn_op op, pn_bytes value, const pennon_expr *inner, pennon_expr **out,
                          pennon_error *error) {
    if (op <= PN_OP_LAMBDA)
        return pn_expr_rewrap(&(pennon_expr){.op = op, .text = value}, inner, out, error);
    pn_sql_type type;
    PN_TRY(pn_sql_type_parse((const char *)value.data, &type, error));
    return pn_expr_cast(op, inner, type, out, error);
}

static pennon_status read_node(const json_t *node, size_t depth, pennon_expr **out,
                               pennon_error *error) {
    *out = NULL;
    if (depth > PN_MAX_EXPR_DEPTH)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "the filter is nested more than %d deep",
                              PN_MAX_EXPR_DEPTH);
    const pn_function *function;
    PN_TRY(read_op(node, &function, error));
    const pn_op op = function == pn_function_of(PN_OP_NULL) ? PN_OP_NULL : pn_function_op(function);
    pn_bytes value = string_of(json_object_get(node, "value"));
    if (op == PN_OP_BINARY) return pn_expr_from_hex(value, out, error);
    if (!has_args(op)) return pn_expr_leaf(op, value, out, error);

    const json_t *args = json_object_get(node, "args");
    pennon_expr *arg;
    pennon_status status = PENNON_OK;
    if (has_value(op)) {
        PN_TRY(read_node(json_array_get(args, 0), depth + 1, &arg, error));
        status = wrap(op, value, arg, out, error);
        pennon_expr_close(arg);
        return status;
    }
    pn_expr_list list = {0};
    for (size_t i = 0; status == PENNON_OK && i < json_array_size(args); i++) {
        status = read_node(json_array_get(args, i), depth + 1, &arg, error);
        if (status == PENNON_OK) status = pn_expr_list_add(&list, arg, error);
    }
    return pn_expr_list_apply(&list, status, function, out, error);
}

pennon_status pn_expr_from_json(const json_t *json, pennon_expr **out, pennon_error *error) {
    return read_node(json, 1, out, error);
}
