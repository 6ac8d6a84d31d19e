/* The tokens within a Levenshtein distance of one, counted in characters. They can be tested a byte
 * at a time, so a walk through a dictionary leaves a branch as soon as nothing in it can match. */
#ifndef PN_TEXT_FUZZY_H
#define PN_TEXT_FUZZY_H

#include "base/alloc.h"
#include "base/error.h"

enum {
    PN_MOST_FUZZY_CHARACTERS = 64,
    PN_MOST_FUZZINESS = 16,
    /* pn_fuzzy_step() fails before it has taken this many. */
    PN_MOST_FUZZY_BYTES = 4 * (PN_MOST_FUZZY_CHARACTERS + PN_MOST_FUZZINESS + 1) + 1
};

#define PN_AUTO_FUZZINESS UINT32_MAX /* 0, 1 or 2, by the token's length */

typedef struct pn_fuzzy {
    pn_bytes token;
    uint32_t distance; /* 0: the token alone, and the members below are not set */
    uint32_t prefix;   /* so many characters must agree */
    uint32_t length;
    const uint32_t *characters; /* each as its bytes, the last one lowest */
} pn_fuzzy;

/* `token` is UTF-8, and is copied. */
PN_STATUS pn_fuzzy_init(pn_arena *arena, pn_bytes token, uint32_t distance, uint32_t prefix,
                        pn_fuzzy *out, pennon_error *error);

bool pn_fuzzy_matches(const pn_fuzzy *fuzzy, pn_bytes token);

/* The rest needs a distance. */

typedef struct pn_fuzzy_state {
    uint32_t taken;              /* characters */
    uint32_t character, missing; /* the one being read, and its bytes yet to come */
    uint8_t distances[PN_MOST_FUZZY_CHARACTERS + 1]; /* to each prefix of the token */
} pn_fuzzy_state;

void pn_fuzzy_start(const pn_fuzzy *fuzzy, pn_fuzzy_state *out);
/* False if no token that starts so can match. */
bool pn_fuzzy_step(const pn_fuzzy *fuzzy, pn_fuzzy_state *state, uint8_t byte);

static inline bool pn_fuzzy_accepts(const pn_fuzzy *fuzzy, const pn_fuzzy_state *state) {
    return !state->missing && state->taken >= fuzzy->prefix &&
           state->distances[fuzzy->length] <= fuzzy->distance;
}

#endif
