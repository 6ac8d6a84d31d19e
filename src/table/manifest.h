/* The manifest: the one file that describes a version. */
#ifndef PN_TABLE_MANIFEST_H
#define PN_TABLE_MANIFEST_H

#include "table/snapshot.h"

/* Its plain facts. The bytes point into the file's. */
typedef struct pn_manifest {
    const char *location; /* set by whoever read the file */
    pn_bytes message;
    uint64_t version;
    int64_t committed_ns;
    uint64_t reader_flags;
    pn_bytes writer_library, writer_release;
    pn_bytes branch;
    bool has_indexes;
    uint64_t index_section;
    size_t fragment_count;
    size_t base_count;
} pn_manifest;

PN_STATUS pn_manifest_parse(pn_bytes file, pn_manifest *out, pennon_error *error);

/* Fills in the rest of a snapshot that has its context, store, locations, version and the file that
 * `manifest` was parsed from. Reads other files only for the counts that old manifests lack. */
PN_STATUS pn_manifest_describe(const pn_manifest *manifest, pn_snapshot *snapshot,
                               pennon_error *error);

/* The IndexSection message. False if there is none, or if it lies outside the file. */
bool pn_manifest_index_section(const pn_snapshot *snapshot, pn_bytes *out);

/* The live rows of another version of `sibling`'s branch. */
PN_STATUS pn_manifest_count_rows(const pn_manifest *manifest, const pn_snapshot *sibling,
                                 uint64_t *out, pennon_error *error);

#endif
