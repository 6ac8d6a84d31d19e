#include "index/vector/partition.h"

#include "index/vector/coding.h"
#include "storage/location.h"

typedef struct loader {
    const pn_vector_segment *source;
    const pn_vector_model *model;
    pn_partition *out;
    pn_workspace *work;
    bool is_for_copy; /* it also has what no search needs */
    pn_index_file file;
    pn_buffer stored;
    pn_array column;
} loader;

/* The model has checked the column's type. `width` is the bytes of a row. */
static pennon_status fetch(loader *self, const char *name, size_t width, pn_buffer *out,
                           pennon_error *error) {
    const pn_field *field = pn_index_file_column(&self->file, name);
    pn_rows rows = self->model->code_rows[self->out->number];
    if (!field || pn_times(rows.count, width) > pn_index_file_most_bytes(&self->file))
        return pn_corrupt(error, "its file is too short for column %s", name);
    pn_array_release(&self->column);
    PN_TRY(pn_array_init(&self->column, &field->type, NULL, error));
    pn_array *values = self->column.child_count ? self->column.children : &self->column;
    PN_TRY(
        pn_buffer_reserve(&values->values, pn_round_up(rows.count, PN_CODE_BLOCK) * width, error));
    PN_TRY(pn_index_file_read(&self->file, field, rows, &self->column, error));
    if (values->values.size != rows.count * width)
        return pn_corrupt(error, "column %s has changed its type", name);
    pn_buffer_release(out);
    *out = values->values;
    values->values = (pn_buffer){0};
    return PENNON_OK;
}

/* Interleaved PQ codes are byte 0 of every row, then byte 1 of every row, and so on. */
static pennon_status read_codes(loader *self, pennon_error *error) {
    const pn_vector_model *model = self->model;
    size_t rows = self->out->rows, width = model->code_width;
    const char *name = pn_coding_column(model->coding);
    const pn_codes layout = pn_codes_of(model, NULL);
    pn_buffer *codes = &self->out->codes;
    if (!layout.in_blocks && !model->is_interleaved) return fetch(self, name, width, codes, error);

    PN_TRY(fetch(self, name, width, &self->stored, error));
    PN_TRY(pn_buffer_append_zeros(codes, pn_round_up(rows, PN_CODE_BLOCK) * width, error));
    if (model->coding == PN_CODING_RQ && model->is_interleaved) {
        pn_rabit_arrange_signs(self->stored.data, rows, width, codes->data);
        return PENNON_OK;
    }
    size_t from_stride = model->is_interleaved ? rows : 1, to_stride = pn_code_stride(layout);
    for (size_t row = 0; row < rows; row++) {
        const uint8_t *from = self->stored.data + (model->is_interleaved ? row : row * width);
        uint8_t *to = codes->data + pn_code_offset(layout, row);
        for (size_t j = 0; j < width; j++) to[j * to_stride] = from[j * from_stride];
    }
    return PENNON_OK;
}

/* |r|^2 + 2 c.r, for the centroid c and the offset r that the codes stand for. */
static pennon_status add_pq_biases(loader *self, float *biases, pennon_error *error) {
    const pn_vector_model *model = self->model;
    size_t count = (size_t)1 << model->bits, length = model->dimension / model->slices;
    const pn_codes codes = pn_codes_of(model, self->out->codes.data);
    self->stored.size = 0;
    PN_TRY(pn_buffer_append_zeros(&self->stored, pn_tables_size(codes) * sizeof(float), error));
    float *tables = (float *)self->stored.data;
    const float *centroid = (const float *)model->centroids + self->out->number * model->dimension;
    for (size_t part = 0; part < model->dimension; part++) {
        const float *words = model->words_by_part + part * count;
        float *table = tables + part / length * count, twice = 2 * centroid[part];
        for (size_t code = 0; code < count; code++)
            table[code] += words[code] * (words[code] + twice);
    }
    for (size_t row = 0; row < self->out->rows; row++)
        biases[row] = pn_code_sum(tables, codes, row);
    return PENNON_OK;
}

