/* Plans and streams through the public header: lifetimes, failures and threads. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "check.h"
#include "pennon/pennon.h"

#define TABLE "tests/golden/table.lance"
enum { LIVE_ROWS = 27, SPLITS = 4 };

static pennon_dataset *open_table(pennon_context *context) {
    pennon_error error;
    pennon_open_options options = PENNON_OPEN_OPTIONS_INIT;
    options.context = context;
    pennon_dataset *dataset;
    assert_ok(pennon_dataset_open(TABLE, &options, &dataset, &error));
    return dataset;
}

static pennon_plan *plan_scan(const char *filter) {
    pennon_error error;
    pennon_dataset *dataset = open_table(NULL);
    pennon_scan_options options = PENNON_SCAN_OPTIONS_INIT;
    options.filter = filter;
    options.batch_size = 5;
    pennon_plan *plan;
    assert_ok(pennon_plan_scan(dataset, &options, &plan, &error));
    pennon_dataset_close(dataset);
    return plan;
}

/* Closes the plan. */
static pennon_stream *start(pennon_plan *plan) {
    pennon_error error;
    pennon_stream *stream;
    assert_ok(pennon_plan_execute(plan, NULL, &stream, &error));
    pennon_plan_close(plan);
    return stream;
}

static pennon_status drain(pennon_stream *stream, int64_t *rows, pennon_error *error) {
    for (;;) {
        struct ArrowArray batch;
        pennon_status status = pennon_stream_next(stream, &batch, error);
        if (!batch.release) return status;
        *rows += batch.length;
        batch.release(&batch);
    }
}

TEST(a_batch_outlives_every_handle) {
    pennon_error error;
    pennon_stream *stream = start(plan_scan(NULL));
    struct ArrowArray batch;
    assert_ok(pennon_stream_next(stream, &batch, &error));
    pennon_stream_close(stream);
    assert_int_equal(((const int32_t *)batch.children[0]->buffers[1])[1], 2);
    batch.release(&batch);
}

TEST(the_end_stays_the_end) {
    pennon_error error;
    pennon_stream *stream = start(plan_scan(NULL));
    int64_t rows = 0;
    assert_ok(drain(stream, &rows, &error));
    pennon_stream_cancel(stream);
    assert_ok(drain(stream, &rows, &error));
    pennon_counters counters = PENNON_COUNTERS_INIT;
    pennon_stream_counters(stream, &counters);
    assert_int_equal(rows, LIVE_ROWS);
    assert_int_equal(counters.rows_returned, LIVE_ROWS);
    pennon_stream_close(stream);
}

TEST(a_failure_sticks_also_if_nobody_took_its_message) {
    pennon_error error;
    pennon_stream *stream = start(plan_scan("id * 9223372036854775807 > 0"));
    int64_t rows = 0;
    assert_int_equal(drain(stream, &rows, NULL), PENNON_INVALID_ARGUMENT);
    assert_fails(drain(stream, &rows, &error), PENNON_INVALID_ARGUMENT, "overflow");
    assert_fails(pennon_stream_status(stream, &error), PENNON_INVALID_ARGUMENT, "overflow");
    pennon_stream_close(stream);
}

TEST(an_exported_stream_and_its_handle_end_in_either_order) {
    for (int handle_first = 0; handle_first < 2; handle_first++) {
        pennon_stream *stream = start(plan_scan(NULL));
        struct ArrowArrayStream exported;
        struct ArrowArray batch;
        pennon_stream_export(stream, &exported);
        assert_int_equal(exported.get_next(&exported, &batch), 0);
        batch.release(&batch);
        pennon_stream_cancel(stream);
        if (handle_first) pennon_stream_close(stream);
        assert_int_equal(exported.get_next(&exported, &batch), ECANCELED);
        assert_non_null(strstr(exported.get_last_error(&exported), "cancel"));
        exported.release(&exported);
        if (handle_first) continue;
        assert_int_equal(pennon_stream_status(stream, NULL), PENNON_CANCELLED);
        pennon_stream_close(stream);
    }
}

