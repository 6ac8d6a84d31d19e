#include "verify/blobs.h"

#include "table/blob.h"

bool pn_holds_blobs(const pn_field *field) {
    if (pn_is_blob_description(field)) return true;
    for (size_t i = 0; i < field->type.child_count; i++) {
        if (pn_holds_blobs(&field->type.children[i])) return true;
    }
    return false;
}

/* Spares opening a file for each small blob. */
static bool is_within_data_file(const pn_blob_place *place) {
    const pn_data_file *file = pn_blob_data_file(place);
    return file && pn_within(place->position, place->size, file->size);
}

static pennon_status check_place(const pn_blob_audit *audit, pn_blob_place *place,
                                 pennon_error *error) {
    if (!place->location || is_within_data_file(place)) return PENNON_OK;
    pennon_error finding;
    pn_object *object = NULL;
    pennon_status status = pn_blob_open_file(audit->snapshot, place, NULL, &object, &finding);
    pn_object_close(object);
    if (status == PENNON_OK || status == PENNON_UNSUPPORTED) return PENNON_OK;
    if (status == PENNON_OUT_OF_MEMORY || status == PENNON_CANCELLED)
        return pn_fail(error, status, "%s", finding.message);
    return audit->report(audit->user, place->location, finding.message, error);
}

static pennon_status check_blob(const pn_blob_audit *audit, const pn_field *field,
                                const pn_array *descriptions, size_t row, pennon_error *error) {
    pn_arena arena = {0};
    pn_blob_place place;
    pennon_status status = pn_blob_locate(audit->snapshot, audit->fragment, field, descriptions,
                                          row, &arena, &place, error);
    if (status == PENNON_OK) status = check_place(audit, &place, error);
    pn_arena_release(&arena);
    return status;
}

pennon_status pn_blob_audit_row(const pn_blob_audit *audit, const pn_field *field,
                                const pn_array *values, size_t row, pennon_error *error) {
    if (!pn_array_is_valid(values, row)) return PENNON_OK;
    if (pn_is_blob_description(field)) return check_blob(audit, field, values, row, error);
    size_t first = row, end = row + 1;
    if (values->layout == PN_LAYOUT_LIST) {
        first = pn_array_offset(values, row);
        end = pn_array_offset(values, row + 1);
    } else if (values->layout == PN_LAYOUT_FIXED_LIST) {
        first = row * values->width;
        end = first + values->width;
    }
    for (size_t i = 0; i < values->child_count; i++) {
        const pn_field *child = &field->type.children[i];
        if (!pn_holds_blobs(child)) continue;
        for (size_t item = first; item < end; item++)
            PN_TRY(pn_blob_audit_row(audit, child, &values->children[i], item, error));
    }
    return PENNON_OK;
}
