/* The commands that make or run a plan. */
#include <inttypes.h>

#include "commands.h"
#include "outputs.h"
#include "parse/file.h"
#include "parse/number.h"
#include "print/output.h"
#include "print/progress.h"
#include "print/record.h"
#include "request.h"

/* One run of a plan. */
typedef struct reading {
    const arguments *given;
    pennon_execute_options options;
    printer *printer; /* NULL if the rows are only counted */
    double flush_at;
} reading;

/* How long rows may wait in a buffer while the library looks for more. */
static const double longest_wait = 0.25;

static int on_poll(void *user, const pennon_counters *counters) {
    reading *r = user;
    double now = monotonic_seconds();
    if (r->printer && now >= r->flush_at) {
        printer_flush(r->printer);
        r->flush_at = now + longest_wait;
    }
    progress_update(counters);
    return output_is_closed();
}

static pennon_counters counters_of(const pennon_stream *stream) {
    pennon_counters counters = PENNON_COUNTERS_INIT;
    pennon_stream_counters(stream, &counters);
    return counters;
}

static void print_stats(pennon_counters counters, double seconds) {
    text lines = {0};
    put_format(&lines,
               "rows returned  %" PRIu64 "\nrows decoded   %" PRIu64 "\nbytes read     %" PRIu64
               "\nrequests       %" PRIu64 "\nseconds        %.3f\n",
               counters.rows_returned, counters.rows_decoded, counters.bytes_read,
               counters.requests, seconds);
    if (counters.partitions_probed)
        put_format(&lines, "partitions     %" PRIu64 "\ncodes scored   %" PRIu64 "\n",
                   counters.partitions_probed, counters.codes_scored);
    if (counters.blocks_scored || counters.blocks_skipped)
        put_format(&lines, "blocks scored  %" PRIu64 "\nblocks skipped %" PRIu64 "\n",
                   counters.blocks_scored, counters.blocks_skipped);
    write_stderr(text_span(&lines));
    text_release(&lines);
}

/* Returns whether there was a batch. The rows before a failure are printed before its message. */
static bool read_batch(reading *r, pennon_stream *stream) {
    pennon_error error;
    struct ArrowArray batch;
    pennon_status status = pennon_stream_next(stream, &batch, &error);
    if (status == PENNON_CANCELLED && output_is_closed()) return false;
    if (status != PENNON_OK && r->printer && r->printer->rows > 0) printer_flush(r->printer);
    if (status == PENNON_CORRUPT)
        fail(EXIT_FAILED,
             "%s; 'pennon verify TABLE' names every damaged file, and an earlier --version may be "
             "intact",
             error.message);
    require(status, &error);
    if (!batch.release) return false;
    if (r->printer) printer_print(r->printer, &batch);
    batch.release(&batch);
    pennon_counters counters = counters_of(stream);
    progress_update(&counters);
    return true;
}

/* Prints the rows unless `how` is NULL. */
static void read_stream(reading *r, pennon_stream *stream, const print_options *how) {
    pennon_error error;
    struct ArrowSchema schema;
    require(pennon_stream_schema(stream, &schema, &error), &error);
    printer rows;
    r->printer = how ? &rows : NULL;
    if (how) printer_begin(&rows, &schema, *how);
    while (!output_is_closed() && read_batch(r, stream)) {
    }
    progress_erase();
    if (how) printer_end(&rows);
    r->printer = NULL;
    schema.release(&schema);
}

/* Returns the number of rows. */
static uint64_t read_plan(reading *r, pennon_plan *plan, const print_options *how) {
    double started_at = monotonic_seconds();
    r->flush_at = started_at + longest_wait;
    r->options.poll = on_poll;
    r->options.poll_user = r;
    pennon_error error;
    pennon_stream *stream;
    require(pennon_plan_execute(plan, &r->options, &stream, &error), &error);
    read_stream(r, stream, how);
    pennon_counters counters = counters_of(stream);
    if (r->given->values[OPTION_STATS]) print_stats(counters, monotonic_seconds() - started_at);
    pennon_stream_close(stream);
    return counters.rows_returned;
}

static void print_explanation(const pennon_plan *plan) {
    pennon_error error;
    char *lines;
    require(pennon_plan_explain(plan, &lines, &error), &error);
    output_lines(lines);
    output_flush();
    pennon_free(lines);
}

