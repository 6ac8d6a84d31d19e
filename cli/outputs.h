/* The outputs of a plan's splits, as Arrow files. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include "text.h"

typedef struct outputs {
    struct output_file *files;
    struct ArrowArrayStream *streams; /* they read from `files` */
    const char **names;
    size_t count;
} outputs;

outputs outputs_open(char *const *paths, size_t count);
/* Starts the plan's final step, which takes the streams. */
pennon_stream *outputs_finish(outputs *opened, pennon_plan *plan, bool are_in_order);
/* Comes after the streams have been released. */
void outputs_close(outputs *opened);

#endif
