/* The public calls that write, on streams that no Arrow library would make. */
#include <errno.h>

#include "pennon/pennon.h"
#include "scratch.h"

enum { ROWS = 100 };

static pennon_error error;

/* A stream of one column "c", which gives the same batch several times. */
typedef struct source {
    struct ArrowSchema column_type, *column_types[1];
    struct ArrowArray column, *columns[1];
    int batches;
    bool fails, is_released;
} source;

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }

static struct ArrowSchema type_of(const char *format) {
    return (struct ArrowSchema){.format = format, .name = "c", .release = release_schema};
}

static struct ArrowArray array_of(int64_t length, const void **buffers, int64_t count) {
    return (struct ArrowArray){
        .length = length, .n_buffers = count, .buffers = buffers, .release = release_array};
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    source *self = stream->private_data;
    self->column_types[0] = &self->column_type;
    *out = type_of("+s");
    out->n_children = 1;
    out->children = self->column_types;
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    static const void *no_nulls[1];
    source *self = stream->private_data;
    *out = (struct ArrowArray){0};
    if (self->batches-- == 0) return self->fails ? EIO : 0;
    self->columns[0] = &self->column;
    *out = array_of(self->column.length, no_nulls, 1);
    out->n_children = 1;
    out->children = self->columns;
    return 0;
}

static const char *get_last_error(__attribute__((unused)) struct ArrowArrayStream *stream) {
    return "the cable is cut";
}

static void release_stream(struct ArrowArrayStream *stream) {
    ((source *)stream->private_data)->is_released = true;
    stream->release = NULL;
}

static struct ArrowArrayStream stream_of(source *self) {
    return (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, self};
}

static source numbers(int batches) {
    static int32_t values[ROWS];
    static const void *buffers[] = {NULL, values};
    return (source){
        .column_type = type_of("i"), .column = array_of(ROWS, buffers, 2), .batches = batches};
}

static pennon_status write_to(const char *name, source data, const pennon_write_options *options) {
    struct ArrowArrayStream stream = stream_of(&data);
    const pennon_status status =
        pennon_write(in_scratch(name).text, &stream, options, NULL, &error);
    assert_true(data.is_released);
    return status;
}

static uint64_t close_and_count(pennon_dataset *dataset) {
    pennon_dataset_info info = PENNON_DATASET_INFO_INIT;
    pennon_dataset_describe(dataset, &info);
    pennon_dataset_close(dataset);
    return info.rows;
}

/* Only an empty directory can be removed. */
static void assert_no_data(const char *directory) {
    assert_true(remove(in_scratch(directory).text) == 0 || errno == ENOENT);
}

static int keep_counters(void *user, const pennon_write_counters *counters) {
    *(pennon_write_counters *)user = *counters;
    return 0;
}

TEST(a_write_reports_its_progress_and_an_append_follows) {
    pennon_write_counters last = {0};
    pennon_write_options options = PENNON_WRITE_OPTIONS_INIT;
    options.max_rows_per_file = 120;
    options.poll = keep_counters;
    options.poll_user = &last;
    assert_ok(write_to("counted", numbers(3), &options));
    assert_true(last.rows == 300 && last.files == 3 && last.bytes > 0);

    pennon_dataset *first, *second;
    assert_ok(pennon_dataset_open(in_scratch("counted").text, NULL, &first, &error));
    source more = numbers(1);
    struct ArrowArrayStream stream = stream_of(&more);
    assert_ok(pennon_dataset_append(first, &stream, NULL, &second, &error));
    assert_int_equal(close_and_count(second), 400);

    more = numbers(1);
    stream = stream_of(&more);
    options.mode = PENNON_WRITE_OVERWRITE;
    assert_fails(pennon_dataset_append(first, &stream, &options, &second, &error),
                 PENNON_INVALID_ARGUMENT, "takes only");
    assert_true(more.is_released && !second);
    assert_int_equal(close_and_count(first), 300);
}

static int stop_after_a_file(__attribute__((unused)) void *user,
                             const pennon_write_counters *counters) {
    return counters->files > 0;
}

TEST(a_cancelled_or_failed_write_leaves_no_file) {
    pennon_write_options options = PENNON_WRITE_OPTIONS_INIT;
    options.max_rows_per_file = 120;
    source cut = numbers(3);
    cut.fails = true;
    assert_fails(write_to("stopped", cut, &options), PENNON_STORAGE, "the cable is cut");
    assert_no_data("stopped/data");
    options.poll = stop_after_a_file;
    assert_fails(write_to("stopped", numbers(3), &options), PENNON_CANCELLED,
                 "write was cancelled");
    assert_no_data("stopped/data");
}

