/* range() and generate_series(). The variant is 1 for the second, which includes its end. */
#include "expr/functions/time/arithmetic.h"

static pennon_status integers_row(pn_call *call) {
    const pn_value *args = call->args;
    const size_t given = call->term->count;
    const int64_t start = given > 1 ? (int64_t)args[0].number.digits.low : 0,
                  end = (int64_t)args[given > 1].number.digits.low;
    const int64_t step = given > 2 ? (int64_t)args[2].number.digits.low : 1;
    if (step == 0)
        return pn_invalid(call->error, "the step of '%s' cannot be 0", pn_term_name(call->term));
    const pn_int128 span =
        (step > 0 ? (pn_int128)end - start : (pn_int128)start - end) - !pn_variant(call->term);
    const uint64_t steps =
        span < 0 ? 0 : (uint64_t)span / (step > 0 ? (uint64_t)step : -(uint64_t)step);
    const size_t count = span < 0 ? 0 : pn_min(steps, PN_MOST_ITEMS) + 1;
    void *room;
    PN_TRY(pn_call_extend_list(call, count, &room));
    for (size_t i = 0; i < count; i++) ((uint64_t *)room)[i] = (uint64_t)start + i * (uint64_t)step;
    return PENNON_OK;
}

typedef struct stepping {
    pn_interval step;
    const pn_zone *zone;
} stepping;

static int64_t ticks_of(const pn_value *time, const pn_type *type) {
    pn_wide ticks = {0};
    (void)pn_number_rescale(&time->number, pn_type_scale(type), PN_FLOOR, &ticks);
    return (int64_t)ticks.low;
}

/* Each is one step after the one before it, so a series of months from the 31st drifts to the 28th.
 */
static pennon_status times_row(pn_call *call) {
    const stepping *how = call->term->data;
    const pn_type *type = pn_item_type(call->term);
    const int64_t end = ticks_of(&call->args[1], type);
    pn_call_start_list(call);
    int64_t time = ticks_of(&call->args[0], type), next = time;
    for (size_t count = 0, rises = 0;; count++, time = next) {
        const bool has_next = pn_interval_shift(&how->step, time, type->unit, how->zone, &next);
        if (count == 0) rises = next > time;
        if ((has_next || count == 0) && (!has_next || next == time || rises != (next > time)))
            return pn_invalid(call->error,
                              "the step of '%s' must move a time one way, within its range",
                              pn_term_name(call->term));
        if (time == end ? !pn_variant(call->term) : rises == (time > end)) return PENNON_OK;
        if (count == PN_MOST_ITEMS) return pn_call_too_large(call);
        const pn_value item = pn_value_number(pn_number_of(time, pn_type_scale(type)));
        PN_TRY(pn_call_add_item(call, &item, 1));
        if (!has_next) return PENNON_OK;
    }
}

static pennon_status prepare_times(pn_binder *b, pn_term *call) {
    stepping *how;
    pn_type type;
    PN_TRY(PN_BINDER_NEW(b, 1, &how));
    if (call->count < 3 || !pn_interval_of(call->args[2], &how->step))
        return pn_invalid(b->error, "'%s' of times takes a start, an end and a literal interval",
                          pn_term_name(call));
    PN_TRY(pn_unify(b, call->args, 2, &type));
    if (pn_type_family(&type) != PN_FAMILY_MOMENT)
        return pn_wrong_argument(b, call, 0, "an integer, a date or a timestamp");
    const bool of_dates = pn_type_is_date(&type);
    if (of_dates && how->step.nanoseconds)
        return pn_invalid(b->error, "a series of dates goes by whole days");
    type = of_dates ? PN_TYPE(PN_DATE32)
                    : (pn_type){.id = PN_TIMESTAMP,
                                .unit = pn_max(type.unit, pn_interval_unit(&how->step)),
                                .zone = type.zone};
    for (size_t i = 0; i < 2; i++)
        PN_TRY(pn_bind_conversion(b, PN_IMPLICIT, call->args[i], &type, &call->args[i]));
    PN_TRY(pn_zone_find(type.zone, &how->zone, b->error));
    call->row = times_row;
    call->data = how;
    pn_type result = type;
    if (!of_dates) result.unit = PN_NANO;
    return pn_give_list(b, call, &type, &result, NULL);
}

static pennon_status prepare_series(pn_binder *b, pn_term **call) {
    pn_term *term = *call;
    const pn_type integer = PN_TYPE(PN_INT64);
    if (!pn_type_is_whole(&term->args[0]->type)) return prepare_times(b, term);
    for (size_t i = 0; i < term->count; i++) {
        if (!pn_type_is_whole(&term->args[i]->type))
            return pn_wrong_argument(b, term, i, "an integer");
        PN_TRY(pn_bind_cast(b, PN_IMPLICIT, term->args[i], integer, &term->args[i]));
    }
    return pn_give_list(b, term, &integer, &integer, NULL);
}

const pn_function pn_series_functions[] = {
    {"range", "a|av", .row = integers_row, prepare_series, .can_fail = true},
    {"generate_series", "a|av", .row = integers_row, prepare_series, .variant = 1,
     .can_fail = true},
    {0},
};
