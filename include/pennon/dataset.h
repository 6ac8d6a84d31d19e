/* A dataset is one version of a Lance table. It never changes, whatever is written later. */
#ifndef PENNON_DATASET_H
#define PENNON_DATASET_H

#include "pennon/arrow_c.h"
#include "pennon/catalog.h"
#include "pennon/context.h"

PENNON_BEGIN_DECLS

typedef struct pennon_dataset pennon_dataset;

/* At most one of `version`, `tag` and `as_of_ns`; with none, the latest version is pinned.
 * `branch` may go with `version` or `as_of_ns`. */
typedef struct pennon_open_options {
    uint64_t struct_size;
    pennon_context *context; /* NULL: the default one */
    uint64_t version;
    const char *tag;
    const char *branch;
    int64_t as_of_ns; /* the last version committed in or before this microsecond of Unix time */
    uint64_t has_as_of;
    /* Checked as by pennon_dataset_check(); reads then return exactly this shape. */
    const struct ArrowSchema *schema;
    const pennon_option *storage_options;
    uint64_t storage_option_count;
    /* Instead of a location: the levels of the table's namespace, followed by its name. The dataset
     * keeps the catalog alive. */
    pennon_catalog *catalog;
    const char *const *table_id;
    uint64_t table_id_count;
} pennon_open_options;
#define PENNON_OPEN_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_open_options) }

/* Reads an ISO 8601 date or time, as filters do, into nanoseconds of Unix time for `as_of_ns`.
 * Without an offset it is in UTC. A time beyond 64 bits gives the nearest that fits. */
PENNON_API PENNON_NODISCARD pennon_status pennon_parse_time(const char *text, int64_t *out,
                                                            pennon_error *error);

/* Opens the table at `uri`, a path or a file:// URI, and resolves the pin once. An unknown pin is
 * PENNON_NOT_FOUND, with a message that lists what exists. With a catalog, `uri` is NULL. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_open(const char *uri,
                                                              const pennon_open_options *options,
                                                              pennon_dataset **out,
                                                              pennon_error *error);
PENNON_API void pennon_dataset_close(pennon_dataset *dataset);

/* What the manifest says of the pinned version. The texts live as long as the dataset. */
typedef struct pennon_dataset_info {
    uint64_t struct_size;
    const char *uri;    /* absolute */
    const char *branch; /* NULL on the main branch */
    uint64_t version;
    uint64_t manifest_digest; /* XXH64 of the manifest file, seed 0 */
    int64_t committed_ns;     /* Unix time */
    uint64_t rows;            /* deleted rows left out */
    uint64_t deleted_rows;
    uint64_t fragments;
    uint64_t data_files;
    uint64_t data_bytes;      /* of the data files whose size the manifest records */
    const char *file_formats; /* such as "2.2", or "2.1, 2.2" */
    const char *writer;       /* such as "lance 15.0.0"; empty if not recorded */
    uint64_t has_stable_row_ids;
    const char *public_uri; /* without a user or a query string, which may hold secrets */
} pennon_dataset_info;
#define PENNON_DATASET_INFO_INIT \
    { .struct_size = sizeof(pennon_dataset_info) }

/* Fills the first info->struct_size bytes. */
PENNON_API void pennon_dataset_describe(const pennon_dataset *dataset, pennon_dataset_info *info);

/* The table's schema, or the declared one if the dataset was opened with one. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_schema(const pennon_dataset *dataset,
                                                                struct ArrowSchema *out,
                                                                pennon_error *error);

/* The table's schema as reads and filters see it, whatever was declared: a blob column is the
 * struct that says where its values lie. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_stored_schema(
    const pennon_dataset *dataset, struct ArrowSchema *out, pennon_error *error);

/* The field that `column`, a name or a path, means among the `columns` of a request. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_field(const pennon_dataset *dataset,
                                                               const char *column,
                                                               struct ArrowSchema *out,
                                                               pennon_error *error);

/* Fails as every plan would if a data file has a format that is not read. Touches no storage. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_check_formats(pennon_dataset *dataset,
                                                                       pennon_error *error);

/* Checks the pinned version against a declared schema, without reading data. Extra columns and
 * lossless spellings pass. PENNON_SCHEMA_MISMATCH reports every mismatch together. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_check(const pennon_dataset *dataset,
                                                               const struct ArrowSchema *declared,
                                                               pennon_error *error);

/* A schema as JSON text and back: the form of plans and of `pennon schema --format json`. */
PENNON_API PENNON_NODISCARD pennon_status pennon_schema_to_json(const struct ArrowSchema *schema,
                                                                char **out, pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_schema_from_json(const char *json, size_t size,
                                                                  struct ArrowSchema *out,
                                                                  pennon_error *error);

/* The type of one field as messages spell it, such as "fixed_size_list<float>[128]". */
PENNON_API PENNON_NODISCARD pennon_status pennon_type_name(const struct ArrowSchema *field,
                                                           char **out, pennon_error *error);

/* Listings show storage as it is now, not as it was at the pin. Later releases may add columns.
 *
 *   versions   version: uint64, timestamp: timestamp[us, UTC], rows: uint64, operation: string;
 *              oldest first, of the dataset's branch; what a manifest does not tell is null
 *   tags       name: string, version: uint64, branch: string (null: main); by name
 *   branches   name: string, parent_branch: string (null: main), parent_version: uint64; by name */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_versions(const pennon_dataset *dataset,
                                                                  struct ArrowArrayStream *out,
                                                                  pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_tags(const pennon_dataset *dataset,
                                                              struct ArrowArrayStream *out,
                                                              pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_branches(const pennon_dataset *dataset,
                                                                  struct ArrowArrayStream *out,
                                                                  pennon_error *error);

/* The indexes of the pinned version, by name. It reads the metadata of vector indexes.
 *
 *   name, type        strings, such as "IVF_PQ" or "BTREE"
 *   columns           string: the indexed column; several are parted by ", "
 *   metric            string; null unless it is a vector index
 *   segments          uint64
 *   indexed_rows      uint64: the live rows that it covers
 *   unindexed_rows    uint64: the others, which reads go through one by one
 *   usable            bool: reads can use it, or some of its segments
 *   problem           string: why they cannot use all of it; otherwise null */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_indexes(const pennon_dataset *dataset,
                                                                 struct ArrowArrayStream *out,
                                                                 pennon_error *error);

/* One value of a blob column, to be read in ranges. One thread at a time uses it. */
typedef struct pennon_blob pennon_blob;

/* `position` counts live rows, as a take does. *out is NULL if the value is null. */
PENNON_API PENNON_NODISCARD pennon_status pennon_blob_open(pennon_dataset *dataset,
                                                           const char *column, uint64_t position,
                                                           pennon_blob **out, pennon_error *error);
/* The same for `count` positions, with the requests of one take. These blobs keep no file open
 * between their reads. After a failure all of `out` is NULL. */
PENNON_API PENNON_NODISCARD pennon_status pennon_blob_open_many(pennon_dataset *dataset,
                                                                const char *column,
                                                                const uint64_t *positions,
                                                                size_t count, pennon_blob **out,
                                                                pennon_error *error);
PENNON_API uint64_t pennon_blob_size(const pennon_blob *blob);
/* Reads exactly `size` bytes from `offset`; a range past the end is PENNON_INVALID_ARGUMENT. */
PENNON_API PENNON_NODISCARD pennon_status pennon_blob_read(pennon_blob *blob, uint64_t offset,
                                                           void *into, size_t size,
                                                           pennon_error *error);
PENNON_API void pennon_blob_close(pennon_blob *blob);

PENNON_END_DECLS

#endif
