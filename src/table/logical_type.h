/* The strings by which a manifest names types, such as "fixed_size_list:float:128". */
#ifndef PN_TABLE_LOGICAL_TYPE_H
#define PN_TABLE_LOGICAL_TYPE_H

#include "arrow/type.h"

/* *out comes with the children that the manifest lists for the field. A type that is unknown, or
 * that does not go with those children, is PENNON_UNSUPPORTED. */
PN_STATUS pn_logical_type_parse(pn_arena *arena, pn_bytes text, pn_type *out, pennon_error *error);

/* False if Lance has no name for the type. */
bool pn_logical_type_print(const pn_type *type, pn_text *out);

/* Whether the type's children are fields of their own in a manifest. */
bool pn_logical_type_lists_children(const pn_type *type);

#endif
