/* A fragment, as manifests and transactions hold it. */
#ifndef PN_FORMAT_FRAGMENT_H
#define PN_FORMAT_FRAGMENT_H

#include "base/wire/protobuf_write.h"

/* DataFragment. Row ids, update versions and creation versions each have three forms: a sequence in
 * the message, a file of their own, and a hidden column. */
enum {
    PN_FRAGMENT_ID = 1,
    PN_FRAGMENT_FILES = 2,
    PN_FRAGMENT_DELETIONS = 3,
    PN_FRAGMENT_PHYSICAL_ROWS = 4,
    PN_FRAGMENT_ROW_IDS = 5,
    PN_FRAGMENT_ROW_IDS_FILE = 6,
    PN_FRAGMENT_UPDATED_AT = 7,
    PN_FRAGMENT_UPDATED_AT_FILE = 8,
    PN_FRAGMENT_CREATED_AT = 9,
    PN_FRAGMENT_CREATED_AT_FILE = 10,
    PN_FRAGMENT_OVERLAYS = 11,
    PN_FRAGMENT_ROW_IDS_COLUMN = 12,
    PN_FRAGMENT_UPDATED_AT_COLUMN = 13,
    PN_FRAGMENT_CREATED_AT_COLUMN = 14,
};

/* DataFile. Without a base, it lies in data/ of the branch. */
enum {
    PN_DATA_FILE_PATH = 1,
    PN_DATA_FILE_FIELDS = 2,
    PN_DATA_FILE_COLUMNS = 3, /* of each of those fields */
    PN_DATA_FILE_MAJOR = 4,
    PN_DATA_FILE_MINOR = 5,
    PN_DATA_FILE_SIZE = 6,
    PN_DATA_FILE_BASE = 7,
};

/* DeletionFile. Without a base, it lies in _deletions/ of the branch. */
enum {
    PN_DELETIONS_KIND = 1,
    PN_DELETIONS_READ_VERSION = 2,
    PN_DELETIONS_ID = 3,
    PN_DELETIONS_ROWS = 4,
    PN_DELETIONS_BASE = 7,
    PN_DELETIONS_BITMAP = 8, /* instead of a file */
};

enum { PN_DELETIONS_ARROW = 0, PN_DELETIONS_ROARING = 1 };
/* From the branch's directory, the fragment's id, the read version, the id, and "arrow" or "bin".
 */
#define PN_DELETIONS_PATH "%s/_deletions/%" PRIu32 "-%" PRIu64 "-%" PRIu64 ".%s"

/* A data file that has been written, and that no version names yet. */
typedef struct pn_new_file {
    const char *path; /* below data/ */
    uint64_t size;
    size_t column_count;
    const int32_t *field_ids; /* of column 0, 1 and so on */
} pn_new_file;

typedef struct pn_new_fragment {
    uint64_t rows; /* from 1 to 2^32 - 1 */
    size_t file_count;
    const pn_new_file *files;
} pn_new_fragment;

/* What a commit gives a new fragment, anew on each attempt. */
typedef struct pn_fragment_place {
    uint32_t id;
    uint64_t first_row_id;
    uint64_t version; /* that creates its rows; 0 without stable row ids */
} pn_fragment_place;

/* One of the files of a fragment that is being put. */
void pn_put_data_file(pn_proto_writer *out, const pn_new_file *file, uint32_t minor);

/* As field `number`, with files of format 2.`minor`. In a transaction `place` is all zero. */
void pn_put_new_fragment(pn_proto_writer *out, uint32_t number, const pn_new_fragment *fragment,
                         uint32_t minor, pn_fragment_place place);

/* A stored fragment as field `number`, with `base` given to each file that has none. */
void pn_put_fragment_in_base(pn_proto_writer *out, uint32_t number, pn_bytes fragment,
                             uint32_t base);

#endif
