#include "write/index/vector/train.h"

#include "runtime/context.h"
#include "vector/quantise.h"
#include "vector/random.h"
#include "write/index/vector/sample.h"

/* The sample's bound is not the context's budget, which grows with the threads. */
enum {
    MOST_SAMPLE_BYTES = 256 << 20,
    LEAST_POINTS_EACH = 16, /* for a centroid, even beyond that bound */
    MOST_DEFAULT_PARTITIONS = 4096,
    SQ_CODES = 256,
};

enum { SAMPLE_SEED, PARTITION_SEED, CODING_SEED };

typedef struct trainer {
    const pn_index_build *build;
    const pn_ivf_settings *settings;
    pn_vector_model *model;
    pn_points points;
    pn_arena scratch;
    float *centroids;
    uint32_t *labels; /* of each point: its partition */
} trainer;

static uint64_t partitions_for(const pn_ivf_settings *settings, uint64_t vectors) {
    if (settings->partitions) return settings->partitions;
    return pn_max(1, pn_min(vectors / settings->partition_size, MOST_DEFAULT_PARTITIONS));
}

static size_t codes_to_learn(const pn_vector_model *model) {
    if (model->coding == PN_CODING_PQ) return (size_t)1 << model->bits;
    return model->coding == PN_CODING_SQ ? SQ_CODES : 0;
}

static size_t sample_size(const trainer *self) {
    const pn_ivf_settings *settings = self->settings;
    const uint64_t centroids =
        pn_max(partitions_for(settings, self->build->rows), codes_to_learn(self->model));
    const uint64_t fitting = MOST_SAMPLE_BYTES / (pn_point_parts(settings->space) * sizeof(float));
    const uint64_t most = pn_min(self->build->rows, pn_max(fitting, centroids * LEAST_POINTS_EACH));
    return pn_min(centroids * settings->sample_rate, most);
}

/* Some of the sample: enough for that many centroids. */
static pn_points points_for(const trainer *self, size_t centroids) {
    pn_points some = self->points;
    some.count = pn_min(some.count, centroids * self->settings->sample_rate);
    return some;
}

static pn_training begin_training(const trainer *self, const char *stage, size_t clusterings,
                                  uint64_t job) {
    pn_index_progress *progress = self->build->progress;
    pn_index_progress_stage(progress, stage, clusterings * self->settings->most_rounds);
    return (pn_training){self->build->table->context->pool,
                         pn_random_branch(self->settings->seed, job), self->settings->most_rounds,
                         &progress->done};
}

/* Rows go to the centroids as they will be stored. */
static void round_centroids(trainer *self, size_t count) {
    const pn_vector_space space = self->settings->space;
    const size_t numbers = count * self->points.parts;
    if (space.metric != PN_HAMMING) {
        pn_floats_round(self->centroids, numbers, pn_model_element(space.element));
        return;
    }
    for (size_t i = 0; i < numbers; i++) self->centroids[i] = self->centroids[i] > 0.5F ? 1 : 0;
}

/* A centroid without a point, such as the twin of another, would only waste a search's probe. */
static pennon_status drop_idle_centroids(trainer *self, size_t count, pennon_error *error) {
    const size_t parts = self->points.parts;
    uint32_t *numbers = PN_NEW(&self->scratch, uint32_t, count), kept = 0;
    if (!numbers) return pn_out_of_memory(error);
    for (size_t i = 0; i < self->points.count; i++) numbers[self->labels[i]] = 1;
    for (size_t c = 0; c < count; c++) {
        if (!numbers[c]) continue;
        memmove(self->centroids + kept * parts, self->centroids + c * parts, parts * sizeof(float));
        numbers[c] = kept++;
    }
    for (size_t i = 0; i < self->points.count; i++) self->labels[i] = numbers[self->labels[i]];
    self->model->partition_count = kept;
    return PENNON_OK;
}

static pennon_status keep_centroids(trainer *self, pennon_error *error) {
    pn_vector_model *model = self->model;
    model->centroids = self->centroids;
    if (model->metric != PN_HAMMING) return PENNON_OK;
    const size_t size = model->partition_count * model->dimension;
    uint8_t *bits = PN_NEW(&model->arena, uint8_t, size);
    if (!bits) return pn_out_of_memory(error);
    pn_point_to_bits(self->centroids, size, bits);
    model->centroids = bits;
    return PENNON_OK;
}

