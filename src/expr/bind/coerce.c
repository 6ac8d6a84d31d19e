/* How values of different types meet. */
#include <math.h>

#include "expr/bind/bind.h"
#include "expr/time/ticks.h"

pn_type pn_decimal_type(int32_t whole_digits, int32_t scale) {
    int32_t precision = whole_digits + scale < 1 ? 1 : whole_digits + scale;
    if (precision > PN_MAX_DIGITS) precision = PN_MAX_DIGITS;
    return (pn_type){.id = precision > PN_DIGITS_128 ? PN_DECIMAL256 : PN_DECIMAL128,
                     .precision = precision,
                     .scale = scale};
}

int32_t pn_whole_digits(const pn_type *type) {
    return pn_is_decimal(type->id) ? type->precision - type->scale : 20;
}

bool pn_decimal_type_of(const pn_number *number, pn_type *out) {
    int32_t scale = number->scale < 0 ? 0 : number->scale, precision = scale;
    pn_wide digits;
    if (!pn_number_rescale(number, scale, PN_TRUNCATE, &digits)) return false;
    while (precision <= PN_MAX_DIGITS && !pn_wide_fits(digits, precision)) precision++;
    if (precision > PN_MAX_DIGITS) return false;
    *out = pn_decimal_type(precision - scale, scale);
    return true;
}

pennon_status pn_list_type(pn_binder *b, const pn_type *item, pn_type *out) {
    pn_field *field = PN_NEW(b->arena, pn_field, 1);
    if (!field) return pn_out_of_memory(b->error);
    *field = (pn_field){.name = "item", .nullable = true, .type = *item};
    *out = (pn_type){.id = PN_LIST, .child_count = 1, .children = field};
    return PENNON_OK;
}

static pennon_status adapt_number(pn_binder *b, pn_term **term, const pn_type *other) {
    pn_value value = (*term)->value;
    pn_type type = (*term)->type;
    if (other->id == PN_FLOAT16 || other->id == PN_FLOAT32) {
        double real = pn_number_to_double(&value.number);
        if (isinf((float)real)) return PENNON_OK; /* a finite literal stays below infinity */
        return pn_term_constant(b, PN_TYPE(PN_FLOAT32), pn_value_float((float)real), term);
    }
    bool meets_decimal = pn_is_decimal(other->id) && !pn_type_is_whole(other);
    if (!meets_decimal || !pn_decimal_type_of(&value.number, &type)) return PENNON_OK;
    return pn_term_constant(b, type, value, term);
}

static pennon_status adapt_text(pn_binder *b, pn_term **term, pn_family family) {
    pn_bytes text = (*term)->value.bytes;
    pn_parsed_time time = {0};
    bool is_time = family == PN_FAMILY_TIME;
    if (!(is_time ? pn_parse_time(text, &time.seconds) : pn_parse_timestamp(text, &time)))
        return pn_invalid(b->error, "'%.100s' is not %s", (const char *)text.data,
                          is_time ? "a time such as '09:30:00'"
                                  : "a date such as '2024-03-01' or a time such as "
                                    "'2024-03-01 09:30:00+09:00'");
    pn_type type = {.id = is_time ? PN_TIME64 : PN_TIMESTAMP,
                    .unit = is_time ? PN_NANO : pn_min(pn_div_up(time.seconds.scale, 3), PN_NANO),
                    .zone = time.has_offset ? "UTC" : NULL};
    if (!is_time && !time.has_clock && !time.has_offset) type = PN_TYPE(PN_DATE32);
    return pn_term_constant(b, type, pn_value_number(time.seconds), term);
}

/* A time without a zone is read on the clock of the other's. */
static pennon_status adapt_moment(pn_binder *b, pn_term **term, const char *zone) {
    const pn_zone *clock = NULL;
    if (!(*term)->type.zone) PN_TRY(pn_zone_find(zone, &clock, b->error));
    if (!clock) return PENNON_OK;
    const pn_type type = {.id = PN_TIMESTAMP, .unit = pn_unit_of(&(*term)->type), .zone = zone};
    if (!pn_term_holds(*term, PN_VALUE_NUMBER))
        return pn_bind_conversion(b, PN_IMPLICIT, *term, &type, term);

    /* A literal keeps every digit, whether or not its type could store them. */
    return pn_term_constant(
        b, type, pn_value_number(pn_seconds_on_clock((*term)->value.number, clock)), term);
}

static pennon_status adapt_list(pn_binder *b, pn_term **term, const pn_type *other_item) {
    const pn_value *list = &(*term)->value;
    size_t count = list->items.count;
    pn_term **items = PN_NEW(b->arena, pn_term *, count);
    if (!items) return pn_out_of_memory(b->error);
    for (size_t i = 0; i < count; i++) {
        PN_TRY(pn_term_constant(b, (*term)->type.children->type, list->items.values[i], &items[i]));
        PN_TRY(pn_adapt(b, &items[i], other_item));
    }
    return pn_bind_function(b, pn_function_of(PN_OP_MAKE_ARRAY), items, count, term);
}

