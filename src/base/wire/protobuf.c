#include "base/wire/protobuf.h"

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

PN_INLINE bool next_field(pn_cursor *in, pn_proto_field *field) {
    if (in->left == 0) return false;
    uint64_t key = pn_cursor_varint(in);
    const uint8_t *start = in->next;
    *field = (pn_proto_field){.number = key >> 3};
    switch (key & 7) {
    case WIRE_VARINT:
        field->value = pn_cursor_varint(in);
        field->varints = (pn_bytes){start, (size_t)(in->next - start)};
        break;
    case WIRE_BYTES:
        field->bytes = pn_cursor_bytes(in, pn_cursor_varint(in));
        field->varints = field->bytes;
        break;
    case WIRE_FIXED64: field->value = pn_cursor_u64le(in); break;
    case WIRE_FIXED32: field->value = pn_cursor_u32le(in); break;
    default: in->overrun = true;
    }
    if (field->number == 0) in->overrun = true;
    return !in->overrun;
}

bool pn_proto_next(pn_cursor *in, pn_proto_field *field) { return next_field(in, field); }

bool pn_proto_fields(pn_bytes message, pn_proto_field *at, size_t count) {
    memset(at, 0, count * sizeof *at);
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; next_field(&in, &field);) {
        if (field.number < count) at[field.number] = field;
    }
    return !in.overrun;
}

size_t pn_proto_count(pn_bytes message, uint64_t number) {
    size_t count = 0;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; next_field(&in, &field);) count += field.number == number;
    return count;
}

size_t pn_proto_count_varints(pn_bytes message, uint64_t number) {
    size_t count = 0;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; next_field(&in, &field);) {
        if (field.number != number) continue;
        for (pn_cursor values = pn_cursor_over(field.varints); values.left; count++)
            pn_cursor_varint(&values);
    }
    return count;
}

pn_bytes pn_proto_bytes(pn_bytes message, uint64_t number) {
    pn_bytes found = {message.data, 0};
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; next_field(&in, &field);) {
        if (field.number == number) found = field.bytes;
    }
    return found;
}
