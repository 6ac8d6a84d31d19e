/* Writes Arrow IPC streams, and reads streams and files, for programs that link no Arrow library.
 */
#ifndef PENNON_IPC_H
#define PENNON_IPC_H

#include "pennon/arrow_c.h"
#include "pennon/status.h"

PENNON_BEGIN_DECLS

typedef struct pennon_ipc_writer pennon_ipc_writer;

/* Takes all `size` bytes and returns 0, or returns an errno value. */
typedef int (*pennon_write_fn)(void *user, const void *bytes, size_t size);

/* Writes the schema message. `schema` stays the caller's. */
PENNON_API PENNON_NODISCARD pennon_status pennon_ipc_writer_open(const struct ArrowSchema *schema,
                                                                 pennon_write_fn write, void *user,
                                                                 pennon_ipc_writer **out,
                                                                 pennon_error *error);
/* `batch` has offset 0 at every level, as this library's batches do, and stays the caller's. A
 * dictionary is written again when it differs from the last batch's. After a failure the writer can
 * only be closed. */
PENNON_API PENNON_NODISCARD pennon_status pennon_ipc_writer_write(pennon_ipc_writer *writer,
                                                                  const struct ArrowArray *batch,
                                                                  pennon_error *error);
/* Writes the end-of-stream marker. */
PENNON_API PENNON_NODISCARD pennon_status pennon_ipc_writer_finish(pennon_ipc_writer *writer,
                                                                   pennon_error *error);
PENNON_API void pennon_ipc_writer_close(pennon_ipc_writer *writer);

/* Reads at most `size` bytes, sets *got, which is 0 only at the end, and returns 0; or returns an
 * errno value. */
typedef int (*pennon_read_fn)(void *user, void *into, size_t size, size_t *got);

/* Reads the schema at once, and each batch when *out is asked for it; `read` and `user` are kept
 * until *out is released. Batches are checked, and own their memory. A stream that lacks its
 * end-of-stream marker fails there. Batches may be compressed, and views of strings and of bytes
 * become the plain types. Dictionary deltas and types that no table has are PENNON_UNSUPPORTED. */
PENNON_API PENNON_NODISCARD pennon_status pennon_ipc_read(pennon_read_fn read, void *user,
                                                          struct ArrowArrayStream *out,
                                                          pennon_error *error);

/* How the Arrow IPC file format starts. */
#define PENNON_IPC_FILE_MAGIC "ARROW1"

/* As pennon_read_fn, from a position. */
typedef int (*pennon_read_at_fn)(void *user, uint64_t offset, void *into, size_t size, size_t *got);

/* As pennon_ipc_read(), for `size` bytes in the file format. */
PENNON_API PENNON_NODISCARD pennon_status pennon_ipc_read_file(pennon_read_at_fn read_at,
                                                               void *user, uint64_t size,
                                                               struct ArrowArrayStream *out,
                                                               pennon_error *error);

PENNON_END_DECLS

#endif
