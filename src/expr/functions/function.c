#include "expr/functions/function.h"

#include "expr/eval/lanes.h"
#include "expr/scan.h"

static const pn_function *const FAMILIES[] = {
    pn_match_functions,       pn_list_search_functions, pn_list_functions,
    pn_choice_functions,      pn_text_functions,        pn_letter_case_functions,
    pn_text_search_functions, pn_regex_functions,       pn_encoding_functions,
    pn_digest_functions,      pn_math_functions,        pn_integer_functions,
    pn_random_functions,      pn_time_part_functions,   pn_time_functions,
    pn_list_order_functions,  pn_vector_functions,      pn_series_functions,
    pn_record_functions,      pn_json_functions,        pn_arrow_type_functions};

/* Whether `name` is the one that `known` has up to a space or its end. */
static bool is_name(pn_bytes name, const char *known) {
    const char *after_array = pn_without_prefix(known, "array_");
    if (after_array && pn_take_word(&name, "list_")) known = after_array;
    for (; name.size && *known && *known != ' '; known++, pn_skip(&name, 1)) {
        if ((pn_is_letter(*name.data) ? *name.data | 0x20 : *name.data) != *known) return false;
    }
    return name.size == 0 && (!*known || *known == ' ');
}

bool pn_function_is_called(const pn_function *function, pn_bytes name) {
    for (const char *alias = function->aliases; alias; alias = strchr(alias, ' ')) {
        if (is_name(name, alias += *alias == ' ')) return true;
    }
    return is_name(name, function->name);
}

const pn_function *pn_function_called(pn_bytes name) {
    for (size_t i = 0; i < PN_COUNT(FAMILIES); i++) {
        for (const pn_function *entry = FAMILIES[i]; entry->name; entry++) {
            if (pn_function_is_called(entry, name)) return entry;
        }
    }
    return NULL;
}

const pn_function *pn_function_with_op(pn_op op) {
    for (size_t i = 0; i < PN_COUNT(FAMILIES); i++) {
        for (const pn_function *entry = FAMILIES[i]; entry->name; entry++) {
            if (entry->op == op) return entry;
        }
    }
    return NULL;
}

char pn_parameter_of(const pn_function *function, size_t i) {
    char letter = 0;
    for (const char *at = function->parameters; *at && *at != '*'; at++) {
        if (*at == '|') continue;
        letter = *at;
        if (i-- == 0) break;
    }
    return letter;
}

pennon_status pn_literal_argument(pn_binder *b, const pn_term *call, size_t i, pn_bytes *out) {
    if (!pn_term_holds(call->args[i], PN_VALUE_BYTES))
        return pn_unsupported(b->error, PENNON_REASON_FILTER,
                              "argument %zu of '%s' must be a literal in single quotes", i + 1,
                              pn_term_name(call));
    *out = call->args[i]->value.bytes;
    return PENNON_OK;
}

pennon_status pn_give_list(pn_binder *b, pn_term *call, const pn_type *item,
                           const pn_type *result_item, const pn_term *model) {
    pn_type result;
    PN_TRY(pn_list_type(b, result_item, &result));
    if (model && pn_result_type(model)->id == PN_LARGE_LIST) result.id = PN_LARGE_LIST;
    PN_TRY(pn_list_type(b, item, &call->type));
    return pn_term_set_result_type(b, call, result);
}

void pn_call_on_integers(pn_term *call, size_t first, pn_integer_function *function) {
    call->args += first;
    call->count -= first;
    call->on_integers = function;
    call->row = pn_integers_row;
    call->kernel = pn_integers_kernel(call);
}

static pennon_status check_argument(pn_binder *b, pn_term *call, size_t i) {
    pn_term **arg = &call->args[i];
    const pn_family family = pn_term_family(*arg);
    const bool is_text = family == PN_FAMILY_TEXT, is_bytes = family == PN_FAMILY_BYTES;
    const char parameter = pn_parameter_of(call->function, i), *wanted = NULL;
    if (family == PN_FAMILY_NULL) return PENNON_OK;
    if (!is_text && (parameter == 's' || parameter == (is_bytes ? 't' : 'b')))
        return pn_bind_cast(b, PN_CAST, *arg, PN_TYPE(PN_STRING), arg);
    if (is_text && parameter == 'm') return pn_bind_named(b, "to_timestamp", arg, 1, arg);
    if (is_text && parameter == 'v') return pn_bind_named(b, "interval", arg, 1, arg);
    if (parameter == 'i' && pn_is_decimal((*arg)->type.id) && !pn_type_is_whole(&(*arg)->type))
        return pn_unsupported(b->error, PENNON_REASON_FILTER,
                              "argument %zu of '%s' must be an integer; cast the decimal", i + 1,
                              pn_term_name(call));
    if (parameter == 't' && !is_text) wanted = "text";
    if (parameter == 'j' && !is_text && !is_bytes) wanted = "JSON";
    if (parameter == 'i' && !pn_type_is_whole(&(*arg)->type)) wanted = "an integer";
    if (parameter == 'n' && family != PN_FAMILY_NUMBER) wanted = "a number";
    if (parameter == 'l' && family != PN_FAMILY_LIST) wanted = "a list";
    if (parameter == 'm' && (family < PN_FAMILY_MOMENT || family > PN_FAMILY_DURATION))
        wanted = "a date or a timestamp";
    return wanted ? pn_wrong_argument(b, call, i, wanted) : PENNON_OK;
}

