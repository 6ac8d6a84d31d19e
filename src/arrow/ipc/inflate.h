/* A buffer of a compressed batch. Unless it is empty, it is its plain size as an i64 and then an
 * LZ4 or a zstd frame; or -1 and then the plain bytes. */
#ifndef PN_ARROW_IPC_INFLATE_H
#define PN_ARROW_IPC_INFLATE_H

#include "base/buffer.h"

enum { PN_IPC_LZ4, PN_IPC_ZSTD };

/* Appends the plain bytes. Memory is taken as they come, whatever size is stated. */
PN_STATUS pn_ipc_inflate(uint64_t codec, pn_bytes stored, pn_buffer *out, pennon_error *error);

#endif
