/* The condition under which an upsert updates a row that matches: SQL in which `source.NAME` is the
 * data's value and `target.NAME` the table's. */
#ifndef PN_WRITE_CHANGE_CONDITION_H
#define PN_WRITE_CHANGE_CONDITION_H

#include "arrow/select.h"
#include "expr/computed.h"

enum { PN_SIDE_SOURCE, PN_SIDE_TARGET, PN_SIDES };

/* It starts as {0}. The caller closes `computed`, also after a failure. */
typedef struct pn_update_condition {
    pn_computed *computed;
    pn_field sides[PN_SIDES]; /* structs of all columns */
    /* Those that it reads, and their positions in their side. */
    struct {
        size_t count;
        pn_field *fields;
        size_t *positions;
    } reads[PN_SIDES];
} pn_update_condition;

/* `source` and `table` are structs of the columns, and last as long as `arena`. */
PN_STATUS pn_update_condition_bind(pn_update_condition *self, const char *sql,
                                   const pn_field *source, const pn_field *table, pn_arena *arena,
                                   pennon_error *error);

/* Tests `rows` of `piece`, which has the data's columns, against as many rows of `old` from `first`
 * on, which begins with the columns that it reads of the target. The caller releases the booleans
 * in *out, also after a failure. */
PN_STATUS pn_update_condition_test(const pn_update_condition *self, const pn_array *piece,
                                   pn_rows rows, const pn_array *old, size_t first,
                                   pn_memory *memory, pn_array *out, pennon_error *error);

#endif
