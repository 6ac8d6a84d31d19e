/* A use of the public API, described by a JSON object:
 *
 *   uri, or catalog (the root of a directory) and table; tag, branch, storage_options, schema
 *   kind      scan, count, take, nearest, aggregate, join, blob or listing
 *   of        for a listing: versions, tags, branches, indexes or verify
 *   columns, filter, order_by, offset, limit, batch_size, rows, by_row_id
 *   text      a text query as JSON, which makes a scan a search
 *   column, query or like_row, query_count, k, prefilter, postfilter, exact
 *   keys, time, created; and entities (another request) and ttl, or else end; both in seconds
 *   stored    if 1, the plan is read back from its JSON form
 *   narrow    then less is asked of it: an object with columns or schema, filter and limit
 *   splits    if given, the plan goes through its JSON form, these splits and the final step
 *   ipc       if 1, the result goes through the IPC stream format
 *
 * Threads may share a request. */
#ifndef PN_STRESS_REQUEST_H
#define PN_STRESS_REQUEST_H

#include <jansson.h>

#include "answer.h"

pennon_status request_open(const json_t *request, pennon_context *context, pennon_dataset **out,
                           pennon_error *error);

/* For all kinds but blobs and listings. */
pennon_status request_plan(const json_t *request, pennon_dataset *dataset, pennon_plan **out,
                           pennon_error *error);

pennon_status request_answer(const json_t *request, pennon_context *context,
                             pennon_dataset *dataset, answer *out, pennon_error *error);

/* Adds the rest of the stream, and closes it. */
pennon_status drain(pennon_stream *stream, answer *to, pennon_error *error);

/* 0 for a missing member. */
uint64_t number_of(const json_t *request, const char *key);

/* Prints a line on stderr and ends the program. */
__attribute__((format(printf, 1, 2))) _Noreturn void give_up(const char *format, ...);

#endif
