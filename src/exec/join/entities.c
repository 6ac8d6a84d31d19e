#include "exec/join/entities.h"

#include <errno.h>

#include "arrow/export.h"
#include "arrow/import.h"
#include "arrow/select.h"
#include "base/cursor.h"
#include "compute/keys.h"
#include "pennon/ipc.h"
#include "runtime/cancel_scope.h"

/* A long batch is copied in slices, between which the read can be cancelled. */
enum { SLICE_ROWS = 256 << 10 };

/* The entities may have columns of any type, so only the keys and the time, in that order, are
 * imported: through a schema and a batch that borrow those children. */
typedef struct entity_reader {
    pn_entities *out;
    pn_memory *memory;
    pn_arena arena;
    struct ArrowSchema given, chosen;
    size_t *positions; /* of the chosen columns among the given */
    struct ArrowArray **children;
} entity_reader;

/* The given columns by their names alone. */
static pennon_status list_names(entity_reader *reader, pn_type *out, pennon_error *error) {
    const struct ArrowSchema *given = &reader->given;
    if (!given->release || !given->format || strcmp(given->format, "+s") != 0 ||
        given->n_children < 0 || (given->n_children && !given->children))
        return pn_invalid(error, "it must be a table, whose rows are structs");
    pn_field *fields = PN_NEW(&reader->arena, pn_field, (size_t)given->n_children);
    if (!fields) return pn_out_of_memory(error);
    *out = (pn_type){.id = PN_STRUCT, .child_count = (size_t)given->n_children, .children = fields};
    for (size_t i = 0; i < out->child_count; i++)
        fields[i].name =
            given->children[i] && given->children[i]->name ? given->children[i]->name : "";
    return PENNON_OK;
}

static pennon_status find_column(const pn_type *names, const char *name, size_t *out,
                                 pennon_error *error) {
    const pn_field *found = pn_struct_find(names, name, "column", error);
    if (!found) return PENNON_INVALID_ARGUMENT;
    for (size_t i = 0; i < names->child_count; i++) {
        if (&names->children[i] != found && strcmp(names->children[i].name, found->name) == 0)
            return pn_invalid(error, "there are two columns named '%s'", found->name);
    }
    *out = (size_t)(found - names->children);
    return PENNON_OK;
}

static pennon_status choose_columns(entity_reader *reader, const char *const *wanted, size_t count,
                                    pennon_error *error) {
    pn_type names;
    PN_TRY(list_names(reader, &names, error));
    if (!wanted && names.child_count != count)
        return pn_invalid(error, "it must have a column for each key, and then the time");
    reader->chosen = reader->given;
    reader->chosen.n_children = (int64_t)count;
    reader->chosen.metadata = NULL;
    reader->chosen.children = PN_NEW(&reader->arena, struct ArrowSchema *, count);
    reader->children = PN_NEW(&reader->arena, struct ArrowArray *, count);
    reader->positions = PN_NEW(&reader->arena, size_t, count);
    if (!reader->chosen.children || !reader->children || !reader->positions)
        return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        reader->positions[i] = i;
        if (wanted) PN_TRY(find_column(&names, wanted[i], &reader->positions[i], error));
        reader->chosen.children[i] = reader->given.children[reader->positions[i]];
    }
    return pn_import_plain_schema(&reader->out->arena, &reader->chosen, &reader->out->schema,
                                  error);
}

/* An entity that is null as a whole gets a null time. */
static pennon_status add_slice(entity_reader *reader, const struct ArrowArray *chosen, pn_rows rows,
                               pennon_error *error) {
    pn_array slice;
    pennon_status status = pn_array_init(&slice, &reader->out->schema.type, reader->memory, error);
    if (status == PENNON_OK)
        status = pn_import_array(&reader->chosen, chosen, rows.first, rows.count, &slice, error);
    if (status == PENNON_OK)
        status = pn_array_inherit_nulls(&slice.children[slice.child_count - 1], &slice, error);
    slice.validity.size = 0;
    if (status == PENNON_OK)
        status = pn_buffer_append(&reader->out->slices, &slice, sizeof slice, error);
    if (status != PENNON_OK) pn_array_release(&slice);
    return status;
}

static pennon_status add_batch(entity_reader *reader, const struct ArrowArray *batch,
                               pennon_error *error) {
    if (batch->length < 0 || batch->n_children != reader->given.n_children || !batch->children)
        return pn_invalid(error, "a batch does not have the layout of its schema");
    const size_t length = (size_t)batch->length;
    if (!pn_within(reader->out->count, length, UINT32_MAX))
        return pn_unsupported(error, PENNON_REASON_LIMIT, "a join takes fewer than 2^32 entities");
    reader->out->count += length;
    struct ArrowArray chosen = *batch;
    chosen.n_children = reader->chosen.n_children;
    chosen.children = reader->children;
    for (int64_t i = 0; i < chosen.n_children; i++)
        chosen.children[i] = batch->children[reader->positions[i]];
    for (size_t first = 0; first < length; first += SLICE_ROWS) {
        PN_TRY(pn_cancel_scope_check(error));
        const pn_rows rows = pn_rows_range(first, pn_min(length - first, SLICE_ROWS));
        PN_TRY(add_slice(reader, &chosen, rows, error));
    }
    return PENNON_OK;
}

