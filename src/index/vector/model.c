/* A segment is two files, whose schemas' metadata describe it:
 *
 *   index.idx       lance:index        JSON: type, distance_type
 *                   lance:ivf          the number of a global buffer with the centroids, and with
 *                                      the rows of each partition's graph
 *   auxiliary.idx   lance:ivf          likewise, with the rows of each partition's codes
 *                   storage_metadata   a JSON array of one string, which is JSON for coding.c */
#include "index/vector/model.h"

#include "base/wire/protobuf.h"
#include "index/vector/coding.h"
#include "index/vector/legacy.h"
#include "index/vector/messages.h"
#include "storage/location.h"
#include "vector/column.h"

static const struct {
    const char *name;
    pn_coding coding;
    bool has_graph;
} TYPES[] = {
    {"IVF_FLAT", PN_CODING_FLAT, false},     {"IVF_PQ", PN_CODING_PQ, false},
    {"IVF_SQ", PN_CODING_SQ, false},         {"IVF_RQ", PN_CODING_RQ, false},
    {"IVF_HNSW_FLAT", PN_CODING_FLAT, true}, {"IVF_HNSW_PQ", PN_CODING_PQ, true},
    {"IVF_HNSW_SQ", PN_CODING_SQ, true},
};

typedef struct loader {
    const pn_snapshot *snapshot;
    const pn_segment *segment;
    pn_workspace *work;
    pn_vector_model *model;
    pn_index_file graphs, codes;
    pn_buffer message;
} loader;

bool pn_vector_model_set_type(pn_vector_model *model, const char *type) {
    model->type = type;
    for (size_t i = 0; i < PN_COUNT(TYPES); i++) {
        if (strcmp(type, TYPES[i].name) != 0) continue;
        model->coding = TYPES[i].coding;
        model->has_graph = TYPES[i].has_graph;
        return true;
    }
    return false;
}

static pennon_status name_type(pn_vector_model *model, const json_t *json, pennon_error *error) {
    pn_json_reader in = {.arena = &model->arena, .error = error};
    const char *type = pn_json_get_text(&in, json, "type");
    const char *metric = pn_json_get_text(&in, json, "distance_type");
    PN_TRY(in.status);
    const bool is_known = pn_vector_model_set_type(model, type);
    model->has_metric = pn_metric_named(metric, &model->metric, NULL) == PENNON_OK;
    if (!model->has_metric) return pn_unread(error, "its metric, %.40s, is not known", metric);
    return is_known ? PENNON_OK : pn_unread(error, "this kind of index is not read");
}

pennon_status pn_vector_model_name(pn_vector_model *model, pn_bytes text, pennon_error *error) {
    json_t *json;
    PN_TRY(pn_json_parse((const char *)text.data, text.size, &json, error));
    pennon_status status = name_type(model, json, error);
    json_decref(json);
    return status;
}

static pennon_status read_type(loader *self, pennon_error *error) {
    pennon_status status = pn_index_file_open(self->snapshot, self->segment, PN_GRAPH_FILE,
                                              self->work, &self->graphs, error);
    bool is_legacy = false;
    if (status == PENNON_CORRUPT || status == PENNON_UNSUPPORTED)
        PN_TRY(pn_legacy_index_describe(self->snapshot, self->segment, &self->work->traffic,
                                        self->model, &is_legacy, error));
    if (!is_legacy) PN_TRY(status);
    pn_bytes text =
        is_legacy ? (pn_bytes){0} : pn_field_metadata(self->graphs.schema, PN_INDEX_KEY);
    if (!text.data) return pn_unread(error, "it is laid out in an old way");
    return pn_vector_model_name(self->model, text, error);
}

static pennon_status fetch_ivf(loader *self, pn_index_file *file, pennon_error *error) {
    pn_bytes digits = pn_field_metadata(file->schema, PN_IVF_KEY);
    if (digits.size != 1 || digits.data[0] < '1' || digits.data[0] > '9')
        return pn_corrupt(error, "it does not say where its partitions are listed");
    return pn_index_file_buffer(file, digits.data[0] - (uint64_t)'0', &self->message, error);
}

/* From the message that was fetched last. */
static pennon_status read_partitions(loader *self, const pn_index_file *file, const pn_rows **out,
                                     pennon_error *error) {
    pn_bytes message = pn_buffer_bytes(&self->message);
    size_t count = self->model->partition_count, firsts = 0, sizes = 0;
    if (pn_proto_count_varints(message, PN_IVF_FIRST_ROWS) != count ||
        pn_proto_count_varints(message, PN_IVF_ROW_COUNTS) != count)
        return pn_corrupt(error, "it does not list a partition for each of %zu centroids", count);
    pn_rows *rows = PN_NEW(&self->model->arena, pn_rows, count);
    if (!rows) return pn_out_of_memory(error);
    *out = rows;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        pn_cursor values = pn_cursor_over(field.varints);
        while (field.number == PN_IVF_FIRST_ROWS && values.left && firsts < count)
            rows[firsts++].first = pn_cursor_varint(&values);
        while (field.number == PN_IVF_ROW_COUNTS && values.left && sizes < count)
            rows[sizes++].count = pn_cursor_varint(&values);
    }
    for (size_t i = 0; i < count; i++) {
        if (rows[i].count > UINT32_MAX || !pn_within(rows[i].first, rows[i].count, file->rows))
            return pn_corrupt(error, "partition %zu lies past its file's last row", i);
    }
    return in.overrun ? pn_corrupt(error, "its list of partitions is malformed") : PENNON_OK;
}

