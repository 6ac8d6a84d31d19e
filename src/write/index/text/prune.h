/* Writing a partition's postings and tokens again, without some of its documents. No text is
 * analyzed, and the format stays, so whoever could search the old files can search the new. */
#ifndef PN_WRITE_INDEX_TEXT_PRUNE_H
#define PN_WRITE_INDEX_TEXT_PRUNE_H

#include "index/text/partition.h"
#include "write/index/text/posting_writer.h"

#define PN_PRUNED UINT32_MAX

typedef struct pn_pruning {
    size_t count;            /* of the old documents */
    const uint32_t *numbers; /* for each of them, its new one or PN_PRUNED; they ascend from 0 */
    pn_partition_documents kept;
} pn_pruning;

/* PENNON_UNSUPPORTED unless Pennon writes all columns of its postings. Of the outline, both calls
 * need only the format. */
PN_STATUS pn_partition_check_prunable(pn_partition_reader *old, pennon_error *error);
/* Writes two files of the partition with the same number. A token goes with its last document. */
PN_STATUS pn_partition_prune(pn_index_build *build, pn_partition_reader *old,
                             const pn_pruning *pruning, pennon_error *error);

#endif
