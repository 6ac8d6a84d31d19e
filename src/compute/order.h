/* The order of rows by several columns, each ascending or descending. Values compare as in filters:
 * all NaNs are equal and above every number, and -0.0 equals 0.0.
 *
 * A row's rank in one column is a word that never contradicts the order: of two rows with different
 * ranks, the lower comes first. Most rows are judged by that alone. A row's key is bytes that
 * compare exactly as the rows do:
 *
 *   rank    in the first column, big-endian
 *   then for each column, a byte that places nulls and, unless the value is null:
 *     word      big-endian; left out in the first column, whose rank it is
 *     bytes     as in sort_keys.h. If their length varies, 0 becomes 0 255, and 0 0 ends them
 *
 * The bytes of a descending value are inverted. */
#ifndef PN_COMPUTE_ORDER_H
#define PN_COMPUTE_ORDER_H

#include "compute/projection.h"
#include "compute/sort_keys.h"

typedef struct pn_order_column {
    const char *name; /* see table/column_path.h */
    bool is_descending, nulls_first;

    /* Binding sets these, and gives `name` its one spelling. */
    pn_field field; /* as pn_column_field() gives it, but of a dictionary's values */
    size_t depth;
    const char **names;
    size_t *steps; /* the child to enter at each level of a batch; see pn_order_column_locate() */
} pn_order_column;

typedef struct pn_order {
    size_t count;
    pn_order_column *columns;
} pn_order;

/* Finds a column of any type in the table's schema. */
PN_STATUS pn_order_column_bind(pn_order_column *column, pn_arena *arena, const pn_field *schema,
                               pennon_error *error);
/* Refuses a type without an order. The rest of this file but for cells needs one that has passed.
 */
PN_STATUS pn_order_column_check(const pn_order_column *column, pennon_error *error);
/* Sets the steps for batches of a struct that holds the column. */
PN_STATUS pn_order_column_locate(pn_order_column *column, const pn_type *batches,
                                 pennon_error *error);

/* Makes the projection that reads just these columns, followed by `last` unless that is NULL, and
 * locates them in it. */
PN_STATUS pn_order_project(pn_order order, pn_arena *arena, const pn_field *schema,
                           const pn_field *last, pn_projection *out, pennon_error *error);

/* Where a row's value is, within its structs and its dictionary. */
typedef struct pn_cell {
    const pn_array *array; /* NULL for a null */
    size_t row;
} pn_cell;

pn_cell pn_order_cell(const pn_order_column *column, const pn_array *batch, size_t row);
size_t pn_order_count_values(const pn_order_column *column, const pn_array *batch);

/* Whether values of equal rank are equal. A null may still share the rank of a value. */
static inline bool pn_order_rank_is_exact(const pn_order_column *column) {
    return pn_sort_key_is_word(&column->field.type);
}

void pn_order_ranks(const pn_order_column *column, const pn_array *batch, size_t first,
                    size_t count, uint64_t *out);

/* The first of the values that come first; a null if there is none. */
pn_cell pn_order_first_value(const pn_order_column *column, const pn_array *batch);

PN_STATUS pn_order_append_key(pn_order order, const pn_array *batch, size_t row, pn_buffer *to,
                              pennon_error *error);

static inline uint64_t pn_order_rank_of_key(pn_bytes key) {
    return __builtin_bswap64(pn_load(key.data, sizeof(uint64_t)));
}

#endif
