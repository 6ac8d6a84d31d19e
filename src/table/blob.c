#include "table/blob.h"

#include "storage/location.h"
#include "table/files.h"
#include "table/fragment.h"

#define TEXT(literal) \
    { (const uint8_t *)(literal), sizeof(literal) - 1 }

enum { KIND, POSITION, SIZE, BLOB_ID, BLOB_URI };

/* Projections tell fields apart by id. No stored field and no metadata column has these. */
#define ID_OF(part) (-200 - (part))

/* Where a blob of the second generation lies, and what its id and its URI then say:
 *
 *   inline      in the data file
 *   packed      in a file beside it that several blobs source, named by the id
 *   dedicated   likewise, alone
 *   external    at the URI, which is relative to the base of that id unless that is 0
 *   managed     at the URI, relative to the table or base that holds the data file
 *   based       likewise, but relative to the base of that id, which may be 0 */
enum { INLINE, PACKED, DEDICATED, EXTERNAL, MANAGED, BASED };

static const pn_field FIRST_FIELDS[] = {
    {.name = "position", .id = ID_OF(POSITION), .nullable = true, .type.id = PN_UINT64},
    {.name = "size", .id = ID_OF(SIZE), .nullable = true, .type.id = PN_UINT64},
};

static const pn_field SECOND_FIELDS[] = {
    {.name = "kind", .id = ID_OF(KIND), .type.id = PN_UINT8},
    {.name = "position", .id = ID_OF(POSITION), .type.id = PN_UINT64},
    {.name = "size", .id = ID_OF(SIZE), .type.id = PN_UINT64},
    {.name = "blob_id", .id = ID_OF(BLOB_ID), .type.id = PN_UINT32},
    {.name = "blob_uri", .id = ID_OF(BLOB_URI), .type.id = PN_STRING},
};

/* The first generation has only the first. */
static const pn_metadata METADATA[] = {
    {TEXT(PN_BLOB_KEY), TEXT("true")},
    {TEXT("lance-encoding:packed"), TEXT("true")},
};

bool pn_is_blob(const pn_field *field) {
    if (field->type.id == PN_STRUCT) return pn_field_is_extension(field, PN_BLOB_EXTENSION);
    return field->type.id == PN_LARGE_BINARY && pn_field_metadata(field, PN_BLOB_KEY).data;
}

bool pn_is_or_holds_blob(const pn_field *field) {
    bool found = pn_is_blob(field);
    for (size_t i = 0; !found && i < field->type.child_count; i++)
        found = pn_is_or_holds_blob(&field->type.children[i]);
    return found;
}

pennon_status pn_blob_describe(pn_arena *arena, pn_field *field, pennon_error *error) {
    if (pn_is_blob(field)) {
        bool is_first = field->type.id == PN_LARGE_BINARY;
        field->type =
            (pn_type){.id = PN_STRUCT,
                      .child_count = is_first ? PN_COUNT(FIRST_FIELDS) : PN_COUNT(SECOND_FIELDS),
                      .children = is_first ? FIRST_FIELDS : SECOND_FIELDS};
        field->metadata = METADATA;
        field->metadata_count = is_first ? 1 : PN_COUNT(METADATA);
    } else if (pn_is_or_holds_blob(field)) {
        size_t count = field->type.child_count;
        pn_field *children = PN_NEW(arena, pn_field, count);
        if (!children) return pn_out_of_memory(error);
        field->type.children = memcpy(children, field->type.children, count * sizeof *children);
        for (size_t i = 0; i < count; i++) PN_TRY(pn_blob_describe(arena, &children[i], error));
    }
    return PENNON_OK;
}

static bool is_marked_struct(const pn_field *field) {
    return field->type.id == PN_STRUCT && pn_field_metadata(field, PN_BLOB_KEY).data;
}

bool pn_is_or_holds_description(const pn_field *field) {
    bool found = is_marked_struct(field);
    for (size_t i = 0; !found && i < field->type.child_count; i++)
        found = pn_is_or_holds_description(&field->type.children[i]);
    return found;
}

pennon_status pn_blob_as_bytes(pn_arena *arena, pn_field *field, pennon_error *error) {
    const size_t count = field->type.child_count;
    if (count == 0 || !pn_is_or_holds_description(field)) return PENNON_OK;
    pn_field *children = PN_NEW(arena, pn_field, count);
    if (!children) return pn_out_of_memory(error);
    field->type.children = memcpy(children, field->type.children, count * sizeof *children);
    for (pn_field *child = children; child < children + count; child++) {
        if (is_marked_struct(child)) {
            child->type = (pn_type){.id = PN_LARGE_BINARY};
            child->metadata = METADATA;
            child->metadata_count = 1;
        }
        PN_TRY(pn_blob_as_bytes(arena, child, error));
    }
    return PENNON_OK;
}