static pennon_status read_stream(entity_reader *reader, struct ArrowArrayStream *stream,
                                 const char *const *names, size_t count, pennon_error *error) {
    if (!stream || !stream->release) return pn_invalid(error, "it has been released");
    struct ArrowSchema given = {0};
    PN_TRY(pn_import_check(stream, stream->get_schema(stream, &given), error));
    reader->given = given;
    PN_TRY(choose_columns(reader, names, count, error));
    const pn_field *time = &reader->out->schema.type.children[count - 1];
    if (!pn_tick_nanos(&time->type))
        return pn_invalid(error, "the time '%s' is %s, not a timestamp or a date", time->name,
                          pn_type_name(&time->type).text);
    for (;;) {
        struct ArrowArray batch = {0};
        PN_TRY(pn_cancel_scope_check(error));
        PN_TRY(pn_import_check(stream, stream->get_next(stream, &batch), error));
        if (!batch.release) return PENNON_OK;
        pennon_status status = add_batch(reader, &batch, error);
        batch.release(&batch);
        PN_TRY(status);
    }
}

pennon_status pn_entities_read(pn_entities *entities, pn_memory *memory,
                               struct ArrowArrayStream *stream, const char *const *names,
                               size_t key_count, pennon_error *error) {
    entity_reader reader = {entities, .memory = memory};
    pennon_status status = read_stream(&reader, stream, names, key_count + 1, error);
    if (reader.given.release) reader.given.release(&reader.given);
    pn_arena_release(&reader.arena);
    return status;
}

void pn_entities_release(pn_entities *entities) {
    pn_array *slices = (pn_array *)entities->slices.data;
    for (size_t i = 0; i < entities->slices.size / sizeof *slices; i++)
        pn_array_release(&slices[i]);
    pn_buffer_release(&entities->slices);
    pn_arena_release(&entities->arena);
}

pennon_status pn_entities_check(const pn_entities *entities, const pn_field *stored_keys,
                                pennon_error *error) {
    for (size_t i = 0; i + 1 < entities->schema.type.child_count; i++) {
        const pn_field *given = &entities->schema.type.children[i];
        if (!pn_keys_compare(&given->type, &stored_keys[i].type))
            return pn_invalid(error,
                              "the key '%s' is %s, which does not compare with the table's %s",
                              given->name, pn_type_name(&given->type).text,
                              pn_type_name(&stored_keys[i].type).text);
    }
    return PENNON_OK;
}

static int append_bytes(void *buffer, const void *bytes, size_t size) {
    return pn_buffer_append(buffer, bytes, size, NULL) == PENNON_OK ? 0 : ENOMEM;
}

static pennon_status save_slice(pennon_ipc_writer *writer, const pn_array *slice,
                                pennon_error *error) {
    pn_array copy;
    struct ArrowArray batch = {0};
    pennon_status status = pn_array_init_like(&copy, slice, NULL, error);
    if (status == PENNON_OK)
        status = pn_array_append(&copy, slice, pn_rows_range(0, slice->length), error);
    if (status == PENNON_OK) status = pn_export_array(&copy, &batch, error);
    if (status == PENNON_OK) status = pennon_ipc_writer_write(writer, &batch, error);
    if (batch.release) batch.release(&batch);
    pn_array_release(&copy);
    return status;
}

pennon_status pn_entities_save(const pn_entities *entities, pn_buffer *out, pennon_error *error) {
    struct ArrowSchema schema;
    PN_TRY(pn_export_field(&entities->schema, &schema, error));
    pennon_ipc_writer *writer = NULL;
    pennon_status status = pennon_ipc_writer_open(&schema, append_bytes, out, &writer, error);
    schema.release(&schema);
    const pn_array *slices = (const pn_array *)entities->slices.data;
    for (size_t i = 0; status == PENNON_OK && i < entities->slices.size / sizeof *slices; i++)
        status = save_slice(writer, &slices[i], error);
    if (status == PENNON_OK) status = pennon_ipc_writer_finish(writer, error);
    pennon_ipc_writer_close(writer);
    return status == PENNON_STORAGE ? pn_out_of_memory(error) : status;
}

static int take_bytes(void *cursor, void *into, size_t size, size_t *got) {
    pn_cursor *in = cursor;
    *got = pn_min(size, in->left);
    pn_copy(into, pn_cursor_bytes(in, *got).data, *got);
    return 0;
}

pennon_status pn_entities_load(pn_entities *entities, pn_bytes saved, size_t key_count,
                               pennon_error *error) {
    pn_cursor in = pn_cursor_over(saved);
    struct ArrowArrayStream stream;
    PN_TRY(pennon_ipc_read(take_bytes, &in, &stream, error));
    pennon_status status = pn_entities_read(entities, NULL, &stream, NULL, key_count, error);
    stream.release(&stream);
    return status;
}
