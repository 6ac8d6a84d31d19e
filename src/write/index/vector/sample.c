/* The rows are cut into as many strata as points are wanted, and a pass takes one row of each.
 * Where too many of those have no point, another pass takes the next row of each. */
#include "write/index/vector/sample.h"

#include "runtime/context.h"
#include "runtime/spill.h"
#include "vector/column.h"
#include "vector/random.h"
#include "write/index/rows.h"

enum { ROWS_AT_ONCE = 8192, BYTES_AT_ONCE = 8 << 20 };

typedef struct sampler {
    const pn_index_build *build;
    pn_vector_space space;
    pn_vector_column column;
    size_t wanted;
    uint64_t seed, random;
    uint64_t taken, seen; /* rows, and points among them */
    pn_points *points;
    pn_array values;
    float *point;
    uint64_t positions[ROWS_AT_ONCE];
    uint32_t rows[ROWS_AT_ONCE];
} sampler;

/* A reservoir, which is in random order at any time. */
static void offer_point(sampler *self) {
    pn_points *points = self->points;
    const size_t parts = points->parts, slot = pn_random_below(&self->random, ++self->seen);
    if (points->count < self->wanted && slot < points->count++)
        memcpy(points->values + (points->count - 1) * parts, points->values + slot * parts,
               parts * sizeof(float));
    if (slot < self->wanted)
        memcpy(points->values + slot * parts, self->point, parts * sizeof(float));
}

static pennon_status take_rows(sampler *self, size_t count, pennon_error *error) {
    pn_vectors vectors;
    pn_array_clear(&self->values);
    PN_TRY(pn_index_rows_take(self->build, self->positions, count, &self->values, error));
    PN_TRY(pn_vectors_pack(&self->column, self->space.dimension, &self->values, self->rows,
                           &vectors, error));
    for (size_t i = 0; i < vectors.count; i++) {
        if (pn_point_of(self->space, vectors.data + i * pn_vector_size(self->space), self->point))
            offer_point(self);
    }
    self->taken += count;
    return PENNON_OK;
}

static uint64_t stratum_start(const sampler *self, size_t stratum) {
    return (uint64_t)((pn_uint128)self->build->rows * stratum / self->wanted);
}

static pennon_status run_pass(sampler *self, uint64_t pass, pennon_error *error) {
    const size_t most = pn_min(ROWS_AT_ONCE, pn_div_up(BYTES_AT_ONCE, pn_vector_size(self->space)));
    size_t count = 0;
    pn_index_progress_stage(self->build->progress, "sampling", self->wanted);
    for (size_t stratum = 0; stratum < self->wanted; stratum++) {
        const uint64_t first = stratum_start(self, stratum);
        const uint64_t size = stratum_start(self, stratum + 1) - first;
        if (pass >= size) continue;
        self->positions[count++] =
            first + (pn_random_branch(self->seed, stratum) % size + pass) % size;
        if (count < most) continue;
        PN_TRY(take_rows(self, count, error));
        count = 0;
    }
    return count ? take_rows(self, count, error) : PENNON_OK;
}

static pennon_status make_room(const sampler *self, pn_sample *out, pennon_error *error) {
    const uint64_t size = pn_times(self->wanted, out->points.parts * sizeof(float));
    if (size > self->build->table->context->memory_bytes) {
        out->values.memory = pn_paged_memory_create();
        if (!out->values.memory) return pn_out_of_memory(error);
    }
    PN_TRY(pn_buffer_reset(&out->values, size, error));
    out->points.values = (float *)out->values.data;
    return PENNON_OK;
}

static pennon_status draw(sampler *self, pennon_error *error) {
    const pn_index_build *build = self->build;
    PN_TRY(pn_vector_column_of(&build->column, &self->column, error));
    PN_TRY(pn_array_init(&self->values, &build->column.type, NULL, error));
    self->point = pn_calloc(self->points->parts, sizeof(float));
    if (!self->point) return pn_out_of_memory(error);
    const uint64_t enough = self->wanted - self->wanted / 8;
    for (uint64_t pass = 0; self->seen < enough && self->taken < build->rows; pass++)
        PN_TRY(run_pass(self, pass, error));
    return PENNON_OK;
}

pennon_status pn_sample_draw(const pn_index_build *build, pn_vector_space space, size_t wanted,
                             uint64_t seed, pn_sample *out, pennon_error *error) {
    *out = (pn_sample){.points = {.parts = pn_point_parts(space)}};
    sampler *self = pn_calloc(1, sizeof *self);
    if (!self) return pn_out_of_memory(error);
    self->build = build;
    self->space = space;
    self->wanted = wanted;
    self->seed = self->random = seed;
    self->points = &out->points;
    pennon_status status = make_room(self, out, error);
    if (status == PENNON_OK) status = draw(self, error);
    if (self->taken) out->vectors = (uint64_t)((pn_uint128)build->rows * self->seen / self->taken);
    pn_array_release(&self->values);
    pn_free(self->point);
    pn_free(self);
    return status;
}

void pn_sample_release(pn_sample *sample) {
    pn_buffer_release(&sample->values);
    pn_memory_release(sample->values.memory);
}
