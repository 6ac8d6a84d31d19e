/* OAuth 2's grant of client credentials (RFC 6749, section 4.4). */
#ifndef PN_CATALOG_OAUTH_H
#define PN_CATALOG_OAUTH_H

#include "catalog/catalog.h"

/* A new reference to settings whose PN_SET_TOKEN is valid now. `headers` go with the request for
 * one if the catalog's own server issues it. */
PN_STATUS pn_oauth_token(pennon_catalog *catalog, pn_option_list headers, pn_settings **out,
                         pennon_error *error);

#endif
