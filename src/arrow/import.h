/* Taking in schemas and arrays through the Arrow C Data interface. Both are copied, and stay the
 * caller's. */
#ifndef PN_ARROW_IMPORT_H
#define PN_ARROW_IMPORT_H

#include "arrow/array.h"
#include "pennon/arrow_c.h"

/* `schema` is a struct of columns. */
PN_STATUS pn_import_schema(pn_arena *arena, const struct ArrowSchema *schema, pn_field *out,
                           pennon_error *error);

/* The same for a declared schema, or for batches that are to be imported: views, which Polars
 * hands out, are taken as the plain types, runs as their values, and short decimals as decimal128.
 */
PN_STATUS pn_import_plain_schema(pn_arena *arena, const struct ArrowSchema *schema, pn_field *out,
                                 pennon_error *error);

/* Checks one level of a type that came from outside: its parameters and its children's number. */
PN_STATUS pn_type_validate(const pn_type *type, pennon_error *error);

/* Appends `count` rows of `array` to `out`, which is of the type that `schema` was imported as. Its
 * dictionaries are empty, or are those of `array` from an earlier call. Offsets, text and
 * dictionary keys are checked; the sizes of buffers cannot be, as the interface lacks them. */
PN_STATUS pn_import_array(const struct ArrowSchema *schema, const struct ArrowArray *array,
                          uint64_t first, size_t count, pn_array *out, pennon_error *error);

/* What a call of one of the stream's functions returned, as a status with the stream's message. */
PN_STATUS pn_import_check(struct ArrowArrayStream *stream, int code, pennon_error *error);

#endif
