/* Changes of the schema that leave every row where it is. */
#ifndef PN_WRITE_OPERATIONS_COLUMNS_H
#define PN_WRITE_OPERATIONS_COLUMNS_H

#include "write/commit.h"

/* For each, the change's `schema` is the table's new one. A merge adds columns, a projection drops
 * or renames some, and a replacement is a merge that also drops some. */
extern const pn_operation pn_merge_operation, pn_project_operation, pn_replace_operation;

/* The details of a merge. */
typedef struct pn_added_columns {
    int32_t first_id;
    /* For each of the base's fragments its new file, or NULL. All of it is NULL if the columns hold
     * only nulls. */
    const pn_new_file *const *files;
} pn_added_columns;

#endif
