/* The walk from a tree to terms: literals, names, and which part binds each operator. */
#include "expr/bind/bind.h"

#include "expr/functions/function.h"
#include "expr/time/interval.h"
#include "table/row_ids.h"
#include "table/schema.h"

pennon_status pn_plain_type(pn_binder *b, const pn_type *type, pn_type *out) {
    while (type->id == PN_DICTIONARY) type = &type->children->type;
    *out = *type;
    if (type->zone) {
        out->zone = *type->zone ? pn_arena_strdup(b->arena, type->zone) : NULL;
        if (*type->zone && !out->zone) return pn_out_of_memory(b->error);
    }
    if (type->child_count == 0) return PENNON_OK;
    pn_field *children = PN_NEW(b->arena, pn_field, type->child_count);
    if (!children) return pn_out_of_memory(b->error);
    for (size_t i = 0; i < type->child_count; i++) {
        children[i].name = pn_arena_strdup(b->arena, type->children[i].name);
        children[i].nullable = type->children[i].nullable;
        if (!children[i].name) return pn_out_of_memory(b->error);
        PN_TRY(pn_plain_type(b, &type->children[i].type, &children[i].type));
    }
    out->children = children;
    return PENNON_OK;
}

static const pn_field *find_column(pn_binder *b, const pennon_expr *column) {
    const char *name = pn_expr_text(column);
    const pn_field *field = pn_struct_find(&b->schema->type, name, "column", NULL);
    const pn_field *meta = field && strcmp(field->name, name) == 0 ? NULL : pn_meta_column(name);
    if (meta || field) return meta ? meta : field;
    (void)pn_struct_find(&b->schema->type, name, "column", b->error);
    if (column->in_double_quotes && b->error) /* Lance would take it as text */
        (void)pn_unsupported(
            b->error, PENNON_REASON_FILTER,
            "\"%.100s\" in double quotes is a name; text goes in single quotes, as in "
            "'%.100s': %s",
            name, name, b->error->message);
    if (strcmp(name, "_distance") == 0)
        pn_error_prefix(b->error, "only a search's postfilter can test the distance");
    return NULL;
}

/* How much reading a row costs, on the scale of pn_term.cost. */
static size_t reading_cost(const pn_type *type) {
    if (type->id >= PN_LIST) return 40;
    return type->id >= PN_FIXED_BINARY ? 8 : 1;
}

/* Follows `length` - 1 fields from a column, as far as they are fields of structs. */
static pennon_status follow_path(pn_binder *b, const pennon_expr *expr, pn_path_step *path,
                                 size_t length, size_t *followed) {
    if (length == 1) {
        path->field = find_column(b, expr);
        if (!path->field && expr->in_double_quotes) return PENNON_UNSUPPORTED;
    } else {
        PN_TRY(follow_path(b, expr->args[0], path, length - 1, followed));
        if (*followed < length - 1 || path[length - 2].field->type.id != PN_STRUCT)
            return PENNON_OK;
        path[length - 1].field =
            pn_struct_find(&path[length - 2].field->type, pn_expr_text(expr), "field", b->error);
    }
    *followed = length;
    return path[length - 1].field ? PENNON_OK : PENNON_INVALID_ARGUMENT;
}

/* Leaves *out NULL unless `expr` is a column or a field within its structs. */
static pennon_status bind_path(pn_binder *b, const pennon_expr *expr, pn_term **out) {
    *out = NULL;
    size_t length = 1, followed = 0;
    const pennon_expr *root = expr;
    for (; root->op == PN_OP_FIELD; root = root->args[0]) length++;
    if (root->op != PN_OP_COLUMN) return PENNON_OK;
    pn_path_step *path = PN_NEW(b->arena, pn_path_step, length);
    if (!path) return pn_out_of_memory(b->error);
    PN_TRY(follow_path(b, expr, path, length, &followed));
    if (followed < length) return PENNON_OK;

    pn_type type;
    PN_TRY(pn_schema_check_readable(path[length - 1].field, b->error));
    PN_TRY(pn_plain_type(b, &path[length - 1].field->type, &type));
    if (type.id == PN_NULL) {
        PN_TRY(pn_term_constant(b, type, pn_value_null(), out));
    } else {
        PN_TRY(pn_term_start(b, PN_TERM_COLUMN, type, NULL, 0, out));
        (*out)->cost = reading_cost(&type);
    }
    (*out)->path = path;
    (*out)->path_length = length;
    return pn_term_finish(b, *out);
}

