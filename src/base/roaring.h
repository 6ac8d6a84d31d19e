/* Reading a 32-bit Roaring bitmap in its portable form. */
#ifndef PN_BASE_ROARING_H
#define PN_BASE_ROARING_H

#include "base/error.h"

/* Sets the bit of each member in `bitmap`, which has `bits` of them and starts clear. A member
 * that has no bit is PENNON_CORRUPT. */
PN_STATUS pn_roaring_read(pn_bytes stored, uint8_t *bitmap, uint64_t bits, pennon_error *error);

#endif
