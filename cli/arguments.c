#include "arguments.h"

#include <stdlib.h>
#include <strings.h>

#include "parse/number.h"
#include "print/output.h"
#include "suggest.h"

#define OPTION_ROW(id, group, ...) {GROUP_##group, __VA_ARGS__},
const option all_options[OPTION_COUNT] = {EACH_OPTION(OPTION_ROW)};

/* An option as it was typed: --name, --name=value or -kvalue. */
typedef struct typed_option {
    span name;
    char *value; /* NULL if none is attached */
} typed_option;

static typed_option cut_option(char *word) {
    size_t size = strcspn(word, "=");
    if (word[1] != '-' && is_digit(word[2])) return (typed_option){{word, 2}, word + 2};
    return (typed_option){{word, size}, word[size] ? word + size + 1 : NULL};
}

/* The command's own, or else another's; OPTION_COUNT if there is none. */
static option_id find_option(const command *chosen, span name) {
    option_id found = OPTION_COUNT;
    for (option_id id = 0; id < OPTION_COUNT; id++) {
        if (!span_is(name, all_options[id].name)) continue;
        if (all_options[id].group & chosen->groups) return id;
        if (found == OPTION_COUNT ||
            all_options[found].group & (GROUP_WRITE | GROUP_CHANGE | GROUP_COMMIT))
            found = id;
    }
    return found;
}

static bool looks_like_option(const char *word) { return word[0] == '-' && word[1]; }

static bool asks_for_help(char **words, size_t count) {
    for (size_t i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0) return true;
    return false;
}

/* The value may be a secret, so no message quotes it. */
static void add_pair(option_list *list, const char *name, char *pair) {
    char *equals = strchr(pair, '=');
    if (!equals || equals == pair) wrong_call("%s takes KEY=VALUE", name);
    *equals = '\0';
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].key, pair) == 0)
            wrong_call("%s %s is given twice; give it once", name, pair);
    list->items = reallocate(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = (pennon_option){pair, equals + 1};
}

/* NULL for an option that is not repeated. */
static option_list *pairs_of(arguments *given, option_id id) {
    if (id == OPTION_STORAGE_OPTION) return &given->storage_options;
    if (id == OPTION_COMPUTE) return &given->computed;
    if (id == OPTION_SET) return &given->assignments;
    if (id == OPTION_INDEX_SETTING) return &given->index_settings;
    return id == OPTION_CATALOG_OPTION ? &given->catalog_options : NULL;
}

/* Returns whether it took `next`, which may be NULL, as the value. That may start with a hyphen,
 * as a negative number does, but it may not be another option. */
static bool add_option(arguments *given, char *word, char *next) {
    typed_option typed = cut_option(word);
    option_id id = find_option(given->command, typed.name);
    if (id == OPTION_COUNT || !(all_options[id].group & given->command->groups))
        refuse_option(given->command, typed.name, id);
    const option *known = &all_options[id];
    option_list *pairs = pairs_of(given, id);
    if (given->values[id] && !pairs) wrong_call("%s is given twice; give it once", known->name);
    if (!known->value) {
        if (typed.value) wrong_call("%s takes no value; give it alone", known->name);
        given->values[id] = "";
        return false;
    }

    bool takes_next = !typed.value;
    if (takes_next &&
        (!next || (looks_like_option(next) &&
                   find_option(given->command, cut_option(next).name) != OPTION_COUNT)))
        wrong_call("%s needs a value: %s %s", known->name, known->name, known->value);
    char *content = takes_next ? next : typed.value;
    given->values[id] = content;
    if (pairs) add_pair(pairs, known->name, content);
    return takes_next;
}

static void add_operand(arguments *given, char *word) {
    if (given->operand && given->command->groups & GROUP_OUTPUTS) {
        given->files = reallocate(given->files, given->file_count + 1, sizeof *given->files);
        given->files[given->file_count++] = word;
        return;
    }
    if (given->operand && !given->name && given->command->groups & GROUP_NAME) {
        given->name = word;
        return;
    }
    bool is_row = is_digit(word[0]) && strcmp(given->command->name, "take") == 0;
    /* What follows a ? or an = may be a secret. */
    if (given->operand)
        wrong_call("%s expects one %s, so '%.*s' is a word too many; %s", given->command->name,
                   given->command->operand, (int)larger(strcspn(word, "?="), 1), word,
                   is_row ? "list the rows with commas, as in --rows 3,1,4"
                          : "put quotes around a value that holds spaces");
    given->operand = word;
}