static pennon_status bind_name(pn_binder *b, const pennon_expr *expr, pn_term **out) {
    PN_TRY(bind_path(b, expr, out));
    if (*out) return pn_capture_column(b, out);
    pn_term *parent;
    PN_TRY(pn_bind(b, expr->args[0], &parent));
    return pn_bind_member(b, parent, pn_expr_text(expr), out);
}

static pennon_status bind_number(pn_binder *b, pn_bytes text, pn_term **out) {
    pn_number number;
    bool whole = pn_number_parse(text, &number) == PN_WHOLE_FORM;
    pn_type type = PN_TYPE(PN_FLOAT64);
    if (whole && pn_wide_between(number.digits, INT64_MIN, UINT64_MAX))
        type.id = pn_wide_between(number.digits, INT64_MIN, INT64_MAX) ? PN_INT64 : PN_UINT64;
    return pn_term_constant(b, type, pn_value_number(number), out);
}

static pn_type cast_type(pn_sql_type named) {
    if (pn_is_decimal(named.id))
        return (pn_type){.id = named.id, .precision = named.precision, .scale = named.scale};
    return (pn_type){.id = named.id, .unit = (pn_time_unit)(named.scale / 3)};
}

static pennon_status bind_between(pn_binder *b, pn_term **args, pn_term **out) {
    pn_term *bounds[2];
    PN_TRY(pn_bind_comparison(b, PN_OP_GREATER_EQUAL, args[0], args[1], &bounds[0]));
    PN_TRY(pn_bind_comparison(b, PN_OP_LESS_EQUAL, args[0], args[2], &bounds[1]));
    return pn_bind_connective(b, PN_TERM_AND, bounds, 2, out);
}

/* regexp_match() stands for a list of matches, which is null where there are none. */
static pennon_status bind_is_null(pn_binder *b, const pennon_expr *operand, pn_term *term,
                                  pn_term **out) {
    if (operand->op == PN_OP_REGEXP_MATCH) return pn_bind_not(b, term, out);
    return pn_bind_is(b, PN_TERM_IS_NULL, term, out);
}

static pennon_status bind_operation(pn_binder *b, const pennon_expr *expr, pn_term **args,
                                    pn_term **out) {
    pn_op op = expr->op;
    size_t count = expr->count;
    if (op == PN_OP_IS_DISTINCT || pn_op_is_comparison(op))
        return pn_bind_comparison(b, op, args[0], args[1], out);
    if ((op >= PN_OP_ADD && op <= PN_OP_NEGATE) || op == PN_OP_ABS)
        return pn_bind_arithmetic(b, op, args[0], count == 2 ? args[1] : NULL, out);
    switch (op) {
    case PN_OP_CAST: return pn_bind_cast(b, PN_CAST, args[0], cast_type(expr->type), out);
    case PN_OP_TRY_CAST: return pn_bind_cast(b, PN_TRY_CAST, args[0], cast_type(expr->type), out);
    case PN_OP_OR: return pn_bind_connective(b, PN_TERM_OR, args, count, out);
    case PN_OP_AND: return pn_bind_connective(b, PN_TERM_AND, args, count, out);
    case PN_OP_NOT: return pn_bind_not(b, args[0], out);
    case PN_OP_IS_NULL: return bind_is_null(b, expr->args[0], args[0], out);
    case PN_OP_IS_TRUE: return pn_bind_is(b, PN_TERM_IS_TRUE, args[0], out);
    case PN_OP_IS_FALSE:
        PN_TRY(pn_bind_not(b, args[0], out));
        return pn_bind_is(b, PN_TERM_IS_TRUE, *out, out);
    case PN_OP_BETWEEN: return bind_between(b, args, out);
    case PN_OP_IN: return pn_bind_in(b, args[0], args + 1, count - 1, out);
    case PN_OP_CASE: return pn_bind_choice(b, PN_TERM_CASE, args, count, out);
    case PN_OP_COALESCE: return pn_bind_choice(b, PN_TERM_COALESCE, args, count, out);
    case PN_OP_REGEXP_MATCH:
        PN_TRY(pn_bind_named(b, "regexp_like", args, count, out));
        return pn_bind_is(b, PN_TERM_IS_TRUE, *out, out);
    default:
        return pn_bind_function(b, op > PN_OP_CASE ? expr->function : pn_function_with_op(op), args,
                                count, out);
    }
}

