/* A change to a table through the public API, described by a JSON object:
 *
 *   location   the table
 *   change     create, append, overwrite, restore, create_tag, delete_tag, create_branch or
 *              delete_branch
 *   name       of the tag or the branch
 *   version    to open; otherwise the latest
 *   max_rows_per_file */
#ifndef PN_STRESS_TABLE_CHANGE_H
#define PN_STRESS_TABLE_CHANGE_H

#include <jansson.h>

#include "base/error.h"
#include "pennon/pennon.h"

/* `open` gives the context and the storage options. `rows` is an Arrow IPC stream. */
PN_STATUS change_table(const json_t *request, pennon_open_options open, pn_bytes rows,
                       pennon_error *error);

#endif
