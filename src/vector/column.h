/* Columns of vectors: lists of numbers, of fixed size or not, perhaps inside structs that have been
 * pruned to the one path that leads to them. A multivector is a list of vectors. */
#ifndef PN_VECTOR_COLUMN_H
#define PN_VECTOR_COLUMN_H

#include "arrow/array.h"
#include "vector/element.h"

typedef struct pn_vector_column {
    const char *name; /* of the list itself */
    pn_element element;
    size_t dimension; /* 0: plain lists, whose type does not say */
    bool is_multi;
} pn_vector_column;

/* Fails, and says what would do, if `field` holds no vectors. */
PN_STATUS pn_vector_column_of(const pn_field *field, pn_vector_column *out, pennon_error *error);

/* Vectors that lie one after another, with PN_SLACK readable bytes behind them. */
typedef struct pn_vectors {
    const uint8_t *data;
    size_t count;
    const uint32_t *rows; /* the array's row that each came from; NULL if none was left out */
} pn_vectors;

/* How many parts the vector in a row has, or how many vectors the multivector. */
size_t pn_vector_length(const pn_array *array, size_t row);
/* Also if a struct around it is. */
bool pn_vector_is_null(const pn_array *array, size_t row);
/* The vectors of all rows, as a column of their own. */
pn_array *pn_multivector_items(pn_array *array);

/* Finds the vectors of `array` that are not null and have no null part, and moves them together,
 * after which the array is fit only to be cleared. `rows` has room for each of its rows. A list
 * that does not have `dimension` parts is an error. */
PN_STATUS pn_vectors_pack(const pn_vector_column *column, size_t dimension, pn_array *array,
                          uint32_t *rows, pn_vectors *out, pennon_error *error);

#endif
