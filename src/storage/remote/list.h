/* Listing remote directories, page by page. */
#ifndef PN_STORAGE_REMOTE_LIST_H
#define PN_STORAGE_REMOTE_LIST_H

#include "storage/remote/call.h"
#include "storage/write.h"

/* As pn_store_list_start() and pn_store_walk(). */
PN_STATUS pn_remote_list(pn_store *store, const char *directory, pn_visit_fn visit, void *user,
                         const bool *has_enough, pennon_error *error);
PN_STATUS pn_remote_walk(pn_store *store, const char *directory, pn_file_fn visit, void *user,
                         pennon_error *error);

/* Receives each entry whose key starts with the directory's, with the `path` that follows that. */
typedef pennon_status (*pn_key_fn)(void *user, const char *path, const pn_listed_key *entry,
                                   pennon_error *error);
/* At any depth, and with the objects that only mark directories. */
PN_STATUS pn_remote_list_keys(pn_store *store, const char *directory, pn_key_fn visit, void *user,
                              pennon_error *error);

#endif
