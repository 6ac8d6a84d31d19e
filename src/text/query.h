/* A text query as a tree, and its JSON form, which docs/text.md defines. A tree lives in an arena
 * and never changes. */
#ifndef PN_TEXT_QUERY_H
#define PN_TEXT_QUERY_H

#include "base/wire/json.h"
#include "text/fuzzy.h"

typedef enum pn_text_query_kind {
    PN_TEXT_MATCH,
    PN_TEXT_PHRASE,
    PN_TEXT_BOOLEAN,     /* clauses: `must_count`, then `should_count`, then those that must not */
    PN_TEXT_BOOST,       /* clauses: the positive query, and the negative one */
    PN_TEXT_MULTI_MATCH, /* clauses: a row gets the largest of their scores */
} pn_text_query_kind;

typedef struct pn_text_query {
    pn_text_query_kind kind;
    float boost; /* of a match; or by how much a negative query counts */

    /* A match or a phrase, which are the leaves. */
    const char *text;
    const char *column; /* NULL: not chosen yet */
    bool needs_all;     /* the operator is AND */
    uint32_t fuzziness, prefix_length, max_expansions;
    uint32_t slop;

    size_t clause_count, must_count, should_count;
    const struct pn_text_query *clauses;
} pn_text_query;

static inline bool pn_text_query_is_leaf(const pn_text_query *query) {
    return query->kind == PN_TEXT_MATCH || query->kind == PN_TEXT_PHRASE;
}

/* A match of any of the words, or if they are in double quotes a phrase. */
PN_STATUS pn_text_query_of_words(pn_arena *arena, const char *words, pn_text_query *out,
                                 pennon_error *error);

/* `json` is not trusted. */
void pn_text_query_read(pn_json_reader *in, const json_t *json, pn_text_query *out);
/* NULL when memory runs out. */
json_t *pn_text_query_json(const pn_text_query *query);

/* For people, on one line. */
void pn_text_query_print(const pn_text_query *query, pn_text *out);

#endif