static pennon_status train_partitions(trainer *self, size_t count, pennon_error *error) {
    const pn_metric metric = self->model->metric;
    const pn_training training = begin_training(self, "training partitions", 1, PARTITION_SEED);
    self->centroids = PN_NEW(&self->model->arena, float, count * self->points.parts);
    self->labels = PN_NEW(&self->scratch, uint32_t, self->points.count);
    if (!self->centroids || !self->labels) return pn_out_of_memory(error);
    PN_TRY(pn_kmeans(&training, metric, points_for(self, count), count, self->centroids, error));
    round_centroids(self, count);

    pn_centroids arranged;
    PN_TRY(pn_centroids_init(&arranged, &self->scratch, pn_cpu_isa(), metric, count,
                             self->points.parts, error));
    pn_centroids_set(&arranged, self->centroids);
    PN_TRY(pn_kmeans_assign(training.pool, &arranged, self->points, self->labels, error));
    PN_TRY(drop_idle_centroids(self, count, error));
    return keep_centroids(self, error);
}

/* Under dot the codes stand for the vector itself, and otherwise for its offset from its centroid.
 */
static pennon_status train_pq(trainer *self, pennon_error *error) {
    pn_vector_model *model = self->model;
    const pn_points points = points_for(self, codes_to_learn(model));
    for (size_t i = 0; model->metric != PN_DOT && i < points.count; i++) {
        float *point = points.values + i * points.parts;
        pn_points_subtract(point, self->centroids + self->labels[i] * points.parts, points.parts);
    }
    const size_t numbers = model->dimension << model->bits;
    float *words = PN_NEW(&model->arena, float, numbers);
    if (!words) return pn_out_of_memory(error);
    const pn_training training = begin_training(self, "training codes", model->slices, CODING_SEED);
    const pn_pq shape = {.parts = model->dimension, .slices = model->slices, .bits = model->bits};
    PN_TRY(pn_pq_train(&training, &shape, points, words, error));
    pn_floats_round(words, numbers, pn_model_element(self->settings->space.element));
    model->words = words;
    return PENNON_OK;
}

static void train_sq(trainer *self) {
    const pn_sq_range range = pn_sq_train(self->points);
    self->model->low = range.low;
    self->model->high = range.high;
}

static pennon_status draw_rotation(trainer *self, pennon_error *error) {
    pn_vector_model *model = self->model;
    const size_t size = PN_RABIT_ROUNDS * model->code_width;
    uint8_t *flips = PN_NEW(&model->arena, uint8_t, size);
    if (!flips) return pn_out_of_memory(error);
    uint64_t random = pn_random_branch(self->settings->seed, CODING_SEED);
    for (size_t i = 0; i < size; i++) flips[i] = (uint8_t)pn_random_next(&random);
    model->rotation = (pn_rotation){.dimension = model->dimension, .flips = flips};
    return PENNON_OK;
}

static pennon_status train(trainer *self, uint64_t vectors, pennon_error *error) {
    const char *column = self->build->column.name;
    if (self->points.count == 0)
        return pn_invalid(error,
                          "column '%s' has no vector to train an index on; nulls%s and vectors "
                          "that are not finite or overflow do not count",
                          column, self->model->metric == PN_COSINE ? ", zero vectors" : "");
    if (self->settings->partitions > self->points.count)
        return pn_invalid(error,
                          "num_partitions is %" PRIu64 ", but column '%s' has only %zu vectors",
                          self->settings->partitions, column, self->points.count);
    PN_TRY(train_partitions(
        self, pn_min(partitions_for(self->settings, vectors), self->points.count), error));
    switch (self->model->coding) {
    case PN_CODING_PQ: return train_pq(self, error);
    case PN_CODING_RQ: return draw_rotation(self, error);
    case PN_CODING_SQ: train_sq(self); break;
    case PN_CODING_FLAT: break;
    }
    return PENNON_OK;
}

pennon_status pn_ivf_train(const pn_index_build *build, pn_ivf_settings *settings,
                           pn_vector_model *model, pennon_error *error) {
    trainer self = {.build = build, .settings = settings, .model = model};
    pn_sample sample = {0};
    pennon_status status = PENNON_OK;
    if (build->rows)
        status = pn_sample_draw(build, settings->space, sample_size(&self),
                                pn_random_branch(settings->seed, SAMPLE_SEED), &sample, error);
    self.points = sample.points;
    if (status == PENNON_OK) status = train(&self, sample.vectors, error);
    if (status == PENNON_OK && settings->partitions)
        settings->partition_size = pn_div_up(sample.vectors, model->partition_count);
    pn_sample_release(&sample);
    pn_arena_release(&self.scratch);
    return status;
}
