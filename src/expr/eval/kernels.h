/* The inner loops of comparisons. Each writes pn_bitmap_size(count) bytes of `bits`. */
#ifndef PN_EXPR_EVAL_KERNELS_H
#define PN_EXPR_EVAL_KERNELS_H

#include "base/cpu.h"

/* Sets bit i where values[i] - low <= span in unsigned arithmetic that wraps at the values' width.
 * That is low <= values[i] <= low + span, for signed and unsigned values alike. */
typedef void pn_integer_range(const void *values, size_t count, pn_uint128 low, pn_uint128 span,
                              uint8_t *bits);

/* Sets bit i where low <= values[i] <= high, and for a NaN if `with_nan`. The values' type holds
 * both bounds exactly. */
typedef void pn_float_range(const void *values, size_t count, double low, double high,
                            bool with_nan, uint8_t *bits);

typedef struct pn_filter_kernels {
    pn_integer_range *integer_range[5]; /* for values of 1, 2, 4, 8 and 16 bytes */
    pn_float_range *float_range;
    pn_float_range *double_range;
    /* Sets bit i where a[i] > b[i], or with `or_unequal` where they differ. The values are signed,
     * and 4 or 8 bytes wide. */
    void (*exceeds)(const void *a, const void *b, size_t width, size_t count, bool or_unequal,
                    uint8_t *bits);
    /* Where `needle`, which is not empty, first occurs; else text.size. */
    size_t (*find)(pn_bytes text, pn_bytes needle);
} pn_filter_kernels;

const pn_filter_kernels *pn_filter_kernels_for(pn_isa isa);

#if PN_X86_64
extern const pn_filter_kernels pn_filter_kernels_avx2;
#elif PN_ARM64
extern const pn_filter_kernels pn_filter_kernels_neon;
#endif

/* A longer one goes to the scalar search, whose time is linear however repetitive the text is. */
enum { PN_LONGEST_NEEDLE = 64 };

/* Whether the needle is at `place`, given that its first and its last byte are. */
PN_INLINE bool pn_has_middle_of(const uint8_t *place, pn_bytes needle) {
    size_t same = 1;
    while (same + 1 < needle.size && place[same] == needle.data[same]) same++;
    return same + 1 >= needle.size;
}

/* Sets the bits of `count` rows to `condition`, in which `row` is the row. */
#define PN_FILL_BITS(bits, count, condition)                              \
    for (size_t pn_first = 0; pn_first < (count); pn_first += 8) {        \
        unsigned pn_byte = 0;                                             \
        for (size_t row = pn_min(pn_first + 8, count); row-- > pn_first;) \
            pn_byte = pn_byte * 2 + (bool)(condition);                    \
        (bits)[pn_first / 8] = (uint8_t)pn_byte;                          \
    }

#endif
