/* The pennon command. docs/cli.md is its manual. */
#include <signal.h>

#include "commands.h"
#include "help.h"
#include "print/output.h"
#include "print/output_file.h"
#include "suggest.h"

#define REACHES (GROUP_STORAGE | GROUP_CATALOG)
#define OPENS (GROUP_PIN | GROUP_BRANCH | REACHES)
#define PRINTS (GROUP_FORMAT | GROUP_CSV)
#define EXECUTES (PRINTS | GROUP_FILE | GROUP_EXPLAIN | GROUP_STATS | GROUP_WORK | GROUP_CACHE)
#define REQUESTS (OPENS | GROUP_SHAPE | GROUP_SCHEMA)
#define SCANS (GROUP_FILTER | GROUP_WINDOW)
#define CHANGES (GROUP_COMMIT | GROUP_BRANCH | REACHES | PRINTS | GROUP_WORK)

// clang-format off
const command all_commands[] = {
    {"scan", run_read, REQUESTS | GROUP_VALUES | SCANS | EXECUTES, "TABLE", "", "Print rows, in table order or sorted", "items.lance --columns id,title --filter \"price > 5\" --limit 10"},
    {"take", run_read, REQUESTS | GROUP_VALUES | GROUP_TAKE | EXECUTES, "TABLE", "(--rows LIST | --row-ids LIST)", "Print the given rows, in the order given", "items.lance --rows 3,1,4"},
    {"nearest", run_read, REQUESTS | GROUP_NEAREST | EXECUTES, "TABLE", "[--column NAME]\n         (--query VECTOR | --query-file FILE | --like-row N)", "Print the rows whose vectors are nearest to a query", "items.lance --column embedding --like-row 7 --metric cosine"},
    {"search", run_read, REQUESTS | GROUP_SEARCH | GROUP_NAME | EXECUTES, "TABLE", "WORDS", "Print the rows whose text matches the words best", "items.lance \"item 7\" --column title -k 3"},
    {"count", run_count, OPENS | GROUP_FILTER | EXECUTES, "TABLE", "", "Count rows", "items.lance --filter \"category = 'docs'\""},
    {"aggregate", run_read, OPENS | GROUP_FILTER | GROUP_AGGREGATE | EXECUTES, "TABLE", "--values LIST", "Print counts, minima and maxima", "items.lance --values \"count(*),min(price),max(price)\""},
    {"info", run_info, OPENS | PRINTS, "TABLE", "", "Describe a version: its time, rows, files and formats", "items.lance --tag candidate"},
    {"schema", run_schema, OPENS | GROUP_FORMAT | GROUP_FILE, "TABLE", "", "Print the columns and their types", "items.lance --format json > schema.json"},
    {"versions", run_versions, GROUP_BRANCH | REACHES | PRINTS, "TABLE", "", "List the versions", "items.lance"},
    {"tags", run_tags, REACHES | PRINTS, "TABLE", "", "List the tags", "items.lance"},
    {"branches", run_branches, REACHES | PRINTS, "TABLE", "", "List the branches", "items.lance"},
    {"indexes", run_indexes, OPENS | PRINTS, "TABLE", "", "List the indexes, with their metrics and coverage", "items.lance"},
    {"ls", run_ls, GROUP_CATALOG | PRINTS, "[DIR|NAMESPACE]", "", "List the tables in a folder, or in a namespace of --catalog", "tables"},
    {"check", run_check, OPENS | GROUP_SCHEMA, "TABLE", "--schema FILE", "Check a version against a declared schema, reading no data", "items.lance --schema schema.json"},
    {"verify", run_verify, OPENS | PRINTS | GROUP_WORK | GROUP_CACHE, "TABLE", "", "Decode a whole version and name each damaged or missing file", "items.lance --version 3"},
    {"plan", run_plan, REQUESTS | GROUP_VALUES | GROUP_FILE | SCANS | GROUP_AGGREGATE | GROUP_TAKE | GROUP_NEAREST | GROUP_PLAN | GROUP_EXPLAIN, "TABLE", "", "Print the plan of a scan, a take, a search or an aggregate", "items.lance --filter \"price > 5\" --splits 4 > plan.json"},
    {"run", run_stored_plan, GROUP_RUN | REACHES | EXECUTES, "PLAN.json", "", "Run a plan, or one of its splits", "plan.json --split 0 --format arrow > part-0.arrows"},
    {"finish", run_finish, GROUP_OUTPUTS | PRINTS | GROUP_FILE, "PLAN.json", "OUTPUT...", "Make a plan's result from the outputs of its splits", "plan.json part-*.arrows"},
    {"write", run_write, GROUP_WRITE | GROUP_BRANCH | REACHES | PRINTS | GROUP_WORK, "TABLE", "--from FILE", "Create a table from Arrow data, add rows to it or replace them", "items.lance --from rows.arrows --mode append"},
    {"delete", run_delete_rows, GROUP_CHANGE | CHANGES, "TABLE", "--filter SQL", "Delete rows", "items.lance --filter \"price > 90\""},
    {"update", run_update_rows, GROUP_UPDATE | GROUP_CHANGE | CHANGES, "TABLE", "--set COLUMN=SQL", "Give rows new values", "items.lance --set \"price = price * 2\" --filter \"id < 5\""},
    {"upsert", run_upsert, GROUP_UPSERT | CHANGES, "TABLE", "--from FILE --on A,B", "Update the rows that match those of Arrow data, and insert the rest", "items.lance --from rows.arrows --on id"},
    {"column add", run_column_add, GROUP_UPDATE | GROUP_NEW_COLUMNS | CHANGES, "TABLE", "(--set COLUMN=SQL | --schema FILE)", "Add columns, without rewriting the others", "items.lance --set \"gross = price * 1.2\""},
    {"column drop", run_column_drop, GROUP_NAME | CHANGES, "TABLE", "NAME", "Drop a column, with its indexes", "items.lance gross"},
    {"column rename", run_column_rename, GROUP_NAME | GROUP_RENAME | CHANGES, "TABLE", "NAME --to NAME", "Rename a column", "items.lance price --to cost"},
    {"restore", run_restore, OPENS | PRINTS, "TABLE", "(--version N | --tag NAME | --as-of TIME)", "Make an earlier version the latest again", "items.lance --version 3"},
    {"compact", run_compact, GROUP_COMPACT | GROUP_BRANCH | REACHES | PRINTS | GROUP_WORK, "TABLE", "", "Merge small fragments and drop deleted rows", "items.lance --max-deleted 0.1"},
    {"cleanup", run_cleanup, GROUP_CLEANUP | GROUP_BRANCH | REACHES | PRINTS, "TABLE", "", "Remove old versions, and the files that nothing needs", "items.lance --older-than 30d --dry-run"},
    {"tag create", run_tag_create, GROUP_NAME | GROUP_NEW_TAG | OPENS, "TABLE", "NAME", "Name a version", "items.lance candidate --version 3"},
    {"tag delete", run_tag_delete, GROUP_NAME | REACHES, "TABLE", "NAME", "Delete a tag", "items.lance candidate"},
    {"branch create", run_branch_create, GROUP_NAME | OPENS, "TABLE", "NAME", "Start a branch at a version", "items.lance trial"},
    {"branch delete", run_branch_delete, GROUP_NAME | REACHES, "TABLE", "NAME", "Delete a branch, with its versions", "items.lance trial"},
    {"namespace create", run_namespace_create, GROUP_CATALOG, "NAMESPACE", "--catalog SPEC", "Create a namespace in a catalog", "shop --catalog dir:tables"},
    {"namespace delete", run_namespace_delete, GROUP_CATALOG, "NAMESPACE", "--catalog SPEC", "Remove an empty namespace from a catalog", "shop --catalog dir:tables"},
    {"index create", run_index_create, GROUP_INDEX | GROUP_BRANCH | REACHES | PRINTS | GROUP_WORK, "TABLE", "--column NAME --type TYPE", "Build an index", "items.lance --column id --type BTREE"},
    {"index update", run_index_update, GROUP_BRANCH | REACHES | PRINTS | GROUP_WORK, "TABLE", "", "Add to the indexes the rows that they lack", "items.lance"},
    {"index delete", run_index_delete, GROUP_NAME | GROUP_BRANCH | REACHES | PRINTS, "TABLE", "NAME", "Delete an index", "items.lance id_idx"},
    {"drop", run_drop, GROUP_CATALOG, "TABLE", "--catalog SPEC", "Remove a table from a catalog, with all its versions", "shop.items --catalog dir:tables"},
};
// clang-format on
const size_t command_count = COUNT(all_commands);

