/* The kinds of number that a stored vector is made of. */
#ifndef PN_VECTOR_ELEMENT_H
#define PN_VECTOR_ELEMENT_H

#include "base/common.h"

typedef enum pn_element {
    PN_ELEMENT_FLOAT32,
    PN_ELEMENT_FLOAT16,
    PN_ELEMENT_BFLOAT16,
    PN_ELEMENT_FLOAT64,
    PN_ELEMENT_INT8,
    PN_ELEMENT_UINT8
} pn_element;

PN_INLINE size_t pn_element_width(pn_element element) {
    switch (element) {
    case PN_ELEMENT_FLOAT64: return 8;
    case PN_ELEMENT_FLOAT32: return 4;
    case PN_ELEMENT_FLOAT16:
    case PN_ELEMENT_BFLOAT16: return 2;
    default: return 1;
    }
}

PN_INLINE float pn_element_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

PN_INLINE float pn_element_from_half(uint32_t half) {
    uint32_t magnitude = half & 0x7fff;
    /* The product moves the exponent to float32's bias, and normalises a subnormal. */
    float value = magnitude < 0x7c00 ? pn_element_from_bits(magnitude << 13) * 0x1p112F
                                     : pn_element_from_bits(magnitude << 13 | 0x7f800000);
    return half & 0x8000 ? -value : value;
}

/* Part i of a vector at any alignment. Every kind but float64 is exact as a float too. */
PN_INLINE double pn_element_at(pn_element element, const uint8_t *vector, size_t i) {
    const uint8_t *part = vector + i * pn_element_width(element);
    switch (element) {
    case PN_ELEMENT_FLOAT32: return pn_element_from_bits((uint32_t)pn_load(part, 4));
    case PN_ELEMENT_FLOAT16: return pn_element_from_half((uint32_t)pn_load(part, 2));
    case PN_ELEMENT_BFLOAT16: return pn_element_from_bits((uint32_t)pn_load(part, 2) << 16);
    case PN_ELEMENT_INT8: return (int8_t)*part;
    case PN_ELEMENT_UINT8: return *part;
    default: {
        double value;
        memcpy(&value, part, sizeof value);
        return value;
    }
    }
}

#endif
