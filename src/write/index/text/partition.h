/* The second half of a build: merging neighbouring runs into the three files of a partition. */
#ifndef PN_WRITE_INDEX_TEXT_PARTITION_H
#define PN_WRITE_INDEX_TEXT_PARTITION_H

#include "write/index/text/runs.h"

/* How many of these runs, at least one, can be merged within the memory budget. */
size_t pn_text_partition_fit(const pn_index_build *build, const pn_text_run *first, size_t count);

/* Advances the progress by a step for each term of each run. */
PN_STATUS pn_text_partition_write(pn_index_build *build, size_t number, bool has_positions,
                                  const pn_text_runs *runs, const pn_text_run *first, size_t count,
                                  pennon_error *error);

#endif
