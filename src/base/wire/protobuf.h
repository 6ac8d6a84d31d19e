/* Reading protobuf wire data, one field at a time and in place:
 *
 *   pn_cursor in = pn_cursor_over(message);
 *   for (pn_proto_field field; pn_proto_next(&in, &field);) {
 *       if (field.number == 1) id = field.value;
 *       if (field.number == 2) name = field.bytes;
 *   }
 *   if (in.overrun) return pn_corrupt(...);
 *
 * A field of an unexpected wire type reads as zero or as empty. */
#ifndef PN_BASE_WIRE_PROTOBUF_H
#define PN_BASE_WIRE_PROTOBUF_H

#include "base/cursor.h"

typedef struct pn_proto_field {
    uint64_t number;
    uint64_t value;   /* a varint or a fixed-width number */
    pn_bytes bytes;   /* a string, a message or packed numbers */
    pn_bytes varints; /* the values of a repeated integer field, whether packed or given singly */
} pn_proto_field;

/* False at the end of the message, and on malformed data, which sets in->overrun. */
bool pn_proto_next(pn_cursor *in, pn_proto_field *field);

/* For small messages: at[n] becomes the last occurrence of field n, for every n below `count`, or
 * zero if there is none. False on malformed data. */
bool pn_proto_fields(pn_bytes message, pn_proto_field *at, size_t count);

/* The last occurrence of one field that is a string or a message; empty if there is none. */
pn_bytes pn_proto_bytes(pn_bytes message, uint64_t number);

/* How often field `number` occurs, and how many integers its occurrences hold. Both are for sizing
 * an array before the pass that fills it and that reports malformed data. */
size_t pn_proto_count(pn_bytes message, uint64_t number);
size_t pn_proto_count_varints(pn_bytes message, uint64_t number);

#endif
