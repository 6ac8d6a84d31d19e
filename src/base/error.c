#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"

/* Messages quote names from files and users, and end up on terminals and in Python strings. */
static void make_printable(char *message) {
    uint8_t *bytes = (uint8_t *)message;
    size_t size = strlen(message);
    for (size_t at = 0; at < size;) {
        size_t length = pn_utf8_sequence(bytes + at, size - at);
        bool c0 = (bytes[at] < 0x20 && bytes[at] != '\n') || bytes[at] == 0x7f;
        bool c1 = length == 2 && bytes[at] == 0xc2 && bytes[at + 1] < 0xa0;
        if (length == 0 || c0 || c1) {
            bytes[at++] = '?';
        } else {
            at += length;
        }
    }
}

static void end_message(pennon_error *error, int wanted) {
    if (wanted >= PENNON_MESSAGE_SIZE) memcpy(error->message + PENNON_MESSAGE_SIZE - 4, "...", 4);
    make_printable(error->message);
}

void pn_error_set(pennon_error *error, pennon_status status, pennon_reason reason,
                  const char *format, ...) {
    if (!error) return;
    char message[PENNON_MESSAGE_SIZE]; /* the arguments may point into the old message */
    va_list arguments;
    va_start(arguments, format);
    int wanted = vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    error->status = status;
    error->reason = reason;
    memcpy(error->message, message, strlen(message) + 1);
    end_message(error, wanted);
}

void pn_error_prefix(pennon_error *error, const char *format, ...) {
    if (!error) return;
    char context[PENNON_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    pn_error_set(error, error->status, error->reason, "%s: %s", context, error->message);
}

pennon_status pn_options_read(const void *given, void *ours, size_t size, pennon_error *error) {
    memset(ours, 0, size);
    if (!given) return PENNON_OK;
    uint64_t given_size = pn_load(given, sizeof given_size);
    if (given_size < sizeof given_size || given_size % 8 != 0 || given_size > 4096)
        return pn_invalid(error, "struct_size is not set; start options from their _INIT macro");
    for (size_t at = size; at < given_size; at++) {
        if (((const uint8_t *)given)[at] != 0)
            return pn_unsupported(error, PENNON_REASON_OPTION,
                                  "an option is set that Pennon " PENNON_VERSION " does not know");
    }
    memcpy(ours, given, pn_min(size, given_size));
    return PENNON_OK;
}

void pn_results_write(void *theirs, const void *ours, size_t size) {
    const size_t lead = sizeof(uint64_t);
    size_t shared = pn_min(size, pn_load(theirs, lead));
    if (shared > lead) memcpy((char *)theirs + lead, (const char *)ours + lead, shared - lead);
}

int pn_status_errno(pennon_status status) {
    switch (status) {
    case PENNON_OK: return 0;
    case PENNON_INVALID_ARGUMENT:
    case PENNON_SCHEMA_MISMATCH: return EINVAL;
    case PENNON_NOT_FOUND: return ENOENT;
    case PENNON_UNSUPPORTED: return ENOSYS;
    case PENNON_CANCELLED: return ECANCELED;
    case PENNON_OUT_OF_MEMORY: return ENOMEM;
    default: return EIO;
    }
}

const char *pennon_version(void) { return PENNON_VERSION; }

const char *pennon_status_name(pennon_status status) {
    static const char *const names[] = {
        [PENNON_OK] = "ok",
        [PENNON_INVALID_ARGUMENT] = "invalid_argument",
        [PENNON_NOT_FOUND] = "not_found",
        [PENNON_CORRUPT] = "corrupt",
        [PENNON_STORAGE] = "storage",
        [PENNON_SCHEMA_MISMATCH] = "schema_mismatch",
        [PENNON_UNSUPPORTED] = "unsupported",
        [PENNON_CANCELLED] = "cancelled",
        [PENNON_OUT_OF_MEMORY] = "out_of_memory",
        [PENNON_CONFLICT] = "conflict",
        [PENNON_OUTCOME_UNKNOWN] = "outcome_unknown",
    };
    return (size_t)status < PN_COUNT(names) ? names[status] : "unknown";
}

const char *pennon_reason_name(pennon_reason reason) {
    static const char *const names[] = {
        [PENNON_REASON_NONE] = "none",
        [PENNON_REASON_FILE_VERSION] = "file_version",
        [PENNON_REASON_FEATURE_FLAG] = "feature_flag",
        [PENNON_REASON_TYPE] = "type",
        [PENNON_REASON_ENCODING] = "encoding",
        [PENNON_REASON_STORAGE_SCHEME] = "storage_scheme",
        [PENNON_REASON_FILTER] = "filter",
        [PENNON_REASON_FULL_TEXT_SEARCH] = "full_text_search",
        [PENNON_REASON_HYBRID_SEARCH] = "hybrid_search",
        [PENNON_REASON_DESCRIPTOR_VERSION] = "descriptor_version",
        [PENNON_REASON_OPTION] = "option",
        [PENNON_REASON_LIMIT] = "limit",
        [PENNON_REASON_ROW_SIZE] = "row_size",
        [PENNON_REASON_TABLE_FORMAT] = "table_format",
    };
    return (size_t)reason < PN_COUNT(names) ? names[reason] : "unknown";
}
