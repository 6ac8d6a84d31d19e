/* Both layouts end in the u64 position of a message, u16 0, u16 minor and "LANC". A message is led
 * by its u32 size.
 *
 *   minor 0 or 1   an Index, whose VectorIndex has the metric, numbered as ours are
 *   minor 2        a data file's Metadata, with the position of a Manifest. The metadata of its
 *                  schema has JSON under "lance:index", as that of today's layout has. */
#include "index/vector/legacy.h"

#include "base/wire/protobuf.h"
#include "table/files.h"

enum { FOOTER_SIZE = 16, LAST_MINOR = 2 };
enum { INDEX_VECTOR = 5, VECTOR_METRIC = 4, METADATA_MANIFEST = 1, MANIFEST_METADATA = 5 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };

static pennon_status read_message(pn_object *file, uint64_t position, pn_buffer *out,
                                  pennon_error *error) {
    PN_TRY(pn_object_read(file, position, sizeof(uint32_t), out, error));
    return pn_object_read(file, position + sizeof(uint32_t), pn_load(out->data, sizeof(uint32_t)),
                          out, error);
}

static pennon_status read_index(pn_bytes message, pn_vector_model *model, pennon_error *error) {
    const pn_bytes vector = pn_proto_bytes(message, INDEX_VECTOR);
    pn_proto_field at[VECTOR_METRIC + 1];
    if (!vector.size || !pn_proto_fields(vector, at, PN_COUNT(at)) ||
        at[VECTOR_METRIC].value > PN_HAMMING)
        return pn_corrupt(error, "it does not state a metric");
    model->type = "IVF_PQ";
    model->metric = (pn_metric)at[VECTOR_METRIC].value;
    model->has_metric = true;
    return PENNON_OK;
}

static pennon_status read_manifest(pn_object *file, pn_buffer *message, pn_vector_model *model,
                                   pennon_error *error) {
    pn_proto_field at[METADATA_MANIFEST + 1];
    if (!pn_proto_fields(pn_buffer_bytes(message), at, PN_COUNT(at)))
        return pn_corrupt(error, "its metadata is malformed");
    PN_TRY(read_message(file, at[METADATA_MANIFEST].value, message, error));
    pn_cursor in = pn_cursor_over(pn_buffer_bytes(message));
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == MANIFEST_METADATA &&
            pn_bytes_equal(pn_proto_bytes(field.bytes, ENTRY_KEY), pn_bytes_of(PN_INDEX_KEY)))
            return pn_vector_model_name(model, pn_proto_bytes(field.bytes, ENTRY_VALUE), error);
    }
    return PENNON_OK;
}

static pennon_status describe(pn_object *file, pn_buffer *bytes, pn_vector_model *model,
                              bool *is_legacy, pennon_error *error) {
    const uint64_t size = pn_object_size(file);
    if (size < FOOTER_SIZE) return PENNON_OK;
    PN_TRY(pn_object_read(file, size - FOOTER_SIZE, FOOTER_SIZE, bytes, error));
    pn_cursor footer = pn_cursor_over(pn_buffer_bytes(bytes));
    const uint64_t position = pn_cursor_u64le(&footer);
    const uint16_t major = pn_cursor_u16le(&footer), minor = pn_cursor_u16le(&footer);
    *is_legacy = major == 0 && minor <= LAST_MINOR &&
                 pn_bytes_equal(pn_cursor_rest(&footer), pn_bytes_of("LANC"));
    if (!*is_legacy) return PENNON_OK;
    PN_TRY(read_message(file, position, bytes, error));
    return minor == LAST_MINOR ? read_manifest(file, bytes, model, error)
                               : read_index(pn_buffer_bytes(bytes), model, error);
}

pennon_status pn_legacy_index_describe(const pn_snapshot *snapshot, const pn_segment *segment,
                                       pn_traffic *traffic, pn_vector_model *model, bool *is_legacy,
                                       pennon_error *error) {
    *is_legacy = false;
    const char *location = pn_arena_format(&model->arena, "%s/" PN_GRAPH_FILE, segment->directory);
    if (!location) return pn_out_of_memory(error);
    pn_object *file;
    PN_TRY(pn_snapshot_open_file(snapshot, location, 0, traffic, &file, error));
    pn_buffer bytes = {0};
    pennon_status status = describe(file, &bytes, model, is_legacy, error);
    pn_buffer_release(&bytes);
    pn_object_close(file);
    return status;
}
