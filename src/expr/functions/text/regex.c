/* Regular expressions, on PCRE2. It backtracks, so each match has a budget. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/hash.h"
#include "expr/functions/text/characters.h"
#include "expr/scan.h"

enum { MATCH_LIMIT = 10000000, HEAP_LIMIT_KIB = 64 << 10, REMEMBERED = 64, USES_BEFORE_JIT = 16 };

struct pn_regex {
    pcre2_code *code;
    uint32_t group_count;
    bool has_jit;
    struct pn_regex *next;
};

/* A pattern that came from a row. */
typedef struct remembered {
    struct pn_regex regex;
    pn_buffer pattern;
    uint32_t options;
    size_t uses;
} remembered;

struct pn_regex_scratch {
    pcre2_match_context *limits;
    pcre2_match_data *match;
    uint32_t room; /* for groups */
    remembered patterns[REMEMBERED];
};

void pn_regexes_release(struct pn_regex *list) {
    for (; list; list = list->next) pcre2_code_free(list->code);
}

void pn_regex_scratch_close(struct pn_regex_scratch *scratch) {
    if (!scratch) return;
    for (remembered *known = scratch->patterns; known < scratch->patterns + REMEMBERED; known++) {
        pcre2_code_free(known->regex.code);
        pn_buffer_release(&known->pattern);
    }
    pcre2_match_context_free(scratch->limits);
    pcre2_match_data_free(scratch->match);
    pn_free(scratch);
}

static pennon_status open_scratch(pn_row_scratch *scratch, pennon_error *error) {
    if (scratch->regex) return PENNON_OK;
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    scratch->regex = limits ? pn_calloc(1, sizeof *scratch->regex) : NULL;
    if (!scratch->regex) {
        pcre2_match_context_free(limits);
        return pn_out_of_memory(error);
    }
    pcre2_set_match_limit(limits, MATCH_LIMIT);
    pcre2_set_heap_limit(limits, HEAP_LIMIT_KIB);
    scratch->regex->limits = limits;
    return PENNON_OK;
}

/* A function's variant is the place of its flags. Only regexp_replace, which has three texts before
 * them, takes g. */
static bool takes_global(const pn_term *call) {
    return pn_variant(call) == 3 && pn_is_string(call->type.id);
}

