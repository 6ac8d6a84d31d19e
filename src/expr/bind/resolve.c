/* The tree that a plan stores. It means what the given one means now, in any process and later. */
#include "expr/functions/function.h"
#include "expr/time/calendar.h"

static pennon_status resolve(pn_binder *b, const pennon_expr *expr, pennon_expr **out);

static pennon_status resolve_clock(pn_binder *b, const pennon_expr *expr, pennon_expr **out) {
    pn_term *clock;
    PN_TRY(pn_bind(b, expr, &clock));
    const pn_moment now = pn_moment_of(&clock->value.number, 0);
    if (clock->type.id == PN_DATE32) return pennon_expr_date((int32_t)now.days, out, b->error);
    if (clock->type.id == PN_TIME64)
        return pennon_expr_time(b->now % (PN_DAY * 1000000LL), PENNON_MICROSECONDS, out, b->error);
    return pennon_expr_timestamp(b->now, PENNON_MICROSECONDS, true, out, b->error);
}

/* Whether it can be bound out of its place. Within a lambda, only a column's path is sure to be. */
static bool stands_alone(const pn_binder *b, const pennon_expr *expr) {
    while (expr->op == PN_OP_FIELD) expr = expr->args[0];
    return expr->op == PN_OP_COLUMN || b->lambda_depth == 0;
}

static pennon_status resolve_column(pn_binder *b, const pennon_expr *expr, pennon_expr **out) {
    pn_term *column;
    PN_TRY(pn_bind(b, expr, &column));
    return pn_expr_leaf(PN_OP_COLUMN, pn_bytes_of(column->path->field->name), out, b->error);
}

/* A field, a lambda or a cast. */
static pennon_status resolve_wrapper(pn_binder *b, const pennon_expr *expr, pennon_expr **out) {
    pennon_expr model = {.op = expr->op, .type = expr->type, .text = expr->text};
    if (expr->op == PN_OP_FIELD && stands_alone(b, expr)) {
        pn_term *parent;
        PN_TRY(pn_bind(b, expr->args[0], &parent));
        if (parent->type.id == PN_STRUCT) {
            const pn_field *field =
                pn_struct_find(&parent->type, pn_expr_text(expr), "field", b->error);
            if (!field) return PENNON_INVALID_ARGUMENT;
            model.text = pn_bytes_of(field->name);
        }
    }
    pennon_expr *inner = NULL;
    b->lambda_depth += expr->op == PN_OP_LAMBDA;
    PN_TRY(resolve(b, expr->args[0], &inner));
    b->lambda_depth -= expr->op == PN_OP_LAMBDA;
    pennon_status status = pn_expr_rewrap(&model, inner, out, b->error);
    pennon_expr_close(inner);
    return status;
}

/* The two below leave *out NULL unless a literal of the column's type has just the same value. */

static pennon_status type_number(pn_binder *b, pn_bytes text, const pn_type *column,
                                 pennon_expr **out) {
    pn_number number, typed = {.scale = column->scale};
    (void)pn_number_parse(text, &number);
    if (!pn_number_store(&number, column, &typed.digits) || pn_number_compare(&number, &typed) != 0)
        return PENNON_OK;
    if (pn_is_integer(column->id))
        return pn_expr_leaf(PN_OP_NUMBER, pn_bytes_of(pn_number_text(&typed).text), out, b->error);
    if (column->precision < 1 || column->precision > PN_MAX_DIGITS || column->scale < 0 ||
        column->scale > column->precision || !pn_wide_fits(typed.digits, column->precision))
        return PENNON_OK;
    pn_type type = pn_decimal_type(pn_whole_digits(column), column->scale);
    return pn_expr_typed((pn_sql_type){type.id, type.precision, type.scale},
                         pn_number_text(&typed).text, out, b->error);
}

