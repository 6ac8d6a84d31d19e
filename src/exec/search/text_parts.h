/* What one run searches of a column: the partitions of its index, and the rows that those lack. */
#ifndef PN_EXEC_SEARCH_TEXT_PARTS_H
#define PN_EXEC_SEARCH_TEXT_PARTS_H

#include "exec/search/text_scan.h"
#include "index/text/contents.h"

typedef struct pn_column_parts {
    pn_segment_reader *segments; /* for each of its sources; {0} for one that is not searched */
    pn_scanned_text scanned;     /* with its postings weighed */
} pn_column_parts;

typedef struct pn_text_parts {
    pn_arena arena;
    pn_run *run;
    pn_text_search *search;
    pn_workspace work;
    pn_column_parts *columns;
    const pn_text_statistics *statistics;
} pn_text_parts;

/* Those that hold the rows of the ranges. If the search's statistics are not known yet, it opens
 * all parts and counts them. The caller releases *out, also after a failure. */
PN_STATUS pn_text_parts_open(pn_run *run, pn_text_search *search, const pn_range *ranges,
                             size_t range_count, pn_text_parts *out, pennon_error *error);
void pn_text_parts_release(pn_text_parts *parts);

#endif
