/* A query is a request bound to a table's schema: all of a plan but its splits. Once bound it never
 * changes, and threads share it. What is particular to one kind of request is in plan/kinds. */
#ifndef PN_PLAN_QUERY_H
#define PN_PLAN_QUERY_H

#include "catalog/entry.h"
#include "compute/projection.h"
#include "expr/filter.h"
#include "pennon/plan.h"
#include "table/dataset.h"

#define PN_NO_LIMIT UINT64_MAX

typedef struct pn_kind pn_kind;

/* The version that a plan reads, and how to reach it. */
typedef struct pn_pin {
    const char *uri;
    const char *branch; /* NULL: main */
    uint64_t version;
    uint64_t digest;
    const pn_field *schema;
    size_t option_count;
    const pennon_option *options; /* of two with one key, the later counts */
    pennon_catalog *catalog;      /* may be NULL; a query that was read from JSON owns it */
    pn_id table_id;
} pn_pin;

/* What requests of every kind have. Numbers fit an int64. */
typedef struct pn_request {
    pn_selection selection;
    pennon_expr *const *values; /* NULL, or for each of its columns NULL or what computes it */
    bool loads_blobs;           /* the selection and the values see bytes, not descriptions */
    /* Columns that the request makes, such as a search's distance. The selection lists those that
     * it returns. */
    pn_type added;
    uint64_t batch_rows;     /* 0: chosen from the width of a row */
    pennon_expr *filter;     /* on the table's rows; a search's prefilter */
    pennon_expr *postfilter; /* on the rows found; it may name added columns */
    bool no_index;           /* the filter is run on every row, whatever scalar indexes there are */
} pn_request;

typedef struct pn_query {
    pn_refs refs;
    pn_arena arena;
    const pn_kind *kind;
    pennon_dataset *dataset; /* NULL: known from JSON alone; it can be described, but not read */
    struct pn_query *lender; /* holds what the request points to, if that is not our arena */
    pn_pin pin;
    pn_request request;
    pennon_expr **own_values; /* request.values, if they are not the lender's */
    void *own;                /* the rest of the request, in the kind's own struct */

    /* Binding sets these. */
    pn_projection projection;
    pn_computed **computed;         /* from request.values */
    const pn_projection *described; /* see plan/blob_columns.h; NULL if no blob is loaded */
    pn_filter *filter, *postfilter;
    pn_field schema;              /* of the result */
    const pn_field *split_schema; /* of a split's output */
    const char *searched_index;   /* the name of one whose segments are splits, or NULL */
    void *state;                  /* the kind's own */
} pn_query;

/* An empty query, whose maker fills in the request, and the pin if `dataset` is NULL. Refuses a
 * dataset with files of a format that is not read. */
PN_STATUS pn_query_create(pennon_dataset *dataset, const pn_kind *kind, pn_query **out,
                          pennon_error *error);
/* The same with another query's request, which its maker may change before binding it; and without
 * a dataset, with its pin. */
PN_STATUS pn_query_derive(pn_query *query, pennon_dataset *dataset, pn_query **out,
                          pennon_error *error);
pn_query *pn_query_retain(pn_query *query);
void pn_query_release(pn_query *query);

/* Checks the request against the pin's schema, and fills in the rest. */
PN_STATUS pn_query_bind(pn_query *query, pennon_error *error);

/* The same request bound to a dataset, which must be the one that the pin names. */
PN_STATUS pn_query_attach(pn_query *query, pennon_dataset *dataset, pn_query **out,
                          pennon_error *error);

/* `schema` as the selection and the postfilter see it: followed by the added columns, unless it has
 * them. */
PN_STATUS pn_query_scope(pn_query *query, const pn_field *schema, pn_field *out,
                         pennon_error *error);

/* The same as the selection sees it where blobs are loaded. */
PN_STATUS pn_query_result_scope(pn_query *query, const pn_field *schema, pn_field *out,
                                pennon_error *error);

/* For a kind's `bind`: binds the selection and the postfilter, and makes the projection's output
 * the result. Its `stored` also has the columns named in `also`. */
PN_STATUS pn_query_bind_columns(pn_query *query, const char *const *also, size_t also_count,
                                pennon_error *error);

/* Refuses columns of the table that cannot be read. */
PN_STATUS pn_query_check_columns(const pn_query *query, const pn_field *columns, size_t count,
                                 pennon_error *error);

/* The one spelling of where a column of the result comes from. */
PN_STATUS pn_query_source_of(const pn_query *query, size_t column, pn_arena *arena,
                             const char **out, pennon_error *error);

static inline const pn_snapshot *pn_query_snapshot(const pn_query *query) {
    return query->dataset->snapshot;
}

/* Whether to ask the table's scalar indexes which rows can pass a filter of this query. */
static inline bool pn_query_uses_scalar_indexes(const pn_query *query, const pn_filter *filter) {
    return filter && !query->request.no_index && query->dataset &&
           pn_query_snapshot(query)->has_indexes;
}

#endif