static pennon_status append_number(pn_array *descriptions, size_t child, uint64_t number,
                                   pennon_error *error) {
    pn_array *numbers = &descriptions->children[child];
    return pn_array_append_value(numbers, &number, numbers->width, error);
}

pennon_status pn_blob_append_description(pn_array *descriptions, pn_bytes uri, uint64_t position,
                                         uint64_t size, pennon_error *error) {
    if (descriptions->child_count == PN_COUNT(FIRST_FIELDS)) {
        PN_TRY(append_number(descriptions, 0, position, error));
        PN_TRY(append_number(descriptions, 1, size, error));
    } else {
        PN_TRY(append_number(descriptions, KIND, uri.size ? EXTERNAL : INLINE, error));
        PN_TRY(append_number(descriptions, POSITION, position, error));
        PN_TRY(append_number(descriptions, SIZE, size, error));
        PN_TRY(append_number(descriptions, BLOB_ID, 0, error));
        PN_TRY(pn_array_append_value(&descriptions->children[BLOB_URI], uri.data, uri.size, error));
    }
    return pn_array_grow(descriptions, 1, error);
}

bool pn_is_blob_description(const pn_field *field) {
    return field->type.children == FIRST_FIELDS || field->type.children == SECOND_FIELDS;
}

static pennon_status find_data_file(const pn_fragment *fragment, int32_t field_id, const char **out,
                                    pennon_error *error) {
    for (size_t f = 0; f < fragment->file_count; f++) {
        const pn_data_file *file = &fragment->files[f];
        *out = file->location;
        for (size_t i = 0; i < file->field_count; i++) {
            if (file->field_ids[i] == field_id) return PENNON_OK;
        }
    }
    return pn_corrupt(error, "no data file holds the blob's column");
}

/* In a directory named after the data file, by the id's 32 bits, the lowest first. */
static const char *side_file(pn_arena *arena, const char *data_file, uint64_t id) {
    const size_t suffix = strlen(".lance");
    size_t stem = strlen(data_file);
    if (stem > suffix && strcmp(data_file + stem - suffix, ".lance") == 0) stem -= suffix;
    char name[33] = "";
    for (size_t bit = 0; bit < 32; bit++) name[bit] = (char)('0' + (id >> bit & 1));
    return pn_arena_format(arena, "%.*s/%s.blob", (int)stem, data_file, name);
}

static bool lies_in(const char *location, const char *root, const char *folder) {
    size_t size = strlen(root);
    return strncmp(location, root, size) == 0 &&
           strncmp(location + size, folder, strlen(folder)) == 0;
}

/* The innermost table or base that holds a data file. */
static const char *root_of(const pn_snapshot *snapshot, const char *data_file) {
    const char *root = lies_in(data_file, snapshot->directory, "/data/") ? snapshot->directory : "";
    for (size_t i = 0; i < snapshot->base_count; i++) {
        const pn_base *base = &snapshot->bases[i];
        if (lies_in(data_file, base->location, base->is_table ? "/data/" : "/") &&
            strlen(base->location) > strlen(root))
            root = base->location;
    }
    return root;
}

static pennon_status locate_in_base(const pn_snapshot *snapshot, uint64_t id, pn_bytes path,
                                    pn_arena *arena, const char **out, pennon_error *error) {
    const pn_base *base = pn_snapshot_base(snapshot, id);
    if (!base) return pn_corrupt(error, "a blob names base path %" PRIu64 ", which is missing", id);
    return pn_location_join(arena, base->location, path, out, error);
}

static pennon_status locate_uri(const pn_snapshot *snapshot, pn_bytes uri, pn_arena *arena,
                                const char **out, pennon_error *error) {
    const char *text = pn_arena_copy(arena, uri.data, uri.size);
    if (!text) return pn_out_of_memory(error);
    if (strlen(text) != uri.size || (text[0] != '/' && !pn_location_scheme(text).size))
        return pn_corrupt(error, "an external blob's location is not absolute");
    PN_TRY(pn_location_absolute(arena, text, out, error));
    if (pn_location_scheme(snapshot->uri).size && !pn_location_scheme(*out).size)
        return pn_corrupt(error, "a remote table's blob may not name a local file");
    return PENNON_OK;
}

static uint64_t number(const pn_array *descriptions, size_t child, size_t row) {
    const pn_array *numbers = &descriptions->children[child];
    return pn_uint_at(numbers->values.data, numbers->width, row);
}

bool pn_holds_blob_descriptions(const pn_array *blobs) {
    return blobs->child_count && blobs->children[0].layout == PN_LAYOUT_FIXED;
}

