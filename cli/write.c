/* The commands that change a table or a catalog. */
#include <inttypes.h>

#include "commands.h"
#include "input.h"
#include "interrupt.h"
#include "parse/number.h"
#include "parse/table_id.h"
#include "print/output.h"
#include "print/progress.h"
#include "print/record.h"
#include "request.h"

/* The position of the option's value among `names`; 0 if it was not given. */
static uint64_t choice(const arguments *given, option_id id, const char *const *names,
                       size_t count) {
    const char *word = given->values[id];
    for (size_t i = 0; i < count; i++)
        if (!word || strcmp(word, names[i]) == 0) return i;
    text known = {0};
    for (size_t i = 0; i < count; i++) {
        put_joint(&known, i, count, " or ");
        put_string(&known, names[i]);
    }
    wrong_call("%s takes %s, not '%s'", all_options[id].name, text_string(&known), word);
}

uint64_t compression_option(const arguments *given, option_id id) {
    static const char *const compressions[] = {
        [PENNON_COMPRESSION_FAST] = "fast", [PENNON_COMPRESSION_SMALL] = "small"};
    return choice(given, id, compressions, COUNT(compressions));
}

static pennon_write_options write_options(const arguments *given) {
    static const char *const modes[] = {[PENNON_WRITE_CREATE] = "create",
                                        [PENNON_WRITE_APPEND] = "append",
                                        [PENNON_WRITE_OVERWRITE] = "overwrite"};
    const char *size = given->values[OPTION_MAX_BYTES_PER_FILE];
    pennon_write_options options = PENNON_WRITE_OPTIONS_INIT;
    options.mode = choice(given, OPTION_MODE, modes, COUNT(modes));
    options.compression = compression_option(given, OPTION_COMPRESSION);
    options.tag = given->values[OPTION_VERSION_TAG];
    options.branch = given->values[OPTION_BRANCH];
    options.has_stable_row_ids = given->values[OPTION_STABLE_ROW_IDS] != NULL;
    options.file_format = given->values[OPTION_FILE_FORMAT];
    options.max_rows_per_file = number_option(given, OPTION_MAX_ROWS_PER_FILE, 1);
    options.max_bytes_per_file = size ? parse_byte_size(size, "--max-bytes-per-file") : 0;
    options.storage_options = given->storage_options.items;
    options.storage_option_count = given->storage_options.count;
    return options;
}

typedef struct writing {
    input data;
    uint64_t rows;
} writing;

static int on_poll(void *user, const pennon_write_counters *counters) {
    writing *self = user;
    self->rows = counters->rows;
    progress_update_write(counters, input_share(&self->data));
    return interrupt_is_pending();
}

/* A failure of the data is told in its own words, and an interrupt in none. */
static void require_written(const writing *self, pennon_status status, const pennon_error *error) {
    progress_erase();
    if (status != PENNON_OK && status != PENNON_OUTCOME_UNKNOWN) interrupt_deliver();
    if (status != PENNON_OK) input_require_sound(&self->data);
    require_change(status, error);
}

static void print_written(const writing *self, const pennon_dataset *table, print_options how) {
    const pennon_dataset_info info = describe_table(table);
    const fact facts[] = {{"version", FACT_NUMBER, .number = info.version},
                          {"rows", FACT_NUMBER, .number = info.rows},
                          {"rows_written", FACT_NUMBER, .number = self->rows}};
    if (how.format != FORMAT_TABLE) {
        print_record(facts, COUNT(facts), how);
        return;
    }
    put_format(&output, "wrote %" PRIu64 " %s; version %" PRIu64 " has %" PRIu64 "\n", self->rows,
               self->rows == 1 ? "row" : "rows", info.version, info.rows);
}

