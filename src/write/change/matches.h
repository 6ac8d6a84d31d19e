/* Which rows of the table have the keys of some pieces of an upsert's data. */
#ifndef PN_WRITE_CHANGE_MATCHES_H
#define PN_WRITE_CHANGE_MATCHES_H

#include "write/change/call.h"
#include "write/change/source.h"

/* The data's rows are counted from the start of `first_piece`. */
typedef struct pn_key_matches {
    size_t first_piece, end_piece;
    size_t source_rows;
    size_t count;
    pn_buffer rows;   /* a uint32_t for each match: the data's row. They ascend, and may repeat. */
    pn_buffer places; /* a pn_address for each: the table's row */
} pn_key_matches;

/* For as many pieces from `first_piece` on as have room for their keys in the memory budget. It
 * refuses a key that these or the earlier pieces have twice. `keys` are the base's key columns.
 * The caller releases *out, also after a failure. */
PN_STATUS pn_key_matches_find(pn_change_call *call, pn_upsert_source *source, const pn_field *keys,
                              size_t first_piece, pn_key_matches *out, pennon_error *error);
void pn_key_matches_release(pn_key_matches *matches);

#endif
