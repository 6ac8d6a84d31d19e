/* Standard output, buffered. */
#ifndef CLI_PRINT_OUTPUT_H
#define CLI_PRINT_OUTPUT_H

#include "text.h"

enum { OUTPUT_CHUNK = 64 << 10 };

/* What waits to be written. Everything that the command prints is put here. */
extern text output;

/* A failure to write ends the command, unless it is that the reader has gone. */
void output_flush(void);

/* For the end of a row, so that output that is cut short ends with a whole one. */
static inline void output_flush_if_full(void) {
    if (output.size >= OUTPUT_CHUNK) output_flush();
}

/* Does not copy large blocks. */
void output_write(span bytes);

/* Whether the reader has gone, as `head` does. What is written after that is dropped. */
bool output_is_closed(void);
bool output_is_terminal(void);

/* Lines that the library made, such as a plan's JSON: exact, unless a terminal would obey them. */
void output_lines(const char *lines);

void output_finish(void);

/* $COLUMNS, else the width of the terminal at `descriptor`, else 0. */
size_t terminal_width(int descriptor);

/* Unbuffered, and safe in a signal handler. */
void write_stderr(span bytes);

#endif
