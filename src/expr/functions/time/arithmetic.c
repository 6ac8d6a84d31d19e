#include "expr/functions/time/arithmetic.h"

#include "expr/eval/lanes.h"

pennon_status pn_bind_interval(pn_binder *b, pn_interval interval, pn_term **out) {
    const pn_type type = {.id = PN_DURATION, .unit = pn_interval_unit(&interval)};
    const pn_int128 nanoseconds =
        (pn_int128)interval.days * pn_nanoseconds_in(PN_PART_DAY) + interval.nanoseconds;
    const pn_number seconds =
        pn_number_of(nanoseconds / pn_ticks_per_second(PN_NANO - type.unit), pn_type_scale(&type));
    pn_interval *kept;
    PN_TRY(PN_BINDER_NEW(b, 1, &kept));
    *kept = interval;
    PN_TRY(pn_term_constant(b, type, pn_value_number(seconds), out));
    (*out)->interval = kept;
    return PENNON_OK;
}

bool pn_interval_of(const pn_term *term, pn_interval *out) {
    pn_wide nanoseconds;
    if (term->interval) {
        *out = *term->interval;
        return true;
    }
    if (term->type.id != PN_DURATION || !pn_term_holds(term, PN_VALUE_NUMBER) ||
        !pn_number_rescale(&term->value.number, PN_NANO_DIGITS, PN_FLOOR, &nanoseconds))
        return false;
    *out = (pn_interval){.nanoseconds = (int64_t)nanoseconds.low};
    return pn_wide_between(nanoseconds, INT64_MIN, INT64_MAX);
}

static pennon_status bind_sum(pn_binder *b, pn_interval sum, const pn_interval *other,
                              int64_t times, pn_term **out) {
    if (pn_interval_add(&sum, other, times)) return pn_bind_interval(b, sum, out);
    return pn_invalid(b->error, "overflow in an interval");
}

typedef struct shift {
    pn_interval interval;
    const pn_zone *zone;
} shift;

static bool shift_ticks(const pn_term *term, const int64_t *args, int64_t *out) {
    const shift *by = term->data;
    return pn_interval_shift(&by->interval, args[0], pn_unit_of(&term->type), by->zone, out);
}

/* A date stays one unless the interval has a time of day. */
static pennon_status bind_shift(pn_binder *b, pn_op op, pn_term *moment,
                                const pn_interval *interval, pn_term **out) {
    shift *by;
    pn_term *signed_interval;
    PN_TRY(PN_BINDER_NEW(b, 1, &by));
    PN_TRY(bind_sum(b, (pn_interval){0}, interval, op == PN_OP_ADD ? 1 : -1, &signed_interval));
    by->interval = *signed_interval->interval;
    pn_type type = moment->type;
    if (interval->nanoseconds % pn_nanoseconds_in(PN_PART_DAY)) {
        type.id = PN_TIMESTAMP;
        type.unit = pn_max(pn_unit_of(&moment->type), pn_interval_unit(interval));
    }
    const pn_type *result_type = pn_type_equal(&type, &moment->type) ? moment->result_type : NULL;
    PN_TRY(pn_zone_find(type.zone, &by->zone, b->error));
    PN_TRY(pn_bind_conversion(b, PN_IMPLICIT, moment, &type, &moment));
    PN_TRY(pn_term_start(b, PN_TERM_CALL, type, &moment, 1, out));
    (*out)->op = op;
    (*out)->result_type = result_type;
    (*out)->data = by;
    (*out)->can_fail = true;
    pn_call_on_integers(*out, 0, shift_ticks);
    return pn_term_finish(b, *out);
}

pennon_status pn_bind_interval_arithmetic(pn_binder *b, pn_op op, pn_term *left, pn_term *right,
                                          pn_term **out) {
    const pn_interval none = {0};
    if (op == PN_OP_NEGATE && left->interval) return bind_sum(b, none, left->interval, -1, out);
    if (!right || (!left->interval && !right->interval)) return PENNON_OK;
    if (!right->interval && (op == PN_OP_ADD || op == PN_OP_MULTIPLY))
        return pn_bind_interval_arithmetic(b, op, right, left, out);
    const bool adds = op == PN_OP_ADD || op == PN_OP_SUBTRACT;
    if (adds && left->interval && right->interval)
        return bind_sum(b, *left->interval, right->interval, op == PN_OP_ADD ? 1 : -1, out);
    if (adds && right->interval && pn_term_family(left) == PN_FAMILY_MOMENT)
        return bind_shift(b, op, left, right->interval, out);
    if (op == PN_OP_MULTIPLY && pn_type_is_whole(&left->type) &&
        pn_term_holds(left, PN_VALUE_NUMBER))
        return bind_sum(b, none, right->interval, pn_value_to_index(&left->value), out);
    if ((left->interval && left->interval->months) || (right->interval && right->interval->months))
        return pn_unsupported(b->error, PENNON_REASON_FILTER,
                              "an interval of months or years can only be added to a date or a "
                              "timestamp, or taken from it");
    return PENNON_OK;
}

