#include "write/index/vector/assemble.h"

#include "base/sort.h"
#include "runtime/context.h"
#include "vector/points.h"
#include "vector/random.h"

typedef struct assembler {
    const pn_ivf_parts *parts;
    size_t number;
    pn_new_partition *out;
    pn_arena arena;
    pn_workspace work;
    pn_memory *memory;
    pn_buffer records, scratch;
    pn_graph old_graph;   /* of the first old segment */
    uint32_t *renumbered; /* for each of its nodes: its record, and once those are sorted its row */
    size_t old_nodes;
} assembler;

uint64_t pn_partition_most_rows(const pn_ivf_parts *parts, size_t number) {
    uint64_t rows = pn_shuffle_count(parts->new_rows, number);
    for (size_t i = 0; i < parts->old_count; i++)
        rows += parts->old_models[i]->code_rows[number].count;
    return rows;
}

static pennon_status keep_old_rows(assembler *self, size_t which, pn_partition *from,
                                   pennon_error *error) {
    const pn_ivf_parts *parts = self->parts;
    uint64_t *names = (uint64_t *)from->names.data;
    PN_TRY(pn_old_segments_rename(parts->build, parts->old, parts->old->segments[which], names,
                                  from->rows, error));
    for (size_t row = 0; row < from->rows; row++) {
        if (names[row] == PN_NO_ROW) continue;
        pn_record_of(&parts->layout, parts->old_models[which], from, row, names[row],
                     pn_buffer_end(&self->records));
        self->records.size += parts->layout.size;
    }
    if (which > 0 || !from->graph.level_count) return PENNON_OK;
    self->renumbered = PN_NEW(&self->arena, uint32_t, from->rows);
    if (!self->renumbered) return pn_out_of_memory(error);
    for (uint32_t row = 0, kept = 0; row < from->rows; row++)
        self->renumbered[row] = names[row] == PN_NO_ROW ? PN_NO_NODE : kept++;
    self->old_nodes = from->rows;
    self->old_graph = from->graph;
    from->graph = (pn_graph){0};
    return PENNON_OK;
}

static pennon_status gather_records(assembler *self, uint64_t most_rows, pennon_error *error) {
    const pn_ivf_parts *parts = self->parts;
    PN_TRY(pn_buffer_reserve(&self->records, most_rows * parts->layout.size, error));
    for (size_t i = 0; i < parts->old_count; i++) {
        const pn_vector_segment source = {parts->old->table, parts->old->list,
                                          parts->old->segments[i], parts->old_models[i]};
        if (source.model->code_rows[self->number].count == 0) continue;
        pn_partition *partition;
        PN_TRY(pn_partition_read(&source, self->number, &self->work, &partition, error));
        const pennon_status status = keep_old_rows(self, i, partition, error);
        pn_cached_release(&partition->cached);
        PN_TRY(status);
    }
    PN_TRY(pn_shuffle_read(parts->new_rows, self->number, &self->records, error));
    self->out->rows = self->records.size / parts->layout.size;
    return PENNON_OK;
}

static pn_array *values_of(pn_array *column) {
    return column->child_count ? column->children : column;
}

static pennon_status fill_column(assembler *self, const pn_keyed *order, pn_record_column number,
                                 pennon_error *error) {
    const pn_record_layout *layout = &self->parts->layout;
    const size_t rows = self->out->rows, width = layout->widths[number];
    pn_array *column = &self->out->columns[number];
    PN_TRY(pn_array_init(column, &layout->fields[number].type, self->memory, error));
    pn_array *values = values_of(column);
    PN_TRY(pn_buffer_resize(&values->values, rows * width, error));
    const uint8_t *from = self->records.data + layout->offsets[number];
    for (size_t row = 0; row < rows; row++)
        memcpy(values->values.data + row * width, from + order[row].item * layout->size, width);
    if (values != column) PN_TRY(pn_array_grow(values, rows * column->width, error));
    return pn_array_grow(column, rows, error);
}

/* Threads added the records in any order, so they are sorted. */
static pennon_status fill_columns(assembler *self, pennon_error *error) {
    const pn_record_layout *layout = &self->parts->layout;
    const size_t rows = self->out->rows;
    PN_TRY(pn_buffer_reset(&self->scratch, 2 * rows * sizeof(pn_keyed), error));
    pn_keyed *order = (pn_keyed *)self->scratch.data;
    for (uint32_t i = 0; i < rows; i++)
        order[i] = (pn_keyed){pn_load(self->records.data + i * layout->size, sizeof(uint64_t)), i};
    pn_keyed *spare = order + rows;
    pn_sort_keyed(order, spare, rows);
    for (pn_record_column column = 0; column < layout->column_count; column++)
        PN_TRY(fill_column(self, order, column, error));
    pn_buffer_release(&self->records);
    for (uint32_t row = 0; self->old_nodes && row < rows; row++) spare[order[row].item].item = row;
    for (size_t i = 0; i < self->old_nodes; i++) {
        if (self->renumbered[i] != PN_NO_NODE)
            self->renumbered[i] = spare[self->renumbered[i]].item;
    }
    return PENNON_OK;
}

static pn_buffer *codes_of(const assembler *self) {
    return &values_of(&self->out->columns[PN_RECORD_CODES])->values;
}

