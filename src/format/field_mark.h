/* How far a table's field ids have reached, which Lance's own manifests do not say. The mark is one
 * map entry in the manifest:
 *
 *   "pennon:field_ids"  ->  "7,12"     versions 1 to 12 have no field id from 7 on
 *
 * That stays true in every later version, so it does no harm if another writer copies it or loses
 * it. Once Pennon has changed a table's columns, the entry is in the table's metadata, which Lance
 * carries forward. Before that it is in a field of Pennon's own, which no user sees. */
#ifndef PN_FORMAT_FIELD_MARK_H
#define PN_FORMAT_FIELD_MARK_H

#include "base/wire/protobuf_write.h"

/* {0} says nothing. */
typedef struct pn_field_mark {
    int64_t next_id; /* also above the ids of the later versions that Pennon has seen */
    uint64_t through;
    bool is_metadata;
} pn_field_mark;

/* Whether a map entry has the mark's key. A value that is malformed says nothing. */
bool pn_field_mark_parse(pn_bytes entry, pn_field_mark *out);

void pn_put_field_mark(pn_proto_writer *out, uint32_t number, pn_field_mark mark);

/* Adds what another mark of the same table says. */
void pn_field_mark_join(pn_field_mark *mark, pn_field_mark other);

#endif
