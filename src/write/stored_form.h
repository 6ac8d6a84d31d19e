/* JSON and blobs as data files hold them: JSON as binary documents, and a blob as a description of
 * where its bytes lie. Those always go into the data file, where its checksums cover them. */
#ifndef PN_WRITE_STORED_FORM_H
#define PN_WRITE_STORED_FORM_H

#include "file/writer.h"

/* The schema for a file's writer, from a table's written schema. */
PN_STATUS pn_stored_schema(pn_arena *arena, const pn_field *table, pn_field *out,
                           pennon_error *error);

typedef struct pn_stored_place {
    const pn_field *table;  /* its written schema */
    pn_file_writer *writer; /* that the rows are about to be appended to */
    bool is_remote;
} pn_stored_place;

/* Converts a piece from pn_input_next() to that schema, in place. */
PN_STATUS pn_stored_rows(const pn_stored_place *place, pn_array *piece, pennon_error *error);

#endif