bool pn_blob_is_external(const pn_array *descriptions, size_t row) {
    return descriptions->child_count == PN_COUNT(SECOND_FIELDS) &&
           number(descriptions, KIND, row) == EXTERNAL;
}

static pennon_status locate_second(const pn_snapshot *snapshot, const char *data_file,
                                   const pn_array *descriptions, size_t row, pn_arena *arena,
                                   pn_blob_place *out, pennon_error *error) {
    uint64_t kind = number(descriptions, KIND, row), id = number(descriptions, BLOB_ID, row);
    pn_bytes uri = pn_array_value(&descriptions->children[BLOB_URI], row);
    if (kind > BASED)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "blobs of storage kind %" PRIu64 " are not read", kind);
    out->position = number(descriptions, POSITION, row);
    out->size = number(descriptions, SIZE, row);
    out->is_whole = kind == EXTERNAL && out->size == 0;
    if (out->size == 0 && !out->is_whole) return PENNON_OK;
    if (kind < EXTERNAL) {
        out->location = kind == INLINE ? data_file : side_file(arena, data_file, id);
        return out->location ? PENNON_OK : pn_out_of_memory(error);
    }
    if (kind == BASED || (kind == EXTERNAL && id))
        return locate_in_base(snapshot, id, uri, arena, &out->location, error);
    if (kind == EXTERNAL) return locate_uri(snapshot, uri, arena, &out->location, error);
    return pn_location_join(arena, root_of(snapshot, data_file), uri, &out->location, error);
}

pennon_status pn_blob_locate(const pn_snapshot *snapshot, const pn_fragment *fragment,
                             const pn_field *field, const pn_array *descriptions, size_t row,
                             pn_arena *arena, pn_blob_place *out, pennon_error *error) {
    *out = (pn_blob_place){.is_null = !pn_array_is_valid(descriptions, row) ||
                                      !pn_array_is_valid(&descriptions->children[0], row),
                           .fragment = fragment};
    if (out->is_null) return PENNON_OK;
    const char *data_file;
    PN_TRY(find_data_file(fragment, field->id, &data_file, error));
    if (field->type.children == SECOND_FIELDS)
        return locate_second(snapshot, data_file, descriptions, row, arena, out, error);
    /* Format 2.0 has no null structs: there a null is a position without a size. */
    out->position = number(descriptions, 0, row);
    out->size = number(descriptions, 1, row);
    out->is_null = out->size == 0 && out->position != 0;
    out->location = out->size ? data_file : NULL;
    return PENNON_OK;
}

const pn_data_file *pn_blob_data_file(const pn_blob_place *place) {
    for (size_t i = 0; i < place->fragment->file_count; i++) {
        const pn_data_file *file = &place->fragment->files[i];
        if (place->location == file->location) return file;
    }
    return NULL;
}

pennon_status pn_blob_settle(pn_blob_place *place, uint64_t file_size, pennon_error *error) {
    place->file_size = file_size;
    if (place->is_whole) place->size = file_size;
    if (!pn_within(place->position, place->size, file_size))
        return pn_corrupt(
            error, "%s has %" PRIu64 " bytes, too few for a blob of %" PRIu64 " at %" PRIu64,
            pn_location_name(place->location).text, file_size, place->size, place->position);
    return PENNON_OK;
}

static pennon_status prepare_reads(const pn_snapshot *snapshot, pn_blob_place *place,
                                   pn_object *object, pennon_error *error) {
    PN_TRY(pn_blob_settle(place, pn_object_size(object), error));
    const pn_data_file *data_file = pn_blob_data_file(place);
    if (!data_file) return PENNON_OK;
    pn_file *file = NULL;
    const pennon_status status = pn_fragment_load_file(snapshot, place->fragment,
                                                       (size_t)(data_file - place->fragment->files),
                                                       object, (pn_column_list){0}, &file, error);
    pn_cached_release((pn_cached *)file);
    return pn_error_add_context(error, status, "opening %s",
                                pn_location_name(place->location).text);
}

pennon_status pn_blob_open_file(const pn_snapshot *snapshot, pn_blob_place *place,
                                pn_traffic *traffic, pn_object **out, pennon_error *error) {
    const pn_data_file *data_file = pn_blob_data_file(place);
    PN_TRY(data_file ? pn_snapshot_open_file(snapshot, place->location, data_file->size, traffic,
                                             out, error)
                     : pn_store_open(snapshot->store, place->location, place->file_size, traffic,
                                     out, error));
    const pennon_status status = prepare_reads(snapshot, place, *out, error);
    if (status == PENNON_OK) return PENNON_OK;
    pn_object_close(*out);
    *out = NULL;
    return status;
}
