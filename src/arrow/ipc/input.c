#include "arrow/ipc/input.h"

#include <errno.h>

#include "arrow/ipc/inflate.h"
#include "arrow/ipc/message.h"

/* A stated size is believed only as far as bytes come. */
enum { FIRST_READ = 1 << 20 };

void pn_ipc_message_release(pn_ipc_message *message) {
    pn_buffer_release(&message->metadata);
    pn_buffer_release(&message->body);
}

void pn_ipc_input_release(pn_ipc_input *input) { pn_buffer_release(&input->blocks); }

static pennon_status cut_short(pennon_error *error) {
    return pn_corrupt(error, "the Arrow stream is cut short, as when its writer has failed");
}

static pennon_status read_exactly(pn_ipc_input *self, uint64_t size, pn_buffer *out,
                                  pennon_error *error) {
    out->size = 0;
    if (self->read_at && !pn_within(self->position, size, self->size)) return cut_short(error);
    PN_TRY(pn_buffer_reserve(out, self->read_at ? size : 1, error));
    while (out->size < size) {
        size_t wanted = pn_min(size - out->size, pn_max(out->size, FIRST_READ)), got = 0;
        PN_TRY(pn_buffer_reserve(out, wanted, error));
        uint8_t *into = pn_buffer_end(out);
        const int cause = self->read_at
                              ? self->read_at(self->user, self->position, into, wanted, &got)
                              : self->read(self->user, into, wanted, &got);
        if (cause)
            return pn_fail(error, cause == ECANCELED ? PENNON_CANCELLED : PENNON_STORAGE,
                           "cannot read the Arrow stream: %s", strerror(cause));
        if (got == 0) return cut_short(error);
        out->size += got;
        self->position += got;
    }
    return PENNON_OK;
}

static pennon_status read_message(pn_ipc_input *self, pn_ipc_message *out, pennon_error *error) {
    PN_TRY(read_exactly(self, 8, &out->metadata, error));
    if (pn_load(out->metadata.data, 4) != UINT32_MAX)
        return pn_corrupt(error, "it is not in the Arrow IPC stream format");
    uint64_t size = pn_load(out->metadata.data + 4, 4);
    if (size == 0) return PENNON_OK;
    PN_TRY(read_exactly(self, size, &out->metadata, error));
    pn_flat_reader in = {pn_buffer_bytes(&out->metadata), false};
    uint64_t root = pn_flat_follow(&in, 0);
    uint64_t body_size = pn_flat_get(&in, root, PN_MESSAGE_BODY_SIZE, 8);
    out->tag = pn_flat_get(&in, root, PN_MESSAGE_TAG, 1);
    out->header = pn_flat_child(&in, root, PN_MESSAGE_HEADER);
    if (out->tag == PN_IPC_DICTIONARY) {
        if (pn_flat_get(&in, out->header, PN_DICTIONARY_IS_DELTA, 1))
            return pn_unsupported(error, PENNON_REASON_ENCODING,
                                  "the Arrow stream has dictionary deltas; write it without them");
        out->id = pn_flat_get(&in, out->header, PN_DICTIONARY_ID, 8);
        out->header = pn_flat_child(&in, out->header, PN_DICTIONARY_RECORDS);
    }
    if (in.overrun || out->tag == 0) return pn_ipc_malformed(error, "a message has no header");
    return read_exactly(self, body_size, &out->body, error);
}

/* Fills `plain` with a new body, and points the message's list of buffers there. */
static pennon_status inflate_buffers(pn_ipc_message *message, pn_buffer *plain,
                                     pennon_error *error) {
    pn_flat_reader in = {pn_buffer_bytes(&message->metadata), false};
    const uint64_t codec = pn_flat_get(
        &in, pn_flat_child(&in, message->header, PN_RECORDS_COMPRESSION), PN_COMPRESSION_CODEC, 1);
    const pn_flat_vector buffers =
        pn_flat_items(&in, message->header, PN_RECORDS_BUFFERS, PN_IPC_PAIR_SIZE);
    if (in.overrun) return pn_ipc_malformed(error, "a batch has no buffers");
    PN_TRY(pn_buffer_reserve(plain, 1, error));
    uint64_t unclaimed = message->body.size;
    for (size_t i = 0; i < buffers.count; i++) {
        uint8_t *pair = message->metadata.data + buffers.first + i * PN_IPC_PAIR_SIZE;
        const uint64_t offset = pn_load(pair, 8), size = pn_load(pair + 8, 8), start = plain->size;
        if (size > unclaimed || !pn_within(offset, size, message->body.size))
            return pn_ipc_malformed(error, "a buffer lies outside its batch");
        unclaimed -= size;
        PN_TRY(pn_ipc_inflate(codec, (pn_bytes){message->body.data + offset, size}, plain, error));
        pn_store_uint(pair, start, 8);
        pn_store_uint(pair + 8, plain->size - start, 8);
        PN_TRY(pn_buffer_append_zeros(plain, pn_round_up(plain->size, 8) - plain->size, error));
    }
    return PENNON_OK;
}

