/* Joins through the public header: what Python's arguments cannot reach. */
#include "check.h"
#include "pennon/pennon.h"

static const char *const ID[] = {"id"};
static pennon_dataset *items;

static int open_items(void **state) {
    (void)state;
    return pennon_dataset_open("examples/items.lance", NULL, &items, NULL) != PENNON_OK;
}

static int close_items(void **state) {
    (void)state;
    pennon_dataset_close(items);
    return 0;
}

/* The table's first rows, whose ids count from 0 and whose times ascend. */
static struct ArrowArrayStream first_rows(uint64_t count) {
    pennon_error error;
    const pennon_scan_options options = {sizeof options, .limit = count, .has_limit = 1};
    pennon_plan *plan;
    pennon_stream *stream;
    struct ArrowArrayStream rows;
    assert_ok(pennon_plan_scan(items, &options, &plan, &error));
    assert_ok(pennon_plan_execute(plan, NULL, &stream, &error));
    pennon_stream_export(stream, &rows);
    pennon_stream_close(stream);
    pennon_plan_close(plan);
    return rows;
}

static pennon_point_in_time_options by_time(void) {
    return (pennon_point_in_time_options){sizeof(pennon_point_in_time_options), ID, 1,
                                          .time = "added"};
}

TEST(a_filter_may_be_a_tree_and_a_stream_outlives_its_join) {
    pennon_error error;
    pennon_expr *even;
    assert_ok(pennon_expr_parse("id % 2 = 0", &even, &error));
    pennon_point_in_time_options options = by_time();
    options.filter_expr = even;
    struct ArrowArrayStream entities = first_rows(4);
    pennon_join *join;
    assert_ok(pennon_join_point_in_time(items, &entities, &options, &join, &error));
    assert_null(entities.release);
    pennon_expr_close(even);

    pennon_stream *stream;
    struct ArrowArray batch;
    assert_ok(pennon_join_execute(join, NULL, &stream, &error));
    pennon_join_close(join);
    assert_ok(pennon_stream_next(stream, &batch, &error));
    pennon_stream_close(stream);
    const int64_t ids[] = {0, 0, 2, 2};
    assert_int_equal(batch.length, 4);
    assert_memory_equal(batch.children[0]->buffers[1], ids, sizeof ids);
    batch.release(&batch);
}

static void assert_refused(pennon_point_in_time_options options, pennon_status status,
                           const char *words) {
    pennon_error error;
    pennon_join *join;
    struct ArrowArrayStream entities = first_rows(1);
    assert_fails(pennon_join_point_in_time(items, &entities, &options, &join, &error), status,
                 words);
    assert_null(entities.release);
    assert_null(join);
}

TEST(a_wrong_request_is_refused_and_releases_the_entities) {
    pennon_point_in_time_options options = by_time();
    options.ttl.nanoseconds = 1;
    assert_refused(options, PENNON_INVALID_ARGUMENT, "ttl is set, but has_ttl is not");
    options = by_time();
    options.key_count = 1;
    assert_refused(options, PENNON_INVALID_ARGUMENT, "keys is NULL");
    options.keys = (const char *[]){NULL};
    assert_refused(options, PENNON_INVALID_ARGUMENT, "a key's name is NULL");
    options.entity_keys = options.keys;
    options.keys = ID;
    assert_refused(options, PENNON_INVALID_ARGUMENT, "a key's name is NULL");

    pennon_error error;
    pennon_join *join;
    options = by_time();
    assert_fails(pennon_join_point_in_time(items, NULL, &options, &join, &error),
                 PENNON_INVALID_ARGUMENT, "has been released");
    assert_fails(pennon_join_latest(items, NULL, &join, &error), PENNON_INVALID_ARGUMENT,
                 "time column");
    assert_int_equal(pennon_join_latest(items, NULL, &join, NULL), PENNON_INVALID_ARGUMENT);
}

TEST(a_join_is_a_plan) {
    pennon_error error;
    const pennon_latest_options latest = {sizeof latest, .time = "added"};
    pennon_join *join;
    assert_ok(pennon_join_latest(items, &latest, &join, &error));
    pennon_plan_info info = PENNON_PLAN_INFO_INIT;
    pennon_plan_describe(join, &info);
    assert_string_equal(info.kind, "latest");
    assert_false(info.is_divisible);
    uint64_t rows;
    const pennon_execute_options options = {sizeof options, .has_split = 1};
    assert_ok(pennon_plan_count(join, &options, &rows, &error));
    assert_int_equal(rows, 1);
    char *text;
    assert_ok(pennon_join_explain(join, &text, &error));
    assert_non_null(strstr(text, "latest rows"));
    pennon_free(text);
    pennon_join_close(join);
}

static int always(void *user) {
    (void)user;
    return 1;
}

TEST(an_interrupt_ends_the_reading_of_entities) {
    pennon_set_interrupt_check(always, NULL);
    assert_refused(by_time(), PENNON_CANCELLED, "cancelled");
    pennon_set_interrupt_check(NULL, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_filter_may_be_a_tree_and_a_stream_outlives_its_join),
        cmocka_unit_test(a_wrong_request_is_refused_and_releases_the_entities),
        cmocka_unit_test(a_join_is_a_plan),
        cmocka_unit_test(an_interrupt_ends_the_reading_of_entities),
    };
    return cmocka_run_group_tests(tests, open_items, close_items);
}
