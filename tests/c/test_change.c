/* The public calls that change rows and columns: their counters, polls and callbacks. */
#include "arrow/export.h"
#include "pennon/pennon.h"
#include "scratch.h"

enum { ROWS = 100 };

static pennon_error error;

/* One column with the numbers from `first` on. */
static struct ArrowArrayStream numbers(const char *name, int64_t first, size_t count) {
    const pn_field column = {.name = name, .nullable = true, .type.id = PN_INT64};
    const pn_field schema = {.name = "",
                             .type = {PN_STRUCT, .child_count = 1, .children = &column}};
    pn_array batch;
    assert_ok(pn_array_init(&batch, &schema.type, NULL, &error));
    for (int64_t i = first; i < first + (int64_t)count; i++)
        assert_ok(pn_array_append_value(batch.children, &i, sizeof i, &error));
    batch.length = count;
    struct ArrowArrayStream stream;
    assert_ok(pn_export_table(&schema, &batch, &stream, &error));
    return stream;
}

static pennon_dataset *create(const char *name) {
    struct ArrowArrayStream data = numbers("id", 0, ROWS);
    pennon_write_options options = PENNON_WRITE_OPTIONS_INIT;
    options.has_stable_row_ids = 1;
    options.max_rows_per_file = ROWS / 2;
    pennon_dataset *table;
    assert_ok(pennon_write(in_scratch(name).text, &data, &options, &table, &error));
    return table;
}

static pennon_dataset_info close_at_latest(pennon_dataset *table) {
    pennon_dataset *latest;
    assert_ok(pennon_dataset_refresh(table, &latest, &error));
    pennon_dataset_info info = PENNON_DATASET_INFO_INIT;
    pennon_dataset_describe(latest, &info);
    pennon_dataset_close(latest);
    pennon_dataset_close(table);
    return info;
}

static const pennon_assignment NEGATED = {"id", "-id"};
static const pennon_upsert BY_ID = {sizeof BY_ID, (const char *const[]){"id"}, 1,
                                    .delete_missing = 1};

TEST(a_change_counts_its_rows_once_though_it_runs_again) {
    pennon_dataset *table = create("counted");
    pennon_change_counters counted = PENNON_CHANGE_COUNTERS_INIT;
    pennon_change_options options = PENNON_CHANGE_OPTIONS_INIT;
    options.counters = &counted;
    assert_ok(pennon_dataset_delete(table, "id < 10", &options, NULL, &error));
    assert_int_equal(counted.rows_deleted, 10);
    assert_int_equal(counted.rows_scanned, ROWS);
    assert_ok(pennon_dataset_update(table, &NEGATED, 1, "id < 15", &options, NULL, &error));
    assert_int_equal(counted.rows_updated, 5);
    assert_true(counted.bytes > 0);

    struct ArrowArrayStream data = numbers("id", ROWS - 20, 23);
    assert_ok(pennon_dataset_upsert(table, &data, &BY_ID, &options, NULL, &error));
    assert_int_equal(counted.rows_updated, 20);
    assert_int_equal(counted.rows_inserted, 3);
    assert_int_equal(counted.rows_deleted, ROWS - 10 - 20);
    assert_int_equal(close_at_latest(table).rows, 23);
}

TEST(conditions_narrow_an_upsert_and_a_column_is_replaced) {
    pennon_dataset *table = create("conditions");
    pennon_change_counters counted = PENNON_CHANGE_COUNTERS_INIT;
    const pennon_change_options options = {sizeof options, .counters = &counted};
    pennon_upsert some = BY_ID;
    some.update_if = "source.id + target.id < 6";
    some.delete_if = "id < 12";
    struct ArrowArrayStream data = numbers("id", 0, 10);
    assert_ok(pennon_dataset_upsert(table, &data, &some, &options, NULL, &error));
    assert_int_equal(counted.rows_updated, 3);
    assert_int_equal(counted.rows_deleted, 2);

    const pennon_new_columns column = {sizeof column, &(pennon_assignment){"next", "id + 1"},
                                       .assignment_count = 1, .replace = 1};
    for (int i = 0; i < 2; i++)
        assert_ok(pennon_dataset_add_columns(table, &column, NULL, NULL, &error));
    assert_int_equal(close_at_latest(table).rows, ROWS - 2);
}

