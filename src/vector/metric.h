/* The metrics, and which vectors each can compare. */
#ifndef PN_VECTOR_METRIC_H
#define PN_VECTOR_METRIC_H

#include "arrow/type.h"

typedef enum pn_metric { PN_L2, PN_COSINE, PN_DOT, PN_HAMMING } pn_metric;

const char *pn_metric_name(pn_metric metric);
/* In any letter case. */
PN_STATUS pn_metric_named(const char *name, pn_metric *out, pennon_error *error);

/* Checks that `column` holds vectors that a query of `dimension` numbers (0: not known yet) can be
 * compared with, and finds the metric that `name` means for them; NULL means their default. */
PN_STATUS pn_metric_for(const pn_field *column, const char *name, size_t dimension, pn_metric *out,
                        pennon_error *error);

#endif
