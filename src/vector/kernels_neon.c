/* The sums of distances, for NEON. A step takes two registers of each vector, so that there are as
 * many partial sums as the bound in kernels.h counts on. A vector's last parts are loaded with
 * whatever follows them, which a mask then clears. */
#include "base/neon.h"
#include "vector/group.h"

#if PN_ARM64

/* For each vector of a group, two registers of sums. */
typedef float32x4_t float_sums[PN_GROUP][2];
typedef float64x2_t double_sums[PN_GROUP][2];

PN_INLINE float32x4x2_t floats_of(int16x8_t numbers) {
    return (float32x4x2_t){
        {vcvtq_f32_s32(vmovl_s16(vget_low_s16(numbers))), vcvtq_f32_s32(vmovl_high_s16(numbers))}};
}

/* Eight parts. */
PN_INLINE float32x4x2_t load_floats(pn_element element, const uint8_t *from) {
    switch (element) {
    case PN_ELEMENT_FLOAT16: {
        float16x8_t halves = PN_NEON_LOAD(f16, from);
        return (float32x4x2_t){{vcvt_f32_f16(vget_low_f16(halves)), vcvt_high_f32_f16(halves)}};
    }
    case PN_ELEMENT_BFLOAT16: {
        uint16x8_t tops = PN_NEON_LOAD(u16, from);
        return (float32x4x2_t){{vreinterpretq_f32_u32(vshll_n_u16(vget_low_u16(tops), 16)),
                                vreinterpretq_f32_u32(vshll_high_n_u16(tops, 16))}};
    }
    case PN_ELEMENT_INT8: return floats_of(vmovl_s8(vreinterpret_s8_u8(vld1_u8(from))));
    case PN_ELEMENT_UINT8: return floats_of(vreinterpretq_s16_u16(vmovl_u8(vld1_u8(from))));
    default: return (float32x4x2_t){{PN_NEON_LOAD(f32, from), PN_NEON_LOAD(f32, from + 16)}};
    }
}

/* Adds the terms of `count` parts, at most 8, from part `first` on. */
PN_INLINE void add_floats(pn_metric metric, pn_element element, const float *query,
                          const pn_group *members, size_t first, size_t count, float_sums sums,
                          float_sums squares) {
    for (size_t v = 0; v < PN_GROUP; v++) {
        float32x4x2_t loaded =
            load_floats(element, members->vectors[v] + first * pn_element_width(element));
        for (size_t half = 0; half < 2; half++) {
            float32x4_t parts = loaded.val[half], factors = vld1q_f32(query + first + half * 4);
            if (count < 8)
                parts = vreinterpretq_f32_u8(
                    vandq_u8(vreinterpretq_u8_f32(parts),
                             pn_neon_first_bytes((ptrdiff_t)count * 4 - (ptrdiff_t)half * 16)));
            if (metric == PN_L2) factors = parts = vsubq_f32(parts, factors);
            sums[v][half] = vfmaq_f32(sums[v][half], parts, factors);
            if (metric == PN_COSINE) squares[v][half] = vfmaq_f32(squares[v][half], parts, parts);
        }
    }
}

PN_INLINE void store_float_totals(float_sums sums, double *out) {
    float32x4_t fours[PN_GROUP];
    for (size_t v = 0; v < PN_GROUP; v++) fours[v] = vaddq_f32(sums[v][0], sums[v][1]);
    float32x4_t totals = vpaddq_f32(vpaddq_f32(fours[0], fours[1]), vpaddq_f32(fours[2], fours[3]));
    vst1q_f64(out, vcvt_f64_f32(vget_low_f32(totals)));
    vst1q_f64(out + 2, vcvt_high_f64_f32(totals));
}

PN_INLINE void sum_floats(pn_metric metric, pn_element element, const pn_operand *query,
                          const uint8_t *vectors, size_t count, pn_sums *out) {
    size_t dimension = query->dimension, whole = dimension / 8 * 8;
    for (size_t row = 0; row < count; row += PN_GROUP) {
        pn_group members = pn_group_at(vectors, dimension * pn_element_width(element), row, count);
        float_sums sums = {0}, squares = {0};
        for (size_t i = 0; i < whole; i += 8)
            add_floats(metric, element, query->parts, &members, i, 8, sums, squares);
        if (whole < dimension)
            add_floats(metric, element, query->parts, &members, whole, dimension % 8, sums,
                       squares);
        store_float_totals(sums, out->sums + row);
        if (metric == PN_COSINE) store_float_totals(squares, out->squares + row);
    }
}

