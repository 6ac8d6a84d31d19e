/* The fragments of a manifest. */
#ifndef PN_TABLE_FRAGMENT_LIST_H
#define PN_TABLE_FRAGMENT_LIST_H

#include "table/manifest.h"

/* Sets the snapshot's fragments and its row count. It has its bases already. */
PN_STATUS pn_fragment_list_parse(pn_snapshot *snapshot, const pn_manifest *manifest,
                                 pennon_error *error);

/* By the file's own footer. */
PN_STATUS pn_data_file_count_rows(pn_store *store, const pn_data_file *stored, uint64_t *out,
                                  pennon_error *error);

#endif
