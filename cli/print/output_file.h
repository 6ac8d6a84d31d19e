/* -o FILE. Standard output goes to a file without a name, so nothing is left however the command
 * ends. The file gets its name, in one step, only when all has gone well. */
#ifndef CLI_PRINT_OUTPUT_FILE_H
#define CLI_PRINT_OUTPUT_FILE_H

/* Comes before any output. A device or a pipe is written directly, and "-" changes nothing. */
void output_file_begin(const char *path);

/* Comes after the last. It does nothing without a file. */
void output_file_publish(void);

#endif