/* Adds the terms of `count` parts, at most 4, from part `first` on. */
PN_INLINE void add_doubles(pn_metric metric, const double *query, const pn_group *members,
                           size_t first, size_t count, double_sums sums, double_sums squares) {
    for (size_t v = 0; v < PN_GROUP; v++) {
        for (size_t half = 0; half < 2; half++) {
            uint8x16_t bytes = vld1q_u8(members->vectors[v] + first * 8 + half * 16);
            if (count < 4)
                bytes = vandq_u8(bytes,
                                 pn_neon_first_bytes((ptrdiff_t)count * 8 - (ptrdiff_t)half * 16));
            float64x2_t parts = vreinterpretq_f64_u8(bytes);
            float64x2_t factors = vld1q_f64(query + first + half * 2);
            if (metric == PN_L2) factors = parts = vsubq_f64(parts, factors);
            sums[v][half] = vfmaq_f64(sums[v][half], parts, factors);
            if (metric == PN_COSINE) squares[v][half] = vfmaq_f64(squares[v][half], parts, parts);
        }
    }
}

PN_INLINE void store_double_totals(double_sums sums, double *out) {
    for (size_t v = 0; v < PN_GROUP; v++) out[v] = vaddvq_f64(vaddq_f64(sums[v][0], sums[v][1]));
}

PN_INLINE void sum_doubles(pn_metric metric, const pn_operand *query, const uint8_t *vectors,
                           size_t count, pn_sums *out) {
    size_t dimension = query->dimension, whole = dimension / 4 * 4;
    for (size_t row = 0; row < count; row += PN_GROUP) {
        pn_group members = pn_group_at(vectors, dimension * sizeof(double), row, count);
        double_sums sums = {0}, squares = {0};
        for (size_t i = 0; i < whole; i += 4)
            add_doubles(metric, query->parts, &members, i, 4, sums, squares);
        if (whole < dimension)
            add_doubles(metric, query->parts, &members, whole, dimension % 4, sums, squares);
        store_double_totals(sums, out->sums + row);
        if (metric == PN_COSINE) store_double_totals(squares, out->squares + row);
    }
}

PN_INLINE uint8x16_t differing_bits(const uint8_t *a, const uint8_t *b) {
    return vcntq_u8(veorq_u8(vld1q_u8(a), vld1q_u8(b)));
}

static void sum_differing_bits(const pn_operand *query, const uint8_t *vectors, size_t count,
                               pn_sums *out) {
    enum { STRETCH = 16 << 10 /* whose counts fit in eight lanes of 16 bits */ };
    const uint8_t *bytes = query->parts;
    const size_t size = query->dimension, whole = size / 16 * 16;
    const uint8x16_t tail_mask = pn_neon_first_bytes((ptrdiff_t)(size - whole));
    for (size_t row = 0; row < count; row++, vectors += size) {
        uint64_t bits =
            vaddvq_u8(vandq_u8(differing_bits(vectors + whole, bytes + whole), tail_mask));
        for (size_t i = 0; i < whole;) {
            uint16x8_t lanes = vdupq_n_u16(0);
            for (size_t end = pn_min(i + STRETCH, whole); i < end; i += 16)
                lanes = vpadalq_u8(lanes, differing_bits(vectors + i, bytes + i));
            bits += vaddlvq_u16(lanes);
        }
        out->sums[row] = (double)bits;
    }
}

void pn_sums_neon(const pn_operand *query, const uint8_t *vectors, size_t count, pn_sums *out) {
    switch (query->metric) {
    case PN_L2: PN_SUM_NUMBERS(PN_L2, query, vectors, count, out); break;
    case PN_COSINE: PN_SUM_NUMBERS(PN_COSINE, query, vectors, count, out); break;
    case PN_DOT: PN_SUM_NUMBERS(PN_DOT, query, vectors, count, out); break;
    case PN_HAMMING: sum_differing_bits(query, vectors, count, out); break;
    }
}

#endif
