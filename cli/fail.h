/* Ending the command. The library undoes what a failed call began, so whoever meets a failure
 * prints the one message and exits. */
#ifndef CLI_FAIL_H
#define CLI_FAIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "pennon/pennon.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

enum { EXIT_FAILED = 1, EXIT_WRONG_CALL = 2, EXIT_UNSUPPORTED = 3 };

/* A line on stderr, after the program's name. */
PRINTF(1, 2) void warn(const char *format, ...);
PRINTF(2, 3) _Noreturn void fail(int exit_status, const char *format, ...);
#define wrong_call(...) fail(EXIT_WRONG_CALL, __VA_ARGS__)

/* Returns only if `status` is PENNON_OK. */
void require(pennon_status status, const pennon_error *error);
/* The same for a change, without the advice that is meant for readers. */
void require_change(pennon_status status, const pennon_error *error);

/* As calloc() and realloc(), but they end the command when memory runs out. */
void *allocate(size_t count, size_t size);
void *reallocate(void *block, size_t count, size_t size);

#endif
