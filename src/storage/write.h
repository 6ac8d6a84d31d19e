/* Changing what a store holds. No file is ever seen half-written under its name, and what a call
 * has reported as done outlasts a power cut. Local directories are made as they are needed.
 *
 * Messages name the location. Waits end as runtime/cancel_scope.h says. */
#ifndef PN_STORAGE_WRITE_H
#define PN_STORAGE_WRITE_H

#include "storage/store.h"

/* Refuses, without touching storage, a table that no commit could be made to safely: one on a web
 * server, say. Ask before the first file is written. */
PN_STATUS pn_store_check_writable(pn_store *store, const char *location, pennon_error *error);

/* Whether the start of a listing shows the latest version. Where it does not, on a local disk and
 * in S3 Express, other readers rely on the version hint, so a commit has to replace that. */
PN_STATUS pn_store_lists_in_order(pn_store *store, const char *location, bool *out,
                                  pennon_error *error);

/* A file of any size under construction, for a name that nothing else has. One thread at a time
 * uses it, and the store outlives it. After a failure it can only be closed. */
typedef struct pn_upload pn_upload;

PN_STATUS pn_upload_begin(pn_store *store, const char *location, pn_upload **out,
                          pennon_error *error);
/* Copies the bytes, or has written them when it returns. */
PN_STATUS pn_upload_append(pn_upload *upload, pn_bytes bytes, pennon_error *error);
/* Of all that was appended. */
uint64_t pn_upload_size(const pn_upload *upload);
/* Nothing more will be appended. From now on the file may appear at any time, so that the caller
 * can do other work before it finishes the upload. */
PN_STATUS pn_upload_seal(pn_upload *upload, pennon_error *error);
/* The file appears, unless it has. After a failure it is absent or whole. */
PN_STATUS pn_upload_finish(pn_upload *upload, pennon_error *error);
/* Unless the file has appeared, this aborts it and removes what has been sent. Accepts NULL. */
void pn_upload_close(pn_upload *upload);

/* The first two go with a failure, and the others with PENNON_OK. */
typedef enum pn_outcome {
    PN_NOT_CREATED, /* and it will not be, by this call */
    PN_UNKNOWN,     /* it may have been created, or may yet be: delete nothing that it names */
    PN_CREATED,
    PN_EXISTS, /* somebody else's, which is untouched */
} pn_outcome;

/* Creates a small file unless there is one of that name: of all who race for it, one wins. When a
 * reply is lost, the file is read back to see whose it is. A store that would ignore the condition
 * is PENNON_UNSUPPORTED. */
PN_STATUS pn_store_put_if_absent(pn_store *store, const char *location, pn_bytes content,
                                 pn_outcome *outcome, pennon_error *error);

/* Creates or replaces a small file. Readers get the old content or the new, also after a failure.
 */
PN_STATUS pn_store_put(pn_store *store, const char *location, pn_bytes content,
                       pennon_error *error);

/* The same for a file that is only a hint. After a power cut it may be old, empty or absent. */
PN_STATUS pn_store_put_unsynced(pn_store *store, const char *location, pn_bytes content,
                                pennon_error *error);

/* Deletes files in any order. One that is missing is no failure. After a failure, some are left. */
PN_STATUS pn_store_delete(pn_store *store, const char *const *locations, size_t count,
                          pennon_error *error);

/* Deletes a directory, if there is one, with all that is below it. */
PN_STATUS pn_store_delete_tree(pn_store *store, const char *directory, pennon_error *error);

typedef struct pn_file_info {
    const char *path; /* below the directory, as pn_location_join() takes it; lasts for the visit */
    uint64_t size;
    int64_t modified_ns; /* Unix time, by the store's clock */
} pn_file_info;

/* Calls `visit` with each file at any depth below a directory, in no order, until it fails. A
 * missing directory is empty. A symbolic link below it is a file, and is not followed. */
typedef pennon_status (*pn_file_fn)(void *user, const pn_file_info *file, pennon_error *error);
PN_STATUS pn_store_walk(pn_store *store, const char *directory, pn_file_fn visit, void *user,
                        pennon_error *error);

#endif