/* With --explain the plan runs only for --stats, and its rows are dropped. */
static int answer(reading *r, pennon_plan *plan, print_options how) {
    bool explains = r->given->values[OPTION_EXPLAIN] != NULL;
    if (explains) print_explanation(plan);
    if (!explains || r->given->values[OPTION_STATS]) read_plan(r, plan, explains ? NULL : &how);
    pennon_plan_close(plan);
    return 0;
}

int run_read(const arguments *given) {
    print_options how = choose_row_format(given);
    reading r = {.given = given, .options = prepare_work(given)};
    return answer(&r, plan_request(given), how);
}

int run_count(const arguments *given) {
    print_options how = choose_format(given, FORMAT_TABLE);
    reading r = {.given = given, .options = prepare_work(given)};
    pennon_plan *plan = plan_request(given);
    if (given->values[OPTION_EXPLAIN]) return answer(&r, plan, how);

    pennon_error error;
    fact count = {.name = "count", .type = FACT_NUMBER};
    if (given->values[OPTION_STATS]) {
        count.number = read_plan(&r, plan, NULL); /* only a stream has counters */
    } else {
        require(pennon_plan_count(plan, &r.options, &count.number, &error), &error);
        progress_erase();
    }
    if (how.format == FORMAT_TABLE) {
        put_format(&output, "%" PRIu64 "\n", count.number);
    } else {
        print_record(&count, 1, how);
    }
    pennon_plan_close(plan);
    return 0;
}

static pennon_plan *plan_with_splits(const arguments *given) {
    allow_one_of(given, OPTION_SPLITS, OPTION_SPLIT_SIZE);
    const char *size = given->values[OPTION_SPLIT_SIZE];
    pennon_split_options options = PENNON_SPLIT_OPTIONS_INIT;
    options.count = number_option(given, OPTION_SPLITS, 1);
    options.bytes = size ? parse_byte_size(size, "--split-size") : 0;
    options.whole_fragments = given->values[OPTION_WHOLE_FRAGMENTS] != NULL;

    pennon_plan *plan = plan_request(given), *split;
    if (!options.count && !options.bytes && !options.whole_fragments) return plan;
    pennon_error error;
    require(pennon_plan_split(plan, &options, &split, &error), &error);
    pennon_plan_close(plan);
    return split;
}

int run_plan(const arguments *given) {
    bool has_secrets = given->values[OPTION_INCLUDE_SECRETS] != NULL;
    if (has_secrets && given->values[OPTION_EXPLAIN])
        wrong_call("--explain never shows secrets; leave out --include-secrets");
    pennon_plan *plan = plan_with_splits(given);
    if (given->values[OPTION_EXPLAIN]) {
        print_explanation(plan);
    } else {
        pennon_error error;
        char *json;
        require(pennon_plan_to_json(plan, has_secrets, &json, &error), &error);
        output_lines(json);
        pennon_free(json);
    }
    pennon_plan_close(plan);
    return 0;
}

static pennon_plan *read_plan_file(const char *path) {
    text json = read_text_file(path);
    pennon_error error;
    pennon_plan *plan;
    pennon_status status = pennon_plan_from_json(text_string(&json), json.size, &plan, &error);
    if (status == PENNON_INVALID_ARGUMENT)
        wrong_call("%s: %s; 'pennon plan TABLE > plan.json' writes a plan", file_label(path),
                   error.message);
    require(status, &error);
    text_release(&json);
    return plan;
}

int run_stored_plan(const arguments *given) {
    print_options how = choose_row_format(given);
    reading r = {.given = given, .options = prepare_work(given)};
    r.options.split = number_option(given, OPTION_SPLIT, 0);
    r.options.has_split = given->values[OPTION_SPLIT] != NULL;
    r.options.storage_options = given->storage_options.items;
    r.options.storage_option_count = given->storage_options.count;
    pennon_catalog *catalog = r.options.catalog = open_catalog(given);
    int exit_status = answer(&r, read_plan_file(given->operand), how);
    pennon_catalog_close(catalog);
    return exit_status;
}

int run_finish(const arguments *given) {
    print_options how = choose_row_format(given);
    pennon_plan *plan = read_plan_file(given->operand);
    outputs parts = outputs_open(given->files, given->file_count);
    pennon_stream *stream = outputs_finish(&parts, plan, given->values[OPTION_IN_ORDER] != NULL);
    read_stream(&(reading){.given = given}, stream, &how);
    pennon_stream_close(stream);
    outputs_close(&parts);
    pennon_plan_close(plan);
    return 0;
}
