/* What an engine asks of a dataset and of a plan, through the public header. */
#include <inttypes.h>
#include <stdio.h>

#include "check.h"
#include "pennon/pennon.h"

/* Its fragments have 12, 12 and 6 rows, and the ids 1, 13 and 14 are deleted. */
#define TABLE "tests/golden/table.lance"

static const char *const ID[] = {"id"}, *const COUNT[] = {"count(*)"};
static pennon_dataset *table;
static pennon_error error;

static int open_table(void **state) {
    (void)state;
    return pennon_dataset_open(TABLE, NULL, &table, NULL) != PENNON_OK;
}

static int close_table(void **state) {
    (void)state;
    pennon_dataset_close(table);
    return 0;
}

/* The plan that `function` makes of `from` with options of this type. */
#define PLAN(function, from, type, ...) \
    made(function(from, &(type){.struct_size = sizeof(type), __VA_ARGS__}, &latest_plan, &error))
#define SCAN(...) PLAN(pennon_plan_scan, table, pennon_scan_options, __VA_ARGS__)
#define SPLIT(plan, ...) PLAN(pennon_plan_split, plan, pennon_split_options, __VA_ARGS__)
#define NARROW(plan, ...) PLAN(pennon_plan_narrow, plan, pennon_narrow_options, __VA_ARGS__)
#define TAKE(...) PLAN(pennon_plan_take, table, pennon_take_options, __VA_ARGS__)
#define AGGREGATE(...) PLAN(pennon_plan_aggregate, table, pennon_aggregate_options, __VA_ARGS__)
#define LATEST(...) PLAN(pennon_join_latest, table, pennon_latest_options, __VA_ARGS__)
#define NEAREST(...)                                                                    \
    PLAN(pennon_plan_nearest, table, pennon_nearest_options, .vector_column = "vector", \
         .has_like_row = 1, __VA_ARGS__)

/* A test's plans are closed after it, the oldest first. */
static pennon_plan *latest_plan, *plans[16];
static size_t plan_count;

static pennon_plan *made(pennon_status status) {
    assert_ok(status);
    assert_true(plan_count < sizeof plans / sizeof *plans);
    return plans[plan_count++] = latest_plan;
}

static int close_plans(void **state) {
    (void)state;
    for (size_t i = 0; i < plan_count; i++) pennon_plan_close(plans[i]);
    plan_count = 0;
    return 0;
}

static pennon_plan *through_json(const pennon_plan *plan) {
    char *json;
    assert_ok(pennon_plan_to_json(plan, 0, &json, &error));
    pennon_plan *copy = made(pennon_plan_from_json(json, strlen(json), &latest_plan, &error));
    pennon_free(json);
    return copy;
}

static uint64_t count_of(pennon_plan *plan) {
    uint64_t rows;
    assert_ok(pennon_plan_count(plan, NULL, &rows, &error));
    return rows;
}

static pennon_stream *start(pennon_plan *plan, pennon_execute_options options) {
    options.struct_size = sizeof options;
    pennon_stream *stream;
    assert_ok(pennon_plan_execute(plan, &options, &stream, &error));
    return stream;
}

/* Closes the stream. */
static int64_t longest_batch(pennon_stream *stream) {
    int64_t longest = 0;
    for (struct ArrowArray batch;; batch.release(&batch)) {
        assert_ok(pennon_stream_next(stream, &batch, &error));
        if (!batch.release) break;
        if (batch.length > longest) longest = batch.length;
    }
    pennon_stream_close(stream);
    return longest;
}

static void assert_described(const pennon_plan *plan, pennon_plan_info expected) {
    pennon_plan_info info = PENNON_PLAN_INFO_INIT;
    pennon_plan_describe(plan, &info);
    assert_string_equal(info.kind, expected.kind);
    assert_int_equal(info.takes_filter, expected.takes_filter);
    assert_int_equal(info.is_divisible, expected.is_divisible);
    assert_int_equal(info.has_split_schema, expected.has_split_schema);
    assert_int_equal(info.has_given_splits, expected.has_given_splits);
}

TEST(each_kind_describes_itself) {
    pennon_plan_info scan = {.kind = "scan", .takes_filter = 1, .is_divisible = 1};
    pennon_plan *whole = SCAN(.filter = "id > 3");
    assert_described(whole, scan);
    scan.has_given_splits = 1;
    assert_described(SPLIT(whole, .count = 2), scan);
    assert_described(NARROW(through_json(whole), .filter = "id < 9"), scan);
    assert_described(SCAN(.offset = 1), (pennon_plan_info){.kind = "scan"});
    assert_described(NARROW(whole, .has_limit = 1), (pennon_plan_info){.kind = "scan"});
    assert_described(TAKE(.row_count = 0), (pennon_plan_info){.kind = "take"});
    assert_described(
        NEAREST(.k = 2),
        (pennon_plan_info){.kind = "nearest", .takes_filter = 1, .has_split_schema = 1});
    assert_described(AGGREGATE(.values = COUNT, .value_count = 1),
                     (pennon_plan_info){.kind = "aggregate", .has_split_schema = 1});
    assert_described(LATEST(.time = "day"),
                     (pennon_plan_info){.kind = "latest", .has_split_schema = 1});
}

