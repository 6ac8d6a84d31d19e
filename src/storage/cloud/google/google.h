/* What the files of this folder share. */
#ifndef PN_STORAGE_CLOUD_GOOGLE_GOOGLE_H
#define PN_STORAGE_CLOUD_GOOGLE_GOOGLE_H

#include "storage/cloud/credentials.h"

#define PN_GOOGLE_SCOPE "https://www.googleapis.com/auth/cloud-platform"

/* For pn_service.complete: the endpoint that a key names, where nothing else gives one. */
PN_STATUS pn_google_complete(pn_settings *settings, pennon_error *error);

PN_STATUS pn_find_google_credentials(pn_fetch *fetch);

/* Trades the proof of identity that `key` points to for a token. */
PN_STATUS pn_google_use_external_account(pn_fetch *fetch, const json_t *key);

/* Adds the key's client_id and client_secret, if it has them. */
void pn_google_add_client(pn_http_request *request, const json_t *key);

#endif
