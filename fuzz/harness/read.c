#include "harness/read.h"

#include <stdlib.h>

enum { MOST_BATCHES = 4, MOST_ROWS = 1 << 18, MOST_DIMENSIONS = 256, QUERIES = 2 };

pennon_context *create_context(void) {
    pennon_context_options options = PENNON_CONTEXT_OPTIONS_INIT;
    options.threads = 1;
    pennon_context *context = NULL;
    REQUIRE(pennon_context_create(&options, &context, NULL) == PENNON_OK);
    return context;
}

static int has_read_enough(void *user, const pennon_counters *counters) {
    (void)user;
    return counters->rows_to_scan > MOST_ROWS || counters->rows_scanned > MOST_ROWS;
}

static pennon_execute_options bounded(pennon_execute_options options) {
    options.struct_size = sizeof options;
    options.poll = has_read_enough;
    return options;
}

void run_plan(pennon_plan *plan, pennon_execute_options options) {
    pennon_error error;
    pennon_stream *stream = NULL;
    options = bounded(options);
    if (!succeeded(pennon_plan_execute(plan, &options, &stream, &error), &error)) return;
    struct ArrowSchema schema;
    REQUIRE(succeeded(pennon_stream_schema(stream, &schema, &error), &error));
    for (int i = 0; i < MOST_BATCHES; i++) {
        struct ArrowArray batch;
        if (!succeeded(pennon_stream_next(stream, &batch, &error), &error) || !batch.release) break;
        REQUIRE(batch.length > 0);
        check_batch(&schema, &batch);
        batch.release(&batch);
    }
    schema.release(&schema);
    pennon_stream_close(stream);
}

static void run_if_made(pennon_status status, pennon_plan **plan, const pennon_error *error) {
    if (succeeded(status, error)) run_plan(*plan, (pennon_execute_options){0});
    pennon_plan_close(*plan);
}

void scan(pennon_dataset *dataset, pennon_scan_options options) {
    pennon_error error;
    pennon_plan *plan = NULL;
    options.struct_size = sizeof options;
    run_if_made(pennon_plan_scan(dataset, &options, &plan, &error), &plan, &error);
}

static void take(pennon_dataset *dataset, pennon_take_options options) {
    pennon_error error;
    pennon_plan *plan = NULL;
    options.struct_size = sizeof options;
    run_if_made(pennon_plan_take(dataset, &options, &plan, &error), &plan, &error);
}

void describe_plan(pennon_plan *plan) {
    pennon_error error;
    char *text = NULL;
    if (succeeded(pennon_plan_explain(plan, &text, &error), &error)) pennon_free(text);
    if (!succeeded(pennon_plan_to_json(plan, 0, &text, &error), &error)) return;
    pennon_plan *copy = NULL;
    if (!succeeded(pennon_plan_from_json(text, strlen(text), &copy, &error), &error))
        broken(__FILE__, __LINE__, error.message);
    pennon_plan_close(copy);
    check_text(text);
}

void read_listing(pennon_status status, struct ArrowArrayStream *listing,
                  const pennon_error *error) {
    if (!succeeded(status, error)) return;
    struct ArrowSchema schema;
    REQUIRE(listing->get_schema(listing, &schema) == 0);
    for (struct ArrowArray batch; listing->get_next(listing, &batch) == 0 && batch.release;) {
        check_batch(&schema, &batch);
        batch.release(&batch);
    }
    schema.release(&schema);
    listing->release(listing);
}

static uint64_t count_rows(const pennon_dataset *dataset) {
    pennon_dataset_info info = PENNON_DATASET_INFO_INIT;
    pennon_dataset_describe(dataset, &info);
    return info.rows;
}

static void read_rows(pennon_dataset *dataset) {
    uint64_t count = count_rows(dataset);
    scan(dataset, (pennon_scan_options){0});
    scan(dataset, (pennon_scan_options){.offset = count / 3 + 1, .limit = 70, .has_limit = 1});
    scan(dataset, (pennon_scan_options){.filter = "_rowaddr % 3 = 1"});
    const uint64_t rows[] = {count - 1, 0, count / 2, count / 7, count / 2};
    if (count) take(dataset, (pennon_take_options){.rows = rows, .row_count = PN_COUNT(rows)});
}

static void read_row_ids(pennon_dataset *dataset) {
    static const char *const columns[] = {"_rowid", "_rowoffset", "_row_created_at_version",
                                          "_row_last_updated_at_version"};
    pennon_dataset_info info = PENNON_DATASET_INFO_INIT;
    pennon_dataset_describe(dataset, &info);
    uint64_t count = info.has_stable_row_ids ? 4 : 2;
    scan(dataset, (pennon_scan_options){.columns = columns, .column_count = count});
    const uint64_t rows[] = {info.rows - 1, info.rows / 2, 3, 40};
    pennon_take_options options = {
        .columns = columns, .column_count = count, .rows = rows, .row_count = 2};
    if (info.rows) take(dataset, options);
    options.by_row_id = options.row_count = 1;
    for (; options.rows < rows + PN_COUNT(rows); options.rows++) take(dataset, options);
}

static void read_blobs(pennon_dataset *dataset, const char *column) {
    for (uint64_t row = 0; row < pn_min(count_rows(dataset), 8); row++) {
        pennon_error error;
        pennon_blob *blob = NULL;
        if (!succeeded(pennon_blob_open(dataset, column, row, &blob, &error), &error) || !blob)
            continue;
        uint8_t end[100];
        uint64_t size = pennon_blob_size(blob), part = pn_min(size, sizeof end);
        succeeded(pennon_blob_read(blob, size - part, end, part, &error), &error);
        pennon_blob_close(blob);
    }
}