pennon_status pn_adapt(pn_binder *b, pn_term **term, const pn_type *other) {
    pn_family own = pn_term_family(*term), family = pn_type_family(other);
    if (pn_term_holds(*term, PN_VALUE_NULL) && own != PN_FAMILY_NULL && own != family)
        return pn_term_constant(b, PN_TYPE(PN_NULL), pn_value_null(), term);
    if (own == PN_FAMILY_TEXT && pn_type_is_jsonb(other) && !pn_term_is_constant(*term))
        return pn_bind_named(b, "jsonb", term, 1, term);
    if (own == PN_FAMILY_NUMBER && pn_term_holds(*term, PN_VALUE_NUMBER))
        return adapt_number(b, term, other);
    if (family == PN_FAMILY_LIST && own == family && pn_term_holds(*term, PN_VALUE_LIST))
        return adapt_list(b, term, &other->children->type);
    if (own == PN_FAMILY_TEXT && pn_term_holds(*term, PN_VALUE_BYTES) &&
        (family == PN_FAMILY_MOMENT || family == PN_FAMILY_TIME))
        PN_TRY(adapt_text(b, term, family));
    if (pn_term_family(*term) != PN_FAMILY_MOMENT) return PENNON_OK;
    return adapt_moment(b, term, other->zone);
}

static pennon_status check_zones(pn_binder *b, const char *left, const char *right) {
    const char *zone = left ? left : right;
    const pn_zone *clock = NULL;
    if (!left || !right) PN_TRY(pn_zone_find(zone, &clock, b->error));
    if (!clock) return PENNON_OK;
    return pn_unsupported(
        b->error, PENNON_REASON_FILTER,
        "times without a zone meet times in the zone %s within a list or a struct; give them one "
        "with AT TIME ZONE",
        zone);
}

static const char *advice(pn_family a, pn_family b) {
    pn_family other = a == PN_FAMILY_TEXT ? b : b == PN_FAMILY_TEXT ? a : PN_FAMILY_NULL;
    if (other == PN_FAMILY_BYTES) return "; bytes are written X'00ff' or binary 'abc'";
    if (other == PN_FAMILY_NUMBER) return "; text goes in single quotes, and numbers in none";
    if (a == PN_FAMILY_MOMENT || b == PN_FAMILY_MOMENT) return "; a date is written '2024-03-01'";
    return a < PN_FAMILY_LIST && b < PN_FAMILY_LIST ? "; cast one of them" : "";
}

static bool same_fields(const pn_type *a, const pn_type *b) {
    for (size_t i = 0; i < a->child_count && a->child_count == b->child_count; i++) {
        if (strcmp(a->children[i].name, b->children[i].name) != 0) return false;
    }
    return a->child_count == b->child_count;
}

pennon_status pn_check_comparable(pn_binder *b, const pn_type *left, const pn_type *right) {
    pn_family family = pn_type_family(left), other = pn_type_family(right);
    if (family == PN_FAMILY_NULL || other == PN_FAMILY_NULL) return PENNON_OK;
    if (family != other || (family == PN_FAMILY_STRUCT && !same_fields(left, right)))
        return pn_invalid(b->error, "%s cannot be compared with %s%s", pn_type_name(left).text,
                          pn_type_name(right).text,
                          pn_type_is_jsonb(left) || pn_type_is_jsonb(right)
                              ? "; json_get_string() and its kin give the value itself"
                              : advice(family, other));
    for (size_t i = 0; i < left->child_count; i++)
        PN_TRY(pn_check_comparable(b, &left->children[i].type, &right->children[i].type));
    return check_zones(b, left->zone, right->zone);
}

pennon_status pn_check_mixable(pn_binder *b, const pn_type *left, const pn_type *right) {
    const pennon_status status = pn_check_comparable(b, left, right);
    while (pn_is_list(left->id) && pn_is_list(right->id)) {
        left = &left->children->type;
        right = &right->children->type;
    }
    const bool lance_converts = pn_is_string(left->id) || pn_is_string(right->id) ||
                                pn_is_list(left->id) || pn_is_list(right->id) ||
                                pn_type_is_date(left) || pn_type_is_date(right);
    if (status != PENNON_INVALID_ARGUMENT || !lance_converts) return status;
    return pn_unsupported(b->error, PENNON_REASON_FILTER, "%s", b->error ? b->error->message : "");
}

/* Lance refuses a literal of another kind than the column that it meets, too, unless it is a list.
 */
static bool is_column_and_literal(const pn_term *a, const pn_term *b) {
    return a->kind == PN_TERM_COLUMN && pn_term_is_constant(b) && !pn_is_list(b->type.id);
}

