/* One value of a batch, as text. The library's batches are valid and have offset 0 throughout. */
#ifndef CLI_PRINT_VALUE_H
#define CLI_PRINT_VALUE_H

#include "print/column.h"

typedef struct value {
    const column *column;
    const struct ArrowArray *array;
    size_t row;
} value;

/* Of a struct, such as a row of a batch. */
static inline value value_field(const value *parent, size_t i) {
    return (value){&parent->column->children[i], parent->array->children[i], parent->row};
}

/* Follows a dictionary's key to what it stands for. Returns false for a null. */
bool value_resolve(value *cell);

/* These two take a resolved value: one of text or bytes, and one that is neither text nor nested.
 */
span value_bytes(const value *cell);
void put_scalar(text *out, const value *cell, time_style style);

/* Exact. Whatever JSON has no form for is a string. */
void put_json(text *out, value cell);

/* For people: harmless, on one line, vectors cut to their first numbers. Once the text is longer
 * than `bytes` it ends with an ellipsis, so a huge value costs little. */
void put_brief(text *out, value cell, size_t bytes);

#endif
