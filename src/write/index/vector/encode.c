#include "write/index/vector/encode.h"

#include "vector/column.h"
#include "vector/points.h"
#include "vector/quantise.h"
#include "write/index/rows.h"

enum { POINT_BYTES_AT_ONCE = 1 << 20, MOST_ROWS_AT_ONCE = 4096 };

/* One thread's batch. */
typedef struct scratch {
    pn_points points;
    uint32_t *rows, *partitions;
    uint8_t *records;
    float *rotated;
    uint8_t *extra_parts;
} scratch;

typedef struct encoder {
    const pn_vector_model *model;
    const pn_record_layout *layout;
    pn_shuffle *shuffle;
    pn_vector_column column;
    pn_vector_space space;
    pn_arena arena;
    pn_centroids partitions;
    pn_pq pq;
    float *rotated_centroids;
    scratch *workers;
} encoder;

static uint8_t *field_of(const encoder *self, const scratch *work, size_t i,
                         pn_record_column column) {
    return work->records + i * self->layout->size + self->layout->offsets[column];
}

static float *point_at(const scratch *work, size_t i) {
    return work->points.values + i * work->points.parts;
}

/* Gives each record its name, and under FLAT its vector. */
static pennon_status find_points(const encoder *self, pn_index_batch *batch, scratch *work,
                                 pennon_error *error) {
    const pn_vector_model *model = self->model;
    pn_vectors vectors;
    PN_TRY(pn_vectors_pack(&self->column, model->dimension, &batch->values, work->rows, &vectors,
                           error));
    size_t count = 0;
    for (size_t i = 0; i < vectors.count; i++) {
        const uint8_t *vector = vectors.data + i * pn_vector_size(self->space);
        if (!pn_point_of(self->space, vector, point_at(work, count))) continue;
        pn_store_uint(field_of(self, work, count, PN_RECORD_NAME),
                      batch->names[vectors.rows ? vectors.rows[i] : i], sizeof *batch->names);
        uint8_t *codes = field_of(self, work, count, PN_RECORD_CODES);
        if (model->coding == PN_CODING_FLAT && model->element == self->space.element) {
            memcpy(codes, vector, model->code_width);
        } else if (model->coding == PN_CODING_FLAT) {
            pn_floats_store(point_at(work, count), model->dimension, model->element, codes);
        }
        count++;
    }
    work->points.count = count;
    return PENNON_OK;
}

static void subtract_centroids(const encoder *self, scratch *work) {
    const float *centroids = self->model->centroids;
    const size_t parts = work->points.parts;
    for (size_t i = 0; i < work->points.count; i++)
        pn_points_subtract(point_at(work, i), centroids + work->partitions[i] * parts, parts);
}

static void encode_sq(const encoder *self, scratch *work) {
    const pn_sq_range range = {self->model->low, self->model->high};
    for (size_t i = 0; i < work->points.count; i++)
        pn_sq_encode(range, point_at(work, i), work->points.parts,
                     field_of(self, work, i, PN_RECORD_CODES));
}

static pennon_status encode_pq(const encoder *self, scratch *work, pennon_error *error) {
    if (self->model->metric != PN_DOT) subtract_centroids(self, work);
    return pn_pq_encode(&self->pq, work->points, field_of(self, work, 0, PN_RECORD_CODES),
                        self->layout->size, error);
}

static void encode_rq(const encoder *self, scratch *work) {
    const pn_vector_model *model = self->model;
    const pn_rabit_encoder rabit = {model->dimension, model->bits - 1, model->metric == PN_DOT,
                                    work->extra_parts};
    subtract_centroids(self, work);
    for (size_t i = 0; i < work->points.count; i++) {
        pn_rabit_rotate(&model->rotation, point_at(work, i), work->rotated);
        const pn_rabit_factors factors = pn_rabit_encode(
            &rabit, work->rotated, self->rotated_centroids + work->partitions[i] * model->dimension,
            field_of(self, work, i, PN_RECORD_CODES), field_of(self, work, i, PN_RECORD_EXTRA));
        uint8_t *record = work->records + i * self->layout->size;
        pn_record_put(self->layout, record, PN_RECORD_BIAS, &factors.bias);
        pn_record_put(self->layout, record, PN_RECORD_SCALE, &factors.scale);
        pn_record_put(self->layout, record, PN_RECORD_ERROR, &factors.error);
        pn_record_put(self->layout, record, PN_RECORD_FINE_BIAS, &factors.fine_bias);
        pn_record_put(self->layout, record, PN_RECORD_FINE_SCALE, &factors.fine_scale);
    }
}

