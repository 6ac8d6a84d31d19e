/* One run of a change of rows: it gathers the rows that go, writes those that come, and commits. */
#ifndef PN_WRITE_CHANGE_ROW_EDITOR_H
#define PN_WRITE_CHANGE_ROW_EDITOR_H

#include "write/change/call.h"
#include "write/operations/update.h"

/* It does not move, and pn_row_editor_end() ends it, also after a failure. */
typedef struct pn_row_editor {
    pn_change_call *call;
    pn_change *change;
    pn_snapshot *table;
    pn_arena arena;
    pn_row_changes changes;
    pn_write_spec spec; /* unless it only deletes */
    pn_fragments fragments;
    pn_fragment_writer writer;
    pn_buffer moves; /* of pn_moved_rows */
    /* What is read of each row that moves: its address and, with stable ids, its id and the version
     * that created it. */
    size_t identity_count;
    pn_field identity[3];
} pn_row_editor;

PN_STATUS pn_row_editor_begin(pn_row_editor *self, pn_change_call *call, pn_change *change,
                              pennon_error *error);
/* Commits if `status` is good, and otherwise deletes what has been written. */
PN_STATUS pn_row_editor_end(pn_row_editor *self, pennon_status status, pennon_dataset **out,
                            pennon_error *error);

/* Of live rows, each once. */
PN_STATUS pn_row_editor_delete(pn_row_editor *self, const uint64_t *addresses, size_t count,
                               pennon_error *error);

/* `rows` has the table's columns, as pn_fragment_writer_append() takes them. A move deletes the
 * rows from their old place, which is in the range `from` of the arrays of `identity`. */
PN_STATUS pn_row_editor_move(pn_row_editor *self, pn_array *rows, const pn_array *identity,
                             size_t from, pennon_error *error);
PN_STATUS pn_row_editor_insert(pn_row_editor *self, pn_array *rows, pennon_error *error);

#endif
