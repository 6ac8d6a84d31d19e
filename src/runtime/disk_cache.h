/* Parts of remote files that never change, kept in a local folder that processes share.
 *
 * Nothing in it is trusted, and nothing that goes wrong with it is an error: bytes that are
 * missing, torn or cannot be written are fetched instead. */
#ifndef PN_RUNTIME_DISK_CACHE_H
#define PN_RUNTIME_DISK_CACHE_H

#include "base/error.h"

typedef struct pn_disk_cache pn_disk_cache;

/* Files are stored in blocks of this many bytes, each whole or not at all. */
enum { PN_DISK_BLOCK = 4064 };

/* Uses a folder in `path` that is this user's alone, and makes what is missing. A `limit` of 0 is
 * the default. The cache takes over `former`, which may be NULL, since reads may still be using it.
 */
PN_STATUS pn_disk_cache_open(const char *path, uint64_t limit, pn_disk_cache *former,
                             pn_disk_cache **out, pennon_error *error);
void pn_disk_cache_close(pn_disk_cache *cache);
void pn_disk_cache_set_limit(pn_disk_cache *cache, uint64_t bytes);

/* One remote file's share of the cache. {0} has none, and holds nothing. */
typedef struct pn_disk_entry {
    pn_disk_cache *cache;
    uint64_t name[2]; /* a digest of all that identifies the file */
    /* For reading, which is for one thread at a time. Each column of a take passes through all
     * of a file's segments again, so several stay open. */
    struct pn_open_segment {
        bool is_open;
        int descriptor;
        uint64_t number;
    } segments[4];
} pn_disk_entry;

/* Fills the start of a range for as far as the cache has it, and returns how many bytes that is. */
size_t pn_disk_entry_read(pn_disk_entry *entry, uint64_t offset, size_t size, void *into);
/* Whether all of a range seems to be there, without reading it. */
bool pn_disk_entry_has(pn_disk_entry *entry, uint64_t offset, uint64_t size);
/* For any thread. The bytes start with a block, and end with one or with the file. */
void pn_disk_entry_write(const pn_disk_entry *entry, uint64_t offset, pn_bytes bytes);

/* The file's size, for one that no manifest gives it for; 0 if it is not known. */
uint64_t pn_disk_entry_size(const pn_disk_entry *entry);
void pn_disk_entry_note_size(const pn_disk_entry *entry, uint64_t size);

void pn_disk_entry_release(pn_disk_entry *entry);

#endif
