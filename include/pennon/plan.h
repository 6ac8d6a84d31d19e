/* A plan is a checked request against one pinned version, cut into splits. Making one reads no
 * data, though its splits may need the scalar indexes. It is immutable, and can be run any number
 * of times, here or, through its JSON form, in another process. */
#ifndef PENNON_PLAN_H
#define PENNON_PLAN_H

#include "pennon/dataset.h"
#include "pennon/expr.h"

PENNON_BEGIN_DECLS

typedef struct pennon_plan pennon_plan;

/* Every request begins with the same fields:
 *
 *   columns      Names, nested fields ("a.b") and metadata columns ("_rowid", "_rowaddr",
 *                "_fragid", "_row_created_at_version", "_row_last_updated_at_version"). NULL: all.
 *                Not NULL with a count of 0: none, and batches carry only their length.
 *   schema       The shape to return, reached by lossless conversion. It names the columns, so
 *                `columns` may stay NULL; a struct in it may leave fields out.
 *   batch_size   The most rows in a batch. 0: chosen from the width of a row.
 *
 * Some requests have these too:
 *
 *   values       NULL, or for each of `columns` NULL or the SQL that computes it, such as
 *                "price * 2". Its entry in `columns` is then only the name that it gets.
 *   blobs        A pennon_blobs. `columns` and `values` see that form, and filters descriptions.
 *
 * A filter is SQL text or a tree, not both. */

typedef enum pennon_blobs {
    PENNON_BLOBS_DESCRIPTIONS, /* a struct that says where each blob lies */
    PENNON_BLOBS_BYTES         /* large_binary */
} pennon_blobs;

/* Deletions apply first, then the filter, the order, the offset and the limit. Rows come in table
 * order, as far as `order_by` leaves that open. */
typedef struct pennon_scan_options {
    uint64_t struct_size;
    const char *const *columns;
    uint64_t column_count;
    const struct ArrowSchema *schema;
    uint64_t batch_size;
    const char *filter;
    const pennon_expr *filter_expr;
    uint64_t offset;
    uint64_t limit;
    uint64_t has_limit;
    /* Makes it pennon_plan_search(), with the filter as its prefilter and the limit as its k. */
    const char *full_text_query;
    /* Not 0: test every row, even where a scalar index could say which. The rows are the same. */
    uint64_t no_index;
    const char *const *values;
    uint64_t blobs;
    const char *text_query_json; /* instead of `full_text_query` */
    /* Each is COLUMN [asc|desc] [nulls first|nulls last], or several of those with commas between.
     * Values compare as in filters, and nulls come last by default. The plan's kind is "sort". */
    const char *const *order_by;
    uint64_t order_by_count;
} pennon_scan_options;
#define PENNON_SCAN_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_scan_options) }

PENNON_API PENNON_NODISCARD pennon_status pennon_plan_scan(pennon_dataset *dataset,
                                                           const pennon_scan_options *options,
                                                           pennon_plan **out, pennon_error *error);

/* Rows come in the order given, and may repeat. A row that does not exist is an error. */
typedef struct pennon_take_options {
    uint64_t struct_size;
    const char *const *columns;
    uint64_t column_count;
    const struct ArrowSchema *schema;
    uint64_t batch_size;
    const uint64_t *rows; /* positions among the live rows, from 0 */
    uint64_t row_count;
    uint64_t by_row_id; /* not 0: `rows` holds values of _rowid instead */
    const char *const *values;
    uint64_t blobs;
} pennon_take_options;
#define PENNON_TAKE_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_take_options) }

PENNON_API PENNON_NODISCARD pennon_status pennon_plan_take(pennon_dataset *dataset,
                                                           const pennon_take_options *options,
                                                           pennon_plan **out, pennon_error *error);

/* The columns are followed by _distance (float32). Rows sort by it, then by row id. A null vector
 * or an undefined distance is never returned. */
