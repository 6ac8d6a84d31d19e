/* From the columns that are read to the columns that are returned. */
#ifndef PN_PLAN_PROJECTION_H
#define PN_PLAN_PROJECTION_H

#include "arrow/array.h"

typedef struct pn_projection {
    pn_field stored; /* a struct of the fields to read, as pn_fragment_read() takes them */
    pn_field output; /* the result's schema */
} pn_projection;

/* Turns a batch of `stored` into one of `output`, in place: lifts nested fields out and converts
 * types. Where the two agree it does nothing. Threads may call it at once. */
PN_STATUS pn_projection_apply(const pn_projection *projection, pn_array *batch,
                              pennon_error *error);

#endif
