/* Refusing a word of the command line, with the one that was probably meant. */
#ifndef CLI_SUGGEST_H
#define CLI_SUGGEST_H

#include "arguments.h"

_Noreturn void refuse_command(const char *typed);
/* `known` is the option of that name, which other commands take, or OPTION_COUNT. */
_Noreturn void refuse_option(const command *chosen, span typed, option_id known);

#endif