static int stop_at_stage(void *user, const pennon_index_progress *progress) {
    assert_string_equal(progress->index, "c_idx");
    assert_true(progress->total == 300 && progress->done <= 300);
    return strcmp(progress->stage, user) == 0;
}

TEST(an_index_reports_its_progress_and_leaves_no_file_when_cancelled) {
    assert_ok(write_to("indexed", numbers(3), NULL));
    pennon_dataset *table, *indexed;
    assert_ok(pennon_dataset_open(in_scratch("indexed").text, NULL, &table, &error));
    pennon_index_options options = PENNON_INDEX_OPTIONS_INIT;
    options.poll = stop_at_stage;
    options.poll_user = "writing";
    assert_fails(pennon_dataset_create_index(table, "c", "BTREE", &options, &indexed, &error),
                 PENNON_CANCELLED, "indexing was cancelled");
    assert_null(indexed);
    assert_no_data("indexed/_indices");

    options.poll_user = "no stage";
    options.settings = (pennon_option[]){{"zone_size", "8"}, {"zone_size", "9"}};
    options.setting_count = 2;
    assert_fails(pennon_dataset_create_index(table, "c", "BTREE", &options, NULL, &error),
                 PENNON_INVALID_ARGUMENT, "given twice");
    options.setting_count = 1;
    assert_ok(pennon_dataset_create_index(table, "c", "BTREE", &options, NULL, NULL));
    assert_ok(pennon_dataset_update_indexes(table, NULL, NULL, NULL));
    assert_ok(pennon_dataset_drop_index(table, "c_idx", NULL, NULL));
    assert_int_equal(pennon_dataset_drop_index(table, "c_idx", NULL, NULL), PENNON_NOT_FOUND);
    pennon_dataset_close(table);
}

TEST(wrong_arguments_release_the_data) {
    pennon_write_options options = PENNON_WRITE_OPTIONS_INIT;
    options.mode = 3;
    assert_fails(write_to("wrong", numbers(1), &options), PENNON_INVALID_ARGUMENT, "mode");
    source data = numbers(1);
    struct ArrowArrayStream stream = stream_of(&data);
    assert_int_equal(pennon_write(NULL, &stream, NULL, NULL, NULL), PENNON_INVALID_ARGUMENT);
    assert_true(data.is_released);
    assert_fails(pennon_write("wrong", &stream, NULL, NULL, &error), PENNON_INVALID_ARGUMENT,
                 "released");
}

static pennon_status write_runs(int32_t first_end, int32_t second_end, int64_t values) {
    const int32_t ends[] = {first_end, second_end};
    const void *end_buffers[] = {NULL, ends};
    struct ArrowSchema type = type_of("i"), *types[] = {&type, &type};
    struct ArrowArray end_array = array_of(2, end_buffers, 2), value_array = numbers(0).column;
    value_array.length = values;
    source data = {.column_type = type_of("+r"), .column = array_of(10, NULL, 0), .batches = 1};
    data.column_type.n_children = data.column.n_children = 2;
    data.column_type.children = types;
    data.column.children = (struct ArrowArray *[]){&end_array, &value_array};
    return write_to("runs", data, NULL);
}

TEST(runs_are_checked) {
    assert_fails(write_runs(4, 9, 2), PENNON_INVALID_ARGUMENT, "runs do not ascend");
    assert_fails(write_runs(4, 4, 2), PENNON_INVALID_ARGUMENT, "runs do not ascend");
    assert_fails(write_runs(4, 10, 1), PENNON_INVALID_ARGUMENT, "shorter");
    assert_ok(write_runs(4, 10, 2));
}

static pennon_status write_view(int32_t offset, int32_t size) {
    const void *buffers[] = {NULL, &offset, &size};
    source items = numbers(0);
    source data = {.column_type = type_of("+vl"), .column = array_of(1, buffers, 3), .batches = 1};
    data.column_type.n_children = data.column.n_children = 1;
    data.column_type.children = (struct ArrowSchema *[]){&items.column_type};
    data.column.children = (struct ArrowArray *[]){&items.column};
    return write_to("views", data, NULL);
}

TEST(list_views_are_checked) {
    assert_fails(write_view(-1, 1), PENNON_INVALID_ARGUMENT, "shorter");
    assert_fails(write_view(1, ROWS), PENNON_INVALID_ARGUMENT, "shorter");
    assert_fails(write_view(0, -1), PENNON_INVALID_ARGUMENT, "negative size");
    assert_ok(write_view(1, ROWS - 1));
}

