/* A schema in the FlatBuffers form of Arrow IPC. */
#ifndef PN_ARROW_IPC_SCHEMA_H
#define PN_ARROW_IPC_SCHEMA_H

#include "arrow/ipc/flat_builder.h"
#include "arrow/type.h"

/* Dictionaries are numbered from 0 in the order met, a field before its children. None may have a
 * dictionary as its values, which the format cannot express. */
void pn_ipc_add_schema(pn_flat_builder *builder, size_t link, const pn_field *schema);

/* The `id` of a field whose strings or bytes are stored as views. Its type is the plain one. */
#define PN_IPC_VIEWS (-2)

/* `table` is the position of a Schema in `metadata`. A dictionary has its number as its `id`. */
PN_STATUS pn_ipc_read_schema(pn_bytes metadata, uint64_t table, pn_arena *arena, pn_field *out,
                             pennon_error *error);

#endif
