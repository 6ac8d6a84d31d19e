/* From the columns that are read to the columns that are returned. */
#ifndef PN_COMPUTE_PROJECTION_H
#define PN_COMPUTE_PROJECTION_H

#include "expr/computed.h"

typedef struct pn_projection {
    pn_field stored; /* a struct of the fields to read, as pn_fragment_read() takes them */
    pn_field output; /* the result's schema */
    const struct pn_source *sources; /* of each output column; NULL if they are the stored ones */
    bool converts; /* some column is computed or changes its type, and so may grow */
} pn_projection;

typedef struct pn_selection {
    size_t column_count;
    const char *const *columns; /* see table/column_path.h; NULL: all */
    const pn_field *shape;      /* a field for each of `columns` to become; NULL: as it is stored */
    /* NULL, or for each of `columns` NULL or what computes it instead. It needs a shape. */
    pn_computed *const *computed;
} pn_selection;

/* `also` lists top-level fields, perhaps pruned, that are to be read though they are not returned.
 * The projection points into its arguments. */
PN_STATUS pn_projection_init(pn_projection *projection, pn_arena *arena, const pn_field *schema,
                             const pn_selection *selection, const pn_field *also, size_t also_count,
                             pennon_error *error);

/* Turns a batch of `stored` into one of `output`, in place: computes columns, lifts nested fields
 * out and converts types. Where the two agree it does nothing. Threads may call it at once. */
PN_STATUS pn_projection_apply(const pn_projection *projection, pn_array *batch,
                              pennon_error *error);

/* Whether an output column may differ in value from the stored one; see pn_convert_loses(). */
bool pn_projection_loses(const pn_projection *projection, size_t column);

/* Adds the one spelling of where an output column comes from to `out`, which is empty. */
void pn_projection_print_source(const pn_projection *projection, size_t column, pn_text *out);

#endif
