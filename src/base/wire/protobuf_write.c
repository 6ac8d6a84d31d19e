#include "base/wire/protobuf_write.h"

enum { WIRE_VARINT = 0, WIRE_LENGTH = 2, LONGEST_VARINT = 10 };

static size_t encode_varint(uint64_t value, uint8_t *out) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) out[size++] = (uint8_t)(value | 0x80);
    out[size++] = (uint8_t)value;
    return size;
}

void pn_proto_put_raw(pn_proto_writer *out, pn_bytes wire) {
    if (!out->is_out_of_memory)
        out->is_out_of_memory =
            pn_buffer_append(&out->bytes, wire.data, wire.size, NULL) != PENNON_OK;
}

void pn_proto_put_varint(pn_proto_writer *out, uint64_t value) {
    uint8_t bytes[LONGEST_VARINT];
    pn_proto_put_raw(out, (pn_bytes){bytes, encode_varint(value, bytes)});
}

void pn_proto_put_uint(pn_proto_writer *out, uint32_t number, uint64_t value) {
    pn_proto_put_varint(out, (uint64_t)number << 3 | WIRE_VARINT);
    pn_proto_put_varint(out, value);
}

void pn_proto_put_nonzero(pn_proto_writer *out, uint32_t number, uint64_t value) {
    if (value) pn_proto_put_uint(out, number, value);
}

void pn_proto_put_bytes(pn_proto_writer *out, uint32_t number, pn_bytes value) {
    pn_proto_put_varint(out, (uint64_t)number << 3 | WIRE_LENGTH);
    pn_proto_put_varint(out, value.size);
    pn_proto_put_raw(out, value);
}

void pn_proto_put_text(pn_proto_writer *out, uint32_t number, const char *value) {
    pn_proto_put_bytes(out, number, pn_bytes_of(value));
}

/* One byte is left for the length. The content of a longer message moves up when it ends. */
size_t pn_proto_begin(pn_proto_writer *out, uint32_t number) {
    pn_proto_put_bytes(out, number, (pn_bytes){0});
    return out->bytes.size;
}

void pn_proto_end(pn_proto_writer *out, size_t begun) {
    uint8_t length[LONGEST_VARINT];
    const size_t size = out->bytes.size - begun, length_size = encode_varint(size, length);
    pn_proto_put_raw(out, (pn_bytes){length, length_size - 1});
    if (out->is_out_of_memory) return;
    uint8_t *content = out->bytes.data + begun;
    if (length_size > 1) memmove(content + length_size - 1, content, size);
    memcpy(content - 1, length, length_size);
}