typedef struct worker {
    pthread_t thread;
    pennon_plan *plan;
    uint64_t split, rows;
    pennon_status status;
} worker;

static void *count_split(void *argument) {
    worker *self = argument;
    pennon_execute_options options = PENNON_EXECUTE_OPTIONS_INIT;
    options.split = self->split;
    options.has_split = 1;
    self->status = pennon_plan_count(self->plan, &options, &self->rows, NULL);
    return NULL;
}

/* Closes the plan. */
static pennon_plan *split_and_ship(pennon_plan *whole) {
    pennon_error error;
    pennon_split_options options = PENNON_SPLIT_OPTIONS_INIT;
    options.count = SPLITS;
    pennon_plan *split, *shipped;
    char *json;
    assert_ok(pennon_plan_split(whole, &options, &split, &error));
    assert_ok(pennon_plan_to_json(split, 0, &json, &error));
    assert_ok(pennon_plan_from_json(json, strlen(json), &shipped, &error));
    uint64_t split_count;
    assert_ok(pennon_plan_split_count(shipped, &split_count, &error));
    assert_int_equal(split_count, SPLITS);
    pennon_free(json);
    pennon_plan_close(split);
    pennon_plan_close(whole);
    return shipped;
}

TEST(threads_race_to_open_a_plans_table) {
    pennon_plan *plan = split_and_ship(plan_scan("id >= 10"));
    worker workers[SPLITS];
    for (size_t i = 0; i < SPLITS; i++) {
        workers[i] = (worker){.plan = plan, .split = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, count_split, &workers[i]), 0);
    }
    uint64_t rows = 0;
    for (size_t i = 0; i < SPLITS; i++) {
        pthread_join(workers[i].thread, NULL);
        assert_int_equal(workers[i].status, PENNON_OK);
        rows += workers[i].rows;
    }
    assert_int_equal(rows, 18);
    pennon_plan_close(plan);
}

TEST(the_final_step_takes_its_inputs_also_when_it_fails) {
    pennon_error error;
    pennon_plan *plan = split_and_ship(plan_scan(NULL));
    pennon_stream *stream = start(plan_scan(NULL)), *result;
    struct ArrowArrayStream input;
    pennon_stream_export(stream, &input);
    pennon_stream_close(stream);
    assert_fails(pennon_plan_finish(plan, &input, 1, &result, &error), PENNON_INVALID_ARGUMENT,
                 "does not say which split");
    assert_null(input.release);
    assert_null(result);
    pennon_plan_close(plan);
}

TEST(only_options_known_to_be_harmless_are_no_secrets) {
    assert_false(pennon_option_is_secret((pennon_option){"aws_region", "eu-west-1"}, 0));
    assert_true(pennon_option_is_secret((pennon_option){"session_token", "a"}, 0));
    assert_true(pennon_option_is_secret((pennon_option){"endpoint", "https://me:a@host"}, 0));
    assert_false(pennon_option_is_secret((pennon_option){"root", "tables"}, 1));
    assert_true(pennon_option_is_secret((pennon_option){"storage.session_token", "a"}, 1));
}

TEST(options_that_would_be_dropped_are_refused) {
    pennon_error error;
    pennon_dataset *dataset = open_table(NULL);
    pennon_plan *plan;
    struct {
        pennon_scan_options known;
        uint64_t newer;
    } options = {.known.struct_size = sizeof options, .newer = 1};
    assert_fails(pennon_plan_scan(dataset, &options.known, &plan, &error), PENNON_UNSUPPORTED,
                 "does not know");
    options.newer = 0;
    options.known.limit = 3;
    assert_fails(pennon_plan_scan(dataset, &options.known, &plan, &error), PENNON_INVALID_ARGUMENT,
                 "has_limit");
    assert_null(plan);
    pennon_dataset_close(dataset);
}

typedef struct budget {
    atomic_long allowed, held;
} budget;

static void *allocate_within(void *user, size_t size) {
    budget *limits = user;
    if (limits->allowed-- <= 0) return NULL;
    limits->held++;
    return aligned_alloc(64, (size + 63) / 64 * 64);
}

