/* JSONB, the binary form in which Lance stores JSON. Its words are big-endian u32s.
 *
 *   container   a header: 3 bits of kind (scalar, object, array) and 29 of count
 *               an entry for each value; an object has those of its keys first
 *               what the entries describe, in the same order
 *   entry       a zero bit, 3 bits of type, 28 bits of size
 *   number      a byte of kind, then a big-endian integer of 1 to 8 bytes, or a double
 *
 * A document is a container; a lone value is wrapped in one of the scalar kind. */
#ifndef PN_ENCODING_JSONB_H
#define PN_ENCODING_JSONB_H

#include "arrow/array.h"

/* Appends every row of `documents`, a BYTES array, to a text array, spelled as pylance spells it:
 * without spaces, and with null for a NaN or an infinity. An empty value is JSON's null. Early
 * writers left documents within lists and structs as text, and those come back unchanged. */
PN_STATUS pn_jsonb_append_text(pn_array *to, const pn_array *documents, pennon_error *error);

#endif
