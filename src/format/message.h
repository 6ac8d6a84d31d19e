/* Deriving one protobuf message from another without loss: whatever is not changed on purpose is
 * copied byte for byte, be it known or not. */
#ifndef PN_FORMAT_MESSAGE_H
#define PN_FORMAT_MESSAGE_H

#include "base/alloc.h"
#include "base/wire/protobuf.h"
#include "base/wire/protobuf_write.h"

/* An entry of a map. */
enum { PN_MAP_KEY = 1, PN_MAP_VALUE = 2 };

/* A set of field numbers below 64, or of feature flags. */
#define PN_BIT(number) ((uint64_t)1 << (number))

/* As pn_proto_next(), and *wire is the whole field. */
static inline bool pn_message_next(pn_cursor *in, pn_proto_field *field, pn_bytes *wire) {
    wire->data = in->next;
    const size_t left = in->left;
    const bool has_field = pn_proto_next(in, field);
    wire->size = left - in->left;
    return has_field;
}

/* Copies a well-formed message, but for the fields in a set. */
void pn_put_all_but(pn_proto_writer *out, pn_bytes message, uint64_t left_out);

/* Copies the fields `from` of a well-formed message, as fields `to`. */
void pn_put_renumbered(pn_proto_writer *out, pn_bytes message, uint32_t from, uint32_t to);

/* Copies a field that is a message, and gives it an integer `number` unless it has one. */
void pn_put_with_default(pn_proto_writer *out, const pn_proto_field *field, uint32_t number,
                         uint64_t value);

/* Checks a message that has been written, and copies it into an arena. */
PN_STATUS pn_message_keep(const pn_proto_writer *message, pn_arena *arena, pn_bytes *out,
                          pennon_error *error);

#endif
