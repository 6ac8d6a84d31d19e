/* Base64, as in RFC 4648. */
#ifndef PN_BASE_WIRE_BASE64_H
#define PN_BASE_WIRE_BASE64_H

#include "base/alloc.h"

/* The alphabet for URLs comes without padding. */
char *pn_base64_encode(pn_arena *arena, pn_bytes bytes, bool for_url);
/* `out` has room for strlen(text) bytes. False if the text is not base64. */
bool pn_base64_decode(const char *text, uint8_t *out, size_t *size);

/* The same on views. The first needs room for whole groups of 4, and returns how many of the digits
 * count; it adds no padding. */
size_t pn_base64_put(pn_bytes bytes, bool for_url, char *out);
bool pn_base64_read(pn_bytes text, uint8_t *out, size_t *size);

#endif
