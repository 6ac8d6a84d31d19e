/* The manifest: the one file that describes a version.
 *
 *   in format 0.1, the values of dictionaries
 *   u32 size, an IndexSection message    if there are indexes
 *   u32 size, a Transaction message      unless it is only in _transactions/
 *   u32 CRC-32C, u32 size of the Manifest message, u64 version, "PENNONM1"     if Pennon wrote it
 *   u32 size, a Manifest message
 *   u64 position of that size, u16 major, u16 minor, "LANC"
 *
 * The CRC is that of all the other bytes of the file. It lies outside the message, so a writer that
 * carries unknown fields forward does not inherit it, and it counts only for a message of that size
 * and version. Other readers find each section by its position, and so never see it. */
#ifndef PN_FORMAT_MANIFEST_H
#define PN_FORMAT_MANIFEST_H

#include "format/field_mark.h"

enum {
    PN_MANIFEST_FIELDS = 1,
    PN_MANIFEST_FRAGMENTS = 2,
    PN_MANIFEST_VERSION = 3,
    PN_MANIFEST_AUXILIARY_AT = 4,
    PN_MANIFEST_SCHEMA_METADATA = 5,
    PN_MANIFEST_INDEXES_AT = 6,
    PN_MANIFEST_TIME = 7,
    PN_MANIFEST_TAG = 8,
    PN_MANIFEST_READER_FLAGS = 9,
    PN_MANIFEST_WRITER_FLAGS = 10,
    PN_MANIFEST_MAX_FRAGMENT_ID = 11, /* ever used or reserved; absent if none was */
    PN_MANIFEST_TRANSACTION_FILE = 12,
    PN_MANIFEST_WRITER = 13,
    PN_MANIFEST_NEXT_ROW_ID = 14,
    PN_MANIFEST_DATA_FORMAT = 15,
    PN_MANIFEST_CONFIGURATION = 16,
    PN_MANIFEST_BASES = 18,
    PN_MANIFEST_TABLE_METADATA = 19,
    PN_MANIFEST_BRANCH = 20,
    PN_MANIFEST_OLD_TRANSACTION_AT = 21, /* before Lance 14 */
    PN_MANIFEST_TRANSACTION_AT = 23,
    PN_MANIFEST_MAX_FIELD_ID = 24,   /* with PN_FLAG_UNIQUE_FIELD_IDS */
    PN_MANIFEST_FIELD_MARK = 0x7065, /* Pennon's own; see field_mark.h */
};

enum { PN_TIME_SECONDS = 1, PN_TIME_NANOSECONDS = 2 };
enum { PN_WRITER_LIBRARY = 1, PN_WRITER_RELEASE = 2, PN_WRITER_BUILD = 4 };
enum { PN_DATA_FORMAT_NAME = 1, PN_DATA_FORMAT_VERSION = 2 };
enum { PN_BASE_ID = 1, PN_BASE_NAME = 2, PN_BASE_IS_TABLE = 3, PN_BASE_LOCATION = 4 };

/* Its plain facts. The bytes point into the file's. */
typedef struct pn_manifest {
    const char *location; /* set by whoever read the file */
    pn_bytes file, message;
    uint64_t version;
    int64_t committed_ns;
    uint64_t reader_flags, writer_flags;
    pn_bytes writer_library, writer_release;
    /* The release of Lance that last handled the indexes, whose faults they may have; empty if that
     * was another library. Pennon copies indexes, and hands this on as its writer's build. */
    pn_bytes lance_release;
    pn_bytes data_format; /* such as "2.2"; empty in the oldest tables */
    pn_bytes branch;
    pn_bytes transaction_file;
    bool has_checksum, has_indexes, has_transaction;
    uint64_t index_section, transaction_section; /* positions in the file */
    size_t fragment_count, base_count;
    uint64_t next_fragment_id; /* as recorded, which the oldest writers did not */
    uint64_t next_row_id;
    bool has_max_field_id;
    int32_t max_field_id;
    pn_field_mark field_mark;
    pn_bytes field_mark_wire; /* the whole field of the message that holds it */
} pn_manifest;

/* Checks the CRC, if there is one. */
PN_STATUS pn_manifest_parse(pn_bytes file, pn_manifest *out, pennon_error *error);

/* The message at a position. False if it lies outside the file. */
bool pn_manifest_section(pn_bytes file, uint64_t position, pn_bytes *out);

/* A manifest in the making. It starts as pn_manifest_draft_of() gives it. */
typedef struct pn_manifest_draft {
    /* Its fields are carried forward, but for `left_out` and for those that the members below stand
     * for or that hold of one version only. NULL for a new table. */
    const pn_manifest *source;
    uint64_t left_out;
    pn_proto_writer added;   /* further fields */
    pn_proto_writer indexes; /* an IndexSection; empty for none */
    uint64_t version;
    int64_t committed_ns;
    uint64_t reader_flags, writer_flags;
    uint64_t next_fragment_id, next_row_id;
    bool has_max_field_id;
    int32_t max_field_id;
    pn_field_mark field_mark;
    pn_bytes transaction;
    const char *transaction_file;
} pn_manifest_draft;

/* With the flags and the counters of `source`, which may be NULL, but without its indexes. */
pn_manifest_draft pn_manifest_draft_of(const pn_manifest *source);
void pn_manifest_draft_release(pn_manifest_draft *draft);

/* The caller releases *file, also after a failure. */
PN_STATUS pn_manifest_write(const pn_manifest_draft *draft, pn_buffer *file, pennon_error *error);

#endif
