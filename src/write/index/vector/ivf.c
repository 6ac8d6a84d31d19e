/* A model is trained, or taken from an old segment. Under it the new rows become records, which are
 * sorted into partitions, joined by those of old segments, and written.
 *
 *   sample -> train -> encode -> shuffle -> assemble (hnsw) -> files */
#include "write/index/vector/ivf.h"

#include "base/wire/protobuf.h"
#include "format/index.h"
#include "index/vector/coding.h"
#include "runtime/context.h"
#include "vector/column.h"
#include "write/index/vector/encode.h"
#include "write/index/vector/files.h"
#include "write/index/vector/train.h"

static pennon_status write_segment(pn_ivf_parts *parts, pennon_error *error) {
    const pn_vector_model *model = parts->model;
    const size_t share = parts->build->table->context->memory_bytes / 4 + 1;
    parts->build->version = model->coding == PN_CODING_RQ ? 2 : 1;
    pn_record_layout_init(&parts->layout, model);
    PN_TRY(pn_shuffle_create(model->partition_count, parts->layout.size, share, &parts->new_rows,
                             error));
    pennon_status status =
        pn_ivf_encode_rows(parts->build, model, &parts->layout, parts->new_rows, error);
    if (status == PENNON_OK) status = pn_ivf_write_files(parts, share, error);
    pn_shuffle_destroy(parts->new_rows);
    return status;
}

static pennon_status build_anew(pn_index_build *build, pennon_error *error) {
    pn_ivf_settings settings;
    pn_vector_model model = {0};
    pennon_status status = pn_ivf_settings_read(build, &settings, &model, error);
    if (status == PENNON_OK) status = pn_ivf_train(build, &settings, &model, error);
    if (status == PENNON_OK) {
        pn_ivf_details_put(&build->details, &settings, &model);
        status = write_segment(
            &(pn_ivf_parts){.build = build, .model = &model, .hnsw = settings.hnsw}, error);
    }
    pn_arena_release(&model.arena);
    return status;
}

/* Our encoder stores floats, or the column's own numbers. */
static bool can_store_vectors(const pn_vector_model *model, const pn_field *column) {
    pn_vector_column vectors;
    if (model->coding != PN_CODING_FLAT || model->element == pn_model_element(model->element))
        return true;
    return pn_vector_column_of(column, &vectors, NULL) == PENNON_OK &&
           model->element == vectors.element && model->element != PN_ELEMENT_BFLOAT16;
}

/* PENNON_UNSUPPORTED says why it cannot be written again. The caller releases *out, which starts as
 * NULL, also after a failure. */
static pennon_status load_model(const pn_snapshot *table, const pn_segment *segment,
                                pn_vector_model **out, pennon_error *error) {
    pn_proto_field at[PN_INDEX_ENTRY_FIELDS + 1];
    if (!pn_proto_fields(segment->entry, at, PN_COUNT(at)))
        return pn_corrupt(error, "an index's entry is malformed");
    pn_cursor ids = pn_cursor_over(at[PN_INDEX_ENTRY_FIELDS].varints);
    const pn_field *column = pn_snapshot_field(table, (int32_t)pn_cursor_varint(&ids));
    if (!column) return pn_unread(error, "its column is gone");
    pn_workspace work;
    pn_workspace_init(&work, table->context->memory);
    const pennon_status status = pn_vector_model_load(table, segment, column, &work, out, error);
    pn_workspace_release(&work);
    if (status == PENNON_NOT_FOUND && segment->covered_rows == 0)
        return pn_unread(error, "it was never trained");
    PN_TRY(status);
    if ((*out)->obstacle) return pn_unread(error, "%s", (*out)->obstacle);
    pn_vector_column vectors;
    if (pn_vector_column_of(column, &vectors, NULL) == PENNON_OK && vectors.is_multi)
        return pn_unread(error, "Pennon builds no multivector index");
    if (!can_store_vectors(*out, column))
        return pn_unread(error, "it holds numbers of a type that is not written");
    return PENNON_OK;
}

