/* An Arrow IPC file:
 *
 *   "ARROW1", padding
 *   for each batch   u32 0xffffffff (not in old files), u32 size, a Message, padding; its buffers
 *   a Footer         the schema, and where each batch is
 *   u32 size of the Footer, "ARROW1"
 *
 * Message and Footer are FlatBuffers. A table there starts with an i32 distance back to its vtable:
 * u16 size of the vtable, u16 size of the table, then a u16 position for each slot, 0 for a
 * default. A slot for a table or a vector holds a u32 distance forward; a vector starts with a u32
 * count. */
#include "arrow/ipc_read.h"

#include <zstd.h>

#include "base/cursor.h"

#define MAGIC "ARROW1"

/* Slots, in the order of Arrow's declarations. */
enum { FOOTER_SCHEMA = 1, FOOTER_BATCHES = 3 };
enum { SCHEMA_ENDIANNESS = 0, SCHEMA_FIELDS = 1 };
enum { FIELD_TYPE_TAG = 2, FIELD_TYPE = 3, FIELD_DICTIONARY = 4, INT_BIT_WIDTH = 0 };
enum { MESSAGE_HEADER_TAG = 1, MESSAGE_HEADER = 2 };
enum { BATCH_LENGTH = 0, BATCH_NODES = 1, BATCH_BUFFERS = 2, BATCH_COMPRESSION = 3 };
enum { COMPRESSION_CODEC = 0 };

enum { TYPE_INT = 2, HEADER_BATCH = 3, CODEC_ZSTD = 1 };
enum { MAGIC_SIZE = 6, BLOCK_SIZE = 24, PAIR_SIZE = 16, MOST_PADDING = 64 };

/* Positions count from the start of the file. As with a cursor, a read outside it yields zero and
 * is remembered. */
typedef struct reader {
    pn_bytes file;
    bool overrun;
} reader;

static uint64_t load(reader *in, uint64_t at, size_t width) {
    if (pn_within(at, width, in->file.size)) return pn_load(in->file.data + at, width);
    in->overrun = true;
    return 0;
}

static uint64_t follow(reader *in, uint64_t at) { return at + load(in, at, 4); }

/* Where a slot's value is, or 0. */
static uint64_t slot_at(reader *in, uint64_t table, unsigned slot) {
    uint64_t vtable = table - (uint64_t)(int64_t)(int32_t)load(in, table, 4);
    uint64_t entry = 4 + 2 * (uint64_t)slot;
    uint64_t position = entry < load(in, vtable, 2) ? load(in, vtable + entry, 2) : 0;
    return position ? table + position : 0;
}

static uint64_t scalar(reader *in, uint64_t table, unsigned slot, size_t width) {
    uint64_t at = slot_at(in, table, slot);
    return at ? load(in, at, width) : 0;
}

/* A table or a vector that must be there. */
static uint64_t child(reader *in, uint64_t table, unsigned slot) {
    uint64_t at = slot_at(in, table, slot);
    if (!at) in->overrun = true;
    return follow(in, at);
}

static pennon_status malformed(pennon_error *error) {
    return pn_corrupt(error, "the metadata of an Arrow file is malformed");
}

static bool is_one_integer_column(reader *in, uint64_t schema) {
    uint64_t fields = child(in, schema, SCHEMA_FIELDS);
    uint64_t field = follow(in, fields + 4);
    return scalar(in, schema, SCHEMA_ENDIANNESS, 2) == 0 && load(in, fields, 4) == 1 &&
           scalar(in, field, FIELD_TYPE_TAG, 1) == TYPE_INT &&
           scalar(in, child(in, field, FIELD_TYPE), INT_BIT_WIDTH, 4) == 32 &&
           !slot_at(in, field, FIELD_DICTIONARY);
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
    if (ZSTD_decompress(pn_buffer_end(out), plain_size, in.next, in.left) != plain_size)
        return pn_corrupt(error, "an Arrow buffer does not decompress");
    out->size += size;
    return PENNON_OK;
}

/* A block is the i64 position of a message, its i32 size, padding, and the i64 size of the body. */
static pennon_status append_batch(reader *in, uint64_t block, uint64_t most, pn_buffer *out,
                                  pennon_error *error) {
    uint64_t start = load(in, block, 8);
    uint64_t body = start + load(in, block + 8, 4);
    uint64_t message = follow(in, start + (load(in, start, 4) == UINT32_MAX ? 8 : 4));
    uint64_t batch = child(in, message, MESSAGE_HEADER);
    uint64_t rows = scalar(in, batch, BATCH_LENGTH, 8);
    uint64_t node = child(in, batch, BATCH_NODES) + 4;                 /* length, nulls */
    uint64_t values = child(in, batch, BATCH_BUFFERS) + 4 + PAIR_SIZE; /* position, size */
    uint64_t offset = load(in, values, 8), size = load(in, values + 8, 8);
    bool is_compressed = slot_at(in, batch, BATCH_COMPRESSION) != 0;
    uint64_t codec =
        is_compressed ? scalar(in, child(in, batch, BATCH_COMPRESSION), COMPRESSION_CODEC, 1) : 0;

    bool is_sound = scalar(in, message, MESSAGE_HEADER_TAG, 1) == HEADER_BATCH &&
                    load(in, node, 8) == rows && load(in, node + 8, 8) == 0 &&
                    body <= in->file.size && pn_within(offset, size, in->file.size - body);
    if (!is_sound || in->overrun) return malformed(error);
    if (rows > most) return pn_corrupt(error, "an Arrow file has more values than are possible");
    if (is_compressed && codec != CODEC_ZSTD)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "an Arrow file is compressed with a codec other than zstd");
    if (rows == 0) return PENNON_OK;
    pn_bytes stored = {in->file.data + body + offset, size};
    return append_buffer(stored, is_compressed, rows * 4, out, error);
}

pennon_status pn_ipc_read_integers(pn_bytes file, uint64_t most, pn_buffer *out,
                                   pennon_error *error) {
    if (file.size < 2 * MAGIC_SIZE + 4 || memcmp(file.data, MAGIC, MAGIC_SIZE) != 0 ||
        memcmp(file.data + file.size - MAGIC_SIZE, MAGIC, MAGIC_SIZE) != 0)
        return pn_corrupt(error, "not an Arrow file, or one that is cut short");
    reader in = {.file = file};
    uint64_t footer_end = file.size - MAGIC_SIZE - 4;
    uint64_t footer = follow(&in, footer_end - load(&in, footer_end, 4));
    bool has_integers = is_one_integer_column(&in, child(&in, footer, FOOTER_SCHEMA));
    uint64_t blocks = child(&in, footer, FOOTER_BATCHES);
    uint64_t block_count = load(&in, blocks, 4);
    if (in.overrun) return malformed(error);
    if (!has_integers)
        return pn_corrupt(error, "an Arrow file should have one column, of 32-bit integers");

    size_t start = out->size;
    for (uint64_t i = 0; i < block_count; i++) {
        uint64_t left = pn_min(most, UINT32_MAX) - (out->size - start) / 4;
        PN_TRY(append_batch(&in, blocks + 4 + i * BLOCK_SIZE, left, out, error));
    }
    return PENNON_OK;
}
