#include "write/index/vector/files.h"

#include "index/vector/coding.h"
#include "index/vector/messages.h"
#include "runtime/context.h"
#include "runtime/parallel.h"
#include "runtime/spill.h"
#include "vector/column.h"
#include "write/index/file_writer.h"
#include "write/index/vector/settings.h"

enum { MOST_PARTITIONS_AT_ONCE = 256, IVF_BUFFER = 1, CODING_BUFFER = 2 };

typedef struct output {
    pn_index_writer *file;
    uint64_t *row_counts; /* of each partition */
} output;

typedef struct writer {
    const pn_ivf_parts *parts;
    const pn_vector_model *model;
    pn_element element; /* of the model's matrices */
    output graphs, codes;
    json_t *graph_descriptions;
    size_t first; /* the number of assembled[0] */
    pn_new_partition *assembled;
    pn_memory *paged; /* for a partition that is beyond the budget */
    pn_proto_writer message;
} writer;

/* Lance nests JSON as strings. Takes `value`. */
static json_t *as_string(json_t *value) {
    char *text;
    if (pn_json_finish(value, &text, NULL) != PENNON_OK) return NULL;
    json_t *string = json_string(text);
    pn_free(text);
    return string;
}

/* Takes `value`. */
static pennon_status add_json(output *to, const char *key, json_t *value, pennon_error *error) {
    char *text;
    PN_TRY(pn_json_finish(value, &text, error));
    pn_index_writer_add_metadata(to->file, key, text);
    pn_free(text);
    return PENNON_OK;
}

static json_t *describe_graph(pn_hnsw_settings settings, const pn_new_graph *graph) {
    enum { PREFETCH_DISTANCE = 2 /* of Lance's searches */ };
    json_t *offsets = pn_json_add(json_array(), json_integer(0));
    for (size_t level = 0; level < settings.most_levels; level++)
        offsets = pn_json_add(offsets, json_integer((json_int_t)graph->level_ends[level]));
    return json_pack("{sI s{si si si si} so}", "entry_point", (json_int_t)graph->entry, "params",
                     "max_level", (int)settings.most_levels, "m", (int)settings.links,
                     "ef_construction", (int)settings.beam_width, "prefetch_distance",
                     PREFETCH_DISTANCE, "level_offsets", offsets);
}

static json_t *describe_rq(const pn_vector_model *model) {
    const uint8_t *flips = model->rotation.flips;
    json_t *signs = flips ? json_array() : json_null();
    for (size_t i = 0; flips && i < PN_RABIT_ROUNDS * model->code_width; i++)
        signs = pn_json_add(signs, json_integer(flips[i]));
    return json_pack("{so so ss sI si sb ss}", "rotate_mat_position",
                     flips ? json_null() : json_integer(CODING_BUFFER), "fast_rotation_signs",
                     signs, "rotation_type", flips ? "fast" : "matrix", "code_dim",
                     (json_int_t)model->dimension, "num_bits", (int)model->bits, "packed", true,
                     "query_estimator", "raw_query");
}

static json_t *describe_coding(const pn_vector_model *model) {
    const json_int_t dimension = (json_int_t)model->dimension;
    switch (model->coding) {
    case PN_CODING_PQ:
        return json_pack("{si si sI sI s[] sb}", "codebook_position", CODING_BUFFER, "nbits",
                         (int)model->bits, "num_sub_vectors", (json_int_t)model->slices,
                         "dimension", dimension, "codebook_tensor", "transposed", true);
    case PN_CODING_SQ:
        return json_pack("{sI si s{sf sf}}", "dim", dimension, "num_bits", (int)model->bits,
                         "bounds", "start", model->low, "end", model->high);
    case PN_CODING_RQ: return describe_rq(model);
    default: return json_pack("{sI}", "dim", dimension);
    }
}

static pennon_status put_floats(writer *self, const float *floats, size_t rows,
                                pennon_error *error) {
    const size_t columns = self->model->dimension;
    const size_t size = rows * columns * pn_element_width(self->element);
    uint8_t *stored = pn_malloc(size);
    if (!stored) return pn_out_of_memory(error);
    pn_floats_store(floats, rows * columns, self->element, stored);
    pn_tensor_put(&self->message, &(pn_tensor){self->element, rows, columns, {stored, size}});
    pn_free(stored);
    return PENNON_OK;
}

