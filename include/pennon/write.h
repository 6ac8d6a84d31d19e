/* Writing tables.
 *
 *   Arrow stream -> data files (any process) -> one commit (one process) -> a new version
 *
 * When a call returns, its version is durable. When it fails, the table is as it was, unless the
 * status is PENNON_OUTCOME_UNKNOWN. A call that takes `data` releases it, also when it fails. */
#ifndef PENNON_WRITE_H
#define PENNON_WRITE_H

#include "pennon/dataset.h"

PENNON_BEGIN_DECLS

typedef enum pennon_write_mode {
    PENNON_WRITE_CREATE = 0,   /* fails if there is a table */
    PENNON_WRITE_APPEND = 1,   /* adds rows, or creates the table */
    PENNON_WRITE_OVERWRITE = 2 /* replaces the rows and the schema, or creates the table */
} pennon_write_mode;

typedef enum pennon_compression {
    PENNON_COMPRESSION_FAST = 0, /* light encodings, for the fastest reads */
    PENNON_COMPRESSION_SMALL = 1 /* zstd too, wherever it pays */
} pennon_compression;

typedef struct pennon_write_counters {
    uint64_t struct_size;
    uint64_t rows;  /* taken from the stream so far */
    uint64_t bytes; /* written to storage */
    uint64_t files; /* finished */
} pennon_write_counters;

/* Called on the writing thread, about every 50 ms while rows come, and once when all are written.
 * Returning anything but 0 cancels the write. */
typedef int (*pennon_write_poll_fn)(void *user, const pennon_write_counters *counters);

typedef struct pennon_write_options {
    uint64_t struct_size;
    pennon_context *context; /* NULL: the default one */
    uint64_t mode;           /* a pennon_write_mode */
    /* The schema of a new or overwritten table, to which the data is converted. NULL: that of the
     * data. When rows are appended, the table must already have these columns. */
    const struct ArrowSchema *schema;
    const char *tag;             /* names the new version; it must be unused */
    const char *branch;          /* an existing one to write to; NULL: main */
    uint64_t has_stable_row_ids; /* of a new table; an existing one must then have them */
    const char *file_format;     /* "2.1" or "2.2"; NULL: the table's, or 2.2 for a new one */
    uint64_t compression;        /* a pennon_compression */
    uint64_t max_rows_per_file;  /* 0: 1,048,576 */
    uint64_t max_bytes_per_file; /* a file ends soon after this many; 0: 16 GiB */
    const pennon_option *storage_options;
    uint64_t storage_option_count;
    /* Instead of a location, as in pennon_open_options. */
    pennon_catalog *catalog;
    const char *const *table_id;
    uint64_t table_id_count;
    pennon_write_poll_fn poll;
    void *poll_user;
} pennon_write_options;
#define PENNON_WRITE_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_write_options) }

/* Writes `data` to the table at `uri` as one new version, and opens that as *out, unless `out` is
 * NULL. With a catalog, `uri` is NULL.
 *
 * Columns are matched by name and converted without loss, and a nullable one that the data lacks is
 * null. PENNON_SCHEMA_MISMATCH reports every column that does not fit. */
PENNON_API PENNON_NODISCARD pennon_status pennon_write(const char *uri,
                                                       struct ArrowArrayStream *data,
                                                       const pennon_write_options *options,
                                                       pennon_dataset **out, pennon_error *error);

/* The same for the table and branch of a dataset. The rows follow whatever has been committed since
 * it was opened; one that was pinned to an older version refuses. Of `options`, `tag`,
 * `compression`, the limits on files and `poll` apply, and the others must be zero. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_append(pennon_dataset *dataset,
                                                                struct ArrowArrayStream *data,
                                                                const pennon_write_options *options,
                                                                pennon_dataset **out,
                                                                pennon_error *error);

/* A write in parts. A job fixes the table, the schema and the settings. Any process writes a part,
 * and one commits them all as one version. Jobs and parts never change, and threads share them. */
typedef struct pennon_write_job pennon_write_job;
typedef struct pennon_write_part pennon_write_part;

/* `options->schema` is needed unless rows are appended to a table that exists. `poll` is unused. */
PENNON_API PENNON_NODISCARD pennon_status pennon_write_begin(const char *uri,
                                                             const pennon_write_options *options,
                                                             pennon_write_job **out,
                                                             pennon_error *error);
PENNON_API void pennon_write_job_close(pennon_write_job *job);

/* What the rows of every part are converted to. */
PENNON_API PENNON_NODISCARD pennon_status pennon_write_job_schema(const pennon_write_job *job,
                                                                  struct ArrowSchema *out,
                                                                  pennon_error *error);

