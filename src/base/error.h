/* Reporting failures. Each macro fills `error`, which may be NULL, and yields its status:
 *
 *   if (size > limit) return pn_corrupt(error, "a chunk of %zu bytes is too long", size);
 *
 * Messages start in lower case and have no full stop, since callers put their context in front. */
#ifndef PN_BASE_ERROR_H
#define PN_BASE_ERROR_H

#include "base/common.h"
#include "pennon/status.h"

#define PN_STATUS PENNON_NODISCARD pennon_status

#define PN_TRY(call)                                \
    do {                                            \
        pennon_status pn_tried = (call);            \
        if (pn_tried != PENNON_OK) return pn_tried; \
    } while (0)

/* Control characters other than line ends, and bytes that are not UTF-8, become '?'. */
PN_PRINTF(4, 5)
void pn_error_set(pennon_error *error, pennon_status status, pennon_reason reason,
                  const char *format, ...);
PN_PRINTF(2, 3) void pn_error_prefix(pennon_error *error, const char *format, ...);

#define pn_fail(error, status, ...) \
    (pn_error_set(error, status, PENNON_REASON_NONE, __VA_ARGS__), status)
#define pn_invalid(error, ...) pn_fail(error, PENNON_INVALID_ARGUMENT, __VA_ARGS__)
#define pn_not_found(error, ...) pn_fail(error, PENNON_NOT_FOUND, __VA_ARGS__)
#define pn_corrupt(error, ...) pn_fail(error, PENNON_CORRUPT, __VA_ARGS__)
#define pn_out_of_memory(error) pn_fail(error, PENNON_OUT_OF_MEMORY, "out of memory")
#define pn_unsupported(error, reason, ...) \
    (pn_error_set(error, PENNON_UNSUPPORTED, reason, __VA_ARGS__), PENNON_UNSUPPORTED)

/* Puts "context: " in front of a failure's message and passes any status through. `status` is
 * evaluated twice, so pass a variable. */
#define pn_error_add_context(error, status, ...) \
    ((status) == PENNON_OK ? PENNON_OK : (pn_error_prefix(error, __VA_ARGS__), (status)))

/* For an ArrowArrayStream: the values that Arrow libraries turn into their own kinds of error. */
int pn_status_errno(pennon_status status);

/* Copies a caller's size-led options struct, or NULL, into our own of `size` bytes. Fields that an
 * older caller lacks become zero; fields of a newer caller must be zero. */
PN_STATUS pn_options_read(const void *given, void *ours, size_t size, pennon_error *error);

/* Copies our size-led struct into a caller's, as far as both reach. */
void pn_results_write(void *theirs, const void *ours, size_t size);

#endif
