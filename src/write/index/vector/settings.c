#include "write/index/vector/settings.h"

#include <strings.h>

#include "base/wire/protobuf.h"
#include "index/vector/messages.h"
#include "vector/column.h"

enum {
    MOST_PARTITIONS = 1 << 20,
    MOST_LINKS = 512,
    MOST_BEAM_WIDTH = 1 << 16,
    MOST_GRAPH_BYTES = 512 << 20, /* that the default partition takes while its graph is built */
};

static const pn_hnsw_settings HNSW_DEFAULTS = {.links = 20, .beam_width = 150, .most_levels = 7};

/* With any other index on a table, Lance's optimize_indices can fail for all of them. */
static pennon_status check_lance_can_use(const char *column, pn_vector_space space,
                                         pennon_error *error) {
    const char *kind = NULL;
    if (space.element == PN_ELEMENT_BFLOAT16) kind = "bfloat16";
    if (space.element == PN_ELEMENT_INT8) kind = "int8";
    if (space.element == PN_ELEMENT_UINT8 && space.metric != PN_HAMMING)
        kind = "uint8 under any metric but hamming";
    if (!kind) return PENNON_OK;
    return pn_fail(error, PENNON_UNSUPPORTED,
                   "Lance cannot use an index on vectors of %s; search column '%s' without one, or "
                   "store it as float16 or float32",
                   kind, column);
}

static pennon_status read_space(const pn_index_build *build, const pn_vector_model *model,
                                pn_vector_space *out, pennon_error *error) {
    pn_vector_column column;
    PN_TRY(pn_vector_column_of(&build->column, &column, error));
    if (column.is_multi)
        return pn_unsupported(error, PENNON_REASON_TYPE,
                              "column '%s' holds several vectors in a row, and Pennon builds no "
                              "multivector index; build it with pylance, or search without one",
                              column.name);
    if (!column.dimension)
        return pn_invalid(error,
                          "column '%s' holds %s; a vector index needs a fixed-size list, "
                          "so write the table with a schema that declares one",
                          column.name, pn_type_name(&build->column.type).text);
    *out = (pn_vector_space){.element = column.element, .dimension = column.dimension};
    const char *metric = pn_index_setting(build, "metric");
    if (metric && strcasecmp(metric, "euclidean") == 0) metric = "l2";
    PN_TRY(pn_metric_for(&build->column, metric, 0, &out->metric, error));
    PN_TRY(check_lance_can_use(column.name, *out, error));
    if (out->metric == PN_HAMMING && model->coding != PN_CODING_FLAT)
        return pn_invalid(error,
                          "%s cannot index under the hamming metric; use IVF_FLAT or IVF_HNSW_FLAT",
                          model->type);
    return PENNON_OK;
}

/* About a byte for every 16 parts, and at least 8 bytes where there are parts enough. */
static size_t default_slices(size_t dimension, size_t bits) {
    size_t slices = pn_min(dimension, pn_max(pn_div_up(dimension, 16), 8) * 8 / bits);
    while (slices < dimension && (dimension % slices || slices * bits % 8)) slices++;
    return slices;
}

static pennon_status read_pq(const pn_index_build *build, pn_vector_model *model,
                             pennon_error *error) {
    uint64_t bits = 8;
    PN_TRY(pn_index_setting_number(build, "num_bits", 0, UINT64_MAX, &bits, error));
    if (bits != 4 && bits != 8)
        return pn_invalid(error, "num_bits is %" PRIu64 "; %s takes 4 or 8", bits, model->type);
    uint64_t slices = default_slices(model->dimension, bits);
    PN_TRY(pn_index_setting_number(build, "num_sub_vectors", 1, model->dimension, &slices, error));
    if (model->dimension % slices)
        return pn_invalid(error,
                          "num_sub_vectors is %" PRIu64 ", which does not divide the %zu numbers "
                          "of a vector",
                          slices, model->dimension);
    if (slices * bits % 8)
        return pn_invalid(error, "num_sub_vectors is %" PRIu64 "; with 4 bits it must be even",
                          slices);
    model->bits = bits;
    model->slices = slices;
    model->code_width = slices * bits / 8;
    return PENNON_OK;
}

static pennon_status read_sq(const pn_index_build *build, pn_vector_model *model,
                             pennon_error *error) {
    uint64_t bits = 8;
    PN_TRY(pn_index_setting_number(build, "num_bits", 0, UINT64_MAX, &bits, error));
    if (bits != 8)
        return pn_invalid(error, "num_bits is %" PRIu64 "; %s takes only 8", bits, model->type);
    model->bits = bits;
    model->code_width = model->dimension;
    return PENNON_OK;
}

static pennon_status read_rq(const pn_index_build *build, pn_vector_model *model,
                             pennon_error *error) {
    uint64_t bits = 5;
    PN_TRY(pn_index_setting_number(build, "num_bits", 1, 9, &bits, error));
    if (model->dimension % 8)
        return pn_invalid(error, "%s needs vectors of a multiple of 8 numbers, and these have %zu",
                          model->type, model->dimension);
    model->bits = bits;
    model->code_width = model->dimension / 8;
    return PENNON_OK;
}

static pennon_status read_coding(const pn_index_build *build, pn_vector_space space,
                                 pn_vector_model *model, pennon_error *error) {
    model->metric = space.metric;
    model->dimension = space.dimension;
    switch (model->coding) {
    case PN_CODING_PQ: return read_pq(build, model, error);
    case PN_CODING_SQ: return read_sq(build, model, error);
    case PN_CODING_RQ: return read_rq(build, model, error);
    case PN_CODING_FLAT: break;
    }
    model->element = space.element;
    model->code_width = space.dimension * pn_element_width(model->element);
    return PENNON_OK;
}