static pennon_status type_moment(pn_binder *b, const pennon_expr *literal, const pn_type *column,
                                 pennon_expr **out) {
    pn_parsed_time time;
    if (!pn_parse_timestamp(literal->text, &time) || time.seconds.scale > PN_NANO_DIGITS)
        return PENNON_OK;
    bool is_date = pn_type_is_date(column) && !time.has_clock && !time.has_offset;
    pn_type type = {.id = is_date ? PN_DATE32 : PN_TIMESTAMP};
    if (!is_date) type.unit = pn_max(column->unit, pn_div_up(time.seconds.scale, 3));
    pn_wide ticks;
    while (!pn_number_store(&time.seconds, &type, &ticks)) {
        if (pn_type_scale(&type) - 3 < time.seconds.scale) return PENNON_OK;
        type.unit--;
    }
    return pn_expr_cast(PN_OP_CAST, literal, (pn_sql_type){type.id, 0, pn_type_scale(&type)}, out,
                        b->error);
}

static pennon_status resolve_operand(pn_binder *b, const pennon_expr *expr, const pn_type *column,
                                     pennon_expr **out) {
    *out = NULL;
    if (column && expr->op == PN_OP_NUMBER &&
        (pn_is_decimal(column->id) ||
         (pn_is_integer(column->id) && strpbrk(pn_expr_text(expr), ".eE"))))
        PN_TRY(type_number(b, expr->text, column, out));
    if (column && expr->op == PN_OP_STRING && pn_type_family(column) == PN_FAMILY_MOMENT)
        PN_TRY(type_moment(b, expr, column, out));
    return *out ? PENNON_OK : resolve(b, expr, out);
}

/* The type of the column that a comparison's literals meet, or NULL. */
static pennon_status find_subject(pn_binder *b, const pennon_expr *expr, const pn_type **out) {
    *out = NULL;
    if (expr->op < PN_OP_IS_DISTINCT || expr->op > PN_OP_IN) return PENNON_OK;
    bool mirrored = expr->op < PN_OP_BETWEEN && expr->args[0]->op < PN_OP_COLUMN;
    const pennon_expr *subject = expr->args[mirrored];
    if ((subject->op != PN_OP_COLUMN && subject->op != PN_OP_FIELD) || !stands_alone(b, subject))
        return PENNON_OK;
    pn_term *term;
    PN_TRY(pn_bind(b, subject, &term));
    if (term->kind == PN_TERM_COLUMN) *out = &term->type;
    return PENNON_OK;
}

static pennon_status resolve_call(pn_binder *b, const pennon_expr *expr, pennon_expr **out) {
    const pn_type *column;
    pennon_status status = find_subject(b, expr, &column);
    pn_expr_list list = {0};
    for (size_t i = 0; status == PENNON_OK && i < expr->count; i++) {
        pennon_expr *arg;
        status = resolve_operand(b, expr->args[i], column, &arg);
        if (status == PENNON_OK) status = pn_expr_list_add(&list, arg, b->error);
    }
    return pn_expr_list_apply(&list, status, expr->function, out, b->error);
}

static pennon_status resolve(pn_binder *b, const pennon_expr *expr, pennon_expr **out) {
    if (expr->op == PN_OP_COLUMN) return resolve_column(b, expr, out);
    if (expr->function && expr->function->is_clock) return resolve_clock(b, expr, out);
    if (expr->op >= PN_OP_OR) return resolve_call(b, expr, out);
    if (expr->op >= PN_OP_FIELD) return resolve_wrapper(b, expr, out);
    *out = pn_expr_retain(expr);
    return PENNON_OK;
}

pennon_status pn_expr_resolve(const pennon_expr *expr, const pn_field *schema, pennon_expr **out,
                              pennon_error *error) {
    *out = NULL;
    pn_arena arena = {0};
    struct pn_regex *regexes = NULL;
    /* What is bound here may lie in a branch, and is bound again in its place by pn_filter_bind().
     */
    pn_binder b = {
        .schema = schema, .arena = &arena, .regexes = &regexes, .error = error, .branch_depth = 1};
    pennon_status status = resolve(&b, expr, out);
    pn_row_scratch_release(&b.scratch);
    pn_regexes_release(regexes);
    pn_arena_release(&arena);
    return status;
}
