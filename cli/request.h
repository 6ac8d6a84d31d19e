/* From the command line to the library's handles, which the caller closes. */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "arguments.h"

/* NULL without --catalog. */
pennon_catalog *open_catalog(const arguments *given);

/* Pinned as the options say. `declared` may be NULL. */
pennon_dataset *open_table(const arguments *given, const struct ArrowSchema *declared);

pennon_dataset_info describe_table(const pennon_dataset *table);
struct ArrowSchema table_schema(const pennon_dataset *table);
struct ArrowSchema read_schema_file(const char *path);

/* A scan, a take or a search: the one that the command, or else its options, call for. */
pennon_plan *plan_request(const arguments *given);

/* Applies --threads, --disk-cache and --no-progress. The result's poll callback draws the progress
 * bar. */
pennon_execute_options prepare_work(const arguments *given);

#endif
