#include "help.h"

#include "commands.h"

enum { HELP_COLUMN = 28 };

void put_program_help(text *out) {
    put_string(out, "Pennon reads and writes Lance tables.\n\n"
                    "Usage: pennon COMMAND TABLE [options]\n"
                    "       pennon COMMAND --help\n"
                    "       pennon --version\n\n"
                    "Commands:\n");
    for (size_t i = 0; i < command_count; i++)
        put_format(out, "  %-18s%s\n", all_commands[i].name, all_commands[i].summary);
    put_string(out,
               "\nTABLE is the table's location or, with --catalog, its name, such as shop.items."
               "\nRows print as a table on a terminal, else as csv."
               "\nExit status: 0 done, 1 a failure, 2 a wrong call, 3 unsupported.\n");
}

static void put_option_help(text *out, const command *chosen, option_id id) {
    const option *described = &all_options[id];
    size_t start = out->size;
    put_format(out, "  %s %s", described->name, described->value ? described->value : "");
    put_repeated(out, ' ', HELP_COLUMN - smaller(out->size - start, HELP_COLUMN - 1));
    put_string(out, described->help);
    if (id == OPTION_FORMAT) {
        put_char(out, ' ');
        put_format_names(out, chosen);
    }
    put_char(out, '\n');
}

void put_command_help(text *out, const command *chosen) {
    put_format(out, "%s.\n\nUsage: pennon %s %s %s%s[options]\n\nOptions:\n", chosen->summary,
               chosen->name, chosen->operand, chosen->needs, chosen->needs[0] ? " " : "");
    for (option_id id = 0; id < OPTION_COUNT; id++)
        if (all_options[id].group & chosen->groups) put_option_help(out, chosen, id);
    put_format(out, "\nExample:\n  pennon %s %s\n", chosen->name, chosen->example);
}