static bool wants_list(const pennon_expr *expr, size_t i) {
    if (pn_op_is_comparison(expr->op)) return expr->args[1 - i]->op == PN_OP_MAKE_ARRAY;
    if (expr->op == PN_OP_ARRAY_ELEMENT) return i == 0;
    return expr->op > PN_OP_CASE && pn_parameter_of(expr->function, i) == 'l';
}

static bool wants_condition(const pennon_expr *expr, size_t i) {
    if (expr->op == PN_OP_CASE) return i % 2 == 0 && i + 1 < expr->count;
    return expr->op >= PN_OP_OR && expr->op <= PN_OP_IS_FALSE && expr->op != PN_OP_IS_NULL;
}

/* Quotes the innermost part of the filter that a failure belongs to. */
static pennon_status in_context(pn_binder *b, const pennon_expr *expr, pennon_status status) {
    enum { LONGEST = 120 };
    if (status == PENNON_OK || status == PENNON_OUT_OF_MEMORY || b->error_has_context)
        return status;
    b->error_has_context = true;
    pn_text sql = {0};
    pn_expr_print(expr, &sql);
    pn_error_prefix(b->error, "in %.*s%s", LONGEST, pn_text_view(&sql),
                    sql.size > LONGEST ? "..." : "");
    pn_text_release(&sql);
    return status;
}

/* Months have no fixed length, so they are no duration. */
static pennon_status check_interval(const pn_binder *b, const pn_term *term) {
    if (!term->interval || term->interval->months == 0) return PENNON_OK;
    return pn_unsupported(
        b->error, PENNON_REASON_FILTER,
        "an interval of months or years can only be added to a time, or taken from it");
}

static bool takes_interval(const pennon_expr *expr, size_t i) {
    if (expr->op > PN_OP_CASE) return pn_parameter_of(expr->function, i) == 'v';
    return (expr->op >= PN_OP_ADD && expr->op <= PN_OP_MULTIPLY) || expr->op == PN_OP_NEGATE;
}

static pennon_status bind_argument(pn_binder *b, const pennon_expr *expr, size_t i,
                                   pn_term **args) {
    const pennon_expr *arg = expr->args[i];
    if (arg->op == PN_OP_LAMBDA && expr->function)
        return pn_bind_lambda(b, arg, pn_parameter_of(expr->function, i) == 'p', args[0], &args[i]);
    if (wants_condition(expr, i)) return pn_bind_condition(b, arg, &args[i]);
    PN_TRY((wants_list(expr, i) ? pn_bind_value : pn_bind)(b, arg, &args[i]));
    return takes_interval(expr, i) ? PENNON_OK : in_context(b, expr, check_interval(b, args[i]));
}

static pennon_status bind_arguments(pn_binder *b, const pennon_expr *expr, pn_term ***out) {
    const bool branches = expr->op == PN_OP_CASE || expr->op == PN_OP_COALESCE;
    const bool is_function = expr->op > PN_OP_CASE && pn_is_letter((uint8_t)*expr->function->name);
    PN_TRY(PN_BINDER_NEW(b, expr->count, out));
    b->branch_depth += branches;
    b->function_depth += is_function;
    for (size_t i = 0; i < expr->count; i++) PN_TRY(bind_argument(b, expr, i, *out));
    b->branch_depth -= branches;
    b->function_depth -= is_function;
    return PENNON_OK;
}

static pennon_status bind_call(pn_binder *b, const pennon_expr *expr, pn_term **out) {
    pn_term **args;
    PN_TRY(bind_arguments(b, expr, &args));
    return in_context(b, expr, bind_operation(b, expr, args, out));
}

