#include "format/message.h"

/* Neighbours are copied together, since nearly all of a manifest is one run of fragments. */
void pn_put_all_but(pn_proto_writer *out, pn_bytes message, uint64_t left_out) {
    pn_cursor in = pn_cursor_over(message);
    pn_bytes wire, run = {message.data, 0};
    for (pn_proto_field field; pn_message_next(&in, &field, &wire);) {
        if (field.number < 64 && (left_out & PN_BIT(field.number))) {
            pn_proto_put_raw(out, run);
            run = (pn_bytes){in.next, 0};
        } else {
            run.size += wire.size;
        }
    }
    pn_proto_put_raw(out, run);
}

void pn_put_renumbered(pn_proto_writer *out, pn_bytes message, uint32_t from, uint32_t to) {
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == from) pn_proto_put_bytes(out, to, field.bytes);
    }
}

void pn_put_with_default(pn_proto_writer *out, const pn_proto_field *field, uint32_t number,
                         uint64_t value) {
    const size_t begun = pn_proto_begin(out, (uint32_t)field->number);
    pn_proto_put_raw(out, field->bytes);
    if (pn_proto_count(field->bytes, number) == 0) pn_proto_put_uint(out, number, value);
    pn_proto_end(out, begun);
}

pennon_status pn_message_keep(const pn_proto_writer *message, pn_arena *arena, pn_bytes *out,
                              pennon_error *error) {
    PN_TRY(pn_proto_check(message, error));
    out->data = (const uint8_t *)pn_arena_copy(arena, message->bytes.data, message->bytes.size);
    out->size = message->bytes.size;
    return out->data ? PENNON_OK : pn_out_of_memory(error);
}