static pn_vector_space space_of(const pn_vector_model *model) {
    return (pn_vector_space){model->metric, model->element, model->dimension};
}

/* For PQ under l2 it is the offset from the centroid, which keeps the distances in a partition. */
static void decode_row(const assembler *self, size_t row, float *point) {
    const pn_vector_model *model = self->parts->model;
    const uint8_t *codes = codes_of(self)->data + row * model->code_width;
    if (model->coding == PN_CODING_PQ) {
        const pn_pq pq = {model->dimension, model->slices, model->bits, .words = model->words};
        pn_pq_decode(&pq, codes, point);
    } else if (!pn_point_of(space_of(model), codes, point)) {
        memset(point, 0, model->dimension * sizeof *point);
    }
}

/* A graph is built on SQ codes, whatever the index stores. */
static pennon_status find_sq_codes(assembler *self, pn_sq_range *range, pn_codes *out,
                                   pennon_error *error) {
    const pn_vector_model *model = self->parts->model;
    const size_t rows = self->out->rows, parts = pn_point_parts(space_of(model));
    *range = (pn_sq_range){model->low, model->high};
    *out = (pn_codes){.data = codes_of(self)->data, .width = parts};
    if (model->coding == PN_CODING_SQ) return PENNON_OK;
    float *point = PN_NEW(&self->arena, float, parts);
    if (!point) return pn_out_of_memory(error);
    PN_TRY(pn_buffer_reset(&self->scratch, rows * parts, error));
    uint8_t *codes = self->scratch.data;
    *range = pn_sq_range_empty();
    for (size_t row = 0; row < rows; row++) {
        decode_row(self, row, point);
        pn_sq_range_extend(range, point, parts);
    }
    for (size_t row = 0; row < rows; row++) {
        decode_row(self, row, point);
        pn_sq_encode(*range, point, parts, codes + row * parts);
    }
    out->data = codes;
    return PENNON_OK;
}

static pennon_status build_graph(assembler *self, pennon_error *error) {
    const pn_ivf_parts *parts = self->parts;
    pn_sq_range range;
    pn_codes codes;
    pn_code_space space;
    PN_TRY(find_sq_codes(self, &range, &codes, error));
    PN_TRY(pn_code_space_init(&space, &self->arena, parts->model->metric, range, codes,
                              self->out->rows, error));
    pn_hnsw_request request = {parts->hnsw,
                               &space,
                               &self->old_graph,
                               self->renumbered,
                               parts->build->table->context->pool,
                               parts->build->progress,
                               self->memory};
    /* An update would otherwise give its nodes the levels that the update before gave to its. */
    request.settings.seed =
        pn_random_branch(pn_random_branch(parts->hnsw.seed, self->number), self->out->rows);
    return pn_hnsw_build(&request, &self->out->graph, error);
}

/* Into the orders that partition.c and rabit.c read. */
static pennon_status interleave_codes(assembler *self, pennon_error *error) {
    const pn_vector_model *model = self->parts->model;
    const size_t rows = self->out->rows, width = model->code_width;
    if (model->coding != PN_CODING_PQ && model->coding != PN_CODING_RQ) return PENNON_OK;
    PN_TRY(pn_buffer_append(&self->records, codes_of(self)->data, rows * width, error));
    const uint8_t *from = self->records.data;
    uint8_t *to = codes_of(self)->data;
    if (model->coding == PN_CODING_RQ) {
        pn_rabit_store_signs(from, rows, width, to);
        return PENNON_OK;
    }
    for (size_t row = 0; row < rows; row++) {
        for (size_t j = 0; j < width; j++) to[j * rows + row] = *from++;
    }
    return PENNON_OK;
}

static pennon_status assemble(assembler *self, pennon_error *error) {
    const pn_ivf_parts *parts = self->parts;
    uint64_t steps = pn_partition_most_rows(parts, self->number);
    if (steps >= PN_NO_NODE)
        return pn_invalid(error, "a partition would have %" PRIu64 " rows; ask for more partitions",
                          steps);
    PN_TRY(gather_records(self, steps, error));
    if (self->out->rows) {
        PN_TRY(fill_columns(self, error));
        if (parts->model->has_graph) {
            PN_TRY(build_graph(self, error));
            steps -= self->out->rows;
        }
        PN_TRY(interleave_codes(self, error));
    }
    return pn_index_progress_advance(parts->build->progress, steps, error);
}

pennon_status pn_partition_assemble(const pn_ivf_parts *parts, size_t number, pn_memory *memory,
                                    pn_new_partition *out, pennon_error *error) {
    assembler self = {.parts = parts,
                      .number = number,
                      .out = out,
                      .memory = memory,
                      .records.memory = memory,
                      .scratch.memory = memory};
    pn_workspace_init(&self.work, parts->build->table->context->memory);
    const pennon_status status = assemble(&self, error);
    pn_workspace_release(&self.work);
    pn_graph_release(&self.old_graph);
    pn_buffer_release(&self.records);
    pn_buffer_release(&self.scratch);
    pn_arena_release(&self.arena);
    return status;
}

void pn_new_partition_release(pn_new_partition *partition) {
    for (size_t i = 0; i < PN_RECORD_COLUMNS; i++) pn_array_release(&partition->columns[i]);
    pn_new_graph_release(&partition->graph);
    *partition = (pn_new_partition){0};
}
