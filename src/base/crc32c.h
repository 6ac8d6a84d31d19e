/* CRC-32C, for which x86 and ARM have instructions. */
#ifndef PN_BASE_CRC32C_H
#define PN_BASE_CRC32C_H

#include "base/cpu.h"

/* `crc` is that of the bytes before these, or 0. */
uint32_t pn_crc32c(uint32_t crc, const void *bytes, size_t size);
uint32_t pn_crc32c_with(pn_isa isa, uint32_t crc, const void *bytes, size_t size);

/* The sum of each of `count` blocks that follow each other. `size` is a multiple of 64. */
void pn_crc32c_blocks(const void *bytes, size_t size, size_t count, uint32_t *sums);
void pn_crc32c_blocks_with(pn_isa isa, const void *bytes, size_t size, size_t count,
                           uint32_t *sums);

/* Gives the sum of two runs of bytes from the sum of each, where the second has a known size. */
typedef struct pn_crc32c_joiner {
    uint32_t moved[32]; /* what each bit of the first sum becomes */
} pn_crc32c_joiner;

pn_crc32c_joiner pn_crc32c_joiner_for(uint64_t second_size);
uint32_t pn_crc32c_join(const pn_crc32c_joiner *joiner, uint32_t first, uint32_t second);

#endif