static bool are_equal(const void *a, const void *b, size_t size) {
    return a && b ? memcmp(a, b, size) == 0 : a == b;
}

static bool code_alike(const pn_vector_model *a, const pn_vector_model *b) {
    const size_t row = a->dimension * (a->metric == PN_HAMMING ? 1 : sizeof(float));
    return strcmp(a->type, b->type) == 0 && a->metric == b->metric &&
           a->partition_count == b->partition_count && a->code_width == b->code_width &&
           a->bits == b->bits && a->element == b->element && a->low == b->low &&
           a->high == b->high && are_equal(a->centroids, b->centroids, a->partition_count * row) &&
           are_equal(a->words, b->words, row << a->bits) &&
           are_equal(a->rotation.matrix, b->rotation.matrix, a->dimension * row) &&
           are_equal(a->rotation.flips, b->rotation.flips, PN_RABIT_ROUNDS * a->code_width);
}

static pennon_status can_merge(const pn_snapshot *table, const pn_segment *model,
                               const pn_segment *other, bool *out, pennon_error *error) {
    pn_vector_model *first = NULL, *second = NULL;
    pennon_status status = load_model(table, model, &first, error);
    if (status == PENNON_OK) status = load_model(table, other, &second, error);
    *out = status == PENNON_OK && code_alike(first, second);
    pn_vector_model_release(first);
    pn_vector_model_release(second);
    return status == PENNON_UNSUPPORTED && model != other ? PENNON_OK : status;
}

static pennon_status merge(pn_index_build *build, const pn_old_segments *old, pennon_error *error) {
    pn_vector_model *model = NULL,
                    **others = PN_NEW(&build->arena, pn_vector_model *, old->count + 1);
    if (!others) return pn_out_of_memory(error);
    pennon_status status = load_model(old->table, old->model, &model, error);
    for (size_t i = 0; status == PENNON_OK && i < old->count; i++) {
        status = load_model(old->table, old->segments[i], &others[i], error);
        if (status == PENNON_OK && !code_alike(model, others[i]))
            status = pn_unread(error, "its segments were trained apart");
    }
    if (status == PENNON_OK) {
        pn_proto_put_raw(&build->details, old->model->details);
        status = write_segment(&(pn_ivf_parts){build, model,
                                               pn_hnsw_settings_of(old->model->details), .old = old,
                                               .old_count = old->count, .old_models = others},
                               error);
    }
    for (size_t i = 0; i < old->count; i++) pn_vector_model_release(others[i]);
    pn_vector_model_release(model);
    return status;
}

#define IVF "metric", "num_partitions", "target_partition_size", "sample_rate", "max_iters", "seed"
#define HNSW "m", "ef_construction", "max_level"
#define PQ "num_sub_vectors", "num_bits"

#define BUILDER(name, ...)                                                                      \
    {                                                                                           \
        name, PN_INDEX_VECTOR, "/lance.index.pb.VectorIndexDetails",                            \
            (const char *const[]){__VA_ARGS__, NULL}, .prefers_ids = true, .build = build_anew, \
                                                      .merge = merge, .can_merge = can_merge    \
    }

const pn_index_builder pn_ivf_flat_builder = BUILDER("IVF_FLAT", IVF);
const pn_index_builder pn_ivf_pq_builder = BUILDER("IVF_PQ", IVF, PQ);
const pn_index_builder pn_ivf_sq_builder = BUILDER("IVF_SQ", IVF, "num_bits");
const pn_index_builder pn_ivf_rq_builder = BUILDER("IVF_RQ", IVF, "num_bits");
const pn_index_builder pn_ivf_hnsw_flat_builder = BUILDER("IVF_HNSW_FLAT", IVF, HNSW);
const pn_index_builder pn_ivf_hnsw_pq_builder = BUILDER("IVF_HNSW_PQ", IVF, HNSW, PQ);
const pn_index_builder pn_ivf_hnsw_sq_builder = BUILDER("IVF_HNSW_SQ", IVF, HNSW, "num_bits");
