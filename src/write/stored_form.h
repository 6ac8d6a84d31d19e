/* JSON and blobs as data files hold them: JSON as binary documents, and a blob as a description of
 * where its bytes lie. Those always go into the data file, where its checksums cover them. */
#ifndef PN_WRITE_STORED_FORM_H
#define PN_WRITE_STORED_FORM_H

#include "file/writer.h"
#include "table/snapshot.h"

/* The schema for a file's writer, from a table's written schema. */
PN_STATUS pn_stored_schema(pn_arena *arena, const pn_field *table, pn_field *out,
                           pennon_error *error);

/* Where the rows of a piece were read from. */
typedef struct pn_row_origin {
    const pn_snapshot *table;
    const uint64_t *addresses; /* the _rowaddr of each; not looked at where its blobs are null */
} pn_row_origin;

typedef struct pn_stored_place {
    const pn_field *table;  /* its written schema */
    pn_file_writer *writer; /* that the rows are about to be appended to */
    bool is_remote;
    const pn_row_origin *origin; /* may be NULL */
} pn_stored_place;

/* Converts a piece from pn_input_next() to that schema, in place. With an origin, any of its
 * columns may instead be as it is stored there, and its blobs are then copied. */
PN_STATUS pn_stored_rows(const pn_stored_place *place, pn_array *piece, pennon_error *error);

#endif
