/* The commands that keep a table fast and small. */
#include <inttypes.h>

#include "commands.h"
#include "parse/number.h"
#include "print/number.h"
#include "print/output.h"
#include "print/record.h"
#include "request.h"

static const char *plural(uint64_t count) { return count == 1 ? "" : "s"; }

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
