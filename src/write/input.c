#include "write/input.h"

#include "arrow/convert.h"
#include "arrow/import.h"
#include "arrow/name_index.h"
#include "runtime/cancel_scope.h"
#include "table/blob.h"
#include "write/dictionaries.h"

/* A piece is copied again by the file's writer, so it should stay in the cache. */
enum {
    PIECE_BYTES = 512 << 10,
    PIECE_BYTES_PER_COLUMN = 2 << 10,
    MOST_PIECE_BYTES = 8 << 20,
    MOST_BUFFER_BYTES = 8 << 20,
    FIRST_PIECE_ROWS = 64,
    MOST_PIECE_ROWS = 64 << 10
};

#define MISFIT "the data does not fit the table"

static const pn_field BLOB_INPUT[] = {
    [PN_BLOB_DATA] = {.name = "data", .nullable = true, .type.id = PN_LARGE_BINARY},
    [PN_BLOB_URI] = {.name = "uri", .nullable = true, .type.id = PN_STRING},
    [PN_BLOB_POSITION] = {.name = "position", .nullable = true, .type.id = PN_UINT64},
    [PN_BLOB_SIZE] = {.name = "size", .nullable = true, .type.id = PN_UINT64},
};

pennon_status pn_input_open(pn_input *input, struct ArrowArrayStream *stream, pennon_error *error) {
    if (!stream || !stream->release) return pn_invalid(error, "the data is NULL or released");
    input->stream = *stream;
    stream->release = NULL;
    stream = &input->stream;
    struct ArrowSchema schema = {0};
    pennon_status status = pn_import_check(stream, stream->get_schema(stream, &schema), error);
    if (status == PENNON_OK) {
        input->arrow_schema = schema;
        status = pn_import_plain_schema(&input->arena, &schema, &input->given, error);
    }
    return pn_error_add_context(error, status, "the data");
}

void pn_input_release(pn_input *input) {
    pn_array_release(&input->dictionaries);
    if (input->batch.release) input->batch.release(&input->batch);
    if (input->arrow_schema.release) input->arrow_schema.release(&input->arrow_schema);
    if (input->stream.release) input->stream.release(&input->stream);
    pn_arena_release(&input->arena);
    *input = (pn_input){0};
}

/* Without the flags that would let a conversion lose something. */
static pennon_status drop_flags(pn_arena *arena, pn_field *field, pennon_error *error) {
    if (!pn_has_flag(field, PN_COERCE_KEY) && !pn_has_flag(field, PN_NARROW_KEY)) return PENNON_OK;
    pn_metadata *kept = PN_NEW(arena, pn_metadata, field->metadata_count);
    if (!kept) return pn_out_of_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < field->metadata_count; i++) {
        const pn_bytes key = field->metadata[i].key;
        if (!pn_bytes_equal(key, pn_bytes_of(PN_COERCE_KEY)) &&
            !pn_bytes_equal(key, pn_bytes_of(PN_NARROW_KEY)))
            kept[count++] = field->metadata[i];
    }
    field->metadata = kept;
    field->metadata_count = count;
    return PENNON_OK;
}

/* The given field that child `index` of `table` is made from, or NULL. */
static const pn_field *given_child(const pn_field *given, const pn_field *table, size_t index,
                                   bool by_name) {
    if (!given) return NULL;
    if (by_name) index = pn_child_named(&given->type, table->type.children[index].name, index);
    return index < given->type.child_count ? &given->type.children[index] : NULL;
}

/* Turns a copy of a table's field into what the `given` one is converted to. JSON may come as plain
 * text, a blob as plain bytes, and a dictionary as its values. */
static pennon_status make_shape(pn_arena *arena, const pn_field *given, pn_field *field,
                                bool is_map_entry, pennon_error *error) {
    if (field->is_jsonb || pn_is_blob(field)) {
        const bool has_parts = field->type.id == PN_STRUCT && given && given->type.id == PN_STRUCT;
        if (has_parts) {
            field->type.child_count = PN_COUNT(BLOB_INPUT);
            field->type.children = BLOB_INPUT;
        } else if (!field->is_jsonb) {
            field->type = (pn_type){.id = PN_LARGE_BINARY};
        }
        field->metadata_count = 0;
        return PENNON_OK;
    }
    if (pn_needs_new_dictionary(given, field)) field->type = field->type.children->type;
    pn_field *children = PN_NEW(arena, pn_field, field->type.child_count);
    if (!children) return pn_out_of_memory(error);
    const bool by_name = field->type.id == PN_STRUCT && !is_map_entry;
    for (size_t i = 0; i < field->type.child_count; i++) {
        children[i] = field->type.children[i];
        const pn_field *source =
            children[i].type.child_count ? given_child(given, field, i, by_name) : NULL;
        PN_TRY(make_shape(arena, source, &children[i], field->type.id == PN_MAP, error));
    }
    field->type.children = children;
    return drop_flags(arena, field, error);
}

