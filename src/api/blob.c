/* Values of a blob column, read in ranges. */
#include "table/blob.h"

#include "exec/scan/blob_reads.h"
#include "table/column_path.h"
#include "table/dataset.h"
#include "table/deletions.h"
#include "write/table_scan.h"

struct pennon_blob {
    pn_snapshot *snapshot;
    pn_object *object; /* NULL: each read opens the file, so that many blobs hold none open */
    pn_blob_place place;
    char location[]; /* the place's, unless that is a data file's, which the snapshot holds */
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

typedef struct opening {
    pn_snapshot *snapshot;
    pn_arena arena;
    const pn_field *column;
    pn_address *addresses;
    pn_blob_place *places;
    size_t located;
} opening;

static pennon_status locate_batch(void *user, pn_array *batch, pennon_error *error) {
    opening *self = user;
    for (size_t row = 0; row < batch->length; row++, self->located++) {
        const pn_field *field = self->column;
        const pn_array *level = batch->children;
        for (; !pn_is_blob_description(field) && pn_array_is_valid(level, row);
             level = level->children)
            field = field->type.children;
        PN_TRY(pn_blob_locate(self->snapshot, self->addresses[self->located].fragment, field, level,
                              row, &self->arena, &self->places[self->located], error));
    }
    return PENNON_OK;
}

static pennon_status locate(opening *self, const uint64_t *positions, size_t count,
                            pennon_error *error) {
    self->addresses = PN_NEW(&self->arena, pn_address, count);
    self->places = PN_NEW(&self->arena, pn_blob_place, count);
    if (!self->addresses || !self->places) return pn_out_of_memory(error);
    PN_TRY(pn_locate_positions(self->snapshot, positions, count, NULL, self->addresses, error));
    const pn_table_request request = {self->snapshot, 1, .columns = self->column};
    pn_table_scan take = {0};
    pennon_status status = pn_table_take_start(&take, &request, self->addresses, count, error);
    if (status == PENNON_OK) status = pn_table_scan_drain(&take, locate_batch, self, error);
    if (status == PENNON_OK)
        status = pn_blobs_settle(&take.run, self->snapshot, self->places, count, error);
    pn_table_scan_release(&take);
    return status;
}

static pennon_status create_blob(pn_snapshot *snapshot, const pn_blob_place *place,
                                 pennon_blob **out, pennon_error *error) {
    if (place->is_null) return PENNON_OK;
    const bool is_in_arena = place->location && !pn_blob_data_file(place);
    const size_t size = is_in_arena ? strlen(place->location) + 1 : 0;
    pennon_blob *blob = *out = pn_malloc(sizeof *blob + size);
    if (!blob) return pn_out_of_memory(error);
    *blob = (pennon_blob){pn_snapshot_retain(snapshot), .place = *place};
    if (size) blob->place.location = memcpy(blob->location, place->location, size);
    return PENNON_OK;
}

pennon_status pennon_blob_open_many(pennon_dataset *dataset, const char *column,
                                    const uint64_t *positions, size_t count, pennon_blob **out,
                                    pennon_error *error) {
    for (size_t i = 0; i < count; i++) out[i] = NULL;
    if (!column) return pn_invalid(error, "the blob's column is NULL");
    pennon_error ignored; /* readers look at the reason of a failure */
    if (!error) error = &ignored;
    opening self = {.snapshot = dataset->snapshot};
    pennon_status status = find_column(self.snapshot, column, &self.arena, &self.column, error);
    if (status == PENNON_OK && count) status = locate(&self, positions, count, error);
    for (size_t i = 0; status == PENNON_OK && i < count; i++)
        status = create_blob(self.snapshot, &self.places[i], &out[i], error);
    for (size_t i = 0; status != PENNON_OK && i < count; i++) {
        pennon_blob_close(out[i]);
        out[i] = NULL;
    }
    pn_arena_release(&self.arena);
    return status;
}

pennon_status pennon_blob_open(pennon_dataset *dataset, const char *column, uint64_t position,
                               pennon_blob **out, pennon_error *error) {
    pennon_error ignored;
    if (!error) error = &ignored;
    PN_TRY(pennon_blob_open_many(dataset, column, &position, 1, out, error));
    pennon_blob *blob = *out;
    if (!blob || !blob->place.location) return PENNON_OK;
    const pennon_status status =
        pn_blob_open_file(blob->snapshot, &blob->place, NULL, &blob->object, error);
    if (status == PENNON_OK) return PENNON_OK;
    pennon_blob_close(blob);
    *out = NULL;
    return status;
}

uint64_t pennon_blob_size(const pennon_blob *blob) { return blob->place.size; }

pennon_status pennon_blob_read(pennon_blob *blob, uint64_t offset, void *into, size_t size,
                               pennon_error *error) {
    if (!pn_within(offset, size, blob->place.size))
        return pn_invalid(error, "%zu bytes from %" PRIu64 " pass the end of a blob of %" PRIu64,
                          size, offset, blob->place.size);
    if (size == 0) return PENNON_OK;
    const pn_read read = {blob->place.position + offset, size, into};
    if (blob->object) return pn_object_read_ranges(blob->object, &read, 1, error);
    pennon_error ignored;
    pn_object *object;
    PN_TRY(
        pn_blob_open_file(blob->snapshot, &blob->place, NULL, &object, error ? error : &ignored));
    const pennon_status status = pn_object_read_ranges(object, &read, 1, error);
    pn_object_close(object);
    return status;
}

void pennon_blob_close(pennon_blob *blob) {
    if (!blob) return;
    pn_object_close(blob->object);
    pn_snapshot_release(blob->snapshot);
    pn_free(blob);
}