TEST(an_older_callers_struct_is_not_overrun) {
    pennon_plan_info info = {offsetof(pennon_plan_info, takes_filter), .takes_filter = 7};
    pennon_plan_describe(SCAN(.offset = 0), &info);
    assert_string_equal(info.kind, "scan");
    assert_int_equal(info.takes_filter, 7);
}

TEST(a_split_lists_its_ranges) {
    pennon_plan *plan = through_json(SPLIT(SCAN(.offset = 0), .count = 2, .whole_fragments = 1));
    pennon_split_info info = PENNON_SPLIT_INFO_INIT;
    assert_ok(pennon_plan_describe_split(plan, 1, &info, &error));
    const pennon_row_range expected[] = {{1, 0, 12}, {2, 0, 6}};
    assert_int_equal(info.range_count, 2);
    assert_memory_equal(info.ranges, expected, sizeof expected);
    assert_int_equal(info.estimated_rows, 16);
    assert_true(info.estimated_bytes > 0);
    assert_null(info.segment);
    assert_fails(pennon_plan_describe_split(plan, 2, &info, &error), PENNON_INVALID_ARGUMENT,
                 "no split 2");

    plan = TAKE(.rows = (const uint64_t[]){5, 2, 5}, .row_count = 3);
    assert_ok(pennon_plan_describe_split(plan, 0, &info, &error));
    assert_int_equal(info.range_count, 0);
    assert_int_equal(info.estimated_rows, 3);
}

static void assert_filter(const pennon_plan *plan, const char *expected) {
    pennon_expr *filter = pennon_plan_filter(plan);
    char *sql;
    assert_ok(pennon_expr_to_sql(filter, &sql, &error));
    assert_string_equal(sql, expected);
    pennon_free(sql);
    pennon_expr_close(filter);
}

TEST(a_plans_filter_names_the_tables_columns) {
    pennon_plan *plan = SCAN(.columns = (const char *const[]){"OWNER.rank"}, .column_count = 1);
    assert_null(pennon_plan_filter(plan));
    assert_filter(NARROW(plan, .filter = "`OWNER.rank` > 3"), "`owner`.`rank` > 3");
    assert_filter(NEAREST(.prefilter = "ID > 1", .postfilter = "id > 2"), "`id` > 1");
}

/* `expected` is the indexes' types, end to end. */
static void assert_indexes(pennon_plan *plan, const char *expected) {
    struct ArrowArrayStream listing;
    struct ArrowArray batch;
    assert_ok(pennon_plan_scalar_indexes(plan, &listing, &error));
    assert_int_equal(listing.get_next(&listing, &batch), 0);
    const struct ArrowArray *types = batch.release && batch.length ? batch.children[1] : NULL;
    assert_int_equal(types ? ((const int32_t *)types->buffers[1])[types->length] : 0,
                     strlen(expected));
    if (types) assert_memory_equal(types->buffers[2], expected, strlen(expected));
    if (batch.release) batch.release(&batch);
    listing.release(&listing);
}

TEST(a_plan_lists_the_scalar_indexes_that_its_filter_uses) {
    pennon_dataset *indexed;
    assert_ok(pennon_dataset_open("tests/golden/indexed.lance", NULL, &indexed, &error));
#define INDEXED(...) PLAN(pennon_plan_scan, indexed, pennon_scan_options, __VA_ARGS__)
    pennon_plan *plan = INDEXED(.filter = "id = 7");
    assert_indexes(plan, "BTREE");
    assert_indexes(INDEXED(.filter = "id = 7", .no_index = 1), "");
    assert_indexes(INDEXED(.filter = "_rowid > 7"), "");
    assert_indexes(INDEXED(.limit = 0), "");
    assert_indexes(SCAN(.filter = "id = 7"), "");
    char *json;
    assert_ok(pennon_plan_to_json(plan, 0, &json, &error));
    assert_indexes(made(pennon_plan_from_json(json, strlen(json), &latest_plan, &error)), "BTREE");
    pennon_free(json);
    pennon_dataset_close(indexed);
}