arguments arguments_parse(const command *chosen, char **words, size_t count) {
    arguments given = {.command = chosen, .wants_help = asks_for_help(words, count)};
    if (given.wants_help) return given;
    bool options_ended = false;
    for (size_t i = 0; i < count; i++) {
        if (options_ended || !looks_like_option(words[i])) {
            add_operand(&given, words[i]);
        } else if (strcmp(words[i], "--") == 0) {
            options_ended = true;
        } else {
            i += add_option(&given, words[i], i + 1 < count ? words[i + 1] : NULL);
        }
    }
    if (chosen->operand[0] != '[' && (!given.operand || !given.operand[0]))
        wrong_call("%s needs a %s, as in: pennon %s %s", chosen->name, chosen->operand,
                   chosen->name, chosen->example);
    if (chosen->groups & GROUP_NAME && !given.name)
        wrong_call("%s needs %s, as in: pennon %s %s", chosen->name,
                   chosen->groups & GROUP_SEARCH ? "WORDS" : "a NAME", chosen->name,
                   chosen->example);
    return given;
}

void arguments_release(arguments *given) {
    free(given->files);
    free(given->storage_options.items);
    free(given->catalog_options.items);
    free(given->index_settings.items);
    free(given->assignments.items);
    free(given->computed.items);
}

uint64_t number_option(const arguments *given, option_id id, uint64_t least) {
    const char *word = given->values[id];
    return word ? parse_whole_number(word, all_options[id].name, least) : 0;
}

void allow_one_of(const arguments *given, option_id first, option_id last) {
    const char *found = NULL;
    for (option_id id = first; id <= last; id++) {
        if (!given->values[id]) continue;
        if (found) wrong_call("give either %s or %s, not both", found, all_options[id].name);
        found = all_options[id].name;
    }
}

void need_one_of(const arguments *given, option_id first, option_id last) {
    allow_one_of(given, first, last);
    for (option_id id = first; id <= last; id++)
        if (given->values[id]) return;
    text choices = {0};
    for (option_id id = first; id <= last; id++) {
        put_joint(&choices, id - first, last - first + 1, " or ");
        put_format(&choices, "%s %s", all_options[id].name, all_options[id].value);
    }
    const command *chosen = given->command;
    if (!chosen->needs[0])
        wrong_call("%s needs %s; see 'pennon %s --help'", chosen->name, text_string(&choices),
                   chosen->name);
    wrong_call("%s needs %s, as in: pennon %s %s", chosen->name, text_string(&choices),
               chosen->name, chosen->example);
}

/* A command that prints no rows, and so takes no options for csv, has only the first three. */
static const struct {
    const char *name;
    format_id id;
} formats[] = {{"table", FORMAT_TABLE},
               {"json", FORMAT_JSON},
               {"arrow", FORMAT_ARROW},
               {"csv", FORMAT_CSV},
               {"jsonl", FORMAT_JSONL}};

static size_t format_count(const command *chosen) {
    return chosen->groups & GROUP_CSV ? COUNT(formats) : 3;
}

void put_format_names(text *out, const command *chosen) {
    for (size_t i = 0; i < format_count(chosen); i++) {
        put_joint(out, i, format_count(chosen), " or ");
        put_string(out, formats[i].name);
    }
}

static format_id find_format(const command *chosen, const char *name) {
    for (size_t i = 0; i < format_count(chosen); i++)
        if (strcasecmp(name, formats[i].name) == 0) return formats[i].id;
    text names = {0};
    put_format_names(&names, chosen);
    wrong_call("%s has no format '%s'; --format takes %s", chosen->name, name, text_string(&names));
}

/* The format that the ending of -o's file names, if the command has it. */
static format_id format_of_file(const arguments *given, format_id otherwise) {
    const char *path = given->values[OPTION_OUTPUT], *dot = path ? strrchr(path, '.') : NULL;
    if (!dot) return otherwise;
    if (strcasecmp(dot, ".parquet") == 0 || strcasecmp(dot, ".lance") == 0)
        wrong_call("-o writes no %s; give it a name that ends in .arrows, .csv or .json", dot);
    const char *ending = strcasecmp(dot, ".arrows") == 0 ? "arrow" : dot + 1;
    for (size_t i = 0; i < format_count(given->command); i++)
        if (strcasecmp(ending, formats[i].name) == 0) return formats[i].id;
    return otherwise;
}

print_options choose_format(const arguments *given, format_id otherwise) {
    const char *name = given->values[OPTION_FORMAT];
    print_options chosen = {.format = name ? find_format(given->command, name)
                                           : format_of_file(given, otherwise),
                            .is_raw = given->values[OPTION_RAW] != NULL};
    if (chosen.is_raw && chosen.format != FORMAT_CSV) wrong_call("--raw needs --format csv");
    if (chosen.format == FORMAT_ARROW && output_is_terminal() && !given->values[OPTION_EXPLAIN])
        wrong_call("--format arrow is binary; send it to a file or a pipe, as in: > rows.arrows");
    return chosen;
}

print_options choose_row_format(const arguments *given) {
    return choose_format(given, output_is_terminal() ? FORMAT_TABLE : FORMAT_CSV);
}
