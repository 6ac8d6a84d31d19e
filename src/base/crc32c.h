/* CRC-32C, for which x86 and ARM have instructions. */
#ifndef PN_BASE_CRC32C_H
#define PN_BASE_CRC32C_H

#include "base/cpu.h"

/* `crc` is that of the bytes before these, or 0. */
uint32_t pn_crc32c(uint32_t crc, const void *bytes, size_t size);
uint32_t pn_crc32c_with(pn_isa isa, uint32_t crc, const void *bytes, size_t size);

#endif
