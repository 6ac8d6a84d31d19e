/* Writing the two files of a vector segment, which index/vector/model.c draws. */
#ifndef PN_WRITE_INDEX_VECTOR_FILES_H
#define PN_WRITE_INDEX_VECTOR_FILES_H

#include "write/index/vector/assemble.h"

/* Assembles as many partitions at a time as `most_bytes` holds, and at least one. */
PN_STATUS pn_ivf_write_files(const pn_ivf_parts *parts, size_t most_bytes, pennon_error *error);

#endif