static bool has_only_floats(const pn_term *call) {
    for (size_t i = 0; i < call->count; i++) {
        if (pn_result_type(call->args[i])->id != PN_FLOAT32) return false;
    }
    return true;
}

static pennon_status set_types(pn_binder *b, pn_term *call) {
    static const pn_type_id types[][2] = {
        /* as computed, and as a result */
        [PN_GIVES_OTHER] = {PN_NULL, PN_NULL},       [PN_GIVES_BOOL] = {PN_BOOL, PN_BOOL},
        [PN_GIVES_INT32] = {PN_INT64, PN_INT32},     [PN_GIVES_INT64] = {PN_INT64, PN_INT64},
        [PN_GIVES_UINT64] = {PN_INT64, PN_UINT64},   [PN_GIVES_LENGTH] = {PN_INT64, PN_INT32},
        [PN_GIVES_FLOAT] = {PN_FLOAT64, PN_FLOAT32}, [PN_GIVES_DOUBLE] = {PN_FLOAT64, PN_FLOAT64},
        [PN_GIVES_STRING] = {PN_STRING, PN_STRING},  [PN_GIVES_TEXT] = {PN_STRING, PN_STRING},
        [PN_GIVES_BINARY] = {PN_BINARY, PN_BINARY}};
    const pn_gives gives = call->function->gives;
    if (gives >= PN_GIVES_LIST) {
        const pn_term *list = call->args[0];
        if (gives == PN_GIVES_LIST && list->type.id != PN_NULL)
            return pn_give_list(b, call, pn_item_type(list), pn_item_result_type(list), list);
        call->type = *pn_item_type(list);
        call->result_type = pn_item_result_type(list);
        return PENNON_OK;
    }
    const pn_type_id first = call->count ? pn_result_type(call->args[0])->id : PN_NULL;
    const bool is_large = first == PN_LARGE_STRING || first == PN_LARGE_BINARY;
    pn_type_id result = types[gives][1];
    if (gives == PN_GIVES_LENGTH && is_large) result = PN_INT64;
    if (gives == PN_GIVES_TEXT && is_large) result = PN_LARGE_STRING;
    if (gives == PN_GIVES_FLOAT && !has_only_floats(call)) result = PN_FLOAT64;
    call->type.id = types[gives][0];
    return result == call->type.id ? PENNON_OK : pn_term_set_result_type(b, call, PN_TYPE(result));
}

static pennon_status floats_row(pn_call *call) {
    const pn_term *term = call->term;
    const double x = pn_value_to_double(call->args);
    const double result = term->count == 1
                              ? term->function->unary(x)
                              : term->function->binary(x, pn_value_to_double(&call->args[1]));
    return pn_call_return(call,
                          pn_value_float(term->type.id == PN_FLOAT32 ? (float)result : result));
}

pennon_status pn_bind_function(pn_binder *b, const pn_function *function, pn_term *const *args,
                               size_t count, pn_term **out) {
    pn_term *call;
    PN_TRY(pn_term_start(b, PN_TERM_CALL, PN_TYPE(PN_NULL), args, count, &call));
    call->op = pn_function_op(function);
    call->function = function;
    call->row = function->row;
    call->kernel = function->kernel;
    call->takes_nulls = function->takes_nulls;
    call->can_fail = function->can_fail;
    bool untyped_null = false;
    for (size_t i = 0; i < count; i++) {
        PN_TRY(check_argument(b, call, i));
        untyped_null |= call->args[i]->type.id == PN_NULL;
    }
    if (!untyped_null || function->gives != PN_GIVES_ITEM) PN_TRY(set_types(b, call));
    if ((function->unary || function->binary) &&
        (!function->row || pn_is_float(args[0]->type.id))) {
        call->row = floats_row;
        call->kernel = function->kernel ? function->kernel : pn_floats_kernel;
    }
    if (function->on_integers) pn_call_on_integers(call, 0, function->on_integers);
    *out = call;
    if (function->prepare && (call->takes_nulls || !untyped_null))
        PN_TRY(function->prepare(b, out));
    return *out == call ? pn_term_finish(b, call) : PENNON_OK;
}

pennon_status pn_bind_named(pn_binder *b, const char *name, pn_term *const *args, size_t count,
                            pn_term **out) {
    return pn_bind_function(b, pn_function_called(pn_bytes_of(name)), args, count, out);
}
