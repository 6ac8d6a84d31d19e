#include "print/progress.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "print/escape.h"
#include "print/number.h"
#include "print/output.h"

#define ERASE_TO_END "\x1b[K"

static const double first_delay = 0.5, redraw_delay = 0.1;
enum { BAR_CELLS = 24 };

static bool enabled;
static double started_at, due_at;
static atomic_bool visible;

double monotonic_seconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void progress_erase(void) {
    if (atomic_exchange(&visible, false)) write_stderr(span_of("\r" ERASE_TO_END));
}

/* The bar is all there is to clean up. Dying of the signal itself tells a shell to stop its loop.
 */
static void erase_and_die(int signal_number) {
    progress_erase();
    (void)raise(signal_number);
}

static void erase_on(int signal_number) {
    struct sigaction action;
    if (sigaction(signal_number, NULL, &action) != 0 || action.sa_handler == SIG_IGN) return;
    action.sa_handler = erase_and_die;
    action.sa_flags = SA_RESETHAND;
    (void)sigaction(signal_number, &action, NULL);
}

void progress_start(void) {
    const char *terminal = getenv("TERM");
    enabled = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    if (!enabled) return;
    started_at = monotonic_seconds();
    due_at = started_at + first_delay;
    erase_on(SIGINT);
    erase_on(SIGTERM);
}

static bool is_in_background(void) {
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

/* What a line tells. Without a `share`, there is no bar. */
typedef struct state {
    bool has_share, has_rows;
    double share;
    uint64_t rows, bytes;
    const char *verb;
    const pennon_index_progress *index; /* instead of the counts */
} state;

static void put_progress(text *line, const state *now, double elapsed) {
    if (now->has_share) {
        put_format(line, "%3d%% ", (int)(now->share * 100));
        for (int i = 0; i < BAR_CELLS; i++)
            put_string(line, i + 1 <= now->share * BAR_CELLS ? "█" : "░");
        put_char(line, ' ');
    }
    if (now->index) {
        put_format(line, "%s: %s, %.0f s", now->index->index, now->index->stage, elapsed);
        return;
    }
    if (now->has_rows) {
        put_grouped(line, now->rows);
        put_string(line, " rows, ");
    }
    put_byte_size(line, now->bytes);
    put_format(line, " %s, %.0f s", now->verb, elapsed);
    if (now->share > 0) put_format(line, ", %.0f s left", elapsed * (1 - now->share) / now->share);
}

static void draw(const state *shown) {
    if (!enabled) return;
    double now = monotonic_seconds();
    if (now < due_at) return;
    due_at = now + redraw_delay;
    if (is_in_background()) return;

    text line = {0}, drawing = {0};
    put_progress(&line, shown, now - started_at);
    put_char(&drawing, '\r');
    /* A line that wrapped could not be erased, and ^C is echoed after it. */
    put_fitted(&drawing, text_span(&line), larger(terminal_width(STDERR_FILENO), 4) - 3);
    put_string(&drawing, ERASE_TO_END);
    visible = true;
    write_stderr(text_span(&drawing));
    text_release(&drawing);
    text_release(&line);
}

void progress_update(const pennon_counters *counters) {
    uint64_t all = counters->rows_to_scan, done = smaller(counters->rows_scanned, all);
    double share = all > 0 ? (double)done / (double)all : 0;
    draw(&(state){all > 0, all > 0, share, done, counters->bytes_read, "read", NULL});
}

void progress_update_write(const pennon_write_counters *counters, double share) {
    draw(&(state){share > 0, true, share, counters->rows, counters->bytes, "written", NULL});
}

void progress_update_change(const pennon_change_counters *counters) {
    uint64_t all = counters->rows_to_scan, done = smaller(counters->rows_scanned, all);
    double share = all > 0 ? (double)done / (double)all : 0;
    draw(&(state){all > 0, all > 0, share, done, counters->bytes, "written", NULL});
}

void progress_update_index(const pennon_index_progress *progress) {
    const double share = progress->total ? (double)progress->done / (double)progress->total : 0;
    draw(&(state){progress->total > 0, .share = share, .index = progress});
}
