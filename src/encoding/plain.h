/* Values stored as they are, whole bytes each: alone, as the items of fixed-size lists, or side by
 * side in a packed struct. A boolean takes one byte here. */
#ifndef PN_ENCODING_PLAIN_H
#define PN_ENCODING_PLAIN_H

#include "arrow/array.h"

/* The bytes of one row of such an array, or 0 if it cannot be stored so. */
size_t pn_plain_width(const pn_array *array);

/* Appends `rows`, row r being at r * stride. */
PN_STATUS pn_plain_append(pn_array *to, const uint8_t *values, size_t stride, pn_rows rows,
                          pennon_error *error);

/* If the array's rows are stored just as Arrow holds them, the array that owns their one buffer;
 * otherwise NULL. A reader may fill that buffer itself, and then call pn_plain_grow(). */
pn_array *pn_plain_leaf(pn_array *array);
PN_STATUS pn_plain_grow(pn_array *array, size_t rows, pennon_error *error);

/* Makes room for more rows in each such column of a batch. */
PN_STATUS pn_plain_reserve_columns(pn_array *batch, size_t rows, pennon_error *error);

#endif
