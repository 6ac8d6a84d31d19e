/* The outputs of a plan's splits, as Arrow files. `run --split` labels them, so that `finish` can
 * put them in order, and tell when one is missing or comes from another plan. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include "text.h"

/* The schema's metadata with a label added, in the form of the Arrow C Data interface. */
text label_output(const struct ArrowSchema *schema, const pennon_plan *plan, uint64_t split);

typedef struct outputs {
    struct output_file *files;
    struct ArrowArrayStream *streams; /* by split; they read from `files` */
    size_t count;
} outputs;

/* Outputs without labels are taken in the order given. */
outputs outputs_open(const pennon_plan *plan, char *const *paths, size_t count);
/* Comes after the streams have been released. */
void outputs_close(outputs *opened);

#endif