TEST(the_scan_id_is_that_of_the_json_and_changes_with_what_is_read) {
    pennon_plan *plan = SCAN(.filter = "id > 3");
    uint64_t id, narrowed_id;
    char *json, digits[17];
    assert_ok(pennon_plan_scan_id(plan, &id, &error));
    assert_ok(pennon_plan_to_json(plan, 0, &json, &error));
    snprintf(digits, sizeof digits, "%016" PRIx64, id);
    assert_non_null(strstr(json, digits));
    pennon_free(json);

    pennon_plan *narrowed = NARROW(through_json(plan), .columns = ID, .column_count = 1);
    pennon_split_label label;
    assert_ok(pennon_plan_scan_id(narrowed, &narrowed_id, &error));
    assert_ok(pennon_plan_split_label(narrowed, 0, &label, &error));
    assert_int_not_equal(narrowed_id, id);
    assert_null(strstr(label.text, digits));
}

TEST(a_narrowed_plan_outlives_its_plan_and_its_arguments) {
    pennon_plan *stored = through_json(SCAN(.filter = "id > 3")), *narrowed;
    pennon_expr *even;
    struct ArrowSchema schema;
    const char json[] = "{\"fields\": [{\"name\": \"id\", \"type\": \"int64\"}]}";
    assert_ok(pennon_expr_parse("id % 2 = 0", &even, &error));
    assert_ok(pennon_schema_from_json(json, strlen(json), &schema, &error));
    const pennon_narrow_options options = {sizeof options, .schema = &schema, .filter_expr = even,
                                           .limit = 2, .has_limit = 1};
    assert_ok(pennon_plan_narrow(stored, &options, &narrowed, &error));
    pennon_expr_close(even);
    schema.release(&schema);
    close_plans(NULL);

    pennon_stream *stream = start(narrowed, (pennon_execute_options){0});
    pennon_plan_close(narrowed);
    struct ArrowArray batch;
    assert_ok(pennon_stream_next(stream, &batch, &error));
    const int64_t ids[] = {4, 6};
    assert_int_equal(batch.n_children, 1);
    assert_int_equal(batch.length, 2);
    assert_memory_equal(batch.children[0]->buffers[1], ids, sizeof ids);
    batch.release(&batch);
    pennon_stream_close(stream);
}

TEST(the_stream_of_a_split_outlives_the_splits) {
    pennon_plan *plan =
        through_json(SCAN(.filter = "id > 3", .offset = 2, .limit = 5, .has_limit = 1));
    pennon_stream *whole = start(plan, (pennon_execute_options){0});
    pennon_stream *split = start(plan, (pennon_execute_options){.has_split = 1});
    close_plans(NULL);
    assert_int_equal(longest_batch(whole), 5);
    assert_int_equal(longest_batch(split), 7);
}

static void assert_not_narrowed(pennon_plan *plan, pennon_narrow_options options,
                                pennon_status status, const char *words) {
    options.struct_size = sizeof options;
    pennon_plan *narrowed = plan;
    assert_fails(pennon_plan_narrow(plan, &options, &narrowed, &error), status, words);
    assert_null(narrowed);
    assert_int_equal(pennon_plan_narrow(plan, &options, &narrowed, NULL), status);
}

