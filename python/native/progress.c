/* Draws and erases the line of progress. */
#include "progress.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define ERASE_TO_END "\x1b[K"

static const double FIRST_DELAY = 0.5, REDRAW_DELAY = 0.1;
static const char FULL_BAR[] = "####################";
enum { BAR_CELLS = sizeof FULL_BAR - 1, LINE_SIZE = 128, USUAL_COLUMNS = 80 };

/* Only the main thread touches it. */
static struct {
    unsigned depth;
    bool is_visible;
    double started_at, due_at;
} line;

static double monotonic_seconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void py_progress_begin(void) {
    if (!py_on_main_thread() || line.depth++) return;
    line.started_at = monotonic_seconds();
    line.due_at = line.started_at + FIRST_DELAY;
}

void py_progress_end(void) {
    if (!py_on_main_thread() || !line.depth || --line.depth || !line.is_visible) return;
    line.is_visible = false;
    (void)dprintf(STDERR_FILENO, "\r" ERASE_TO_END);
}

static bool is_watched(void) {
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || getenv("PENNON_NO_PROGRESS") ||
        (terminal && strcmp(terminal, "dumb") == 0))
        return false;
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground <= 0 || foreground == getpgrp();
}

static bool is_due(void) {
    if (!py_on_main_thread() || line.depth != 1) return false;
    const double now = monotonic_seconds();
    if (now < line.due_at) return false;
    line.due_at = now + REDRAW_DELAY;
    return is_watched();
}

/* A line that wrapped could not be erased, and ^C is echoed after it. */
static int usable_columns(void) {
    struct winsize size = {0};
    const bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 3;
    return (is_known ? size.ws_col : USUAL_COLUMNS) - 3;
}

/* Without a `total`, there is no bar. */
static void draw(uint64_t done, uint64_t total, const char *what) {
    char bar[LINE_SIZE] = "", text[3 * LINE_SIZE];
    if (total) {
        const double share = done < total ? (double)done / (double)total : 1;
        (void)snprintf(bar, sizeof bar, "%3d%% [%-*.*s] ", (int)(share * 100), BAR_CELLS,
                       (int)(share * BAR_CELLS), FULL_BAR);
    }
    (void)snprintf(text, sizeof text, "%s%s, %d s", bar, what,
                   (int)(monotonic_seconds() - line.started_at));
    line.is_visible = true;
    (void)dprintf(STDERR_FILENO, "\r%.*s" ERASE_TO_END, usable_columns(), text);
}

static void draw_rows(uint64_t rows, uint64_t total, uint64_t bytes) {
    char what[LINE_SIZE];
    (void)snprintf(what, sizeof what, "%" PRIu64 " rows, %" PRIu64 " MiB written", rows,
                   bytes >> 20);
    draw(rows, total, what);
}

int py_show_write(void *user, const pennon_write_counters *counters) {
    (void)user;
    if (is_due()) draw_rows(counters->rows, 0, counters->bytes);
    return 0;
}

int py_show_change(void *user, const pennon_change_counters *counters) {
    (void)user;
    if (is_due()) draw_rows(counters->rows_scanned, counters->rows_to_scan, counters->bytes);
    return 0;
}

int py_show_index(void *user, const pennon_index_progress *progress) {
    (void)user;
    if (is_due()) draw(progress->done, progress->total, progress->stage);
    return 0;
}
