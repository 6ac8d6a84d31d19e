#include "print/output.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "print/escape.h"
#include "print/progress.h"

text output;
static bool closed;

/* Returns 0 or an errno value. */
static int write_all(int descriptor, span bytes) {
    while (bytes.size > 0) {
        ssize_t written = write(descriptor, bytes.data, bytes.size);
        if (written >= 0) {
            bytes = span_after(bytes, (size_t)written);
        } else if (errno == EAGAIN) { /* whoever shares the pipe made it non-blocking */
            (void)poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

void write_stderr(span bytes) { (void)write_all(STDERR_FILENO, bytes); }

static _Noreturn void cannot_write(int cause) {
    fail(EXIT_FAILED, "cannot write the output: %s", strerror(cause));
}

static void write_stdout(span bytes) {
    if (closed || bytes.size == 0) return;
    if (output_is_terminal()) progress_erase();
    int cause = write_all(STDOUT_FILENO, bytes);
    closed = cause == EPIPE;
    if (cause && !closed) cannot_write(cause);
}

void output_flush(void) {
    write_stdout(text_span(&output));
    output.size = 0;
}

void output_write(span bytes) {
    if (bytes.size < OUTPUT_CHUNK) {
        put_span(&output, bytes);
        output_flush_if_full();
    } else {
        output_flush();
        write_stdout(bytes);
    }
}

bool output_is_closed(void) { return closed; }

bool output_is_terminal(void) {
    static int answer = -1;
    if (answer < 0) answer = isatty(STDOUT_FILENO);
    return answer;
}

void output_lines(const char *lines) {
    span all = span_of(lines);
    (output_is_terminal() ? put_harmless : put_span)(&output, all);
    if (all.size > 0 && lines[all.size - 1] != '\n') put_char(&output, '\n');
}

void output_finish(void) {
    output_flush();
    text_release(&output);
    /* Network file systems report a full disk as late as this. */
    if (close(STDOUT_FILENO) != 0 && errno != EBADF && errno != EINTR) cannot_write(errno);
}

size_t terminal_width(int descriptor) {
    const char *columns = getenv("COLUMNS");
    long stated = columns ? strtol(columns, NULL, 10) : 0;
    if (stated > 0) return smaller((size_t)stated, UINT16_MAX);
    struct winsize window;
    if (ioctl(descriptor, TIOCGWINSZ, &window) != 0) return 0;
    return window.ws_col ? window.ws_col : 80;
}
