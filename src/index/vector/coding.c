/* The parameters are JSON. One that we do not know may change what the codes mean, so it makes the
 * segment one that is not read. */
#include "index/vector/coding.h"

#include "base/wire/protobuf.h"
#include "index/vector/messages.h"
#include "vector/column.h"

#define KNOW_ONLY(in, json, ...) \
    refuse_key(in, pn_json_unknown_key(json, (const char *const[]){__VA_ARGS__, NULL}))

const char *pn_coding_column(pn_coding coding) {
    static const char *const names[] = {"flat", "__pq_code", "__sq_code", "_rabit_codes"};
    return names[coding];
}

static const pn_element ELEMENTS[] = {PN_ELEMENT_BFLOAT16, PN_ELEMENT_FLOAT16, PN_ELEMENT_FLOAT32,
                                      PN_ELEMENT_FLOAT64, PN_ELEMENT_UINT8};

pennon_status pn_tensor_parse(pn_bytes message, pn_tensor *out, pennon_error *error) {
    pn_proto_field at[PN_TENSOR_DATA + 1];
    if (!pn_proto_fields(message, at, PN_COUNT(at)))
        return pn_corrupt(error, "a matrix is malformed");
    if (at[PN_TENSOR_TYPE].value >= PN_COUNT(ELEMENTS))
        return pn_unread(error, "it holds numbers of a type that is not read");
    pn_cursor shape = pn_cursor_over(at[PN_TENSOR_SHAPE].varints);
    *out = (pn_tensor){.element = ELEMENTS[at[PN_TENSOR_TYPE].value],
                       .data = at[PN_TENSOR_DATA].bytes};
    out->rows = pn_cursor_varint(&shape);
    out->columns = pn_cursor_varint(&shape);
    uint64_t size = pn_times(pn_times(out->rows, out->columns), pn_element_width(out->element));
    if (shape.overrun || shape.left || size != out->data.size)
        return pn_corrupt(error, "a matrix does not have the size of its shape");
    return PENNON_OK;
}

void pn_tensor_put(pn_proto_writer *out, const pn_tensor *tensor) {
    for (size_t type = 0; type < PN_COUNT(ELEMENTS); type++) {
        if (ELEMENTS[type] == tensor->element) pn_proto_put_uint(out, PN_TENSOR_TYPE, type);
    }
    const size_t shape = pn_proto_begin(out, PN_TENSOR_SHAPE);
    pn_proto_put_varint(out, tensor->rows);
    pn_proto_put_varint(out, tensor->columns);
    pn_proto_end(out, shape);
    pn_proto_put_bytes(out, PN_TENSOR_DATA, tensor->data);
}

float *pn_tensor_floats(const pn_tensor *tensor, pn_arena *arena) {
    size_t count = tensor->rows * tensor->columns;
    float *floats = PN_NEW(arena, float, count + PN_SLACK / sizeof(float));
    for (size_t i = 0; floats && i < count; i++)
        floats[i] = (float)pn_element_at(tensor->element, tensor->data.data, i);
    return floats;
}

static pennon_status fetch_floats(pn_vector_model *model, pn_index_file *file, uint64_t buffer,
                                  size_t count, const float **out, pennon_error *error) {
    pn_buffer message = {0};
    pn_tensor tensor = {0};
    pennon_status status = pn_index_file_buffer(file, buffer, &message, error);
    if (status == PENNON_OK) status = pn_tensor_parse(pn_buffer_bytes(&message), &tensor, error);
    if (status == PENNON_OK && tensor.rows * tensor.columns != count)
        status = pn_corrupt(error, "a matrix does not have the %zu numbers that are due", count);
    if (status == PENNON_OK) {
        *out = pn_tensor_floats(&tensor, &model->arena);
        if (!*out) status = pn_out_of_memory(error);
    }
    pn_buffer_release(&message);
    return status;
}

static void refuse_key(pn_json_reader *in, const char *key) {
    if (key) PN_JSON_STEP(in, pn_unread(in->error, "its parameter '%.40s' is not known", key));
}

