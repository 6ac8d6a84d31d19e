/* Changing a table's rows and columns.
 *
 * Each call commits one version of the dataset's table and branch, and opens it as *out, unless
 * `out` is NULL. Where another writer has committed since the dataset was opened, the change
 * follows that commit or is run again. After an overwrite or a restore it is PENNON_CONFLICT, and a
 * dataset that is pinned to an older version refuses. Failures are as in write.h.
 *
 * Names, filters and values mean the table's columns as they are stored, whatever schema the
 * dataset was opened with. */
#ifndef PENNON_CHANGE_H
#define PENNON_CHANGE_H

#include "pennon/expr.h"
#include "pennon/write.h"

PENNON_BEGIN_DECLS

/* They start from 0 if the change is run again. */
typedef struct pennon_change_counters {
    uint64_t struct_size;
    uint64_t rows_scanned, rows_to_scan; /* of the pass over the table that is under way */
    uint64_t rows_deleted, rows_updated, rows_inserted;
    uint64_t bytes; /* of data files written */
} pennon_change_counters;
#define PENNON_CHANGE_COUNTERS_INIT \
    { .struct_size = sizeof(pennon_change_counters) }

/* Called on the calling thread, about every 50 ms. Returning anything but 0 cancels the change. */
typedef int (*pennon_change_poll_fn)(void *user, const pennon_change_counters *counters);

typedef struct pennon_change_options {
    uint64_t struct_size;
    const pennon_expr *filter_expr;   /* instead of the `filter` of a delete or an update */
    const char *tag;                  /* names the new version; it must be unused */
    uint64_t compression;             /* a pennon_compression, for new files */
    pennon_change_counters *counters; /* filled after a success; may be NULL */
    pennon_change_poll_fn poll;
    void *poll_user;
} pennon_change_options;
#define PENNON_CHANGE_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_change_options) }

/* Deletes the rows that pass a filter. There has to be one; "true" deletes every row. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_delete(
    pennon_dataset *dataset, const char *filter, const pennon_change_options *options,
    pennon_dataset **out, pennon_error *error);

/* Deletes the rows that have these values of `_rowaddr` in the dataset's version, for a host that
 * has chosen them itself. They may repeat, in any order, and one that is no live row's is
 * PENNON_INVALID_ARGUMENT. An address holds in one version, so this is never run again: where
 * another commit has moved or deleted one of the rows, it is PENNON_CONFLICT. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_delete_addresses(
    pennon_dataset *dataset, const uint64_t *addresses, size_t count,
    const pennon_change_options *options, pennon_dataset **out, pennon_error *error);

/* A column, and the SQL that gives its value from the row as it was before the change. */
typedef struct pennon_assignment {
    const char *column;
    const char *value;
} pennon_assignment;

/* Sets columns of the rows that pass the filter, or without one of all. Values are converted as by
 * CAST. The rows move to the end of the table, and keep their stable ids. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_update(
    pennon_dataset *dataset, const pennon_assignment *assignments, size_t count, const char *filter,
    const pennon_change_options *options, pennon_dataset **out, pennon_error *error);

/* What becomes of the table's rows that match one of an upsert's data. */
typedef enum pennon_on_match {
    PENNON_MATCH_UPDATE, /* as `no_update` and `update_if` say */
    PENNON_MATCH_DELETE,
    PENNON_MATCH_FAIL /* PENNON_INVALID_ARGUMENT, and nothing is committed */
} pennon_on_match;

typedef struct pennon_upsert {
    uint64_t struct_size;
    const char *const *keys; /* the columns by which rows match; a null matches nothing */
    uint64_t key_count;
    uint64_t no_update;      /* not 0: the table's rows that match stay as they are */
    uint64_t no_insert;      /* not 0: the data's rows that match none are left out */
    uint64_t delete_missing; /* not 0: the table's rows that match none are deleted */
    /* SQL, or NULL. Only the rows that pass are updated, or deleted. In the first, `source.NAME` is
     * the data's value and `target.NAME` the table's. The second is a filter on the table. */
    const char *update_if, *delete_if;
    uint64_t on_match; /* a pennon_on_match */
} pennon_upsert;
#define PENNON_UPSERT_INIT \
    { .struct_size = sizeof(pennon_upsert) }

