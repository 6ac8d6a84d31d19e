/* The layouts of vector indexes before format 2.0. They are not searched, but they say by which
 * metric their column is. */
#ifndef PN_INDEX_VECTOR_LEGACY_H
#define PN_INDEX_VECTOR_LEGACY_H

#include "index/vector/model.h"

/* For a segment whose PN_GRAPH_FILE cannot be opened as an index file. If it is of such a layout,
 * sets *is_legacy and the model's metric. */
PN_STATUS pn_legacy_index_describe(const pn_snapshot *snapshot, const pn_segment *segment,
                                   pn_traffic *traffic, pn_vector_model *model, bool *is_legacy,
                                   pennon_error *error);

#endif
