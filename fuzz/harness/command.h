/* The parsers of the command, which end the process when they refuse an input. Here they return. */
#ifndef FUZZ_COMMAND_H
#define FUZZ_COMMAND_H

#include <stddef.h>

/* `parser` is a letter; see command.c. */
void parse_as_command(char parser, const char *input, size_t size);

#endif
