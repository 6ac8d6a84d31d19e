/* Plain values that are given for a table's dictionary column. */
#ifndef PN_WRITE_DICTIONARIES_H
#define PN_WRITE_DICTIONARIES_H

#include "arrow/array.h"

/* Whether the table's field is a dictionary that has to be made from the values of `given`: those
 * are no dictionary, or have keys that may not fit. */
bool pn_needs_new_dictionary(const pn_field *given, const pn_field *table);

/* Makes a dictionary at each level of `array` that has plain values where `field` has one. If they
 * are too many for its keys, the batch is full; with keys of one byte that is a mismatch. After a
 * failure the array can only be released. */
PN_STATUS pn_dictionaries_make(pn_array *array, const pn_field *field, pennon_error *error);

#endif
