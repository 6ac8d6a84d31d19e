/* The JSON of plans and of schemas. What parses is run on, or checked against, the golden table. */
#include "harness/mutate.h"
#include "harness/read.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    pn_buffer text = {0};
    mutate_json((pn_bytes){data, size}, &(dice){.seed = seed}, &text);
    if (text.size <= room) pn_copy(data, text.data, size = text.size);
    pn_buffer_release(&text);
    return size;
}

static void describe_and_run(pennon_plan *plan, pennon_context *context) {
    describe_plan(plan);
    run_plan(plan, (pennon_execute_options){.context = context});
    run_plan(plan, (pennon_execute_options){.context = context, .has_split = 1});
}

static void use_plan(pennon_plan *plan, pennon_context *context) {
    describe_and_run(plan, context);
    pennon_error error;
    struct ArrowSchema schema;
    if (!succeeded(pennon_plan_schema(plan, &schema, &error), &error)) return;
    pennon_plan_info info = PENNON_PLAN_INFO_INIT;
    pennon_plan_describe(plan, &info);
    const pennon_narrow_options less = {sizeof less, .schema = &schema, .limit = 3, .has_limit = 1,
                                        .filter = info.takes_filter ? "id > 4" : NULL};
    pennon_plan *narrowed = NULL;
    if (succeeded(pennon_plan_narrow(plan, &less, &narrowed, &error), &error))
        describe_and_run(narrowed, context);
    pennon_plan_close(narrowed);
    schema.release(&schema);
}

static void use_schema(const struct ArrowSchema *schema, pennon_context *context) {
    pennon_error error;
    char *json = NULL;
    if (succeeded(pennon_schema_to_json(schema, &json, &error), &error)) check_text(json);
    pennon_open_options options = PENNON_OPEN_OPTIONS_INIT;
    options.context = context;
    pennon_dataset *dataset = NULL;
    REQUIRE(pennon_dataset_open(TABLE_ROOT, &options, &dataset, &error) == PENNON_OK);
    succeeded(pennon_dataset_check(dataset, schema, &error), &error);
    scan(dataset, (pennon_scan_options){.schema = schema});
    pennon_dataset_close(dataset);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static bundle files;
    static pennon_context *context;
    if (!context) {
        bundle_load(FUZZ_SEEDS "/plan.table", &files);
        context = create_context();
    }
    sandbox_serve(&files, true);
    pennon_error error;
    pennon_plan *plan = NULL;
    struct ArrowSchema schema;
    if (succeeded(pennon_plan_from_json((const char *)data, size, &plan, &error), &error)) {
        use_plan(plan, context);
        pennon_plan_close(plan);
    } else if (succeeded(pennon_schema_from_json((const char *)data, size, &schema, &error),
                         &error)) {
        use_schema(&schema, context);
        schema.release(&schema);
    }
    return 0;
}
