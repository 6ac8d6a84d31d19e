/* With q the query, c the partition's centroid and a sum over the row's codes, an estimate is
 * offset + bias + sum, so that only the offset is worked out for each partition:
 *
 *              offset          bias of the row      sum
 *   PQ, l2     |q - c|^2       |r|^2 + 2 c.r        -2 q.r      r: the coded offset from c
 *   PQ, dot    1               0                    -q.v        v: the coded vector
 *   SQ, l2     |q - m|^2       |v - m|^2            -2 (q - m).(v - m)     m: the range's middle
 *   SQ, dot    1 - q.m         0                    -q.(v - m)
 *   RQ, l2     |q - c|^2       stored               scale * (rotated q).code
 *   RQ, dot    -q.c            stored               likewise
 *
 * Cosine is half the l2 of vectors of length 1. */
#include "index/vector/estimate.h"

#include <float.h>
#include <math.h>

#include "index/vector/coding.h"

enum { GATHERED_ROWS = 16 };

static const float *floats_of(const pn_buffer *buffer) { return (const float *)buffer->data; }
static float unit_of(const pn_vector_model *model) { return model->metric == PN_COSINE ? 0.5F : 1; }

static pennon_status round_tables(pn_ivf_query *probe, pn_arena *arena, pennon_error *error) {
    const pn_codes codes = pn_codes_of(probe->model, NULL);
    if (!codes.in_blocks) return PENNON_OK;
    probe->rounded_tables = PN_NEW(arena, uint8_t, pn_tables_size(codes));
    if (!probe->rounded_tables) return pn_out_of_memory(error);
    probe->rounding = pn_round_tables(probe->kernels, probe->tables, codes, probe->rounded_tables);
    return PENNON_OK;
}

static pennon_status round_weights(pn_ivf_query *probe, const float *weights, pn_arena *arena,
                                   pennon_error *error) {
    size_t count = probe->model->dimension;
    probe->weights = PN_NEW(arena, int16_t, pn_round_up(count, PN_WEIGHT_GROUP));
    if (!probe->weights) return pn_out_of_memory(error);
    probe->weight_step = pn_round_weights(weights, count, probe->weights);
    return PENNON_OK;
}

static pennon_status prepare_pq(pn_ivf_query *probe, pn_arena *arena, pennon_error *error) {
    const pn_vector_model *model = probe->model;
    size_t count = (size_t)1 << model->bits, length = model->dimension / model->slices;
    probe->tables = PN_NEW(arena, float, model->slices *count);
    if (!probe->tables) return pn_out_of_memory(error);
    for (size_t part = 0; part < model->dimension; part++) {
        const float *words = model->words_by_part + part * count;
        float *table = probe->tables + part / length * count;
        float weight = (model->metric == PN_DOT ? -1.0F : -2.0F) * probe->parts[part];
        for (size_t code = 0; code < count; code++) table[code] += weight * words[code];
    }
    return round_tables(probe, arena, error);
}

static pennon_status prepare_sq(pn_ivf_query *probe, pn_arena *arena, pennon_error *error) {
    const pn_vector_model *model = probe->model;
    float *weights = PN_NEW(arena, float, model->dimension);
    if (!weights) return pn_out_of_memory(error);
    bool is_dot = model->metric == PN_DOT;
    double constant = is_dot;
    for (size_t i = 0; i < model->dimension; i++) {
        float part = probe->parts[i], offset = part - model->middle;
        weights[i] = (is_dot ? -part : -2 * offset) * model->step;
        constant += is_dot ? -part * model->middle : offset * offset;
    }
    PN_TRY(round_weights(probe, weights, arena, error));
    for (size_t i = 0; i < model->dimension; i++)
        constant -= 127.5 * probe->weights[i] * probe->weight_step;
    probe->constant = (float)constant;
    return PENNON_OK;
}

/* The tables take a sign as -0.5 or 0.5. */
static pennon_status prepare_rq(pn_ivf_query *probe, pn_arena *arena, pennon_error *error) {
    const pn_vector_model *model = probe->model;
    float *rotated = PN_NEW(arena, float, model->dimension);
    probe->tables = PN_NEW(arena, float, model->dimension * 4);
    if (!rotated || !probe->tables) return pn_out_of_memory(error);
    pn_rabit_rotate(&model->rotation, probe->parts, rotated);
    for (size_t at = 0; at < model->dimension; at += 4) {
        const float *four = rotated + at;
        float *table = probe->tables + at * 4;
        table[0] = -0.5F * (four[0] + four[1] + four[2] + four[3]);
        for (unsigned code = 1; code < 16; code++)
            table[code] = table[code & (code - 1)] + four[__builtin_ctz(code)];
    }
    PN_TRY(round_weights(probe, rotated, arena, error));
    float middle = (float)((1U << (model->bits - 1)) - 1) / 2; /* of the extra bits' range */
    for (size_t i = 0; i < model->dimension; i++)
        probe->constant -= middle * (float)probe->weights[i] * probe->weight_step;
    return round_tables(probe, arena, error);
}

