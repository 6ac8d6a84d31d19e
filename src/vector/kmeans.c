#include "vector/kmeans.h"

#include <float.h>
#include <math.h>

#include "runtime/cancel_scope.h"
#include "runtime/parallel.h"
#include "vector/points.h"
#include "vector/random.h"

enum {
    SEEDING_POINTS_EACH = 8,
    LEAST_SEEDING_POINTS = 4096,
    PRODUCTS_IN_A_JOB = 1 << 23,
};

/* A round that lowers the sum of squared distances by less than this part of it is the last. */
static const double LEAST_GAIN = 1.5e-4;
/* Once rounds gain less than this, centroids keep their direction for many of them. Going past the
 * means then halves the rounds. */
static const double CREEPING_GAIN = 0.03, OVERSHOOT = 0.8;

typedef struct assignment {
    const pn_centroids *centroids;
    pn_points points;
    size_t job_size;
    uint32_t *out;
} assignment;

static pennon_status assign_some(void *user, size_t job, pennon_error *error) {
    const assignment *all = user;
    const size_t first = job * all->job_size, parts = all->points.parts;
    PN_TRY(pn_cancel_scope_check(error));
    return pn_centroids_assign(all->centroids, all->points.values + first * parts, parts,
                               pn_min(all->job_size, all->points.count - first), all->out + first,
                               error);
}

pennon_status pn_kmeans_assign(pn_pool *pool, const pn_centroids *centroids, pn_points points,
                               uint32_t *out, pennon_error *error) {
    const size_t job_size = pn_div_up(PRODUCTS_IN_A_JOB, centroids->count * points.parts);
    assignment all = {centroids, points, pn_round_up(job_size, PN_TILE_VECTORS), .out = out};
    return pn_parallel_for(pool, pn_div_up(points.count, all.job_size), assign_some, &all, error);
}

typedef struct clustering {
    pn_points points;
    size_t count;
    float *centroids;
    uint64_t random;
    double squares;   /* of all points' parts */
    uint32_t *labels; /* of each point: its cluster */
    float *distances; /* of each point: to the nearest centroid */
    size_t *sizes;    /* of each cluster */
    double *sums;     /* of each cluster's points */
} clustering;

static const float *point_at(const clustering *self, size_t i) {
    return self->points.values + i * self->points.parts;
}

static float *centroid_at(const clustering *self, size_t c) {
    return self->centroids + c * self->points.parts;
}

static void move_to_point(clustering *self, size_t c, size_t i) {
    memcpy(centroid_at(self, c), point_at(self, i), self->points.parts * sizeof(float));
}

static float distance_of(const clustering *self, size_t i, size_t c) {
    const float distance =
        pn_points_l2(point_at(self, i), centroid_at(self, c), self->points.parts);
    return distance < FLT_MAX ? distance : FLT_MAX;
}

/* One of the first `count` points, each as likely as its distance is large. False if all are 0. */
static bool draw_far_point(clustering *self, size_t count, size_t *out) {
    double total = 0;
    for (size_t i = 0; i < count; i++) total += self->distances[i];
    double left = pn_random_fraction(&self->random) * total;
    for (*out = 0; total > 0 && *out < count; ++*out) {
        left -= self->distances[*out];
        if (left < 0) return true;
    }
    return false;
}

static pennon_status seed_centroids(clustering *self, pennon_error *error) {
    const size_t count =
        pn_min(self->points.count, pn_max(self->count * SEEDING_POINTS_EACH, LEAST_SEEDING_POINTS));
    for (size_t i = 0; i < count; i++) self->distances[i] = FLT_MAX;
    for (size_t c = 0, drawn; c < self->count; c++) {
        PN_TRY(pn_cancel_scope_check(error));
        move_to_point(self, c, draw_far_point(self, count, &drawn) ? drawn : 0);
        for (size_t i = 0; i < count; i++) {
            const float distance = distance_of(self, i, c);
            self->distances[i] = distance < self->distances[i] ? distance : self->distances[i];
        }
    }
    return PENNON_OK;
}

