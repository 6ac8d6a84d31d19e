#include "fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "print/escape.h"
#include "print/output.h"
#include "print/progress.h"

/* Messages quote arguments, files and names, so they are made harmless like any other text. */
PRINTF(1, 0) static void say(const char *format, va_list arguments) {
    char message[2 * PENNON_MESSAGE_SIZE];
    (void)vsnprintf(message, sizeof message, format, arguments);
    text line = {0};
    put_string(&line, "pennon: ");
    put_harmless(&line, span_of(message));
    put_char(&line, '\n');
    progress_erase();
    write_stderr(text_span(&line));
    text_release(&line);
}

void warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void fail(int exit_status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    _exit(exit_status); /* not exit(): the library's threads may be at work */
}

/* What the library cannot advise, since it does not know who calls it. */
static const char *advice_for(pennon_status status, pennon_reason reason) {
    if (status == PENNON_OUT_OF_MEMORY) return "; try fewer --threads, or fewer --columns";
    bool is_about_format = reason == PENNON_REASON_FILE_VERSION ||
                           reason == PENNON_REASON_FEATURE_FLAG || reason == PENNON_REASON_ENCODING;
    if (status == PENNON_UNSUPPORTED && is_about_format)
        return "; read it with pylance, or write it again in a stable format";
    return "";
}

static _Noreturn void fail_with(pennon_status status, const pennon_error *error,
                                const char *advice) {
    if (status == PENNON_UNSUPPORTED)
        fail(EXIT_UNSUPPORTED, "unsupported (%s): %s%s", pennon_reason_name(error->reason),
             error->message, advice);
    fail(status == PENNON_INVALID_ARGUMENT ? EXIT_WRONG_CALL : EXIT_FAILED, "%s%s", error->message,
         advice);
}

void require(pennon_status status, const pennon_error *error) {
    if (status != PENNON_OK) fail_with(status, error, advice_for(status, error->reason));
}

void require_change(pennon_status status, const pennon_error *error) {
    if (status != PENNON_OK) fail_with(status, error, "");
}

static _Noreturn void out_of_memory(void) {
    progress_erase();
    write_stderr(span_of("pennon: out of memory\n"));
    _exit(EXIT_FAILED);
}

void *allocate(size_t count, size_t size) {
    void *block = calloc(count ? count : 1, size);
    if (!block) out_of_memory();
    return block;
}

void *reallocate(void *block, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) out_of_memory();
    block = realloc(block, bytes ? bytes : 1);
    if (!block) out_of_memory();
    return block;
}
