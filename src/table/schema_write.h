/* From an Arrow schema to the fields of a manifest. These calls give a schema message, which has
 * the fields and the metadata under the numbers that they have in a manifest and in a data file.
 * pn_schema_of_file() turns it into a pn_field with ids. */
#ifndef PN_TABLE_SCHEMA_WRITE_H
#define PN_TABLE_SCHEMA_WRITE_H

#include "file/file.h"
#include "table/snapshot.h"

/* For a new table. Ids count from 0, depth first. A type or a name that the
 * format cannot hold is refused by name. */
PN_STATUS pn_schema_write(pn_arena *arena, const pn_field *schema, pn_format format, pn_bytes *out,
                          pennon_error *error);

/* The fields of an index's file, whose columns may have names such as _rowid. */
PN_STATUS pn_schema_write_for_index(pn_arena *arena, const pn_field *schema, pn_format format,
                                    pn_bytes *out, pennon_error *error);

/* Columns that a table is to gain. */
PN_STATUS pn_schema_write_from(pn_arena *arena, const pn_field *schema, pn_format format,
                               int32_t first_id, pn_bytes *out, pennon_error *error);

/* Why no column may have this name, as words to follow it; NULL if one may. */
const char *pn_column_name_fault(const char *name);

/* That of an existing table, copied byte for byte from its Manifest message. */
PN_STATUS pn_schema_extract(pn_arena *arena, pn_bytes manifest, pn_bytes *out, pennon_error *error);
PN_STATUS pn_schema_of_table(const pn_snapshot *table, pn_arena *arena, pn_bytes *out,
                             pennon_error *error);

#endif
