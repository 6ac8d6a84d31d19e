/* Yields the parts of a search by falling bound, so that the best rows are found early and rule out
 * most of the others. It is a heap, since few are usually taken. */
#ifndef PN_EXEC_SEARCH_PROSPECTS_H
#define PN_EXEC_SEARCH_PROSPECTS_H

#include "base/common.h"

typedef struct pn_prospect {
    double bound; /* the most that a row of it can score */
    size_t number;
} pn_prospect;

typedef struct pn_prospects {
    size_t count;
    pn_prospect *items; /* once ordered, the first is the next to be taken */
} pn_prospects;

void pn_prospects_order(pn_prospects *self);
/* There is at least one. */
pn_prospect pn_prospects_take(pn_prospects *self);

#endif
