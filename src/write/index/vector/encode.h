/* Finding the partition and the codes of each row that a build reads. */
#ifndef PN_WRITE_INDEX_VECTOR_ENCODE_H
#define PN_WRITE_INDEX_VECTOR_ENCODE_H

#include "write/index/builder.h"
#include "write/index/vector/records.h"
#include "write/index/vector/shuffle.h"

/* Adds a record for each row that has a point, as vector/points.h says. */
PN_STATUS pn_ivf_encode_rows(const pn_index_build *build, const pn_vector_model *model,
                             const pn_record_layout *layout, pn_shuffle *into, pennon_error *error);

#endif
