/* One value of a blob column, read in ranges. */
#include "table/blob.h"

#include "table/column_path.h"
#include "table/dataset.h"
#include "table/deletions.h"
#include "table/fragment.h"

struct pennon_blob {
    pn_snapshot *snapshot;
    pn_object *object; /* NULL if the blob is empty */
    uint64_t position;
    uint64_t size;
};

/* The top-level field that holds a blob column, pruned to just that. */
static pennon_status find_column(const pn_snapshot *snapshot, const char *name, pn_arena *arena,
                                 const pn_field **out, pennon_error *error) {
    pn_column_path path;
    PN_TRY(pn_column_find(&snapshot->schema, name, 0, &path, error));
    *out = path.fields[path.depth - 1];
    if (!pn_is_blob_description(*out))
        return pn_invalid(error, "'%s' is %s, not a blob column", name,
                          pn_type_name(&(*out)->type).text);
    for (size_t i = path.depth - 1; i-- > 0;) {
        pn_field *parent = PN_NEW(arena, pn_field, 1);
        if (!parent) return pn_out_of_memory(error);
        *parent = *path.fields[i];
        parent->type.child_count = 1;
        parent->type.children = *out;
        *out = parent;
    }
    return PENNON_OK;
}

static pennon_status locate(const pn_snapshot *snapshot, const pn_field *column, pn_address address,
                            pn_arena *arena, pn_blob_place *out, pennon_error *error) {
    pn_workspace work;
    pn_workspace_init(&work, snapshot->context->memory);
    pn_fragment_reader *reader = NULL;
    pn_array row;
    pennon_status status = pn_array_init(&row, &column->type, work.memory, error);
    if (status == PENNON_OK) status = pn_fragment_reader_create(snapshot, &work, &reader, error);
    if (status == PENNON_OK)
        status = pn_fragment_read(reader, address.fragment, column, pn_rows_range(address.row, 1),
                                  &row, error);
    if (status == PENNON_OK) {
        const pn_array *level = &row;
        for (; !pn_is_blob_description(column) && pn_array_is_valid(level, 0);
             level = level->children)
            column = column->type.children;
        status = pn_blob_locate(snapshot, address.fragment, column, level, 0, arena, out, error);
    }
    pn_array_release(&row);
    pn_fragment_reader_close(reader);
    pn_workspace_release(&work);
    return status;
}

static pennon_status open_blob(pn_snapshot *snapshot, const char *column, uint64_t position,
                               pn_arena *arena, pennon_blob **out, pennon_error *error) {
    const pn_field *field;
    pn_address address;
    pn_blob_place place;
    PN_TRY(find_column(snapshot, column, arena, &field, error));
    PN_TRY(pn_locate_positions(snapshot, &position, 1, NULL, &address, error));
    PN_TRY(locate(snapshot, field, address, arena, &place, error));
    if (place.is_null) return PENNON_OK;

    pn_object *object = NULL;
    if (place.location) PN_TRY(pn_blob_open_file(snapshot, &place, NULL, &object, error));
    *out = pn_malloc(sizeof **out);
    if (!*out) {
        pn_object_close(object);
        return pn_out_of_memory(error);
    }
    **out = (pennon_blob){pn_snapshot_retain(snapshot), object, place.position, place.size};
    return PENNON_OK;
}

pennon_status pennon_blob_open(pennon_dataset *dataset, const char *column, uint64_t position,
                               pennon_blob **out, pennon_error *error) {
    *out = NULL;
    if (!column) return pn_invalid(error, "the blob's column is NULL");
    pn_arena arena = {0};
    pennon_error ignored; /* readers look at the reason of a failure */
    pennon_status status =
        open_blob(dataset->snapshot, column, position, &arena, out, error ? error : &ignored);
    pn_arena_release(&arena);
    return status;
}

uint64_t pennon_blob_size(const pennon_blob *blob) { return blob->size; }

pennon_status pennon_blob_read(pennon_blob *blob, uint64_t offset, void *into, size_t size,
                               pennon_error *error) {
    if (!pn_within(offset, size, blob->size))
        return pn_invalid(error, "%zu bytes from %" PRIu64 " pass the end of a blob of %" PRIu64,
                          size, offset, blob->size);
    const pn_read read = {blob->position + offset, size, into};
    return size ? pn_object_read_ranges(blob->object, &read, 1, error) : PENNON_OK;
}

void pennon_blob_close(pennon_blob *blob) {
    if (!blob) return;
    pn_object_close(blob->object);
    pn_snapshot_release(blob->snapshot);
    pn_free(blob);
}
