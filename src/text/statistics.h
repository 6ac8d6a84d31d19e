/* What BM25 needs to know of whole columns, for one query. A plan carries it, so that each split
 * scores its rows as the whole table would. */
#ifndef PN_TEXT_STATISTICS_H
#define PN_TEXT_STATISTICS_H

#include "base/wire/json.h"

typedef struct pn_text_term {
    pn_bytes token;
    uint64_t documents; /* that hold it */
    size_t number;      /* terms are numbered as they are added */
} pn_text_term;

/* Terms in the order of their bytes, in an arena. Starts as {0}. */
typedef struct pn_vocabulary {
    size_t count, capacity;
    pn_text_term *terms;
} pn_vocabulary;

/* The token's term, which is added if it is new, and lasts until the next one is. NULL when memory
 * runs out. */
pn_text_term *pn_vocabulary_add(pn_vocabulary *vocabulary, pn_arena *arena, pn_bytes token);
/* NULL if there is none. */
const pn_text_term *pn_vocabulary_find(const pn_vocabulary *vocabulary, pn_bytes token);

int pn_compare_tokens(pn_bytes a, pn_bytes b);

typedef struct pn_column_statistics {
    const char *column;
    uint64_t documents, tokens;
    pn_vocabulary vocabulary; /* the column's tokens that the query can match */
} pn_column_statistics;

typedef struct pn_text_statistics {
    size_t count;
    pn_column_statistics *columns;
} pn_text_statistics;

/* NULL when memory runs out. */
json_t *pn_text_statistics_json(const pn_text_statistics *statistics);
/* `list` is not trusted. */
void pn_text_statistics_read(pn_json_reader *in, const json_t *list, pn_text_statistics *out);

#endif