/* Updates the rows that match one of `data`, and inserts the others. A column that the data lacks
 * keeps its values, and is null in new rows. Two rows of the data with one key are
 * PENNON_INVALID_ARGUMENT. It releases `data`, also when it fails. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_upsert(
    pennon_dataset *dataset, struct ArrowArrayStream *data, const pennon_upsert *upsert,
    const pennon_change_options *options, pennon_dataset **out, pennon_error *error);

/* Is given some rows of the table, as a stream of one batch, and sets *columns to a stream of as
 * many rows of the new columns. It may take `rows` over. For a table without rows it is called
 * once, without a batch. Returning anything but 0 fails the change. */
typedef int (*pennon_columns_fn)(void *user, struct ArrowArrayStream *rows,
                                 struct ArrowArrayStream *columns);

/* Give `assignments` or `function`, or `schema` alone for columns of nulls. */
typedef struct pennon_new_columns {
    uint64_t struct_size;
    const pennon_assignment *assignments;
    uint64_t assignment_count;
    /* What a function's results are converted to without loss, or the assignments' values as by
     * CAST. NULL: the schema of the first result, or the values' own types. */
    const struct ArrowSchema *schema;
    pennon_columns_fn function; /* called on the calling thread */
    void *function_user;
    const char *const *reads; /* the columns that it is given, named as for a scan; NULL: all */
    uint64_t read_count;
    uint64_t batch_size; /* the most rows that it is given; 0: chosen from the width of a row */
    /* Not 0: a new column takes the place of the one of its name, whose indexes go. If that is not
     * nullable, neither is the new one, and `schema` has to say so. */
    uint64_t replace;
} pennon_new_columns;
#define PENNON_NEW_COLUMNS_INIT \
    { .struct_size = sizeof(pennon_new_columns) }

/* Adds columns, which are nullable. None of the calls from here on rewrites the other columns. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_add_columns(
    pennon_dataset *dataset, const pennon_new_columns *columns,
    const pennon_change_options *options, pennon_dataset **out, pennon_error *error);

/* Adds the columns of `data`, but for `data_key`, by a left join: each row of the table gets those
 * of the row whose `data_key` equals its `key`, or nulls. `data_key` NULL: it is called `key` too.
 * The data is held in memory, and a key that it has twice is PENNON_INVALID_ARGUMENT.
 *
 * Without keys, `data` has one row for each of the dataset's version, in table order, and is
 * streamed. It is PENNON_CONFLICT if another writer has since added, updated or moved rows.
 *
 * It releases `data`, also when it fails. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_merge_columns(
    pennon_dataset *dataset, struct ArrowArrayStream *data, const char *key, const char *data_key,
    const pennon_change_options *options, pennon_dataset **out, pennon_error *error);

/* Makes columns, or fields of structs, nullable. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_allow_nulls(
    pennon_dataset *dataset, const char *const *names, size_t count,
    const pennon_change_options *options, pennon_dataset **out, pennon_error *error);

/* Drops columns, or fields of structs such as "owner.name", and the indexes on them. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_drop_columns(
    pennon_dataset *dataset, const char *const *names, size_t count,
    const pennon_change_options *options, pennon_dataset **out, pennon_error *error);

/* Gives each of them the new name in the same position, all at once. A field stays in its struct.
 */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_rename_columns(
    pennon_dataset *dataset, const char *const *names, const char *const *new_names, size_t count,
    const pennon_change_options *options, pennon_dataset **out, pennon_error *error);

PENNON_END_DECLS

#endif