static bool is(const char *word, const char *name) { return strcmp(word, name) == 0; }

/* The second word of a command's name if `first` is its first, and "" if that is all of it. */
static const char *after_word(const char *name, const char *first) {
    size_t size = strcspn(name, " ");
    if (strlen(first) != size || strncmp(name, first, size) != 0) return NULL;
    return name + size + (name[size] == ' ');
}

static const command *find_command(char **words, size_t count) {
    text choices = {0};
    for (size_t i = 0; i < command_count; i++) {
        const char *second = after_word(all_commands[i].name, words[0]);
        if (!second) continue;
        if (!second[0] || (count > 1 && is(words[1], second))) {
            text_release(&choices);
            return &all_commands[i];
        }
        put_format(&choices, "%s'pennon %s'", choices.size ? " or " : "", all_commands[i].name);
    }
    if (choices.size) wrong_call("%s needs a second word: %s", words[0], text_string(&choices));
    refuse_command(words[0]);
}

static int run_command(const command *chosen, char **words, size_t count) {
    arguments given = arguments_parse(chosen, words, count);
    if (given.wants_help) put_command_help(&output, chosen);
    if (given.values[OPTION_OUTPUT]) output_file_begin(given.values[OPTION_OUTPUT]);
    int exit_status = given.wants_help ? 0 : chosen->run(&given);
    arguments_release(&given);
    return exit_status;
}

static int dispatch(char **words, size_t count) {
    if (count == 0) {
        text help = {0};
        put_program_help(&help);
        write_stderr(text_span(&help));
        text_release(&help);
        return EXIT_WRONG_CALL;
    }
    if (is(words[0], "--help") || is(words[0], "-h") || is(words[0], "help")) {
        if (count > 1 && words[1][0] != '-') {
            put_command_help(&output, find_command(words + 1, count - 1));
        } else {
            put_program_help(&output);
        }
        return 0;
    }
    if (is(words[0], "--version") && count == 1) {
        put_format(&output, "pennon %s\n", pennon_version());
        return 0;
    }
    const command *chosen = find_command(words, count);
    size_t name_words = strchr(chosen->name, ' ') ? 2 : 1;
    return run_command(chosen, words + name_words, count - name_words);
}

int main(int argc, char **argv) {
    /* A closed pipe and a limit on file size are met as errors of write() instead. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    int exit_status = dispatch(argv + 1, argc > 1 ? (size_t)argc - 1 : 0);
    output_finish();
    if (exit_status == 0) output_file_publish();
    return exit_status;
}