/* What centroids and codes are compared with. */
static double *scaled_query(const pn_vector_model *model, const double *numbers, pn_arena *arena) {
    double *scaled = PN_NEW(arena, double, model->dimension), largest = 0, squares = 0;
    if (!scaled) return NULL;
    for (size_t i = 0; i < model->dimension; i++)
        largest = fabs(numbers[i]) > largest ? fabs(numbers[i]) : largest;
    bool is_cosine = model->metric == PN_COSINE && largest > 0;
    for (size_t i = 0; is_cosine && i < model->dimension; i++)
        squares += numbers[i] / largest * (numbers[i] / largest);
    for (size_t i = 0; i < model->dimension; i++) {
        double number = is_cosine ? numbers[i] / largest / sqrt(squares) : numbers[i];
        scaled[i] = fabs(number) > FLT_MAX ? copysign(FLT_MAX, number) : number;
    }
    return scaled;
}

pennon_status pn_ivf_query_prepare(const pn_vector_model *model, const double *numbers,
                                   pn_arena *arena, pn_ivf_query *out, pennon_error *error) {
    pn_isa isa = pn_cpu_isa();
    *out = (pn_ivf_query){.model = model, .kernels = pn_code_kernels_for(isa)};
    const double *scaled = scaled_query(model, numbers, arena);
    if (!scaled) return pn_out_of_memory(error);
    PN_TRY(pn_query_prepare(arena, isa, model->metric == PN_COSINE ? PN_L2 : model->metric,
                            model->metric == PN_HAMMING ? PN_ELEMENT_UINT8 : PN_ELEMENT_FLOAT32,
                            scaled, model->dimension, &out->to_centroids, error));
    out->parts = out->to_centroids.operand.parts;
    switch (model->coding) {
    case PN_CODING_PQ: return prepare_pq(out, arena, error);
    case PN_CODING_SQ: return prepare_sq(out, arena, error);
    case PN_CODING_RQ: return prepare_rq(out, arena, error);
    default:
        return pn_query_prepare(arena, isa, model->metric, model->element, numbers,
                                model->dimension, &out->to_vectors, error);
    }
}

void pn_ivf_rank_partitions(const pn_ivf_query *probe, float *out) {
    size_t count = probe->model->partition_count;
    pn_query_distances(&probe->to_centroids, probe->model->centroids, count, out);
    for (size_t i = 0; i < count; i++) out[i] = isnan(out[i]) ? INFINITY : out[i];
}

pennon_status pn_estimator_init(pn_estimator *estimator, const pn_ivf_query *probe,
                                const pn_partition *partition, pn_buffer *scratch,
                                pennon_error *error) {
    const pn_vector_model *model = probe->model;
    size_t size = model->coding == PN_CODING_FLAT ? GATHERED_ROWS * model->code_width
                                                  : pn_rq_blocks(model) * PN_RABIT_BLOCK;
    PN_TRY(pn_buffer_reset(scratch, size, error));
    *estimator = (pn_estimator){probe, partition, probe->constant, 0, scratch->data, 0};
    if (model->coding == PN_CODING_FLAT || model->coding == PN_CODING_SQ) return PENNON_OK;

    const float *centroid = (const float *)model->centroids + partition->number * model->dimension;
    float squares = 0, product = 0;
    for (size_t i = 0; i < model->dimension; i++) {
        squares += (probe->parts[i] - centroid[i]) * (probe->parts[i] - centroid[i]);
        product += probe->parts[i] * centroid[i];
    }
    estimator->reach = sqrtf(squares);
    estimator->offset = model->metric != PN_DOT         ? squares
                        : model->coding == PN_CODING_RQ ? -product
                                                        : 1;
    return PENNON_OK;
}

