/* What only a C caller can get wrong about a catalog. The rest is in tests/remote. */
#include "check.h"
#include "pennon/pennon.h"

static pennon_catalog *open_examples(void) {
    pennon_error error;
    pennon_catalog *catalog;
    const pennon_option root = {"root", "examples"};
    assert_ok(pennon_catalog_open("dir", &root, 1, &catalog, &error));
    return catalog;
}

static void handles_close_in_any_order(void **state) {
    (void)state;
    pennon_error error;
    pennon_open_options options = PENNON_OPEN_OPTIONS_INIT;
    options.catalog = open_examples();
    options.table_id = (const char *const[]){"items"};
    options.table_id_count = 1;
    pennon_dataset *dataset;
    assert_ok(pennon_dataset_open(NULL, &options, &dataset, &error));
    pennon_catalog_close(options.catalog);
    pennon_plan *plan;
    assert_ok(pennon_plan_scan(dataset, NULL, &plan, &error));
    pennon_dataset_close(dataset);
    char *text;
    assert_ok(pennon_plan_explain(plan, &text, &error));
    assert_non_null(strstr(text, "table 'items' of dir:/"));
    pennon_free(text);
    pennon_plan_close(plan);
}

static void nulls_are_refused(void **state) {
    (void)state;
    pennon_error error;
    pennon_catalog *none;
    assert_fails(pennon_catalog_open(NULL, NULL, 0, &none, &error), PENNON_UNSUPPORTED, "kinds");
    assert_fails(pennon_catalog_open("dir", NULL, 1, &none, &error), PENNON_INVALID_ARGUMENT,
                 "NULL");
    assert_null(none);

    pennon_open_options options = PENNON_OPEN_OPTIONS_INIT;
    options.catalog = open_examples();
    pennon_dataset *dataset;
    assert_fails(pennon_dataset_open(NULL, &options, &dataset, &error), PENNON_INVALID_ARGUMENT,
                 "name of a table");
    options.table_id_count = 1;
    assert_fails(pennon_dataset_open(NULL, &options, &dataset, &error), PENNON_INVALID_ARGUMENT,
                 "empty");
    assert_fails(pennon_dataset_open("items", &options, &dataset, &error), PENNON_INVALID_ARGUMENT,
                 "not both");
    options.table_id = (const char *const[]){"absent"};
    assert_int_equal(pennon_dataset_open(NULL, &options, &dataset, NULL), PENNON_NOT_FOUND);
    struct ArrowArrayStream listing;
    assert_fails(pennon_catalog_list(options.catalog, NULL, 1, &listing, &error),
                 PENNON_INVALID_ARGUMENT, "empty");
    pennon_catalog_close(options.catalog);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(handles_close_in_any_order),
        cmocka_unit_test(nulls_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