pennon_status pn_meet(pn_binder *b, pn_term **left, pn_term **right) {
    PN_TRY(pn_adapt(b, left, &(*right)->type));
    PN_TRY(pn_adapt(b, right, &(*left)->type));
    PN_TRY(pn_adapt(b, left, &(*right)->type)); /* text on the right may have brought a zone */
    const bool is_mistake = !b->function_depth && (is_column_and_literal(*left, *right) ||
                                                   is_column_and_literal(*right, *left));
    return (is_mistake ? pn_check_comparable : pn_check_mixable)(b, &(*left)->type,
                                                                 &(*right)->type);
}

static int32_t larger(int32_t a, int32_t b) { return a > b ? a : b; }

static pn_type common_number(const pn_type *a, const pn_type *b) {
    if (pn_is_float(a->id) || pn_is_float(b->id)) {
        bool both_narrow =
            pn_is_float(a->id) && pn_is_float(b->id) && a->id != PN_FLOAT64 && b->id != PN_FLOAT64;
        return PN_TYPE(both_narrow ? PN_FLOAT32 : PN_FLOAT64);
    }
    if (!pn_type_is_whole(a) || !pn_type_is_whole(b))
        return pn_decimal_type(larger(pn_whole_digits(a), pn_whole_digits(b)),
                               larger(a->scale, b->scale));
    return a->id >= PN_UINT64 || b->id >= PN_UINT64 ? PN_ANY_INTEGER : PN_TYPE(PN_INT64);
}

/* Widens *type to hold `other`, with which it can be compared. */
static pennon_status widen(pn_binder *b, pn_type *type, const pn_type *other) {
    if (type->id == PN_NULL) *type = *other;
    if (other->id == PN_NULL || (type->id != PN_FLOAT16 && pn_type_equal(type, other)))
        return PENNON_OK;
    pn_time_unit unit = type->unit > other->unit ? type->unit : other->unit;
    switch (pn_type_family(type)) {
    case PN_FAMILY_NUMBER: *type = common_number(type, other); break;
    case PN_FAMILY_TEXT: *type = PN_TYPE(PN_STRING); break;
    case PN_FAMILY_BYTES: *type = PN_TYPE(PN_BINARY); break;
    case PN_FAMILY_TIME: *type = (pn_type){.id = PN_TIME64, .unit = PN_NANO}; break;
    case PN_FAMILY_DURATION: type->unit = unit; break;
    case PN_FAMILY_MOMENT:
        *type = pn_type_is_date(type) && pn_type_is_date(other)
                    ? PN_TYPE(PN_DATE64)
                    : (pn_type){.id = PN_TIMESTAMP,
                                .unit = unit,
                                .zone = type->zone ? type->zone : other->zone};
        break;
    case PN_FAMILY_LIST: {
        pn_type item = type->children->type;
        PN_TRY(widen(b, &item, &other->children->type));
        return pn_list_type(b, &item, type);
    }
    default:
        return pn_invalid(b->error, "%s and %s have no common type", pn_type_name(type).text,
                          pn_type_name(other).text);
    }
    return PENNON_OK;
}

/* How much a term says about what the others mean. */
static int authority(const pn_term *term) {
    if (term->type.id == PN_NULL) return 0;
    if (!pn_term_is_constant(term)) return term->type.zone ? 4 : 3;
    return pn_is_string(term->type.id) ? 1 : 2;
}

pennon_status pn_unify(pn_binder *b, pn_term **terms, size_t count, pn_type *out) {
    const pn_term *model = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!model || authority(terms[i]) > authority(model)) model = terms[i];
    }
    *out = PN_TYPE(PN_NULL);
    for (size_t i = 0; i < count; i++) {
        PN_TRY(pn_adapt(b, &terms[i], &model->type));
        PN_TRY(pn_check_mixable(b, out, &terms[i]->type));
        PN_TRY(widen(b, out, &terms[i]->type));
    }
    return PENNON_OK;
}

pennon_status pn_unify_into(pn_binder *b, pn_term **values, size_t count, pn_term *term) {
    pn_type result = PN_TYPE(PN_NULL);
    bool found = true;
    for (size_t i = 0; i < count && found; i++)
        PN_TRY(pn_common_result_type(b, &result, pn_result_type(values[i]), &found));
    PN_TRY(pn_unify(b, values, count, &term->type));
    term->can_fail |= pn_unified_can_overflow(&term->type);
    return found ? pn_term_set_result_type(b, term, result) : PENNON_OK;
}

bool pn_unified_can_overflow(const pn_type *type) {
    if (type->id == PN_LIST) return pn_unified_can_overflow(&type->children->type);
    return type->id == PN_TIMESTAMP || type->id == PN_DURATION || type->precision == PN_MAX_DIGITS;
}