typedef struct pennon_nearest_options {
    uint64_t struct_size;
    const char *const *columns;
    uint64_t column_count;
    const struct ArrowSchema *schema;
    uint64_t batch_size;
    const char *vector_column; /* NULL: the table's only one */
    const double *query; /* `dimension` numbers for each query; rounded to the column's precision */
    uint64_t dimension;
    /* 0: one query. Otherwise that many, and the result, ordered by query, ends with the column
     * query_index (int32). For a column of multivectors, the vectors of the one query instead. */
    uint64_t query_count;
    uint64_t like_row; /* instead of `query`: the vector at this position among the live rows */
    uint64_t has_like_row;
    uint64_t k; /* 0: 10 */
    /* "l2" (squared), "cosine" (1 - cos), "dot" (1 - dot) or "hamming", in any letter case.
     * NULL: that of the column's index; without one "l2", or "hamming" for uint8 vectors. */
    const char *metric;
    const char *prefilter; /* narrows the candidates: k rows come back whenever k match */
    const pennon_expr *prefilter_expr;
    const char *postfilter; /* runs on the k results, and may name _distance */
    const pennon_expr *postfilter_expr;
    /* Words that make it a hybrid search, of one query: the nearest rows and the best matches are
     * fused by rank, and the columns are followed by _relevance_score, _distance and _score. */
    const char *full_text_query;
    /* Only rows from this distance on, and below that one. Both are rounded to float32. */
    double min_distance;
    uint64_t has_min_distance;
    double max_distance;
    uint64_t has_max_distance;
    /* Not 0: compare with every row, even if the column has a vector index of this metric. */
    uint64_t exact;
    /* These four apply where an index is used. For a 0, each query decides as it goes. */
    uint64_t nprobes;       /* partitions to search; more if they hold fewer than k rows */
    uint64_t refine_factor; /* k times this many candidates are rescored from the table */
    uint64_t ef;            /* candidates that a walk through a graph keeps in view */
    uint64_t no_rescore;    /* not 0: _distance is the index's estimate */
    /* Skips this many of each query's nearest rows, before the postfilter. With it, even as 0,
     * pages within the first 100 rows are cut from one ranking. */
    uint64_t offset;
    uint64_t has_offset;
    /* For a hybrid search, as in a search by words alone. */
    const char *text_query_json; /* instead of `full_text_query` */
    const char *text_column;
    const char *const *values; /* they may name the columns that the search adds */
} pennon_nearest_options;
#define PENNON_NEAREST_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_nearest_options) }

PENNON_API PENNON_NODISCARD pennon_status pennon_plan_nearest(pennon_dataset *dataset,
                                                              const pennon_nearest_options *options,
                                                              pennon_plan **out,
                                                              pennon_error *error);

/* Full-text search. The columns are followed by _score (float32), which is BM25. Rows sort by it,
 * falling, then by row id. Rows that no INVERTED index has are scanned. */
typedef struct pennon_search_options {
    uint64_t struct_size;
    const char *const *columns;
    uint64_t column_count;
    const struct ArrowSchema *schema;
    uint64_t batch_size;
    const char *full_text_query; /* words, of which any may match; in double quotes, a phrase */
    const char *text_query_json; /* or else a query as docs/text.md gives it */
    /* For the parts of the query that name none. NULL: those that have an INVERTED index; without
     * any, the table's only column of strings. */
    const char *text_column;
    uint64_t k;            /* 0: 10. UINT64_MAX: every row that matches */
    uint64_t offset;       /* rows of the ranking to skip before those */
    const char *prefilter; /* narrows the candidates, but changes no score */
    const pennon_expr *prefilter_expr;
    const char *postfilter; /* runs on the k results, and may name _score */
    const pennon_expr *postfilter_expr;
    uint64_t no_index;         /* not 0: the prefilter uses no scalar index */
    const char *const *values; /* they may name _score */
} pennon_search_options;
#define PENNON_SEARCH_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_search_options) }

/* The plan's JSON holds the statistics of the scores. Asking for it, or for the scan id, first
 * counts them, which reads the rows that no index has. */
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_search(pennon_dataset *dataset,
                                                             const pennon_search_options *options,
                                                             pennon_plan **out,
                                                             pennon_error *error);

/* The result is one row, with a column for each value. Nulls are left out of count(x), min(x) and
 * max(x), and the last two are null if nothing is left. */
typedef struct pennon_aggregate_options {
    uint64_t struct_size;
    const char *const *values; /* such as "count(*)" and "min(price)"; each names its column */
    uint64_t value_count;
    const char *filter;
    const pennon_expr *filter_expr;
    uint64_t no_index;
} pennon_aggregate_options;
#define PENNON_AGGREGATE_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_aggregate_options) }

PENNON_API PENNON_NODISCARD pennon_status
pennon_plan_aggregate(pennon_dataset *dataset, const pennon_aggregate_options *options,
                      pennon_plan **out, pennon_error *error);

/* For an engine that is handed a plan of any kind, and needs less than its result, or other types.
 * Columns are named as in that result, here and in the filter; a dot is part of a name. */
typedef struct pennon_narrow_options {
    uint64_t struct_size;
    const char *const *columns; /* NULL: all */
    uint64_t column_count;
    const struct ArrowSchema *schema; /* instead of `columns`: those, and the types to give them */
    const char *filter;               /* like any filter, it sees a column in its stored type */
    const pennon_expr *filter_expr;
    /* On the rows that pass. More may be returned, so the engine applies it too. */
    uint64_t limit;
    uint64_t has_limit;
    uint64_t offset; /* rows that pass and are left out, before the limit */
} pennon_narrow_options;
#define PENNON_NARROW_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_narrow_options) }

