/* The messages of an Arrow IPC stream or file, one at a time and no longer compressed.
 *
 * A file's are found through its footer (file_read.c draws it), and come in the order of a stream:
 * the schema, the dictionaries, the batches. Polars writes them in another. */
#ifndef PN_ARROW_IPC_INPUT_H
#define PN_ARROW_IPC_INPUT_H

#include "arrow/ipc/flat_reader.h"
#include "base/buffer.h"
#include "pennon/ipc.h"

typedef struct pn_ipc_message {
    pn_buffer metadata, body;
    uint64_t tag;    /* a pn_ipc_tag; 0 at the end */
    uint64_t header; /* a position in `metadata`; for a dictionary, that of its records */
    uint64_t id;     /* of a dictionary */
} pn_ipc_message;

void pn_ipc_message_release(pn_ipc_message *message);

/* The caller sets `user`, and either `read` or both `read_at` and `size`. The rest starts as 0. */
typedef struct pn_ipc_input {
    void *user;
    pennon_read_fn read;
    pennon_read_at_fn read_at;
    uint64_t size, position;
    pn_buffer blocks; /* of a file: the u64 position of each message */
    size_t next_block;
} pn_ipc_input;

void pn_ipc_input_release(pn_ipc_input *input);

/* The first message, and each of the others. The caller releases *out, which starts as {0}, also
 * after a failure. */
PN_STATUS pn_ipc_input_schema(pn_ipc_input *input, pn_ipc_message *out, pennon_error *error);
PN_STATUS pn_ipc_input_next(pn_ipc_input *input, pn_ipc_message *out, pennon_error *error);

#define pn_ipc_malformed(error, what) pn_corrupt(error, "the Arrow stream is malformed: %s", what)

#endif
