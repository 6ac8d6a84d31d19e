/* A query's rows from those of its clauses. Each is a list in the order of the addresses, with the
 * scores negated. */
#ifndef PN_EXEC_SEARCH_TEXT_MERGE_H
#define PN_EXEC_SEARCH_TEXT_MERGE_H

#include "text/query.h"
#include "vector/top_k.h"

void pn_sort_by_address(pn_top_k *list);

/* `rows` has those of the clauses before this one. Merging them in the query's order keeps a score
 * from depending on how they were found. */
PN_STATUS pn_merge_clause(const pn_text_query *query, size_t clause, const pn_top_k *more,
                          pn_top_k *rows, pennon_error *error);

PN_STATUS pn_check_scores(const pn_top_k *list, pennon_error *error);

#endif
