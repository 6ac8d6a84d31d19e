/* A transaction: the change that made a version. Other writers judge by it alone whether their own
 * change still applies. It lies in the manifest's file, and bare in _transactions/. */
#ifndef PN_FORMAT_TRANSACTION_H
#define PN_FORMAT_TRANSACTION_H

#include "base/error.h"

enum {
    PN_TRANSACTION_READ_VERSION = 1,
    PN_TRANSACTION_UUID = 2,       /* as text, with hyphens */
    PN_TRANSACTION_PROPERTIES = 4, /* a map of texts */
};

/* A merge with this property, whatever its value, has left the schema alone and only updated rows.
 * write/operations/update.c says why. It is parsed as an update whose `operation` is empty. */
#define PN_UPSERT_PROPERTY "pennon:upsert"

/* A transaction has one of these fields. */
typedef enum pn_transaction_kind {
    PN_TRANSACTION_UNKNOWN = 0,
    PN_TRANSACTION_APPEND = 100,
    PN_TRANSACTION_DELETE = 101,
    PN_TRANSACTION_OVERWRITE = 102, /* also creates */
    PN_TRANSACTION_CREATE_INDEX = 103,
    PN_TRANSACTION_REWRITE = 104, /* compaction */
    PN_TRANSACTION_MERGE = 105,   /* adds or casts columns */
    PN_TRANSACTION_RESTORE = 106,
    PN_TRANSACTION_RESERVE_FRAGMENTS = 107,
    PN_TRANSACTION_UPDATE = 108,
    PN_TRANSACTION_PROJECT = 109, /* drops or renames columns */
    PN_TRANSACTION_UPDATE_CONFIG = 110,
    PN_TRANSACTION_DATA_REPLACEMENT = 111,
    PN_TRANSACTION_UPDATE_MEM_WAL = 112,
    PN_TRANSACTION_CLONE = 113, /* also starts a branch */
    PN_TRANSACTION_UPDATE_BASES = 114,
    PN_TRANSACTION_DATA_OVERLAY = 115,
} pn_transaction_kind;

/* New fragments have no ids here. */
enum { PN_APPEND_FRAGMENTS = 1 };
enum { PN_OVERWRITE_FRAGMENTS = 1, PN_OVERWRITE_FIELDS = 2, PN_OVERWRITE_SCHEMA_METADATA = 3 };
enum { PN_CREATE_INDEX_ADDED = 1, PN_CREATE_INDEX_REMOVED = 2 }; /* IndexMetadata messages */
enum { PN_REWRITE_GROUPS = 3, PN_REWRITE_INDEXES = 4 };
enum { PN_REWRITE_GROUP_OLD = 1, PN_REWRITE_GROUP_NEW = 2 }; /* fragments, all with ids */
enum {
    PN_REWRITTEN_OLD_UUID = 1,
    PN_REWRITTEN_NEW_UUID = 2,
    PN_REWRITTEN_DETAILS = 3,
    PN_REWRITTEN_VERSION = 4,
    PN_REWRITTEN_FILES = 5,
};
enum { PN_RESERVE_COUNT = 1 };
enum { PN_RESTORE_VERSION = 1 };
enum { PN_DELETE_UPDATED = 1, PN_DELETE_REMOVED = 2 /* ids */ };
enum {
    PN_UPDATE_REMOVED = 1, /* ids */
    PN_UPDATE_UPDATED = 2,
    PN_UPDATE_NEW = 3,
    PN_UPDATE_ASSIGNED_FIELDS = 6, /* of the rows that moved */
};
enum {
    PN_MERGE_FRAGMENTS = 1, /* all of the table's */
    PN_MERGE_FIELDS = 2,
    PN_MERGE_SCHEMA_METADATA = 3,
    PN_MERGE_PRESERVES_NULLABILITY = 4,
};
enum { PN_PROJECT_FIELDS = 1, PN_PROJECT_PRESERVES_NULLABILITY = 2 };
enum {
    PN_CLONE_IS_SHALLOW = 1,
    PN_CLONE_SOURCE_BRANCH = 2,
    PN_CLONE_SOURCE_VERSION = 3,
    PN_CLONE_SOURCE_LOCATION = 4,
    PN_CLONE_BRANCH = 5,
};

/* The bytes point into the message. */
typedef struct pn_transaction {
    pn_bytes uuid;
    pn_transaction_kind kind;
    pn_bytes operation; /* the message of that kind */
    /* Rows that were written for the earlier schema may not fit the one that it leaves. */
    bool may_invalidate_rows;
} pn_transaction;

PN_STATUS pn_transaction_parse(pn_bytes message, pn_transaction *out, pennon_error *error);

/* Such as "append"; NULL for an unknown kind. The overwrite that made version 1 is "create". */
const char *pn_transaction_name(pn_transaction_kind kind, uint64_t version);

#endif
