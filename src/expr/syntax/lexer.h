/* Cutting SQL into tokens, and pointing at one in a message. */
#ifndef PN_EXPR_SYNTAX_LEXER_H
#define PN_EXPR_SYNTAX_LEXER_H

#include "expr/syntax/tree.h"

typedef enum pn_token_kind {
    PN_TOKEN_END,
    PN_TOKEN_WORD,
    PN_TOKEN_NAME,   /* in backticks or double quotes */
    PN_TOKEN_STRING, /* in single quotes */
    PN_TOKEN_NUMBER,
    PN_TOKEN_HEX, /* X'00ff' or 0x00ff */
    PN_TOKEN_SYMBOL,
    PN_TOKEN_UNCLOSED /* a quote or a comment that runs to the end */
} pn_token_kind;

typedef struct pn_sql_token {
    pn_token_kind kind;
    pn_bytes text; /* as written, with any quotes */
} pn_sql_token;

typedef struct pn_lexer {
    const char *sql;
    pn_sql_token token; /* the next one to be taken */
    pennon_error *error;
} pn_lexer;

pn_lexer pn_lexer_start(const char *sql, pennon_error *error);
pn_sql_token pn_token_after(pn_sql_token token);

/* Whether the text would be one PN_TOKEN_WORD. */
bool pn_is_bare_word(pn_bytes text);

/* `word` is a keyword in lower case, or a symbol. */
static inline bool pn_token_is(pn_sql_token token, const char *word) {
    return (token.kind == PN_TOKEN_WORD || token.kind == PN_TOKEN_SYMBOL) &&
           pn_is_word(token.text, word);
}

/* For places where no name can stand, so that double quotes make text there as they do in Lance. */
static inline bool pn_token_is_text(pn_sql_token token) {
    return token.kind == PN_TOKEN_STRING ||
           (token.kind == PN_TOKEN_NAME && *token.text.data == '"');
}

static inline pn_sql_token pn_lexer_next(pn_lexer *lexer) {
    pn_sql_token token = lexer->token;
    lexer->token = pn_token_after(token);
    return token;
}

static inline bool pn_lexer_take(pn_lexer *lexer, const char *word) {
    if (!pn_token_is(lexer->token, word)) return false;
    (void)pn_lexer_next(lexer);
    return true;
}

/* Adds the place of `token` to the message of a failure. */
void pn_lexer_point(const pn_lexer *lexer, pn_sql_token token);
/* Reports that the next token is out of place. Returns whether it begins SQL that Lance takes,
 * which is PENNON_UNSUPPORTED where a mistake is PENNON_INVALID_ARGUMENT. */
bool pn_lexer_report(const pn_lexer *lexer, const char *expected);

/* Passes any status through, with the place of `token` if it is a failure. */
static inline PN_STATUS pn_lexer_at(const pn_lexer *lexer, pn_sql_token token,
                                    pennon_status status) {
    if (status != PENNON_OK) pn_lexer_point(lexer, token);
    return status;
}

static inline PN_STATUS pn_lexer_expected(const pn_lexer *lexer, const char *what) {
    return pn_lexer_report(lexer, what) ? PENNON_UNSUPPORTED : PENNON_INVALID_ARGUMENT;
}

/* Reports PENNON_UNSUPPORTED at the next token. */
static inline PN_STATUS pn_lexer_refuse(const pn_lexer *lexer, const char *what,
                                        const char *instead) {
    return pn_lexer_at(lexer, lexer->token,
                       pn_unsupported(lexer->error, PENNON_REASON_FILTER,
                                      "%s is not supported in a filter; %s", what, instead));
}

/* Takes `word`, or fails. */
PN_STATUS pn_lexer_expect(pn_lexer *lexer, const char *word);

/* Adds what a word or a quoted token stands for. */
void pn_token_unquote(pn_sql_token token, pn_text *out);

/* Whether the next tokens are a type and a quoted value, as in decimal(8,3) '1.000'. */
bool pn_lexer_at_typed_literal(const pn_lexer *lexer);
PN_STATUS pn_lexer_take_type(pn_lexer *lexer, pn_sql_type *out);

#endif
