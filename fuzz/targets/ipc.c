/* The Arrow IPC stream and file formats. What is read is also written again. */
#include "harness/mutate.h"

enum { PIECE_SIZE = 300, MOST_BATCHES = 8 };

static int take_piece(void *user, void *into, size_t size, size_t *got) {
    pn_bytes *rest = user;
    *got = pn_min(pn_min(size, PIECE_SIZE), rest->size);
    pn_copy(into, rest->data, *got);
    *rest = (pn_bytes){rest->data + *got, rest->size - *got};
    return 0;
}

static int take_at(void *user, uint64_t offset, void *into, size_t size, size_t *got) {
    const pn_bytes *file = user;
    REQUIRE(pn_within(offset, size, file->size));
    pn_copy(into, file->data + offset, *got = size);
    return 0;
}

static int discard(void *user, const void *bytes, size_t size) {
    (void)user;
    touch(bytes, size);
    return 0;
}

static void copy_batches(struct ArrowArrayStream *stream, const struct ArrowSchema *schema) {
    pennon_error error;
    pennon_ipc_writer *writer = NULL;
    bool is_sound =
        succeeded(pennon_ipc_writer_open(schema, discard, NULL, &writer, &error), &error);
    for (int i = 0; is_sound && i < MOST_BATCHES; i++) {
        struct ArrowArray batch;
        if (stream->get_next(stream, &batch) != 0) {
            REQUIRE(stream->get_last_error(stream)[0]);
            break;
        }
        if (!batch.release) break;
        check_batch(schema, &batch);
        is_sound = succeeded(pennon_ipc_writer_write(writer, &batch, &error), &error);
        batch.release(&batch);
    }
    pennon_ipc_writer_close(writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pn_bytes rest = {data, size};
    pennon_error error;
    struct ArrowArrayStream stream;
    const pennon_status status = size && data[0] == PENNON_IPC_FILE_MAGIC[0]
                                     ? pennon_ipc_read_file(take_at, &rest, size, &stream, &error)
                                     : pennon_ipc_read(take_piece, &rest, &stream, &error);
    if (!succeeded(status, &error)) return 0;
    struct ArrowSchema schema;
    REQUIRE(stream.get_schema(&stream, &schema) == 0);
    copy_batches(&stream, &schema);
    schema.release(&schema);
    stream.release(&stream);
    return 0;
}
