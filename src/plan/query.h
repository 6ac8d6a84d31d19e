/* A query is a request bound to a table's schema: all of a plan but its splits. Once bound it never
 * changes, and threads share it. */
#ifndef PN_PLAN_QUERY_H
#define PN_PLAN_QUERY_H

#include "catalog/entry.h"
#include "compute/projection.h"
#include "expr/filter.h"
#include "index/vector/choice.h"
#include "table/dataset.h"
#include "vector/tuning.h"

#define PN_NO_LIMIT UINT64_MAX

/* The columns that a search adds, and the one that breaks its ties. */
#define PN_DISTANCE "_distance"
#define PN_QUERY_INDEX "query_index"
#define PN_TIE_BREAKER "_rowid"

typedef enum pn_kind { PN_SCAN, PN_TAKE, PN_NEAREST } pn_kind;

/* The version that a plan reads, and how to reach it. */
typedef struct pn_pin {
    const char *uri;
    const char *branch; /* NULL: main */
    uint64_t version;
    uint64_t digest;
    const pn_field *schema;
    size_t option_count;
    const pennon_option *options; /* of two with one key, the later counts */
    pennon_catalog *catalog;      /* may be NULL; a query without a dataset owns it */
    pn_id table_id;
} pn_pin;

/* Members that do not apply to `kind` are zero, but for `limit`. Numbers fit an int64. */
typedef struct pn_request {
    pn_kind kind;
    pn_selection selection; /* a search's lists the columns that it adds */
    uint64_t batch_rows;    /* 0: chosen from the width of a row */
    pennon_expr *filter;    /* a search's prefilter */
    uint64_t offset, limit;
    bool no_index; /* a scan reads every row, whatever scalar indexes there are */

    size_t row_count;
    const uint64_t *rows;
    bool by_row_id;

    const char *vector_column;
    const char *metric; /* NULL: an index's, or else the column's default */
    uint64_t k;
    size_t query_count, dimension;
    const double *queries;
    bool has_query_index;
    pennon_expr *postfilter;
    pn_distance_range range;
    bool is_exact;
    const char *index_name, *index_type; /* NULL until binding has chosen a vector index */
    pn_tuning tuning;
} pn_request;

typedef struct pn_query {
    pn_refs refs;
    pn_arena arena;
    pennon_dataset *dataset; /* NULL: known from JSON alone; it can be described, but not read */
    struct pn_query *lender; /* holds what `request` points to, if that is not our arena */
    pn_pin pin;
    pn_request request;

    /* A search's `stored` is what its splits output: the stored columns that the result and the
     * postfilter need, the tie breaker, and the columns that it adds. */
    pn_projection projection;
    pn_filter *filter, *postfilter;
    pn_field vectors; /* as pn_search.column */
    pn_metric metric;
    pn_vector_choice index; /* empty without a dataset */
} pn_query;

const char *pn_kind_name(pn_kind kind);

/* An empty query, whose maker fills in the request, and the pin if `dataset` is NULL. Refuses a
 * dataset with files of a format that is not read. */
PN_STATUS pn_query_create(pennon_dataset *dataset, pn_kind kind, pn_query **out,
                          pennon_error *error);
pn_query *pn_query_retain(pn_query *query);
void pn_query_release(pn_query *query);

/* `schema` as a search's columns and postfilter see it: followed by the columns that the search
 * adds, unless it has them. */
PN_STATUS pn_query_scope(pn_query *query, const pn_field *schema, pn_field *out,
                         pennon_error *error);

/* Checks the request against the pin's schema, and fills in the rest. */
PN_STATUS pn_query_bind(pn_query *query, pennon_error *error);

/* The same request bound to a dataset, which must be the one that the pin names. */
PN_STATUS pn_query_attach(pn_query *query, pennon_dataset *dataset, pn_query **out,
                          pennon_error *error);

/* Whether to ask the table's scalar indexes which rows to read. */
static inline bool pn_query_uses_scalar_indexes(const pn_query *query) {
    return query->filter && !query->request.no_index && query->request.limit != 0 &&
           query->dataset && query->dataset->snapshot->has_indexes;
}

/* The schema of a split's output. */
static inline const pn_field *pn_query_split_schema(const pn_query *query) {
    return query->request.kind == PN_NEAREST ? &query->projection.stored
                                             : &query->projection.output;
}

/* Adds the one spelling of a search's column to `out`, which is empty. */
void pn_query_print_vectors(const pn_query *query, pn_text *out);

#endif
