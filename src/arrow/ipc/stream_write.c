/* Writes the Arrow IPC stream format: a schema, then batches, each after those of its dictionaries
 * that have changed. Every message is
 *
 *   u32 0xffffffff, u32 the size of the metadata (0 ends the stream)
 *   metadata   Message: version, header tag, header, size of the body
 *              RecordBatch: rows, (length, nulls) of each array, (offset, size) of each buffer
 *              DictionaryBatch: id, RecordBatch
 *   body       the buffers, each padded to 8 bytes
 *
 * The buffers go from the batch to the callback without a copy. */
#include "pennon/ipc.h"

#include <errno.h>

#include "arrow/import.h"
#include "arrow/ipc/message.h"
#include "arrow/ipc/schema.h"

enum { METADATA_V5 = 4, ALIGNMENT = 8 };

static const uint64_t zeros[1];

typedef struct pair {
    uint64_t first, second;
} pair;

/* The arrays of one message, flattened. */
typedef struct body {
    pn_buffer nodes;   /* pairs: length, nulls */
    pn_buffer extents; /* pairs: offset, size */
    pn_buffer pieces;  /* the pn_bytes of each extent */
    uint64_t size;
} body;

struct pennon_ipc_writer {
    pennon_write_fn write;
    void *user;
    bool is_over; /* finished or failed */
    pn_arena arena;
    pn_field schema;
    pn_flat_builder metadata;
    body body;
    /* Each dictionary as it was last sent. Its address would not tell, since memory is reused. */
    pn_buffer *sent;
    size_t dictionary_count;
};

static size_t offset_width(pn_type_id id) {
    if (id == PN_STRING || id == PN_BINARY || id == PN_LIST || id == PN_MAP) return 4;
    return id == PN_LARGE_STRING || id == PN_LARGE_BINARY || id == PN_LARGE_LIST ? 8 : 0;
}

static int64_t buffer_count(pn_type_id id) {
    if (id == PN_NULL) return 0;
    if (id == PN_STRUCT || id == PN_FIXED_LIST) return 1;
    return pn_is_string(id) || pn_is_binary(id) ? 3 : 2;
}

static pennon_status check_layout(const pn_type *type, const struct ArrowArray *array,
                                  pennon_error *error) {
    bool is_encoded = type->id == PN_DICTIONARY;
    size_t child_count = is_encoded ? 0 : type->child_count;
    if (!array || !array->release || array->length < 0 ||
        array->n_buffers < buffer_count(type->id) || (type->id != PN_NULL && !array->buffers) ||
        array->n_children != (int64_t)child_count || (child_count && !array->children) ||
        is_encoded != (array->dictionary != NULL))
        return pn_invalid(error, "the batch has no array of %s where the schema has one",
                          pn_type_name(type).text);
    if (array->offset != 0)
        return pn_invalid(error, "the batch has an array whose offset is not 0");
    for (size_t i = 0; i < type->child_count; i++)
        PN_TRY(check_layout(&type->children[i].type,
                            is_encoded ? array->dictionary : array->children[i], error));
    return PENNON_OK;
}

static pennon_status add_buffer(body *to, const void *data, uint64_t size, pennon_error *error) {
    if (size && !data) return pn_invalid(error, "the batch lacks a buffer");
    PN_TRY(pn_buffer_append(&to->extents, &(pair){to->size, size}, sizeof(pair), error));
    to->size += pn_round_up(size, ALIGNMENT);
    return pn_buffer_append(&to->pieces, &(pn_bytes){data, size}, sizeof(pn_bytes), error);
}

static pennon_status add_node(body *to, const pn_type *type, const struct ArrowArray *array,
                              uint64_t rows, pennon_error *error) {
    if (type->id == PN_NULL)
        return pn_buffer_append(&to->nodes, &(pair){rows, rows}, sizeof(pair), error);
    const uint8_t *validity = array->null_count != 0 ? array->buffers[0] : NULL;
    uint64_t nulls = validity ? rows - pn_bitmap_count(validity, 0, rows) : 0;
    PN_TRY(pn_buffer_append(&to->nodes, &(pair){rows, nulls}, sizeof(pair), error));
    return add_buffer(to, validity, nulls ? pn_bitmap_size(rows) : 0, error);
}

/* Adds the first `rows` rows. A child may be longer than its parent needs. */
static pennon_status add_array(body *to, const pn_type *type, const struct ArrowArray *array,
                               uint64_t rows, pennon_error *error) {
    if (rows > (uint64_t)array->length)
        return pn_invalid(error, "the batch has an array that is shorter than its parent needs");
    PN_TRY(add_node(to, type, array, rows, error));
    if (type->id == PN_NULL) return PENNON_OK;
    if (type->id == PN_BOOL) return add_buffer(to, array->buffers[1], pn_bitmap_size(rows), error);
    if (type->id == PN_DICTIONARY)
        return add_buffer(to, array->buffers[1], rows * pn_type_width(&(pn_type){.id = type->key}),
                          error);

    uint64_t below = type->id == PN_FIXED_LIST ? pn_times(rows, type->size) : rows;
    size_t width = offset_width(type->id);
    if (width > 0) {
        const void *offsets = rows ? array->buffers[1] : zeros;
        PN_TRY(add_buffer(to, offsets, (rows + 1) * width, error));
        below = pn_uint_at(offsets, width, rows);
        if (type->child_count == 0) return add_buffer(to, array->buffers[2], below, error);
    } else if (buffer_count(type->id) == 2) {
        return add_buffer(to, array->buffers[1], rows * pn_type_width(type), error);
    }
    for (size_t i = 0; i < type->child_count; i++)
        PN_TRY(add_array(to, &type->children[i].type, array->children[i], below, error));
    return PENNON_OK;
}

