/* Blob columns. Their bytes lie outside the pages, and a scan returns where: a description.
 *
 *   generation   the table's schema has                   a scan returns
 *   first        large_binary, "lance-encoding:blob"      struct of position and size
 *   second       a struct of extension "lance.blob.v2"    struct of kind, position, size, blob_id
 *                                                         and blob_uri */
#ifndef PN_TABLE_BLOB_H
#define PN_TABLE_BLOB_H

#include "arrow/array.h"
#include "table/snapshot.h"

#define PN_BLOB_KEY "lance-encoding:blob"
#define PN_BLOB_EXTENSION "lance.blob.v2"

/* For a field as the table's schema has it. */
bool pn_is_blob(const pn_field *field);
bool pn_is_or_holds_blob(const pn_field *field);

/* Replaces every blob field within `field` by its description. What changes is copied. */
PN_STATUS pn_blob_describe(pn_arena *arena, pn_field *field, pennon_error *error);

/* The other way round: replaces every description in a schema by large_binary, marked as a blob.
 * This and the next call also know descriptions in a schema that was copied or stored. */
PN_STATUS pn_blob_as_bytes(pn_arena *arena, pn_field *field, pennon_error *error);
bool pn_is_or_holds_description(const pn_field *field);

/* For a field of a snapshot's schema. */
bool pn_is_blob_description(const pn_field *field);

/* Adds a row for a blob in the data file or, in the second generation, at a `uri` that is not
 * empty. */
PN_STATUS pn_blob_append_description(pn_array *descriptions, pn_bytes uri, uint64_t position,
                                     uint64_t size, pennon_error *error);

/* For an array that holds a blob column: whether it has descriptions, and not the blobs. */
bool pn_holds_blob_descriptions(const pn_array *blobs);
/* Whether a description names a file that is none of the table's. */
bool pn_blob_is_external(const pn_array *descriptions, size_t row);

/* Where the bytes of one blob are. */
typedef struct pn_blob_place {
    bool is_null;
    bool is_whole;        /* the blob is as long as the file, and `size` is 0 */
    const char *location; /* NULL for a null or an empty blob */
    uint64_t position;
    uint64_t size;
    uint64_t file_size;          /* 0 until the place is settled */
    const pn_fragment *fragment; /* whose description this is */
} pn_blob_place;

/* Interprets a row of `descriptions`, which were read from `field` of `fragment`. */
PN_STATUS pn_blob_locate(const pn_snapshot *snapshot, const pn_fragment *fragment,
                         const pn_field *field, const pn_array *descriptions, size_t row,
                         pn_arena *arena, pn_blob_place *out, pennon_error *error);

/* The data file that a blob lies in, or NULL if it lies elsewhere. */
const pn_data_file *pn_blob_data_file(const pn_blob_place *place);

/* Checks that a file of this size holds the blob, and sets the place's sizes. */
PN_STATUS pn_blob_settle(pn_blob_place *place, uint64_t file_size, pennon_error *error);

/* Opens the file of a place that has one, and settles the place. Reads are checked if it is a data
 * file with checksums, and are added to `traffic`, which may be NULL. */
PN_STATUS pn_blob_open_file(const pn_snapshot *snapshot, pn_blob_place *place, pn_traffic *traffic,
                            pn_object **out, pennon_error *error);

#endif
