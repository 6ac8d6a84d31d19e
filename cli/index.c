/* The commands that build, update and drop indexes. */
#include <inttypes.h>

#include "commands.h"
#include "interrupt.h"
#include "print/escape.h"
#include "print/output.h"
#include "print/progress.h"
#include "print/record.h"
#include "request.h"

static int on_poll(void *user, const pennon_index_progress *progress) {
    (void)user;
    progress_update_index(progress);
    return interrupt_is_pending();
}

static pennon_dataset *begin(const arguments *given) {
    prepare_work(given);
    pennon_dataset *table = open_table(given, NULL);
    interrupt_defer();
    return table;
}

static void require_committed(pennon_status status, const pennon_error *error) {
    progress_erase();
    if (status != PENNON_OK && status != PENNON_OUTCOME_UNKNOWN) interrupt_deliver();
    require(status, error);
}

static int end(pennon_dataset *before, pennon_dataset *after, const char *outcome,
               print_options how) {
    const uint64_t version = describe_table(after).version;
    if (how.format == FORMAT_TABLE) {
        put_format(&output, "%s; the table is at version %" PRIu64 "\n", outcome, version);
    } else {
        print_record(&(fact){"version", FACT_NUMBER, .number = version}, 1, how);
    }
    output_flush();
    interrupt_deliver();
    pennon_dataset_close(after);
    pennon_dataset_close(before);
    return 0;
}

int run_index_create(const arguments *given) {
    need_one_of(given, OPTION_INDEX_COLUMN, OPTION_INDEX_COLUMN);
    need_one_of(given, OPTION_INDEX_TYPE, OPTION_INDEX_TYPE);
    const print_options how = choose_format(given, FORMAT_TABLE);
    pennon_index_options options = PENNON_INDEX_OPTIONS_INIT;
    options.name = given->values[OPTION_INDEX_NAME];
    options.replace = given->values[OPTION_INDEX_REPLACE] != NULL;
    options.settings = given->index_settings.items;
    options.setting_count = given->index_settings.count;
    options.poll = on_poll;
    pennon_dataset *table = begin(given), *indexed;
    pennon_error error;
    require_committed(pennon_dataset_create_index(table, given->values[OPTION_INDEX_COLUMN],
                                                  given->values[OPTION_INDEX_TYPE], &options,
                                                  &indexed, &error),
                      &error);
    return end(table, indexed, "built the index", how);
}

static void on_skipped(void *user, const char *index, const char *reason) {
    (void)user;
    text note = {0}, line = {0};
    put_format(&note, "pennon: the index '%s' was not updated: %s", index, reason);
    put_one_line(&line, text_span(&note));
    put_char(&line, '\n');
    progress_erase();
    write_stderr(text_span(&line));
    text_release(&line);
    text_release(&note);
}

int run_index_update(const arguments *given) {
    const print_options how = choose_format(given, FORMAT_TABLE);
    pennon_update_indexes_options options = PENNON_UPDATE_INDEXES_OPTIONS_INIT;
    options.on_skipped = on_skipped;
    options.poll = on_poll;
    pennon_dataset *table = begin(given), *updated;
    pennon_error error;
    require_committed(pennon_dataset_update_indexes(table, &options, &updated, &error), &error);
    const bool is_same = describe_table(updated).version == describe_table(table).version;
    return end(table, updated, is_same ? "updated no index" : "updated the indexes", how);
}

int run_index_delete(const arguments *given) {
    const print_options how = choose_format(given, FORMAT_TABLE);
    pennon_dataset *table = open_table(given, NULL), *dropped;
    pennon_error error;
    require(pennon_dataset_drop_index(table, given->name, &dropped, &error), &error);
    return end(table, dropped, "deleted the index", how);
}