static int stop_after_a_file(__attribute__((unused)) void *user,
                             const pennon_change_counters *counters) {
    return counters->bytes > 0;
}

TEST(a_poll_cancels) {
    pennon_dataset *table = create("cancelled");
    pennon_change_options options = PENNON_CHANGE_OPTIONS_INIT;
    options.poll = stop_after_a_file;
    assert_fails(pennon_dataset_update(table, &NEGATED, 1, NULL, &options, NULL, &error),
                 PENNON_CANCELLED, "nothing was committed");
    struct ArrowArrayStream data = numbers("id", 0, 1);
    assert_int_equal(pennon_dataset_upsert(table, &data, &BY_ID, &options, NULL, NULL),
                     PENNON_CANCELLED);
    const pennon_new_columns sql = {sizeof sql, &(pennon_assignment){"next", "id + 1"},
                                    .assignment_count = 1};
    assert_int_equal(pennon_dataset_add_columns(table, &sql, &options, NULL, NULL),
                     PENNON_CANCELLED);
    assert_int_equal(close_at_latest(table).version, 1);
}

/* It fails once *user, the calls that it has left, is 0. */
static int count_up(void *user, struct ArrowArrayStream *rows, struct ArrowArrayStream *columns) {
    struct ArrowArray batch;
    assert_int_equal(rows->get_next(rows, &batch), 0);
    *columns = numbers("n", 0, (size_t)batch.length);
    batch.release(&batch);
    return (*(int *)user)-- > 0 ? 0 : 7;
}

TEST(a_function_gives_columns_or_fails_the_change) {
    pennon_dataset *table = create("function");
    int calls = 3;
    const pennon_new_columns columns = {sizeof columns, .function = count_up,
                                        .function_user = &calls, .batch_size = ROWS / 4};
    assert_fails(pennon_dataset_add_columns(table, &columns, NULL, NULL, &error),
                 PENNON_INVALID_ARGUMENT, "the code 7");
    calls = ROWS;
    assert_ok(pennon_dataset_add_columns(table, &columns, NULL, NULL, &error));
    assert_int_equal(close_at_latest(table).version, 2);
}

TEST(null_arguments_are_refused_and_the_data_is_released) {
    pennon_dataset *table = create("refused"), *out = table;
    const char *const none[] = {NULL};
    struct ArrowArrayStream data = numbers("id", 0, 1);
    assert_fails(pennon_dataset_upsert(table, &data, NULL, NULL, &out, &error),
                 PENNON_INVALID_ARGUMENT, "no key");
    assert_true(!data.release && !out);
    assert_fails(pennon_dataset_upsert(table, NULL, &BY_ID, NULL, NULL, &error),
                 PENNON_INVALID_ARGUMENT, "NULL");
    assert_fails(pennon_dataset_update(table, &(pennon_assignment){0}, 1, NULL, NULL, NULL, &error),
                 PENNON_INVALID_ARGUMENT, "NULL");
    assert_fails(pennon_dataset_add_columns(table, NULL, NULL, NULL, &error),
                 PENNON_INVALID_ARGUMENT, "no column");
    assert_fails(pennon_dataset_drop_columns(table, none, 1, NULL, NULL, &error),
                 PENNON_INVALID_ARGUMENT, "NULL");
    assert_fails(pennon_dataset_rename_columns(table, BY_ID.keys, NULL, 1, NULL, NULL, &error),
                 PENNON_INVALID_ARGUMENT, "no new name");
    assert_int_equal(close_at_latest(table).version, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_counts_its_rows_once_though_it_runs_again),
        cmocka_unit_test(conditions_narrow_an_upsert_and_a_column_is_replaced),
        cmocka_unit_test(a_poll_cancels),
        cmocka_unit_test(a_function_gives_columns_or_fails_the_change),
        cmocka_unit_test(null_arguments_are_refused_and_the_data_is_released),
    };
    return cmocka_run_group_tests(tests, make_scratch, remove_scratch);
}
