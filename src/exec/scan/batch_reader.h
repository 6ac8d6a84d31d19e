/* Reading rows into a batch, as scans and takes do in their pipelines' tasks. A batch of many
 * columns is large, so few are under way at once, and the threads share out the columns of each. */
#ifndef PN_EXEC_SCAN_BATCH_READER_H
#define PN_EXEC_SCAN_BATCH_READER_H

#include "exec/batch.h"
#include "exec/pipeline.h"
#include "exec/scan/scanner.h"

enum { PN_MANY_COLUMNS = 64 };

/* What the tasks of one pipeline have in common. Each of its workers starts with a pn_scanner *. */
typedef struct pn_batch_source {
    pn_run *run;
    pn_pipeline *pipeline;
    const pn_snapshot *snapshot;
    const pn_filter *filter; /* may be NULL */
    const pn_type *columns;
    uint64_t layouts; /* see pn_scan */
} pn_batch_source;

/* One thread's, for one batch. */
typedef struct pn_batch_reader {
    const pn_batch_source *source;
    void *worker;
    pn_scanner *scanner;
    bool expects_hits; /* in a disk cache, so that there is no call to prefetch */
} pn_batch_reader;

/* Makes the worker's scanner, if it has none. */
PN_STATUS pn_batch_source_scanner(const pn_batch_source *source, void *worker, pn_scanner **out,
                                  pennon_error *error);

/* As pn_batch_build(). `fill` is given the reader, which is the first member of its own struct and
 * has its `source` and `worker` set. */
PN_STATUS pn_batch_read(pn_batch_reader *reader, pn_fill_fn fill, size_t quota, size_t *rows,
                        pn_array *batch, pennon_error *error);

/* For `fill`: appends ascending rows of a fragment. */
PN_STATUS pn_batch_reader_append(const pn_batch_reader *reader, const pn_fragment *fragment,
                                 pn_rows rows, pn_array *batch, pennon_error *error);

#endif
