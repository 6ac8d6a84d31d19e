/* From the options that a caller gives to any kind of request, to a request that owns all that it
 * points to. */
#ifndef PN_PLAN_REQUEST_H
#define PN_PLAN_REQUEST_H

#include "plan/query.h"

/* What the options of most kinds begin with. */
typedef struct pn_column_options {
    const char *const *columns;
    uint64_t column_count;
    const struct ArrowSchema *schema;
    uint64_t batch_size;
    const char *const *values;
    uint64_t blobs;
} pn_column_options;
#define PN_COLUMN_OPTIONS_WITH(of, values, blobs)                                           \
    ((pn_column_options){(of)->columns, (of)->column_count, (of)->schema, (of)->batch_size, \
                         values, blobs})
#define PN_COLUMN_OPTIONS(of) PN_COLUMN_OPTIONS_WITH(of, NULL, 0)
/* For the options that have `values` and `blobs` too. */
#define PN_ALL_COLUMN_OPTIONS(of) PN_COLUMN_OPTIONS_WITH(of, (of)->values, (of)->blobs)

/* No table is larger, and a plan's JSON holds no more. */
static inline uint64_t pn_capped(uint64_t count) { return pn_min(count, INT64_MAX); }

PN_STATUS pn_request_copy_name(pn_arena *arena, const char *name, const char **out,
                               pennon_error *error);

/* Sets the selection, which ends with the request's added columns unless it names them. */
PN_STATUS pn_request_read_columns(pn_query *query, pn_column_options options, pennon_error *error);

/* A filter that is given as SQL, as a tree, or not at all. */
PN_STATUS pn_request_parse_filter(const char *sql, const pennon_expr *tree, pennon_expr **out,
                                  pennon_error *error);
/* The same, as a plan stores it. */
PN_STATUS pn_request_read_filter(const char *sql, const pennon_expr *tree, const pn_field *schema,
                                 pennon_expr **out, pennon_error *error);

#endif
