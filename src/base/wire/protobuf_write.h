/* Writing protobuf wire data. A failure sticks, so one check follows a run of calls:
 *
 *   pn_proto_writer out = {0};
 *   pn_proto_put_uint(&out, FRAGMENT_ID, id);
 *   const size_t file = pn_proto_begin(&out, FRAGMENT_FILES);
 *   pn_proto_put_text(&out, DATA_FILE_PATH, path);
 *   pn_proto_end(&out, file);
 *   status = pn_proto_check(&out, error);
 *   ...
 *   pn_buffer_release(&out.bytes); */
#ifndef PN_BASE_WIRE_PROTOBUF_WRITE_H
#define PN_BASE_WIRE_PROTOBUF_WRITE_H

#include "base/buffer.h"

typedef struct pn_proto_writer {
    pn_buffer bytes;
    bool is_out_of_memory;
} pn_proto_writer;

/* A varint field, zero included. An int32 or an int64 is passed as (uint64_t)(int64_t)value. */
void pn_proto_put_uint(pn_proto_writer *out, uint32_t number, uint64_t value);
/* The same for a field whose absence means zero. */
void pn_proto_put_nonzero(pn_proto_writer *out, uint32_t number, uint64_t value);
/* A string or a message, even an empty one. */
void pn_proto_put_bytes(pn_proto_writer *out, uint32_t number, pn_bytes value);
void pn_proto_put_text(pn_proto_writer *out, uint32_t number, const char *value);

/* What is put between these two is a nested message, or packed numbers. */
size_t pn_proto_begin(pn_proto_writer *out, uint32_t number);
void pn_proto_end(pn_proto_writer *out, size_t begun);

/* Without a field number: one of several packed numbers, and bytes that are wire data already. */
void pn_proto_put_varint(pn_proto_writer *out, uint64_t value);
void pn_proto_put_raw(pn_proto_writer *out, pn_bytes wire);

static inline PN_STATUS pn_proto_check(const pn_proto_writer *out, pennon_error *error) {
    return out->is_out_of_memory ? pn_out_of_memory(error) : PENNON_OK;
}

#endif