static pennon_status inflate_body(pn_ipc_message *message, pennon_error *error) {
    pn_flat_reader in = {pn_buffer_bytes(&message->metadata), false};
    if ((message->tag != PN_IPC_RECORDS && message->tag != PN_IPC_DICTIONARY) ||
        !pn_flat_find(&in, message->header, PN_RECORDS_COMPRESSION))
        return PENNON_OK;
    pn_buffer plain = {0};
    const pennon_status status = inflate_buffers(message, &plain, error);
    pn_buffer_release(&message->body);
    message->body = plain;
    return status;
}

static pennon_status list_blocks(pn_ipc_input *self, pn_flat_reader *in, uint64_t footer,
                                 unsigned slot, pennon_error *error) {
    const pn_flat_vector blocks = pn_flat_items(in, footer, slot, PN_IPC_BLOCK_SIZE);
    for (size_t i = 0; i < blocks.count; i++) {
        const uint64_t position = pn_flat_load(in, blocks.first + i * PN_IPC_BLOCK_SIZE, 8);
        PN_TRY(pn_buffer_append(&self->blocks, &position, sizeof position, error));
    }
    return PENNON_OK;
}

static pennon_status read_footer(pn_ipc_input *self, pn_ipc_message *out, pennon_error *error) {
    enum { END_SIZE = 4 + PN_IPC_MAGIC_SIZE };
    if (self->size < END_SIZE) return cut_short(error);
    self->position = self->size - END_SIZE;
    PN_TRY(read_exactly(self, END_SIZE, &out->metadata, error));
    const uint64_t size = pn_load(out->metadata.data, 4);
    if (memcmp(out->metadata.data + 4, PENNON_IPC_FILE_MAGIC, PN_IPC_MAGIC_SIZE) != 0 ||
        size > self->size - END_SIZE)
        return pn_corrupt(error, "it does not end as an Arrow file does; it may be cut short");
    self->position = self->size - END_SIZE - size;
    PN_TRY(read_exactly(self, size, &out->metadata, error));
    pn_flat_reader in = {pn_buffer_bytes(&out->metadata), false};
    const uint64_t footer = pn_flat_follow(&in, 0);
    out->tag = PN_IPC_SCHEMA;
    out->header = pn_flat_child(&in, footer, PN_IPC_FOOTER_SCHEMA);
    PN_TRY(list_blocks(self, &in, footer, PN_IPC_FOOTER_DICTIONARIES, error));
    PN_TRY(list_blocks(self, &in, footer, PN_IPC_FOOTER_BATCHES, error));
    return in.overrun ? pn_ipc_malformed(error, "its footer is damaged") : PENNON_OK;
}

pennon_status pn_ipc_input_schema(pn_ipc_input *input, pn_ipc_message *out, pennon_error *error) {
    PN_TRY(input->read_at ? read_footer(input, out, error) : read_message(input, out, error));
    if (out->tag == PN_IPC_SCHEMA) return PENNON_OK;
    return pn_ipc_malformed(error, "it does not start with a schema");
}

pennon_status pn_ipc_input_next(pn_ipc_input *input, pn_ipc_message *out, pennon_error *error) {
    if (input->read_at) {
        if (input->next_block == input->blocks.size / sizeof(uint64_t)) return PENNON_OK;
        input->position = ((const uint64_t *)input->blocks.data)[input->next_block++];
    }
    PN_TRY(read_message(input, out, error));
    if (input->read_at && out->tag == 0)
        return pn_ipc_malformed(error, "its footer lists a batch that is not there");
    return inflate_body(out, error);
}
