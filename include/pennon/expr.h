/* Filters as trees, for hosts that should not go through SQL text. docs/filters.md is the
 * reference.
 *
 * A tree never changes. A call that builds on other trees shares them and leaves them the caller's,
 * so every handle is closed once, at any time. Names and types are checked when a plan is made. */
#ifndef PENNON_EXPR_H
#define PENNON_EXPR_H

#include <stdbool.h>

#include "pennon/status.h"

PENNON_BEGIN_DECLS

typedef struct pennon_expr pennon_expr;

/* A malformed filter is PENNON_INVALID_ARGUMENT, and the message points at the place. SQL beyond
 * the dialect, such as an unknown function, is PENNON_UNSUPPORTED with PENNON_REASON_FILTER. */
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_parse(const char *sql, pennon_expr **out,
                                                            pennon_error *error);
/* SQL that parses back to the same tree. */
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_to_sql(const pennon_expr *expr, char **out,
                                                             pennon_error *error);
PENNON_API void pennon_expr_close(pennon_expr *expr);

/* A column, or with a longer path a field of a struct within it. The names need no quoting. */
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_column(const char *const *path, size_t count,
                                                             pennon_expr **out,
                                                             pennon_error *error);

/* Literals. They are compared by value, so their width need not be the column's. */
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_null(pennon_expr **out, pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_bool(bool value, pennon_expr **out,
                                                           pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_int(int64_t value, pennon_expr **out,
                                                          pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_uint(uint64_t value, pennon_expr **out,
                                                           pennon_error *error);
/* Like 0.1 in SQL, it is rounded when it meets a float32. Cast it to "double" to prevent that. */
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_double(double value, pennon_expr **out,
                                                             pennon_error *error);
/* From text such as "-12.50", of at most 76 digits. */
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_decimal(const char *digits, pennon_expr **out,
                                                              pennon_error *error);
/* `size` bytes of UTF-8, which may hold NULs. */
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_string(const char *text, size_t size,
                                                             pennon_expr **out,
                                                             pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_binary(const void *bytes, size_t size,
                                                             pennon_expr **out,
                                                             pennon_error *error);
/* Days since 1970-01-01. */
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_date(int32_t days, pennon_expr **out,
                                                           pennon_error *error);

/* Each is the number of digits after a second's point. */
typedef enum pennon_time_unit {
    PENNON_SECONDS = 0,
    PENNON_MILLISECONDS = 3,
    PENNON_MICROSECONDS = 6,
    PENNON_NANOSECONDS = 9
} pennon_time_unit;

/* Ticks since 1970-01-01 00:00:00: in UTC if `is_instant`, else on a clock without a zone. */
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_timestamp(int64_t ticks,
                                                                pennon_time_unit unit,
                                                                bool is_instant, pennon_expr **out,
                                                                pennon_error *error);
/* Ticks since midnight. */
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_time(int64_t ticks, pennon_time_unit unit,
                                                           pennon_expr **out, pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_duration(int64_t ticks, pennon_time_unit unit,
                                                               pennon_expr **out,
                                                               pennon_error *error);

/* Applies a function of the dialect, such as "starts_with", or one of these operators:
 *
 *   = != < <= > >= is_distinct_from      a, b
 *   + - * / % ||                         a, b
 *   and or                               one or more conditions
 *   not negate is_null is_true is_false  a
 *   between                              a, low, high
 *   in                                   a, then the items
 *   like ilike                           text, pattern
 *   case                                 when, then, when, then, ... and an optional else
 *   make_array                           the items of a list
 *   array_element                        list, position from 1; or struct or map, name
 *
 * An unknown name is PENNON_UNSUPPORTED with PENNON_REASON_FILTER. */
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_call(const char *name,
                                                           const pennon_expr *const *arguments,
                                                           size_t count, pennon_expr **out,
                                                           pennon_error *error);

/* `type` is written as in SQL: "bigint", "decimal(10,2)". A value that does not fit it fails the
 * read, or becomes null if `or_null` is set. */
PENNON_API PENNON_NODISCARD pennon_status pennon_expr_cast(const pennon_expr *value,
                                                           const char *type, bool or_null,
                                                           pennon_expr **out, pennon_error *error);

PENNON_END_DECLS

#endif
