/* Statuses, errors, and what the other headers share. */
#ifndef PENNON_STATUS_H
#define PENNON_STATUS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define PENNON_BEGIN_DECLS extern "C" {
#define PENNON_END_DECLS }
#else
#define PENNON_BEGIN_DECLS
#define PENNON_END_DECLS
#endif

#define PENNON_API __attribute__((visibility("default")))
#define PENNON_NODISCARD __attribute__((warn_unused_result))

#define PENNON_VERSION "0.1.0"

PENNON_BEGIN_DECLS

typedef enum pennon_status {
    PENNON_OK = 0,
    PENNON_INVALID_ARGUMENT = 1, /* the request is wrong: a malformed filter, an unknown column */
    PENNON_NOT_FOUND = 2,        /* no such table, version, tag, branch or file */
    PENNON_CORRUPT = 3,          /* stored bytes break the format */
    PENNON_STORAGE = 4,          /* a read or a write failed */
    PENNON_SCHEMA_MISMATCH = 5,  /* the table does not meet the declared schema */
    PENNON_UNSUPPORTED = 6,      /* valid, but not read by this library; see pennon_reason */
    PENNON_CANCELLED = 7,
    PENNON_OUT_OF_MEMORY = 8,
    PENNON_CONFLICT = 9,        /* another commit got in the way of this one, which was not made */
    PENNON_OUTCOME_UNKNOWN = 10 /* the commit may have been made; nothing was deleted */
} pennon_status;

/* Why something is unsupported, so that a host can hand the read to another reader. The numbers
 * and their names never change. */
typedef enum pennon_reason {
    PENNON_REASON_NONE = 0,
    PENNON_REASON_FILE_VERSION = 1,
    PENNON_REASON_FEATURE_FLAG = 2,
    PENNON_REASON_TYPE = 3,
    PENNON_REASON_ENCODING = 4,
    PENNON_REASON_STORAGE_SCHEME = 5,
    PENNON_REASON_FILTER = 6,
    PENNON_REASON_FULL_TEXT_SEARCH = 7,
    PENNON_REASON_HYBRID_SEARCH = 8,
    PENNON_REASON_DESCRIPTOR_VERSION = 9, /* a plan written by a later release */
    PENNON_REASON_OPTION = 10,            /* an option that this release does not know */
    PENNON_REASON_LIMIT = 11,             /* beyond a stated limit on nesting or size */
    PENNON_REASON_ROW_SIZE = 12,          /* one row does not fit an Arrow batch */
    PENNON_REASON_TABLE_FORMAT = 13       /* a catalog's table is not a Lance table */
} pennon_reason;

#define PENNON_MESSAGE_SIZE 2040

/* The caller owns it, usually on the stack. It means something only after a call has failed. */
typedef struct pennon_error {
    pennon_status status;
    pennon_reason reason; /* set with PENNON_UNSUPPORTED */
    char message[PENNON_MESSAGE_SIZE];
} pennon_error;

typedef struct pennon_option {
    const char *key;
    const char *value;
} pennon_option;

/* The version of the loaded library, which may be later than PENNON_VERSION. */
PENNON_API const char *pennon_version(void);

/* Stable lower-case names, such as "not_found" and "file_version". */
PENNON_API const char *pennon_status_name(pennon_status status);
PENNON_API const char *pennon_reason_name(pennon_reason reason);

PENNON_API void pennon_free(void *text);

PENNON_END_DECLS

#endif
