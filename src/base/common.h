/* What every source file needs. */
#ifndef PN_BASE_COMMON_H
#define PN_BASE_COMMON_H

#include <assert.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_SIZE_T__ != 8
#error "Pennon needs a 64-bit little-endian machine"
#endif

#define PN_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PN_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
/* For a body that is specialised by calling it with constant arguments. */
#define PN_INLINE static inline __attribute__((always_inline))

__extension__ typedef __int128 pn_int128;
__extension__ typedef unsigned __int128 pn_uint128;

/* A view of bytes that someone else owns. */
typedef struct pn_bytes {
    const uint8_t *data;
    size_t size;
} pn_bytes;

static inline pn_bytes pn_bytes_of(const char *text) {
    return (pn_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool pn_bytes_equal(pn_bytes a, pn_bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* The rest of `text`, or NULL if it does not start so. */
static inline const char *pn_without_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static inline uint64_t pn_min(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t pn_max(uint64_t a, uint64_t b) { return a > b ? a : b; }
static inline uint64_t pn_div_up(uint64_t a, uint64_t b) { return a / b + (a % b != 0); }
static inline uint64_t pn_round_up(uint64_t a, uint64_t b) { return pn_div_up(a, b) * b; }

/* Whether [offset, offset + size) lies within `total`, without a sum that could wrap. */
static inline bool pn_within(uint64_t offset, uint64_t size, uint64_t total) {
    return offset <= total && size <= total - offset;
}

/* The product, or UINT64_MAX where it would wrap: too large for any bound or allocation. */
static inline uint64_t pn_times(uint64_t a, uint64_t b) {
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* An unsigned integer of `width` bytes (at most 8) at any alignment. */
PN_INLINE uint64_t pn_load(const void *from, size_t width) {
    uint64_t value = 0;
    memcpy(&value, from, width);
    return value;
}

PN_INLINE void pn_store_uint(void *to, uint64_t value, size_t width) { memcpy(to, &value, width); }

/* memcpy that allows NULL with a size of 0. */
static inline void pn_copy(void *to, const void *from, size_t size) {
    if (size) memcpy(to, from, size);
}

#endif
