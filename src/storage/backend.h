/* What a kind of storage implements. store.c picks a backend by the location's scheme, checks
 * ranges, counts traffic and puts the location into messages. */
#ifndef PN_STORAGE_BACKEND_H
#define PN_STORAGE_BACKEND_H

#include "storage/store.h"

typedef struct pn_backend pn_backend;

/* The first member of a backend's own object. */
struct pn_object {
    const pn_backend *backend;
    uint64_t size;
    pn_traffic *traffic;
    char *location; /* of a remote object; store.c owns it */
};

/* Each function has the contract of its namesake in store.h. */
struct pn_backend {
    size_t gap;
    bool is_remote; /* then threads call read_ranges on one object at once; see range_cache.h */
    /* Sets (*out)->size. */
    pennon_status (*open)(pn_store *store, const char *location, uint64_t size, pn_traffic *traffic,
                          pn_object **out, pennon_error *error);
    void (*close)(pn_object *object);
    /* The ranges lie within object->size. */
    pennon_status (*read_ranges)(pn_object *object, const pn_read *reads, size_t count,
                                 pennon_error *error);
    /* May be NULL, where opening a file and reading it costs no more. */
    pennon_status (*read_all)(pn_store *store, const char *location, pn_traffic *traffic,
                              pn_buffer *into, pennon_error *error);
    /* As pn_store_list_start(); `has_enough` may be NULL. */
    pennon_status (*list)(pn_store *store, const char *directory, pn_visit_fn visit, void *user,
                          const bool *has_enough, pennon_error *error);
    pennon_status (*changed)(pn_store *store, const char *location, int64_t *out_ns,
                             pennon_error *error);
};

extern const pn_backend pn_local_backend, pn_remote_backend;

/* Manifests, refs and deletion files are read whole. */
enum { PN_LARGEST_WHOLE_FILE = 1 << 30 };

#endif
