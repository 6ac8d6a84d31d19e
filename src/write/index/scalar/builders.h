/* The scalar types of index. Each file's layout is drawn beside its reader, in index/scalar.
 *
 * None of them merges old entries. Reading a column costs no more than reading its index, and
 * cannot bring a stale entry back, so an update or a remap builds its segment from the rows. All
 * name rows by address. */
#ifndef PN_WRITE_INDEX_SCALAR_BUILDERS_H
#define PN_WRITE_INDEX_SCALAR_BUILDERS_H

#include "write/index/builder.h"

extern const pn_index_builder pn_btree_builder, pn_bitmap_builder, pn_label_list_builder,
    pn_zonemap_builder;

#endif