/* A column of `count` values in a row; of single ones if that is 0. */
static pennon_status check_column(const pn_index_file *file, const char *name, pn_type_id id,
                                  size_t count, pennon_error *error) {
    const pn_field *column = pn_index_file_column(file, name);
    if (!column) return pn_unread(error, "it is laid out without the column %s", name);
    const pn_type *type = &column->type;
    if (count ? type->id == PN_FIXED_LIST && type->size == count && type->children->type.id == id
              : type->id == id)
        return PENNON_OK;
    return pn_corrupt(error, "its column %s holds %s", name, pn_type_name(type).text);
}

static pennon_status read_flat(pn_vector_model *model, pn_index_file *file, const json_t *json,
                               pn_json_reader *in) {
    KNOW_ONLY(in, json, "dim");
    PN_TRY(in->status);
    const pn_field *column = pn_index_file_column(file, pn_coding_column(PN_CODING_FLAT));
    pn_vector_column vectors;
    if (!column || column->type.id != PN_FIXED_LIST ||
        pn_vector_column_of(column, &vectors, NULL) != PENNON_OK || vectors.is_multi ||
        vectors.dimension != model->dimension ||
        (model->metric == PN_HAMMING && vectors.element != PN_ELEMENT_UINT8))
        return pn_corrupt(in->error, "it does not hold vectors like its column's");
    model->element = vectors.element;
    model->code_width = model->dimension * pn_element_width(vectors.element);
    return PENNON_OK;
}

static pennon_status order_by_part(pn_vector_model *model, pennon_error *error) {
    size_t codes = (size_t)1 << model->bits, length = model->dimension / model->slices;
    float *by_part = PN_NEW(&model->arena, float, codes * model->dimension);
    if (!by_part) return pn_out_of_memory(error);
    for (size_t part = 0; part < model->dimension; part++) {
        const float *first = model->words + part / length * codes * length + part % length;
        for (size_t code = 0; code < codes; code++)
            by_part[part * codes + code] = first[code * length];
    }
    model->words_by_part = by_part;
    return PENNON_OK;
}

static pennon_status read_pq(pn_vector_model *model, pn_index_file *file, const json_t *json,
                             pn_json_reader *in) {
    KNOW_ONLY(in, json, "codebook_position", "nbits", "num_sub_vectors", "dimension",
              "codebook_tensor", "transposed");
    model->bits = pn_json_get_count(in, json, "nbits");
    model->slices = pn_json_get_count(in, json, "num_sub_vectors");
    model->is_interleaved = pn_json_flag_or(in, json, "transposed", false);
    uint64_t buffer = pn_json_count_or(in, json, "codebook_position", 0);
    PN_TRY(in->status);
    if (buffer == 0 || json_array_size(json_object_get(json, "codebook_tensor")))
        return pn_unread(in->error, "its codebook is stored in an old way");
    if (model->bits != 4 && model->bits != 8)
        return pn_unread(in->error, "its codes have %zu bits, not 4 or 8", model->bits);
    if (!model->slices || model->dimension % model->slices || model->slices * model->bits % 8)
        return pn_corrupt(in->error, "it cuts vectors of %zu numbers into %zu slices",
                          model->dimension, model->slices);
    model->code_width = model->slices * model->bits / 8;
    PN_TRY(fetch_floats(model, file, buffer, model->dimension << model->bits, &model->words,
                        in->error));
    return order_by_part(model, in->error);
}

/* The writer rounds down, so the middle of a code's interval is half a step above it. */
static pennon_status read_sq(pn_vector_model *model, const json_t *json, pn_json_reader *in) {
    KNOW_ONLY(in, json, "dim", "num_bits", "bounds");
    model->bits = pn_json_get_count(in, json, "num_bits");
    const json_t *bounds = pn_json_get(in, json, "bounds", JSON_OBJECT);
    PN_TRY(in->status);
    if (model->bits != 8)
        return pn_unread(in->error, "its codes have %zu bits, not 8", model->bits);
    const json_t *low = json_object_get(bounds, "start"), *high = json_object_get(bounds, "end");
    if (!json_is_number(low) || !json_is_number(high))
        return pn_unread(in->error, "its codes have no finite range");
    model->low = json_number_value(low);
    model->high = json_number_value(high);
    double step = (model->high - model->low) / 255;
    model->middle = (float)(model->low + 128 * step);
    model->step = (float)step;
    model->code_width = model->dimension;
    return PENNON_OK;
}

