#include "format/flags.h"

static const char *const NAMES[] = {
    "deletion files",
    "stable row ids",
    "files of format 2",
    "table configuration",
    "base paths",
    "no transaction files",
    "overlay files",
    "covering indexes",
    "mixed file versions",
    "a fragment reuse index with stable row ids",
    "a fragment reuse index with transitions",
    "row lineage in hidden columns",
    "a fragment tree",
    "independent covering fields",
    "managed blobs",
    "field ids that are never reused",
    "zone seeds in data files",
    "clustering and fragment metadata",
    "indexes of row addresses",
    "deletions inside the manifest",
};

static const char *name_of(unsigned bit) {
    return bit < PN_COUNT(NAMES) ? NAMES[bit] : "an unknown feature";
}

pennon_status pn_flags_check_readable(uint64_t flags, pennon_error *error) {
    flags &= ~(uint64_t)PN_FLAGS_READ;
    if (!flags) return PENNON_OK;
    const unsigned bit = (unsigned)__builtin_ctzll(flags);
    return pn_unsupported(error, PENNON_REASON_FEATURE_FLAG,
                          "the table uses %s (reader feature flag %" PRIu64
                          ", bit %u), which Pennon " PENNON_VERSION " does not read",
                          name_of(bit), (uint64_t)1 << bit, bit);
}

pennon_status pn_flags_check_writable(uint64_t flags, uint64_t accepted, const char *action,
                                      pennon_error *error) {
    flags &= ~accepted;
    if (!flags) return PENNON_OK;
    const unsigned bit = (unsigned)__builtin_ctzll(flags);
    return pn_unsupported(error, PENNON_REASON_FEATURE_FLAG,
                          "the table uses %s (writer feature flag %" PRIu64
                          ", bit %u), and Pennon " PENNON_VERSION " does not %s such a table",
                          name_of(bit), (uint64_t)1 << bit, bit, action);
}
