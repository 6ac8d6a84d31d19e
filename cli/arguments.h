/* The words after the command's name, checked against the options that it takes. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "options.h"
#include "print/printer.h"

typedef struct arguments arguments;

typedef struct command {
    const char *name; /* one word, or two */
    int (*run)(const arguments *given);
    group_set groups;
    const char *operand; /* what its one word that is no option stands for; [X] may be left out */
    const char *needs;   /* the options that it cannot do without, for the usage line */
    const char *summary;
    const char *example;
} command;

typedef struct option_list {
    pennon_option *items;
    size_t count;
} option_list;

struct arguments {
    const command *command;
    const char *operand;
    const char *name; /* with GROUP_NAME */
    char **files;     /* with GROUP_OUTPUTS */
    size_t file_count;
    const char *values[OPTION_COUNT]; /* NULL if not given; "" for a switch */
    option_list storage_options, catalog_options, index_settings, assignments, computed;
    bool wants_help; /* then nothing else is set */
};

/* The result points into `words`, and cuts each K=V there in two. */
arguments arguments_parse(const command *chosen, char **words, size_t count);
void arguments_release(arguments *given);

/* 0 if the option was not given. */
uint64_t number_option(const arguments *given, option_id id, uint64_t least);

/* These take the options from `first` to `last`. */
void allow_one_of(const arguments *given, option_id first, option_id last);
void need_one_of(const arguments *given, option_id first, option_id last);

/* From --format and --raw. */
print_options choose_format(const arguments *given, format_id otherwise);
/* For rows: a table on a terminal, else csv, which loses nothing. */
print_options choose_row_format(const arguments *given);
void put_format_names(text *out, const command *chosen);

#endif
