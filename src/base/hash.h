/* The one hash of bytes. */
#ifndef PN_BASE_HASH_H
#define PN_BASE_HASH_H

#include "base/common.h"

/* XXH64. Stored plans hold its values, and any language has an implementation to check them with.
 * It tells accidents apart, not forgeries. */
uint64_t pn_hash(const void *bytes, size_t size, uint64_t seed);

#endif
