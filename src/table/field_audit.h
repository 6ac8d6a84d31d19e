/* Checking that a fragment's files hold the fields that they should. */
#ifndef PN_TABLE_FIELD_AUDIT_H
#define PN_TABLE_FIELD_AUDIT_H

#include "file/file.h"
#include "table/snapshot.h"

/* By the manifest's word. */
bool pn_file_holds(const pn_data_file *file, int32_t field_id);
bool pn_file_holds_any_of(const pn_data_file *file, const pn_field *field);

/* Checks the maps at any depth of `values`, which were read from `file` alone. */
PN_STATUS pn_audit_maps(const pn_fragment *fragment, const pn_data_file *file,
                        const pn_field *field, const pn_array *values, pennon_error *error);

/* Finds a column that reads as null because the manifest gives it to no file of the fragment,
 * although this file's own schema has it, by its id and its name. *out is NULL if there is none. */
PN_STATUS pn_find_lost_column(const pn_snapshot *snapshot, const pn_fragment *fragment,
                              const pn_file *file, pn_object *object, const pn_field **out,
                              pennon_error *error);

#endif
