/* The commands that delete and update rows. */
#include <inttypes.h>
#include <stdlib.h>

#include "commands.h"
#include "interrupt.h"
#include "print/output.h"
#include "print/progress.h"
#include "print/record.h"
#include "request.h"

typedef struct change {
    print_options how;
    pennon_change_options options;
    pennon_change_counters counters;
    pennon_dataset *table, *changed;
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
    interrupt_defer();
}

/* `name` is "rows_" and a verb. */
static int end(change *self, pennon_status status, const char *name, uint64_t rows) {
    progress_erase();
    if (status != PENNON_OK && status != PENNON_OUTCOME_UNKNOWN) interrupt_deliver();
    require_change(status, &self->error);
    const pennon_dataset_info info = describe_table(self->changed);
    const fact facts[] = {{"version", FACT_NUMBER, .number = info.version},
                          {"rows", FACT_NUMBER, .number = info.rows},
                          {name, FACT_NUMBER, .number = rows}};
    if (self->how.format == FORMAT_TABLE) {
        put_format(&output, "%s %" PRIu64 " %s; version %" PRIu64 " has %" PRIu64 "\n",
                   name + strlen("rows_"), rows, rows == 1 ? "row" : "rows", info.version,
                   info.rows);
    } else {
        print_record(facts, COUNT(facts), self->how);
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
    const pennon_status status = pennon_dataset_delete(
        self.table, given->values[OPTION_CHANGE_FILTER], &self.options, &self.changed, &self.error);
    return end(&self, status, "rows_deleted", self.counters.rows_deleted);
}

/* The name is one of the command's words, which may be changed. */
static const char *without_last_spaces(const char *name) {
    for (size_t size = strlen(name); size && name[size - 1] == ' ';) ((char *)name)[--size] = '\0';
    return name;
}

int run_update_rows(const arguments *given) {
    need_one_of(given, OPTION_SET, OPTION_SET);
    const option_list *pairs = &given->assignments;
    pennon_assignment *assignments = reallocate(NULL, pairs->count, sizeof *assignments);
    for (size_t i = 0; i < pairs->count; i++)
        assignments[i] =
            (pennon_assignment){without_last_spaces(pairs->items[i].key), pairs->items[i].value};
    change self;
    begin(&self, given);
    const pennon_status status = pennon_dataset_update(self.table, assignments, pairs->count,
                                                       given->values[OPTION_CHANGE_FILTER],
                                                       &self.options, &self.changed, &self.error);
    free(assignments);
    return end(&self, status, "rows_updated", self.counters.rows_updated);
}
