/* Blocks of rows, widened to a lane type for a kernel and narrowed again for its result. */
#ifndef PN_EXPR_EVAL_BLOCK_H
#define PN_EXPR_EVAL_BLOCK_H

#include "expr/eval/lanes.h"

enum { PN_BLOCK = 256 };

/* The rows of one argument that a block covers. */
typedef struct pn_operand_block {
    const pn_term *term;
    const pn_array *array; /* NULL for a constant, which fills the first block and then stays */
    size_t first;
    size_t count;
} pn_operand_block;

static inline pn_operand_block pn_block_of(const pn_term *call, const pn_array *const *args,
                                           size_t i, size_t first, size_t length) {
    return (pn_operand_block){call->args[i], args[i], first, pn_min(length - first, PN_BLOCK)};
}

/* For each row `i` of the block called `left`. */
#define PN_EACH(statement) \
    for (size_t i = 0; i < left.count; i++) statement

static inline bool pn_is_null_at(const pn_array *out, size_t row) {
    return !pn_bit(out->validity.data, row);
}

bool pn_fits_int64(const pn_term *term);
/* Ticks, except that days become seconds. */
void pn_load_int64(pn_operand_block in, int64_t *restrict out);
/* Digits at `scale`, which is at least the argument's own; false if they overflow. */
bool pn_load_int128(pn_operand_block in, int32_t scale, pn_int128 *restrict out);
void pn_load_double(pn_operand_block in, double *restrict out);

/* The inverses; false if a value does not fit. */
bool pn_store_int64(const pn_type *type, pn_operand_block at, int64_t *restrict values,
                    pn_array *out);
bool pn_store_int128(const pn_type *type, pn_operand_block left, const pn_int128 *values,
                     pn_array *out);
void pn_store_double(pn_operand_block at, const double *restrict values, pn_array *out);

#endif
