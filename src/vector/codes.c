#include "vector/codes.h"

#include <math.h>

static void look_up_bytes(const float *tables, pn_codes codes, pn_rows rows, float *out) {
    for (size_t i = 0; i < rows.count; i++) {
        const uint8_t *row = codes.data + pn_rows_at(rows, i) * codes.width;
        float sum = 0;
        for (size_t j = 0; j < codes.width; j++) sum += tables[j * 256 + row[j]];
        out[i] = sum;
    }
}

static void weigh_bytes(const int16_t *weights, pn_codes codes, pn_rows rows, float *out) {
    for (size_t i = 0; i < rows.count; i++) {
        const uint8_t *row = codes.data + pn_rows_at(rows, i) * codes.width;
        int64_t sum = 0;
        for (size_t j = 0; j < codes.width; j++) sum += (int32_t)(weights[j] * row[j]);
        out[i] = (float)sum;
    }
}

static void look_up_nibbles(const uint8_t *tables, pn_codes block, int32_t out[PN_NIBBLE_BLOCK]) {
    memset(out, 0, PN_NIBBLE_BLOCK * sizeof *out);
    for (size_t j = 0; j < block.width; j++, tables += 32) {
        const uint8_t *bytes = block.data + j * PN_NIBBLE_BLOCK;
        for (size_t i = 0; i < PN_NIBBLE_BLOCK; i++)
            out[i] += tables[bytes[i] & 15] + tables[16 + (bytes[i] >> 4)];
    }
}

const pn_code_kernels pn_code_kernels_scalar = {look_up_bytes, weigh_bytes, look_up_nibbles};

const pn_code_kernels *pn_code_kernels_for(pn_isa isa) {
#if PN_X86_64
    if (isa == PN_ISA_AVX2) return &pn_code_kernels_avx2;
#endif
    (void)isa;
    return &pn_code_kernels_scalar;
}

float pn_nibble_sum(const float *tables, pn_codes codes, size_t row) {
    const uint8_t *byte = codes.data + pn_nibble_offset(codes.width, row);
    float low = 0, high = 0;
    for (size_t j = 0; j < codes.width; j++, tables += 32, byte += PN_NIBBLE_BLOCK) {
        low += tables[*byte & 15];
        high += tables[16 + (*byte >> 4)];
    }
    return low + high;
}

static float least_of(const float table[16]) {
    float least = table[0];
    for (size_t i = 1; i < 16; i++) least = table[i] < least ? table[i] : least;
    return least;
}

/* Damaged codebooks bring NaNs, which no integer can hold. */
static float within(float number, float low, float high) {
    return number > low ? (number < high ? number : high) : low;
}

pn_rounding pn_round_tables(const float *tables, size_t count, uint8_t *out) {
    float base = 0, widest = 0;
    for (const float *table = tables; table < tables + count * 16; table += 16) {
        float least = least_of(table);
        base += least;
        for (size_t i = 0; i < 16; i++)
            widest = table[i] - least > widest ? table[i] - least : widest;
    }
    float step = widest / UINT8_MAX, per_step = step > 0 ? 1 / step : 0;
    for (size_t t = 0; t < count * 16; t += 16) {
        float least = least_of(tables + t);
        for (size_t i = t; i < t + 16; i++)
            out[i] = (uint8_t)within((tables[i] - least) * per_step + 0.5F, 0, UINT8_MAX);
    }
    return (pn_rounding){base, step, step * 0.5F * (float)count};
}

float pn_round_weights(const float *weights, size_t count, int16_t *out) {
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fabsf(weights[i]) > largest ? fabsf(weights[i]) : largest;
    for (size_t i = 0; i < count; i++) {
        float steps = largest > 0 ? weights[i] / largest * INT16_MAX : 0;
        out[i] = (int16_t)within(steps + copysignf(0.5F, steps), -INT16_MAX, INT16_MAX);
    }
    return largest / INT16_MAX;
}
