/* Filters as trees, for hosts that should not go through SQL text. */
#ifndef PENNON_EXPR_H
#define PENNON_EXPR_H

#include "pennon/status.h"

PENNON_BEGIN_DECLS

typedef struct pennon_expr pennon_expr;

PENNON_API PENNON_NODISCARD pennon_status pennon_expr_parse(const char *sql, pennon_expr **out,
                                                            pennon_error *error);
PENNON_API void pennon_expr_close(pennon_expr *expr);

PENNON_END_DECLS

#endif
