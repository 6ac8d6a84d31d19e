/* Writes batches in the Arrow IPC stream format, for programs that link no Arrow library. */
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

PENNON_END_DECLS

#endif