static pennon_status check_shape(pn_arena *arena, const pn_field *given, const pn_field *table,
                                 pn_field *shape, pennon_error *error) {
    *shape = (pn_field){.name = "", .type = table->type};
    PN_TRY(make_shape(arena, given, shape, false, error));
    pn_mismatches found = {0};
    pn_convert_check_input(given, shape, &found);
    const pennon_status status = pn_mismatches_report(&found, error);
    return pn_error_add_context(error, status, MISFIT);
}

pennon_status pn_input_check(const pn_field *given, const pn_field *table, pennon_error *error) {
    pn_arena scratch = {0};
    pn_field shape;
    const pennon_status status = check_shape(&scratch, given, table, &shape, error);
    pn_arena_release(&scratch);
    return status;
}

pennon_status pn_input_bind(pn_input *input, const pn_field *table, pn_memory *memory,
                            pennon_error *error) {
    PN_TRY(check_shape(&input->arena, &input->given, table, &input->shape, error));
    input->table = table->type;
    input->memory = memory;
    input->piece_rows = FIRST_PIECE_ROWS;
    input->sources = PN_NEW(&input->arena, size_t, table->type.child_count);
    if (!input->sources) return pn_out_of_memory(error);
    pn_name_index given = {.type = &input->given.type, .arena = &input->arena};
    for (size_t i = 0; i < table->type.child_count; i++)
        input->sources[i] = pn_name_index_find(&given, table->type.children[i].name, i);
    return PENNON_OK;
}

static pennon_status check_batch(const pn_input *input, pennon_error *error) {
    const struct ArrowArray *batch = &input->batch;
    if (batch->length < 0 || batch->offset < 0 || batch->n_buffers < 1 || !batch->buffers ||
        batch->n_children != input->arrow_schema.n_children ||
        (batch->n_children && !batch->children))
        return pn_invalid(error, "a batch does not have the layout of the stream's schema");
    const size_t rows = (size_t)batch->length;
    if (batch->null_count && batch->buffers[0] &&
        pn_bitmap_count(batch->buffers[0], (size_t)batch->offset, rows) != rows)
        return pn_invalid(error, "a whole row is null, which a table's cannot be");
    return PENNON_OK;
}

/* Leaves a batch with rows to take, or none at the end. */
static pennon_status find_rows(pn_input *input, pennon_error *error) {
    struct ArrowArrayStream *stream = &input->stream;
    while (!input->batch.release || input->taken == (uint64_t)input->batch.length) {
        if (input->batch.release) input->batch.release(&input->batch);
        pn_array_release(&input->dictionaries);
        input->taken = 0;
        PN_TRY(pn_cancel_scope_check(error));
        struct ArrowArray next = {0};
        PN_TRY(pn_import_check(stream, stream->get_next(stream, &next), error));
        input->batch = next;
        if (!next.release) return PENNON_OK;
        PN_TRY(check_batch(input, error));
        PN_TRY(pn_array_init(&input->dictionaries, &input->given.type, NULL, error));
    }
    return PENNON_OK;
}

static void share_dictionaries(pn_array *to, const pn_array *from) {
    for (size_t i = 0; i < to->child_count; i++)
        share_dictionaries(&to->children[i], &from->children[i]);
    if (!from->dictionary || from->dictionary->values.length == 0) return;
    pn_dictionary *former = to->dictionary;
    to->dictionary = pn_dictionary_retain(from->dictionary);
    pn_dictionary_release(former);
}