static void measure_vectors(const pn_estimator *estimator, pn_codes codes, pn_rows rows,
                            float *out) {
    const pn_query_vector *query = &estimator->probe->to_vectors;
    if (!rows.picks)
        pn_query_distances(query, codes.data + rows.first * codes.width, rows.count, out);
    for (size_t done = 0; rows.picks && done < rows.count; done += GATHERED_ROWS) {
        size_t count = pn_min(rows.count - done, GATHERED_ROWS);
        for (size_t i = 0; i < count; i++)
            memcpy(estimator->spare + i * codes.width,
                   codes.data + pn_rows_at(rows, done + i) * codes.width, codes.width);
        pn_query_distances(query, estimator->spare, count, out + done);
    }
}

static void prefetch_extra(const pn_estimator *estimator, size_t row) {
    const pn_partition *partition = estimator->partition;
    size_t width = pn_rq_extra_width(estimator->probe->model);
    for (size_t i = 0; i < width; i += 64)
        __builtin_prefetch(partition->extra.data + row * width + i);
    __builtin_prefetch(floats_of(&partition->fine_biases) + row);
    __builtin_prefetch(floats_of(&partition->fine_scales) + row);
}

/* What follows the offset. */
static float estimate_rq(const pn_estimator *estimator, pn_codes signs, size_t row) {
    const pn_ivf_query *probe = estimator->probe;
    const pn_vector_model *model = probe->model;
    const pn_partition *partition = estimator->partition;
    float sum = pn_code_sum(probe->tables, signs, row), extra;
    if (model->bits <= 1)
        return floats_of(&partition->biases)[row] + floats_of(&partition->scales)[row] * sum;
    pn_rabit_unpack_extra(partition->extra.data + row * pn_rq_extra_width(model),
                          pn_rq_blocks(model), model->bits - 1, estimator->spare);
    probe->kernels->weigh(probe->weights,
                          (pn_codes){.data = estimator->spare, .width = model->dimension},
                          pn_rows_range(0, 1), &extra);
    sum = sum * (float)(1U << (model->bits - 1)) + extra * probe->weight_step + probe->constant;
    return floats_of(&partition->fine_biases)[row] + floats_of(&partition->fine_scales)[row] * sum;
}

void pn_estimate(pn_estimator *estimator, pn_rows rows, float *out) {
    const pn_ivf_query *probe = estimator->probe;
    const pn_vector_model *model = probe->model;
    const pn_codes codes = pn_codes_of(model, estimator->partition->codes.data);
    const float *biases = floats_of(&estimator->partition->biases);
    float unit = unit_of(model), offset = estimator->offset, step = 1;
    estimator->estimated += rows.count;
    if (model->coding == PN_CODING_FLAT) {
        measure_vectors(estimator, codes, rows, out);
        return;
    }
    if (model->coding == PN_CODING_RQ) {
        for (size_t i = 0; model->bits > 1 && i < rows.count; i++)
            prefetch_extra(estimator, pn_rows_at(rows, i));
        for (size_t i = 0; i < rows.count; i++)
            out[i] = unit * (offset + estimate_rq(estimator, codes, pn_rows_at(rows, i)));
        return;
    }
    for (size_t i = 0; rows.picks && i < rows.count; i++) {
        __builtin_prefetch(biases + pn_rows_at(rows, i));
        __builtin_prefetch(codes.data + pn_code_offset(codes, pn_rows_at(rows, i)));
    }
    if (model->coding == PN_CODING_SQ) {
        probe->kernels->weigh(probe->weights, codes, rows, out);
        step = probe->weight_step;
    } else {
        for (size_t i = 0; i < rows.count; i++)
            out[i] = pn_code_sum(probe->tables, codes, pn_rows_at(rows, i));
    }
    for (size_t i = 0; i < rows.count; i++)
        out[i] = unit * (offset + biases[pn_rows_at(rows, i)] + step * out[i]);
}

uint32_t pn_estimator_screen(const pn_estimator *estimator, size_t first, float bound) {
    const pn_ivf_query *probe = estimator->probe;
    const pn_partition *partition = estimator->partition;
    const pn_screen screen = {probe->rounding,
                              floats_of(&partition->biases),
                              floats_of(&partition->scales),
                              floats_of(&partition->errors),
                              estimator->reach,
                              bound / unit_of(probe->model) - estimator->offset};
    int32_t sums[PN_CODE_BLOCK];
    probe->kernels->look_up(probe->rounded_tables, pn_codes_of(probe->model, partition->codes.data),
                            first, sums);
    return probe->kernels->screen(&screen, first, sums);
}
