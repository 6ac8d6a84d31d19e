/* Reading a table through the public API, and checking all that comes back. */
#ifndef FUZZ_READ_H
#define FUZZ_READ_H

#include "harness/check.h"
#include "harness/sandbox.h"

/* A set of ways is a sum of these. */
enum {
    READ_ROWS = 1,      /* scans and takes */
    READ_ROW_IDS = 2,   /* the metadata columns, and takes by id */
    READ_HISTORY = 4,   /* the listings, other pins, the schema's and a plan's JSON */
    READ_INDEXES = 8,   /* their listing */
    READ_VERIFIED = 16, /* pennon_dataset_verify() */
    READ_EVERY_WAY = 31
};

/* Serves a bundle and reads its table, in these ways and as the lines of its file "reads" ask:
 *
 *   filter SQL
 *   column NAME
 *   blob NAME
 *   text JSON
 *   nearest DIMENSION NAME */
void read_table(pn_bytes input, unsigned ways, bool trusts_sizes);

/* With one thread, so that an input always takes the same path. */
pennon_context *create_context(void);

/* Reads the plan's first batches. A small file may rightly hold billions of rows. */
void run_plan(pennon_plan *plan, pennon_execute_options options);
void scan(pennon_dataset *dataset, pennon_scan_options options);
/* Explains it, and writes it as JSON, which must read back. */
void describe_plan(pennon_plan *plan);

/* Checks and releases the stream, if the call that made it succeeded. */
void read_listing(pennon_status status, struct ArrowArrayStream *listing,
                  const pennon_error *error);

#endif