static void sum_clusters(clustering *self) {
    const size_t parts = self->points.parts;
    memset(self->sizes, 0, self->count * sizeof *self->sizes);
    memset(self->sums, 0, self->count * parts * sizeof *self->sums);
    for (size_t i = 0; i < self->points.count; i++) {
        const float *point = point_at(self, i);
        double *sum = self->sums + self->labels[i] * parts;
        for (size_t j = 0; j < parts; j++) sum[j] += point[j];
        self->sizes[self->labels[i]]++;
    }
}

/* What moving to the means would take off the sum of squared distances, as a part of the rest. */
static double gain_of_means(const clustering *self) {
    const size_t parts = self->points.parts;
    double loss = self->squares, gain = 0;
    for (size_t c = 0; c < self->count; c++) {
        const double size = (double)self->sizes[c];
        for (size_t j = 0; self->sizes[c] && j < parts; j++) {
            const double mean = self->sums[c * parts + j] / size;
            const double step = (double)(float)mean - centroid_at(self, c)[j];
            loss -= size * mean * mean;
            gain += size * step * step;
        }
    }
    return gain / fmax(fabs(loss), DBL_MIN);
}

/* And past them, by `overshoot` times the way there. */
static void move_to_means(clustering *self, double overshoot) {
    const size_t parts = self->points.parts;
    for (size_t c = 0; c < self->count; c++) {
        float *centroid = centroid_at(self, c);
        for (size_t j = 0; self->sizes[c] && j < parts; j++) {
            const double mean = self->sums[c * parts + j] / (double)self->sizes[c];
            centroid[j] = (float)(mean + overshoot * (mean - centroid[j]));
        }
    }
}

/* Whether there was one, and a point for it that no centroid is on. */
static bool refill_empty_clusters(clustering *self) {
    bool has_moved = false;
    for (size_t c = 0, drawn; c < self->count; c++) {
        if (self->sizes[c]) continue;
        for (size_t i = 0; !has_moved && i < self->points.count; i++)
            self->distances[i] = distance_of(self, i, self->labels[i]);
        if (!draw_far_point(self, self->points.count, &drawn)) break;
        move_to_point(self, c, drawn);
        self->distances[drawn] = 0;
        has_moved = true;
    }
    return has_moved;
}

static pennon_status run_rounds(clustering *self, const pn_training *training,
                                pn_centroids *arranged, pennon_error *error) {
    for (size_t i = 0; i < self->points.count * self->points.parts; i++)
        self->squares += (double)self->points.values[i] * self->points.values[i];
    size_t left = training->most_rounds;
    for (bool is_moving = true; is_moving && left; left--, ++*training->rounds_done) {
        pn_centroids_set(arranged, self->centroids);
        PN_TRY(pn_kmeans_assign(training->pool, arranged, self->points, self->labels, error));
        sum_clusters(self);
        const double gain = gain_of_means(self);
        is_moving = gain > LEAST_GAIN;
        const bool creeps = is_moving && gain < CREEPING_GAIN && left > 1;
        move_to_means(self, creeps ? OVERSHOOT : 0);
        is_moving |= refill_empty_clusters(self);
    }
    *training->rounds_done += left;
    return PENNON_OK;
}

pennon_status pn_kmeans(const pn_training *training, pn_metric metric, pn_points points,
                        size_t count, float *out, pennon_error *error) {
    pn_arena arena = {0};
    clustering self = {points,
                       count,
                       .random = training->seed,
                       .labels = PN_NEW(&arena, uint32_t, points.count),
                       .distances = PN_NEW(&arena, float, points.count),
                       .sizes = PN_NEW(&arena, size_t, count),
                       .sums = PN_NEW(&arena, double, pn_times(count, points.parts))};
    self.centroids = out;
    pn_centroids arranged;
    pennon_status status =
        self.labels && self.distances && self.sizes && self.sums
            ? pn_centroids_init(&arranged, &arena, pn_cpu_isa(), metric, count, points.parts, error)
            : pn_out_of_memory(error);
    if (status == PENNON_OK) status = seed_centroids(&self, error);
    if (status == PENNON_OK) status = run_rounds(&self, training, &arranged, error);
    pn_arena_release(&arena);
    return status;
}