static pennon_status put_centroids(writer *self, pennon_error *error) {
    const pn_vector_model *model = self->model;
    const size_t rows = model->partition_count;
    const size_t begun = pn_proto_begin(&self->message, PN_IVF_CENTROIDS);
    if (model->metric == PN_HAMMING) {
        const pn_bytes bits = {model->centroids, rows * model->dimension};
        pn_tensor_put(&self->message, &(pn_tensor){PN_ELEMENT_UINT8, rows, model->dimension, bits});
    } else {
        PN_TRY(put_floats(self, model->centroids, rows, error));
    }
    pn_proto_end(&self->message, begun);
    return PENNON_OK;
}

static void put_partitions(writer *self, const output *of) {
    const size_t count = self->model->partition_count;
    pn_proto_writer *out = &self->message;
    const size_t firsts = pn_proto_begin(out, PN_IVF_FIRST_ROWS);
    for (uint64_t i = 0, first = 0; i < count; first += of->row_counts[i++])
        pn_proto_put_varint(out, first);
    pn_proto_end(out, firsts);
    const size_t counts = pn_proto_begin(out, PN_IVF_ROW_COUNTS);
    for (size_t i = 0; i < count; i++) pn_proto_put_varint(out, of->row_counts[i]);
    pn_proto_end(out, counts);
    pn_index_writer_add_metadata(of->file, PN_IVF_KEY, (const char[]){'0' + IVF_BUFFER, 0});
}

/* Makes the message the file's next global buffer. */
static pennon_status add_message(writer *self, output *to, pennon_error *error) {
    PN_TRY(pn_proto_check(&self->message, error));
    PN_TRY(
        pn_index_writer_add_buffer(to->file, pn_buffer_bytes(&self->message.bytes), NULL, error));
    self->message.bytes.size = 0;
    return PENNON_OK;
}

static pennon_status finish_codes(writer *self, pennon_error *error) {
    const pn_vector_model *model = self->model;
    put_partitions(self, &self->codes);
    PN_TRY(add_message(self, &self->codes, error));
    if (model->words) PN_TRY(put_floats(self, model->words, (size_t)1 << model->bits, error));
    if (model->rotation.matrix)
        PN_TRY(put_floats(self, model->rotation.matrix, model->dimension, error));
    if (model->words || model->rotation.matrix) PN_TRY(add_message(self, &self->codes, error));
    pn_index_writer_add_metadata(self->codes.file, "distance_type", pn_metric_name(model->metric));
    PN_TRY(add_json(&self->codes, PN_CODING_KEY,
                    pn_json_add(json_array(), as_string(describe_coding(model))), error));
    return pn_index_writer_finish(self->codes.file, error);
}

static pennon_status finish_graphs(writer *self, pennon_error *error) {
    const pn_vector_model *model = self->model;
    put_partitions(self, &self->graphs);
    PN_TRY(put_centroids(self, error));
    PN_TRY(add_message(self, &self->graphs, error));
    PN_TRY(add_json(
        &self->graphs, PN_INDEX_KEY,
        json_pack("{ss ss}", "type", model->type, "distance_type", pn_metric_name(model->metric)),
        error));
    PN_TRY(add_json(&self->graphs, model->has_graph ? "lance:hnsw" : "lance:flat",
                    json_incref(self->graph_descriptions), error));
    return pn_index_writer_finish(self->graphs.file, error);
}

static pennon_status append_partition(writer *self, size_t number,
                                      const pn_new_partition *partition, pennon_error *error) {
    const pn_new_graph *graph = &partition->graph;
    const size_t graph_rows = graph->columns[0].length;
    self->codes.row_counts[number] = partition->rows;
    self->graphs.row_counts[number] = graph_rows;
    if (partition->rows)
        PN_TRY(pn_index_writer_append(self->codes.file, partition->columns, error));
    if (graph_rows) PN_TRY(pn_index_writer_append(self->graphs.file, graph->columns, error));
    self->graph_descriptions = pn_json_add(
        self->graph_descriptions,
        graph_rows ? as_string(describe_graph(self->parts->hnsw, graph)) : json_string(""));
    return self->graph_descriptions ? PENNON_OK : pn_out_of_memory(error);
}

