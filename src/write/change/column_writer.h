/* Writing new columns: one more file for each fragment, with a slot for each physical row. The
 * files outlast a run of the change, so that another only has to fill in what is new. */
#ifndef PN_WRITE_CHANGE_COLUMN_WRITER_H
#define PN_WRITE_CHANGE_COLUMN_WRITER_H

#include "write/change/call.h"
#include "write/field_ids.h"
#include "write/operations/columns.h"

/* It starts with its first two members, and the rest zero. It does not move. */
typedef struct pn_column_writer {
    pn_change_call *call;
    bool replaces; /* a new column may take the place of the one of its name */
    pn_arena arena;
    pn_snapshot *table; /* of the latest run */
    pn_bytes old_schema;
    pn_used_ids used_ids;
    int32_t first_id;
    const pn_new_file **files; /* for each of that table's fragments; NULL where there is none */

    pn_bytes new_schema; /* empty until the columns are defined */
    bool has_required;   /* one of them is not nullable */
    pn_write_spec spec;
    pn_fragments written;
    pn_fragment_writer writer;
    const pn_fragment *fragment; /* of the open file */
    uint64_t live_rows_left;     /* of that fragment */
} pn_column_writer;

/* Begins a run on the call's base. It keeps the files that still hold, and the columns' definition
 * if the schema is the same. */
PN_STATUS pn_column_writer_begin(pn_column_writer *self, pennon_error *error);

/* `columns` is a struct. Each of them becomes nullable, unless it replaces one that is not. */
PN_STATUS pn_column_writer_define(pn_column_writer *self, const pn_field *columns, uint32_t minor,
                                  pennon_error *error);

/* Narrows a request to the fragments that have rows and no file. */
PN_STATUS pn_column_writer_list_missing(pn_column_writer *self, pn_table_request *request,
                                        pennon_error *error);

/* The values of the next live rows of those, as pn_fragment_writer_append() takes them. */
PN_STATUS pn_column_writer_add(pn_column_writer *self, pn_array *values, const uint64_t *addresses,
                               pennon_error *error);

PN_STATUS pn_column_writer_commit(pn_column_writer *self, pn_change *change, bool has_values,
                                  pennon_dataset **out, pennon_error *error);

/* `status` is that of the whole change. Unless a version may name the files, they are deleted. */
void pn_column_writer_end(pn_column_writer *self, pennon_status status);

#endif
