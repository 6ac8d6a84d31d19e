/* Sums over quantised vectors. Each is followed by PN_SLACK readable bytes.
 *
 *   byte codes     row after row; each byte picks one of the 256 numbers of its own table, or is
 *                  itself a number
 *   nibble codes   in blocks of 32 rows: byte 0 of each row, then byte 1 of each, and so on. Each
 *                  half of a byte, the low one first, picks one of the 16 numbers of its own table
 *
 * Sums of integers are exact. Sums of floats differ between instruction sets by their rounding;
 * within one, a row's sum does not depend on the other rows. */
#ifndef PN_VECTOR_CODES_H
#define PN_VECTOR_CODES_H

#include "base/cpu.h"
#include "base/rows.h"

enum {
    PN_NIBBLE_BLOCK = 32,
    PN_TABLE_GROUP = 8,  /* tables of zeros fill the last group of this many byte tables */
    PN_WEIGHT_GROUP = 32 /* and zeros the last group of this many weights */
};

typedef struct pn_codes {
    const uint8_t *data;
    size_t width; /* bytes of a row */
} pn_codes;

typedef struct pn_code_kernels {
    /* The sum of what each row's byte codes pick. */
    void (*look_up_bytes)(const float *tables, pn_codes codes, pn_rows rows, float *out);
    /* The sum of each row's byte codes times their weights, rounded once. */
    void (*weigh_bytes)(const int16_t *weights, pn_codes codes, pn_rows rows, float *out);
    /* The sum of what the nibble codes pick, for each row of one block. */
    void (*look_up_nibbles)(const uint8_t *tables, pn_codes block, int32_t out[PN_NIBBLE_BLOCK]);
} pn_code_kernels;

extern const pn_code_kernels pn_code_kernels_scalar;
#if PN_X86_64
extern const pn_code_kernels pn_code_kernels_avx2;
#endif

const pn_code_kernels *pn_code_kernels_for(pn_isa isa);

/* Where byte 0 of a row's nibble codes is. The next ones follow PN_NIBBLE_BLOCK bytes apart. */
static inline size_t pn_nibble_offset(size_t width, size_t row) {
    return row / PN_NIBBLE_BLOCK * PN_NIBBLE_BLOCK * width + row % PN_NIBBLE_BLOCK;
}

/* One row's sum from tables of floats. */
float pn_nibble_sum(const float *tables, pn_codes codes, size_t row);

/* A sum from rounded numbers is within `error` of base + step * sum. */
typedef struct pn_rounding {
    float base, step, error;
} pn_rounding;

/* Rounds `count` tables of 16 numbers to bytes. */
pn_rounding pn_round_tables(const float *tables, size_t count, uint8_t *out);

/* Rounds weights to multiples of the step that it returns. */
float pn_round_weights(const float *weights, size_t count, int16_t *out);

#endif