static pennon_status encode_batch(void *user, pn_index_batch *batch, pennon_error *error) {
    const encoder *self = user;
    scratch *work = &self->workers[batch->worker];
    if (batch->values.length == 0) return PENNON_OK;
    PN_TRY(find_points(self, batch, work, error));
    PN_TRY(pn_centroids_assign(&self->partitions, work->points.values, work->points.parts,
                               work->points.count, work->partitions, error));
    switch (self->model->coding) {
    case PN_CODING_FLAT: break;
    case PN_CODING_PQ: PN_TRY(encode_pq(self, work, error)); break;
    case PN_CODING_SQ: encode_sq(self, work); break;
    case PN_CODING_RQ: encode_rq(self, work); break;
    }
    return pn_shuffle_add(self->shuffle, work->records, work->partitions, work->points.count,
                          error);
}

static pennon_status prepare_partitions(encoder *self, pennon_error *error) {
    const pn_vector_model *model = self->model;
    const size_t count = model->partition_count, parts = pn_point_parts(self->space);
    PN_TRY(pn_centroids_init(&self->partitions, &self->arena, pn_cpu_isa(), model->metric, count,
                             parts, error));
    const float *centroids = model->centroids;
    if (model->metric == PN_HAMMING) {
        const pn_vector_space all = {PN_HAMMING, PN_ELEMENT_UINT8, count * model->dimension};
        float *points = PN_NEW(&self->arena, float, pn_point_parts(all));
        if (!points) return pn_out_of_memory(error);
        pn_point_of(all, model->centroids, points);
        centroids = points;
    }
    pn_centroids_set(&self->partitions, centroids);
    return PENNON_OK;
}

static pennon_status prepare_coding(encoder *self, pennon_error *error) {
    const pn_vector_model *model = self->model;
    if (model->coding == PN_CODING_PQ) {
        self->pq = (pn_pq){model->dimension, model->slices, model->bits, .words = model->words};
        return pn_pq_prepare(&self->pq, &self->arena, error);
    }
    if (model->coding != PN_CODING_RQ) return PENNON_OK;
    const size_t numbers = model->partition_count * model->dimension;
    self->rotated_centroids = PN_NEW(&self->arena, float, numbers);
    if (!self->rotated_centroids) return pn_out_of_memory(error);
    for (size_t at = 0; at < numbers; at += model->dimension)
        pn_rabit_rotate(&model->rotation, (const float *)model->centroids + at,
                        self->rotated_centroids + at);
    return PENNON_OK;
}

static pennon_status prepare_workers(encoder *self, size_t count, size_t rows,
                                     pennon_error *error) {
    pn_arena *arena = &self->arena;
    const size_t parts = pn_point_parts(self->space);
    self->workers = PN_NEW(arena, scratch, count);
    if (!self->workers) return pn_out_of_memory(error);
    for (scratch *work = self->workers; work < self->workers + count; work++) {
        *work = (scratch){{PN_NEW(arena, float, pn_times(rows, parts)), 0, parts},
                          .rows = PN_NEW(arena, uint32_t, rows),
                          .partitions = PN_NEW(arena, uint32_t, rows),
                          .records = pn_arena_alloc(arena, rows, self->layout->size),
                          .rotated = PN_NEW(arena, float, parts),
                          .extra_parts = PN_NEW(arena, uint8_t, parts + PN_RABIT_BLOCK)};
        if (!work->points.values || !work->rows || !work->partitions || !work->records ||
            !work->rotated || !work->extra_parts)
            return pn_out_of_memory(error);
    }
    return PENNON_OK;
}

static pennon_status encode_rows(encoder *self, const pn_index_build *build, pennon_error *error) {
    PN_TRY(pn_vector_column_of(&build->column, &self->column, error));
    self->space =
        (pn_vector_space){self->model->metric, self->column.element, self->column.dimension};
    const size_t fitting =
        pn_div_up(POINT_BYTES_AT_ONCE / sizeof(float), pn_point_parts(self->space));
    const size_t rows = pn_min(fitting, MOST_ROWS_AT_ONCE);
    PN_TRY(prepare_partitions(self, error));
    PN_TRY(prepare_coding(self, error));
    PN_TRY(prepare_workers(self, pn_index_workers(build), rows, error));
    pn_index_progress_stage(build->progress, "encoding", build->rows);
    return pn_index_rows_visit(build, rows, encode_batch, self, error);
}

pennon_status pn_ivf_encode_rows(const pn_index_build *build, const pn_vector_model *model,
                                 const pn_record_layout *layout, pn_shuffle *into,
                                 pennon_error *error) {
    encoder self = {.model = model, .layout = layout, .shuffle = into};
    const pennon_status status = build->rows ? encode_rows(&self, build, error) : PENNON_OK;
    pn_arena_release(&self.arena);
    return status;
}
