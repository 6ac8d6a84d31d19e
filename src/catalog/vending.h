/* Laying storage options over each other: the catalog's, then the read's, then vended credentials.
 * The store itself puts the environment below them all. Results are in the arena, or borrowed. */
#ifndef PN_CATALOG_VENDING_H
#define PN_CATALOG_VENDING_H

#include "storage/settings.h"

/* Credentials among `upper` hide all those of their cloud among `lower`, so that a key is never
 * paired with another key's session token. */
PN_STATUS pn_options_layer(pn_arena *arena, pn_option_list lower, pn_option_list upper,
                           pn_option_list *out, pennon_error *error);

typedef struct pn_vended {
    pn_option_list options;
    pennon_option guard; /* withholds the machine's own credentials from that cloud */
    bool has_credentials;
} pn_vended;

/* Keeps what a server may decide: credentials for the cloud of `location`, and where to use them.
 * It may not have us read local files, go through a proxy, or trust another certificate. */
PN_STATUS pn_vended_accept(pn_arena *arena, const char *location, pn_option_list offered,
                           pn_vended *out, pennon_error *error);

/* Options that come without credentials only fill in what the user's leave open, and an endpoint
 * that they alone name gets none of the machine's credentials. */
PN_STATUS pn_vended_as_defaults(pn_arena *arena, pn_option_list vended, pn_option_list users,
                                pn_option_list *out, pennon_error *error);

#endif