/* Splits that the plan was given are kept, with their estimates, and unless it has a split schema
 * each one's output is narrowed as the result is. Like the plan, the new one may have come from
 * JSON: it is trusted as much, and the two open the table once.
 *
 * PENNON_UNSUPPORTED if the plan takes no filter or offset; or if the plan coerces or narrows a
 * column with a loss, and the filter names that column or the schema would not repeat the loss. Nor
 * may a filter name a computed column, or blobs that are returned as bytes. */
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_narrow(pennon_plan *plan,
                                                             const pennon_narrow_options *options,
                                                             pennon_plan **out,
                                                             pennon_error *error);

typedef struct pennon_plan_info {
    uint64_t struct_size;
    const char *kind;      /* as in the JSON, such as "scan" */
    uint64_t takes_filter; /* when it is narrowed */
    /* Its splits are stretches of the table, and their outputs are its result as they are. */
    uint64_t is_divisible;
    uint64_t has_split_schema; /* only the final step gives a split's output the result's columns */
    uint64_t has_given_splits; /* by pennon_plan_split() or by its JSON */
    uint64_t takes_offset;     /* when it is narrowed */
    uint64_t most_rows; /* of the result, from the manifest alone; UINT64_MAX if it is not known */
} pennon_plan_info;
#define PENNON_PLAN_INFO_INIT \
    { .struct_size = sizeof(pennon_plan_info) }

/* Fills the first info->struct_size bytes. */
PENNON_API void pennon_plan_describe(const pennon_plan *plan, pennon_plan_info *info);

/* The plan's filter on the table's rows, which for a search is its prefilter; NULL if it has none.
 * It names the table's columns. The caller closes it. */
PENNON_API pennon_expr *pennon_plan_filter(const pennon_plan *plan);

/* The scalar indexes that spare rows from that filter, with the columns of
 * pennon_dataset_indexes(). It asks them as a run would, and opens the table if need be. */
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_scalar_indexes(pennon_plan *plan,
                                                                     struct ArrowArrayStream *out,
                                                                     pennon_error *error);

PENNON_API void pennon_plan_close(pennon_plan *plan);

/* The schema of the whole plan's result. */
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_schema(const pennon_plan *plan,
                                                             struct ArrowSchema *out,
                                                             pennon_error *error);

/* At most one of `count` and `bytes`. The default does not depend on the machine. */
typedef struct pennon_split_options {
    uint64_t struct_size;
    uint64_t count;           /* about how many splits */
    uint64_t bytes;           /* about how many stored bytes a split reads */
    uint64_t whole_fragments; /* not 0: no fragment is cut */
} pennon_split_options;
#define PENNON_SPLIT_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_split_options) }

/* Makes a plan for the same request with other splits. */
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_split(pennon_plan *plan,
                                                            const pennon_split_options *options,
                                                            pennon_plan **out, pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_split_count(const pennon_plan *plan,
                                                                  uint64_t *out,
                                                                  pennon_error *error);

/* Physical rows of one fragment, deleted ones counted. */
typedef struct pennon_row_range {
    uint64_t fragment;
    uint64_t first;
    uint64_t count;
} pennon_row_range;

/* What it points to lives as long as the plan. */
typedef struct pennon_split_info {
    uint64_t struct_size;
    uint64_t estimated_rows;
    uint64_t estimated_bytes;
    const pennon_row_range *ranges; /* none for a take or a point-in-time join */
    uint64_t range_count;
    const char *segment; /* the UUID of the index's segment that it searches, or NULL */
} pennon_split_info;
#define PENNON_SPLIT_INFO_INIT \
    { .struct_size = sizeof(pennon_split_info) }

PENNON_API PENNON_NODISCARD pennon_status pennon_plan_describe_split(const pennon_plan *plan,
                                                                     uint64_t split,
                                                                     pennon_split_info *info,
                                                                     pennon_error *error);

/* A hash of what is read and of the splits, but not of where the table is. */
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_scan_id(const pennon_plan *plan,
                                                              uint64_t *out, pennon_error *error);

/* The same request gives the same bytes, and every later release reads them. Storage options that
 * are not known to be harmless are left out unless `include_secrets` is set. */
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_to_json(const pennon_plan *plan,
                                                              int include_secrets, char **out,
                                                              pennon_error *error);
/* Whether pennon_plan_to_json() leaves this storage option out, or with `is_of_catalog` this option
 * of a catalog, because it may be a secret. */
PENNON_API int pennon_option_is_secret(pennon_option option, int is_of_catalog);
/* Touches no storage: the table is opened when the plan first runs. */
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_from_json(const char *json, size_t size,
                                                                pennon_plan **out,
                                                                pennon_error *error);

/* A plan read from JSON is not trusted: an endpoint that only it names gets none of this machine's
 * own credentials. Vouch for one that comes from a trusted plan of your own, before its first run.
 */
PENNON_API void pennon_plan_trust(pennon_plan *plan);
PENNON_API int pennon_plan_is_trusted(const pennon_plan *plan);

/* The pin, the pushed work and the splits, for people to read. The wording may change. */
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_explain(const pennon_plan *plan, char **out,
                                                              pennon_error *error);

PENNON_END_DECLS

#endif
