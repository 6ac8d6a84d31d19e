/* From text to tokens, as Lance's INVERTED indexes make them:
 *
 *   tokenizer -> length limit -> lower case -> stem -> stop words -> ASCII folding
 *
 * An analyzer remembers the words that it has seen, so it filters each only once, and it numbers
 * the distinct results, which are its terms. */
#ifndef PN_TEXT_ANALYZER_H
#define PN_TEXT_ANALYZER_H

#include "arrow/array.h"

typedef enum pn_tokenizer { PN_SIMPLE, PN_WHITESPACE, PN_RAW, PN_NGRAMS } pn_tokenizer;

/* Releases of Lance that analyze alike, each named for the first. They differ in their stems and
 * their stop words. */
typedef enum pn_generation { PN_LANCE_14, PN_LANCE_11, PN_LANCE_9, PN_LANCE_0 } pn_generation;

typedef struct pn_analyzer_settings {
    pn_tokenizer tokenizer;
    pn_generation generation;
    const char *language;      /* Lance's name, such as "English" */
    uint64_t max_token_length; /* words of this many bytes or more are dropped; UINT64_MAX: none */
    bool lower_case, stem, remove_stop_words, ascii_folding;
    bool with_position; /* the index has positions; tokens always do */
    bool prefix_only;
    uint32_t min_ngram_length, max_ngram_length;
    size_t stop_word_count;
    const char *const *stop_words; /* NULL: the language's own */
} pn_analyzer_settings;

/* Lance's defaults, with positions. */
pn_analyzer_settings pn_analyzer_defaults(void);

/* The settings of a segment, with their texts in the arena. `schema` is that of its metadata.lance,
 * or of a legacy tokens.lance, and `details` the message in its entry. These also show the
 * generation. An analyzer that Pennon lacks is PENNON_UNSUPPORTED, by name. */
PN_STATUS pn_analyzer_settings_read(pn_arena *arena, const pn_field *schema, pn_bytes details,
                                    pn_analyzer_settings *out, pennon_error *error);
/* Lance's JSON of them, to be ended by pn_free(). It does not hold the generation. */
PN_STATUS pn_analyzer_settings_print(const pn_analyzer_settings *settings, char **out,
                                     pennon_error *error);
/* Whether they give the same tokens. */
bool pn_analyzer_settings_equal(const pn_analyzer_settings *a, const pn_analyzer_settings *b);

/* Whether they remove a language's own stop words, which Pennon has only for English. */
bool pn_analyzer_lacks_stop_words(const pn_analyzer_settings *settings);

/* For one thread at a time. */
typedef struct pn_analyzer pn_analyzer;

/* The settings are not kept. It is cheap enough to do for each query. PENNON_UNSUPPORTED names a
 * stemmer or a list of stop words that is missing. *out is NULL after a failure. */
PN_STATUS pn_analyzer_create(const pn_analyzer_settings *settings, pn_analyzer **out,
                             pennon_error *error);
/* Accepts NULL. */
void pn_analyzer_close(pn_analyzer *self);

typedef struct pn_token {
    uint32_t term;     /* terms are numbered from 0, in the order of their first tokens */
    uint32_t position; /* dropped words leave holes; n-grams are all at 0 */
} pn_token;

/* In the order of the text. They last until the analyzer's next call. */
typedef struct pn_tokens {
    const pn_token *items;
    size_t count;
} pn_tokens;

/* Nothing is read beyond the text. Bytes that are not UTF-8 are PENNON_INVALID_ARGUMENT. */
PN_STATUS pn_analyze(pn_analyzer *self, pn_bytes text, pn_tokens *out, pennon_error *error);

/* Strings, and lists of them. */
bool pn_can_analyze(const pn_type *type);
/* A row of such an array. A null has no tokens, and a list is its strings with spaces between. */
PN_STATUS pn_analyze_row(pn_analyzer *self, const pn_array *array, size_t row, pn_tokens *out,
                         pennon_error *error);

size_t pn_analyzer_term_count(const pn_analyzer *self);
/* UTF-8. It lasts until more is analyzed. */
pn_bytes pn_analyzer_term(const pn_analyzer *self, uint32_t term);

/* What it holds, which grows with the distinct words, until it forgets them and all its terms. */
size_t pn_analyzer_bytes(const pn_analyzer *self);
void pn_analyzer_forget(pn_analyzer *self);

#endif