typedef struct pennon_job_options {
    uint64_t struct_size;
    /* How to reach the table: a job from JSON holds no secret. These override the job's. */
    pennon_context *context;
    const pennon_option *storage_options;
    uint64_t storage_option_count;
    pennon_catalog *catalog; /* asked instead of the job's; unused if the job names none */
    pennon_write_poll_fn poll;
    void *poll_user;
} pennon_job_options;
#define PENNON_JOB_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_job_options) }

/* Writes data files, which no reader sees before the commit. To retry a part, write it again, and
 * commit only one of the attempts. */
PENNON_API PENNON_NODISCARD pennon_status pennon_write_job_write(pennon_write_job *job,
                                                                 struct ArrowArrayStream *data,
                                                                 const pennon_job_options *options,
                                                                 pennon_write_part **out,
                                                                 pennon_error *error);
PENNON_API uint64_t pennon_write_part_rows(const pennon_write_part *part);
PENNON_API void pennon_write_part_close(pennon_write_part *part);

/* The same for a host that hands over its batches one by one. One thread at a time uses a writer,
 * which the job must outlive. After a failure it has deleted its files, and can only be closed. */
typedef struct pennon_part_writer pennon_part_writer;

/* Checks that batches of `schema` fit the job, and creates no file yet. It takes `schema` over,
 * also when it fails. */
PENNON_API PENNON_NODISCARD pennon_status pennon_part_writer_open(pennon_write_job *job,
                                                                  struct ArrowSchema *schema,
                                                                  const pennon_job_options *options,
                                                                  pennon_part_writer **out,
                                                                  pennon_error *error);
/* Releases `batch` before it returns, so the host may fill the same memory again. */
PENNON_API PENNON_NODISCARD pennon_status pennon_part_writer_append(pennon_part_writer *writer,
                                                                    struct ArrowArray *batch,
                                                                    pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_part_writer_finish(pennon_part_writer *writer,
                                                                    pennon_write_part **out,
                                                                    pennon_error *error);
/* Deletes the files of a part that has not been finished. */
PENNON_API void pennon_part_writer_close(pennon_part_writer *writer);

/* Commits the parts' rows, in this order, as one version. A part of another job, a part given
 * twice and a part whose files are gone are errors. A job commits once: a second call with the same
 * parts, from any process, opens the version that the first made. No file is deleted on failure. */
PENNON_API PENNON_NODISCARD pennon_status pennon_write_job_commit(
    pennon_write_job *job, const pennon_write_part *const *parts, size_t part_count,
    const pennon_job_options *options, pennon_dataset **out, pennon_error *error);

/* Deletes the files of parts, as far as storage allows. None of them may have been given to a
 * commit that succeeded, or whose outcome is unknown. */
PENNON_API PENNON_NODISCARD pennon_status
pennon_write_job_discard(pennon_write_job *job, const pennon_write_part *const *parts,
                         size_t part_count, const pennon_job_options *options, pennon_error *error);

/* Jobs and parts as JSON text and back. The text holds no secret, and is not trusted. */
PENNON_API PENNON_NODISCARD pennon_status pennon_write_job_to_json(const pennon_write_job *job,
                                                                   char **out, pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_write_job_from_json(const char *json, size_t size,
                                                                     pennon_write_job **out,
                                                                     pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_write_part_to_json(const pennon_write_part *part,
                                                                    char **out,
                                                                    pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_write_part_from_json(const char *json, size_t size,
                                                                      pennon_write_part **out,
                                                                      pennon_error *error);

/* Commits the dataset's version again, as the latest of its branch. `out` may be NULL. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_restore(pennon_dataset *dataset,
                                                                 pennon_dataset **out,
                                                                 pennon_error *error);

/* Opens the latest version of the dataset's table and branch, with its declared schema. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_refresh(pennon_dataset *dataset,
                                                                 pennon_dataset **out,
                                                                 pennon_error *error);

/* Names the dataset's version. A name in use is PENNON_INVALID_ARGUMENT, unless `replace`. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_create_tag(pennon_dataset *dataset,
                                                                    const char *name, int replace,
                                                                    pennon_error *error);
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_delete_tag(pennon_dataset *dataset,
                                                                    const char *name,
                                                                    pennon_error *error);

/* Starts a branch at the dataset's version, and opens it as *out, unless `out` is NULL. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_create_branch(pennon_dataset *dataset,
                                                                       const char *name,
                                                                       pennon_dataset **out,
                                                                       pennon_error *error);
/* Deletes a branch with its versions. One that a tag or another branch needs is refused. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_delete_branch(pennon_dataset *dataset,
                                                                       const char *name,
                                                                       pennon_error *error);

PENNON_END_DECLS

#endif