/* The operands' ticks in the result's unit. An integer beside a date counts days. */
static int64_t factor_of(const pn_term *term, size_t i) {
    const pn_type *type = &term->args[i]->type;
    const pn_time_unit unit = pn_unit_of(&term->type);
    if (pn_type_is_whole(type)) return PN_DAY * pn_ticks_per_second(unit);
    return pn_ticks_per_second(unit - pn_unit_of(type));
}

static bool add_ticks(const pn_term *term, const int64_t *args, int64_t *out) {
    const int64_t *factors = term->data;
    pn_int128 sum = (pn_int128)args[0] * factors[0] + (pn_int128)args[1] * factors[1];
    if (factors[2]) sum = (sum % factors[2] + factors[2]) % factors[2];
    *out = (int64_t)sum;
    return sum == *out;
}

static bool multiply_ticks(const pn_term *term, const int64_t *args, int64_t *out) {
    (void)term;
    return !__builtin_mul_overflow(args[0], args[1], out);
}

static bool days_between(const pn_term *term, const int64_t *args, int64_t *out) {
    *out = pn_clock_at(args[0], pn_unit_of(&term->args[0]->type), NULL).moment.days -
           pn_clock_at(args[1], pn_unit_of(&term->args[1]->type), NULL).moment.days;
    return true;
}

/* A time of day goes round the clock. */
static pennon_status prepare_sum(pn_binder *b, pn_term *term, pn_type type) {
    int64_t *factors;
    PN_TRY(PN_BINDER_NEW(b, 3, &factors));
    term->type = type;
    term->data = factors;
    factors[0] = factor_of(term, 0);
    factors[1] = term->op == PN_OP_ADD ? factor_of(term, 1) : -factor_of(term, 1);
    if (pn_type_family(&type) == PN_FAMILY_TIME)
        factors[2] = PN_DAY * pn_ticks_per_second(type.unit);
    pn_call_on_integers(term, 0, add_ticks);
    /* A literal may have more digits than its ticks. */
    if (type.id == PN_TIMESTAMP || type.id == PN_DURATION) term->row = pn_exact_arithmetic_row;
    return PENNON_OK;
}

static pennon_status type_sum(pn_binder *b, pn_term *term) {
    const pn_type *x = &term->args[0]->type, *y = &term->args[1]->type;
    const pn_family left = pn_type_family(x), right = pn_type_family(y);
    const pn_time_unit unit = pn_max(pn_unit_of(x), pn_unit_of(y));
    const bool subtracts = term->op == PN_OP_SUBTRACT;
    if (pn_type_is_date(x) && pn_type_is_whole(y)) return prepare_sum(b, term, *x);
    if (subtracts && pn_type_is_date(x) && pn_type_is_date(y)) {
        term->type = PN_TYPE(PN_INT64);
        pn_call_on_integers(term, 0, days_between);
        return PENNON_OK;
    }
    if (left == PN_FAMILY_MOMENT &&
        (right == PN_FAMILY_DURATION || (right == PN_FAMILY_TIME && pn_type_is_date(x))))
        return prepare_sum(b, term, (pn_type){.id = PN_TIMESTAMP, .unit = unit, .zone = x->zone});
    if (left == PN_FAMILY_TIME && right == PN_FAMILY_DURATION)
        return prepare_sum(b, term,
                           (pn_type){.id = unit > PN_MILLI ? PN_TIME64 : PN_TIME32, .unit = unit});
    const bool is_time = left >= PN_FAMILY_MOMENT && left <= PN_FAMILY_DURATION;
    if (is_time && left == right && (subtracts || left == PN_FAMILY_DURATION))
        return prepare_sum(b, term, (pn_type){.id = PN_DURATION, .unit = unit});
    return PENNON_OK;
}

/* Of two operands that may change places, which goes first. */
static int rank(const pn_term *term) {
    const pn_family family = pn_term_family(term);
    return family >= PN_FAMILY_MOMENT ? PN_FAMILY_STRUCT + 1 - (int)family : 0;
}

pennon_status pn_type_time_arithmetic(pn_binder *b, pn_term *term) {
    pn_term **left = &term->args[0], **right = &term->args[term->count - 1];
    if ((term->op == PN_OP_ADD || term->op == PN_OP_MULTIPLY) && rank(*right) > rank(*left)) {
        pn_term *first = *right;
        *right = *left;
        *left = first;
    }
    if (term->op == PN_OP_SUBTRACT && pn_term_family(*right) == PN_FAMILY_MOMENT)
        PN_TRY(pn_meet(b, left, right));
    term->can_fail = true;
    if (term->op == PN_OP_ADD || term->op == PN_OP_SUBTRACT) return type_sum(b, term);
    if ((*left)->type.id != PN_DURATION) return PENNON_OK;
    const bool scales = term->op == PN_OP_MULTIPLY && pn_type_is_whole(&(*right)->type);
    if (scales || term->count == 1) term->type = (*left)->type;
    if (scales) pn_call_on_integers(term, 0, multiply_ticks);
    return PENNON_OK;
}