/* As a worker would, with nothing but the job's text. */
static pennon_write_part *write_part(const char *job_json) {
    pennon_write_job *job;
    pennon_write_part *part;
    char *json;
    source data = numbers(2);
    struct ArrowArrayStream stream = stream_of(&data);
    assert_ok(pennon_write_job_from_json(job_json, strlen(job_json), &job, &error));
    assert_ok(pennon_write_job_write(job, &stream, NULL, &part, &error));
    pennon_write_job_close(job);
    assert_ok(pennon_write_part_to_json(part, &json, &error));
    pennon_write_part_close(part);
    assert_ok(pennon_write_part_from_json(json, strlen(json), &part, &error));
    pennon_free(json);
    return part;
}

TEST(a_job_commits_its_parts) {
    assert_ok(write_to("job", numbers(1), NULL));
    pennon_write_options options = PENNON_WRITE_OPTIONS_INIT;
    options.mode = PENNON_WRITE_APPEND;
    pennon_write_job *job;
    char *json;
    assert_ok(pennon_write_begin(in_scratch("job").text, &options, &job, &error));
    assert_ok(pennon_write_job_to_json(job, &json, &error));
    pennon_write_part *first = write_part(json), *second = write_part(json);
    const pennon_write_part *parts[] = {first, second, first};
    pennon_dataset *dataset;
    assert_fails(pennon_write_job_commit(job, parts, 3, NULL, &dataset, &error),
                 PENNON_INVALID_ARGUMENT, "twice");
    assert_ok(pennon_write_job_commit(job, parts, 2, NULL, &dataset, &error));
    pennon_write_job_close(job);
    assert_int_equal(close_and_count(dataset), 500);
    pennon_write_part_close(first);
    pennon_write_part_close(second);
    pennon_free(json);
}

/* Pushes the batches of a source, until one fails. */
static pennon_status push_part(pennon_write_job *job, source data, pennon_part_writer **out) {
    struct ArrowArrayStream stream = stream_of(&data);
    struct ArrowSchema schema;
    get_schema(&stream, &schema);
    pennon_status status = pennon_part_writer_open(job, &schema, NULL, out, &error);
    assert_null(schema.release);
    for (struct ArrowArray batch; status == PENNON_OK && data.batches > 0;) {
        get_next(&stream, &batch);
        status = pennon_part_writer_append(*out, &batch, &error);
        assert_null(batch.release);
    }
    return status;
}

static pennon_write_job *begin_numbers(const char *name) {
    source data = numbers(0);
    struct ArrowArrayStream stream = stream_of(&data);
    struct ArrowSchema schema;
    get_schema(&stream, &schema);
    pennon_write_options options = PENNON_WRITE_OPTIONS_INIT;
    options.schema = &schema;
    options.max_rows_per_file = 120;
    pennon_write_job *job;
    assert_ok(pennon_write_begin(in_scratch(name).text, &options, &job, &error));
    return job;
}

static pennon_write_part *pushed_part(pennon_write_job *job, int batches) {
    pennon_part_writer *writer;
    pennon_write_part *part, *again;
    assert_ok(push_part(job, numbers(batches), &writer));
    assert_ok(pennon_part_writer_finish(writer, &part, &error));
    assert_fails(pennon_part_writer_finish(writer, &again, &error), PENNON_INVALID_ARGUMENT,
                 "is finished");
    pennon_part_writer_close(writer);
    return part;
}

TEST(pushed_batches_make_a_part) {
    pennon_write_job *job = begin_numbers("pushed");
    pennon_write_part *full = pushed_part(job, 3), *empty = pushed_part(job, 0);
    const pennon_write_part *parts[] = {full, empty};
    pennon_dataset *dataset;
    assert_ok(pennon_write_job_commit(job, parts, 2, NULL, &dataset, &error));
    assert_int_equal(close_and_count(dataset), 3 * ROWS);
    pennon_write_part_close(full);
    pennon_write_part_close(empty);
    pennon_write_job_close(job);
}

TEST(a_part_that_is_closed_fails_or_is_discarded_leaves_no_file) {
    pennon_write_job *job = begin_numbers("unused");
    pennon_part_writer *writer;
    source floats = numbers(1);
    floats.column_type = type_of("f");
    assert_fails(push_part(job, floats, &writer), PENNON_SCHEMA_MISMATCH, "'c' is float");
    assert_null(writer);
    assert_ok(push_part(job, numbers(3), &writer));
    pennon_part_writer_close(writer);
    assert_no_data("unused/data");

    assert_ok(push_part(job, numbers(3), &writer));
    struct ArrowArray shapeless = array_of(1, NULL, 0);
    assert_fails(pennon_part_writer_append(writer, &shapeless, &error), PENNON_INVALID_ARGUMENT,
                 "layout");
    assert_no_data("unused/data");
    pennon_part_writer_close(writer);

    pennon_write_part *part = pushed_part(job, 3);
    const pennon_write_part *parts[] = {part};
    assert_ok(pennon_write_job_discard(job, parts, 1, NULL, &error));
    assert_no_data("unused/data");
    pennon_write_part_close(part);
    pennon_write_job_close(job);
}

