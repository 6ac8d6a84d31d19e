/* Building and dropping indexes.
 *
 * Each call commits one version, as those of write.h do, and opens it as *out unless `out` is NULL.
 * After a failure the files that it wrote are gone, unless the status is PENNON_OUTCOME_UNKNOWN. */
#ifndef PENNON_INDEX_H
#define PENNON_INDEX_H

#include "pennon/dataset.h"

PENNON_BEGIN_DECLS

/* The strings last for the call. */
typedef struct pennon_index_progress {
    uint64_t struct_size;
    const char *index; /* its name */
    const char *stage; /* such as "reading"; the wording may change */
    uint64_t done;     /* of `total` steps of this stage */
    uint64_t total;
} pennon_index_progress;

/* Called on the calling thread, about every 50 ms. Returning anything but 0 cancels the call. */
typedef int (*pennon_index_poll_fn)(void *user, const pennon_index_progress *progress);

typedef struct pennon_index_options {
    uint64_t struct_size;
    const char *name; /* NULL: the column's, with "_idx" after it */
    uint64_t replace; /* not 0: an index of that name is replaced; otherwise it is an error */
    /* By Lance's names, such as {"num_partitions", "256"}. One that the type lacks is an error. */
    const pennon_option *settings;
    uint64_t setting_count;
    pennon_index_poll_fn poll;
    void *poll_user;
} pennon_index_options;
#define PENNON_INDEX_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_index_options) }

/* Indexes a column, or a field inside structs ("a.b"), in the dataset's version. `type` is Lance's
 * name, such as "BTREE" or "IVF_PQ", in any letter case. `options` may be NULL. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_create_index(
    pennon_dataset *dataset, const char *column, const char *type,
    const pennon_index_options *options, pennon_dataset **out, pennon_error *error);

typedef struct pennon_update_indexes_options {
    uint64_t struct_size;
    /* Told of each index that lacks rows and is left as it is, and why. May be NULL. */
    void (*on_skipped)(void *user, const char *index, const char *reason);
    pennon_index_poll_fn poll;
    void *user; /* for both */
} pennon_update_indexes_options;
#define PENNON_UPDATE_INDEXES_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_update_indexes_options) }

/* Adds to each index the rows that it lacks in the latest version, without training it again. If
 * there are none, nothing is committed, and *out is that version. `options` may be NULL. */
PENNON_API PENNON_NODISCARD pennon_status
pennon_dataset_update_indexes(pennon_dataset *dataset, const pennon_update_indexes_options *options,
                              pennon_dataset **out, pennon_error *error);

/* Of any type. Its files stay for the older versions, until those are cleaned up. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_drop_index(pennon_dataset *dataset,
                                                                    const char *name,
                                                                    pennon_dataset **out,
                                                                    pennon_error *error);

PENNON_END_DECLS

#endif
