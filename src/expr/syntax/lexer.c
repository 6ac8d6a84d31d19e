#include "expr/syntax/lexer.h"

#include <stdio.h>

#include "base/utf8.h"
#include "expr/scan.h"

static bool is_word_part(uint8_t c) {
    return pn_is_letter(c) || pn_is_digit(c) || c == '_' || c >= 0x80;
}

static const uint8_t *skip_word(const uint8_t *at) {
    while (is_word_part(*at)) at++;
    return at;
}

bool pn_is_bare_word(pn_bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        if (!is_word_part(text.data[i])) return false;
    }
    return text.size && !pn_is_digit(text.data[0]);
}

/* Stops at a comment that is never closed. */
static const uint8_t *skip_blanks(const uint8_t *at) {
    for (;;) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            at++;
        } else if (at[0] == '-' && at[1] == '-') {
            at += strcspn((const char *)at, "\n");
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr((const char *)at + 2, "*/");
            if (!end) return at;
            at = (const uint8_t *)end + 2;
        } else {
            return at;
        }
    }
}

static pn_sql_token token_between(pn_token_kind kind, const uint8_t *start, const uint8_t *end) {
    return (pn_sql_token){kind, {start, (size_t)(end - start)}};
}

/* A quote inside is doubled. */
static pn_sql_token quoted_token(pn_token_kind kind, const uint8_t *start, const uint8_t *quote) {
    const uint8_t *at = quote + 1;
    for (; *at; at++) {
        if (*at == *quote && *++at != *quote) return token_between(kind, start, at);
    }
    return token_between(PN_TOKEN_UNCLOSED, start, at);
}

/* Letters that touch it belong to it, so that 1x is a bad number and not two tokens. */
static pn_sql_token number_token(const uint8_t *start) {
    const uint8_t *at = skip_word(start);
    if (*at == '.') at = skip_word(at + 1);
    if ((at[-1] | 0x20) == 'e' && (*at == '-' || *at == '+')) at = skip_word(at + 1);
    return token_between(PN_TOKEN_NUMBER, start, at);
}

static pn_sql_token symbol_token(const uint8_t *at) {
    static const char *const symbols[] = {
        "<=>", "<=", ">=", "<>",   "!=",  "==",  "||", "::",  "&&", "<<", ">>",
        "->",  "@>", "<@", "!~~*", "!~~", "!~*", "!~", "~~*", "~~", "~*", "=>"};
    for (size_t i = 0; i < PN_COUNT(symbols); i++) {
        size_t size = strlen(symbols[i]);
        if (*at == (uint8_t)symbols[i][0] && strncmp((const char *)at, symbols[i], size) == 0)
            return token_between(PN_TOKEN_SYMBOL, at, at + size);
    }
    return token_between(PN_TOKEN_SYMBOL, at, at + 1);
}

pn_sql_token pn_token_after(pn_sql_token token) {
    const uint8_t *at = skip_blanks(token.text.data + token.text.size);
    if (!*at) return token_between(PN_TOKEN_END, at, at);
    if (at[0] == '/' && at[1] == '*') return token_between(PN_TOKEN_UNCLOSED, at, at + 2);
    if (*at == '\'') return quoted_token(PN_TOKEN_STRING, at, at);
    if (*at == '`' || *at == '"') return quoted_token(PN_TOKEN_NAME, at, at);
    if ((at[0] | 0x20) == 'x' && at[1] == '\'') return quoted_token(PN_TOKEN_HEX, at, at + 1);
    if (at[0] == '0' && at[1] == 'x') return token_between(PN_TOKEN_HEX, at, skip_word(at));
    if (pn_is_digit(at[0]) || (at[0] == '.' && pn_is_digit(at[1]))) return number_token(at);
    if (is_word_part(*at)) return token_between(PN_TOKEN_WORD, at, skip_word(at));
    return symbol_token(at);
}

pn_lexer pn_lexer_start(const char *sql, pennon_error *error) {
    return (pn_lexer){sql, pn_token_after((pn_sql_token){.text.data = (const uint8_t *)sql}),
                      error};
}

