/* A change that adds rows: a create, an append or an overwrite. */
#ifndef PN_WRITE_NEW_ROWS_H
#define PN_WRITE_NEW_ROWS_H

#include "write/fragments.h"

/* Refuses a schema that no new table of format 2.`minor` can have. A `minor` of 0 is the default.
 */
PN_STATUS pn_new_rows_check_schema(const pn_field *schema, uint32_t minor, pennon_error *error);

/* Prepares the change, gives it its schema, and binds `spec` to that. `schema` is that of a new or
 * overwritten table. For an append to an existing one it may be NULL, and has to fit otherwise. */
PN_STATUS pn_new_rows_prepare(const pn_target *target, const pn_field *schema, pn_arena *arena,
                              pn_change *change, pn_write_spec *spec, pennon_error *error);

/* Writes the input's rows for a change that has been prepared so, and commits them. Unless the
 * outcome is unknown, a failure leaves no file behind. `error` is not NULL. */
PN_STATUS pn_new_rows_commit(const pn_target *target, pn_change change, const pn_write_spec *spec,
                             pn_input *input, pn_write_progress *progress, pennon_dataset **out,
                             pennon_error *error);

#endif