TEST(rows_are_deleted_by_their_addresses) {
    pennon_write_options options = PENNON_WRITE_OPTIONS_INIT;
    options.max_rows_per_file = ROWS;
    assert_ok(write_to("addressed", numbers(2), &options));
    pennon_dataset *first, *second;
    assert_ok(pennon_dataset_open(in_scratch("addressed").text, NULL, &first, &error));
    const uint64_t next = (uint64_t)1 << 32, addresses[] = {next + 5, 99, 0, 99, ROWS, 2 * next};
    assert_fails(pennon_dataset_delete_addresses(first, addresses, 6, NULL, NULL, &error),
                 PENNON_INVALID_ARGUMENT, "2 of the addresses");
    assert_ok(pennon_dataset_delete_addresses(first, addresses, 4, NULL, &second, &error));
    assert_fails(pennon_dataset_delete_addresses(second, addresses, 1, NULL, NULL, &error),
                 PENNON_INVALID_ARGUMENT, "no row in version 2");
    assert_fails(pennon_dataset_delete_addresses(first, addresses, 1, NULL, NULL, &error),
                 PENNON_CONFLICT, "the same rows");
    assert_int_equal(close_and_count(second), 2 * ROWS - 3);
    assert_ok(pennon_dataset_delete_addresses(first, &next, 1, NULL, &second, &error));
    assert_int_equal(close_and_count(second), 2 * ROWS - 4);
    pennon_dataset_close(first);
}

static int cancel_once_written(void *user, const pennon_write_counters *counters) {
    (void)user;
    return counters->files > 0;
}

static uint64_t clean_up(pennon_dataset *dataset, const pennon_cleanup_options *options) {
    pennon_cleanup_summary summary = PENNON_CLEANUP_SUMMARY_INIT;
    struct ArrowArrayStream removed;
    assert_ok(pennon_dataset_cleanup(dataset, options, &summary, &removed, &error));
    removed.release(&removed);
    return summary.files;
}

TEST(a_compaction_can_be_cancelled_and_a_cleanup_counts_its_files) {
    pennon_write_options written = PENNON_WRITE_OPTIONS_INIT;
    written.max_rows_per_file = ROWS;
    written.has_stable_row_ids = 1;
    assert_ok(write_to("compacted", numbers(3), &written));
    pennon_dataset *first, *indexed, *compacted;
    assert_ok(pennon_dataset_open(in_scratch("compacted").text, NULL, &first, &error));
    assert_ok(pennon_dataset_create_index(first, "c", "BTREE", NULL, &indexed, &error));

    pennon_compact_options options = PENNON_COMPACT_OPTIONS_INIT;
    options.poll = cancel_once_written;
    assert_fails(pennon_dataset_compact(first, &options, &compacted, &error), PENNON_CANCELLED,
                 "nothing was committed");
    assert_null(compacted);
    assert_ok(pennon_dataset_compact(first, NULL, &compacted, NULL));
    assert_ok(pennon_dataset_compact(compacted, NULL, NULL, NULL));

    pennon_cleanup_options all = PENNON_CLEANUP_OPTIONS_INIT;
    all.has_older_than = 1;
    assert_int_equal(clean_up(compacted, NULL), 0);
    /* Two manifests with their transactions, three data files and the btree's two. */
    assert_int_equal(clean_up(compacted, &all), 9);
    assert_int_equal(close_and_count(compacted), 3 * ROWS);
    pennon_dataset_close(indexed);
    pennon_dataset_close(first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_reports_its_progress_and_an_append_follows),
        cmocka_unit_test(a_cancelled_or_failed_write_leaves_no_file),
        cmocka_unit_test(an_index_reports_its_progress_and_leaves_no_file_when_cancelled),
        cmocka_unit_test(wrong_arguments_release_the_data),
        cmocka_unit_test(runs_are_checked),
        cmocka_unit_test(list_views_are_checked),
        cmocka_unit_test(a_job_commits_its_parts),
        cmocka_unit_test(pushed_batches_make_a_part),
        cmocka_unit_test(a_part_that_is_closed_fails_or_is_discarded_leaves_no_file),
        cmocka_unit_test(rows_are_deleted_by_their_addresses),
        cmocka_unit_test(a_compaction_can_be_cancelled_and_a_cleanup_counts_its_files),
    };
    return cmocka_run_group_tests(tests, make_scratch, remove_scratch);
}
