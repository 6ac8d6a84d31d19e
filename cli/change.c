/* The commands that change rows and columns. */
#include <inttypes.h>
#include <stdlib.h>

#include "commands.h"
#include "input.h"
#include "interrupt.h"
#include "parse/columns.h"
#include "print/output.h"
#include "print/progress.h"
#include "print/record.h"
#include "request.h"

typedef struct change {
    print_options how;
    pennon_change_options options;
    pennon_change_counters counters;
    pennon_dataset *table, *changed;
    input data; /* of an upsert */
    pennon_error error;
} change;

static int on_poll(void *user, const pennon_change_counters *counters) {
    (void)user;
    progress_update_change(counters);
    return interrupt_is_pending();
}

static void begin(change *self, const arguments *given) {
    *self = (change){.how = choose_format(given, FORMAT_TABLE),
                     .options = PENNON_CHANGE_OPTIONS_INIT,
                     .counters = PENNON_CHANGE_COUNTERS_INIT};
    self->options.tag = given->values[OPTION_CHANGE_TAG];
    self->options.counters = &self->counters;
    self->options.poll = on_poll;
    prepare_work(given);
    self->table = open_table(given, NULL);
}

/* A failure of the data is told in its own words, and an interrupt in none. */
static void require_changed(const change *self, pennon_status status) {
    progress_erase();
    if (status != PENNON_OK && status != PENNON_OUTCOME_UNKNOWN) interrupt_deliver();
    if (status != PENNON_OK) input_require_sound(&self->data);
    require_change(status, &self->error);
}

enum { MOST_COUNTS = 3 };

/* Each count is named "rows_" and a verb. A change of columns has none. */
static int end(change *self, pennon_status status, const fact *counts, size_t count) {
    require_changed(self, status);
    const pennon_dataset_info info = describe_table(self->changed);
    fact facts[2 + MOST_COUNTS] = {{"version", FACT_NUMBER, .number = info.version},
                                   {"rows", FACT_NUMBER, .number = info.rows}};
    for (size_t i = 0; i < count; i++) facts[2 + i] = counts[i];
    if (self->how.format == FORMAT_TABLE) {
        for (size_t i = 0; i < count; i++)
            put_format(&output, "%s%s %" PRIu64 " row%s", i ? ", " : "",
                       counts[i].name + strlen("rows_"), counts[i].number,
                       counts[i].number == 1 ? "" : "s");
        if (count)
            put_format(&output, "; version %" PRIu64 " has %" PRIu64 "\n", info.version, info.rows);
        if (!count) put_format(&output, "version %" PRIu64 " has the new schema\n", info.version);
    } else {
        print_record(facts, 2 + count, self->how);
    }
    output_flush();
    interrupt_deliver();
    pennon_dataset_close(self->changed);
    pennon_dataset_close(self->table);
    return 0;
}

int run_delete_rows(const arguments *given) {
    need_one_of(given, OPTION_CHANGE_FILTER, OPTION_CHANGE_FILTER);
    change self;
    begin(&self, given);
    interrupt_defer();
    const pennon_status status = pennon_dataset_delete(
        self.table, given->values[OPTION_CHANGE_FILTER], &self.options, &self.changed, &self.error);
    const fact count = {"rows_deleted", FACT_NUMBER, .number = self.counters.rows_deleted};
    return end(&self, status, &count, 1);
}

/* The name is one of the command's words, which may be changed. */
static const char *without_last_spaces(const char *name) {
    for (size_t size = strlen(name); size && name[size - 1] == ' ';) ((char *)name)[--size] = '\0';
    return name;
}

/* The caller frees them. */
static pennon_assignment *assignments_of(const option_list *pairs) {
    pennon_assignment *assignments = reallocate(NULL, pairs->count + 1, sizeof *assignments);
    for (size_t i = 0; i < pairs->count; i++)
        assignments[i] =
            (pennon_assignment){without_last_spaces(pairs->items[i].key), pairs->items[i].value};
    return assignments;
}

