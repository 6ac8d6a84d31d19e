/* Feature flags. A manifest has one word of them for readers and one for writers, and whoever lacks
 * a feature in its word must leave the table alone. */
#ifndef PN_FORMAT_FLAGS_H
#define PN_FORMAT_FLAGS_H

#include "base/error.h"

enum {
    PN_FLAG_DELETION_FILES = 1 << 0,
    PN_FLAG_STABLE_ROW_IDS = 1 << 1,
    PN_FLAG_FORMAT_2 = 1 << 2,
    PN_FLAG_CONFIGURATION = 1 << 3,
    PN_FLAG_BASE_PATHS = 1 << 4,
    PN_FLAG_NO_TRANSACTION_FILE = 1 << 5,
    PN_FLAG_OVERLAYS = 1 << 6,
    PN_FLAG_COVERING_INDEXES = 1 << 7,
    PN_FLAG_MIXED_FORMATS = 1 << 8,
    PN_FLAG_REUSE_WITH_ROW_IDS = 1 << 9,
    PN_FLAG_REUSE_TRANSITIONS = 1 << 10,
    PN_FLAG_LINEAGE_COLUMNS = 1 << 11,
    PN_FLAG_FRAGMENT_TREE = 1 << 12,
    PN_FLAG_INDEPENDENT_COVERING = 1 << 13,
    PN_FLAG_MANAGED_BLOBS = 1 << 14,
    PN_FLAG_UNIQUE_FIELD_IDS = 1 << 15,
    PN_FLAG_ZONE_SEEDS = 1 << 16,
    PN_FLAG_CLUSTERING = 1 << 17,
    PN_FLAG_ADDRESS_INDEXES = 1 << 18,
    PN_FLAG_INLINE_DELETIONS = 1 << 19,

    /* Some of these concern only writers or indexes, and ask nothing of a scan. */
    PN_FLAGS_READ = ((1 << 20) - 1) & ~(PN_FLAG_OVERLAYS | PN_FLAG_FRAGMENT_TREE),
    /* Those that stay right where fragments and indexes are copied, and plain fragments added. */
    PN_FLAGS_COPIED = PN_FLAGS_READ & ~(PN_FLAG_REUSE_WITH_ROW_IDS | PN_FLAG_LINEAGE_COLUMNS |
                                        PN_FLAG_INDEPENDENT_COVERING),
    /* Once set, they outlast an overwrite and a restore. */
    PN_FLAGS_STICKY = PN_FLAG_MIXED_FORMATS | PN_FLAG_REUSE_TRANSITIONS | PN_FLAG_MANAGED_BLOBS |
                      PN_FLAG_UNIQUE_FIELD_IDS | PN_FLAG_ZONE_SEEDS,
};

/* Both name the first feature that is refused. `action` is such as "append to". */
PN_STATUS pn_flags_check_readable(uint64_t flags, pennon_error *error);
PN_STATUS pn_flags_check_writable(uint64_t flags, uint64_t accepted, const char *action,
                                  pennon_error *error);

#endif
