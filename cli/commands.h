/* The commands. Each returns its exit status, or ends the program with a message. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "arguments.h"

extern const command all_commands[];
extern const size_t command_count;

/* change.c */
int run_delete_rows(const arguments *given);
int run_update_rows(const arguments *given);
int run_upsert(const arguments *given);
int run_column_add(const arguments *given);
int run_column_drop(const arguments *given);
int run_column_rename(const arguments *given);

/* index.c */
int run_index_create(const arguments *given);
int run_index_update(const arguments *given);
int run_index_delete(const arguments *given);

/* inspect.c */
/* Ends the stream, and returns how many rows it had. */
uint64_t print_listing(struct ArrowArrayStream *stream, print_options how);
int run_info(const arguments *given);
int run_schema(const arguments *given);
int run_versions(const arguments *given);
int run_tags(const arguments *given);
int run_indexes(const arguments *given);
int run_branches(const arguments *given);
int run_ls(const arguments *given);
int run_check(const arguments *given);
int run_verify(const arguments *given);

/* read.c */
int run_read(const arguments *given); /* scan, take, nearest and aggregate */
int run_count(const arguments *given);
int run_plan(const arguments *given);
int run_stored_plan(const arguments *given);
int run_finish(const arguments *given);

/* maintain.c */
int run_compact(const arguments *given);
int run_cleanup(const arguments *given);

/* write.c */
/* A pennon_compression. */
uint64_t compression_option(const arguments *given, option_id id);
int run_write(const arguments *given);
int run_restore(const arguments *given);
int run_tag_create(const arguments *given);
int run_tag_delete(const arguments *given);
int run_branch_create(const arguments *given);
int run_branch_delete(const arguments *given);
int run_namespace_create(const arguments *given);
int run_namespace_delete(const arguments *given);
int run_drop(const arguments *given);

#endif
