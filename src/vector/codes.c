#include "vector/codes.h"

#include <math.h>

static void weigh(const int16_t *weights, pn_codes codes, pn_rows rows, float *out) {
    for (size_t i = 0; i < rows.count; i++) {
        const uint8_t *row = codes.data + pn_rows_at(rows, i) * codes.width;
        int64_t sum = 0;
        for (size_t j = 0; j < codes.width; j++) sum += (int32_t)(weights[j] * row[j]);
        out[i] = (float)sum;
    }
}

static void look_up(const uint8_t *tables, pn_codes codes, size_t first,
                    int32_t out[PN_CODE_BLOCK]) {
    memset(out, 0, PN_CODE_BLOCK * sizeof *out);
    for (size_t j = 0; j < codes.width; j++) {
        const uint8_t *bytes = codes.data + first * codes.width + j * PN_CODE_BLOCK;
        for (size_t i = 0; i < PN_CODE_BLOCK; i++)
            out[i] += codes.are_nibbles
                          ? tables[j * 32 + (bytes[i] & 15)] + tables[j * 32 + 16 + (bytes[i] >> 4)]
                          : tables[j * 256 + bytes[i]];
    }
}

static uint32_t screen(const pn_screen *by, size_t first, const int32_t sums[PN_CODE_BLOCK]) {
    uint32_t passed = 0;
    for (size_t i = 0, row = first; i < PN_CODE_BLOCK; i++, row++) {
        float sum = by->rounding.base + by->rounding.step * (float)sums[i];
        float scale = by->scales ? by->scales[row] : 1;
        float least = by->biases[row] + scale * sum - fabsf(scale) * by->rounding.error;
        if (by->errors) least -= by->errors[row] * by->reach;
        passed |= (uint32_t) !(least > by->bound) << i;
    }
    return passed;
}

const pn_code_kernels pn_code_kernels_scalar = {weigh, NULL, look_up, screen};

const pn_code_kernels *pn_code_kernels_for(pn_isa isa) {
#if PN_X86_64
    if (isa == PN_ISA_AVX2) return &pn_code_kernels_avx2;
#elif PN_ARM64
    if (isa == PN_ISA_NEON) return &pn_code_kernels_neon;
#endif
    (void)isa;
    return &pn_code_kernels_scalar;
}

/* Two sums, so that each addition need not wait for the last. */
float pn_code_sum(const float *tables, pn_codes codes, size_t row) {
    const uint8_t *bytes = codes.data + pn_code_offset(codes, row);
    size_t stride = pn_code_stride(codes), j = 0;
    float first = 0, second = 0;
    for (; codes.are_nibbles && j < codes.width; j++) {
        first += tables[j * 32 + (bytes[j * stride] & 15)];
        second += tables[j * 32 + 16 + (bytes[j * stride] >> 4)];
    }
    for (; j + 1 < codes.width; j += 2) {
        first += tables[j * 256 + bytes[j * stride]];
        second += tables[j * 256 + 256 + bytes[(j + 1) * stride]];
    }
    if (j < codes.width) first += tables[j * 256 + bytes[j * stride]];
    return first + second;
}

/* The least of a table's numbers, each times `sign`. Sixteen go side by side, as a vector. */
static float least_of(const float *table, size_t size, float sign) {
    float least[16];
    for (size_t i = 0; i < 16; i++) least[i] = sign * table[i];
    for (const float *next = table + 16; next < table + size; next += 16) {
        for (size_t i = 0; i < 16; i++) {
            float number = sign * next[i];
            least[i] = number < least[i] ? number : least[i];
        }
    }
    for (size_t i = 1; i < 16; i++) least[0] = least[i] < least[0] ? least[i] : least[0];
    return least[0];
}

/* Damaged codebooks bring NaNs, which no integer can hold. */
static float within(float number, float low, float high) {
    return number > low ? (number < high ? number : high) : low;
}

pn_code_rounding pn_round_tables(const pn_code_kernels *kernels, const float *tables,
                                 pn_codes codes, uint8_t *out) {
    size_t total = pn_tables_size(codes), size = codes.are_nibbles ? 16 : 256, count = total / size;
    float base = 0, widest = 0;
    for (const float *table = tables; table < tables + total; table += size) {
        float least = least_of(table, size, 1), width = -least_of(table, size, -1) - least;
        base += least;
        widest = width > widest ? width : widest;
    }
    float step = widest / UINT8_MAX, per_step = step > 0 ? 1 / step : 0;
    for (size_t start = 0; start < total; start += size) {
        float least = least_of(tables + start, size, 1);
        for (size_t i = start; i < start + size; i++)
            out[i] = (uint8_t)within((tables[i] - least) * per_step + 0.5F, 0, UINT8_MAX);
    }
    if (kernels->arrange) kernels->arrange(out, codes);
    return (pn_code_rounding){base, step, step * 0.5F * (float)count};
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