TEST(a_wrong_narrowing_is_refused) {
    pennon_plan *plan = SCAN(.offset = 0);
    struct ArrowSchema schema;
    assert_ok(pennon_plan_schema(plan, &schema, &error));
    const struct {
        pennon_narrow_options options;
        const char *words;
    } cases[] = {
        {{.column_count = 1}, "columns is NULL"},
        {{.limit = 1}, "has_limit is not"},
        {{.columns = (const char *const[]){NULL}, .column_count = 1}, "name is NULL"},
        {{.columns = (const char *const[]){"id", "ID"}, .column_count = 2}, "twice"},
        {{.columns = ID, .column_count = 1, .schema = &schema}, "not both"},
        {{.filter = "_rowid = 1"}, "_rowid"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_not_narrowed(plan, cases[i].options, PENNON_INVALID_ARGUMENT, cases[i].words);
    schema.release(&schema);
    assert_not_narrowed(LATEST(.time = "day"), (pennon_narrow_options){.filter = "id = 1"},
                        PENNON_UNSUPPORTED, "cannot be pushed");
    assert_int_equal(count_of(made(pennon_plan_narrow(plan, NULL, &latest_plan, &error))), 27);
}

TEST(an_aggregate_is_one_row) {
    pennon_expr *early;
    assert_ok(pennon_expr_parse("id < 20", &early, &error));
    pennon_plan *plan = AGGREGATE(.values = COUNT, .value_count = 1, .filter_expr = early);
    pennon_expr_close(early);
    assert_int_equal(count_of(plan), 1);
    pennon_stream *stream = start(plan, (pennon_execute_options){0});
    struct ArrowArray batch;
    assert_ok(pennon_stream_next(stream, &batch, &error));
    assert_int_equal(*(const int64_t *)batch.children[0]->buffers[1], 17);
    batch.release(&batch);
    assert_int_equal(longest_batch(stream), 0);

    pennon_aggregate_options options = PENNON_AGGREGATE_OPTIONS_INIT;
    assert_fails(pennon_plan_aggregate(table, &options, &plan, &error), PENNON_INVALID_ARGUMENT,
                 "such as count(*)");
    options.value_count = 1;
    assert_fails(pennon_plan_aggregate(table, &options, &plan, &error), PENNON_INVALID_ARGUMENT,
                 "values is NULL");
    options.values = ID;
    assert_fails(pennon_plan_aggregate(table, &options, &plan, &error), PENNON_INVALID_ARGUMENT,
                 "'id' is not an aggregate");
}

TEST(a_run_may_have_its_own_batch_size) {
    pennon_plan *const of_each_kind[] = {
        SCAN(.batch_size = 4),
        TAKE(.batch_size = 4, .rows = (const uint64_t[]){9, 8, 7, 6, 5, 4}, .row_count = 6),
        NEAREST(.batch_size = 4),
        LATEST(.batch_size = 4, .keys = ID, .key_count = 1, .time = "day")};
    for (size_t i = 0; i < sizeof of_each_kind / sizeof *of_each_kind; i++) {
        for (uint64_t size = 0; size <= 6; size += 3) {
            pennon_stream *rows =
                start(of_each_kind[i], (pennon_execute_options){.batch_size = size});
            assert_int_equal(longest_batch(rows), size ? size : 4);
        }
    }
}

TEST(so_may_a_final_step) {
    pennon_plan *plan = NEAREST(.k = 10);
    pennon_stream *stream = start(plan, (pennon_execute_options){.has_split = 1});
    struct ArrowArrayStream output;
    pennon_stream_export(stream, &output);
    pennon_stream_close(stream);
    const pennon_finish_options options = {sizeof options, .batch_size = 3};
    assert_ok(pennon_plan_finish_with(plan, &output, 1, &options, &stream, &error));
    assert_int_equal(longest_batch(stream), 3);
}

static void assert_field(const pennon_dataset *dataset, const char *column, const char *format) {
    struct ArrowSchema field;
    assert_ok(pennon_dataset_field(dataset, column, &field, &error));
    assert_string_equal(field.format, format);
    field.release(&field);
}

TEST(a_dataset_tells_what_is_stored_and_what_a_name_means) {
    assert_ok(pennon_dataset_check_formats(table, &error));
    assert_field(table, "VECTOR", "+w:2");
    assert_field(table, "owner.`name`", "u");
    assert_field(table, "_rowid", "L");

    struct ArrowSchema schema;
    const char json[] = "{\"fields\": [{\"name\": \"id\", \"type\": \"int64\"}]}";
    assert_ok(pennon_schema_from_json(json, strlen(json), &schema, &error));
    pennon_dataset *declared;
    const pennon_open_options options = {sizeof options, .schema = &schema};
    assert_ok(pennon_dataset_open(TABLE, &options, &declared, &error));
    schema.release(&schema);
    assert_field(declared, "id", "l");
    assert_fails(pennon_dataset_field(declared, "day", &schema, &error), PENNON_INVALID_ARGUMENT,
                 "day");
    assert_null(schema.release);
    assert_ok(pennon_dataset_stored_schema(declared, &schema, &error));
    pennon_dataset_close(declared);
    assert_int_equal(schema.n_children, 4);
    assert_string_equal(schema.children[0]->format, "i");
    schema.release(&schema);
}

#define WITH_PLANS(test) cmocka_unit_test_teardown(test, close_plans)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_PLANS(each_kind_describes_itself),
        WITH_PLANS(an_older_callers_struct_is_not_overrun),
        WITH_PLANS(a_split_lists_its_ranges),
        WITH_PLANS(a_plans_filter_names_the_tables_columns),
        WITH_PLANS(a_plan_lists_the_scalar_indexes_that_its_filter_uses),
        WITH_PLANS(the_scan_id_is_that_of_the_json_and_changes_with_what_is_read),
        WITH_PLANS(a_narrowed_plan_outlives_its_plan_and_its_arguments),
        WITH_PLANS(the_stream_of_a_split_outlives_the_splits),
        WITH_PLANS(a_wrong_narrowing_is_refused),
        WITH_PLANS(an_aggregate_is_one_row),
        WITH_PLANS(a_run_may_have_its_own_batch_size),
        WITH_PLANS(so_may_a_final_step),
        cmocka_unit_test(a_dataset_tells_what_is_stored_and_what_a_name_means),
    };
    return cmocka_run_group_tests(tests, open_table, close_table);
}
