/* The inside of a pennon_dataset: a snapshot, and the shape that its user declared. */
#ifndef PN_TABLE_DATASET_H
#define PN_TABLE_DATASET_H

#include "table/snapshot.h"

struct pennon_dataset {
    pn_refs refs;
    pn_arena arena;
    pn_snapshot *snapshot;
    const struct pn_entry *entry; /* NULL unless a catalog named the table */
    const pn_field *declared;     /* NULL if none was */
    pennon_dataset *declarer;     /* the dataset that holds `declared`, if that is another */
    bool is_pinned;               /* it was opened by version, tag or time */
    atomic_bool is_readable; /* a plan has found every data file to be of a format that we read */
    size_t storage_option_count;
    const pennon_option *storage_options;
    const char *file_formats, *public_uri; /* for pennon_dataset_describe() */
};

static inline bool pn_is_pin(const pennon_open_options *options) {
    return options->version || options->tag || options->has_as_of;
}

/* A dataset of the snapshot, which it retains, with the storage options of that one's store. It has
 * the declared schema of `like`, which may be NULL, and fails if the snapshot does not meet that.
 */
PN_STATUS pn_dataset_create(pn_snapshot *snapshot, pennon_dataset *like, pennon_dataset **out,
                            pennon_error *error);

#endif
