/* An Arrow IPC file:
 *
 *   "ARROW1", padding
 *   for each batch   u32 0xffffffff (not in old files), u32 size, a Message, padding; its buffers
 *   a Footer         the schema, and where each batch is
 *   u32 size of the Footer, "ARROW1"
 *
 * Message and Footer are FlatBuffers. */
#include "arrow/ipc/file_read.h"

#include "arrow/ipc/flat_reader.h"
#include "arrow/ipc/inflate.h"
#include "arrow/ipc/message.h"
#include "base/cursor.h"
#include "pennon/ipc.h"
#include "runtime/zstd_spares.h"

/* Slots, in the order of Arrow's declarations. */
enum { SCHEMA_ENDIANNESS = 0, SCHEMA_FIELDS = 1 };
enum { FIELD_TYPE_TAG = 2, FIELD_TYPE = 3, FIELD_DICTIONARY = 4, INT_BIT_WIDTH = 0 };

enum { TYPE_INT = 2, MOST_PADDING = 64 };

static pennon_status malformed(pennon_error *error) {
    return pn_corrupt(error, "the metadata of an Arrow file is malformed");
}

static bool is_one_integer_column(pn_flat_reader *in, uint64_t schema) {
    uint64_t fields = pn_flat_child(in, schema, SCHEMA_FIELDS);
    uint64_t field = pn_flat_follow(in, fields + 4);
    return pn_flat_get(in, schema, SCHEMA_ENDIANNESS, 2) == 0 && pn_flat_load(in, fields, 4) == 1 &&
           pn_flat_get(in, field, FIELD_TYPE_TAG, 1) == TYPE_INT &&
           pn_flat_get(in, pn_flat_child(in, field, FIELD_TYPE), INT_BIT_WIDTH, 4) == 32 &&
           !pn_flat_find(in, field, FIELD_DICTIONARY);
}

/* A compressed buffer starts with its plain size as an i64, or with -1 if it was left plain. */
static pennon_status append_buffer(pn_bytes stored, bool is_compressed, size_t size, pn_buffer *out,
                                   pennon_error *error) {
    pn_cursor in = pn_cursor_over(stored);
    uint64_t plain_size = is_compressed ? pn_cursor_u64le(&in) : UINT64_MAX;
    if (plain_size == UINT64_MAX && size <= in.left)
        return pn_buffer_append(out, in.next, size, error);
    if (plain_size < size || plain_size > size + MOST_PADDING)
        return pn_corrupt(error, "an Arrow buffer does not hold its %zu values", size / 4);

    PN_TRY(pn_buffer_reserve(out, plain_size, error));
    ZSTD_DCtx *zstd = pn_zstd_take();
    if (!zstd) return pn_out_of_memory(error);
    size_t result = ZSTD_decompressDCtx(zstd, pn_buffer_end(out), plain_size, in.next, in.left);
    pn_zstd_give_back(zstd);
    if (result != plain_size) return pn_corrupt(error, "an Arrow buffer does not decompress");
    out->size += size;
    return PENNON_OK;
}

static pennon_status append_batch(pn_flat_reader *in, uint64_t block, uint64_t most, pn_buffer *out,
                                  pennon_error *error) {
    uint64_t start = pn_flat_load(in, block, 8);
    uint64_t body = start + pn_flat_load(in, block + 8, 4);
    uint64_t message =
        pn_flat_follow(in, start + (pn_flat_load(in, start, 4) == UINT32_MAX ? 8 : 4));
    uint64_t batch = pn_flat_child(in, message, PN_MESSAGE_HEADER);
    uint64_t rows = pn_flat_get(in, batch, PN_RECORDS_LENGTH, 8);
    uint64_t node = pn_flat_child(in, batch, PN_RECORDS_NODES) + 4; /* length, nulls */
    uint64_t values =
        pn_flat_child(in, batch, PN_RECORDS_BUFFERS) + 4 + PN_IPC_PAIR_SIZE; /* position, size */
    uint64_t offset = pn_flat_load(in, values, 8), size = pn_flat_load(in, values + 8, 8);
    bool is_compressed = pn_flat_find(in, batch, PN_RECORDS_COMPRESSION) != 0;
    uint64_t codec = is_compressed
                         ? pn_flat_get(in, pn_flat_child(in, batch, PN_RECORDS_COMPRESSION),
                                       PN_COMPRESSION_CODEC, 1)
                         : 0;

    bool is_sound = pn_flat_get(in, message, PN_MESSAGE_TAG, 1) == PN_IPC_RECORDS &&
                    pn_flat_load(in, node, 8) == rows && pn_flat_load(in, node + 8, 8) == 0 &&
                    body <= in->bytes.size && pn_within(offset, size, in->bytes.size - body);
    if (!is_sound || in->overrun) return malformed(error);
    if (rows > most) return pn_corrupt(error, "an Arrow file has more values than are possible");
    if (is_compressed && codec != PN_IPC_ZSTD)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "an Arrow file is compressed with a codec other than zstd");
    if (rows == 0) return PENNON_OK;
    pn_bytes stored = {in->bytes.data + body + offset, size};
    return append_buffer(stored, is_compressed, rows * 4, out, error);
}

pennon_status pn_ipc_read_integers(pn_bytes file, uint64_t most, pn_buffer *out,
                                   pennon_error *error) {
    if (file.size < 2 * PN_IPC_MAGIC_SIZE + 4 ||
        memcmp(file.data, PENNON_IPC_FILE_MAGIC, PN_IPC_MAGIC_SIZE) != 0 ||
        memcmp(file.data + file.size - PN_IPC_MAGIC_SIZE, PENNON_IPC_FILE_MAGIC,
               PN_IPC_MAGIC_SIZE) != 0)
        return pn_corrupt(error, "not an Arrow file, or one that is cut short");
    pn_flat_reader in = {.bytes = file};
    uint64_t footer_end = file.size - PN_IPC_MAGIC_SIZE - 4;
    uint64_t footer = pn_flat_follow(&in, footer_end - pn_flat_load(&in, footer_end, 4));
    bool has_integers =
        is_one_integer_column(&in, pn_flat_child(&in, footer, PN_IPC_FOOTER_SCHEMA));
    uint64_t blocks = pn_flat_child(&in, footer, PN_IPC_FOOTER_BATCHES);
    uint64_t block_count = pn_flat_load(&in, blocks, 4);
    if (in.overrun) return malformed(error);
    if (!has_integers)
        return pn_corrupt(error, "an Arrow file should have one column, of 32-bit integers");

    size_t start = out->size;
    for (uint64_t i = 0; i < block_count; i++) {
        uint64_t left = pn_min(most, UINT32_MAX) - (out->size - start) / 4;
        PN_TRY(append_batch(&in, blocks + 4 + i * PN_IPC_BLOCK_SIZE, left, out, error));
    }
    return PENNON_OK;
}