pennon_status pn_bind_value(pn_binder *b, const pennon_expr *expr, pn_term **out) {
    if (expr->op != PN_OP_REGEXP_MATCH) {
        PN_TRY(pn_bind(b, expr, out));
        return in_context(b, expr, check_interval(b, *out));
    }
    pn_term **args;
    PN_TRY(bind_arguments(b, expr, &args));
    return in_context(b, expr, pn_bind_function(b, expr->function, args, expr->count, out));
}

static pennon_status bind_literal(pn_binder *b, const pennon_expr *expr, pn_term **out) {
    if (expr->op == PN_OP_NUMBER) return bind_number(b, expr->text, out);
    if (expr->op == PN_OP_NULL) return pn_term_constant(b, PN_TYPE(PN_NULL), pn_value_null(), out);
    if (expr->op <= PN_OP_FALSE)
        return pn_term_constant(b, PN_TYPE(PN_BOOL), pn_value_bool(expr->op == PN_OP_TRUE), out);
    return pn_term_constant(b, PN_TYPE(expr->op == PN_OP_STRING ? PN_STRING : PN_BINARY),
                            pn_value_bytes(expr->text), out);
}

pennon_status pn_bind(pn_binder *b, const pennon_expr *expr, pn_term **out) {
    if (expr->op < PN_OP_COLUMN) return bind_literal(b, expr, out);
    if (expr->op == PN_OP_PARAMETER) return pn_bind_parameter(b, pn_expr_text(expr), out);
    if (expr->op == PN_OP_LAMBDA) return pn_invalid(b->error, "a lambda is not a value");
    return expr->op <= PN_OP_FIELD ? bind_name(b, expr, out) : bind_call(b, expr, out);
}

pennon_status pn_bind_condition(pn_binder *b, const pennon_expr *expr, pn_term **out) {
    PN_TRY(pn_bind(b, expr, out));
    if ((*out)->type.id == PN_BOOL) return PENNON_OK;
    if ((*out)->type.id == PN_NULL)
        return pn_term_constant(b, PN_TYPE(PN_BOOL), pn_value_null(), out);
    (void)pn_invalid(b->error,
                     "a condition must be true or false, but this is %s; compare it with a value",
                     pn_type_name(&(*out)->type).text);
    return in_context(b, expr, PENNON_INVALID_ARGUMENT);
}

static pennon_status bind_filter(const pennon_expr *expr, const pn_field *schema, bool reads_jsonb,
                                 pn_filter **out, pennon_error *error) {
    *out = NULL;
    if (expr->op == PN_OP_NULL)
        return pn_invalid(error, "a filter must be true or false, not NULL");
    pn_bound_filter *bound = pn_calloc(1, sizeof *bound);
    if (!bound) return pn_out_of_memory(error);
    pn_binder b = {.schema = schema,
                   .arena = &bound->arena,
                   .regexes = &bound->regexes,
                   .error = error,
                   .reads_jsonb = reads_jsonb};
    pn_term *condition;
    pennon_status status = pn_bind_condition(&b, expr, &condition);
    if (status == PENNON_OK) status = pn_lay_out_steps(&b, condition, bound);
    pn_row_scratch_release(&b.scratch);
    if (status == PENNON_OK) {
        *out = &bound->filter;
    } else {
        pn_filter_close(&bound->filter);
    }
    return status;
}

pennon_status pn_filter_bind(const pennon_expr *expr, const pn_field *schema, pn_filter **out,
                             pennon_error *error) {
    return bind_filter(expr, schema, false, out, error);
}

pennon_status pn_filter_bind_to_table(const pennon_expr *expr, const pn_field *schema,
                                      pn_filter **out, pennon_error *error) {
    return bind_filter(expr, schema, true, out, error);
}

void pn_filter_close(pn_filter *filter) {
    if (!filter) return;
    pn_bound_filter *bound = (pn_bound_filter *)filter;
    pn_regexes_release(bound->regexes);
    pn_arena_release(&bound->arena);
    pn_free(bound);
}
