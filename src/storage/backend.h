/* What a kind of storage implements. store.c picks a backend by the location's scheme, checks
 * ranges, counts traffic and puts the location into messages. */
#ifndef PN_STORAGE_BACKEND_H
#define PN_STORAGE_BACKEND_H

#include "runtime/disk_cache.h"
#include "storage/write.h"

typedef struct pn_backend pn_backend;

/* The first member of a backend's own object. */
struct pn_object {
    const pn_backend *backend;
    uint64_t size;
    pn_traffic *traffic;
    /* The rest starts as zeros, and is not the backend's to change. */
    char *location; /* of a remote object */
    pn_disk_entry on_disk;
    struct pn_cached_file *cached; /* the range cache's */
    pn_buffer misses;              /* of pn_read */
    struct {
        pn_buffer bytes;
        uint64_t offset;
        uint64_t last_end; /* of the latest small read */
        unsigned streak;   /* of those that followed each other */
    } window;
    struct {
        struct pn_checksums *sums; /* may be NULL */
        size_t block_size;         /* or 0 */
        pn_buffer bytes;           /* the latest blocks that were read for a small range */
        uint64_t offset;
    } checked;
};

static inline pn_read pn_read_after(pn_read read, size_t size) {
    return (pn_read){read.offset + size, read.size - size, (uint8_t *)read.into + size};
}

static inline pn_range_cache *pn_object_range_cache(const pn_object *object) {
    return object->location && object->traffic ? object->traffic->range_cache : NULL;
}

/* Between object.c and checksums.c. The ranges lie within the object. */
PN_STATUS pn_object_read_checked(pn_object *object, pn_read read, pennon_error *error);
PN_STATUS pn_object_read_unchecked(pn_object *object, const pn_read *reads, size_t count,
                                   pennon_error *error);
/* Appends a pn_read for all that checked reads of the ranges will take. */
PN_STATUS pn_checksums_list_needs(const struct pn_checksums *checksums, const pn_read *ranges,
                                  size_t count, pn_buffer *needs, pennon_error *error);

/* Takes the bytes of a range as they come, and some perhaps again. `at` counts from its start. */
typedef struct pn_sink {
    void (*put)(struct pn_sink *sink, size_t at, pn_bytes bytes);
} pn_sink;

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
    /* For a remote backend: a range that is too large to hold. */
    pennon_status (*stream)(pn_object *object, uint64_t offset, size_t size, pn_sink *sink,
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

/* A range as it is fetched: for the disk cache, in whole blocks. */
static inline pn_read pn_object_widen(const pn_object *object, pn_read range) {
    if (!object->on_disk.cache) return range;
    const uint64_t start = range.offset - range.offset % PN_DISK_BLOCK;
    return (pn_read){
        start, pn_min(pn_round_up(range.offset + range.size, PN_DISK_BLOCK), object->size) - start,
        NULL};
}

extern const pn_backend pn_local_backend, pn_remote_backend;

typedef struct pn_write_backend pn_write_backend;

/* The first member of a backend's own upload. write.c owns all of it. */
struct pn_upload {
    const pn_write_backend *backend;
    uint64_t size;
    char *location;
    bool is_finished;
};

/* Each function has the contract of its namesake in write.h. */
struct pn_write_backend {
    /* May be NULL. */
    pennon_status (*check)(pn_store *store, const char *location, pennon_error *error);
    /* `location` lasts as long as the upload. Sets *out also on failure, if there is one to close.
     */
    pennon_status (*begin)(pn_store *store, const char *location, pn_upload **out,
                           pennon_error *error);
    pennon_status (*append)(pn_upload *upload, pn_bytes bytes, pennon_error *error);
    /* May be NULL, where `finish` is to do it all at once. */
    pennon_status (*seal)(pn_upload *upload, pennon_error *error);
    pennon_status (*finish)(pn_upload *upload, pennon_error *error);
    void (*close)(pn_upload *upload);
    /* *outcome starts as PN_NOT_CREATED. */
    pennon_status (*put_if_absent)(pn_store *store, const char *location, pn_bytes content,
                                   pn_outcome *outcome, pennon_error *error);
    pennon_status (*put)(pn_store *store, const char *location, pn_bytes content,
                         pennon_error *error);
    /* Its messages name the location. */
    /* May be NULL, where `put` costs no more. */
    pennon_status (*put_unsynced)(pn_store *store, const char *location, pn_bytes content,
                                  pennon_error *error);
    pennon_status (*delete_files)(pn_store *store, const char *const *locations, size_t count,
                                  pennon_error *error);
    pennon_status (*delete_tree)(pn_store *store, const char *directory, pennon_error *error);
    pennon_status (*walk)(pn_store *store, const char *directory, pn_file_fn visit, void *user,
                          pennon_error *error);
};

extern const pn_write_backend pn_local_write_backend, pn_remote_write_backend;

/* Passes any status through, with the location in front of a failure's message. */
PN_STATUS pn_error_at(const char *location, pennon_status status, pennon_error *error);

/* Manifests, refs and deletion files are read whole. */
enum { PN_LARGEST_WHOLE_FILE = 1 << 30 };

#endif
