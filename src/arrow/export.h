/* Handing fields and arrays out through the Arrow C Data interface. */
#ifndef PN_ARROW_EXPORT_H
#define PN_ARROW_EXPORT_H

#include "arrow/array.h"
#include "pennon/arrow_c.h"

PN_STATUS pn_export_field(const pn_field *field, struct ArrowSchema *out, pennon_error *error);

/* Moves the array out, also on failure, without copying a buffer. The result keeps the buffers'
 * pn_memory alive, and each of its children can be moved and released alone. */
PN_STATUS pn_export_array(pn_array *array, struct ArrowArray *out, pennon_error *error);

/* A stream of one batch, or of none if it is empty. Moves the batch out likewise. */
PN_STATUS pn_export_table(const pn_field *schema, pn_array *batch, struct ArrowArrayStream *out,
                          pennon_error *error);

#endif
