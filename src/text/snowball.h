/* The stemmers of other languages than English, from the system's libstemmer. It is loaded when
 * first needed, and used only for a language in which it is known to agree with Lance. */
#ifndef PN_TEXT_SNOWBALL_H
#define PN_TEXT_SNOWBALL_H

#include "text/analyzer.h"

typedef struct sb_stemmer pn_snowball;

/* Lance's spelling of one of its languages, given in any letter case; otherwise NULL. */
const char *pn_language_find(const char *name);

/* PENNON_UNSUPPORTED says what is missing. */
PN_STATUS pn_snowball_open(const char *name, pn_generation generation, pn_snowball **out,
                           pennon_error *error);
/* Accepts NULL. */
void pn_snowball_close(pn_snowball *stemmer);

/* *out lasts until the stemmer's next call. */
PN_STATUS pn_snowball_stem(pn_snowball *stemmer, pn_bytes word, pn_bytes *out, pennon_error *error);

#endif
