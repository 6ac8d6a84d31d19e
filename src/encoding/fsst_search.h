/* Searching FSST strings without decoding them. A filter says which texts, the needles, a string
 * must hold to be of interest. The strings that certainly do not are then read as empty ones, and
 * the filter tests the rest as usual. So the search may find too much, but never too little. */
#ifndef PN_ENCODING_FSST_SEARCH_H
#define PN_ENCODING_FSST_SEARCH_H

#include "encoding/fsst.h"

enum { PN_MOST_NEEDLES = 12 };

typedef struct pn_needle {
    pn_bytes text;         /* not empty */
    bool at_start, at_end; /* of the string */
    bool starts_group;     /* as the first needle does */
} pn_needle;

/* A string is of interest if it holds every needle of some group. */
typedef struct pn_needles {
    size_t count;
    pn_needle needle[PN_MOST_NEEDLES];
} pn_needles;

/* For one thread. The needles' texts outlive it. */
PN_STATUS pn_fsst_search_create(const pn_needles *needles, pn_memory *memory, pn_fsst_search **out,
                                pennon_error *error);
void pn_fsst_search_close(pn_fsst_search *search);

/* Starts a read, during which no symbol table is freed. Only what is decoded into `target` is
 * searched; anything else, such as a dictionary for the cache, stays whole. */
void pn_fsst_search_begin(pn_fsst_search *search, const pn_array *target);

/* Narrows a range of *rows to picks of those that may be of interest, which last until the next
 * call. Where decoding them all is the better way, it leaves the range. */
PN_STATUS pn_fsst_search_run(pn_fsst_search *search, const pn_array *to, const pn_fsst *fsst,
                             pn_strings strings, pn_rows *rows, pennon_error *error);

#endif
