/* Running a plan.
 *
 * Every batch is a valid Arrow struct array with offset 0, bounded in rows and in bytes. It owns
 * its memory, may outlive its stream, and may be released from any thread. */
#ifndef PENNON_STREAM_H
#define PENNON_STREAM_H

#include "pennon/plan.h"

PENNON_BEGIN_DECLS

typedef struct pennon_stream pennon_stream;

typedef struct pennon_counters {
    uint64_t struct_size;
    uint64_t bytes_read;
    uint64_t requests;     /* reads asked of storage */
    uint64_t rows_decoded; /* summed over the columns read */
    uint64_t rows_returned;
    uint64_t rows_scanned; /* progress: this many of `rows_to_scan` are behind us */
    uint64_t rows_to_scan;
    uint64_t partitions_probed; /* of vector indexes, summed over the queries */
    uint64_t codes_scored;      /* the rows of those whose distance was estimated */
    uint64_t blocks_scored;     /* of 128 documents each, in the posting lists of a text search */
    uint64_t blocks_skipped;    /* the others of those lists, which could not change the result */
} pennon_counters;
#define PENNON_COUNTERS_INIT \
    { .struct_size = sizeof(pennon_counters) }

/* Called on the reading thread, about every 50 ms while a read goes on, and every second while a
 * server is silent. Returning anything but 0 cancels the read. */
typedef int (*pennon_poll_fn)(void *user, const pennon_counters *counters);

/* Other Arrow types for the same values, which an engine may take without converting them. They
 * change the stream's schema, but not the plan's. Extension types and dictionaries stay as they
 * are.
 */
enum {
    /* string, large_string and binary become views, at every depth. Values that a page holds in a
     * dictionary are not expanded. A value of 2 GiB or more fails the read. */
    PENNON_LAYOUT_STRING_VIEWS = 1,
    /* Columns of text become dictionaries with int32 keys, whatever the flag above says. Each batch
     * has its own, in which values may repeat or go unused. */
    PENNON_LAYOUT_DICTIONARIES = 2,
    /* Columns of decimal128 with at most 18 digits become decimal64. */
    PENNON_LAYOUT_DECIMAL64 = 4
};

typedef struct pennon_execute_options {
    uint64_t struct_size;
    /* Runs only this split and leaves the final step to pennon_plan_finish(). */
    uint64_t split;
    uint64_t has_split;
    uint64_t threads;    /* fewer than the context's; 1 does all work on the reading thread */
    pennon_poll_fn poll; /* kept, with `poll_user`, for as long as the stream is read */
    void *poll_user;
    /* Where to open the table: that of a plan from JSON, or any plan's anew if these are set. The
     * options override the plan's. */
    pennon_context *context;
    const pennon_option *storage_options;
    uint64_t storage_option_count;
    pennon_catalog *catalog; /* asked instead of the plan's; unused if the plan names none */
    uint64_t batch_size;     /* the most rows in a batch, instead of the plan's */
    uint64_t layouts; /* PENNON_LAYOUT_ flags; not for an output that pennon_plan_finish() takes */
} pennon_execute_options;
#define PENNON_EXECUTE_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_execute_options) }

/* No data is read until the first batch is asked for. */
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_execute(pennon_plan *plan,
                                                              const pennon_execute_options *options,
                                                              pennon_stream **out,
                                                              pennon_error *error);

/* How many rows pennon_plan_execute() would return. A scan reads only its filter's columns. */
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_count(pennon_plan *plan,
                                                            const pennon_execute_options *options,
                                                            uint64_t *out, pennon_error *error);

/* A split's output says which it is: its schema's metadata has a label under this key. */
#define PENNON_SPLIT_KEY "pennon:split"

typedef struct pennon_split_label {
    char text[40];
} pennon_split_label;

PENNON_API PENNON_NODISCARD pennon_status pennon_plan_split_label(const pennon_plan *plan,
                                                                  uint64_t split,
                                                                  pennon_split_label *out,
                                                                  pennon_error *error);

/* The plan's final step: turns the outputs of all splits, in any order, into the result of the
 * whole plan. An output that is missing, repeated or from another plan is an error. So is one that
 * has lost its label, unless the plan has one split. The inputs are moved from, also when the call
 * fails. */
PENNON_API PENNON_NODISCARD pennon_status pennon_plan_finish(pennon_plan *plan,
                                                             struct ArrowArrayStream *inputs,
                                                             size_t input_count,
                                                             pennon_stream **out,
                                                             pennon_error *error);

typedef struct pennon_finish_options {
    uint64_t struct_size;
    /* For a host that keeps no metadata: the label of each input, or NULL where it has its own. */
    const char *const *labels;
    const char *const *names; /* what messages call each input, such as its file */
    /* Not 0: splits without an output count as empty, for a host that merges the results itself. */
    uint64_t is_partial;
    uint64_t batch_size; /* the most rows in a batch that the step builds, instead of the plan's */
} pennon_finish_options;
#define PENNON_FINISH_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_finish_options) }

PENNON_API PENNON_NODISCARD pennon_status pennon_plan_finish_with(
    pennon_plan *plan, struct ArrowArrayStream *inputs, size_t input_count,
    const pennon_finish_options *options, pennon_stream **out, pennon_error *error);

PENNON_API PENNON_NODISCARD pennon_status pennon_stream_schema(const pennon_stream *stream,
                                                               struct ArrowSchema *out,
                                                               pennon_error *error);

/* At the end out->release is NULL. No batch is empty. A stream that has failed stays failed. */
PENNON_API PENNON_NODISCARD pennon_status pennon_stream_next(pennon_stream *stream,
                                                             struct ArrowArray *out,
                                                             pennon_error *error);

/* Hands the reading over to an Arrow stream; releasing that ends the work. The handle still has to
 * be closed, and until then serves for the three calls below. */
PENNON_API void pennon_stream_export(pennon_stream *stream, struct ArrowArrayStream *out);

/* Any thread may make these three calls, also while another is reading. */
PENNON_API void pennon_stream_cancel(pennon_stream *stream);
PENNON_API void pennon_stream_counters(const pennon_stream *stream, pennon_counters *out);
/* The failure that ended the stream, or PENNON_OK. */
PENNON_API pennon_status pennon_stream_status(const pennon_stream *stream, pennon_error *error);

PENNON_API void pennon_stream_close(pennon_stream *stream);

/* Decodes the whole pinned version. *out has a row for each damaged or missing file, and none if
 * all is well: file: string, problem: string. Of `options`, `threads` and `poll` apply. */
PENNON_API PENNON_NODISCARD pennon_status
pennon_dataset_verify(pennon_dataset *dataset, const pennon_execute_options *options,
                      struct ArrowArrayStream *out, pennon_error *error);

/* How far checksums stand behind that verdict. A file without them can hold a wrong value unseen.
 */
typedef struct pennon_verify_summary {
    uint64_t struct_size;
    uint64_t checksummed_data_files;
    uint64_t has_manifest_checksum;
} pennon_verify_summary;
#define PENNON_VERIFY_SUMMARY_INIT \
    { .struct_size = sizeof(pennon_verify_summary) }

/* The same, and fills `summary`, which may be NULL. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_verify_with(
    pennon_dataset *dataset, const pennon_execute_options *options, pennon_verify_summary *summary,
    struct ArrowArrayStream *out, pennon_error *error);

PENNON_END_DECLS

#endif
