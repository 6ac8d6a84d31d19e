/* A schema in the FlatBuffers form of Arrow IPC. */
#ifndef PN_ARROW_IPC_SCHEMA_H
#define PN_ARROW_IPC_SCHEMA_H

#include "arrow/ipc/flat_builder.h"
#include "arrow/type.h"

/* Dictionaries are numbered from 0 in the order met, a field before its children. None may have a
 * dictionary as its values, which the format cannot express. */
void pn_ipc_add_schema(pn_flat_builder *builder, size_t link, const pn_field *schema);

/* `table` is the position of a Schema in `metadata`. The values of a dictionary have its number as
 * their `id`. */
PN_STATUS pn_ipc_read_schema(pn_bytes metadata, uint64_t table, pn_arena *arena, pn_field *out,
                             pennon_error *error);

#endif