int run_update_rows(const arguments *given) {
    need_one_of(given, OPTION_SET, OPTION_SET);
    pennon_assignment *assignments = assignments_of(&given->assignments);
    change self;
    begin(&self, given);
    interrupt_defer();
    const pennon_status status = pennon_dataset_update(
        self.table, assignments, given->assignments.count, given->values[OPTION_CHANGE_FILTER],
        &self.options, &self.changed, &self.error);
    free(assignments);
    const fact count = {"rows_updated", FACT_NUMBER, .number = self.counters.rows_updated};
    return end(&self, status, &count, 1);
}

int run_upsert(const arguments *given) {
    need_one_of(given, OPTION_UPSERT_FROM, OPTION_UPSERT_FROM);
    need_one_of(given, OPTION_ON, OPTION_ON);
    allow_one_of(given, OPTION_NO_UPDATE, OPTION_UPDATE_IF);
    name_list keys = parse_values(given->values[OPTION_ON]);
    pennon_upsert upsert = PENNON_UPSERT_INIT;
    upsert.keys = (const char *const *)keys.names;
    upsert.key_count = keys.count;
    upsert.no_update = given->values[OPTION_NO_UPDATE] != NULL;
    upsert.update_if = given->values[OPTION_UPDATE_IF];
    upsert.no_insert = given->values[OPTION_NO_INSERT] != NULL;
    upsert.delete_if = given->values[OPTION_DELETE_MISSING];
    upsert.delete_missing = upsert.delete_if != NULL;
    change self;
    begin(&self, given);
    struct ArrowArrayStream data = input_open(&self.data, given->values[OPTION_UPSERT_FROM]);
    interrupt_defer();
    const pennon_status status = pennon_dataset_upsert(self.table, &data, &upsert, &self.options,
                                                       &self.changed, &self.error);
    name_list_release(&keys);
    const fact counts[] = {{"rows_updated", FACT_NUMBER, .number = self.counters.rows_updated},
                           {"rows_inserted", FACT_NUMBER, .number = self.counters.rows_inserted},
                           {"rows_deleted", FACT_NUMBER, .number = self.counters.rows_deleted}};
    return end(&self, status, counts, COUNT(counts));
}

int run_column_add(const arguments *given) {
    const char *schema_file = given->values[OPTION_COLUMN_SCHEMA];
    if (!schema_file) need_one_of(given, OPTION_SET, OPTION_SET);
    struct ArrowSchema schema = {0};
    if (schema_file) schema = read_schema_file(schema_file);
    pennon_assignment *assignments = assignments_of(&given->assignments);
    pennon_new_columns columns = PENNON_NEW_COLUMNS_INIT;
    columns.assignments = assignments;
    columns.assignment_count = given->assignments.count;
    columns.schema = schema_file ? &schema : NULL;
    columns.replace = given->values[OPTION_COLUMN_REPLACE] != NULL;
    change self;
    begin(&self, given);
    interrupt_defer();
    const pennon_status status =
        pennon_dataset_add_columns(self.table, &columns, &self.options, &self.changed, &self.error);
    free(assignments);
    if (schema.release) schema.release(&schema);
    return end(&self, status, NULL, 0);
}

int run_column_drop(const arguments *given) {
    change self;
    begin(&self, given);
    interrupt_defer();
    const pennon_status status = pennon_dataset_drop_columns(
        self.table, &given->name, 1, &self.options, &self.changed, &self.error);
    return end(&self, status, NULL, 0);
}

int run_column_rename(const arguments *given) {
    need_one_of(given, OPTION_TO, OPTION_TO);
    change self;
    begin(&self, given);
    interrupt_defer();
    const pennon_status status =
        pennon_dataset_rename_columns(self.table, &given->name, &given->values[OPTION_TO], 1,
                                      &self.options, &self.changed, &self.error);
    return end(&self, status, NULL, 0);
}