int run_write(const arguments *given) {
    need_one_of(given, OPTION_FROM, OPTION_FROM);
    const print_options how = choose_format(given, FORMAT_TABLE);
    pennon_write_options options = write_options(given);
    const char *schema_file = given->values[OPTION_TABLE_SCHEMA];
    struct ArrowSchema schema = {0};
    if (schema_file) schema = read_schema_file(schema_file);
    options.schema = schema_file ? &schema : NULL;
    options.catalog = open_catalog(given);
    name_list id = parse_table_id(options.catalog ? given->operand : NULL);
    options.table_id = (const char *const *)id.names;
    options.table_id_count = id.count;
    prepare_work(given);

    writing self = {0};
    struct ArrowArrayStream data = input_open(&self.data, given->values[OPTION_FROM]);
    options.poll = on_poll;
    options.poll_user = &self;
    pennon_error error;
    pennon_dataset *table;
    interrupt_defer();
    const char *uri = options.catalog ? NULL : given->operand;
    require_written(&self, pennon_write(uri, &data, &options, &table, &error), &error);
    print_written(&self, table, how);
    output_flush();
    interrupt_deliver();

    pennon_dataset_close(table);
    name_list_release(&id);
    pennon_catalog_close(options.catalog);
    if (schema.release) schema.release(&schema);
    return 0;
}

int run_restore(const arguments *given) {
    need_one_of(given, OPTION_VERSION, OPTION_AS_OF);
    const print_options how = choose_format(given, FORMAT_TABLE);
    pennon_dataset *table = open_table(given, NULL), *restored;
    pennon_error error;
    require_change(pennon_dataset_restore(table, &restored, &error), &error);
    const pennon_dataset_info info = describe_table(restored);
    const uint64_t from = describe_table(table).version;
    const fact facts[] = {{"version", FACT_NUMBER, .number = info.version},
                          {"rows", FACT_NUMBER, .number = info.rows},
                          {"restored_version", FACT_NUMBER, .number = from}};
    if (how.format == FORMAT_TABLE) {
        put_format(&output, "restored version %" PRIu64 " as version %" PRIu64 "\n", from,
                   info.version);
    } else {
        print_record(facts, COUNT(facts), how);
    }
    pennon_dataset_close(restored);
    pennon_dataset_close(table);
    return 0;
}

int run_tag_create(const arguments *given) {
    pennon_dataset *table = open_table(given, NULL);
    pennon_error error;
    const int replaces = given->values[OPTION_REPLACE] != NULL;
    require_change(pennon_dataset_create_tag(table, given->name, replaces, &error), &error);
    put_format(&output, "tag %s names version %" PRIu64 "\n", given->name,
               describe_table(table).version);
    pennon_dataset_close(table);
    return 0;
}

int run_branch_create(const arguments *given) {
    pennon_dataset *table = open_table(given, NULL);
    pennon_error error;
    require_change(pennon_dataset_create_branch(table, given->name, NULL, &error), &error);
    put_format(&output, "branch %s starts at version %" PRIu64 "\n", given->name,
               describe_table(table).version);
    pennon_dataset_close(table);
    return 0;
}

typedef pennon_status delete_function(pennon_dataset *table, const char *name, pennon_error *error);

static int run_delete(const arguments *given, delete_function *delete_named) {
    pennon_dataset *table = open_table(given, NULL);
    pennon_error error;
    require_change(delete_named(table, given->name, &error), &error);
    pennon_dataset_close(table);
    return 0;
}

int run_tag_delete(const arguments *given) { return run_delete(given, pennon_dataset_delete_tag); }

int run_branch_delete(const arguments *given) {
    return run_delete(given, pennon_dataset_delete_branch);
}

typedef pennon_status catalog_function(pennon_catalog *catalog, const char *const *id,
                                       uint64_t id_count, int is_lenient, pennon_error *error);

static int change_catalog(const arguments *given, catalog_function *change) {
    need_one_of(given, OPTION_CATALOG, OPTION_CATALOG);
    pennon_catalog *catalog = open_catalog(given);
    name_list id = parse_table_id(given->operand);
    pennon_error error;
    require_change(change(catalog, (const char *const *)id.names, id.count, 0, &error), &error);
    name_list_release(&id);
    pennon_catalog_close(catalog);
    return 0;
}

int run_namespace_create(const arguments *given) {
    return change_catalog(given, pennon_catalog_create_namespace);
}

int run_namespace_delete(const arguments *given) {
    return change_catalog(given, pennon_catalog_drop_namespace);
}

int run_drop(const arguments *given) { return change_catalog(given, pennon_catalog_drop_table); }
