/* From the fields of a manifest to the Arrow schema that readers of the table see. */
#ifndef PN_TABLE_SCHEMA_H
#define PN_TABLE_SCHEMA_H

#include "table/snapshot.h"

/* Sets the schemas and the index of fields, which may point into `manifest`, of a snapshot that has
 * its fragments. */
PN_STATUS pn_schema_parse(pn_snapshot *snapshot, pn_bytes manifest, pennon_error *error);

/* The schema that a Lance file gives of itself. It may point into `message`. */
PN_STATUS pn_schema_of_file(pn_arena *arena, pn_bytes message, pn_field *out, pennon_error *error);

/* A field's entry in that index, or NULL. */
const pn_field **pn_snapshot_field_slot(const pn_snapshot *snapshot, int32_t id);

/* A field whose type we do not know has the null type in the schema, and the stored type under this
 * key of its metadata. The other columns stay readable. */
#define PN_UNKNOWN_TYPE_KEY "pennon:unknown_type"

/* Refuses a field that is or holds such a one. */
PN_STATUS pn_schema_check_readable(const pn_field *field, pennon_error *error);

#endif
