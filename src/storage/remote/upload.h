/* Uploading an object of any size. These are the functions of pn_write_backend. */
#ifndef PN_STORAGE_REMOTE_UPLOAD_H
#define PN_STORAGE_REMOTE_UPLOAD_H

#include "storage/backend.h"

PN_STATUS pn_remote_begin(pn_store *store, const char *location, pn_upload **out,
                          pennon_error *error);
PN_STATUS pn_remote_append(pn_upload *upload, pn_bytes bytes, pennon_error *error);
PN_STATUS pn_remote_finish(pn_upload *upload, pennon_error *error);
void pn_remote_close(pn_upload *upload);

/* In one request. */
PN_STATUS pn_remote_put(pn_store *store, const char *location, pn_bytes content,
                        pennon_error *error);

#endif
