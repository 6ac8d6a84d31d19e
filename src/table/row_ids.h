/* Row ids, and the other columns that describe a row instead of being stored in it. */
#ifndef PN_TABLE_ROW_IDS_H
#define PN_TABLE_ROW_IDS_H

#include "arrow/array.h"
#include "table/snapshot.h"

/* Their field ids, which no stored field has. All are uint64. */
enum {
    PN_ROW_ID = -101,         /* _rowid: the stable id if the table has them, else the address */
    PN_ROW_ADDRESS = -102,    /* _rowaddr: fragment id << 32 | physical row */
    PN_ROW_OFFSET = -103,     /* _rowoffset: the position among the live rows */
    PN_ROW_CREATED_AT = -104, /* _row_created_at_version */
    PN_ROW_UPDATED_AT = -105, /* _row_last_updated_at_version */
    PN_ROW_FRAGMENT = -106    /* _fragid */
};

static inline bool pn_is_meta_column(const pn_field *field) {
    return field->id <= PN_ROW_ID && field->id >= PN_ROW_FRAGMENT;
}

/* The static field of that name, or NULL. */
const pn_field *pn_meta_column(const char *name);

/* The version columns exist only in a table with stable row ids. Other fields pass. */
PN_STATUS pn_meta_column_check(const pn_snapshot *snapshot, int32_t field_id, pennon_error *error);

/* Appends the values of ascending `rows` of a fragment. */
PN_STATUS pn_meta_column_read(const pn_snapshot *snapshot, const pn_fragment *fragment,
                              int32_t field_id, pn_rows rows, pn_traffic *traffic, pn_array *out,
                              pennon_error *error);

/* The live rows that have these ids. An id that none has is PENNON_INVALID_ARGUMENT. */
PN_STATUS pn_locate_row_ids(const pn_snapshot *snapshot, const uint64_t *ids, size_t count,
                            pn_traffic *traffic, pn_address *out, pennon_error *error);

/* Likewise, but the fragment of a row that does not exist is NULL. `among` has a bit for each
 * fragment to look in, in table order, or is NULL for all. It is much quicker for many ids at once.
 */
PN_STATUS pn_find_row_ids(const pn_snapshot *snapshot, const uint64_t *ids, size_t count,
                          const uint8_t *among, pn_traffic *traffic, pn_address *out,
                          pennon_error *error);
/* The same by values of _rowaddr. */
PN_STATUS pn_find_addresses(const pn_snapshot *snapshot, const uint64_t *addresses, size_t count,
                            const uint8_t *among, pn_traffic *traffic, pn_address *out,
                            pennon_error *error);

#endif
