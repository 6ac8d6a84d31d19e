/* Sorting records into partitions, in bounded memory. Whenever those that it holds reach the bound,
 * they go to a temporary file as a run, partition after partition. */
#ifndef PN_WRITE_INDEX_VECTOR_SHUFFLE_H
#define PN_WRITE_INDEX_VECTOR_SHUFFLE_H

#include "base/buffer.h"

typedef struct pn_shuffle pn_shuffle;

PN_STATUS pn_shuffle_create(size_t partition_count, size_t record_size, size_t most_bytes,
                            pn_shuffle **out, pennon_error *error);
/* Accepts NULL. */
void pn_shuffle_destroy(pn_shuffle *shuffle);

/* Copies `count` records, each to its partition. Any thread may call it. */
PN_STATUS pn_shuffle_add(pn_shuffle *shuffle, const uint8_t *records, const uint32_t *partitions,
                         size_t count, pennon_error *error);

/* These are for any thread, once all have been added. The records are in no order. */
uint64_t pn_shuffle_count(const pn_shuffle *shuffle, size_t partition);
PN_STATUS pn_shuffle_read(const pn_shuffle *shuffle, size_t partition, pn_buffer *append_to,
                          pennon_error *error);

#endif
