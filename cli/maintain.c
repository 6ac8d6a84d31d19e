/* The commands that keep a table fast and small. */
#include <inttypes.h>
#include <stdlib.h>

#include "commands.h"
#include "interrupt.h"
#include "parse/number.h"
#include "print/number.h"
#include "print/output.h"
#include "print/progress.h"
#include "print/record.h"
#include "request.h"

static const char *plural(uint64_t count) { return count == 1 ? "" : "s"; }

static double parse_share(const char *word) {
    char *end;
    const double share = strtod(word, &end);
    if (end == word || *end || !(share >= 0 && share <= 1))
        wrong_call("--max-deleted takes a share from 0 to 1, such as 0.1, not '%s'", word);
    return share;
}

static int on_poll(void *user, const pennon_write_counters *counters) {
    *(uint64_t *)user = counters->rows;
    progress_update_write(counters, 0);
    return interrupt_is_pending();
}

static void on_held(void *user, const char *index, const char *reason) {
    (void)user;
    warn("the rows of the index '%s' were not moved: %s", index, reason);
}

static void on_stale(void *user, const char *index, const char *reason) {
    (void)user;
    warn("the index '%s' keeps the values of deleted rows: %s", index, reason);
}

static void print_compacted(const pennon_dataset *before, const pennon_dataset *after,
                            uint64_t rows_written, print_options how) {
    const pennon_dataset_info was = describe_table(before), is = describe_table(after);
    const fact facts[] = {{"version", FACT_NUMBER, .number = is.version},
                          {"fragments_before", FACT_NUMBER, .number = was.fragments},
                          {"fragments", FACT_NUMBER, .number = is.fragments},
                          {"rows_written", FACT_NUMBER, .number = rows_written}};
    if (how.format != FORMAT_TABLE) {
        print_record(facts, COUNT(facts), how);
    } else if (is.version == was.version) {
        put_string(&output, "nothing to compact\n");
    } else {
        put_format(&output,
                   "rewrote %" PRIu64 " row%s; version %" PRIu64 " has %" PRIu64
                   " fragment%s, from %" PRIu64 "\n",
                   rows_written, plural(rows_written), is.version, is.fragments,
                   plural(is.fragments), was.fragments);
    }
}

int run_compact(const arguments *given) {
    const print_options how = choose_format(given, FORMAT_TABLE);
    const char *size = given->values[OPTION_COMPACT_BYTES],
               *share = given->values[OPTION_MAX_DELETED];
    uint64_t rows_written = 0;
    pennon_compact_options options = PENNON_COMPACT_OPTIONS_INIT;
    options.compression = compression_option(given, OPTION_COMPACT_COMPRESSION);
    options.max_rows_per_file = number_option(given, OPTION_COMPACT_ROWS, 1);
    options.max_bytes_per_file = size ? parse_byte_size(size, "--max-bytes-per-file") : 0;
    options.max_deleted = share ? parse_share(share) : 0;
    options.on_held = on_held;
    options.on_stale = on_stale;
    options.poll = on_poll;
    options.user = &rows_written;
    prepare_work(given);

    pennon_dataset *table = open_table(given, NULL), *compacted;
    pennon_error error;
    interrupt_defer();
    const pennon_status status = pennon_dataset_compact(table, &options, &compacted, &error);
    progress_erase();
    if (status != PENNON_OK && status != PENNON_OUTCOME_UNKNOWN) interrupt_deliver();
    require(status, &error);
    print_compacted(table, compacted, rows_written, how);
    output_flush();
    interrupt_deliver();
    pennon_dataset_close(compacted);
    pennon_dataset_close(table);
    return 0;
}

static void print_removed(const pennon_cleanup_summary *removed, bool is_dry, print_options how) {
    const fact facts[] = {{"versions", FACT_NUMBER, .number = removed->versions},
                          {"files", FACT_NUMBER, .number = removed->files},
                          {"bytes", FACT_NUMBER, .number = removed->bytes},
                          {"dry_run", FACT_BOOL, .number = is_dry}};
    if (how.format != FORMAT_TABLE) {
        print_record(facts, COUNT(facts), how);
        return;
    }
    put_format(&output, "%s %" PRIu64 " version%s: %" PRIu64 " file%s, ",
               is_dry ? "would remove" : "removed", removed->versions, plural(removed->versions),
               removed->files, plural(removed->files));
    put_byte_size(&output, removed->bytes);
    put_string(&output, "\n");
}

int run_cleanup(const arguments *given) {
    const bool lists = given->values[OPTION_LIST] != NULL;
    const print_options how = lists ? choose_row_format(given) : choose_format(given, FORMAT_TABLE);
    const char *age = given->values[OPTION_OLDER_THAN];
    pennon_cleanup_options options = PENNON_CLEANUP_OPTIONS_INIT;
    options.older_than_ns = age ? parse_age(age, "--older-than") : 0;
    options.has_older_than = age != NULL;
    options.dry_run = given->values[OPTION_DRY_RUN] != NULL;

    pennon_dataset *table = open_table(given, NULL);
    pennon_cleanup_summary summary = PENNON_CLEANUP_SUMMARY_INIT;
    struct ArrowArrayStream files;
    pennon_error error;
    require(pennon_dataset_cleanup(table, &options, &summary, lists ? &files : NULL, &error),
            &error);
    if (!lists || (print_listing(&files, how) == 0 && how.format == FORMAT_TABLE))
        print_removed(&summary, options.dry_run, how);
    pennon_dataset_close(table);
    return 0;
}
