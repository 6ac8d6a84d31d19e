/* The indexes of a version, as its manifest file lists them. */
#ifndef PN_FORMAT_INDEX_H
#define PN_FORMAT_INDEX_H

#include "base/cursor.h"
#include "base/wire/protobuf_write.h"

/* IndexSection. Entries with one name are the segments of one index. */
enum { PN_INDEX_SECTION_ENTRIES = 1 };

/* IndexMetadata. Without a base, its files lie in _indices/UUID/ of the branch. */
enum {
    PN_INDEX_ENTRY_UUID = 1,
    PN_INDEX_ENTRY_FIELDS = 2,
    PN_INDEX_ENTRY_NAME = 3,
    PN_INDEX_ENTRY_READ_VERSION = 4, /* that it was built from */
    PN_INDEX_ENTRY_FRAGMENTS = 5,    /* a Roaring bitmap of ids */
    PN_INDEX_ENTRY_DETAILS = 6,      /* an Any */
    PN_INDEX_ENTRY_VERSION = 7,
    PN_INDEX_ENTRY_CREATED_MS = 8,
    PN_INDEX_ENTRY_BASE = 9,
    PN_INDEX_ENTRY_FILES = 10,
    /* Empty, and Pennon's own. Lance drops it with its next commit, so it shows that no release of
     * Lance has handled the entry. */
    PN_INDEX_ENTRY_BY_PENNON = 0x7065,
};

enum { PN_INDEX_UUID_BYTES = 1 };
enum { PN_INDEX_FILE_NAME = 1, PN_INDEX_FILE_SIZE = 2 };
enum { PN_INDEX_DETAILS_TYPE = 1, PN_INDEX_DETAILS_MESSAGE = 2 };

/* The next or the first entry of that name. False if there is none. */
bool pn_index_section_next(pn_cursor *section, const char *name, pn_bytes *entry);
bool pn_index_section_find(pn_bytes section, const char *name, pn_bytes *entry);

/* A stored section, with `base` given to each entry that has none. False if it is malformed. */
bool pn_put_indexes_in_base(pn_proto_writer *out, pn_bytes section, uint32_t base);

#endif
