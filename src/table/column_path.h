/* What a column's name means: a top-level field, a metadata column, or a field inside structs, with
 * dots between the names and backticks around a name that has a dot or a backtick (then doubled).
 */
#ifndef PN_TABLE_COLUMN_PATH_H
#define PN_TABLE_COLUMN_PATH_H

#include "arrow/type.h"

typedef struct pn_column_path {
    size_t depth;
    bool is_exact;                                 /* no name differs in letter case */
    const pn_field *fields[PN_MAX_TYPE_DEPTH + 1]; /* from the top level down */
} pn_column_path;

/* `guess` is the position in `schema` to try first. */
PN_STATUS pn_column_find(const pn_field *schema, const char *name, size_t guess,
                         pn_column_path *out, pennon_error *error);

/* Adds the way from `parent` down to a field to `path`, which starts as {0}. */
bool pn_column_find_id(const pn_field *parent, int32_t id, pn_column_path *path);

/* The field at the end of a path, as a column of its own: it is null wherever a parent is. */
pn_field pn_column_field(const pn_column_path *path);

/* Adds one name of a path to `out`, after a dot if it is not the first. */
void pn_column_print(const char *name, pn_text *out);

#endif