static pennon_status read_hnsw(const pn_index_build *build, pn_hnsw_settings *out,
                               pennon_error *error) {
    PN_TRY(pn_index_setting_number(build, "m", 2, MOST_LINKS, &out->links, error));
    out->beam_width = pn_max(out->beam_width, out->links);
    PN_TRY(pn_index_setting_number(build, "ef_construction", out->links, MOST_BEAM_WIDTH,
                                   &out->beam_width, error));
    return pn_index_setting_number(build, "max_level", 1, PN_MOST_LEVELS, &out->most_levels, error);
}

/* Lance's, but for graphs that would take too much memory. */
static uint64_t default_partition_size(const pn_ivf_settings *settings,
                                       const pn_vector_model *model) {
    if (!model->has_graph) return model->coding == PN_CODING_FLAT ? 4096 : 8192;
    const size_t row_bytes = 2 * model->code_width + pn_hnsw_node_bytes(settings->hnsw) +
                             (model->coding == PN_CODING_SQ ? 0 : pn_point_parts(settings->space));
    return pn_min(1 << 20, pn_div_up(MOST_GRAPH_BYTES, row_bytes));
}

pennon_status pn_ivf_settings_read(const pn_index_build *build, pn_ivf_settings *out,
                                   pn_vector_model *model, pennon_error *error) {
    *out = (pn_ivf_settings){.sample_rate = 256, .most_rounds = 50, .hnsw = HNSW_DEFAULTS};
    pn_vector_model_set_type(model, build->builder->type);
    PN_TRY(read_space(build, model, &out->space, error));
    PN_TRY(read_coding(build, out->space, model, error));
    PN_TRY(read_hnsw(build, &out->hnsw, error));
    if (pn_index_setting(build, "num_partitions") &&
        pn_index_setting(build, "target_partition_size"))
        return pn_invalid(error, "give num_partitions or target_partition_size, not both");
    out->partition_size = default_partition_size(out, model);
    PN_TRY(pn_index_setting_number(build, "num_partitions", 1, MOST_PARTITIONS, &out->partitions,
                                   error));
    PN_TRY(pn_index_setting_number(build, "target_partition_size", 1, UINT32_MAX,
                                   &out->partition_size, error));
    PN_TRY(pn_index_setting_number(build, "sample_rate", 2, 1 << 20, &out->sample_rate, error));
    PN_TRY(pn_index_setting_number(build, "max_iters", 1, 1 << 20, &out->most_rounds, error));
    PN_TRY(pn_index_setting_number(build, "seed", 0, UINT64_MAX, &out->seed, error));
    out->hnsw.seed = out->seed;
    return PENNON_OK;
}

void pn_ivf_details_put(pn_proto_writer *out, const pn_ivf_settings *settings,
                        const pn_vector_model *model) {
    static const uint32_t CODINGS[] = {[PN_CODING_FLAT] = PN_VECTOR_DETAILS_FLAT,
                                       [PN_CODING_PQ] = PN_VECTOR_DETAILS_PQ,
                                       [PN_CODING_SQ] = PN_VECTOR_DETAILS_SQ,
                                       [PN_CODING_RQ] = PN_VECTOR_DETAILS_RQ};
    pn_proto_put_nonzero(out, PN_VECTOR_DETAILS_METRIC, model->metric);
    pn_proto_put_uint(out, PN_VECTOR_DETAILS_PARTITION_SIZE, settings->partition_size);
    if (model->has_graph) {
        const size_t hnsw = pn_proto_begin(out, PN_VECTOR_DETAILS_HNSW);
        pn_proto_put_uint(out, PN_HNSW_DETAILS_LINKS, settings->hnsw.links);
        pn_proto_put_uint(out, PN_HNSW_DETAILS_BEAM_WIDTH, settings->hnsw.beam_width);
        pn_proto_put_uint(out, PN_HNSW_DETAILS_LEVELS, settings->hnsw.most_levels);
        pn_proto_end(out, hnsw);
    }
    const size_t coding = pn_proto_begin(out, CODINGS[model->coding]);
    pn_proto_put_nonzero(out, PN_CODING_DETAILS_BITS, model->bits);
    pn_proto_put_nonzero(out, PN_PQ_DETAILS_SLICES, model->slices);
    pn_proto_end(out, coding);
}

static void adopt(uint64_t stored, uint64_t least, uint64_t most, uint64_t *setting) {
    if (stored >= least && stored <= most) *setting = stored;
}

pn_hnsw_settings pn_hnsw_settings_of(pn_bytes details) {
    pn_hnsw_settings out = HNSW_DEFAULTS;
    pn_proto_field at[PN_HNSW_DETAILS_LEVELS + 1];
    if (!pn_proto_fields(pn_proto_bytes(details, PN_VECTOR_DETAILS_HNSW), at, PN_COUNT(at)))
        return out;
    adopt(at[PN_HNSW_DETAILS_LINKS].value, 2, MOST_LINKS, &out.links);
    adopt(at[PN_HNSW_DETAILS_BEAM_WIDTH].value, 1, MOST_BEAM_WIDTH, &out.beam_width);
    adopt(at[PN_HNSW_DETAILS_LEVELS].value, 1, PN_MOST_LEVELS, &out.most_levels);
    out.beam_width = pn_max(out.beam_width, out.links);
    return out;
}
