/* The search by vector, at each step of a plan: what the kinds "nearest" and "hybrid" share. */
#ifndef PN_PLAN_KINDS_VECTOR_SEARCH_H
#define PN_PLAN_KINDS_VECTOR_SEARCH_H

#include "exec/search/hit_rows.h"
#include "index/vector/choice.h"
#include "plan/kind.h"

#define PN_DISTANCE "_distance"
#define PN_QUERY_INDEX "query_index"
#define PN_TIE_BREAKER "_rowid"

/* The first member of such a kind's `own`. */
typedef struct pn_vector_search {
    const char *column;
    const char *metric; /* NULL: an index's, or else the column's default */
    uint64_t k, offset;
    bool has_offset;
    /* Each is a query, or in a column of multivectors all are one. */
    size_t vector_count, dimension;
    const double *vectors;
    bool has_query_index;
    pn_distance_range range;
    bool is_exact;
    const char *index_name, *index_type; /* NULL until binding has chosen an index */
    pn_tuning tuning;
} pn_vector_search;

/* The first member of its `state`. */
typedef struct pn_bound_vectors {
    pn_field column; /* as pn_search.column */
    bool is_multi;
    pn_metric metric;
    pn_vector_choice index; /* empty without a dataset */
} pn_bound_vectors;

/* A caller's options are read in two steps. Between them the kind sets its added columns, and the
 * second binds the query. */
PN_STATUS pn_vector_search_begin(pn_query *query, const pennon_nearest_options *options,
                                 pennon_error *error);
PN_STATUS pn_vector_search_complete(pn_query *query, const pennon_nearest_options *options,
                                    pennon_error *error);

/* A split's output also has the columns named in `ranked_by`. */
PN_STATUS pn_vector_search_bind(pn_query *query, const char *const *ranked_by, size_t count,
                                pennon_error *error);
void pn_vector_search_release(pn_query *query);

PN_STATUS pn_vector_search_split(const pn_query *query, const pn_split_rule *rule, pn_splits *out,
                                 pennon_error *error);

/* How many rows to rank, where a longer ranking may begin differently. All pages within the first
 * 100 rows get the same number, and so neither repeat nor skip a row. */
uint64_t pn_vector_search_depth(const pn_vector_search *search);

/* As pn_search_run(), for the `count` nearest to each query. */
PN_STATUS pn_vector_search_run(const pn_query *query, pn_run *run, const pn_scan *rows,
                               uint64_t count, pn_hit **hits, size_t *hit_count,
                               pennon_error *error);

/* These write and read the kind's own object. The reader lets it have the member `other` too,
 * unless that is NULL. */
PN_STATUS pn_vector_search_write(const pn_query *query, json_t **out, pennon_error *error);
void pn_vector_search_read(pn_json_reader *in, const json_t *json, const char *other,
                           pn_query *query);

PN_STATUS pn_vector_search_explain(const pn_query *query, pn_text *out, pennon_error *error);
/* Ends the line on a final step. */
void pn_vector_search_explain_rest(const pn_query *query, pn_text *out);

static inline pennon_expr **pn_vector_search_condition(pn_query *query) {
    return &query->request.postfilter;
}

#endif
