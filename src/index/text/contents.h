/* The partitions of an INVERTED segment, as one snapshot sees them. */
#ifndef PN_INDEX_TEXT_CONTENTS_H
#define PN_INDEX_TEXT_CONTENTS_H

#include "index/text/partition.h"

typedef struct pn_text_contents {
    pn_cached cached;
    uint64_t documents, tokens; /* those of rows that are gone included */
    /* A live row is several documents. Before release 9 Lance made one of each item of a list, and
     * before 8 it could keep a row's old text beside the new. */
    bool repeats_rows;
    pn_text_partition partitions[];
} pn_text_contents;

/* For one thread. */
typedef struct pn_segment_reader {
    pn_text_contents *contents; /* through the cache */
    size_t count;
    pn_partition_reader *partitions;
} pn_segment_reader;

/* The arguments outlive *out, which the caller closes, also after a failure. */
PN_STATUS pn_segment_reader_open(const pn_text_segment *source, pn_workspace *work,
                                 pn_segment_reader *out, pennon_error *error);
/* Accepts {0}, and leaves that. */
void pn_segment_reader_close(pn_segment_reader *reader);

#endif
