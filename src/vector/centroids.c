#include "vector/centroids.h"

#include <math.h>

void pn_nearest_scalar(const pn_centroids *centroids, const float *tile,
                       uint32_t out[PN_TILE_VECTORS]) {
    const size_t dimension = centroids->dimension;
    float least[PN_TILE_VECTORS], sums[PN_TILE_VECTORS];
    for (size_t v = 0; v < PN_TILE_VECTORS; v++) least[v] = INFINITY, out[v] = 0;
    for (uint32_t c = 0; c < centroids->count; c++) {
        const size_t member = c % PN_CENTROID_GROUP;
        const float *weights = centroids->weights + (c - member) * dimension + member;
        for (size_t v = 0; v < PN_TILE_VECTORS; v++) sums[v] = centroids->biases[c];
        for (size_t i = 0; i < dimension; i++) {
            for (size_t v = 0; v < PN_TILE_VECTORS; v++)
                sums[v] += weights[i * PN_CENTROID_GROUP] * tile[i * PN_TILE_VECTORS + v];
        }
        for (size_t v = 0; v < PN_TILE_VECTORS; v++) {
            if (sums[v] < least[v]) least[v] = sums[v], out[v] = c;
        }
    }
}

static pn_nearest_fn *nearest_for(pn_isa isa) {
#if PN_X86_64
    if (isa == PN_ISA_AVX2) return pn_nearest_avx2;
#elif PN_ARM64
    if (isa == PN_ISA_NEON) return pn_nearest_neon;
#endif
    (void)isa;
    return pn_nearest_scalar;
}

pennon_status pn_centroids_init(pn_centroids *centroids, pn_arena *arena, pn_isa isa,
                                pn_metric metric, size_t count, size_t dimension,
                                pennon_error *error) {
    const size_t padded = pn_round_up(count, PN_CENTROID_GROUP);
    *centroids = (pn_centroids){nearest_for(isa),
                                metric == PN_DOT,
                                count,
                                dimension,
                                .origin = PN_NEW(arena, float, dimension),
                                .weights = PN_NEW(arena, float, pn_times(padded, dimension)),
                                .biases = PN_NEW(arena, float, padded)};
    if (!centroids->origin || !centroids->weights || !centroids->biases)
        return pn_out_of_memory(error);
    for (size_t c = count; c < padded; c++) centroids->biases[c] = INFINITY;
    return PENNON_OK;
}

void pn_centroids_set(pn_centroids *centroids, const float *values) {
    const size_t dimension = centroids->dimension;
    if (!centroids->is_dot) memcpy(centroids->origin, values, dimension * sizeof *values);
    for (size_t c = 0; c < centroids->count; c++, values += dimension) {
        const size_t member = c % PN_CENTROID_GROUP;
        float *weights = centroids->weights + (c - member) * dimension + member, squares = 0;
        for (size_t i = 0; i < dimension; i++) {
            const float weight = weights[i * PN_CENTROID_GROUP] = centroids->origin[i] - values[i];
            squares += weight * weight;
        }
        centroids->biases[c] = centroids->is_dot ? 0 : squares / 2;
    }
}

pennon_status pn_centroids_assign(const pn_centroids *centroids, const float *vectors,
                                  size_t stride, size_t count, uint32_t *out, pennon_error *error) {
    const size_t dimension = centroids->dimension;
    const size_t tile_size = dimension * PN_TILE_VECTORS * sizeof(float);
    float *restrict tile = pn_aligned_alloc(64, tile_size);
    if (!tile) return pn_out_of_memory(error);
    memset(tile, 0, tile_size);
    for (size_t done = 0; done < count; done += PN_TILE_VECTORS) {
        const size_t now = pn_min(count - done, PN_TILE_VECTORS);
        for (size_t v = 0; v < now; v++) {
            const float *vector = vectors + (done + v) * stride;
            for (size_t i = 0; i < dimension; i++)
                tile[i * PN_TILE_VECTORS + v] = vector[i] - centroids->origin[i];
        }
        uint32_t nearest[PN_TILE_VECTORS];
        centroids->nearest(centroids, tile, nearest);
        memcpy(out + done, nearest, now * sizeof *out);
    }
    pn_free(tile);
    return PENNON_OK;
}
