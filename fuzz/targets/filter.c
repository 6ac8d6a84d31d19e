/* A filter's text: parsed, printed, bound to a table of every type, evaluated, and put in a plan.
 */
#include <stdlib.h>

#include "harness/mutate.h"
#include "harness/read.h"

static pennon_dataset *table(void) {
    static bundle files;
    static pennon_dataset *dataset;
    if (dataset) return dataset;
    bundle_load(FUZZ_SEEDS "/filter.table", &files);
    sandbox_serve(&files, true);
    pennon_open_options options = PENNON_OPEN_OPTIONS_INIT;
    options.context = create_context();
    REQUIRE(pennon_dataset_open(TABLE_ROOT, &options, &dataset, NULL) == PENNON_OK);
    return dataset;
}

static void check_printing(const pennon_expr *tree) {
    pennon_error error;
    pennon_expr *again = NULL;
    char *first = NULL, *second = NULL;
    REQUIRE(pennon_expr_to_sql(tree, &first, &error) == PENNON_OK);
    if (succeeded(pennon_expr_parse(first, &again, &error), &error)) {
        REQUIRE(pennon_expr_to_sql(again, &second, &error) == PENNON_OK);
        REQUIRE(strcmp(first, second) == 0);
    } else if (error.reason != PENNON_REASON_LIMIT) {
        broken(__FILE__, __LINE__, error.message);
    }
    pennon_expr_close(again);
    pennon_free(second);
    check_text(first);
}

static void apply(const pennon_expr *tree) {
    pennon_scan_options options = PENNON_SCAN_OPTIONS_INIT;
    options.columns = (const char *[]){"id"};
    options.column_count = 1;
    options.filter_expr = tree;
    pennon_error error;
    pennon_plan *plan = NULL;
    if (!succeeded(pennon_plan_scan(table(), &options, &plan, &error), &error)) return;
    run_plan(plan, (pennon_execute_options){0});
    describe_plan(plan);
    pennon_plan_close(plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *sql = strndup((const char *)data, size);
    pennon_error error;
    pennon_expr *tree = NULL;
    if (succeeded(pennon_expr_parse(sql, &tree, &error), &error)) {
        check_printing(tree);
        apply(tree);
    }
    pennon_expr_close(tree);
    free(sql);
    return 0;
}
