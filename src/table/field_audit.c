#include "table/field_audit.h"

#include "base/wire/protobuf.h"
#include "file/container.h"
#include "file/container_format.h"
#include "table/schema.h"
#include "table/selector.h"

bool pn_file_holds(const pn_data_file *file, int32_t field_id) {
    for (size_t i = 0; i < file->field_count; i++) {
        if (file->field_ids[i] == field_id) return true;
    }
    return false;
}

bool pn_file_holds_any_of(const pn_data_file *file, const pn_field *field) {
    if (field->id == PN_NO_FIELD_ID) return false;
    for (size_t i = 0; i < field->type.child_count; i++) {
        if (pn_file_holds_any_of(file, &field->type.children[i])) return true;
    }
    return pn_file_holds(file, field->id);
}

static bool is_stored(const pn_fragment *fragment, const pn_field *field) {
    for (size_t i = 0; i < fragment->file_count; i++) {
        if (pn_file_holds_any_of(&fragment->files[i], field)) return true;
    }
    return false;
}

pennon_status pn_audit_maps(const pn_fragment *fragment, const pn_data_file *file,
                            const pn_field *field, const pn_array *values, pennon_error *error) {
    if (field->type.id == PN_MAP) {
        const pn_field *key = field->type.children->type.children;
        if (pn_file_holds_any_of(file, key) || !is_stored(fragment, key))
            PN_TRY(pn_array_check_map(values, field, error));
    }
    for (size_t i = 0; i < values->child_count; i++)
        PN_TRY(
            pn_audit_maps(fragment, file, &field->type.children[i], &values->children[i], error));
    return PENNON_OK;
}

static const pn_field *lost_among(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                  const pn_field *written) {
    for (size_t i = 0; i < written->type.child_count; i++) {
        const pn_field *own = &written->type.children[i];
        const pn_field *column = pn_child_by_id(&snapshot->schema, own->id, i);
        if (column && strcmp(column->name, own->name) == 0 && !is_stored(fragment, column))
            return column;
    }
    return NULL;
}

pennon_status pn_find_lost_column(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                  const pn_file *file, pn_object *object, const pn_field **out,
                                  pennon_error *error) {
    *out = NULL;
    bool lacks_any = lost_among(snapshot, fragment, &snapshot->schema);
    if (!lacks_any || file->format == PN_FORMAT_0_1) return PENNON_OK;
    pn_buffer descriptor = {0};
    pn_arena arena = {0};
    pn_proto_field at[PN_DESCRIPTOR_SCHEMA + 1];
    pennon_status status = pn_container_read_buffer(file, object, 0, &descriptor, error);
    if (status == PENNON_OK && pn_proto_fields(pn_buffer_bytes(&descriptor), at, PN_COUNT(at))) {
        pn_field written;
        status = pn_schema_of_file(&arena, at[PN_DESCRIPTOR_SCHEMA].bytes, &written, error);
        if (status == PENNON_OK) *out = lost_among(snapshot, fragment, &written);
    }
    pn_arena_release(&arena);
    pn_buffer_release(&descriptor);
    return status;
}
