/* The text of --help, made from the tables that the arguments are parsed with. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "arguments.h"

void put_program_help(text *out);
void put_command_help(text *out, const command *chosen);

#endif
