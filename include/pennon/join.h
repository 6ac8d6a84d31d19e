/* Joins on time, for tables that hold a row for each change of a key's values. docs/joins.md is the
 * reference.
 *
 * Of the rows of one key, the newest is that with the greatest time; among those, that with the
 * greatest created time, a null being the least; and among those, the last in table order. A null
 * key or time matches nothing. Times are timestamps or dates, in any units; without a zone they
 * count as UTC.
 *
 * A join is a plan, and every call on a plan takes one. A run reads the
 * table's keys and times to find the rows, and then the columns of those rows alone. */
#ifndef PENNON_JOIN_H
#define PENNON_JOIN_H

#include "pennon/stream.h"

PENNON_BEGIN_DECLS

typedef pennon_plan pennon_join;

/* A length of time, or the time that long after 1970-01-01 00:00:00 UTC: the sum of both parts. */
typedef struct pennon_time {
    int64_t seconds;
    int64_t nanoseconds;
} pennon_time;

/* Both requests begin as those of plan.h do, and go on with the same fields:
 *
 *   filter     Only rows that pass it take part.
 *   no_index   Not 0: no scalar index is asked. The rows are the same.
 *   keys       Columns or nested fields, compared as a tuple. With none, all rows have one key.
 *   time       The column that says from when a row holds.
 *   created    The column that says when a row was written; may be NULL. */

/* Row i of the result is the newest row that has the keys of entity i and is not after its time, or
 * all nulls if there is none. It has the table's columns alone, and every one is nullable. */
typedef struct pennon_point_in_time_options {
    uint64_t struct_size;
    const char *const *columns;
    uint64_t column_count;
    const struct ArrowSchema *schema;
    uint64_t batch_size;
    const char *filter;
    const pennon_expr *filter_expr;
    uint64_t no_index;
    const char *const *keys;
    uint64_t key_count;
    const char *time;
    const char *created;
    /* What the entities call their `key_count` keys and their time. NULL: as the table does. */
    const char *const *entity_keys;
    const char *entity_time;
    pennon_time ttl; /* a row that is older than its entity by more than this does not match */
    uint64_t has_ttl;
    uint64_t created_by_entity_time; /* not 0: nor does one created later, or at a null time */
} pennon_point_in_time_options;
#define PENNON_POINT_IN_TIME_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_point_in_time_options) }

/* Reads `entities`, keeps their keys and times, and releases the stream, also when it fails. Reads
 * none of the table's data. The thread's interrupt check can stop it. */
PENNON_API PENNON_NODISCARD pennon_status pennon_join_point_in_time(
    pennon_dataset *dataset, struct ArrowArrayStream *entities,
    const pennon_point_in_time_options *options, pennon_join **out, pennon_error *error);

/* The result has each key's newest row from `start` to `end`, both included, in table order. */
typedef struct pennon_latest_options {
    uint64_t struct_size;
    const char *const *columns;
    uint64_t column_count;
    const struct ArrowSchema *schema;
    uint64_t batch_size;
    const char *filter;
    const pennon_expr *filter_expr;
    uint64_t no_index;
    const char *const *keys;
    uint64_t key_count;
    const char *time;
    const char *created;
    pennon_time start;
    uint64_t has_start;
    pennon_time end;
    uint64_t has_end;
} pennon_latest_options;
#define PENNON_LATEST_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_latest_options) }

PENNON_API PENNON_NODISCARD pennon_status pennon_join_latest(pennon_dataset *dataset,
                                                             const pennon_latest_options *options,
                                                             pennon_join **out,
                                                             pennon_error *error);

/* The same as pennon_plan_execute() and so on. */
PENNON_API PENNON_NODISCARD pennon_status pennon_join_execute(pennon_join *join,
                                                              const pennon_execute_options *options,
                                                              pennon_stream **out,
                                                              pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_join_schema(const pennon_join *join,
                                                             struct ArrowSchema *out,
                                                             pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_join_explain(const pennon_join *join, char **out,
                                                              pennon_error *error);
PENNON_API void pennon_join_close(pennon_join *join);

PENNON_END_DECLS

#endif
