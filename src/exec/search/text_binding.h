/* The inside of a pn_text_search: which index serves each column, and the query's tokens. */
#ifndef PN_EXEC_SEARCH_TEXT_BINDING_H
#define PN_EXEC_SEARCH_TEXT_BINDING_H

#include "compute/projection.h"
#include "exec/search/text_search.h"
#include "index/text/segment.h"
#include "text/statistics.h"

/* The segments of one index may be from releases that analyze differently, so a query is analyzed
 * once for each of a column's analyzers. */
typedef struct pn_text_source {
    pn_text_segment segment;
    size_t analyzer;
} pn_text_source;

typedef struct pn_text_column {
    const char *name;
    pn_projection projection; /* of it, _rowaddr and _rowid */
    bool has_phrase;

    /* The rest needs a table. */
    const pn_index *index; /* may be NULL */
    size_t source_count;
    pn_text_source *sources;
    size_t analyzer_count, scan_analyzer; /* the latter is for the rows that no segment has */
    pn_analyzer_settings *analyzers;
    pn_buffer texts; /* of const char *: those of all its leaves */
    /* Their tokens. */
    pn_vocabulary exact;
    pn_buffer fuzzy; /* of pn_fuzzy */
} pn_text_column;

/* Of a word that may be one of the stop words that Pennon lacks. No row shows whether it is. */
typedef enum pn_word_doubt {
    PN_NO_DOUBT,
    PN_UNSEEN_TOKEN, /* nor does any have its token */
    PN_SEEN_TOKEN    /* some have it for another word, which folds to it */
} pn_word_doubt;

typedef struct pn_query_tokens {
    size_t count;
    const pn_fuzzy *tokens;
    const uint32_t *positions;
    const pn_word_doubt *doubts; /* NULL if the stop words are known */
} pn_query_tokens;

typedef struct pn_text_leaf {
    size_t column;
    const pn_query_tokens *by_analyzer;
} pn_text_leaf;

typedef struct pn_counted_statistics {
    pn_arena arena;
    pn_text_statistics statistics;
} pn_counted_statistics;

struct pn_text_search {
    pn_arena arena;
    const pn_text_query *query;
    const pn_snapshot *snapshot; /* NULL: it can be described, but not run */
    pn_index_list *list;
    size_t column_count, leaf_count;
    pn_text_column *columns;
    pn_text_leaf *leaves; /* depth first */
    /* Either has an entry for each column. The first run that needs them counts them, and publishes
     * them without a lock. */
    const pn_text_statistics *given;
    _Atomic(pn_counted_statistics *) counted;
};

/* The arguments outlive *out, which the caller closes, also after a failure. Every leaf of the
 * query names its column. `snapshot` and `statistics` may be NULL, but not both. */
PN_STATUS pn_text_search_bind(const pn_field *schema, const pn_snapshot *snapshot,
                              const pn_text_query *query, const pn_text_statistics *statistics,
                              pn_text_search **out, pennon_error *error);

/* They last as long as the search. Counting reads the indexes, and the rows that those lack. */
PN_STATUS pn_text_search_statistics(pn_text_search *search, const pn_text_statistics **out,
                                    pennon_error *error);

#endif
