/* A match or a phrase, as a matcher for each part of its column. */
#ifndef PN_EXEC_SEARCH_TEXT_LEAF_H
#define PN_EXEC_SEARCH_TEXT_LEAF_H

#include "exec/search/text_match.h"
#include "exec/search/text_parts.h"

/* One run of a search. */
typedef struct pn_text_searcher {
    pn_text_parts parts;
    const pn_text_leaf *next_leaf; /* leaves are visited depth first, each once */
    pn_match_context context;
} pn_text_searcher;

/* Takes the matcher, also when it fails. */
typedef pennon_status (*pn_matcher_fn)(void *user, pn_matcher *matcher, pennon_error *error);

typedef struct pn_leaf_visitor {
    pn_matcher_fn take;
    void *user;
    bool needs_documents;
} pn_leaf_visitor;

/* For each part in which the next leaf, which is `query`, may match. */
PN_STATUS pn_text_visit_leaf(pn_text_searcher *searcher, const pn_text_query *query,
                             pn_leaf_visitor visitor, pennon_error *error);

#endif
