#include "expr/functions/function.h"

/* Nested calls of replace() would otherwise grow text without bound. */
enum { LONGEST_TEXT = 256 << 20 };

static const pn_function *find_function(pn_op op) {
    const pn_function *const tables[] = {pn_match_functions, pn_regex_functions,
                                         pn_text_functions,  pn_number_functions,
                                         pn_time_functions,  pn_list_functions};
    for (size_t i = 0; i < PN_COUNT(tables); i++) {
        for (const pn_function *entry = tables[i]; entry->parameters; entry++) {
            if (entry->op == op) return entry;
        }
    }
    return NULL;
}

pennon_status pn_wrong_argument(pn_binder *b, const pn_term *call, size_t i, const char *wanted) {
    return pn_invalid(b->error, "argument %zu of '%s' must be %s, not %s", i + 1,
                      pn_op_name(call->op), wanted, pn_type_name(&call->args[i]->type).text);
}

static pennon_status check_argument(pn_binder *b, pn_term *call, size_t i, char parameter) {
    pn_term **arg = &call->args[i];
    pn_family family = pn_term_family(*arg);
    const char *wanted = NULL;
    if (family == PN_FAMILY_NULL) return PENNON_OK;
    if (parameter == 's') return pn_bind_cast(b, PN_OP_CAST, *arg, PN_TYPE(PN_STRING), arg);
    if (parameter == 't' && family != PN_FAMILY_TEXT) wanted = "text";
    if (parameter == 'b' && family != PN_FAMILY_TEXT && family != PN_FAMILY_BYTES)
        wanted = "text or bytes";
    if (parameter == 'i' && !pn_type_is_whole(&(*arg)->type)) wanted = "an integer";
    if (parameter == 'n' && family != PN_FAMILY_NUMBER) wanted = "a number";
    if (parameter == 'l' && family != PN_FAMILY_LIST) wanted = "a list";
    return wanted ? pn_wrong_argument(b, call, i, wanted) : PENNON_OK;
}

pennon_status pn_bind_function(pn_binder *b, pn_op op, pn_term *const *args, size_t count,
                               pn_term **out) {
    const pn_function *function = find_function(op);
    assert(function);
    pn_term *call;
    PN_TRY(pn_term_start(b, PN_TERM_CALL, PN_TYPE(function->result), args, count, &call));
    call->op = op;
    call->function = function->function;
    call->takes_nulls = function->takes_nulls;
    call->can_fail = function->can_fail;
    const char *parameter = function->parameters;
    bool untyped_null = false;
    for (size_t i = 0; i < count; i++, parameter += parameter[1] != '\0') {
        PN_TRY(check_argument(b, call, i, *parameter));
        untyped_null |= call->args[i]->type.id == PN_NULL;
    }
    *out = call;
    if (function->prepare && (call->takes_nulls || !untyped_null))
        PN_TRY(function->prepare(b, out));
    return *out == call ? pn_term_finish(b, call) : PENNON_OK;
}

pennon_status pn_call_add_text(pn_call *call, pn_bytes text) {
    pn_buffer *buffer = &call->scratch->text;
    if (!pn_within(buffer->size, text.size, LONGEST_TEXT))
        return pn_unsupported(call->error, PENNON_REASON_LIMIT,
                              "'%s' would make text of more than 256 MiB",
                              pn_op_name(call->term->op));
    PN_TRY(pn_buffer_append(buffer, text.data, text.size, call->error));
    return pn_call_return(call, pn_value_bytes(pn_buffer_bytes(buffer)));
}
