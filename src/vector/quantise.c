#include "vector/quantise.h"

#include <float.h>
#include <math.h>

#include "runtime/parallel.h"
#include "vector/random.h"

pn_sq_range pn_sq_range_empty(void) { return (pn_sq_range){FLT_MAX, -FLT_MAX}; }

void pn_sq_range_extend(pn_sq_range *range, const float *numbers, size_t count) {
    float low = (float)range->low, high = (float)range->high;
    for (size_t i = 0; i < count; i++) {
        low = numbers[i] < low ? numbers[i] : low;
        high = numbers[i] > high ? numbers[i] : high;
    }
    *range = (pn_sq_range){low, high};
}

enum { PARTS_FOR_AN_EXTREME = 100 * 1000, MOST_EXTREMES = 1023 };

/* The largest of the numbers times `sign`, once `skipped` larger ones are left out. */
static float largest_but(const float *numbers, size_t count, float sign, size_t skipped) {
    float largest[MOST_EXTREMES + 1]; /* ascending */
    for (size_t i = 0; i <= skipped; i++) largest[i] = -FLT_MAX;
    for (size_t i = 0; i < count; i++) {
        const float number = sign * numbers[i];
        if (number <= largest[0]) continue;
        size_t at = 0;
        for (; at < skipped && largest[at + 1] < number; at++) largest[at] = largest[at + 1];
        largest[at] = number;
    }
    return largest[0];
}

pn_sq_range pn_sq_train(pn_points points) {
    const size_t count = points.count * points.parts;
    const size_t skipped = pn_min(count / PARTS_FOR_AN_EXTREME, MOST_EXTREMES);
    pn_sq_range range = {-largest_but(points.values, count, -1, skipped),
                         largest_but(points.values, count, 1, skipped)};
    if (range.high <= range.low) pn_sq_range_extend(&range, points.values, count);
    if (range.high <= range.low) range.high += fmax(1, fabs(range.high));
    return range;
}

void pn_sq_encode(pn_sq_range range, const float *point, size_t parts, uint8_t *out) {
    const double scale = range.high > range.low ? UINT8_MAX / (range.high - range.low) : 0;
    for (size_t i = 0; i < parts; i++) {
        double steps = (point[i] - range.low) * scale;
        steps = steps > 0 ? steps : 0;
        out[i] = (uint8_t)(steps < UINT8_MAX ? steps : UINT8_MAX);
    }
}

static size_t slice_length(const pn_pq *pq) { return pq->parts / pq->slices; }
static size_t word_count(const pn_pq *pq) { return (size_t)1 << pq->bits; }

static size_t word_offset(const pn_pq *pq, size_t slice, size_t code) {
    return (slice * word_count(pq) + code) * slice_length(pq);
}

typedef struct pq_training {
    const pn_training *training;
    const pn_pq *shape;
    pn_points points;
    float *words;
} pq_training;

static pennon_status train_slice(void *user, size_t slice, pennon_error *error) {
    const pq_training *all = user;
    const size_t length = slice_length(all->shape), size = length * sizeof(float);
    const pn_points slices = {pn_malloc(all->points.count * size), all->points.count, length};
    if (!slices.values) return pn_out_of_memory(error);
    for (size_t i = 0; i < slices.count; i++)
        memcpy(slices.values + i * length,
               all->points.values + i * all->points.parts + slice * length, size);
    pn_training own = *all->training;
    own.seed = pn_random_branch(own.seed, slice);
    const pennon_status status = pn_kmeans(&own, PN_L2, slices, word_count(all->shape),
                                           all->words + word_offset(all->shape, slice, 0), error);
    pn_free(slices.values);
    return status;
}

pennon_status pn_pq_train(const pn_training *training, const pn_pq *shape, pn_points points,
                          float *words, pennon_error *error) {
    pq_training all = {.training = training, .shape = shape, .points = points};
    all.words = words;
    return pn_parallel_for(training->pool, shape->slices, train_slice, &all, error);
}

pennon_status pn_pq_prepare(pn_pq *pq, pn_arena *arena, pennon_error *error) {
    pq->arranged = PN_NEW(arena, pn_centroids, pq->slices);
    if (!pq->arranged) return pn_out_of_memory(error);
    for (size_t slice = 0; slice < pq->slices; slice++) {
        PN_TRY(pn_centroids_init(&pq->arranged[slice], arena, pn_cpu_isa(), PN_L2, word_count(pq),
                                 slice_length(pq), error));
        pn_centroids_set(&pq->arranged[slice], pq->words + word_offset(pq, slice, 0));
    }
    return PENNON_OK;
}

pennon_status pn_pq_encode(const pn_pq *pq, pn_points points, uint8_t *out, size_t stride,
                           pennon_error *error) {
    enum { AT_ONCE = 256 };
    uint32_t codes[AT_ONCE];
    for (size_t first = 0; first < points.count; first += AT_ONCE) {
        const size_t count = pn_min(points.count - first, AT_ONCE);
        for (size_t slice = 0; slice < pq->slices; slice++) {
            const float *from = points.values + first * pq->parts + slice * slice_length(pq);
            PN_TRY(pn_centroids_assign(&pq->arranged[slice], from, pq->parts, count, codes, error));
            const size_t bit = slice * pq->bits;
            uint8_t *to = out + first * stride + bit / 8;
            for (size_t i = 0; i < count; i++, to += stride)
                *to = (uint8_t)(bit % 8 ? *to | codes[i] << 4 : codes[i]);
        }
    }
    return PENNON_OK;
}

void pn_pq_decode(const pn_pq *pq, const uint8_t *codes, float *out) {
    for (size_t slice = 0; slice < pq->slices; slice++) {
        const size_t bit = slice * pq->bits;
        const size_t code = (size_t)(codes[bit / 8] >> bit % 8) & (word_count(pq) - 1);
        memcpy(out + slice * slice_length(pq), pq->words + word_offset(pq, slice, code),
               slice_length(pq) * sizeof *out);
    }
}