/* The squared length of the vector, measured from the middle of the codes' range. */
static void add_sq_biases(const loader *self, float *biases) {
    enum { STRETCH = 1 << 15 /* whose squares fit in 32 bits */ };
    size_t width = self->model->code_width;
    float half_step = self->model->step / 2;
    for (size_t row = 0; row < self->out->rows; row++) {
        const uint8_t *codes = self->out->codes.data + row * width;
        int64_t squares = 0;
        for (size_t j = 0; j < width;) {
            int32_t some = 0;
            for (size_t end = pn_min(j + STRETCH, width); j < end; j++) {
                int16_t halves = (int16_t)(2 * codes[j] - 255);
                some += halves * halves;
            }
            squares += some;
        }
        biases[row] = (float)squares * half_step * half_step;
    }
}

static pennon_status fill_blocks(const loader *self, pn_buffer *floats, pennon_error *error) {
    size_t size = pn_round_up(self->out->rows, PN_CODE_BLOCK) * sizeof(float);
    return pn_buffer_append_zeros(floats, size - floats->size, error);
}

static pennon_status fetch_floats(loader *self, const char *name, pn_buffer *out,
                                  pennon_error *error) {
    PN_TRY(fetch(self, name, sizeof(float), out, error));
    return fill_blocks(self, out, error);
}

static pennon_status read_rq_factors(loader *self, pennon_error *error) {
    pn_partition *out = self->out;
    PN_TRY(fetch_floats(self, PN_RQ_BIASES, &out->biases, error));
    PN_TRY(fetch_floats(self, PN_RQ_SCALES, &out->scales, error));
    if (self->model->bits > 1 || self->is_for_copy)
        PN_TRY(fetch_floats(self, PN_RQ_ERRORS, &out->errors, error));
    if (self->model->bits == 1) return PENNON_OK;
    PN_TRY(fetch_floats(self, PN_RQ_FINE_BIASES, &out->fine_biases, error));
    PN_TRY(fetch_floats(self, PN_RQ_FINE_SCALES, &out->fine_scales, error));
    return fetch(self, PN_RQ_EXTRA, pn_rq_extra_width(self->model), &out->extra, error);
}

static pennon_status read_factors(loader *self, pennon_error *error) {
    const pn_vector_model *model = self->model;
    if (model->coding == PN_CODING_FLAT) return PENNON_OK;
    if (model->coding == PN_CODING_RQ) return read_rq_factors(self, error);
    PN_TRY(fill_blocks(self, &self->out->biases, error));
    float *biases = (float *)self->out->biases.data;
    if (model->metric == PN_DOT || self->is_for_copy) return PENNON_OK;
    if (model->coding == PN_CODING_PQ) return add_pq_biases(self, biases, error);
    add_sq_biases(self, biases);
    return PENNON_OK;
}

static pennon_status read_partition(loader *self, pennon_error *error) {
    const pn_vector_segment *source = self->source;
    PN_TRY(pn_index_file_open(source->snapshot, source->segment, PN_CODE_FILE, self->work,
                              &self->file, error));
    PN_TRY(fetch(self, "_rowid", sizeof(uint64_t), &self->out->names, error));
    PN_TRY(read_codes(self, error));
    PN_TRY(read_factors(self, error));
    if (!self->model->has_graph) return PENNON_OK;
    pn_index_file_close(&self->file);
    PN_TRY(pn_index_file_open(source->snapshot, source->segment, PN_GRAPH_FILE, self->work,
                              &self->file, error));
    return pn_graph_read(&self->file, self->model->graph_rows[self->out->number], self->out->rows,
                         &self->out->graph, error);
}

#define BUFFERS(of)                                                              \
    {                                                                            \
        &(of)->names, &(of)->codes, &(of)->biases, &(of)->scales, &(of)->errors, \
            &(of)->fine_biases, &(of)->fine_scales, &(of)->extra                 \
    }

static void destroy(pn_cached *item) {
    pn_partition *partition = (pn_partition *)item;
    pn_buffer *buffers[] = BUFFERS(partition);
    for (size_t i = 0; i < PN_COUNT(buffers); i++) pn_buffer_release(buffers[i]);
    pn_graph_release(&partition->graph);
    pn_free(partition);
}

static size_t weigh(const pn_partition *partition) {
    const pn_buffer *buffers[] = BUFFERS(partition);
    size_t size = sizeof *partition + pn_array_bytes(&partition->graph.links) +
                  pn_array_bytes(&partition->graph.nodes);
    for (size_t i = 0; i < PN_COUNT(buffers); i++) size += buffers[i]->capacity;
    return size;
}

