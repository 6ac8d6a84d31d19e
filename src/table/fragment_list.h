/* The fragments of a manifest. */
#ifndef PN_TABLE_FRAGMENT_LIST_H
#define PN_TABLE_FRAGMENT_LIST_H

#include "table/manifest.h"

/* Sets the snapshot's fragments and its row count. It has its bases already. */
PN_STATUS pn_fragment_list_parse(pn_snapshot *snapshot, const pn_manifest *manifest,
                                 pennon_error *error);

#endif