static void release_within(void *user, void *block, size_t size) {
    (void)size;
    ((budget *)user)->held--;
    free(block);
}

static pennon_status search_in(pennon_context *context, int64_t *rows, pennon_error *error) {
    pennon_dataset *dataset = open_table(context);
    pennon_nearest_options options = PENNON_NEAREST_OPTIONS_INIT;
    options.columns = (const char *[]){"owner.name", "owner"};
    options.column_count = 2;
    options.vector_column = "vector";
    options.query = (double[]){0, 0};
    options.dimension = 2;
    options.postfilter = "owner.rank > 4";
    pennon_plan *plan;
    pennon_status status = pennon_plan_nearest(dataset, &options, &plan, error);
    pennon_dataset_close(dataset);
    if (status != PENNON_OK) return status;
    pennon_stream *stream = start(plan);
    status = drain(stream, rows, error);
    pennon_stream_close(stream);
    return status;
}

static void run_out_of_buffers(pennon_status (*read)(pennon_context *, int64_t *, pennon_error *),
                               int64_t expected) {
    pennon_status status = PENNON_OUT_OF_MEMORY;
    for (long allowed = 0; status == PENNON_OUT_OF_MEMORY; allowed++) {
        pennon_error error;
        budget limits = {.allowed = allowed};
        pennon_context_options options = PENNON_CONTEXT_OPTIONS_INIT;
        options.threads = 1;
        options.allocator = &(pennon_allocator){allocate_within, release_within, &limits};
        pennon_context *context;
        int64_t rows = 0;
        assert_ok(pennon_context_create(&options, &context, &error));
        status = read(context, &rows, &error);
        pennon_context_close(context);
        assert_int_equal(limits.held, 0);
        assert_int_equal(rows, status == PENNON_OK ? expected : 0);
    }
    assert_int_equal(status, PENNON_OK);
}

TEST(a_search_fails_cleanly_wherever_buffers_run_out) { run_out_of_buffers(search_in, 5); }

static pennon_status lay_out_in(pennon_context *context, int64_t *rows, pennon_error *error) {
    pennon_dataset *dataset = open_table(context);
    pennon_plan *plan;
    pennon_status status = pennon_plan_scan(dataset, NULL, &plan, error);
    pennon_dataset_close(dataset);
    if (status != PENNON_OK) return status;
    pennon_execute_options options = PENNON_EXECUTE_OPTIONS_INIT;
    options.layouts =
        PENNON_LAYOUT_STRING_VIEWS | PENNON_LAYOUT_DICTIONARIES | PENNON_LAYOUT_DECIMAL64;
    pennon_stream *stream;
    status = pennon_plan_execute(plan, &options, &stream, error);
    pennon_plan_close(plan);
    if (status == PENNON_OK) status = drain(stream, rows, error);
    pennon_stream_close(stream);
    return status;
}

TEST(layouts_fail_cleanly_wherever_buffers_run_out) { run_out_of_buffers(lay_out_in, LIVE_ROWS); }

TEST(a_batch_that_outlives_its_context_keeps_only_its_own_buffers) {
    pennon_error error;
    budget limits = {.allowed = 1000};
    pennon_context_options options = PENNON_CONTEXT_OPTIONS_INIT;
    options.allocator = &(pennon_allocator){allocate_within, release_within, &limits};
    pennon_context *context;
    assert_ok(pennon_context_create(&options, &context, &error));
    pennon_dataset *dataset = open_table(context);
    pennon_scan_options scan = PENNON_SCAN_OPTIONS_INIT;
    scan.columns = (const char *[]){"_rowid"};
    scan.column_count = 1;
    scan.filter = "owner.rank > 4";
    pennon_plan *plan;
    assert_ok(pennon_plan_scan(dataset, &scan, &plan, &error));
    pennon_stream *stream = start(plan);
    struct ArrowArray batch;
    assert_ok(pennon_stream_next(stream, &batch, &error));
    pennon_stream_close(stream);
    pennon_dataset_close(dataset);
    pennon_context_close(context);
    assert_int_equal(limits.held, 1);
    batch.release(&batch);
    assert_int_equal(limits.held, 0);
}