static void search(pennon_dataset *dataset, const char *request) {
    char *column = NULL;
    uint64_t dimension = pn_min(strtoull(request, &column, 10), MOST_DIMENSIONS);
    double query[QUERIES * MOST_DIMENSIONS];
    for (size_t i = 0; i < QUERIES * dimension; i++) query[i] = (double)(i * 7 % 3);
    pennon_nearest_options ways[] = {
        {.k = 3},
        {.k = 40, .query_count = QUERIES, .no_rescore = 1, .nprobes = 8},
        {.k = 2, .ef = 4, .nprobes = 1, .prefilter = "_rowaddr % 4 != 1"},
        {.k = 1, .ef = 2, .nprobes = 1, .no_rescore = 1}, /* narrow enough to walk a graph */
    };
    for (pennon_nearest_options *way = ways; way < ways + PN_COUNT(ways); way++) {
        way->struct_size = sizeof *way;
        way->vector_column = column + (column[0] == ' ');
        way->query = query;
        way->dimension = dimension;
        pennon_error error;
        pennon_plan *plan = NULL;
        run_if_made(pennon_plan_nearest(dataset, way, &plan, &error), &plan, &error);
    }
}

static void search_text(pennon_dataset *dataset, const char *json) {
    pennon_search_options ways[] = {{.k = 2}, {.k = UINT64_MAX, .prefilter = "_rowaddr % 4 != 1"}};
    for (pennon_search_options *way = ways; way < ways + PN_COUNT(ways); way++) {
        way->struct_size = sizeof *way;
        way->text_query_json = json;
        pennon_error error;
        pennon_plan *plan = NULL;
        run_if_made(pennon_plan_search(dataset, way, &plan, &error), &plan, &error);
    }
}

static void read_as_asked(pennon_dataset *dataset, pn_bytes script) {
    for (line next; next_line(&script, &next);) {
        const char *rest = pn_without_prefix(next.text, "filter ");
        if (rest) scan(dataset, (pennon_scan_options){.columns = &rest, .filter = rest});
        rest = pn_without_prefix(next.text, "column ");
        if (rest) scan(dataset, (pennon_scan_options){.columns = &rest, .column_count = 1});
        rest = pn_without_prefix(next.text, "blob ");
        if (rest) read_blobs(dataset, rest);
        rest = pn_without_prefix(next.text, "text ");
        if (rest) search_text(dataset, rest);
        rest = pn_without_prefix(next.text, "nearest ");
        if (rest) search(dataset, rest);
    }
}

static void read_shape(pennon_dataset *dataset) {
    pennon_error error;
    struct ArrowSchema schema;
    if (succeeded(pennon_dataset_schema(dataset, &schema, &error), &error)) {
        char *json = NULL;
        if (succeeded(pennon_schema_to_json(&schema, &json, &error), &error)) check_text(json);
        succeeded(pennon_dataset_check(dataset, &schema, &error), &error);
        schema.release(&schema);
    }
    pennon_plan *plan = NULL;
    const pennon_scan_options all = PENNON_SCAN_OPTIONS_INIT;
    if (succeeded(pennon_plan_scan(dataset, &all, &plan, &error), &error)) describe_plan(plan);
    pennon_plan_close(plan);
}

static void read_history(pennon_dataset *dataset, pennon_context *context) {
    pennon_error error;
    struct ArrowArrayStream listing;
    read_listing(pennon_dataset_versions(dataset, &listing, &error), &listing, &error);
    read_listing(pennon_dataset_tags(dataset, &listing, &error), &listing, &error);
    read_listing(pennon_dataset_branches(dataset, &listing, &error), &listing, &error);
    read_shape(dataset);
    if (!bundle_find(sandbox_files(), "_refs/tags/first.json")) return;
    pennon_open_options pins[] = {{.tag = "first"},
                                  {.tag = "aside"},
                                  {.branch = "side"},
                                  {.as_of_ns = INT64_MAX, .has_as_of = 1}};
    for (pennon_open_options *pin = pins; pin < pins + PN_COUNT(pins); pin++) {
        pin->struct_size = sizeof *pin;
        pin->context = context;
        pennon_dataset *pinned = NULL;
        if (succeeded(pennon_dataset_open(TABLE_ROOT, pin, &pinned, &error), &error))
            scan(pinned, (pennon_scan_options){0});
        pennon_dataset_close(pinned);
    }
}

static void read_dataset(pennon_dataset *dataset, pennon_context *context, unsigned ways) {
    pennon_error error;
    struct ArrowArrayStream listing;
    const pennon_execute_options options = bounded((pennon_execute_options){0});
    const bundle_file *script = bundle_find(sandbox_files(), "reads");
    if (ways & READ_ROWS) read_rows(dataset);
    if (ways & READ_ROW_IDS) read_row_ids(dataset);
    if (script) read_as_asked(dataset, script->content);
    if (ways & READ_HISTORY) read_history(dataset, context);
    if (ways & READ_INDEXES)
        read_listing(pennon_dataset_indexes(dataset, &listing, &error), &listing, &error);
    if (ways & READ_VERIFIED)
        read_listing(pennon_dataset_verify(dataset, &options, &listing, &error), &listing, &error);
}

void read_table(pn_bytes input, unsigned ways, bool trusts_sizes) {
    bundle files;
    bundle_parse(input, &files);
    sandbox_serve(&files, trusts_sizes);
    pennon_open_options options = PENNON_OPEN_OPTIONS_INIT;
    options.context = create_context();
    pennon_error error;
    pennon_dataset *dataset = NULL;
    if (succeeded(pennon_dataset_open(TABLE_ROOT, &options, &dataset, &error), &error))
        read_dataset(dataset, options.context, ways);
    pennon_dataset_close(dataset);
    pennon_context_close(options.context);
}