/* What a row takes while its partition is assembled. */
static size_t row_bytes(const pn_ivf_parts *parts) {
    return 2 * parts->layout.size +
           (parts->model->has_graph ? pn_hnsw_node_bytes(parts->hnsw) : 32);
}

static pennon_status assemble_one(void *user, size_t item, pennon_error *error) {
    writer *self = user;
    const pn_ivf_parts *parts = self->parts;
    const size_t number = self->first + item;
    const bool fits = pn_partition_most_rows(parts, number) <=
                      parts->build->table->context->memory_bytes / row_bytes(parts);
    return pn_partition_assemble(parts, number, fits ? NULL : self->paged, &self->assembled[item],
                                 error);
}

static size_t partitions_at_once(const writer *self, size_t most_bytes) {
    const pn_ivf_parts *parts = self->parts;
    const size_t most = pn_min(self->model->partition_count - self->first, MOST_PARTITIONS_AT_ONCE);
    uint64_t rows = pn_partition_most_rows(parts, self->first);
    size_t count = 1;
    for (; count < most; count++) {
        rows += pn_partition_most_rows(parts, self->first + count);
        if (rows > most_bytes / row_bytes(parts)) break;
    }
    return count;
}

static pennon_status append_partitions(writer *self, size_t most_bytes, pennon_error *error) {
    const pn_index_build *build = self->parts->build;
    uint64_t rows = 0;
    for (size_t i = 0; i < self->model->partition_count; i++)
        rows += pn_partition_most_rows(self->parts, i);
    pn_index_progress_stage(build->progress, self->model->has_graph ? "linking" : "writing", rows);
    for (size_t count; self->first < self->model->partition_count; self->first += count) {
        count = partitions_at_once(self, most_bytes);
        PN_TRY(pn_parallel_for(build->table->context->pool, count, assemble_one, self, error));
        for (size_t i = 0; i < count; i++) {
            PN_TRY(append_partition(self, self->first + i, &self->assembled[i], error));
            pn_new_partition_release(&self->assembled[i]);
        }
    }
    return PENNON_OK;
}

static pennon_status open_file(const writer *self, const char *name, const pn_field *columns,
                               size_t count, output *out, pennon_error *error) {
    pn_index_build *build = self->parts->build;
    out->row_counts = PN_NEW(&build->arena, uint64_t, self->model->partition_count);
    if (!out->row_counts) return pn_out_of_memory(error);
    return pn_index_writer_open(build, name, columns, count, &out->file, error);
}

static pennon_status write_files(writer *self, size_t most_bytes, pennon_error *error) {
    static const pn_field NO_GRAPH = {"__flat_marker", PN_NO_FIELD_ID, .type = {.id = PN_UINT64}};
    const pn_record_layout *layout = &self->parts->layout;
    const bool has_graph = self->model->has_graph;
    pn_vector_column column;
    PN_TRY(pn_vector_column_of(&self->parts->build->column, &column, error));
    self->element = pn_model_element(column.element);
    PN_TRY(
        open_file(self, PN_CODE_FILE, layout->fields, layout->column_count, &self->codes, error));
    PN_TRY(open_file(self, PN_GRAPH_FILE, has_graph ? pn_graph_fields : &NO_GRAPH,
                     has_graph ? PN_GRAPH_COLUMNS : 1, &self->graphs, error));
    PN_TRY(append_partitions(self, most_bytes, error));
    PN_TRY(finish_codes(self, error));
    return finish_graphs(self, error);
}

pennon_status pn_ivf_write_files(const pn_ivf_parts *parts, size_t most_bytes,
                                 pennon_error *error) {
    writer self = {parts, parts->model,
                   .assembled =
                       PN_NEW(&parts->build->arena, pn_new_partition, MOST_PARTITIONS_AT_ONCE)};
    if (self.assembled) self.paged = pn_paged_memory_create();
    if (!self.paged) return pn_out_of_memory(error);
    self.graph_descriptions = json_array();
    const pennon_status status = write_files(&self, most_bytes, error);
    for (size_t i = 0; i < MOST_PARTITIONS_AT_ONCE; i++)
        pn_new_partition_release(&self.assembled[i]);
    pn_index_writer_close(self.codes.file);
    pn_index_writer_close(self.graphs.file);
    pn_memory_release(self.paged);
    json_decref(self.graph_descriptions);
    pn_buffer_release(&self.message.bytes);
    return status;
}