/* A key of a null value becomes a null key, so that there is one way to be null. */
static pennon_status mark_null_keys(pn_array *array, pennon_error *error) {
    for (size_t i = 0; i < array->child_count; i++)
        PN_TRY(mark_null_keys(&array->children[i], error));
    const pn_array *values = array->dictionary ? &array->dictionary->values : NULL;
    if (!values || pn_array_null_count(values) == 0) return PENNON_OK;
    PN_TRY(pn_array_allow_nulls(array, error));
    for (size_t row = 0; row < array->length; row++) {
        if (!pn_array_is_valid(values, pn_uint_at(array->values.data, array->width, row)))
            pn_bit_put(array->validity.data, row, false);
    }
    return PENNON_OK;
}

static pennon_status read_column(pn_input *input, size_t column, size_t rows, pn_array *out,
                                 pennon_error *error) {
    const size_t source = input->sources[column];
    const pn_field *to = &input->shape.type.children[column];
    const pn_field *from = source == SIZE_MAX ? to : &input->given.type.children[source];
    PN_TRY(pn_array_init(out, &from->type, input->memory, error));
    pn_array_set_limit(out, rows > 1 ? MOST_BUFFER_BYTES : PN_MOST_ROW_BYTES);
    if (source == SIZE_MAX) return pn_array_append_nulls(out, rows, error);

    pn_array *known = &input->dictionaries.children[source];
    share_dictionaries(out, known);
    PN_TRY(pn_import_array(input->arrow_schema.children[source], input->batch.children[source],
                           (uint64_t)input->batch.offset + input->taken, rows, out, error));
    share_dictionaries(known, out);
    PN_TRY(mark_null_keys(out, error));
    PN_TRY(pn_convert(out, from, to, error));
    return pn_dictionaries_make(out, &input->table.children[column], error);
}

/* Goes on after a column whose values do not fit, so as to name them all. */
static pennon_status read_columns(pn_input *input, size_t rows, pn_array *columns, pn_text *misfits,
                                  pennon_error *error) {
    for (size_t i = 0; i < input->shape.type.child_count; i++) {
        const pennon_status status = read_column(input, i, rows, &columns[i], error);
        if (status == PENNON_SCHEMA_MISMATCH) {
            pn_text_format(misfits, "%s%s", misfits->size ? "; " : "", error->message);
        } else if (status != PENNON_OK) {
            return pn_error_add_context(error, status, "column '%s'",
                                        input->shape.type.children[i].name);
        }
    }
    if (misfits->size == 0 && !misfits->failed) return PENNON_OK;
    return pn_fail(error, PENNON_SCHEMA_MISMATCH, MISFIT ": %s", pn_text_view(misfits));
}

static pennon_status read_piece(pn_input *input, size_t rows, pn_array *out, pennon_error *error) {
    pn_array_release(out);
    PN_TRY(pn_array_init(out, &(pn_type){.id = PN_STRUCT}, input->memory, error));
    out->children = pn_calloc(input->shape.type.child_count, sizeof *out->children);
    if (!out->children) return pn_out_of_memory(error);
    out->child_count = input->shape.type.child_count;
    out->length = rows;
    pn_text misfits = {0};
    const pennon_status status = read_columns(input, rows, out->children, &misfits, error);
    pn_text_release(&misfits);
    return status;
}

static size_t suggest_rows(const pn_input *input, const pn_array *piece) {
    const size_t aim =
        pn_min(pn_max(PIECE_BYTES, piece->child_count * PIECE_BYTES_PER_COLUMN), MOST_PIECE_BYTES);
    const size_t fitting = aim * piece->length / pn_max(pn_array_bytes(piece), 1);
    return pn_max(1, pn_min(fitting, pn_min(input->piece_rows * 4, MOST_PIECE_ROWS)));
}

pennon_status pn_input_next(pn_input *input, uint64_t most_rows, pn_array *out,
                            pennon_error *error) {
    *out = (pn_array){0};
    pennon_status status = find_rows(input, error);
    PN_TRY(status == PENNON_CANCELLED ? status : pn_error_add_context(error, status, "the data"));
    if (!input->batch.release) return PENNON_OK;
    size_t rows =
        pn_min(pn_min(most_rows, input->piece_rows), (uint64_t)input->batch.length - input->taken);
    do status = read_piece(input, rows, out, error);
    while (pn_retry_with_half(status, error, &rows));
    PN_TRY(status);
    input->taken += rows;
    input->piece_rows = suggest_rows(input, out);
    return PENNON_OK;
}
