/* Deleting objects. These are the functions of pn_write_backend. */
#ifndef PN_STORAGE_REMOTE_DELETE_H
#define PN_STORAGE_REMOTE_DELETE_H

#include "storage/backend.h"

PN_STATUS pn_remote_delete(pn_store *store, const char *const *locations, size_t count,
                           pennon_error *error);
PN_STATUS pn_remote_delete_tree(pn_store *store, const char *directory, pennon_error *error);

#endif