static pennon_status read_centroids(loader *self, pennon_error *error) {
    pn_vector_model *model = self->model;
    pn_proto_field at[PN_IVF_CENTROIDS + 1];
    if (!pn_proto_fields(pn_buffer_bytes(&self->message), at, PN_COUNT(at)))
        return pn_corrupt(error, "its list of partitions is malformed");
    if (!at[PN_IVF_CENTROIDS].number) return pn_unread(error, "it has no centroids");
    pn_tensor tensor;
    PN_TRY(pn_tensor_parse(at[PN_IVF_CENTROIDS].bytes, &tensor, error));
    if (tensor.columns != model->dimension || tensor.rows == 0)
        return pn_unread(error, "its centroids do not have the length of the column's vectors");
    model->partition_count = tensor.rows;
    if (model->metric != PN_HAMMING) {
        model->centroids = pn_tensor_floats(&tensor, &model->arena);
    } else if (tensor.element == PN_ELEMENT_UINT8 && model->coding == PN_CODING_FLAT) {
        void *bytes = PN_NEW(&model->arena, uint8_t, tensor.data.size + PN_SLACK);
        if (bytes) model->centroids = memcpy(bytes, tensor.data.data, tensor.data.size);
    } else {
        return pn_unread(error, "it does not keep the bits that its metric compares");
    }
    return model->centroids ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status read_model(loader *self, const pn_field *column, pennon_error *error) {
    pn_vector_model *model = self->model;
    PN_TRY(read_type(self, error));
    if (self->segment->obstacle) return pn_unread(error, "%s", self->segment->obstacle);
    if (self->segment->version > (model->coding == PN_CODING_RQ ? 2 : 1))
        return pn_unread(error, "its version is too new");
    pn_vector_column vectors;
    pn_metric metric;
    if (pn_vector_column_of(column, &vectors, NULL) != PENNON_OK || !vectors.dimension ||
        pn_metric_for(column, pn_metric_name(model->metric), 0, &metric, NULL) != PENNON_OK)
        return pn_unread(error, "its column does not hold vectors of a fixed length");
    model->dimension = vectors.dimension;
    PN_TRY(fetch_ivf(self, &self->graphs, error));
    PN_TRY(read_centroids(self, error));
    if (model->has_graph) PN_TRY(read_partitions(self, &self->graphs, &model->graph_rows, error));

    PN_TRY(pn_index_file_open(self->snapshot, self->segment, PN_CODE_FILE, self->work, &self->codes,
                              error));
    PN_TRY(fetch_ivf(self, &self->codes, error));
    PN_TRY(read_partitions(self, &self->codes, &model->code_rows, error));
    if (self->segment->doubts & PN_MAY_LACK_ROWS &&
        self->codes.rows != self->segment->covered_physical_rows)
        return pn_unread(error, PN_DISAGREEMENT);
    return pn_coding_read(model, &self->codes, error);
}

static pennon_status judge(loader *self, const pn_field *column, pennon_error *error) {
    pennon_error failure;
    pennon_status status = read_model(self, column, &failure);
    if (status == PENNON_OK) return PENNON_OK;
    if (status == PENNON_UNSUPPORTED) {
        const char *why = failure.reason == PENNON_REASON_FILE_VERSION
                              ? "its files are of a format that is not read for indexes"
                              : failure.message;
        self->model->obstacle = pn_arena_strdup(&self->model->arena, why);
        return self->model->obstacle ? PENNON_OK : pn_out_of_memory(error);
    }
    if (status == PENNON_INVALID_ARGUMENT) status = PENNON_CORRUPT; /* the JSON is no user's */
    return pn_fail(error, status, "the vector index in %s: %s",
                   pn_location_name(self->segment->directory).text, failure.message);
}

static void destroy(pn_cached *item) {
    pn_arena_release(&((pn_vector_model *)item)->arena);
    pn_free(item);
}

pennon_status pn_vector_model_load(const pn_snapshot *snapshot, const pn_segment *segment,
                                   const pn_field *column, pn_workspace *work,
                                   pn_vector_model **out, pennon_error *error) {
    pn_cache *cache = snapshot->index_cache;
    const uint64_t rows_to_have =
        segment->doubts & PN_MAY_LACK_ROWS ? segment->covered_physical_rows + 1 : 0;
    const pn_cache_key key = {pn_segment_identity(snapshot, segment), PN_CACHE_VECTOR_MODEL,
                              segment->reading, rows_to_have};
    *out = (pn_vector_model *)pn_cache_find(cache, key);
    if (*out) return PENNON_OK;

    pn_vector_model *model = pn_calloc(1, sizeof *model);
    if (!model) return pn_out_of_memory(error);
    loader self = {.snapshot = snapshot, .segment = segment, .work = work, .model = model};
    pennon_status status = judge(&self, column, error);
    pn_index_file_close(&self.graphs);
    pn_index_file_close(&self.codes);
    pn_buffer_release(&self.message);
    if (status != PENNON_OK) {
        destroy(&model->cached);
        return status;
    }
    pn_cached_init(&model->cached, sizeof *model + model->arena.size, destroy);
    pn_cache_add(cache, key, &model->cached);
    *out = model;
    return PENNON_OK;
}

void pn_vector_model_release(pn_vector_model *model) { pn_cached_release((pn_cached *)model); }