static void clear_body(body *b) { b->nodes.size = b->extents.size = b->pieces.size = b->size = 0; }
static size_t piece_count(const body *b) { return b->pieces.size / sizeof(pn_bytes); }
static pn_bytes piece_at(const body *b, size_t i) { return ((const pn_bytes *)b->pieces.data)[i]; }

static pennon_status emit(pennon_ipc_writer *writer, const void *bytes, size_t size,
                          pennon_error *error) {
    int cause = size ? writer->write(writer->user, bytes, size) : 0;
    if (cause == 0) return PENNON_OK;
    if (cause == ENOMEM) return pn_out_of_memory(error);
    return pn_fail(error, PENNON_STORAGE, "cannot write the Arrow stream: %s", strerror(cause));
}

static pennon_status emit_prefix(pennon_ipc_writer *writer, size_t metadata_size,
                                 pennon_error *error) {
    const uint32_t prefix[] = {UINT32_MAX, (uint32_t)metadata_size};
    return emit(writer, prefix, sizeof prefix, error);
}

/* Starts the metadata for the present body, and returns the link to its header. */
static size_t start_message(pennon_ipc_writer *writer, pn_ipc_tag tag) {
    pn_flat_slot slots[] = {pn_flat_scalar(2, METADATA_V5), pn_flat_scalar(1, tag), pn_flat_link(),
                            pn_flat_scalar(8, writer->body.size)};
    pn_flat_start(&writer->metadata);
    pn_flat_add_table(&writer->metadata, PN_FLAT_ROOT, slots, PN_COUNT(slots));
    return slots[2].at;
}

static pennon_status emit_message(pennon_ipc_writer *writer, pennon_error *error) {
    pn_bytes metadata;
    PN_TRY(pn_flat_finish(&writer->metadata, &metadata, error));
    PN_TRY(emit_prefix(writer, metadata.size, error));
    PN_TRY(emit(writer, metadata.data, metadata.size, error));
    for (size_t i = 0; i < piece_count(&writer->body); i++) {
        pn_bytes piece = piece_at(&writer->body, i);
        PN_TRY(emit(writer, piece.data, piece.size, error));
        PN_TRY(emit(writer, zeros, pn_round_up(piece.size, ALIGNMENT) - piece.size, error));
    }
    return PENNON_OK;
}

static pennon_status emit_record_batch(pennon_ipc_writer *writer, size_t link, int64_t rows,
                                       pennon_error *error) {
    pn_bytes nodes = pn_buffer_bytes(&writer->body.nodes);
    pn_bytes extents = pn_buffer_bytes(&writer->body.extents);
    pn_flat_slot slots[] = {pn_flat_scalar(8, (uint64_t)rows), pn_flat_link(), pn_flat_link()};
    pn_flat_add_table(&writer->metadata, link, slots, PN_COUNT(slots));
    pn_flat_add_structs(&writer->metadata, slots[1].at, nodes, nodes.size / sizeof(pair));
    pn_flat_add_structs(&writer->metadata, slots[2].at, extents, extents.size / sizeof(pair));
    return emit_message(writer, error);
}

/* What identifies a body: its nodes, its extents, then its pieces. */
static pn_bytes body_part(const body *b, size_t i) {
    return i < 2 ? pn_buffer_bytes(i ? &b->extents : &b->nodes) : piece_at(b, i - 2);
}

static bool body_equals(const body *b, const pn_buffer *copy) {
    size_t at = 0;
    for (size_t i = 0; i < 2 + piece_count(b); i++) {
        pn_bytes part = body_part(b, i);
        if (!pn_within(at, part.size, copy->size) ||
            !pn_bytes_equal(part, (pn_bytes){copy->data + at, part.size}))
            return false;
        at += part.size;
    }
    return true;
}

static pennon_status copy_body(const body *b, pn_buffer *copy, pennon_error *error) {
    for (size_t i = 0; i < 2 + piece_count(b); i++)
        PN_TRY(pn_buffer_append(copy, body_part(b, i).data, body_part(b, i).size, error));
    return PENNON_OK;
}

/* How far a walk over a batch's dictionaries has come. */
typedef struct dictionary_walk {
    size_t next_id;
    size_t written;
} dictionary_walk;

