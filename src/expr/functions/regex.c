/* regexp_like and regexp_match, on PCRE2. It backtracks, so each match has a budget. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "expr/functions/function.h"

enum { MATCH_LIMIT = 10000000, HEAP_LIMIT_KIB = 64 << 10 };

struct pn_regex {
    pcre2_code *code;
    struct pn_regex *next;
};

struct pn_regex_scratch {
    pcre2_match_context *limits;
    pcre2_match_data *match;
};

void pn_regexes_release(struct pn_regex *list) {
    for (; list; list = list->next) pcre2_code_free(list->code);
}

static void close_scratch(struct pn_regex_scratch *regex) {
    if (!regex) return;
    pcre2_match_context_free(regex->limits);
    pcre2_match_data_free(regex->match);
    pn_free(regex);
}

void pn_row_scratch_release(pn_row_scratch *scratch) {
    pn_buffer_release(&scratch->text);
    close_scratch(scratch->regex);
    scratch->regex = NULL;
}

static pennon_status open_scratch(pn_row_scratch *scratch, pennon_error *error) {
    if (scratch->regex) return PENNON_OK;
    struct pn_regex_scratch *regex = pn_calloc(1, sizeof *regex);
    if (!regex) return pn_out_of_memory(error);
    regex->limits = pcre2_match_context_create(NULL);
    regex->match = pcre2_match_data_create(1, NULL);
    if (!regex->limits || !regex->match) {
        close_scratch(regex);
        return pn_out_of_memory(error);
    }
    pcre2_set_match_limit(regex->limits, MATCH_LIMIT);
    pcre2_set_heap_limit(regex->limits, HEAP_LIMIT_KIB);
    scratch->regex = regex;
    return PENNON_OK;
}

static pennon_status read_flags(pn_bytes flags, uint32_t *options, pennon_error *error) {
    for (size_t i = 0; i < flags.size; i++) {
        switch (flags.data[i]) {
        case 'i': *options |= PCRE2_CASELESS; break;
        case 'm': *options |= PCRE2_MULTILINE; break;
        case 's': *options |= PCRE2_DOTALL; break;
        case 'x': *options |= PCRE2_EXTENDED; break;
        case 'U': *options |= PCRE2_UNGREEDY; break;
        default:
            return pn_invalid(error,
                              "'%.*s' are not flags of a regular expression; use i, m, s, x or U",
                              (int)pn_min(flags.size, 20), flags.data);
        }
    }
    return PENNON_OK;
}

static pennon_status refuse(int code, const char *what, pennon_error *error) {
    if (code == PCRE2_ERROR_NOMEMORY || code == PCRE2_ERROR_HEAP_FAILED)
        return pn_out_of_memory(error);
    PCRE2_UCHAR reason[160];
    (void)pcre2_get_error_message(code, reason, sizeof reason);
    return pn_invalid(error, "the regular expression %s: %s", what, (const char *)reason);
}

static pennon_status compile(pn_bytes pattern, pn_bytes flags, pcre2_code **out,
                             pennon_error *error) {
    uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C;
    PN_TRY(read_flags(flags, &options, error));
    int code;
    PCRE2_SIZE place;
    *out = pcre2_compile(pattern.data, pattern.size, options, &code, &place, NULL);
    if (*out) return PENNON_OK;
    pennon_status status = refuse(code, "is malformed", error);
    return pn_error_add_context(error, status, "at byte %zu of '%.*s'", place,
                                (int)pn_min(pattern.size, 100), pattern.data);
}

static pennon_status match(pn_call *call, const pcre2_code *code) {
    PN_TRY(open_scratch(call->scratch, call->error));
    const struct pn_regex_scratch *regex = call->scratch->regex;
    pn_bytes text = call->args[0].bytes;
    int found = pcre2_match(code, text.data, text.size, 0, 0, regex->match, regex->limits);
    if (found == PCRE2_ERROR_JIT_STACKLIMIT) /* the interpreter keeps its stack on the heap */
        found =
            pcre2_match(code, text.data, text.size, 0, PCRE2_NO_JIT, regex->match, regex->limits);
    if (found < 0 && found != PCRE2_ERROR_NOMATCH)
        return refuse(found, "could not be run on a row", call->error);
    return pn_call_return(call, pn_value_bool(found >= 0));
}

static pennon_status regex_row(pn_call *call) {
    if (call->term->data) return match(call, call->term->data);
    pcre2_code *code;
    PN_TRY(compile(call->args[1].bytes, call->term->count > 2 ? call->args[2].bytes : (pn_bytes){0},
                   &code, call->error));
    pennon_status status = match(call, code);
    pcre2_code_free(code);
    return status;
}

/* A constant pattern is compiled once. */
static pennon_status prepare_regex(pn_binder *b, pn_term **call) {
    pn_term *term = *call, *pattern = term->args[1], *last = term->args[term->count - 1];
    if (!pn_term_holds(pattern, PN_VALUE_BYTES) || !pn_term_holds(last, PN_VALUE_BYTES))
        return PENNON_OK;
    struct pn_regex *regex = PN_NEW(b->arena, struct pn_regex, 1);
    if (!regex) return pn_out_of_memory(b->error);
    PN_TRY(compile(pattern->value.bytes, term->count > 2 ? last->value.bytes : (pn_bytes){0},
                   &regex->code, b->error));
    regex->next = *b->regexes;
    *b->regexes = regex;
    (void)pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE); /* else the interpreter runs it */
    term->data = regex->code;
    return PENNON_OK;
}

const pn_function pn_regex_functions[] = {
    {PN_OP_REGEXP_LIKE, "t", PN_BOOL, regex_row, prepare_regex, .can_fail = true},
    {PN_OP_REGEXP_MATCH, "t", PN_BOOL, regex_row, prepare_regex, .can_fail = true},
    {0},
};
