/* The commands that tell about a table rather than print its rows. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "commands.h"
#include "parse/table_id.h"
#include "print/output.h"
#include "print/progress.h"
#include "print/record.h"
#include "print/schema.h"
#include "request.h"

int run_info(const arguments *given) {
    print_options how = choose_format(given, FORMAT_TABLE);
    pennon_dataset *table = open_table(given, NULL);
    pennon_dataset_info info = describe_table(table);
    struct ArrowSchema schema = table_schema(table);
    char digest[17];
    (void)snprintf(digest, sizeof digest, "%016" PRIx64, info.manifest_digest);
    const fact facts[] = {
        {"uri", FACT_TEXT, .text = info.uri},
        {"branch", FACT_TEXT, .text = info.branch},
        {"version", FACT_NUMBER, .number = info.version},
        {"committed", FACT_TIME, .number = (uint64_t)info.committed_ns},
        {"rows", FACT_NUMBER, .number = info.rows},
        {"deleted_rows", FACT_NUMBER, .number = info.deleted_rows},
        {"columns", FACT_NUMBER, .number = (uint64_t)schema.n_children},
        {"fragments", FACT_NUMBER, .number = info.fragments},
        {"data_files", FACT_NUMBER, .number = info.data_files},
        {"data_bytes", FACT_NUMBER, .number = info.data_bytes},
        {"file_formats", FACT_TEXT, .text = info.file_formats},
        {"stable_row_ids", FACT_BOOL, .number = info.has_stable_row_ids != 0},
        {"writer", FACT_TEXT, .text = info.writer[0] ? info.writer : NULL},
        {"manifest_digest", FACT_TEXT, .text = digest},
    };
    print_record(facts, COUNT(facts), how);
    schema.release(&schema);
    pennon_dataset_close(table);
    return 0;
}

int run_schema(const arguments *given) {
    print_options how = choose_format(given, FORMAT_TABLE);
    pennon_dataset *table = open_table(given, NULL);
    struct ArrowSchema schema = table_schema(table);
    print_schema(&schema, how.format);
    schema.release(&schema);
    pennon_dataset_close(table);
    return 0;
}

static void require_stream(struct ArrowArrayStream *stream, int code) {
    if (code == 0) return;
    const char *message = stream->get_last_error(stream);
    fail(EXIT_FAILED, "%s", message ? message : strerror(code));
}

/* Prints and releases the stream, and returns how many rows it had. A table without rows would be
 * only a heading, so it is left out. */
uint64_t print_listing(struct ArrowArrayStream *stream, print_options how) {
    struct ArrowSchema schema;
    struct ArrowArray batch;
    require_stream(stream, stream->get_schema(stream, &schema));
    require_stream(stream, stream->get_next(stream, &batch));
    uint64_t rows = 0;
    if (batch.release || how.format != FORMAT_TABLE) {
        printer to;
        how.is_whole = true;
        printer_begin(&to, &schema, how);
        while (batch.release) {
            printer_print(&to, &batch);
            rows += (uint64_t)batch.length;
            batch.release(&batch);
            require_stream(stream, stream->get_next(stream, &batch));
        }
        printer_end(&to);
    }
    schema.release(&schema);
    stream->release(stream);
    return rows;
}

typedef pennon_status list_function(const pennon_dataset *table, struct ArrowArrayStream *out,
                                    pennon_error *error);

static int run_listing(const arguments *given, list_function *list) {
    print_options how = choose_row_format(given);
    pennon_dataset *table = open_table(given, NULL);
    pennon_error error;
    struct ArrowArrayStream stream;
    require(list(table, &stream, &error), &error);
    if (print_listing(&stream, how) == 0 && how.format == FORMAT_TABLE)
        put_format(&output, "no %s\n", given->command->name);
    pennon_dataset_close(table);
    return 0;
}

int run_versions(const arguments *given) { return run_listing(given, pennon_dataset_versions); }
int run_tags(const arguments *given) { return run_listing(given, pennon_dataset_tags); }
int run_indexes(const arguments *given) { return run_listing(given, pennon_dataset_indexes); }
int run_branches(const arguments *given) { return run_listing(given, pennon_dataset_branches); }

/* A folder of tables, as LanceDB keeps one, is a directory catalog. */
static pennon_catalog *open_folder(const arguments *given) {
    const char *path = given->operand;
    if (!path || !path[0]) wrong_call("ls needs a DIR or --catalog SPEC, as in: pennon ls tables");
    struct stat about;
    if (!strstr(path, "://") && (stat(path, &about) != 0 || !S_ISDIR(about.st_mode)))
        fail(EXIT_FAILED, "there is no folder %s; to list a namespace, add --catalog SPEC", path);
    text spec = {0};
    put_format(&spec, "dir:%s", path);
    arguments with_catalog = *given;
    with_catalog.values[OPTION_CATALOG] = text_string(&spec);
    pennon_catalog *catalog = open_catalog(&with_catalog);
    text_release(&spec);
    return catalog;
}

int run_ls(const arguments *given) {
    const bool is_folder = !given->values[OPTION_CATALOG];
    print_options how = choose_row_format(given);
    pennon_catalog *catalog = is_folder ? open_folder(given) : open_catalog(given);
    name_list levels = parse_table_id(is_folder ? NULL : given->operand);
    pennon_error error;
    struct ArrowArrayStream stream;
    require(pennon_catalog_list(catalog, (const char *const *)levels.names, levels.count, &stream,
                                &error),
            &error);
    if (print_listing(&stream, how) == 0 && how.format == FORMAT_TABLE)
        put_string(&output, "no namespaces or tables\n");
    name_list_release(&levels);
    pennon_catalog_close(catalog);
    return 0;
}

int run_check(const arguments *given) {
    need_one_of(given, OPTION_SCHEMA, OPTION_SCHEMA);
    struct ArrowSchema declared = read_schema_file(given->values[OPTION_SCHEMA]);
    pennon_dataset *table = open_table(given, NULL);
    pennon_error error;
    require(pennon_dataset_check(table, &declared, &error), &error);
    put_format(&output, "version %" PRIu64 " meets the schema\n", describe_table(table).version);
    pennon_dataset_close(table);
    declared.release(&declared);
    return 0;
}

int run_verify(const arguments *given) {
    print_options how = choose_format(given, FORMAT_TABLE);
    pennon_execute_options options = prepare_work(given);
    pennon_dataset *table = open_table(given, NULL);
    pennon_dataset_info info = describe_table(table);
    pennon_error error;
    struct ArrowArrayStream problems;
    pennon_verify_summary summary = PENNON_VERIFY_SUMMARY_INIT;
    require(pennon_dataset_verify_with(table, &options, &summary, &problems, &error), &error);
    progress_erase();

    uint64_t count = print_listing(&problems, how);
    if (count > 0) {
        warn("version %" PRIu64 " has %" PRIu64 " damaged or missing %s", info.version, count,
             count == 1 ? "file" : "files");
    } else if (how.format == FORMAT_TABLE) {
        put_format(&output, "version %" PRIu64 " is intact: %" PRIu64 " %s decoded\n", info.version,
                   info.rows, info.rows == 1 ? "row" : "rows");
        put_format(&output, "checked by checksums: %" PRIu64 " of %" PRIu64 " data %s%s\n",
                   summary.checksummed_data_files, info.data_files,
                   info.data_files == 1 ? "file" : "files",
                   summary.has_manifest_checksum ? ", and the manifest" : "");
    }
    pennon_dataset_close(table);
    return count > 0 ? EXIT_FAILED : 0;
}