TEST(trimming_frees_what_a_context_keeps_and_leaves_it_usable) {
    pennon_error error;
    budget limits = {.allowed = LONG_MAX};
    pennon_context_options options = PENNON_CONTEXT_OPTIONS_INIT;
    options.threads = 1;
    options.allocator = &(pennon_allocator){allocate_within, release_within, &limits};
    pennon_context *context;
    assert_ok(pennon_context_create(&options, &context, &error));
    for (int round = 0; round < 2; round++) {
        int64_t rows = 0;
        assert_ok(search_in(context, &rows, &error));
        assert_int_equal(rows, 5);
        assert_int_not_equal(limits.held, 0);
        pennon_context_trim(context);
        assert_int_equal(limits.held, 0);
    }
    pennon_context_close(context);
}

/* The first buffer is taken within the first task. */
static void *cancel_and_allocate(void *user, size_t size) {
    pennon_stream *stream = *(pennon_stream **)user;
    if (stream) pennon_stream_cancel(stream);
    return aligned_alloc(64, (size + 63) / 64 * 64);
}

static void release_plainly(void *user, void *block, size_t size) {
    (void)user, (void)size;
    free(block);
}

TEST(cancelling_does_not_wait_for_a_filter_or_a_search_to_finish_its_task) {
    for (int searches = 0; searches < 2; searches++) {
        pennon_error error;
        pennon_stream *stream = NULL;
        pennon_context_options options = PENNON_CONTEXT_OPTIONS_INIT;
        options.threads = 1;
        options.allocator = &(pennon_allocator){cancel_and_allocate, release_plainly, &stream};
        pennon_context *context;
        assert_ok(pennon_context_create(&options, &context, &error));
        pennon_dataset *dataset = open_table(context);
        pennon_scan_options scan = PENNON_SCAN_OPTIONS_INIT;
        scan.filter = "id % 3 = 0";
        pennon_nearest_options nearest = PENNON_NEAREST_OPTIONS_INIT;
        nearest.vector_column = "vector";
        nearest.query = (double[]){0, 0};
        nearest.dimension = 2;
        pennon_plan *plan;
        assert_ok(searches ? pennon_plan_nearest(dataset, &nearest, &plan, &error)
                           : pennon_plan_scan(dataset, &scan, &plan, &error));
        stream = start(plan);
        int64_t rows = 0;
        assert_fails(drain(stream, &rows, &error), PENNON_CANCELLED, "cancelled");
        pennon_counters counters = PENNON_COUNTERS_INIT;
        pennon_stream_counters(stream, &counters);
        assert_int_equal(counters.rows_scanned, 0);
        pennon_stream_close(stream);
        pennon_dataset_close(dataset);
        pennon_context_close(context);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_outlives_every_handle),
        cmocka_unit_test(the_end_stays_the_end),
        cmocka_unit_test(a_failure_sticks_also_if_nobody_took_its_message),
        cmocka_unit_test(an_exported_stream_and_its_handle_end_in_either_order),
        cmocka_unit_test(threads_race_to_open_a_plans_table),
        cmocka_unit_test(the_final_step_takes_its_inputs_also_when_it_fails),
        cmocka_unit_test(only_options_known_to_be_harmless_are_no_secrets),
        cmocka_unit_test(options_that_would_be_dropped_are_refused),
        cmocka_unit_test(a_search_fails_cleanly_wherever_buffers_run_out),
        cmocka_unit_test(layouts_fail_cleanly_wherever_buffers_run_out),
        cmocka_unit_test(trimming_frees_what_a_context_keeps_and_leaves_it_usable),
        cmocka_unit_test(a_batch_that_outlives_its_context_keeps_only_its_own_buffers),
        cmocka_unit_test(cancelling_does_not_wait_for_a_filter_or_a_search_to_finish_its_task),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
