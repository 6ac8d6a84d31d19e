/* Kernels for dictionaries so small that a byte for each entry fits one register. The codes are
 * below PN_SMALL_TABLE. Inputs and outputs have PN_SLACK after them. */
#ifndef PN_ARROW_SMALL_TABLES_H
#define PN_ARROW_SMALL_TABLES_H

#include "base/cpu.h"

enum { PN_SMALL_TABLE = 16 };

typedef struct pn_small_table_kernels {
    /* out[i] = table[codes[i]] */
    void (*look_up)(const uint8_t *table, const uint32_t *codes, size_t count, uint8_t *out);
    /* out[i] = base + table[codes[0]] + ... + table[codes[i]] */
    void (*add_up)(const uint8_t *table, const uint32_t *codes, size_t count, uint32_t base,
                   uint32_t *out);
} pn_small_table_kernels;

const pn_small_table_kernels *pn_small_table_kernels_for(pn_isa isa);

#endif
