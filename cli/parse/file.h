/* Reading a file that an option names. The path "-" is standard input. */
#ifndef CLI_PARSE_FILE_H
#define CLI_PARSE_FILE_H

#include "text.h"

/* What messages call the file. */
const char *file_label(const char *path);

/* A descriptor to read from. */
int open_input(const char *path);

text read_file(const char *path);

/* Drops a byte-order mark, and converts the UTF-16 that PowerShell and Notepad write. */
void convert_to_utf8(text *content, const char *label);

text read_text_file(const char *path);

#endif
