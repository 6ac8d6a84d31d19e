/* Reading the one kind of Arrow IPC file that tables hold: a column of row numbers. */
#ifndef PN_ARROW_IPC_FILE_READ_H
#define PN_ARROW_IPC_FILE_READ_H

#include "base/buffer.h"

/* Appends the file's only column, of 32-bit integers without nulls, plain or compressed with zstd.
 * More than `most` values are PENNON_CORRUPT. */
PN_STATUS pn_ipc_read_integers(pn_bytes file, uint64_t most, pn_buffer *out, pennon_error *error);

#endif
