#include "encoding/compression.h"

#include <lz4.h>
#include <zstd.h>

#include "base/cursor.h"
#include "runtime/zstd_spares.h"

/* The most that a byte can stand for: in LZ4 255 bytes of a match, in zstd a quarter of a block. */
enum { LZ4_MOST_GROWTH = 255, ZSTD_MOST_GROWTH = ZSTD_BLOCKSIZE_MAX / 4 };

static pennon_status inflate_lz4(pn_bytes framed, pn_buffer *out, pennon_error *error) {
    pn_cursor in = pn_cursor_over(framed);
    uint32_t size = pn_cursor_u32le(&in);
    if (in.overrun || size > INT32_MAX || in.left > INT32_MAX || size > in.left * LZ4_MOST_GROWTH)
        return pn_corrupt(error, "an LZ4 block has an impossible size");
    PN_TRY(pn_buffer_reserve(out, size, error));
    if (size && LZ4_decompress_safe((const char *)in.next, (char *)pn_buffer_end(out), (int)in.left,
                                    (int)size) != (int)size)
        return pn_corrupt(error, "an LZ4 block is damaged");
    out->size += size;
    return PENNON_OK;
}

static pennon_status zstd_damaged(size_t result, pennon_error *error) {
    return pn_corrupt(error, "a zstd frame is damaged (%s)",
                      ZSTD_isError(result) ? ZSTD_getErrorName(result) : "wrong size");
}

/* A bare frame need not record its size, so its limit is met only by inflating that much. */
static pennon_status inflate_zstd_stream(ZSTD_DCtx *zstd, pn_bytes frame, pn_buffer *out,
                                         pennon_error *error) {
    enum { LARGEST = 1 << 30 };
    ZSTD_DCtx_reset(zstd, ZSTD_reset_session_only);
    ZSTD_inBuffer input = {frame.data, frame.size, 0};
    for (size_t start = out->size; out->size - start < LARGEST;) {
        PN_TRY(pn_buffer_reserve(out, ZSTD_BLOCKSIZE_MAX, error));
        size_t room = pn_min(out->capacity, start + LARGEST) - out->size;
        ZSTD_outBuffer output = {pn_buffer_end(out), room, 0};
        size_t result = ZSTD_decompressStream(zstd, &output, &input);
        if (ZSTD_isError(result)) return zstd_damaged(result, error);
        out->size += output.pos;
        if (input.pos < input.size) continue;
        if (result == 0) return PENNON_OK;
        if (output.pos < output.size) return zstd_damaged(result, error);
    }
    return pn_unsupported(error, PENNON_REASON_LIMIT, "a bare zstd frame expands to over 1 GiB");
}

static pennon_status inflate_zstd(pn_inflater *inflater, pn_bytes framed, pn_buffer *out,
                                  pennon_error *error) {
    if (!inflater->zstd) inflater->zstd = pn_zstd_take();
    if (!inflater->zstd) return pn_out_of_memory(error);
    if (framed.size >= 4 && pn_load(framed.data, 4) == ZSTD_MAGICNUMBER)
        return inflate_zstd_stream(inflater->zstd, framed, out, error);

    pn_cursor in = pn_cursor_over(framed);
    uint64_t size = pn_cursor_u64le(&in);
    uint64_t own_size = ZSTD_getFrameContentSize(in.next, in.left);
    if (in.overrun || size > pn_times(in.left, ZSTD_MOST_GROWTH) ||
        (own_size != size && own_size != ZSTD_CONTENTSIZE_UNKNOWN))
        return pn_corrupt(error, "a zstd frame has an impossible size");
    if (size > UINT32_MAX)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "a zstd frame expands to 4 GiB or more");
    PN_TRY(pn_buffer_reserve(out, size, error));
    size_t result = ZSTD_decompressDCtx(inflater->zstd, pn_buffer_end(out), size, in.next, in.left);
    if (result != size) return zstd_damaged(result, error);
    out->size += size;
    return PENNON_OK;
}

pennon_status pn_inflate(pn_inflater *inflater, pn_codec codec, pn_bytes framed, pn_buffer *out,
                         pennon_error *error) {
    if (framed.size == 0) return pn_buffer_reserve(out, 0, error);
    if (codec == PN_CODEC_LZ4) return inflate_lz4(framed, out, error);
    return inflate_zstd(inflater, framed, out, error);
}

void pn_inflater_release(pn_inflater *inflater) {
    pn_zstd_give_back(inflater->zstd);
    inflater->zstd = NULL;
}

static pennon_status deflate_lz4(pn_bytes plain, pn_buffer *out, pennon_error *error) {
    const int room = LZ4_compressBound((int)plain.size);
    PN_TRY(pn_buffer_append(out, &plain.size, sizeof(uint32_t), error));
    PN_TRY(pn_buffer_reserve(out, (size_t)room, error));
    out->size += (size_t)LZ4_compress_default((const char *)plain.data, (char *)pn_buffer_end(out),
                                              (int)plain.size, room);
    return PENNON_OK;
}

static pennon_status deflate_zstd(pn_deflater *deflater, pn_bytes plain, pn_buffer *out,
                                  pennon_error *error) {
    if (!deflater->zstd) deflater->zstd = ZSTD_createCCtx();
    if (!deflater->zstd) return pn_out_of_memory(error);
    const size_t room = ZSTD_compressBound(plain.size);
    PN_TRY(pn_buffer_append(out, &plain.size, sizeof(uint64_t), error));
    PN_TRY(pn_buffer_reserve(out, room, error));
    const size_t size = ZSTD_compressCCtx(deflater->zstd, pn_buffer_end(out), room, plain.data,
                                          plain.size, ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(size)) return pn_out_of_memory(error); /* with that room, nothing else fails */
    out->size += size;
    return PENNON_OK;
}

pennon_status pn_deflate(pn_deflater *deflater, pn_codec codec, pn_bytes plain, pn_buffer *out,
                         pennon_error *error) {
    assert(plain.size <= PN_MOST_DEFLATED);
    if (codec == PN_CODEC_LZ4) return deflate_lz4(plain, out, error);
    return deflate_zstd(deflater, plain, out, error);
}

void pn_deflater_release(pn_deflater *deflater) {
    ZSTD_freeCCtx(deflater->zstd);
    deflater->zstd = NULL;
}
