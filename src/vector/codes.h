/* Sums over quantised vectors, which PN_SLACK readable bytes follow.
 *
 * A code picks a number from a table of its own: a whole byte one of 256, or each half of a byte,
 * the low one first, one of 16. Rows lie one after another, or else in blocks of 32: byte 0 of each
 * row, then byte 1 of each, and so on. With tables that are rounded to bytes, a block is summed
 * within registers, which rules out most rows before any float is looked up.
 *
 * Every instruction set gives the same integers. */
#ifndef PN_VECTOR_CODES_H
#define PN_VECTOR_CODES_H

#include "base/cpu.h"
#include "base/rows.h"

enum {
    PN_CODE_BLOCK = 32,
    PN_WEIGHT_GROUP = 32 /* zeros fill the last group of this many weights */
};

typedef struct pn_codes {
    const uint8_t *data;
    size_t width; /* bytes of a row */
    bool in_blocks;
    bool are_nibbles;
} pn_codes;

/* A sum from rounded tables is within `error` of base + step * sum. */
typedef struct pn_code_rounding {
    float base, step, error;
} pn_code_rounding;

/* A row passes unless bias + scale * sum - error * reach must be above `bound`. */
typedef struct pn_screen {
    pn_code_rounding rounding;
    /* For each row of whole blocks. Without scales each is 1, and without errors each is 0. */
    const float *biases, *scales, *errors;
    float reach, bound;
} pn_screen;

typedef struct pn_code_kernels {
    /* The sum of each row's bytes times their weights, rounded once. The rows are not in blocks. */
    void (*weigh)(const int16_t *weights, pn_codes codes, pn_rows rows, float *out);
    /* Rewrites rounded tables as look_up() wants them. NULL if it takes them as they are. */
    void (*arrange)(uint8_t *tables, pn_codes codes);
    /* The sums from rounded tables for the block that starts at row `first`. */
    void (*look_up)(const uint8_t *tables, pn_codes codes, size_t first,
                    int32_t out[PN_CODE_BLOCK]);
    /* From those sums, a bit for each row that passes. */
    uint32_t (*screen)(const pn_screen *screen, size_t first, const int32_t sums[PN_CODE_BLOCK]);
} pn_code_kernels;

extern const pn_code_kernels pn_code_kernels_scalar;
#if PN_X86_64
extern const pn_code_kernels pn_code_kernels_avx2;
#elif PN_ARM64
extern const pn_code_kernels pn_code_kernels_neon;
#endif

const pn_code_kernels *pn_code_kernels_for(pn_isa isa);

/* Where byte 0 of a row is, and how far apart its bytes are. */
static inline size_t pn_code_offset(pn_codes codes, size_t row) {
    if (!codes.in_blocks) return row * codes.width;
    return row / PN_CODE_BLOCK * PN_CODE_BLOCK * codes.width + row % PN_CODE_BLOCK;
}
static inline size_t pn_code_stride(pn_codes codes) { return codes.in_blocks ? PN_CODE_BLOCK : 1; }

/* Picked rows lie anywhere, so those just after `i` are fetched early. *fetched starts at 0. */
PN_INLINE void pn_prefetch_codes(pn_codes codes, pn_rows rows, size_t i, size_t *fetched) {
    enum { AHEAD = 6, CACHE_LINE = 64 };
    for (; rows.picks && *fetched < pn_min(i + AHEAD, rows.count); ++*fetched) {
        const uint8_t *row = codes.data + pn_rows_at(rows, *fetched) * codes.width;
        for (size_t j = 0; j < codes.width; j += CACHE_LINE) __builtin_prefetch(row + j);
    }
}

/* The numbers in all the tables for a row. */
static inline size_t pn_tables_size(pn_codes codes) {
    return codes.width * (codes.are_nibbles ? 32 : 256);
}

/* One row's sum from tables of floats. */
float pn_code_sum(const float *tables, pn_codes codes, size_t row);

/* Rounds the tables to bytes, for the look_up() of these kernels alone. */
pn_code_rounding pn_round_tables(const pn_code_kernels *kernels, const float *tables,
                                 pn_codes codes, uint8_t *out);

/* Rounds weights to multiples of the step that it returns. */
float pn_round_weights(const float *weights, size_t count, int16_t *out);

#endif