static pennon_status create_partition(const pn_vector_segment *source, size_t number,
                                      bool is_for_copy, pn_workspace *work, pn_partition **out,
                                      pennon_error *error) {
    *out = NULL;
    pn_partition *partition = pn_calloc(1, sizeof *partition);
    if (!partition) return pn_out_of_memory(error);
    partition->number = number;
    partition->rows = source->model->code_rows[number].count;
    loader self = {.source = source,
                   .model = source->model,
                   .out = partition,
                   .work = work,
                   .is_for_copy = is_for_copy};
    pennon_status status = partition->rows ? read_partition(&self, error) : PENNON_OK;
    pn_index_file_close(&self.file);
    pn_buffer_release(&self.stored);
    pn_array_release(&self.column);
    if (status != PENNON_OK) {
        destroy(&partition->cached);
        return status;
    }
    pn_cached_init(&partition->cached, weigh(partition), destroy);
    *out = partition;
    return PENNON_OK;
}

pennon_status pn_partition_read(const pn_vector_segment *source, size_t number, pn_workspace *work,
                                pn_partition **out, pennon_error *error) {
    return create_partition(source, number, true, work, out, error);
}

static pennon_status load_partition(const pn_vector_segment *source, size_t number,
                                    pn_workspace *work, pn_partition **out, pennon_error *error) {
    pn_cache *cache = source->snapshot->index_cache;
    const pn_cache_key key = {pn_segment_identity(source->snapshot, source->segment),
                              PN_CACHE_VECTOR_PARTITION, source->segment->reading, number};
    *out = (pn_partition *)pn_cache_find(cache, key);
    if (*out) return PENNON_OK;
    PN_TRY(create_partition(source, number, false, work, out, error));
    pn_cache_add(cache, key, &(*out)->cached);
    return PENNON_OK;
}

static pennon_status find_places(const pn_vector_segment *source, const pn_partition *partition,
                                 pn_traffic *traffic, pn_places *out, pennon_error *error) {
    pn_address *found = pn_malloc(partition->rows * sizeof *found);
    if (!found) return pn_out_of_memory(error);
    pennon_status status = pn_segment_locate(source->snapshot, source->list, source->segment,
                                             (const uint64_t *)partition->names.data,
                                             partition->rows, traffic, found, error);
    out->live_rows = 0;
    for (size_t i = 0; status == PENNON_OK && i < partition->rows; i++) {
        out->of_row[i] = pn_place_of(source->snapshot, found[i]);
        out->live_rows += found[i].fragment != NULL;
    }
    pn_free(found);
    return status;
}

static void destroy_places(pn_cached *item) { pn_free(item); }

static pennon_status load_places(const pn_vector_segment *source, pn_placed_partition *placed,
                                 pn_traffic *traffic, pennon_error *error) {
    const pn_snapshot *snapshot = source->snapshot;
    const pn_cache_key key = {snapshot->identity ^ pn_segment_identity(snapshot, source->segment),
                              PN_CACHE_VECTOR_PLACES, source->segment->number,
                              placed->partition->number};
    placed->places = (pn_places *)pn_cache_find(snapshot->index_cache, key);
    if (placed->places) return PENNON_OK;
    const size_t size = sizeof(pn_places) + placed->partition->rows * sizeof(uint64_t);
    placed->places = pn_malloc(size);
    if (!placed->places) return pn_out_of_memory(error);
    pn_cached_init(&placed->places->cached, size, destroy_places);
    PN_TRY(find_places(source, placed->partition, traffic, placed->places, error));
    pn_cache_add(snapshot->index_cache, key, &placed->places->cached);
    return PENNON_OK;
}

pennon_status pn_partition_load(const pn_vector_segment *source, size_t number, pn_workspace *work,
                                pn_placed_partition *out, pennon_error *error) {
    *out = (pn_placed_partition){0};
    pennon_status status = load_partition(source, number, work, &out->partition, error);
    if (status == PENNON_OK) status = load_places(source, out, &work->traffic, error);
    if (status != PENNON_OK) pn_partition_release(out);
    return pn_error_add_context(error, status, "partition %zu of the vector index in %s", number,
                                pn_location_name(source->segment->directory).text);
}

void pn_partition_release(pn_placed_partition *placed) {
    pn_cached_release((pn_cached *)placed->partition);
    pn_cached_release((pn_cached *)placed->places);
    *placed = (pn_placed_partition){0};
}
