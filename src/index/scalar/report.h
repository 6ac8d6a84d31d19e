/* Telling people what became of the indexes on a filter's columns. */
#ifndef PN_INDEX_SCALAR_REPORT_H
#define PN_INDEX_SCALAR_REPORT_H

#include "index/scalar/index_lookup.h"

/* Adds a line for each. `notes` is NULL if none was asked. */
void pn_report_indexes(const pn_snapshot *snapshot, const pn_index_list *list,
                       const pn_index_note *notes, const pn_filter *filter, pn_text *out);

#endif