void pn_token_unquote(pn_sql_token token, pn_text *out) {
    const uint8_t *at = token.text.data, *end = at + token.text.size;
    if (token.kind == PN_TOKEN_WORD) {
        pn_text_add_bytes(out, at, token.text.size);
        return;
    }
    for (uint8_t quote = *at++; at < end;) {
        const uint8_t *next = memchr(at, quote, (size_t)(end - at));
        pn_text_add_bytes(out, at, (size_t)(next - at) + (next + 1 < end));
        at = next + 1 < end ? next + 2 : end;
    }
}

static int count_characters(const uint8_t *from, const uint8_t *to) {
    size_t count = 0;
    for (; from < to; from++) count += !pn_utf8_continues(*from);
    return (int)pn_min(count, INT32_MAX - 1);
}

void pn_lexer_point(const pn_lexer *lexer, pn_sql_token token) {
    enum { BEFORE = 48, AFTER = 28 };
    pennon_error *error = lexer->error;
    if (!error || error->status == PENNON_OUT_OF_MEMORY) return;
    const uint8_t *sql = (const uint8_t *)lexer->sql, *place = token.text.data;
    const uint8_t *from = place - pn_min((size_t)(place - sql), BEFORE);
    const uint8_t *to = place + strnlen((const char *)place, AFTER);
    while (from < place && pn_utf8_continues(*from)) from++;
    while (to > place && pn_utf8_continues(*to)) to--;

    char excerpt[BEFORE + AFTER + 1] = {0};
    for (const uint8_t *at = from; at < to; at++)
        excerpt[at - from] = (char)(*at < ' ' ? ' ' : *at);
    const char *lead = from > sql ? "..." : "";
    pn_error_set(error, error->status, error->reason,
                 "%s (at character %d of the filter)\n  %s%s%s\n  %*s^", error->message,
                 count_characters(sql, place) + 1, lead, excerpt, *to ? "..." : "",
                 (int)strlen(lead) + count_characters(from, place), "");
}

/* What to write in the place of the SQL that begins with `token`, or NULL. */
static const char *advice_for(pn_sql_token token) {
    static const struct {
        const char *words[14], *advice;
    } foreign[] = {
        {{";", "order", "limit", "offset", "fetch", "group", "having", "window", "qualify", "union",
          "intersect", "except", "for"},
         "it is one condition, and an order and a limit are options of the scan"},
        {{"over", "filter", "within", "ignore", "respect", "format"}, "leave the clause out"},
        {{"=>"}, "give the arguments by position"},
        {{"{", "$"}, "write a literal such as 'text', date '2024-03-01' or named_struct('a', 1)"}};
    for (size_t i = 0; i < PN_COUNT(foreign); i++) {
        for (const char *const *word = foreign[i].words; *word; word++) {
            if (pn_token_is(token, *word)) return foreign[i].advice;
        }
    }
    return NULL;
}

bool pn_lexer_report(const pn_lexer *lexer, const char *expected) {
    pn_sql_token token = lexer->token;
    const char *advice = advice_for(token);
    if (advice) {
        (void)pn_unsupported(lexer->error, PENNON_REASON_FILTER,
                             "'%.*s' is not supported in a filter; %s", (int)token.text.size,
                             token.text.data, advice);
    } else if (token.kind == PN_TOKEN_UNCLOSED) {
        (void)pn_invalid(lexer->error, "this %s is never closed",
                         token.text.data[0] == '/' ? "comment" : "quote");
    } else if (token.kind == PN_TOKEN_END) {
        (void)pn_invalid(lexer->error, "expected %s, but the filter ends", expected);
    } else {
        const char *quote = token.kind == PN_TOKEN_STRING ? "" : "'";
        (void)pn_invalid(lexer->error, "expected %s, but found %s%.*s%s", expected, quote,
                         (int)pn_min(token.text.size, 60), token.text.data, quote);
    }
    pn_lexer_point(lexer, token);
    return advice != NULL;
}

pennon_status pn_lexer_expect(pn_lexer *lexer, const char *word) {
    if (pn_lexer_take(lexer, word)) return PENNON_OK;
    char quoted[16];
    (void)snprintf(quoted, sizeof quoted, "'%s'", word);
    return pn_lexer_expected(lexer, quoted);
}
