#include "exec/batch.h"

size_t pn_leaf_count(const pn_type *columns) {
    size_t count = columns->child_count == 0;
    for (size_t i = 0; i < columns->child_count; i++)
        count += pn_leaf_count(&columns->children[i].type);
    return count;
}

size_t pn_batch_target(const pn_type *columns, const pennon_context *context, bool is_fetching) {
    enum { CHUNK_BYTES = 8 << 10 }; /* decoded: 1024 values, at most, of eight bytes */
    const size_t chunks = pn_leaf_count(columns) * CHUNK_BYTES, budget = context->memory_bytes;
    const size_t wanted = pn_min((is_fetching ? 4 : 16) * chunks, budget / (is_fetching ? 8 : 4)),
                 needed = pn_min(chunks, is_fetching ? budget / 3 : budget - budget / 8);
    return pn_max(pn_min(PN_BATCH_BYTES, pn_max(budget / 4, CHUNK_BYTES)), pn_max(wanted, needed));
}

/* A small buffer may be half empty; a large one wastes little, or only pages never touched. */
static size_t spare_bytes(const pn_buffer *buffer) {
    enum { SMALL_BUFFER = 32 << 10 };
    return buffer->capacity <= SMALL_BUFFER ? buffer->capacity - buffer->size : 0;
}

static size_t overhead(const pn_array *array) {
    size_t bytes = spare_bytes(&array->offsets) + spare_bytes(&array->values);
    for (size_t i = 0; i < array->child_count; i++) bytes += overhead(&array->children[i]);
    return bytes;
}

size_t pn_batch_weight(const pn_array *batch) {
    return pn_array_bytes(batch) + overhead(batch) + batch->child_count * PN_COLUMN_BYTES;
}

/* Buffers that grow by doubling can take twice what they hold. */
size_t pn_batch_quota(size_t bytes) {
    return pn_max(bytes + bytes / 4 + pn_min(bytes + bytes / 4, PN_MOST_BATCH_BYTES / 2),
                  2 * PN_BATCH_BYTES);
}

static pennon_status try_rows(const pn_batch_recipe *recipe, size_t rows, pn_array *batch,
                              pennon_error *error) {
    pn_quota quota = {.limit = recipe->quota};
    pennon_status status = pn_array_init(batch, recipe->columns, recipe->memory, error);
    pn_array_set_limit(batch, rows > 1 ? quota.limit : PN_MOST_ROW_BYTES);
    if (rows > 1) pn_array_set_quota(batch, &quota);
    if (status == PENNON_OK) status = recipe->fill(recipe->user, rows, batch, error);
    if (status != PENNON_OK) pn_array_release(batch);
    pn_array_set_quota(batch, NULL);
    return status;
}

pennon_status pn_batch_build(const pn_batch_recipe *recipe, size_t *rows, pn_array *batch,
                             pennon_error *error) {
    pennon_error unwanted;
    if (!error) error = &unwanted;
    pn_array_release(batch);
    pennon_status status;
    do status = try_rows(recipe, *rows, batch, error);
    while (pn_retry_with_half(status, error, rows));
    return status;
}

/* The bytes that every row has; *open counts the parts of unknown size. */
static size_t fixed_bytes(const pn_type *type, size_t *open) {
    if (type->id == PN_DICTIONARY) return 4;
    if (type->id != PN_STRUCT && type->id != PN_FIXED_LIST) {
        bool is_open = type->id >= PN_STRING;
        *open += is_open;
        return is_open ? 4 : pn_type_width(type);
    }
    size_t bytes = 0;
    for (size_t i = 0; i < type->child_count; i++)
        bytes += fixed_bytes(&type->children[i].type, open);
    return pn_min(type->id == PN_FIXED_LIST ? pn_times(bytes, type->size) : bytes, UINT32_MAX);
}

enum { USUAL_OPEN_BYTES = 16 };

/* What a row takes in the files beyond the table's fixed parts; *open counts the others. */
static size_t unexplained_bytes(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                size_t *open) {
    size_t fixed = fixed_bytes(&snapshot->schema.type, open), stored = 0;
    for (size_t i = 0; i < fragment->file_count; i++)
        stored += pn_min(fragment->files[i].size / pn_max(fragment->rows, 1), UINT32_MAX);
    return stored - pn_min(stored, fixed);
}

/* All that is unexplained may belong to our columns. */
size_t pn_row_bytes(const pn_type *columns, const pn_snapshot *snapshot,
                    const pn_fragment *fragment) {
    size_t open = 0, all_open = 0, bytes = fixed_bytes(columns, &open);
    if (open == 0) return pn_max(bytes, 1);
    return bytes +
           pn_max(open * USUAL_OPEN_BYTES, unexplained_bytes(snapshot, fragment, &all_open));
}

size_t pn_open_bytes(const pn_snapshot *snapshot, const pn_fragment *fragment) {
    size_t open = 0, bytes = unexplained_bytes(snapshot, fragment, &open);
    return pn_max(bytes / pn_max(open, 1), USUAL_OPEN_BYTES);
}

size_t pn_field_bytes(const pn_field *field, size_t open_bytes) {
    size_t open = 0, bytes = fixed_bytes(&field->type, &open);
    return pn_max(bytes + open * open_bytes, 1);
}
