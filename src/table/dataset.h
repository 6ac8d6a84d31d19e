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

#endif
