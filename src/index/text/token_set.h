/* The tokens of a partition, each with its number: an FST, or in early indexes a list. */
#ifndef PN_INDEX_TEXT_TOKEN_SET_H
#define PN_INDEX_TEXT_TOKEN_SET_H

#include "file/container.h"
#include "text/fuzzy.h"
#include "text/statistics.h"

typedef struct pn_token_set {
    uint64_t count; /* every number is below it */
    pn_bytes nodes; /* of the FST, with its header; empty if there is none */
    uint64_t root;
    pn_vocabulary listed;
} pn_token_set;

/* The set points into `fst`, which is not trusted. */
PN_STATUS pn_token_set_of_fst(pn_bytes fst, uint64_t count, pn_token_set *out, pennon_error *error);

typedef pennon_status (*pn_token_fn)(void *user, pn_bytes token, uint64_t number,
                                     pennon_error *error);

/* Calls `visit` for each token that matches. */
PN_STATUS pn_token_set_match(const pn_token_set *set, const pn_fuzzy *wanted, pn_token_fn visit,
                             void *user, pennon_error *error);

/* Calls `visit` for every token, in the order of their bytes. */
PN_STATUS pn_token_set_each(const pn_token_set *set, pn_token_fn visit, void *user,
                            pennon_error *error);

/* An FST that stays in its file. */
typedef struct pn_stored_fst {
    const pn_file_reader *reader;
    pn_extent extent;
    uint64_t count;
} pn_stored_fst;

/* Reads only the nodes on the token's path, and calls `visit` if it is there. */
PN_STATUS pn_stored_fst_find(const pn_stored_fst *fst, pn_bytes token, pn_token_fn visit,
                             void *user, pennon_error *error);

#endif
