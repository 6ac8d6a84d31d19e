/* Checking UTF-8: no overlong forms, no surrogates, nothing above U+10FFFF. */
#ifndef PN_BASE_UTF8_H
#define PN_BASE_UTF8_H

#include "base/common.h"

/* The length of the valid sequence that the bytes start with, or 0. `size` is at least 1. */
size_t pn_utf8_sequence(const uint8_t *bytes, size_t size);

bool pn_is_ascii(pn_bytes text);
bool pn_is_utf8(pn_bytes text);

static inline bool pn_utf8_continues(uint8_t byte) { return (byte & 0xc0) == 0x80; }

#endif