static pennon_status read_flags(const pn_term *call, pn_bytes flags, uint32_t *options,
                                pennon_error *error) {
    *options = PCRE2_UTF | PCRE2_UCP | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C;
    for (size_t i = 0; i < flags.size; i++) {
        if (flags.data[i] == 'g' && takes_global(call)) continue;
        switch (flags.data[i]) {
        case 'i': *options |= PCRE2_CASELESS; break;
        case 'm': *options |= PCRE2_MULTILINE; break;
        case 's': *options |= PCRE2_DOTALL; break;
        case 'x': *options |= PCRE2_EXTENDED; break;
        case 'U': *options |= PCRE2_UNGREEDY; break;
        case 'u': break;
        case 'R':
            return pn_unsupported(error, PENNON_REASON_FILTER,
                                  "the flag R is not supported; start the pattern with (*ANYCRLF)");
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
    if (code == PCRE2_ERROR_UNSUPPORTED_ESCAPE_SEQUENCE ||
        code == PCRE2_ERROR_INVALID_AFTER_PARENS_QUERY)
        return pn_unsupported(error, PENNON_REASON_FILTER, /* Lance has \u0061 and (?u) */
                              "the regular expression is not in PCRE2's syntax: %s",
                              (const char *)reason);
    return pn_invalid(error, "the regular expression %s: %s", what, (const char *)reason);
}

static bool starts_with(pn_bytes text, const char *start) {
    return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

/* What Lance and PCRE2 would both take at the start of `rest`, but in different senses. */
static const char *ambiguity(pn_bytes rest, bool is_in_class) {
    static const char *const OUTSIDE[] = {"\\<", "\\>", "\\b{", "\\v", NULL};
    static const char *const INSIDE[] = {"&&", "--", "~~", "[", "\\v", NULL};
    for (const char *const *form = is_in_class ? INSIDE : OUTSIDE; *form; form++) {
        if (starts_with(rest, *form)) return *form;
    }
    return NULL;
}

/* The bytes of the escape, the named class or the opening of a class that `rest` starts with. */
static size_t step_size(pn_bytes rest, bool is_in_class) {
    if (rest.data[0] == '\\') return 2;
    if (rest.data[0] != '[') return 1;
    if (is_in_class) {
        const uint8_t *end = starts_with(rest, "[:") ? memmem(rest.data, rest.size, ":]", 2) : NULL;
        return end ? (size_t)(end - rest.data) + 2 : 1;
    }
    return starts_with(rest, "[^]") ? 3 : starts_with(rest, "[]") ? 2 : 1;
}

static pennon_status check_unambiguous(pn_bytes pattern, pennon_error *error) {
    bool is_in_class = false;
    for (size_t at = 0, step; at < pattern.size; at += step) {
        const pn_bytes rest = pn_substring(pattern, at, pattern.size);
        step = step_size(rest, is_in_class);
        const char *form = step > 2 ? NULL : ambiguity(rest, is_in_class);
        if (form)
            return pn_unsupported(
                error, PENNON_REASON_FILTER,
                "%s%s means one thing to Lance and another to PCRE2; write \\b for the end of a "
                "word, a lookahead to combine classes, and \\xHH for a character",
                form, is_in_class ? " in a class" : " in a regular expression");
        if (rest.data[0] == '[' || rest.data[0] == ']') is_in_class = rest.data[0] == '[';
    }
    return PENNON_OK;
}

static pennon_status compile(pn_bytes pattern, uint32_t options, struct pn_regex *out,
                             pennon_error *error) {
    int code;
    PCRE2_SIZE place;
    *out = (struct pn_regex){0};
    PN_TRY(check_unambiguous(pattern, error));
    out->code = pcre2_compile(pattern.data, pattern.size, options, &code, &place, NULL);
    if (out->code) {
        (void)pcre2_pattern_info(out->code, PCRE2_INFO_CAPTURECOUNT, &out->group_count);
        return PENNON_OK;
    }
    pennon_status status = refuse(code, "is malformed", error);
    return pn_error_add_context(error, status, "at byte %zu of '%.*s'", place,
                                (int)pn_min(pattern.size, 100), pattern.data);
}

/* Without it the interpreter runs the pattern. */
static void compile_jit(struct pn_regex *regex) {
    size_t size = 0;
    (void)pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE);
    (void)pcre2_pattern_info(regex->code, PCRE2_INFO_JITSIZE, &size);
    regex->has_jit = size != 0;
}

static pn_bytes flags_of(const pn_call *call) {
    const size_t at = (size_t)pn_variant(call->term);
    return at < call->term->count ? pn_text_arg(call, at) : (pn_bytes){0};
}

static pennon_status recall(pn_call *call, const struct pn_regex **out) {
    const pn_bytes pattern = pn_text_arg(call, 1);
    uint32_t options;
    PN_TRY(read_flags(call->term, flags_of(call), &options, call->error));
    remembered *known =
        &call->scratch->regex->patterns[pn_hash(pattern.data, pattern.size, options) % REMEMBERED];
    *out = &known->regex;
    if (known->regex.code && known->options == options &&
        pn_bytes_equal(pn_buffer_bytes(&known->pattern), pattern)) {
        if (++known->uses == USES_BEFORE_JIT) compile_jit(&known->regex);
        return PENNON_OK;
    }
    pcre2_code_free(known->regex.code);
    *known = (remembered){.pattern = known->pattern, .options = options};
    known->pattern.size = 0;
    PN_TRY(pn_buffer_append(&known->pattern, pattern.data, pattern.size, call->error));
    return compile(pattern, options, &known->regex, call->error);
}

/* Going through the matches in a text. */
typedef struct search {
    const struct pn_regex *regex;
    pn_bytes text;
    size_t next;
    size_t last_end;          /* SIZE_MAX before the first */
    const PCRE2_SIZE *groups; /* the start and the end of each, or NULL after the last match */
} search;

static pennon_status start_search(pn_call *call, pn_bytes text, search *out) {
    *out = (search){call->term->data, text, .last_end = SIZE_MAX};
    PN_TRY(open_scratch(call->scratch, call->error));
    if (!out->regex) PN_TRY(recall(call, &out->regex));
    struct pn_regex_scratch *scratch = call->scratch->regex;
    if (scratch->match && scratch->room >= out->regex->group_count) return PENNON_OK;
    pcre2_match_data_free(scratch->match);
    scratch->room = out->regex->group_count;
    scratch->match = pcre2_match_data_create(scratch->room + 1, NULL);
    return scratch->match ? PENNON_OK : pn_out_of_memory(call->error);
}

static pennon_status match(pn_call *call, search *s) {
    const struct pn_regex_scratch *scratch = call->scratch->regex;
    const pcre2_code *code = s->regex->code;
    int found = s->regex->has_jit ? pcre2_jit_match(code, s->text.data, s->text.size, s->next, 0,
                                                    scratch->match, scratch->limits)
                                  : PCRE2_ERROR_JIT_STACKLIMIT;
    if (found == PCRE2_ERROR_JIT_STACKLIMIT) /* the interpreter keeps its stack on the heap */
        found = pcre2_match(code, s->text.data, s->text.size, s->next,
                            PCRE2_NO_JIT | PCRE2_NO_UTF_CHECK, scratch->match, scratch->limits);
    s->groups = found < 0 ? NULL : pcre2_get_ovector_pointer(scratch->match);
    if (found < 0 && found != PCRE2_ERROR_NOMATCH)
        return refuse(found, "could not be run on a row", call->error);
    if (!s->groups || (s->groups[0] >= s->next && s->groups[0] <= s->groups[1])) return PENNON_OK;
    return pn_invalid(call->error, "the regular expression has \\K within a lookaround");
}

/* As in Lance, an empty match does not count where the one before it ended. */
static pennon_status next_match(pn_call *call, search *s) {
    PN_TRY(match(call, s));
    if (s->groups && s->groups[1] == s->last_end) {
        s->groups = NULL;
        if (s->next == s->text.size) return PENNON_OK;
        s->next = pn_skip_characters(s->text, s->next, 1);
        PN_TRY(match(call, s));
    }
    if (s->groups) s->next = s->last_end = s->groups[1];
    return PENNON_OK;
}

static bool has_group(const search *s, uint64_t group) {
    return group <= s->regex->group_count && s->groups[2 * group] != PCRE2_UNSET;
}

static pn_bytes group_text(const search *s, uint64_t group) {
    return has_group(s, group)
               ? pn_substring(s->text, s->groups[2 * group], s->groups[2 * group + 1])
               : pn_substring(s->text, 0, 0);
}

static pennon_status like_row(pn_call *call) {
    search s;
    PN_TRY(start_search(call, pn_text_arg(call, 0), &s));
    PN_TRY(match(call, &s));
    return pn_call_return(call, pn_value_bool(s.groups != NULL));
}

/* The groups that took part in the first match, or if the pattern has none, all of it. */
static pennon_status match_row(pn_call *call) {
    search s;
    PN_TRY(start_search(call, pn_text_arg(call, 0), &s));
    PN_TRY(match(call, &s));
    if (!s.groups) return PENNON_OK;
    pn_call_start_list(call);
    for (uint32_t group = s.regex->group_count != 0; group <= s.regex->group_count; group++) {
        const pn_value text = pn_value_bytes(group_text(&s, group));
        if (has_group(&s, group)) PN_TRY(pn_call_add_item(call, &text, 1));
    }
    return PENNON_OK;
}

/* Searches the text from the position in argument 3, as if it began there. */
static pennon_status start_search_within(pn_call *call, search *out, int64_t *skipped) {
    const pn_bytes text = pn_text_arg(call, 0);
    *skipped = pn_index_arg_or(call, 2, 1) - 1;
    if (*skipped < 0)
        return pn_invalid(call->error, "%s counts positions from 1", pn_term_name(call->term));
    PN_TRY(start_search(call, pn_substring(text, pn_skip_characters(text, 0, *skipped), text.size),
                        out));
    const bool is_beyond =
        *skipped && out->text.size == 0 && (uint64_t)*skipped > pn_count_characters(text);
    return is_beyond ? PENNON_OK : next_match(call, out);
}

static pennon_status count_row(pn_call *call) {
    search s;
    int64_t skipped, count = 0;
    PN_TRY(start_search_within(call, &s, &skipped));
    for (; s.groups; count++) PN_TRY(next_match(call, &s));
    return pn_call_return(call, pn_value_integer(count));
}

static pennon_status instr_row(pn_call *call) {
    search s;
    int64_t skipped, nth = pn_index_arg_or(call, 3, 1);
    const int64_t group = pn_index_arg_or(call, 5, 0);
    if (nth < 1 || group < 0)
        return pn_invalid(call->error, "regexp_instr counts matches from 1, and groups from 0");
    PN_TRY(start_search_within(call, &s, &skipped));
    while (s.groups && --nth) PN_TRY(next_match(call, &s));
    if (!s.groups || !has_group(&s, group)) return pn_call_return(call, pn_value_integer(0));
    return pn_call_return(
        call, pn_value_integer(skipped + 1 +
                               pn_count_characters(pn_substring(s.text, 0, s.groups[2 * group]))));
}

static uint64_t group_named(const search *s, pn_bytes name) {
    char text[64] = {0};
    int64_t number;
    pn_bytes rest = name;
    if (pn_take_digits(&rest, 9, &number) && rest.size == 0) return (uint64_t)number;
    memcpy(text, name.data, pn_min(name.size, sizeof text - 1));
    return (uint64_t)pcre2_substring_number_from_name(s->regex->code,
                                                      (PCRE2_SPTR)text); /* or none */
}

/* Takes \1, $1, $name, ${name} or $$ off a replacement; or one character, if it starts with none.
 */
static pn_bytes take_reference(const search *s, pn_bytes *rest) {
    const pn_bytes first = pn_substring(*rest, 0, 1);
    const bool is_dollar = *rest->data == '$';
    pn_skip(rest, 1);
    if (is_dollar && pn_take_char(rest, '$')) return first;
    const uint8_t *brace =
        is_dollar && rest->size && *rest->data == '{' ? memchr(rest->data, '}', rest->size) : NULL;
    pn_bytes name = {rest->data + (brace != NULL), brace ? (size_t)(brace - rest->data) - 1 : 0};
    for (; !brace && name.size < rest->size; name.size++) {
        const uint8_t c = name.data[name.size];
        if (!pn_is_digit(c) && !(is_dollar && (pn_is_letter(c) || c == '_'))) break;
    }
    if (!brace && name.size == 0) return first;
    pn_skip(rest, name.size + (brace ? 2 : 0));
    return group_text(s, group_named(s, name));
}

static pennon_status add_replacement(pn_call *call, const search *s, pn_bytes rest) {
    while (rest.size) {
        size_t plain = 0;
        while (plain < rest.size && rest.data[plain] != '$' && rest.data[plain] != '\\') plain++;
        PN_TRY(pn_call_add_text(call, pn_substring(rest, 0, plain)));
        pn_skip(&rest, plain);
        if (rest.size) PN_TRY(pn_call_add_text(call, take_reference(s, &rest)));
    }
    return PENNON_OK;
}

static pennon_status replace_row(pn_call *call) {
    const pn_bytes flags = flags_of(call);
    const bool is_global = flags.size && memchr(flags.data, 'g', flags.size);
    search s;
    PN_TRY(start_search(call, pn_text_arg(call, 0), &s));
    size_t done = 0;
    do {
        PN_TRY(next_match(call, &s));
        if (!s.groups) break;
        PN_TRY(pn_call_add_text(call, pn_substring(s.text, done, s.groups[0])));
        PN_TRY(add_replacement(call, &s, pn_text_arg(call, 2)));
        done = s.groups[1];
    } while (is_global);
    return pn_call_add_text(call, pn_substring(s.text, done, s.text.size));
}

/* A constant pattern is compiled once. */
static pennon_status prepare_regex(pn_binder *b, pn_term **call) {
    pn_term *term = *call, *pattern = term->args[1];
    const pn_term *flags =
        (size_t)pn_variant(term) < term->count ? term->args[pn_variant(term)] : NULL;
    if (!pn_term_holds(pattern, PN_VALUE_BYTES) || (flags && !pn_term_holds(flags, PN_VALUE_BYTES)))
        return PENNON_OK;
    struct pn_regex *regex;
    uint32_t options;
    PN_TRY(PN_BINDER_NEW(b, 1, &regex));
    PN_TRY(read_flags(term, flags ? flags->value.bytes : (pn_bytes){0}, &options, b->error));
    PN_TRY(compile(pattern->value.bytes, options, regex, b->error));
    regex->next = *b->regexes;
    *b->regexes = regex;
    compile_jit(regex);
    term->data = regex;
    return PENNON_OK;
}

static pennon_status prepare_match(pn_binder *b, pn_term **call) {
    PN_TRY(prepare_regex(b, call));
    return pn_prepare_texts(b, call);
}

#define FLAGS_AT(place) .variant = (place), .can_fail = true

const pn_function pn_regex_functions[] = {
    {"regexp_like", "ss|t", PN_GIVES_BOOL, like_row, prepare_regex, FLAGS_AT(2)},
    {"regexp_match", "ss|t", PN_GIVES_TEXT, match_row, prepare_match, FLAGS_AT(2),
     .op = PN_OP_REGEXP_MATCH},
    {"regexp_replace", "sss|t", PN_GIVES_STRING, replace_row, prepare_regex, FLAGS_AT(3)},
    {"regexp_count", "ss|it", PN_GIVES_INT64, count_row, prepare_regex, FLAGS_AT(3)},
    {"regexp_instr", "ss|iiti", PN_GIVES_INT64, instr_row, prepare_regex, FLAGS_AT(4)},
    {0},
};