static pennon_status read_flips(pn_vector_model *model, const json_t *list, pennon_error *error) {
    size_t count = PN_RABIT_ROUNDS * model->code_width;
    if (json_array_size(list) != count) return pn_corrupt(error, "its rotation is malformed");
    uint8_t *flips = PN_NEW(&model->arena, uint8_t, count);
    if (!flips) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        flips[i] = (uint8_t)json_integer_value(json_array_get(list, i));
    model->rotation.flips = flips;
    return PENNON_OK;
}

static pennon_status check_rq_columns(const pn_vector_model *model, const pn_index_file *file,
                                      pennon_error *error) {
    PN_TRY(check_column(file, PN_RQ_BIASES, PN_FLOAT32, 0, error));
    PN_TRY(check_column(file, PN_RQ_SCALES, PN_FLOAT32, 0, error));
    if (model->bits == 1) return PENNON_OK;
    PN_TRY(check_column(file, PN_RQ_ERRORS, PN_FLOAT32, 0, error));
    PN_TRY(check_column(file, PN_RQ_FINE_BIASES, PN_FLOAT32, 0, error));
    PN_TRY(check_column(file, PN_RQ_FINE_SCALES, PN_FLOAT32, 0, error));
    return check_column(file, PN_RQ_EXTRA, PN_UINT8, pn_rq_extra_width(model), error);
}

static pennon_status read_rq(pn_vector_model *model, pn_index_file *file, const json_t *json,
                             pn_json_reader *in) {
    KNOW_ONLY(in, json, "rotate_mat_position", "fast_rotation_signs", "rotation_type", "code_dim",
              "num_bits", "packed", "query_estimator");
    model->bits = pn_json_get_count(in, json, "num_bits");
    model->is_interleaved = pn_json_flag_or(in, json, "packed", false);
    const char *estimator = pn_json_text_or(in, json, "query_estimator", "");
    const char *rotation = pn_json_text_or(in, json, "rotation_type", "matrix");
    uint64_t buffer = pn_json_count_or(in, json, "rotate_mat_position", 0);
    size_t dimension = pn_json_count_or(in, json, "code_dim", 0);
    PN_TRY(in->status);
    if (strcmp(estimator, "raw_query") != 0 || dimension != model->dimension || dimension % 8 ||
        model->bits < 1 || model->bits > 9)
        return pn_unread(in->error, "its codes are of a kind that is not read");
    model->rotation.dimension = dimension;
    model->code_width = dimension / 8;
    PN_TRY(check_rq_columns(model, file, in->error));
    if (strcmp(rotation, "fast") == 0)
        return read_flips(model, json_object_get(json, "fast_rotation_signs"), in->error);
    if (strcmp(rotation, "matrix") != 0) return pn_unread(in->error, "its rotation is not known");
    return fetch_floats(model, file, buffer, dimension * dimension, &model->rotation.matrix,
                        in->error);
}

static pennon_status read_parameters(pn_vector_model *model, pn_index_file *file,
                                     const json_t *json, pennon_error *error) {
    pn_json_reader in = {.arena = &model->arena, .error = error};
    PN_TRY(check_column(file, "_rowid", PN_UINT64, 0, error));
    switch (model->coding) {
    case PN_CODING_FLAT: return read_flat(model, file, json, &in);
    case PN_CODING_PQ: PN_TRY(read_pq(model, file, json, &in)); break;
    case PN_CODING_SQ: PN_TRY(read_sq(model, json, &in)); break;
    case PN_CODING_RQ: PN_TRY(read_rq(model, file, json, &in)); break;
    }
    return check_column(file, pn_coding_column(model->coding), PN_UINT8, model->code_width, error);
}

pennon_status pn_coding_read(pn_vector_model *model, pn_index_file *file, pennon_error *error) {
    pn_bytes text = pn_field_metadata(file->schema, PN_CODING_KEY);
    if (!text.data) return pn_unread(error, "it is laid out in an old way");
    json_t *list, *json = NULL;
    PN_TRY(pn_json_parse((const char *)text.data, text.size, &list, error));
    const json_t *inner = json_array_get(list, 0);
    pennon_status status =
        json_array_size(list) == 1 && json_is_string(inner)
            ? pn_json_parse(json_string_value(inner), json_string_length(inner), &json, error)
            : pn_unread(error, "its partitions are not all coded alike");
    if (status == PENNON_OK) status = read_parameters(model, file, json, error);
    json_decref(json);
    json_decref(list);
    return status;
}
