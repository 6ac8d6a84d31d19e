/* An engine in miniature. A driver pins a table, declares the shape that it wants and plans a scan.
 * Workers run the splits, knowing only the plan's JSON. The driver then does the final step.
 *
 *   embed examples/items.lance "category = 'docs'"                                              */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pennon/pennon.h>

enum { WORKERS = 3, MOST_ROWS = 5 };

static const char SHAPE[] = "{\"fields\": ["
                            "{\"name\": \"id\", \"type\": \"int64\", \"nullable\": false},"
                            "{\"name\": \"title\", \"type\": \"string\", \"nullable\": false}]}";

/* An engine would run an unsupported scan with another reader. This one only says so. */
static void require(pennon_status status, const pennon_error *error) {
    if (status == PENNON_OK) return;
    if (status == PENNON_UNSUPPORTED)
        fprintf(stderr, "falling back (%s): ", pennon_reason_name(error->reason));
    fprintf(stderr, "%s\n", error->message);
    exit(status == PENNON_UNSUPPORTED ? 3 : 1);
}

static pennon_dataset *open_table(const char *uri) {
    pennon_error error;
    struct ArrowSchema shape;
    require(pennon_schema_from_json(SHAPE, strlen(SHAPE), &shape, &error), &error);

    pennon_open_options options = PENNON_OPEN_OPTIONS_INIT;
    options.tag = "candidate";
    options.schema = &shape;
    pennon_dataset *dataset;
    pennon_status status = pennon_dataset_open(uri, &options, &dataset, &error);
    shape.release(&shape);
    require(status, &error);
    return dataset;
}

static pennon_plan *plan_scan(const char *uri, const char *filter) {
    pennon_error error;
    pennon_dataset *dataset = open_table(uri);
    pennon_scan_options scan = PENNON_SCAN_OPTIONS_INIT;
    scan.filter = filter;
    scan.limit = MOST_ROWS;
    scan.has_limit = 1;
    pennon_plan *whole, *plan;
    pennon_status status = pennon_plan_scan(dataset, &scan, &whole, &error);
    pennon_dataset_close(dataset); /* the plan keeps what it needs */
    require(status, &error);

    pennon_split_options splitting = PENNON_SPLIT_OPTIONS_INIT;
    splitting.count = WORKERS;
    status = pennon_plan_split(whole, &splitting, &plan, &error);
    pennon_plan_close(whole);
    require(status, &error);
    return plan;
}

/* This could be another process, on another machine. */
static void run_split(const char *json, uint64_t split, struct ArrowArrayStream *out) {
    pennon_error error;
    pennon_plan *plan;
    require(pennon_plan_from_json(json, strlen(json), &plan, &error), &error);

    pennon_execute_options options = PENNON_EXECUTE_OPTIONS_INIT;
    options.split = split;
    options.has_split = 1;
    options.threads = 1; /* the engine owns the cores */
    pennon_stream *stream;
    pennon_status status = pennon_plan_execute(plan, &options, &stream, &error);
    pennon_plan_close(plan);
    require(status, &error);
    pennon_stream_export(stream, out);
    pennon_stream_close(stream);
}

/* The declared shape fixes the layout: no nulls, 64-bit ids and 32-bit offsets. */
static void print_batch(const struct ArrowArray *batch) {
    const int64_t *ids = batch->children[0]->buffers[1];
    const int32_t *offsets = batch->children[1]->buffers[1];
    const char *titles = batch->children[1]->buffers[2];
    for (int64_t row = 0; row < batch->length; row++)
        printf("%" PRId64 "\t%.*s\n", ids[row], offsets[row + 1] - offsets[row],
               titles + offsets[row]);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: embed TABLE FILTER\n");
        return 2;
    }
    pennon_error error;
    pennon_plan *plan = plan_scan(argv[1], argv[2]);
    char *json;
    require(pennon_plan_to_json(plan, 0, &json, &error), &error);

    struct ArrowArrayStream outputs[WORKERS]; /* a plan never has more splits than were asked for */
    uint64_t split_count;
    require(pennon_plan_split_count(plan, &split_count, &error), &error);
    for (uint64_t split = 0; split < split_count; split++) run_split(json, split, &outputs[split]);
    pennon_free(json);

    pennon_stream *result;
    require(pennon_plan_finish(plan, outputs, split_count, &result, &error), &error);
    pennon_plan_close(plan);
    for (;;) {
        struct ArrowArray batch;
        require(pennon_stream_next(result, &batch, &error), &error);
        if (!batch.release) break;
        print_batch(&batch);
        batch.release(&batch);
    }
    pennon_stream_close(result);
    return 0;
}
