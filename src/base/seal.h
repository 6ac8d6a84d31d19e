/* The checksum of a small file that is read whole, in bytes at its start that its format leaves
 * free. Integers are little-endian.
 *
 *   "PNSEALED"
 *   u32 CRC-32C of all that follows it
 *   u32 version, which is 1. A later one keeps the sum as it is */
#ifndef PN_BASE_SEAL_H
#define PN_BASE_SEAL_H

#include "base/error.h"

enum { PN_SEAL_SIZE = 16 };

/* Fills the first PN_SEAL_SIZE bytes of a file that is otherwise complete. */
void pn_seal_write(uint8_t *file, size_t size);

bool pn_is_sealed(pn_bytes file);

/* A file without a seal passes. */
PN_STATUS pn_seal_check(pn_bytes file, pennon_error *error);

#endif
