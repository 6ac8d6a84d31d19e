/* A line of progress on stderr, if that is a terminal, for changes that the main thread makes. */
#ifndef PENNON_PYTHON_PROGRESS_H
#define PENNON_PYTHON_PROGRESS_H

#include "native.h"

/* For a call that has one of the polls below among its options. Such calls may nest. */
#define WITH_PROGRESS(statement) \
    do {                         \
        py_progress_begin();     \
        WITHOUT_GIL(statement);  \
        py_progress_end();       \
    } while (0)

void py_progress_begin(void);
void py_progress_end(void);

/* They need no GIL, ignore `user`, and never cancel. */
int py_show_write(void *user, const pennon_write_counters *counters);
int py_show_change(void *user, const pennon_change_counters *counters);
int py_show_index(void *user, const pennon_index_progress *progress);

#endif
