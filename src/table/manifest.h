/* From a manifest to a snapshot. */
#ifndef PN_TABLE_MANIFEST_H
#define PN_TABLE_MANIFEST_H

#include "format/manifest.h"
#include "table/snapshot.h"

/* That of a snapshot, parsed again. */
PN_STATUS pn_manifest_of(const pn_snapshot *snapshot, pn_manifest *out, pennon_error *error);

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
