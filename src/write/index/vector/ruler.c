#include "write/index/vector/ruler.h"

enum { MIDDLE_CODE = 128 };

static float term_of(const pn_code_space *space, const uint8_t *codes) {
    int64_t sum = 0, squares = 0;
    for (size_t j = 0; j < space->codes.width; j++) {
        const int64_t part = codes[j] - MIDDLE_CODE;
        sum += part;
        squares += part * part;
    }
    if (!space->is_dot) return (float)squares;
    return (float)(-space->middle * ((double)sum + space->middle * (double)space->codes.width / 2));
}

pennon_status pn_code_space_init(pn_code_space *space, pn_arena *arena, pn_metric metric,
                                 pn_sq_range range, pn_codes codes, size_t rows,
                                 pennon_error *error) {
    const double step = range.high > range.low ? (range.high - range.low) / UINT8_MAX : 1;
    *space = (pn_code_space){pn_code_kernels_for(pn_cpu_isa()),
                             codes,
                             rows,
                             metric == PN_DOT,
                             step,
                             .middle = range.low / step + MIDDLE_CODE + 0.5,
                             .terms = PN_NEW(arena, float, rows)};
    if (!space->terms) return pn_out_of_memory(error);
    for (size_t row = 0; row < rows; row++)
        space->terms[row] = term_of(space, codes.data + row * codes.width);
    return PENNON_OK;
}

/* The sums are over codes as they are stored, so the ruler's term takes their 128s away. */
void pn_ruler_place(pn_ruler *ruler, uint32_t row) {
    const pn_code_space *space = ruler->space;
    const size_t width = space->codes.width;
    const uint8_t *restrict codes = space->codes.data + row * width;
    int16_t *restrict weights = ruler->weights;
    const int16_t factor = space->is_dot ? -1 : -2;
    uint32_t sum = 0;
    for (size_t j = 0; j < width; j++) {
        weights[j] = (int16_t)(factor * (codes[j] - MIDDLE_CODE));
        sum += codes[j];
    }
    const double all_weights = factor * ((double)sum - MIDDLE_CODE * (double)width);
    ruler->term = (float)(space->terms[row] - MIDDLE_CODE * all_weights);
}

void pn_ruler_measure(void *user, pn_rows rows, float *out) {
    const pn_ruler *ruler = user;
    const pn_code_space *space = ruler->space;
    for (size_t i = 0; i < rows.count; i++) {
        __builtin_prefetch(space->codes.data + pn_rows_at(rows, i) * space->codes.width);
        __builtin_prefetch(space->terms + pn_rows_at(rows, i));
    }
    space->kernels->weigh(ruler->weights, space->codes, rows, out);
    for (size_t i = 0; i < rows.count; i++)
        out[i] += ruler->term + space->terms[pn_rows_at(rows, i)];
}