/* A dictionary comes after those within its values, and again whenever one of them does. */
static pennon_status emit_dictionaries(pennon_ipc_writer *writer, const pn_type *type,
                                       const struct ArrowArray *array, dictionary_walk *walk,
                                       pennon_error *error) {
    if (type->id != PN_DICTIONARY) {
        for (size_t i = 0; i < type->child_count; i++)
            PN_TRY(emit_dictionaries(writer, &type->children[i].type, array->children[i], walk,
                                     error));
        return PENNON_OK;
    }
    const pn_type *value_type = &type->children[0].type;
    const struct ArrowArray *values = array->dictionary;
    size_t id = walk->next_id++, written_before = walk->written;
    PN_TRY(emit_dictionaries(writer, value_type, values, walk, error));
    clear_body(&writer->body);
    PN_TRY(add_array(&writer->body, value_type, values, (uint64_t)values->length, error));
    if (walk->written == written_before && body_equals(&writer->body, &writer->sent[id]))
        return PENNON_OK;

    walk->written++;
    writer->sent[id].size = 0;
    pn_flat_slot slots[] = {pn_flat_scalar(8, id), pn_flat_link()};
    pn_flat_add_table(&writer->metadata, start_message(writer, PN_IPC_DICTIONARY), slots,
                      PN_COUNT(slots));
    PN_TRY(emit_record_batch(writer, slots[1].at, values->length, error));
    return copy_body(&writer->body, &writer->sent[id], error);
}

static pennon_status count_dictionaries(const pn_type *type, size_t *count, pennon_error *error) {
    if (type->id == PN_DICTIONARY && type->children[0].type.id == PN_DICTIONARY)
        return pn_unsupported(error, PENNON_REASON_TYPE, "Arrow IPC cannot express %s",
                              pn_type_name(type).text);
    *count += type->id == PN_DICTIONARY;
    for (size_t i = 0; i < type->child_count; i++)
        PN_TRY(count_dictionaries(&type->children[i].type, count, error));
    return PENNON_OK;
}

static pennon_status start_stream(pennon_ipc_writer *writer, const struct ArrowSchema *schema,
                                  pennon_error *error) {
    size_t count = 0;
    PN_TRY(pn_import_schema(&writer->arena, schema, &writer->schema, error));
    PN_TRY(count_dictionaries(&writer->schema.type, &count, error));
    writer->sent = PN_NEW(&writer->arena, pn_buffer, count);
    if (!writer->sent) return pn_out_of_memory(error);
    writer->dictionary_count = count;
    pn_ipc_add_schema(&writer->metadata, start_message(writer, PN_IPC_SCHEMA), &writer->schema);
    return emit_message(writer, error);
}

pennon_status pennon_ipc_writer_open(const struct ArrowSchema *schema, pennon_write_fn write,
                                     void *user, pennon_ipc_writer **out, pennon_error *error) {
    *out = NULL;
    pennon_ipc_writer *writer = pn_calloc(1, sizeof *writer);
    if (!writer) return pn_out_of_memory(error);
    writer->write = write;
    writer->user = user;
    pennon_status status = start_stream(writer, schema, error);
    if (status == PENNON_OK) {
        *out = writer;
    } else {
        pennon_ipc_writer_close(writer);
    }
    return status;
}

static pennon_status check_open(const pennon_ipc_writer *writer, pennon_error *error) {
    if (writer->is_over) return pn_invalid(error, "the Arrow stream has ended or failed");
    return PENNON_OK;
}

static pennon_status emit_batch(pennon_ipc_writer *writer, const struct ArrowArray *batch,
                                pennon_error *error) {
    const pn_type *columns = &writer->schema.type;
    PN_TRY(check_layout(columns, batch, error));
    PN_TRY(emit_dictionaries(writer, columns, batch, &(dictionary_walk){0}, error));
    clear_body(&writer->body);
    for (size_t i = 0; i < columns->child_count; i++)
        PN_TRY(add_array(&writer->body, &columns->children[i].type, batch->children[i],
                         (uint64_t)batch->length, error));
    return emit_record_batch(writer, start_message(writer, PN_IPC_RECORDS), batch->length, error);
}

pennon_status pennon_ipc_writer_write(pennon_ipc_writer *writer, const struct ArrowArray *batch,
                                      pennon_error *error) {
    PN_TRY(check_open(writer, error));
    pennon_status status = emit_batch(writer, batch, error);
    writer->is_over = status != PENNON_OK;
    return status;
}

pennon_status pennon_ipc_writer_finish(pennon_ipc_writer *writer, pennon_error *error) {
    PN_TRY(check_open(writer, error));
    writer->is_over = true;
    return emit_prefix(writer, 0, error);
}

void pennon_ipc_writer_close(pennon_ipc_writer *writer) {
    if (!writer) return;
    for (size_t i = 0; i < writer->dictionary_count; i++) pn_buffer_release(&writer->sent[i]);
    pn_buffer_release(&writer->body.nodes);
    pn_buffer_release(&writer->body.extents);
    pn_buffer_release(&writer->body.pieces);
    pn_flat_release(&writer->metadata);
    pn_arena_release(&writer->arena);
    pn_free(writer);
}
