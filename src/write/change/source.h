/* The data of an upsert, converted to the table's types and kept, since a stream comes only once.
 */
#ifndef PN_WRITE_CHANGE_SOURCE_H
#define PN_WRITE_CHANGE_SOURCE_H

#include "pennon/change.h"
#include "write/change/spool.h"
#include "write/input.h"

/* It starts as {0}, and pn_upsert_source_release() ends it, also after a failure. */
typedef struct pn_upsert_source {
    pn_arena arena;
    pn_field schema; /* the table's columns that it has, in their order */
    size_t key_count;
    size_t *key_columns; /* their positions among those */
    /* Both have an array for each piece: its rows, and its keys as compute/keys.h has them. */
    pn_spool rows, keys;
} pn_upsert_source;

/* Reads all of the input. `table` is the written schema. */
PN_STATUS pn_upsert_source_read(pn_upsert_source *self, pn_input *input, const pn_field *table,
                                const pennon_upsert *upsert, const pennon_context *context,
                                pennon_error *error);
void pn_upsert_source_release(pn_upsert_source *self);

/* positions[c] becomes where the source has column c of `table`, or SIZE_MAX. That may be the
 * schema of a later version, and PENNON_CONFLICT if it has changed one of those columns. */
PN_STATUS pn_upsert_source_locate(const pn_upsert_source *self, const pn_field *table,
                                  size_t *positions, pennon_error *error);

#endif
